"""Scoring of the graph stage's candidates with boosted trees."""

import numpy as np

from covey.geometry.arrays import FloatArray, IntArray
from covey.nn.forest import compute_forest_scores
from covey.nn.layers import softmax
from covey.plugins import Bundle
from covey.ranking.batch import FeatureColumns
from covey.ranking.ranker import CandidateRanking

GRAPH_RANKER_ARTIFACT, QUALITY_PREFIX = "graph_ranker", "quality."
# With more duplicate rows than this, the components of a graph are only the values of discrete
# columns, and its verdict means nothing.
MAX_DUPLICATE_FRACTION = 0.3
_TIED_AGREEMENT = 0.98
# A similar partition with more clusters is preferred if each of them has at most this conductance,
# and if it has at least this fraction of the probability.
_SIMILAR_AGREEMENT, _MAX_ISOLATED_CONDUCTANCE, _MIN_PROBABILITY_RATIO = 0.95, 0.07, 0.25


def rank_graph_features(
    model: Bundle, matrix: FloatArray, agreement: FloatArray
) -> CandidateRanking:
    """Convert the predicted quality of each row of ``matrix`` to a probability of being correct."""
    quality = compute_forest_scores(model.arrays, matrix, QUALITY_PREFIX)[:, 0]
    return CandidateRanking(softmax(np, quality / model.meta["temperature"]), agreement)


def order_graph_candidates(ranking: CandidateRanking, features: FeatureColumns) -> IntArray:
    """Return ``ranking.compute_order()``, led by the best-separated near copy of its first element.

    Near copies have equal scores, but differ in a few border rows and in the margin of their view.
    The ARI barely reflects a rare cluster, so a similar partition that isolates one comes first.
    """
    order = ranking.compute_order()
    tied = np.flatnonzero(ranking.agreement[order[0]] >= _TIED_AGREEMENT)
    silhouettes, cuts, log_counts = features["silhouette"], features["cut"], features["log_k"]
    best = tied[np.lexsort((-silhouettes[tied], cuts[tied]))[0]]
    finer = np.flatnonzero(
        (ranking.agreement[best] >= _SIMILAR_AGREEMENT)
        & (log_counts > log_counts[best])
        & (features["conductance_max"] <= _MAX_ISOLATED_CONDUCTANCE)
        & (ranking.probabilities >= _MIN_PROBABILITY_RATIO * ranking.probabilities[best])
    )
    if len(finer):
        best = finer[np.lexsort((cuts[finer], -log_counts[finer]))[0]]
    return np.r_[best, order[1:][order[1:] != best], order[:1][order[:1] != best]]
