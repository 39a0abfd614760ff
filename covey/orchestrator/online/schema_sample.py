"""The content-defined sample of raw rows from which the schema of a large table is inferred.

The sample depends on neither the order of rows and columns nor the chunk boundaries, so a streamed
table gets the schema that it gets in memory.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from covey._utils.threads import map_in_threads
from covey.geometry.arrays import BoolArray, IntArray
from covey.geometry.compiled import compile_kernel
from covey.orchestrator.online.hashing import HashArray, hash_floats, mix_bits
from covey.tables import ParseIssues, Schema
from covey.tables.concatenation import concatenate_frames
from covey.tables.text import to_string_array

MAX_UNSAMPLED_VALUES = 32_000_000
_MIN_SAMPLE_ROWS, _MAX_SAMPLE_ROWS, _SAMPLE_VALUES = 2000, 200_000, 4_000_000
# Each value of a column with at most this many is in the sample, so that no category is lost.
_MAX_TEXT_LEVELS, _MAX_NUMBER_LEVELS = 1000, 12
_HASHED_LIST_ELEMENTS = 8
_MAX_HASH = np.uint64(2**64 - 1)


class RowSketch(NamedTuple):
    """The distinct rows with the lowest hashes, and those that represent a column's values.

    Attributes
    ----------
    counts : array
        The number of copies of each row. It is exact for the rows with the lowest hashes.
    is_high_cardinality : array
        For each column, whether it has too many values for each to be represented.
    row_count : int
        The number of rows that the sketch summarizes.
    """

    frame: pd.DataFrame
    hashes: HashArray
    counts: IntArray
    is_high_cardinality: BoolArray
    row_count: int


def needs_schema_sample(row_count: int, column_count: int) -> bool:
    """Return whether the schema of a table of this shape is inferred from a sample."""
    # Sampling has a fixed cost for each column of each chunk, which a short table does not repay.
    max_values = MAX_UNSAMPLED_VALUES * (1 if row_count > _MAX_SAMPLE_ROWS else 2)
    return row_count > 4 * _get_sample_size(column_count) and row_count * column_count > max_values


def sketch_chunks(frames: Iterable[pd.DataFrame], n_jobs: int) -> RowSketch:
    """Summarize the chunks ``frames`` of a table."""
    threshold = _MAX_HASH
    sketches: list[RowSketch] = []

    def sketch_frame(frame: pd.DataFrame) -> RowSketch:
        # An outdated threshold keeps more rows, which does not change the result.
        return _reduce_rows(frame, threshold)

    for sketch in map_in_threads(sketch_frame, frames, n_jobs):
        sketches.append(sketch)
        size = _get_sample_size(sketch.frame.shape[1])
        if sum(len(item.frame) for item in sketches[1:]) > size:
            sketches = [_merge_pending(sketches)]
            threshold = (
                sketches[0].hashes[size - 1] if len(sketches[0].frame) >= size else _MAX_HASH
            )
    return _merge_pending(sketches)


def merge_sketches(sketches: Iterable[RowSketch]) -> RowSketch:
    """Summarize the union of the disjoint sets of rows that ``sketches`` summarize."""
    pending: list[RowSketch] = []
    for sketch in sketches:
        pending.append(sketch)
        if sum(len(item.frame) for item in pending[1:]) > len(pending[0].frame):
            pending = [_merge_pending(pending)]
    return _merge_pending(pending)


def build_schema_sample(sketch: RowSketch) -> pd.DataFrame:
    """Return the rows of ``sketch``, with those of the lowest hashes repeated in proportion."""
    size = _get_sample_size(sketch.frame.shape[1])
    repeats, counts = np.ones(len(sketch.frame), dtype=np.int64), sketch.counts[:size]
    repeats[:size] = np.maximum(1, counts * min(1, size / counts.sum()))
    return sketch.frame.take(np.repeat(np.arange(len(repeats)), repeats)).reset_index(drop=True)


def sample_frame(frame: pd.DataFrame, n_jobs: int) -> pd.DataFrame:
    """Return the rows of ``frame`` that determine its schema: all, unless it is large."""
    if not needs_schema_sample(*frame.shape):
        return frame
    size = 2 * _get_sample_size(frame.shape[1])
    chunks = (frame.iloc[start : start + size] for start in range(0, len(frame), size))
    return build_schema_sample(sketch_chunks(chunks, n_jobs))


def update_issue_notes(schema: Schema, parse_issues: ParseIssues) -> Schema:
    """Replace the sample's counts of unreadable values in ``schema.notes`` by those of all rows."""
    notes = [note for note in schema.notes if ", treated as missing, in " not in note]
    return replace(schema, notes=(*notes, *parse_issues.format_messages()))


def _get_sample_size(column_count: int) -> int:
    return min(_MAX_SAMPLE_ROWS, max(_MIN_SAMPLE_ROWS, _SAMPLE_VALUES // max(1, column_count)))


def _merge_pending(sketches: list[RowSketch]) -> RowSketch:
    if len(sketches) == 1:
        return sketches[0]
    merged = _reduce_rows(
        concatenate_frames([sketch.frame for sketch in sketches]),
        _MAX_HASH,
        np.concatenate([sketch.counts for sketch in sketches]),
        np.any([sketch.is_high_cardinality for sketch in sketches], axis=0),
    )
    return merged._replace(row_count=sum(sketch.row_count for sketch in sketches))


def _reduce_rows(
    frame: pd.DataFrame,
    threshold: np.uint64,
    counts: IntArray | None = None,
    is_high_cardinality: BoolArray | None = None,
) -> RowSketch:
    """Sketch ``frame``, given that no row with a hash above ``threshold`` is among the lowest."""
    if is_high_cardinality is None:
        is_high_cardinality = np.zeros(frame.shape[1], dtype=bool)
    columns = [_hash_column(series) for _, series in frame.items()]
    hashes = mix_bits(sum(columns, np.zeros(len(frame), dtype=np.uint64)))
    lowest = np.sort(pd.unique(hashes[hashes <= threshold]))[: _get_sample_size(len(columns))]
    is_kept = hashes <= lowest[-1] if len(lowest) else np.zeros(len(frame), dtype=bool)
    for index, (values, dtype) in enumerate(zip(columns, frame.dtypes, strict=True)):
        limit = _MAX_NUMBER_LEVELS if dtype.kind in "iuf" else _MAX_TEXT_LEVELS
        if is_high_cardinality[index] or any(
            len(pd.unique(subset)) > limit for subset in (values[: 4 * limit], values)
        ):
            # Two values show that the column is not constant.
            is_high_cardinality[index] = True
            second = values.min(where=values > values.min(), initial=_MAX_HASH)
            rows = np.flatnonzero(values <= second)
        else:
            rows = np.arange(len(frame))
        codes, levels = pd.factorize(values[rows])
        minima = np.full(len(levels), _MAX_HASH)
        np.minimum.at(minima, codes, hashes[rows])
        is_kept[rows[hashes[rows] == minima[codes]]] = True
    rows = np.flatnonzero(is_kept)
    distinct, first, inverse = np.unique(hashes[rows], return_index=True, return_inverse=True)
    totals = np.bincount(inverse, None if counts is None else counts[rows]).astype(np.int64)
    return RowSketch(frame.take(rows[first]), distinct, totals, is_high_cardinality, len(frame))


def _hash_column(series: pd.Series) -> HashArray:
    """Hash each value independently of the others, and of its NumPy or Arrow storage."""
    if series.dtype.kind in "iuf":
        return hash_floats(series.to_numpy(dtype=np.float64, na_value=np.nan))
    element_type = getattr(getattr(series.dtype, "pyarrow_dtype", None), "value_type", pa.null())
    if pa.types.is_floating(element_type) and series.dtype.kind == "O":
        # Formatting all elements of an embedding would be slow.
        lists = pc.list_slice(pa.array(series), 0, _HASHED_LIST_ELEMENTS, 1, False)
        series = pd.Series(pd.arrays.ArrowExtensionArray(_join_elements(lists)))
    strings = to_string_array(series).fill_null("")
    _, offsets, data = strings.buffers()
    ends = np.frombuffer(offsets, np.int64)[strings.offset :][: len(strings) + 1]
    return mix_bits(_hash_byte_ranges(np.frombuffer(data or b"", np.uint8), ends))


def _join_elements(lists: pa.Array) -> pa.Array:
    return pc.binary_join(lists.cast(pa.list_(pa.string())), ",")


@compile_kernel
def _hash_byte_ranges(data: NDArray[np.uint8], offsets: IntArray) -> HashArray:
    """Return the FNV-1a hash of the bytes of ``data`` between each two consecutive ``offsets``."""
    hashes = np.empty(len(offsets) - 1, dtype=np.uint64)
    for index in range(len(hashes)):
        state = np.uint64(0xCBF29CE484222325)
        for position in range(offsets[index], offsets[index + 1]):
            state = (state ^ np.uint64(data[position])) * np.uint64(0x100000001B3)
        hashes[index] = state
    return hashes
