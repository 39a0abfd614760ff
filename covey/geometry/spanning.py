"""Minimum spanning trees of dense distance matrices."""

from typing import NamedTuple

import numpy as np

from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.compiled import compile_kernel


class TreeEdges(NamedTuple):
    """The edges of a spanning tree, in ascending order of length.

    Attributes
    ----------
    first, second : ndarray of shape (n_rows - 1,)
        The row indices of the endpoints. ``first`` is the parent when row 0 is the root.
    length : ndarray of shape (n_rows - 1,)
        The length of each edge.
    """

    first: IntArray
    second: IntArray
    length: FloatArray


def compute_spanning_tree(
    distances: FloatArray, core_distances: FloatArray | None = None
) -> TreeEdges:
    """Compute a minimum spanning tree with Prim's algorithm.

    Parameters
    ----------
    distances : ndarray of shape (n_rows, n_rows)
        The distance matrix.
    core_distances : ndarray of shape (n_rows,), optional
        If given, an edge's length is the mutual reachability distance: the maximum of the
        distance and the core distances of its two endpoints.

    Returns
    -------
    TreeEdges
        The edges of the tree.
    """
    row_count = len(distances)
    parents, lengths = np.zeros(row_count, dtype=np.int64), np.full(row_count, np.inf)
    lower_bounds = np.zeros(row_count) if core_distances is None else np.array(core_distances)
    _run_prim(distances, lower_bounds, parents, lengths, np.arange(1, row_count))
    order = 1 + np.argsort(lengths[1:], kind="stable")
    return TreeEdges(parents[order], order, lengths[order])


@compile_kernel
def _run_prim(
    distances: FloatArray,
    lower_bounds: FloatArray,
    parents: IntArray,
    lengths: FloatArray,
    unvisited: IntArray,
) -> None:
    """Grow the tree from row 0, and write each row's edge to ``parents`` and ``lengths``."""
    current = 0
    for unvisited_count in range(len(unvisited), 0, -1):
        best_index, min_length = 0, np.inf
        for index in range(unvisited_count):
            row = unvisited[index]
            length = max(distances[current, row], max(lower_bounds[current], lower_bounds[row]))
            if length < lengths[row]:
                lengths[row] = length
                parents[row] = current
            if lengths[row] < min_length:
                best_index, min_length = index, lengths[row]
        current = unvisited[best_index]
        unvisited[best_index] = unvisited[unvisited_count - 1]
