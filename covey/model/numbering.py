"""Assignment of user-facing IDs to cluster indices."""

import numpy as np

from covey.geometry.arrays import IntArray


def rank_clusters_by_size(labels: IntArray, cluster_count: int) -> IntArray:
    """Return each cluster's rank by descending size. Ties keep the order of the cluster indices."""
    return np.argsort(np.argsort(-np.bincount(labels, minlength=cluster_count), kind="stable"))


def match_previous_cluster_ids(
    labels: IntArray, cluster_count: int, previous_labels: IntArray, previous_ids: IntArray
) -> IntArray:
    """Return the cluster IDs that maximize the number of rows that keep ``previous_labels``.

    Unmatched clusters get IDs above ``previous_ids``, in order of descending size.
    """
    from scipy.optimize import linear_sum_assignment

    next_id = int(previous_ids.max()) + 1
    overlaps = np.bincount(labels * next_id + previous_labels, minlength=cluster_count * next_id)
    overlaps = overlaps.reshape(cluster_count, next_id)
    cluster_ids = np.full(cluster_count, -1)
    matched, matched_ids = linear_sum_assignment(overlaps, maximize=True)
    cluster_ids[matched] = np.where(overlaps[matched, matched_ids] > 0, matched_ids, -1)
    by_size = np.argsort(rank_clusters_by_size(labels, cluster_count))
    unmatched = by_size[cluster_ids[by_size] < 0]
    cluster_ids[unmatched] = next_id + np.arange(len(unmatched))
    return cluster_ids
