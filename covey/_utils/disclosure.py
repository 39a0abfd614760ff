"""Statistical disclosure control: aggregates that replace the values of individual rows."""

import hashlib

import numpy as np
from numpy.typing import ArrayLike, NDArray

# The minimum number of rows behind each stored or displayed value.
MIN_GROUP_SIZE = 5


def microaggregate_values(sorted_values: np.ndarray) -> NDArray[np.float64]:
    """Replace each value by the mean of its block of ``MIN_GROUP_SIZE`` or more consecutive ones.

    The blocks are disjoint, so that no difference of two means isolates a value.
    """
    count = len(sorted_values)
    block_count = max(1, count // MIN_GROUP_SIZE)
    starts = np.arange(block_count) * count // block_count
    sizes = np.diff(starts, append=count)
    # Averaging the offsets keeps a block of equal values exact.
    offsets = sorted_values - np.repeat(sorted_values[starts], sizes)
    means = sorted_values[starts] + np.add.reduceat(offsets / np.repeat(sizes, sizes), starts)
    return np.repeat(means, sizes)


def split_at_medians(points: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    """Return the leaves of a k-d tree, each with at least ``MIN_GROUP_SIZE`` of ``points``."""
    if len(points) < 2 * MIN_GROUP_SIZE:
        return [points]
    points = points[np.argsort(points[:, points.var(axis=0).argmax()], kind="stable")]
    middle = len(points) // MIN_GROUP_SIZE // 2 * MIN_GROUP_SIZE
    return split_at_medians(points[:middle]) + split_at_medians(points[middle:])


def round_geometrically(values: ArrayLike, steps_per_octave: int = 8) -> NDArray[np.float64]:
    """Round non-negative ``values`` to the nearest power of ``2 ** (1 / steps_per_octave)``."""
    with np.errstate(divide="ignore"):
        return np.exp2(np.round(np.log2(values) * steps_per_octave) / steps_per_octave)


def create_private_rng(values: np.ndarray) -> np.random.Generator:
    """Return a generator seeded by ``values``: reproducible, but only by those who hold them."""
    # Sorting and half precision make the seed independent of row order and of rounding errors.
    summary = np.sort(np.arcsinh(values[:, :8]), axis=0).astype(np.float16)
    return np.random.default_rng(list(hashlib.sha256(summary.tobytes()).digest()))
