"""Cluster-wise stability under resampling, as in Hennig's clusterboot."""

import numpy as np

from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.density import assign_noise_rows
from covey.geometry.partition import renumber_labels
from covey.orchestrator.online.graph_candidates import GRAPH_ALGORITHM
from covey.plugins import Candidate, Context, Request
from covey.plugins.boundary import run_algorithm

RESAMPLE_COUNT, RESAMPLE_FRACTION = 3, 0.8
# Algorithms other than graph communities take quadratic time, so their resamples are bounded.
_MAX_ROWS, _MIN_ROWS_PER_CLUSTER = 800, 10


def measure_stability(candidate: Candidate, request: Request, context: Context) -> FloatArray:
    """Rerun the algorithm of ``candidate`` on subsamples of its rows.

    Returns
    -------
    ndarray of shape (n_clusters,)
        Each cluster's mean Jaccard index with the most similar cluster of a rerun. NaN if no
        rerun covers the cluster.
    """
    partition, rng = candidate.partition, np.random.default_rng(context.seed)
    row_count = int(RESAMPLE_FRACTION * len(partition.labels))
    if candidate.algorithm != GRAPH_ALGORITHM:
        row_count = min(row_count, max(_MAX_ROWS, min(_MIN_ROWS_PER_CLUSTER * partition.k, 4000)))
    algorithm = context.components.algorithms.get(candidate.algorithm)
    totals, counts = np.zeros((2, partition.k))
    for seed in range(RESAMPLE_COUNT if algorithm and row_count > 2 * partition.k else 0):
        assert algorithm is not None
        rows = np.sort(rng.choice(len(partition.labels), row_count, replace=False))
        workspace = partition.workspace.take_rows(rows, candidate.algorithm == GRAPH_ALGORITHM)
        for _, labels in run_algorithm(algorithm, workspace, [candidate.params], seed, request):
            labels = renumber_labels(assign_noise_rows(labels, workspace))
            totals += compute_best_jaccard(partition.labels[rows], labels, partition.k)
            counts += np.bincount(partition.labels[rows], minlength=partition.k) > 0
    return np.divide(totals, counts, out=np.full(partition.k, np.nan), where=counts > 0)


def compute_best_jaccard(labels: IntArray, other_labels: IntArray, k: int) -> FloatArray:
    """Return, for each of the ``k`` clusters of ``labels``, its highest Jaccard index."""
    other_count = other_labels.max() + 1
    cells = np.bincount(labels * other_count + other_labels, minlength=k * other_count)
    overlaps = cells.reshape(k, other_count)
    unions = overlaps.sum(axis=1, keepdims=True) + overlaps.sum(axis=0) - overlaps
    return (overlaps / np.maximum(unions, 1)).max(axis=1)
