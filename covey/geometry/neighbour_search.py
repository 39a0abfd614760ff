"""Nearest-neighbour search without a full distance matrix: exact when small, else approximate."""

import numpy as np
from numpy.typing import NDArray

from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.compiled import compile_kernel

Float32Array = NDArray[np.float32]

MAX_EXACT_ROWS = 10_000
_MAX_DIMENSIONS, _BLOCK_VALUES = 128, 1_000_000
# An inverted-file index: rows are grouped into cells, and each cell is compared with this many rows
# of the cells that its own rows are nearest to.
_ROWS_PER_CELL, _ROWS_PER_PROBE, _CELLS_PER_ROW = 128, 3000, 4


def find_neighbours(X: FloatArray, count: int) -> tuple[IntArray, FloatArray]:
    """Return the ``count`` nearest other rows of each row and their distances, nearest first.

    The search is exact, to single precision, for up to ``MAX_EXACT_ROWS`` rows of up to 128
    columns. The distances are always exact.
    """
    centred = X - X.mean(axis=0)
    points = _reduce_dimensions((centred / (np.abs(centred).max() or 1.0)).astype(np.float32))
    indices = np.empty((len(X), count), dtype=np.int64)
    for queries, targets in _list_search_blocks(points):
        nearest = find_nearest_points(points[queries], points[targets], count + 1)
        nearest = targets[nearest]
        # Drop the row itself or, where duplicates displaced it, the farthest neighbour.
        is_self = nearest == queries[:, None]
        is_self[:, -1] |= ~is_self.any(axis=1)
        indices[queries] = nearest[~is_self].reshape(-1, count)
    distances = np.empty(indices.shape)
    _measure_distances(np.ascontiguousarray(X), indices, distances)
    order = np.argsort(distances, axis=1, kind="stable")
    return np.take_along_axis(indices, order, 1), np.take_along_axis(distances, order, 1)


def find_nearest_points(queries: Float32Array, targets: Float32Array, count: int = 1) -> IntArray:
    """Return the indices of the ``count`` nearest ``targets`` of each query, nearest first."""
    half_norms = 0.5 * np.einsum("ij,ij->i", targets, targets)
    indices = np.zeros((len(queries), count), dtype=np.int64)
    step, buffer = max(16, _BLOCK_VALUES // len(targets)), np.empty(count, dtype=np.float32)
    for start in range(0, len(queries), step):
        products = queries[start : start + step] @ targets.T
        _select_nearest(products, half_norms, indices[start : start + step], buffer)
    return indices


def _reduce_dimensions(points: Float32Array) -> Float32Array:
    """Project onto the leading principal subspace of a row sample, found by subspace iteration."""
    if points.shape[1] <= _MAX_DIMENSIONS:
        return points
    sample = points[:: max(1, len(points) // 2000)]
    basis = np.random.default_rng(0).standard_normal((points.shape[1], _MAX_DIMENSIONS), np.float32)
    for _ in range(2):
        basis = np.linalg.qr(sample.T @ (sample @ basis))[0]
    return points @ basis


def _list_search_blocks(points: Float32Array) -> list[tuple[IntArray, IntArray]]:
    """Return pairs of query rows and the target rows among which their neighbours are sought."""
    rows = np.arange(len(points))
    if len(points) <= MAX_EXACT_ROWS:
        return [(rows, rows)]
    centres = points[::_ROWS_PER_CELL].copy()
    for _ in range(2):
        cells = find_nearest_points(points, centres)[:, 0]
        sums = np.zeros_like(centres)
        np.add.at(sums, cells, points)
        sizes = np.bincount(cells, minlength=len(centres))
        centres = (sums[sizes > 0] / sizes[sizes > 0, None]).astype(np.float32)
    nearest_cells = find_nearest_points(points, centres, min(_CELLS_PER_ROW, len(centres)))
    sizes = np.bincount(nearest_cells[:, 0], minlength=len(centres))
    members = np.split(np.argsort(nearest_cells[:, 0], kind="stable"), np.cumsum(sizes)[:-1])
    blocks = []
    for cell in np.flatnonzero(sizes):
        votes = np.bincount(nearest_cells[members[cell]].ravel(), minlength=len(centres))
        order = np.lexsort((((centres - centres[cell]) ** 2).sum(axis=1), -votes))
        order = np.r_[cell, order[order != cell]]
        probed = order[: np.searchsorted(np.cumsum(sizes[order]), _ROWS_PER_PROBE) + 1]
        blocks.append((members[cell], np.concatenate([members[other] for other in probed])))
    return blocks


@compile_kernel
def _select_nearest(
    products: Float32Array, half_norms: Float32Array, indices: IntArray, scores: Float32Array
) -> None:
    """Keep the lowest ``half_norms - products`` of each row, by insertion into a sorted buffer."""
    last = len(scores) - 1
    for row in range(len(products)):
        for slot in range(len(scores)):
            scores[slot] = np.inf
        threshold = scores[last]
        for target in range(len(half_norms)):
            score = half_norms[target] - products[row, target]
            if score < threshold:
                slot = last
                while slot > 0 and scores[slot - 1] > score:
                    scores[slot], indices[row, slot] = scores[slot - 1], indices[row, slot - 1]
                    slot -= 1
                scores[slot], indices[row, slot] = score, target
                threshold = scores[last]


@compile_kernel
def _measure_distances(X: FloatArray, indices: IntArray, distances: FloatArray) -> None:
    for row in range(len(X)):
        for slot in range(indices.shape[1]):
            point, neighbour, total = X[row], X[indices[row, slot]], 0.0
            for column in range(len(point)):
                total += (point[column] - neighbour[column]) ** 2
            distances[row, slot] = np.sqrt(total)
