"""``hashing.shuffle_rows`` for hashes that are stored in shards.

The key of a row depends on the number of its earlier copies. Copies have equal hashes, so they can
be counted in one range of hashes at a time.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from covey.geometry.arrays import IntArray
from covey.orchestrator.online.hashing import HashArray, compute_shuffle_keys

_ROWS_PER_RANGE = 1_000_000


class HashFiles(NamedTuple):
    """The result of ``hash_shard``, and the position of the shard's first row in the table."""

    hashes_path: Path
    rows_path: Path
    start: int


class Selection(NamedTuple):
    """The positions of some rows in the table, by ascending shuffle key."""

    keys: HashArray
    positions: IntArray


def split_hash_range(row_count: int) -> list[tuple[int, int]]:
    """Divide the 64-bit hashes into closed intervals of about ``_ROWS_PER_RANGE`` rows."""
    count = -(-row_count // _ROWS_PER_RANGE)
    return [(2**64 * i // count, 2**64 * (i + 1) // count - 1) for i in range(count)]


def select_in_range(
    shards: Sequence[HashFiles], seed: int, count: int, bounds: tuple[int, int]
) -> Selection:
    """Return the ``count`` rows with the lowest keys among those with a hash in ``bounds``."""
    distinct, counts, starts = [], [], []
    for shard in shards:
        hashes = np.load(shard.hashes_path, mmap_mode="r")
        start = hashes.searchsorted(np.uint64(bounds[0]))
        hashes = np.array(hashes[start : hashes.searchsorted(np.uint64(bounds[1]), "right")])
        first_indices = _find_run_starts(hashes)
        distinct.append(hashes[first_indices])
        counts.append(np.diff(first_indices, append=len(hashes)))
        starts.append(int(start))
    earlier_counts = _count_earlier_copies(np.concatenate(distinct), np.concatenate(counts))
    by_shard = np.split(earlier_counts, np.cumsum(list(map(len, counts)))[:-1])

    def select_rows(index: int) -> Selection:
        repeats, shard = counts[index], shards[index]
        offsets = np.repeat(by_shard[index] - (np.cumsum(repeats) - repeats), repeats)
        occurrences = offsets + np.arange(len(offsets))
        keys = compute_shuffle_keys(np.repeat(distinct[index], repeats), occurrences, seed)
        rows = np.load(shard.rows_path, mmap_mode="r")[starts[index] :][: len(keys)]
        return Selection(keys, np.array(rows, dtype=np.int64) + shard.start)

    return merge_selections(map(select_rows, range(len(shards))), count)


def merge_selections(selections: Iterable[Selection], count: int) -> Selection:
    """Return the ``count`` rows of ``selections`` that have the lowest keys."""
    pending, threshold = list[Selection](), np.uint64(2**64 - 1)

    def reduce_pending() -> Selection:
        keys, positions = map(np.concatenate, zip(*pending, strict=True))
        order = np.argsort(keys)[:count]
        return Selection(keys[order], positions[order])

    pending_count = 0
    for keys, positions in selections:
        is_candidate = keys <= threshold
        pending.append(Selection(keys[is_candidate], positions[is_candidate]))
        if (pending_count := pending_count + len(pending[-1].keys)) > 2 * count:
            pending, pending_count = [reduce_pending()], count
            threshold = pending[0].keys[-1]
    return reduce_pending()


def _find_run_starts(ascending: HashArray) -> IntArray:
    return np.flatnonzero(np.r_[True, ascending[1:] != ascending[:-1]][: len(ascending)])


def _count_earlier_copies(hashes: HashArray, counts: IntArray) -> IntArray:
    """Return, for each of ``hashes``, the sum of the ``counts`` of the equal ones before it."""
    earlier_counts = np.zeros_like(counts)
    if len(run_starts := _find_run_starts(np.sort(hashes))) < len(hashes):
        order = np.argsort(hashes, kind="stable")
        sums = np.cumsum(counts[order]) - counts[order]
        run_lengths = np.diff(run_starts, append=len(hashes))
        earlier_counts[order] = sums - np.repeat(sums[run_starts], run_lengths)
    return earlier_counts
