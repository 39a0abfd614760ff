"""Selection by the mean rank of each algorithm on the k nearest tables of the knowledge base."""

import numpy as np

from covey.geometry.arrays import FloatArray
from covey.plugins import Known, Params, Selector
from covey.plugins.extraction import compute_query_distances


def score_by_mean_rank(known: Known, queries: FloatArray, settings: Params, _: int) -> FloatArray:
    """Return the negated mean ranks. Tables tied at the k-th distance get equal weights."""
    distances = compute_query_distances(known, queries)
    k = min(settings["k"], distances.shape[1])
    kth_distance = np.partition(distances, k - 1, axis=1)[:, [k - 1]]
    is_nearer, is_tied = distances < kth_distance, distances == kth_distance
    remaining_weight = k - is_nearer.sum(axis=1, keepdims=True)
    weights = is_nearer + is_tied * remaining_weight / is_tied.sum(axis=1, keepdims=True)
    return -weights @ known.ranks / k


SELECTOR = Selector(
    "neighbours",
    score_by_mean_rank,
    variants={str(k): {"k": k} for k in (3, 1, 2, *range(4, 11))},
    description="The average ranking on the k nearest known tables.",
)
