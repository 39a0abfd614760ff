"""Chunked, multithreaded processing of large feature matrices."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from covey._utils.thread_limits import limit_threads
from covey._utils.threads import map_in_threads
from covey.geometry.arrays import IntArray
from covey.tables import Features

Result = TypeVar("Result")

_REORDER_CHUNK_VALUES = 30_000


def map_chunks(
    function: Callable[[slice], Result], row_count: int, chunk_size: int, n_jobs: int
) -> list[Result]:
    """Apply ``function`` to consecutive slices of ``chunk_size`` rows; to at least one slice."""
    chunks = [slice(start, start + chunk_size) for start in range(0, max(row_count, 1), chunk_size)]
    if min(n_jobs, len(chunks)) == 1:
        return list(map(function, chunks))
    with limit_threads():
        return list(map_in_threads(function, chunks, n_jobs))


def reorder_columns(features: Features, order: IntArray) -> Features:
    """Return ``features.take_columns(order)``, permuting the values in place to avoid a copy."""
    values, chunk_size = features.values, max(1, _REORDER_CHUNK_VALUES // len(order))
    for start in range(0, len(values), chunk_size):
        values[start : start + chunk_size] = values[start : start + chunk_size].take(order, axis=1)
    return replace(features.take_rows(slice(0)).take_columns(order), values=values)
