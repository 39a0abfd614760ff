"""S_Dbw (Halkidi and Vazirgiannis): within-cluster scatter plus between-cluster density."""

import numpy as np

from covey.cvis._shared import compute_squared_distance, nan_if_undefined, sort_by_cluster
from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.compiled import compile_kernel
from covey.plugins import CVI, Partition


@nan_if_undefined
def compute_s_dbw(partition: Partition) -> float:
    """Compute the mean relative scatter plus the mean relative density at centroid midpoints."""
    X, k, centroids = partition.X, partition.k, partition.centroids
    norms = np.linalg.norm(partition.column_squares / partition.sizes[:, None], axis=1)
    total_norm = partition.workspace.shared("variance norm", lambda: np.linalg.norm(X.var(axis=0)))
    _, points, offsets = sort_by_cluster(partition)
    radius, (centroid_counts, midpoint_counts) = np.sqrt(norms.sum()) / k, np.zeros((2, k, k))
    _count_neighbours(points, offsets, centroids, radius, centroid_counts, midpoint_counts)
    densities = centroid_counts + centroid_counts.diagonal()[:, None]
    # In high dimensions no row may be within ``radius`` of either centroid; then divide by 1.
    ratios = (midpoint_counts + midpoint_counts.T) / np.maximum(densities, densities.T).clip(1)
    return norms.mean() / total_norm + (ratios.sum() - ratios.trace()) / (k * (k - 1))


@compile_kernel
def _count_neighbours(
    points: FloatArray,
    offsets: IntArray,
    centroids: FloatArray,
    radius: float,
    centroid_counts: FloatArray,
    midpoint_counts: FloatArray,
) -> None:
    """Count the rows within ``radius`` of the centroids and of their midpoints.

    Entry ``[i, j]`` counts the rows of cluster ``j``: around centroid ``i`` in
    ``centroid_counts``, and around the midpoint of the two centroids in ``midpoint_counts``.
    """
    residuals = np.empty(len(points))
    for j in range(len(centroids)):
        for row in range(offsets[j], offsets[j + 1]):
            residuals[row] = compute_squared_distance(points[row], centroids[j])
        for i in range(len(centroids)):
            separation = compute_squared_distance(centroids[i], centroids[j])
            for row in range(offsets[j], offsets[j + 1]):
                square = compute_squared_distance(points[row], centroids[i])
                centroid_counts[i, j] += square < radius**2
                # Apollonius's theorem gives the squared distance to the midpoint.
                midpoint_counts[i, j] += (square + residuals[row]) / 2 - separation / 4 < radius**2


INDICES = [CVI("s_dbw", compute_s_dbw, False, description="scatter within plus density between")]
