"""Sorting of all pairs of rows by distance."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.geometry.arrays import BoolArray, FloatArray
from covey.geometry.compiled import compile_kernel

PackedPairs = NDArray[np.uint32]


class SortedPairs(NamedTuple):
    """All pairs of rows, in ascending order of distance.

    Attributes
    ----------
    rows : ndarray of shape (n_pairs,)
        The two row indices of each pair, packed in the high and low 16 bits. This is sufficient,
        because the distance matrix of 65,536 rows would take 34 GB.
    lengths : ndarray of shape (n_pairs,)
        The distance of each pair.
    longer : ndarray of shape (n_pairs,)
        False where the distance equals that of the preceding pair.
    """

    rows: PackedPairs
    lengths: FloatArray
    longer: BoolArray


def sort_pairs(distances: FloatArray) -> SortedPairs:
    """Sort the pairs of rows by their entries in the square matrix ``distances``.

    Each pair is encoded as a 64-bit key of its quantized distance and its row indices, because
    sorting integers is several times faster than ``argsort``. Pairs whose quantized distances
    collide are then sorted by their exact distances.
    """
    pair_count = len(distances) * (len(distances) - 1) // 2
    keys = np.empty(pair_count, dtype=np.uint64)
    _encode_keys(distances, 2.0**31 / max(float(distances.max()), 1e-290), keys)
    keys.sort()
    rows, collides = keys.astype(np.uint32), np.zeros(pair_count, dtype=bool)
    _mark_collisions(keys, collides)
    # Reusing the memory of the keys avoids the page faults of a new allocation.
    lengths = keys.view(np.float64)
    _gather_distances(distances, rows, lengths)
    if (lengths[1:] < lengths[:-1]).any():
        order = np.argsort(lengths[collides])
        rows[collides], lengths[collides] = rows[collides][order], lengths[collides][order]
    return SortedPairs(rows, lengths, np.append(True, lengths[1:] > lengths[:-1]))


@compile_kernel
def _encode_keys(distances: FloatArray, scale: float, keys: NDArray[np.uint64]) -> None:
    index = 0
    for first in range(len(distances)):
        for second in range(first + 1, len(distances)):
            keys[index] = int(distances[first, second] * scale) << 32 | first << 16 | second
            index += 1


@compile_kernel
def _mark_collisions(keys: NDArray[np.uint64], collides: BoolArray) -> None:
    for index in range(1, len(keys)):
        if keys[index] >> 32 == keys[index - 1] >> 32:
            collides[index] = collides[index - 1] = True


@compile_kernel
def _gather_distances(distances: FloatArray, rows: PackedPairs, lengths: FloatArray) -> None:
    for index in range(len(rows)):
        lengths[index] = distances[np.uint16(rows[index] >> 16), np.uint16(rows[index])]
