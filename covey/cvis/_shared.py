"""Helper functions that several validity indices use."""

import math
from collections.abc import Callable
from functools import wraps
from typing import NamedTuple

import numpy as np

from covey.geometry.arrays import BoolArray, FloatArray, IntArray
from covey.geometry.compiled import compile_kernel
from covey.plugins import Partition

IndexFunction = Callable[[Partition], float]


def nan_if_undefined(function: IndexFunction) -> IndexFunction:
    """Make an index NaN if ``k < 2``, if all rows are equal, or if its value is not finite."""

    @wraps(function)
    def compute_index(partition: Partition) -> float:
        if partition.k < 2 or not get_varying_columns(partition).any():
            return math.nan
        with np.errstate(all="ignore"):
            value = float(function(partition))
        return value if math.isfinite(value) else math.nan

    return compute_index


def get_varying_columns(partition: Partition) -> BoolArray:
    """Return the mask of the non-constant columns of ``partition.X``."""
    return partition.workspace.shared("varying columns", lambda: np.ptp(partition.X, axis=0) > 0)


def get_squared_residuals(partition: Partition) -> FloatArray:
    """Return the squared residuals, or zeros if all are within the centroids' rounding error."""
    squares = partition.squared_residuals
    tolerance = 1e-26 * np.square(partition.centroids).sum(axis=1).max()
    return squares if squares.max() > tolerance else np.zeros_like(squares)


def count_pairs(partition: Partition) -> tuple[np.float64, np.float64]:
    """Count the within-cluster and between-cluster pairs of rows.

    The counts are floats because their products overflow 64-bit integers.
    """
    sizes, row_count = partition.sizes, partition.workspace.n_rows
    within_count = np.float64(sizes @ (sizes - 1) // 2)
    return within_count, row_count * (row_count - 1) // 2 - within_count


def sum_within_distances(partition: Partition) -> np.float64:
    """Sum the distances of all within-cluster pairs."""
    labels = partition.labels
    return partition.distance_sums[np.arange(len(labels)), labels].sum() / 2


class RowsByCluster(NamedTuple):
    """Rows sorted by cluster: ``offsets[c]:offsets[c + 1]`` is the slice of cluster ``c``."""

    rows: IntArray
    points: FloatArray
    offsets: IntArray


def sort_by_cluster(partition: Partition) -> RowsByCluster:
    """Sort the rows by cluster and then by value, so that tie-breaking ignores the input order."""

    def sort_rows() -> RowsByCluster:
        value_order = partition.workspace.shared("rows by value", lambda: np.lexsort(partition.X.T))
        # NumPy's stable sort is a radix sort for integer types of at most 16 bits.
        labels = partition.labels.astype(np.min_scalar_type(partition.k))
        rows = value_order[np.argsort(labels[value_order], kind="stable")]
        return RowsByCluster(rows, partition.X[rows], np.append(0, np.cumsum(partition.sizes)))

    return partition.shared("rows by cluster", sort_rows)


@compile_kernel
def compute_squared_distance(first: FloatArray, second: FloatArray) -> float:
    """Compute the squared Euclidean distance between two points."""
    total = 0.0
    for column in range(len(first)):
        total += (first[column] - second[column]) ** 2
    return total
