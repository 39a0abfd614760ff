"""Adjustment of candidates to a minimum cluster size and a range of cluster counts."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from covey.geometry import Partition
from covey.geometry.agreement import compute_pairwise_ari
from covey.geometry.arrays import IntArray
from covey.plugins import Candidate

# Prototypes do not reproduce a boundary exactly, so an enlarged cluster gets this many extra rows.
_MARGIN = 1.05


def compute_min_size(fraction: float, row_count: int) -> int:
    """Return the smallest positive row count that is at least ``fraction`` of ``row_count``."""
    return max(1, math.ceil(fraction * row_count - 1e-6))


def enforce_min_size(
    candidates: Sequence[Candidate], fraction: float, min_count: int
) -> list[Candidate]:
    """Merge small clusters while more than ``min_count`` remain, and enlarge the rest.

    A changed candidate's score is multiplied by its agreement with the original.
    """
    results = []
    for candidate in candidates:
        original = candidate.partition
        min_size = compute_min_size(fraction, len(original.labels))
        if original.sizes.min() < min_size:
            partition = Partition(
                original.workspace, _merge_clusters(original, min_size, min_count)
            )
            partition = Partition(original.workspace, _enlarge_clusters(partition, min_size))
            agreement = compute_pairwise_ari([original.labels], [partition.labels])[0, 0]
            score = candidate.score * max(float(agreement), 0)
            candidate = replace(candidate, partition=partition, score=score)
        results.append(candidate)
    return sorted(results, key=lambda candidate: -candidate.score)


def _merge_clusters(partition: Partition, min_size: int, min_count: int) -> IntArray:
    """Repeatedly merge the smallest cluster into the one with the nearest centroid."""
    sizes, centroids = partition.sizes.astype(np.float64), partition.centroids.copy()
    targets = np.arange(partition.k)
    while sizes.min() < min_size and np.isfinite(sizes).sum() > min_count:
        source = sizes.argmin()
        distances = np.square(centroids - centroids[source]).sum(axis=1)
        distances[np.isinf(sizes)] = distances[source] = np.inf
        pair = [source, target := distances.argmin()]
        centroids[target] = np.average(centroids[pair], axis=0, weights=sizes[pair])
        sizes[pair], targets[targets == source] = (np.inf, sizes[pair].sum()), target
    return targets[partition.labels]


def _enlarge_clusters(partition: Partition, min_size: int) -> IntArray:
    """Move to each small cluster the cheapest rows of the clusters that can spare them."""
    labels, k = partition.labels.copy(), partition.k
    target_size = min(math.ceil(_MARGIN * min_size), len(labels) // k)
    for cluster in np.flatnonzero(partition.sizes < min_size):
        distances = cdist(partition.X, partition.centroids[[cluster]], "sqeuclidean")[:, 0]
        order = np.argsort(distances - partition.squared_residuals, kind="stable")
        surpluses = np.maximum(np.bincount(labels) - target_size, 0)
        is_movable = np.zeros(len(labels), dtype=bool)
        for donor in np.flatnonzero(surpluses):
            is_movable[np.flatnonzero(labels[order] == donor)[: surpluses[donor]]] = True
        labels[order[is_movable][: max(target_size - np.sum(labels == cluster), 0)]] = cluster
    return labels
