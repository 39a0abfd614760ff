"""Training of an AutoGluon predictor for a frame, and its evaluation on held-out examples."""

import math
import os
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from covey._utils.optional import import_optional
from covey._utils.validation import StrPath
from covey.errors import CoveyError, InputError
from covey.geometry.arrays import IntArray
from covey.tables import make_unique_name
from covey.tasks.checks.holdout import Holdout, build_holdout
from covey.tasks.mata.interpreter import ExampleSet, build_examples
from covey.tasks.mata.joins import load_frame_input
from covey.tasks.mata.operations import TARGET_COLUMN
from covey.tasks.mata.spec import FrameSpec
from covey.tasks.predictor import FramePredictor, convert_dtypes, silence_autogluon

_MIN_EXAMPLES = 30
_FIT_TIME_FRACTION = 0.7
_DEFAULT_FIT_OPTIONS = {
    # Parallel bagging and dynamic stacking start Ray, which contacts cloud metadata addresses.
    "fit_strategy": "sequential",
    "dynamic_stacking": False,
    # AutoGluon's own validation rows are random, so they would reward memorization.
    "use_bag_holdout": True,
}
# What an entity does next is noisy, and smooth in its history. AutoGluon's default models lack a
# linear one, and grow their forests to single rows.
_HISTORY_MODELS = {
    "LR": {},
    "GBM": {"extra_trees": True, "num_leaves": 12, "min_data_in_leaf": 30},
    "XT": {"min_samples_leaf": 25, "n_estimators": 100},
}


def prepare_training(time_limit: float, path: StrPath | None) -> Any:
    """Validate ``time_limit`` and ``path``, then import and return ``TabularPredictor``."""
    if not 0 < time_limit < math.inf:
        raise InputError(f"time_limit is {time_limit}: give a positive number of seconds.")
    if path is not None and Path(path).exists() and (Path(path).is_file() or os.listdir(path)):
        raise InputError(f"The path {path} is already in use: give a new or empty directory.")
    return import_optional("autogluon.tabular", "Training a frame", "autogluon").TabularPredictor


def train_predictor(
    frame: FrameSpec,
    table: Any,
    time_limit: float,
    path: StrPath | None,
    seed: int,
    options: Mapping[str, Any],
) -> FramePredictor:
    """Train and evaluate a predictor for ``frame``. ``Frame.fit`` documents the parameters."""
    from sklearn.metrics import roc_auc_score

    predictor_class = prepare_training(time_limit, path)
    table, related_logs, _, formats = load_frame_input(frame, table)
    examples = build_examples(frame, table, related_logs)
    holdout = build_holdout(frame, examples, table)
    inputs = examples.build_model_inputs(frame.time_column)
    train, validation, test = _split_examples(holdout, seed)
    problem_type = _infer_problem_type(frame, examples.target.iloc[train], inputs)
    is_regression = problem_type == "regression"

    data = convert_dtypes(inputs)
    label = make_unique_name(TARGET_COLUMN, data)
    data[label] = examples.target.to_numpy()
    has_seen_class = (data[label].isin(data[label].iloc[train]) | is_regression).to_numpy()
    tuning_data = data.iloc[validation[has_seen_class[validation]]]
    # The held-out examples of a history frame are its latest, which matter most to a forecast.
    is_refitted = frame.history is not None
    fit_seconds = time_limit * (_FIT_TIME_FRACTION if is_refitted else 1)
    temporary_directory = TemporaryDirectory(prefix="covey-") if path is None else None
    with silence_autogluon():
        predictor = predictor_class(
            label=label,
            problem_type=problem_type,
            path=os.fspath(temporary_directory.name if temporary_directory else path or "."),
            eval_metric="roc_auc" if is_refitted and problem_type == "binary" else None,
            verbosity=0,
            learner_kwargs={"label_count_threshold": 2, "random_state": seed},
        )
        fit_options = _merge_fit_options(options)
        if frame.history and options.keys().isdisjoint(("hyperparameters", "presets")):
            fit_options["hyperparameters"] = deepcopy(_HISTORY_MODELS)
        try:
            predictor.fit(data.iloc[train], tuning_data, time_limit=fit_seconds, **fit_options)
        except (RuntimeError, AssertionError) as error:
            cause = str(error).strip().split("\n")[0].rstrip(".")
            message = f"AutoGluon trained no model ({cause}): increase time_limit={time_limit}."
            raise CoveyError(message) from error
        predictions = predictor.predict(data.iloc[test].drop(columns=label))
        auc = None
        if problem_type == "binary" and data[label].iloc[test].nunique() == 2:
            probabilities = predictor.predict_proba(data.iloc[test], as_multiclass=False)
            is_positive = data[label].iloc[test] == predictor.positive_class
            auc = float(roc_auc_score(is_positive, probabilities))
        if is_refitted:
            predictor.refit_full("best", train_data_extra=data.iloc[test[has_seen_class[test]]])

    compute_score = _compute_rmse if is_regression else _compute_accuracy
    y_true, non_test = data[label].iloc[test], np.concatenate([train, validation])
    baselines = _predict_baselines(examples, holdout, non_test, test, is_regression)
    baseline_scores = {name: compute_score(y_true, y_pred) for name, y_pred in baselines.items()}
    baseline = (min if is_regression else max)(baseline_scores, key=baseline_scores.__getitem__)
    result = FramePredictor(
        frame=frame,
        predictor=predictor,
        problem_type=problem_type,
        metric="rmse" if is_regression else "accuracy",
        score=compute_score(y_true, predictions),
        trivial_score=baseline_scores[baseline],
        trivial=baseline,
        held_out=holdout.test_description,
        n_train=len(non_test),
        n_test=len(test),
        features=tuple(inputs.columns),
        auc=auc,
        _formats=formats,
        _temporary_directory=temporary_directory,
    )
    result.write_metadata()
    return result


def _merge_fit_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Add the defaults to ``options``, so that only an explicit request starts Ray."""
    # AutoGluon reads None and "auto" as its own defaults, which start Ray if it is installed.
    merged = {**options}
    for name, default in _DEFAULT_FIT_OPTIONS.items():
        if merged.get(name) in (None, "auto"):
            merged[name] = default
    ensemble_options = {**(options.get("ag_args_ensemble") or {})}
    if ensemble_options.get("fold_fitting_strategy") in (None, "auto"):
        ensemble_options["fold_fitting_strategy"] = "sequential_local"
    return merged | {"ag_args_ensemble": ensemble_options}


def _split_examples(holdout: Holdout, seed: int) -> tuple[IntArray, IntArray, IntArray]:
    """Return training, validation and test indices, from two nested splits by ``holdout``."""
    fold_count = 4 if holdout.is_temporal else 5  # Either way, the last fold is about one fifth.
    outer = holdout.make_folds(seed, fold_count)
    inner = holdout.take_rows(outer[-1][0]).make_folds(seed, fold_count) if outer else []
    if len(holdout.group_ids) < _MIN_EXAMPLES or not inner:
        raise InputError(
            f"The frame's {len(holdout.group_ids)} examples are too few to train and to test on "
            f"{holdout.test_description}: give a table with at least {_MIN_EXAMPLES} varied ones."
        )
    (non_test, test), (train, validation) = outer[-1], inner[-1]
    return non_test[train], non_test[validation], test


def _infer_problem_type(frame: FrameSpec, target: pd.Series, inputs: pd.DataFrame) -> str:
    """Return AutoGluon's problem type, or raise ``InputError`` if there is nothing to learn."""
    if not inputs.shape[1]:
        raise InputError("The frame has no feature columns: add some, or shorten 'exclude'.")
    counts = target.value_counts()
    if np.count_nonzero(counts > (frame.ml_type == "classification")) < 2:
        raise InputError(f"The target {frame.target!r} is nearly constant: choose another frame.")
    if frame.ml_type == "regression":
        return "regression"
    return "binary" if np.count_nonzero(counts) == 2 else "multiclass"


def _predict_baselines(
    examples: ExampleSet, holdout: Holdout, train: IntArray, test: IntArray, is_regression: bool
) -> dict[str, Any]:
    """Return the predictions of each baseline for the rows ``test``, by user-facing name."""
    subsets, baselines = {"the": train}, {}
    if holdout.is_temporal:
        subsets["the recent"] = holdout.select_recent_rows(train)
    for prefix, rows in subsets.items():
        target = examples.target.iloc[rows]
        constant = target.mean() if is_regression else target.mode().iloc[0]
        baselines[f"{prefix} {'mean' if is_regression else 'commonest class'}"] = constant
    if examples.previous_target is not None:
        previous_target = examples.previous_target.iloc[test]
        baselines["the previous value"] = previous_target.to_numpy(dtype=object, na_value=constant)
    return baselines


def _compute_rmse(y_true: pd.Series, y_pred: Any) -> float:
    return float(np.sqrt(np.mean((np.asarray(y_true, float) - np.asarray(y_pred, float)) ** 2)))


def _compute_accuracy(y_true: pd.Series, y_pred: Any) -> float:
    return float(np.mean(np.asarray(y_true, dtype=object) == np.asarray(y_pred, dtype=object)))
