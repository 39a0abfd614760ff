"""CDbw (Halkidi and Vazirgiannis): within- and between-cluster density at representative rows."""

import numpy as np

from covey.cvis._shared import (
    compute_squared_distance,
    get_squared_residuals,
    nan_if_undefined,
    sort_by_cluster,
)
from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.compiled import compile_kernel
from covey.plugins import CVI, Partition

_MAX_REPRESENTATIVES = 10
_SHRINK_FACTORS = np.arange(1, 9) / 10


@nan_if_undefined
def compute_cdbw(partition: Partition) -> float:
    """Compute CDbw, the product of cohesion, compactness and separation."""
    _, points, offsets = sort_by_cluster(partition)
    k, centroids = partition.k, partition.centroids
    # A singleton cluster has a standard deviation of 0, and therefore a density of 0.
    sums_of_squares = np.bincount(partition.labels, get_squared_residuals(partition))
    stds = np.sqrt(sums_of_squares / np.maximum(partition.sizes - 1, 1))
    indices, counts = np.zeros((k, _MAX_REPRESENTATIVES), np.int64), np.zeros(k, np.int64)
    squares = np.empty((1 + _MAX_REPRESENTATIVES, len(points)))
    _select_representatives(points, offsets, centroids, indices, counts, squares)

    distances, densities = np.full((k, k), np.inf), np.zeros((k, k))
    _compute_between_densities(points, offsets, points[indices], counts, stds, distances, densities)
    separation = distances.min(axis=1).mean() / (1 + densities.max(axis=1).mean())

    fractions = np.zeros(len(_SHRINK_FACTORS))
    _compute_within_densities(offsets, indices, counts, stds, squares, _SHRINK_FACTORS, fractions)
    within_density = fractions / stds.sum()
    return separation * within_density.mean() ** 2 / (1 + np.abs(np.diff(within_density)).mean())


@compile_kernel
def _select_representatives(
    points: FloatArray,
    offsets: IntArray,
    centroids: FloatArray,
    indices: IntArray,
    counts: IntArray,
    squares: FloatArray,
) -> None:
    """Select each cluster's representatives by farthest-first traversal.

    The first is the row farthest from the centroid. ``indices`` receives their positions in
    ``points`` and ``counts`` their number. ``squares`` receives each row's squared distance to
    its centroid, followed by its squared distance to each representative.
    """
    min_squares = np.empty(len(points))
    for cluster in range(len(centroids)):
        current = centroids[cluster]
        for step in range(len(squares)):
            best_row, max_square = 0, -1.0
            for row in range(offsets[cluster], offsets[cluster + 1]):
                squares[step, row] = square = compute_squared_distance(points[row], current)
                min_squares[row] = square if step < 2 else min(square, min_squares[row])
                if min_squares[row] > max_square:
                    best_row, max_square = row, min_squares[row]
            if step == indices.shape[1] or (step and max_square == 0):
                break
            indices[cluster, step], counts[cluster], current = best_row, step + 1, points[best_row]


@compile_kernel
def _count_within_radius(points: FloatArray, centre: FloatArray, radius: float) -> int:
    """Count the ``points`` whose distance to ``centre`` is strictly less than ``radius``."""
    count = 0
    for row in range(len(points)):
        total = 0.0
        for column in range(len(centre)):
            total += (points[row, column] - centre[column]) ** 2
        count += total < radius * radius
    return count


@compile_kernel
def _find_nearest(point: FloatArray, candidates: FloatArray) -> int:
    """Return the index of the row of ``candidates`` that is nearest to ``point``."""
    best_index, min_distance = 0, np.inf
    for index in range(len(candidates)):
        distance = compute_squared_distance(point, candidates[index])
        if distance < min_distance:
            best_index, min_distance = index, distance
    return best_index


@compile_kernel
def _compute_between_densities(
    points: FloatArray,
    offsets: IntArray,
    representatives: FloatArray,
    counts: IntArray,
    stds: FloatArray,
    distances: FloatArray,
    densities: FloatArray,
) -> None:
    """Fill ``distances`` and ``densities`` for each pair of clusters.

    Both are means over the mutually nearest pairs of representatives: of their distance, and of
    the density around their midpoint.
    """
    midpoint = np.empty(points.shape[1])
    for i in range(len(counts)):
        left, left_points = representatives[i, : counts[i]], points[offsets[i] : offsets[i + 1]]
        for j in range(i):
            right = representatives[j, : counts[j]]
            right_points = points[offsets[j] : offsets[j + 1]]
            radius, pair_count, distance_sum, density_sum = (stds[i] + stds[j]) / 2, 0, 0.0, 0.0
            for index in range(len(left)):
                nearest = _find_nearest(left[index], right)
                if _find_nearest(right[nearest], left) != index:
                    continue
                for column in range(len(midpoint)):
                    midpoint[column] = (left[index, column] + right[nearest, column]) / 2
                count = _count_within_radius(left_points, midpoint, radius)
                count += _count_within_radius(right_points, midpoint, radius)
                distance = np.sqrt(compute_squared_distance(left[index], right[nearest]))
                pair_count, distance_sum = pair_count + 1, distance_sum + distance
                if count:
                    row_count = len(left_points) + len(right_points)
                    density_sum += distance / (2 * radius) * count / row_count
            distances[i, j] = distances[j, i] = distance_sum / pair_count
            densities[i, j] = densities[j, i] = density_sum / pair_count


@compile_kernel
def _compute_within_densities(
    offsets: IntArray,
    indices: IntArray,
    counts: IntArray,
    stds: FloatArray,
    squares: FloatArray,
    shrink_factors: FloatArray,
    fractions: FloatArray,
) -> None:
    """Add each cluster's density to ``fractions``, for each of the ``shrink_factors``.

    The density is the mean fraction of the cluster's rows that are within one standard deviation
    of a representative, after moving the representative toward the centroid by that factor.
    """
    for cluster in range(len(counts)):
        start, stop = offsets[cluster], offsets[cluster + 1]
        to_centroid = squares[0, start:stop]
        for rank in range(counts[cluster]):
            to_endpoint, segment = squares[rank + 1, start:stop], squares[0, indices[cluster, rank]]
            for step in range(len(shrink_factors)):
                s, count = shrink_factors[step], 0
                for row in range(stop - start):
                    # Stewart's theorem gives the squared distance to a point on the segment from
                    # the representative to the centroid. ``s`` is the shrink factor.
                    square = (1 - s) * (to_endpoint[row] - s * segment) + s * to_centroid[row]
                    count += square < stds[cluster] ** 2
                fractions[step] += count / ((stop - start) * counts[cluster])


INDICES = [
    CVI("cdbw", compute_cdbw, description="density within and between clusters of any shape")
]
