"""A fast cross-validated test of whether a model predicts a target better than a baseline."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from covey.geometry.arrays import FloatArray, IntArray
from covey.tasks.checks import models
from covey.tasks.checks.holdout import Holdout
from covey.tasks.checks.metrics import compute_class_metrics
from covey.tasks.checks.result import FrameCheck
from covey.tasks.checks.vectors import ColumnVector, build_screening_basis
from covey.tasks.mata.operations import ColumnName

_MIN_EXAMPLES = 12
_MIN_GAIN = 0.02
_CONFIDENCE_LEVEL = 0.977
_TIME_BLOCK_COUNT = 8
_SUFFICIENT_GAIN = 0.1
_MAX_FEATURES = 32
_MAX_BASIS_COLUMNS = 160
_MAX_CLASSES = 20
_MAX_DRIVERS = 5
_MIN_DRIVER_SHARE = 0.03

# Maps training features, training targets and test features to test predictions.
_Regressor = Callable[[FloatArray, FloatArray, FloatArray], models.Prediction]
_Fold = tuple[IntArray, IntArray]


class _Baseline(NamedTuple):
    """A trivial guess, its held-out predictions, and the offset from which models predict."""

    description: str
    predictions: FloatArray
    offset: FloatArray


class _FoldInputs(NamedTuple):
    """The inputs of one fold. ``feature_indices`` maps each column of ``X`` to its feature."""

    X: FloatArray
    X_test: FloatArray
    feature_indices: IntArray


class _Evaluation(NamedTuple):
    """The held-out result of one model, and the importance of each feature."""

    is_significant: bool
    gain: float
    predictions: FloatArray
    importances: FloatArray


def measure_gain(
    target: ColumnVector,
    features: Sequence[ColumnVector],
    holdout: Holdout,
    previous_target: FloatArray | None,
    seed: int,
) -> FrameCheck:
    """Cross-validate ridge regression and, if needed, extra trees against the best baseline.

    The baselines are the training mean, the recent mean in a temporal split, and, for a forecast,
    ``previous_target``, the last observed target of each example. The result lists no leaks.
    """
    check = FrameCheck(None, False, len(target.values), holdout.test_description, {})
    folds = [(train, test) for train, test in holdout.make_folds(seed) if len(train) >= 4]
    if len(target.values) < _MIN_EXAMPLES or not folds:
        return check
    y, test_rows = encode_target(target), np.concatenate([test for _, test in folds])
    baseline = min(
        _build_baselines(target, y, holdout, folds, previous_target),
        key=lambda baseline: ((y[test_rows] - baseline.predictions) ** 2).sum(),
    )
    best = _Evaluation(False, 0.0, baseline.predictions, np.zeros(len(features)))
    if features and (y[test_rows] != baseline.predictions).any():
        best = _evaluate_models(y, features, holdout, folds, baseline, seed)
    check = replace(
        check,
        gain=best.gain,
        shows_gain=best.is_significant,
        trivial_guess=baseline.description,
        drivers=_rank_drivers(features, best.importances) if best.is_significant else {},
    )
    if not target.is_categorical:
        error, trivial_error = (
            float(np.abs(target.values[test_rows] - predictions[:, 0]).mean())
            for predictions in (best.predictions, baseline.predictions)
        )
        return replace(check, error=error, trivial_error=trivial_error)
    positive_class = _select_positive_class(target)
    metrics = compute_class_metrics(
        y[test_rows],
        best.predictions,
        baseline.predictions,
        [len(test) for _, test in folds],
        positive_class,
    )
    return replace(
        check,
        auc=metrics.get("auc"),
        lift=metrics.get("lift"),
        lift_class=str(target.levels[positive_class]),
        accuracy=metrics["accuracy"],
        trivial_accuracy=metrics["trivial_accuracy"],
    )


def _select_positive_class(target: ColumnVector) -> int:
    """Return the code of the rarest class that has at least 1% of the examples."""
    sizes = np.bincount(target.level_codes)[: _MAX_CLASSES - 1]
    frequent_count = int(np.count_nonzero(sizes >= 0.01 * len(target.values)))
    return max(min(len(sizes), 2), frequent_count) - 1


def _build_baselines(
    target: ColumnVector,
    y: FloatArray,
    holdout: Holdout,
    folds: Sequence[_Fold],
    previous_target: FloatArray | None,
) -> list[_Baseline]:
    def build_constant(description: str, select: Callable[[IntArray], IntArray]) -> _Baseline:
        means = [np.tile(y[select(train)].mean(axis=0), (len(test), 1)) for train, test in folds]
        return _Baseline(description, np.vstack(means), np.zeros_like(y))

    statistic = "commonest class" if target.is_categorical else "mean"
    baselines = [build_constant(f"the {statistic}", lambda train: train)]
    if holdout.is_temporal:
        baselines.append(build_constant(f"the recent {statistic}", holdout.select_recent_rows))
    if previous_target is not None and not target.is_categorical:
        imputed = np.where(np.isnan(previous_target), np.median(target.values), previous_target)
        forecast = imputed[:, None].clip(y.min(), y.max())
        predictions = np.vstack([forecast[test] for _, test in folds])
        baselines.append(_Baseline("the previous value", predictions, forecast))
    return baselines


def _evaluate_models(
    y: FloatArray,
    features: Sequence[ColumnVector],
    holdout: Holdout,
    folds: Sequence[_Fold],
    baseline: _Baseline,
    seed: int,
) -> _Evaluation:
    """Return the best evaluation: a significant one if any, and then that with the largest gain."""
    test_rows, residuals = np.concatenate([test for _, test in folds]), y - baseline.offset
    baseline_losses = ((y[test_rows] - baseline.predictions) ** 2).sum(axis=1)
    may_drift = holdout.is_temporal and not baseline.offset.any()
    selections = _select_features(features, residuals, folds)

    def build_inputs(expand: Callable[[ColumnVector], FloatArray]) -> list[_FoldInputs]:
        inputs = []
        for (train, test), selection in zip(folds, selections, strict=True):
            blocks = [expand(features[index]) for index in selection]
            X, owners = np.vstack(blocks).T, np.repeat(selection, list(map(len, blocks)))
            if X.shape[1] > _MAX_BASIS_COLUMNS:
                columns = models.select_columns(X[train], residuals[train], _MAX_BASIS_COLUMNS)
                X, owners = X[:, columns], owners[columns]
            inputs.append(_FoldInputs(X[train], X[test], owners))
        return inputs

    def evaluate_regressor(regressor: _Regressor, inputs: list[_FoldInputs]) -> _Evaluation:
        fold_predictions, importances = [], np.zeros(len(features))
        for (train, test), (X, X_test, owners) in zip(folds, inputs, strict=True):
            prediction = regressor(X, residuals[train], X_test)
            fold_predictions.append(baseline.offset[test] + prediction.values)
            importances += np.bincount(owners, prediction.importances, len(features))
        predictions = np.vstack(fold_predictions)
        improvements = baseline_losses - ((y[test_rows] - predictions) ** 2).sum(axis=1)
        gain = float(improvements.sum() / baseline_losses.sum())
        is_significant = _is_significant(improvements, holdout.group_ids[test_rows], may_drift)
        return _Evaluation(is_significant and gain >= _MIN_GAIN, gain, predictions, importances)

    basis = build_inputs(lambda feature: feature.basis)
    comparison_count = max(3 * len(features), basis[0].X.shape[1])
    screened_ridge = partial(models.predict_screened_ridge, comparison_count=comparison_count)
    results = [evaluate_regressor(ridge, basis) for ridge in (models.predict_ridge, screened_ridge)]
    ridge_gain = max((result.gain for result in results if result.is_significant), default=0)
    if ridge_gain and y.shape[1] > 1:
        results.append(evaluate_regressor(models.predict_discriminant, basis))
    # Trees cost 20 times as much as ridge regression, and only add feature interactions. Among many
    # features, the marginal selection drops those that matter only in an interaction.
    if ridge_gain < _SUFFICIENT_GAIN and (ridge_gain or len(features) <= 2 * _MAX_FEATURES):
        ranks = build_inputs(lambda feature: feature.ordinal_values[None])
        results.append(evaluate_regressor(partial(models.predict_forest, seed=seed), ranks))
    return max(results, key=lambda result: (result.is_significant, result.gain))


def _select_features(
    features: Sequence[ColumnVector], y: FloatArray, folds: Sequence[_Fold]
) -> list[IntArray]:
    """Return the indices of at most `_MAX_FEATURES` features for each fold.

    The selection reads only the training targets of the fold, so it cannot inflate the gain.
    """
    if len(features) <= _MAX_FEATURES:
        return [np.arange(len(features))] * len(folds)
    scores = score_features(features, y, [train for train, _ in folds])
    return list(np.argsort(-scores, axis=1, kind="stable")[:, :_MAX_FEATURES])


def score_features(
    features: Sequence[ColumnVector], y: FloatArray, row_sets: Sequence[IntArray]
) -> FloatArray:
    """Score the marginal association of each feature with ``y``, in each of ``row_sets``."""
    basis, owners = build_screening_basis(features)
    scores = np.zeros((len(row_sets), len(features)), dtype=np.float32)
    for set_scores, rows in zip(scores, row_sets, strict=True):
        weights = np.zeros(y.shape, dtype=np.float32)
        weights[rows] = (y[rows] - y[rows].mean(axis=0)) / (y.std() or 1)
        np.maximum.at(set_scores, owners, ((basis @ weights) ** 2).sum(axis=1))
    return scores


def _rank_drivers(
    features: Sequence[ColumnVector], importances: FloatArray
) -> dict[ColumnName, float]:
    """Return the most important ``features`` with their fractions of the total importance."""
    shares = importances.clip(0) / (importances.clip(0).sum() or 1)
    order = np.argsort(-shares, kind="stable")[:_MAX_DRIVERS]
    return {features[i].name: float(shares[i]) for i in order if shares[i] >= _MIN_DRIVER_SHARE}


def encode_target(target: ColumnVector) -> FloatArray:
    """One-hot encode a categorical ``target``, or winsorize a numeric one to a single column."""
    if target.is_categorical:
        classes = np.minimum(target.level_codes, _MAX_CLASSES - 1)
        return np.eye(classes.max() + 1)[classes]
    clipped = target.values.clip(*np.quantile(target.values, [0.005, 0.995]))
    return (clipped if np.ptp(clipped) > 0 else target.values)[:, None]


def _is_significant(improvements: FloatArray, group_ids: IntArray, may_drift: bool) -> bool:
    """Apply a one-sided t-test to per-group totals, because errors within a group are dependent."""
    totals = np.bincount(np.unique(group_ids, return_inverse=True)[1], weights=improvements)
    if may_drift and len(totals) > _TIME_BLOCK_COUNT:
        # Adjacent times are dependent too: a random drift must count as one observation.
        totals = np.array([block.mean() for block in np.array_split(totals, _TIME_BLOCK_COUNT)])
    dof = len(totals) - 1
    return bool(totals.mean() * np.sqrt(dof) > stdtrit(dof, _CONFIDENCE_LEVEL) * totals.std())
