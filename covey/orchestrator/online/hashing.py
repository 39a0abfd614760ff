"""Content hashes, which make results independent of the input order of rows and columns."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from covey.geometry.arrays import FloatArray, IntArray
from covey.tables import Features

HashArray = NDArray[np.uint64]

_CHUNK_VALUES = 32_768
_SPLITMIX_INCREMENT = np.uint64(0x9E3779B97F4A7C15)


def compute_column_order(features: Features) -> IntArray:
    """Sort the column indices by a hash of each column's values and of the rows that hold them."""
    return sort_columns(compute_column_keys(features.values), features.names)


def compute_column_keys(values: FloatArray) -> HashArray:
    """Return one hash per column. The keys of a table are the sums of those of its chunks."""
    keys = np.zeros(values.shape[1], dtype=np.uint64)
    for hashes in _hash_values(values):
        keys += (hashes.sum(axis=1) | np.uint64(1)) @ hashes
    return keys


def sort_columns(keys: HashArray, names: tuple[str, ...]) -> IntArray:
    """Return the column indices by ascending key. ``names`` only break ties."""
    return np.array(sorted(range(len(keys)), key=lambda i: (keys[i], names[i])))


def hash_rows(values: FloatArray) -> HashArray:
    """Return one 64-bit hash per row of ``values``."""
    weights = mix_bits(np.arange(values.shape[1], dtype=np.uint64)) | np.uint64(1)
    return np.concatenate([hashes @ weights for hashes in _hash_values(values)])


def shuffle_rows(hashes: HashArray, seed: int, count: int) -> IntArray:
    """Return the first ``count`` row indices of a permutation fixed by ``hashes`` and ``seed``."""
    keys = compute_shuffle_keys(hashes, count_previous_duplicates(hashes), seed)
    rows = np.argpartition(keys, count)[:count] if count < len(keys) else np.arange(len(keys))
    return rows[np.argsort(keys[rows])]


def compute_shuffle_keys(hashes: HashArray, occurrences: IntArray, seed: int) -> HashArray:
    """Return the sort keys of rows that have ``occurrences`` earlier copies each."""
    # Duplicates get distinct keys, so that a sample contains a proportional number of them.
    return mix_bits(mix_bits(hashes ^ np.uint64(seed)) + occurrences.astype(np.uint64))


def count_previous_duplicates(hashes: HashArray) -> IntArray:
    """Return, for each row, the number of preceding rows with the same hash."""
    counts = np.zeros(len(hashes), dtype=np.int64)
    ascending = np.sort(hashes)
    is_first = np.r_[True, ascending[1:] != ascending[:-1]]
    if not is_first.all():
        ranks = np.arange(len(hashes))
        counts[np.argsort(hashes, kind="stable")] = ranks - np.maximum.accumulate(ranks * is_first)
    return counts


def _hash_values(values: FloatArray) -> Iterator[HashArray]:
    chunk_size = max(1, _CHUNK_VALUES // values.shape[1])
    for start in range(0, len(values), chunk_size):
        yield hash_floats(values[start : start + chunk_size])


def hash_floats(values: FloatArray) -> HashArray:
    """Return one hash per element of ``values``."""
    # Canonicalize the bit patterns of negative zero and of NaN.
    values = values + 0.0
    values[np.isnan(values)] = np.inf
    return mix_bits(values.view(np.uint64))


def mix_bits(words: HashArray) -> HashArray:
    """Apply the SplitMix64 finalizer."""
    words = words + _SPLITMIX_INCREMENT
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        words ^= words >> np.uint64(shift)
        words *= np.uint64(factor)
    words ^= words >> np.uint64(31)
    return words
