"""DBCV (Moulavi et al.): each cluster's density sparseness relative to its density separation."""

import numpy as np

from covey.cvis._shared import nan_if_undefined, sort_by_cluster
from covey.geometry.arrays import BoolArray, FloatArray
from covey.geometry.spanning import compute_spanning_tree
from covey.plugins import CVI, Partition


@nan_if_undefined
def compute_dbcv(partition: Partition) -> float:
    """Compute density-based clustering validation. Singleton clusters count as noise."""
    # The index is defined on squared distances. Squaring preserves order, so it is applied last.
    distances, (rows, _, offsets) = partition.workspace.distances, sort_by_cluster(partition)
    clusters = [members for members in np.split(rows, offsets[1:-1]) if len(members) > 1]
    if len(clusters) < 2:
        return np.nan
    core_distances, is_internal = np.zeros(len(rows)), np.zeros(len(rows), dtype=bool)
    sparseness_values, total = [], 0.0
    for members in clusters:
        submatrix = distances[np.ix_(members, members)]
        core_distances[members] = _compute_core_distances(submatrix, partition.workspace.n_columns)
        is_internal[members], sparseness = _compute_sparseness(submatrix, core_distances[members])
        sparseness_values.append(sparseness)
    for members, sparseness in zip(clusters, sparseness_values, strict=True):
        sources = members[is_internal[members]]
        is_target = is_internal & (partition.labels != partition.labels[members[0]])
        reachability = distances[sources]
        np.maximum(reachability, core_distances[sources, None], out=reachability)
        separation = np.maximum(reachability.min(axis=0), core_distances)[is_target].min()
        if scale := max(separation, sparseness):
            total += len(members) * (separation**2 - sparseness**2) / scale**2
    return total / len(rows)


def _compute_core_distances(distances: FloatArray, dimension_count: int) -> FloatArray:
    """Compute a power mean of each row's within-cluster ``distances``; 0 for a duplicate row."""
    ratios = distances.copy()
    np.fill_diagonal(ratios, np.inf)
    minima = ratios.min(axis=1)
    # Scaling by the minimum distance prevents the powers from overflowing.
    np.divide(minima[:, None], ratios, out=ratios)
    means = np.power(ratios, 2.0 * dimension_count, out=ratios).sum(axis=1) / (len(ratios) - 1)
    return np.where(minima > 0, minima * means ** (-0.5 / dimension_count), 0.0)


def _compute_sparseness(matrix: FloatArray, core_distances: FloatArray) -> tuple[BoolArray, float]:
    """Return the internal nodes of a cluster's spanning tree, and its longest internal edge.

    ``matrix`` holds the within-cluster distances. If the tree has no internal nodes or no
    internal edges, all nodes or all edges are used.
    """
    first, second, lengths = compute_spanning_tree(matrix, core_distances)
    is_internal = np.bincount(np.append(first, second)) > 1
    edge_mask = is_internal[first] & is_internal[second]
    sparseness = (lengths[edge_mask] if edge_mask.any() else lengths).max()
    return is_internal | ~is_internal.any(), sparseness


INDICES = [CVI("dbcv", compute_dbcv, description="density separation of clusters of any shape")]
