"""Evaluation scores and feature importances of a fitted model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from covey.api.components import get_cvi
from covey.api.scoring import score
from covey.errors import InputError
from covey.geometry.arrays import IntArray
from covey.model import FittedModel
from covey.orchestrator.online.hashing import hash_rows, shuffle_rows
from covey.orchestrator.online.scoring import MAX_PAIRWISE_ROWS
from covey.orchestrator.online.weighting import resample_rows, validate_sample_weight
from covey.plugins import Partition
from covey.plugins.boundary import compute_index, fit_view
from covey.registry import default_registry
from covey.tables import Features


def evaluate_model(
    model: FittedModel, frame: pd.DataFrame, indices: Sequence[str], true_labels: Any = None
) -> dict[str, float]:
    """Score the labels that ``model`` predicts for ``frame``.

    Parameters
    ----------
    model : FittedModel
    frame : DataFrame
    indices : sequence of str
        The validity indices to compute in the model's view.
    true_labels : array-like, optional
        One class per row. Rows whose class is missing are excluded from the comparison.

    Returns
    -------
    dict
        Each index, negated if lower is better. With ``true_labels``, also ``adjusted_rand`` and
        ``normalized_mutual_info``.
    """
    features, assigner = model.parse_features(frame), model.assigner
    labels, scores = assigner.assign_clusters(features).labels, {}
    if indices:
        features, _ = assigner.outlier_bounds.replace_outliers(features)
        points = assigner.view.transform_features(features)
        for name, value in score(points, labels, indices).items():
            scores[name] = value if get_cvi(name).greater_is_better else -value
    if true_labels is not None:
        codes = pd.factorize(pd.Series(true_labels))[0]
        if len(codes) != len(labels) or (codes < 0).all():
            raise InputError(
                f"The true labels do not match the rows ({len(codes):,} values, "
                f"{np.sum(codes < 0):,} missing): give {len(labels):,} of them."
            )
        labelings = codes[codes >= 0], labels[codes >= 0]
        scores["adjusted_rand"] = float(adjusted_rand_score(*labelings))
        scores["normalized_mutual_info"] = float(normalized_mutual_info_score(*labelings))
    return scores


def compute_agreements(labelings: Sequence[IntArray]) -> list[float]:
    """Return the adjusted Rand index of each of ``labelings`` with the first."""
    return [float(adjusted_rand_score(labelings[0], labels)) for labels in labelings]


def compute_silhouette(model: FittedModel, features: Features, sample_weight: Any = None) -> float:
    """Compute ``AutoCluster.score`` for the result of ``model.parse_features``."""
    if (weights := validate_sample_weight(sample_weight, features.n_rows)) is not None:
        features = features.take_rows(resample_rows(features, weights, 0))
    if not features.n_rows:
        raise InputError("X has no rows: give at least two to score.")
    features = features.take_rows(shuffle_rows(hash_rows(features.values), 0, MAX_PAIRWISE_ROWS))
    labels = model.assigner.assign_clusters(features).labels
    # The model's own view would not do, because distances differ between views.
    view = default_registry().views["standard"]
    if len(set(labels)) in (1, len(labels)) or not (fitted_view := fit_view(view, features)):
        return 0.0
    return compute_index(get_cvi("silhouette"), Partition(fitted_view[0], labels))


def compute_permutation_importance(
    model: FittedModel, features: Features, repeat_count: int
) -> pd.DataFrame:
    """Measure the fraction of rows that change cluster when each column is permuted.

    Parameters
    ----------
    model : FittedModel
    features : Features
        The result of ``model.parse_features``.
    repeat_count : int
        The number of permutations of each column.

    Returns
    -------
    DataFrame
        The mean (``importance``), ``stddev`` and ``n`` of each column, by descending importance.
    """
    rng, assign_clusters = np.random.default_rng(model.search.seed), model.assigner.assign_clusters
    labels = assign_clusters(features).labels
    permuted = replace(features, values=features.values.copy())
    fractions = np.empty((len(features.names), repeat_count))
    for column, values in enumerate(features.values.T):
        for repeat in range(repeat_count):
            permuted.values[:, column] = rng.permutation(values)
            fractions[column, repeat] = np.mean(assign_clusters(permuted).labels != labels)
        permuted.values[:, column] = values
    trials = pd.DataFrame(fractions, index=model.feature_names)
    table = {"importance": trials.mean(axis=1), "stddev": trials.std(axis=1), "n": repeat_count}
    return pd.DataFrame(table).sort_values("importance", ascending=False, kind="stable")
