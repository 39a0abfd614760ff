"""Metrics of held-out predictions that an analyst can interpret: AUC, lift and absolute error."""

from collections.abc import Sequence

import numpy as np

from covey.geometry.arrays import BoolArray, FloatArray, IntArray
from covey.tasks.checks.vectors import compute_midranks

_LIFT_FRACTION = 0.1


def compute_class_metrics(
    y: FloatArray,
    scores: FloatArray,
    baseline_scores: FloatArray,
    fold_sizes: Sequence[int],
    positive_class: int,
) -> dict[str, float]:
    """Return the AUC, lift and accuracy of ``scores`` for the one-hot classes ``y``.

    The rows are the concatenated test sets of sizes ``fold_sizes``. Scores of different folds come
    from different models, so AUC and lift compare rows only within a fold. The AUC is the mean of
    the one-versus-rest AUCs, and the lift is that of ``positive_class``.
    """
    folds: list[IntArray] = np.split(np.arange(len(y)), np.cumsum(fold_sizes)[:-1])
    classes, is_member = y.argmax(axis=1), y.T > 0
    metrics = {
        "accuracy": float(np.mean(scores.argmax(axis=1) == classes)),
        "trivial_accuracy": float(np.mean(baseline_scores.argmax(axis=1) == classes)),
    }
    aucs = [_compute_auc(*pair, folds) for pair in zip(is_member, scores.T, strict=True)]
    if defined_aucs := [auc for auc in aucs if auc is not None]:
        metrics["auc"] = float(np.mean(defined_aucs))
    if (is_positive := is_member[positive_class]).any():
        hit_count = sum(_count_top_hits(is_positive[f], scores[f, positive_class]) for f in folds)
        metrics["lift"] = float(hit_count / (_LIFT_FRACTION * is_positive.sum()))
    return metrics


def _compute_auc(is_positive: BoolArray, scores: FloatArray, folds: list[IntArray]) -> float | None:
    """Return the fraction of correctly ordered positive-negative pairs within ``folds``."""
    ordered_count = pair_count = 0.0
    for rows in folds:
        positive_count = is_positive[rows].sum()
        rank_sum = compute_midranks(scores[rows])[is_positive[rows]].sum()
        ordered_count += rank_sum - positive_count**2 / 2
        pair_count += positive_count * (len(rows) - positive_count)
    return ordered_count / pair_count if pair_count else None


def _count_top_hits(is_positive: BoolArray, scores: FloatArray) -> float:
    """Count the positives among the top `_LIFT_FRACTION` of ``scores``, prorating tied scores."""
    _, codes, sizes = np.unique(-scores, return_inverse=True, return_counts=True)
    hit_counts = np.bincount(codes, is_positive)
    cumulative_sizes, cumulative_hits = np.cumsum([0, *sizes]), np.cumsum([0, *hit_counts])
    return float(np.interp(_LIFT_FRACTION * len(scores), cumulative_sizes, cumulative_hits))
