"""The per-table metrics of algorithm selection that the clustering thesis uses."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from covey.evaluation.comparisons.meta_features import FoldMetaFeatures
from covey.geometry.arrays import FloatArray, IntArray
from covey.orchestrator.online.recommendation import score_algorithms, sort_algorithms
from covey.plugins import Known, Selector
from covey.plugins.extraction import compute_ranks

_TIE_TOLERANCE = 1e-9


def predict_scores(fold: FoldMetaFeatures, selector: Selector | None, variant: str) -> FloatArray:
    """Score the algorithms on the test tables of ``fold`` with a ``variant`` of ``selector``.

    ``selector=None`` is the constant baseline: the negated mean rank over the training tables.
    """
    if selector is None:
        return np.tile(-fold.known.ranks.mean(axis=0), (len(fold.queries), 1))
    return score_algorithms(selector, variant, fold.known, fold.queries, fold.split.seed)


def evaluate_selector(
    folds: Sequence[FoldMetaFeatures], selector: Selector | None, variant: str
) -> pd.DataFrame:
    """Return the metrics of ``predict_scores`` for each seed and test table, indexed by table.

    The column ``mrr`` is meaningful only if the scores are negated mean ranks.
    """
    parts = []
    for fold in folds:
        scores, split = predict_scores(fold, selector, variant), fold.split
        values = compute_selection_metrics(scores, fold.test_ari, fold.known)
        with np.errstate(divide="ignore"):
            values["mrr"] = compute_reciprocal_mean_rank(scores, values["best"])
        costs = {"seconds": fold.seconds, "failed": fold.has_failed}
        columns = {"seed": split.seed, "fold": split.number} | values | costs
        parts.append(pd.DataFrame(columns, split.test))
    return pd.concat(parts)


def name_algorithms(rows: pd.DataFrame, algorithms: Sequence[str]) -> pd.DataFrame:
    """Replace the algorithm indices in the columns ``predicted`` and ``best`` by their names."""
    names = np.array(algorithms)
    return rows.assign(predicted=names[rows["predicted"]], best=names[rows["best"]])


def compute_selection_metrics(
    scores: FloatArray, ari: FloatArray, known: Known
) -> dict[str, np.ndarray]:
    """Compute each metric for each table. All algorithms that tie for the best ARI are correct.

    Parameters
    ----------
    scores, ari : array of shape (table_count, algorithm_count)
        The predicted scores and the true best ARI.
    known : Known
        The training tables, which break ties between scores.

    Returns
    -------
    dict of str to array
        One value per table for each metric. ``predicted`` and ``best`` are algorithm indices.
    """
    order = sort_algorithms(scores, known)
    sorted_ari = np.take_along_axis(ari, order, axis=1)
    best_rank = (sorted_ari >= ari.max(axis=1, keepdims=True) - _TIE_TOLERANCE).argmax(axis=1)
    return {
        "src": compute_rank_correlation(scores, ari),
        "mrr_by_place": 1 / (best_rank + 1),
        "top1": (best_rank < 1).astype(np.float64),
        "top2": (best_rank < 2).astype(np.float64),
        "regret": np.maximum(ari.max(axis=1), 0) - np.maximum(sorted_ari[:, 0], 0),
        "predicted": order[:, 0],
        "best": np.take_along_axis(order, best_rank[:, None], axis=1)[:, 0],
    }


def compute_rank_correlation(scores: FloatArray, ari: FloatArray) -> FloatArray:
    """Compute Spearman's correlation for each row. It is 0 where either row is constant."""
    mean_rank = (ari.shape[1] + 1) / 2
    predicted, expected = compute_ranks(scores) - mean_rank, compute_ranks(ari) - mean_rank
    scale = np.linalg.norm(predicted, axis=1) * np.linalg.norm(expected, axis=1)
    return (predicted * expected).sum(axis=1) / np.maximum(scale, 1e-12)


def compute_correlation_p(correlations: FloatArray, algorithm_count: int) -> FloatArray:
    """Compute the two-sided p-value of each rank correlation, as ``scipy.stats.spearmanr`` does."""
    from scipy.special import betainc

    if algorithm_count < 3:
        return np.full(len(correlations), np.nan)
    return betainc(algorithm_count / 2 - 1, 0.5, np.clip(1 - correlations**2, 0, 1))


def compute_reciprocal_mean_rank(scores: FloatArray, best: IntArray) -> FloatArray:
    """Compute the clustering thesis's MRR: 1 / the mean rank of the ``best`` algorithm.

    ``scores`` must be negated mean ranks.
    """
    return -1 / np.take_along_axis(scores, best[:, None], axis=1)[:, 0]


def compute_f1_scores(rows: pd.DataFrame, groups: pd.Series) -> dict[str, float]:
    """Compute the F1 scores of ``predicted`` against ``best``, weighting ``groups`` equally."""
    from sklearn.metrics import f1_score

    row_groups = groups.loc[rows.index]
    weights = 1 / row_groups.map(row_groups.value_counts()).to_numpy()
    options = {"sample_weight": weights, "zero_division": 0}
    return {
        f"{name}_f1": float(f1_score(rows["best"], rows["predicted"], average=name, **options))
        for name in ("macro", "weighted")
    }
