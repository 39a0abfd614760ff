"""Block-wise reading of delimited text, with each field as its exact text.

A first pass over the whole file selects the dialect and finds the rows that are not data. The
second pass yields the other rows, from memory unless the file is large.
"""

import codecs
import csv
import io
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, islice, pairwise
from statistics import median_high
from typing import Any, BinaryIO, NamedTuple, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from covey._utils.threads import map_in_threads
from covey.errors import InputError
from covey.tables._typing import IntArray
from covey.tables.files import dialect as dialects
from covey.tables.files.blocks import (
    MAX_LINE_BYTES,
    BlockReader,
    count_lines,
    make_field_length_error,
)
from covey.tables.files.compression import InputFile
from covey.tables.files.dialect import TextDialect
from covey.tables.files.layout import HEAD_ROW_COUNT, TableLayout, detect_layout
from covey.tables.files.options import ReadOptions
from covey.tables.files.row_filter import RowFilter, format_exclusion_notes
from covey.tables.files.row_utils import Row, format_count, is_numeric_text
from covey.tables.files.source import ChunkReader, TableFile, make_no_rows_error
from covey.tables.limits import MAX_FIELD_LENGTH, check_column_count

_SAMPLE_BYTES, _BLOCK_BYTES = 1 << 16, 1 << 23
_MAX_CACHED_BYTES = 1 << 28
_SMALL_FILE_BYTES = 1 << 22
_FIELD_LIMIT_LOCK = threading.Lock()  # csv.field_size_limit is global to the process.
_BINARY_PATTERN = re.compile(r"\A[^\r\n]*\0|[\x01-\x08][^\r\n]{0,9}[\0-\x08]")


def open_delimited(
    file: InputFile,
    options: ReadOptions,
    n_jobs: int = 1,
    streaming: bool = True,
    block_size: int | None = None,
) -> ChunkReader:
    """Scan ``file``, and return a reader of its data rows.

    If ``streaming``, a chunk has about ``block_size`` bytes.
    """
    block_size = block_size or _BLOCK_BYTES
    encoding = options.encoding or dialects.detect_encoding(file)
    create_scan = partial(_Scan, file, options.header_rows, n_jobs, streaming, block_size)
    try:
        sample = _read_sample(file, encoding)
        candidates = dialects.detect_dialects(sample, encoding, file.suffix, options.delimiter)
        scans = [_select_variant(create_scan, dialect) for dialect in candidates]
        scan, *others = sorted(scans, key=lambda scan: scan.defects)
        if scan.error:
            raise scan.error
        if others and others[0].defects == scan.defects:
            first, second = scan.dialect, others[0].dialect
            raise InputError(
                f"{file.path.name} is a valid table both with {first.delimiter_name} and with "
                f"{second.delimiter_name} as separators: give --delimiter '{first.delimiter}' or "
                f"--delimiter '{second.delimiter}'."
            )
        return scan.iterate_chunks
    except UnicodeError as error:
        raise dialects.make_decoding_error(file.path, encoding) from error


def _select_variant(create_scan: "partial[_Scan]", dialect: TextDialect) -> "_Scan":
    """Scan the file in ``dialect``; if it has defects, try escapes and padding as well."""
    best = create_scan(dialect)
    may_escape, may_pad = best.reader.has_backslashes, best.reader.has_padding
    for variant in dialects.list_variants(dialect):
        is_relevant = (may_escape or not variant.has_escapes) and (
            may_pad or variant.is_padded == dialect.is_padded
        )
        if any(best.defects) and is_relevant:
            best = min(best, create_scan(variant), key=lambda scan: scan.defects)
    return best


@contextmanager
def _open_as_utf8(file: InputFile, encoding: str) -> Iterator[BinaryIO]:
    with file.open() as stream:
        is_utf8 = codecs.lookup(encoding).name.startswith("utf-8")
        yield stream if is_utf8 else _Transcoder(stream, encoding)  # type: ignore[misc]


class _Transcoder:
    """A readable stream that converts ``stream`` from ``encoding`` to UTF-8."""

    def __init__(self, stream: BinaryIO, encoding: str) -> None:
        self._text = io.TextIOWrapper(stream, encoding, newline="")

    def read(self, size: int) -> bytes:
        """Return the next ``size`` characters."""
        return self._text.read(size).encode()


def _read_sample(file: InputFile, encoding: str) -> str:
    """Return the first lines of ``file``: at least three, however long they are."""
    with file.open() as stream, io.TextIOWrapper(stream, encoding, newline="") as text:
        sample = text.read(_SAMPLE_BYTES)
        if _BINARY_PATTERN.search(sample[:4096]):
            raise InputError(
                f"{file.path.name} is not a text table: give its --encoding, or save it as csv."
            )
        for _ in range(max(1, 4 - sample.count("\n"))):
            sample += text.readline(MAX_LINE_BYTES)
    return sample.removeprefix("\ufeff")


class _Block(NamedTuple):
    """Parsed rows, including blank ones."""

    table: pa.Table
    line_offsets: IntArray | None  # of each row and the end; None if each row is one line
    short_row_count: int


class _FieldCountError(Exception):
    """Raised with the line offset in its block, and the fields, of a row that cannot be aligned."""


class _Scan:
    """The first pass over ``file`` in one dialect.

    Attributes
    ----------
    error : InputError or None
        The reason why the file is invalid in this dialect.
    defects : tuple of int
        Whether there is an error, and the number of short rows and stray quotation marks.
    """

    def __init__(
        self,
        file: InputFile,
        header_rows: int | None,
        n_jobs: int,
        streaming: bool,
        block_size: int,
        dialect: TextDialect,
    ) -> None:
        self._file, self._header_rows, self.dialect = file, header_rows, dialect
        self._n_jobs, self._streaming, self._block_size = n_jobs, streaming, block_size
        self._cache: list[pa.Table] | None = None
        self._row_filter: RowFilter | None = None
        self._short_row_count = 0
        self.error: InputError | None = None
        try:
            self._scan_rows()
        except InputError as error:
            self.error = error
        count = 0 if self.error else self._short_row_count + self.reader.stray_quote_count
        self.defects = (self.error is not None, count)

    def _scan_rows(self) -> None:
        cache: list[pa.Table] | None = []
        cached_bytes = 0
        for table, line_numbers in self._parse_file():
            if self._row_filter is None:
                is_small = self._file.path.stat().st_size < _SMALL_FILE_BYTES
                has_comma = self.dialect.delimiter == ";" or self.dialect.decimal_mark == ","
                self._row_filter = RowFilter(self._layout, self._head_rows, has_comma, is_small)
            self._row_filter.add_rows(table, line_numbers)
            cached_bytes += table.get_total_buffer_size() if self._streaming else 0
            if cache is None or cached_bytes > _MAX_CACHED_BYTES:
                cache = None
            else:
                cache.append(table)
        self._cache = cache

    def _iterate_tables(self) -> Iterator[pa.Table]:
        if self._cache is None:
            return (table for table, _ in self._parse_file())
        return iter(self._cache)

    @cached_property
    def _exclusions(self) -> tuple[IntArray, dict[str, list[int]], list[str]]:
        """The indices and line numbers of the rows that are not data, and the reader's notes."""
        if self._row_filter is None:
            raise make_no_rows_error(self._file.path)
        excluded_indices, excluded_lines = self._row_filter.find_exclusions(self._iterate_tables)
        if len(excluded_indices) == self._row_filter.row_count:
            raise make_no_rows_error(self._file.path)
        excluded_lines = self._layout.get_excluded_lines(self._head_lines) | excluded_lines
        notes = self.dialect.format_notes() + self._layout.format_notes()
        notes += format_exclusion_notes(excluded_lines, "line")
        if count := self.reader.stray_quote_count:
            count_text = format_count(count, "cell")
            notes.append(f"Kept the unpaired quotation marks of {count_text} as text.")
        return excluded_indices, excluded_lines, notes

    def iterate_chunks(self) -> Iterator[TableFile]:
        """Yield the data rows. The first chunk has all the notes."""
        excluded_indices, excluded_lines, notes = self._exclusions
        header, names = self._layout.build_names(self._column_count)
        tables = _drop_rows(self._iterate_tables(), excluded_indices)
        for table in tables if self._streaming else [pa.concat_tables(tables)]:
            frame = table.rename_columns(names).to_pandas(types_mapper=pd.ArrowDtype)
            path, dialect = self._file.path, self.dialect
            yield TableFile(frame, path, header, tuple(notes), dialect, None, excluded_lines)
            notes, excluded_lines = [], {}

    def _parse_file(self) -> Iterator[tuple[pa.Table, IntArray]]:
        """Yield the rows below the header in blocks, with the line number of each row."""
        name = self._file.path.name
        with _open_as_utf8(self._file, self.dialect.encoding) as stream:
            self.reader = BlockReader(stream, self.dialect, name)
            blocks = self.reader.iterate_blocks(self._block_size)
            data, line_number = self._parse_head(blocks)
            parse = partial(_parse_block, name, self.dialect, self._column_count)
            try:
                for block in map_in_threads(
                    parse, filter(None, chain([data], blocks)), self._n_jobs
                ):
                    offsets = block.line_offsets
                    offsets = np.arange(len(block.table) + 1) if offsets is None else offsets
                    self._short_row_count += block.short_row_count
                    yield block.table, line_number + offsets[:-1]
                    line_number += int(offsets[-1])
            except _FieldCountError as error:
                offset, row = error.args
                raise InputError(
                    f"Line {line_number + offset} of {name}, which starts "
                    f"{self.dialect.delimiter.join(row)[:40]!r}, has {len(row)} fields but the "
                    f"header has {self._column_count}: put quotation marks around fields that are "
                    f"empty or contain {self.dialect.delimiter_name}, or give --delimiter."
                ) from None

    def _parse_head(self, blocks: Iterator[bytes]) -> tuple[bytes, int]:
        """Detect the layout; return the consumed text below the header, and its line number."""
        preamble = self.dialect.preamble.encode()
        data, rows, offsets = b"", list[Row](), [0]
        for block in blocks:
            data += block if data else block.removeprefix(preamble)
            for row, offset in _iterate_rows(data, offsets[-1], self.dialect.delimiter):
                rows.append(row)
                offsets.append(offset)
                if is_complete := len(rows) >= HEAD_ROW_COUNT and any(map(any, rows[-60:])):
                    break
            if rows and is_complete:
                break
        if (layout := detect_layout(rows, self._header_rows)) is None:
            raise InputError(
                f"{self._file.path.name} is empty: give a table with a header and rows below it."
            )
        self._head_rows = rows[layout.data_start :]
        self._layout, self._column_count = _infer_columns(layout, self._head_rows)
        check_column_count(self._column_count)
        offsets = offsets[: layout.data_start + 1]
        counts = [count_lines(data[start:end]) for start, end in pairwise(offsets)]
        self._head_lines = np.cumsum([1 + bool(preamble), *counts])
        return data[offsets[-1] :], int(self._head_lines[-1])


def _drop_rows(tables: Iterator[pa.Table], indices: IntArray) -> Iterator[pa.Table]:
    """Yield the non-empty ``tables`` without the rows at the sorted overall ``indices``."""
    start = 0
    for table in tables:
        low, high = np.searchsorted(indices, [start, start + len(table)])
        keep_mask = np.ones(len(table), dtype=bool)
        keep_mask[indices[low:high] - start] = False
        start += len(table)
        if keep_mask.any():
            yield table if low == high else table.filter(keep_mask)


@contextmanager
def _create_csv_reader(lines: TextIO | Iterator[str], delimiter: str) -> Iterator[Any]:
    """Yield a reader of the ``csv`` module, which accepts ragged rows, without its field limit."""
    with _FIELD_LIMIT_LOCK:
        previous_limit = csv.field_size_limit(2 * MAX_LINE_BYTES)
        try:
            yield csv.reader(lines, delimiter=delimiter)
        finally:
            csv.field_size_limit(previous_limit)


def _iterate_rows(data: bytes, start: int, delimiter: str) -> Iterator[tuple[Row, int]]:
    """Yield each row of ``data`` from the offset ``start``, with the offset of its end."""
    end = start

    def iterate_lines() -> Iterator[str]:
        nonlocal end
        for match in re.compile(rb"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+").finditer(data, start):
            end = match.end()
            yield match[0].decode()

    lines = iterate_lines()
    while end < len(data):
        with _create_csv_reader(lines, delimiter) as reader:
            rows = list(islice(reader, 1))
        yield rows[0], end


def _infer_columns(layout: TableLayout, data_rows: list[Row]) -> tuple[TableLayout, int]:
    """Return ``layout`` with a complete header, and the number of columns.

    That number is the length of the header, or the median length of ``data_rows`` if greater.
    """
    field_counts = [_count_used_fields(row) for row in data_rows if any(row)] or [0]
    if not layout.header:
        return layout, max(1, *field_counts)
    column_count = max(len(layout.header), median_high(field_counts))
    # R omits the column of row names from the header.
    if column_count == len(layout.header) + 1 and _have_row_names(data_rows):
        layout = replace(layout, header=("", *layout.header))
    return layout, column_count


def _have_row_names(rows: list[Row]) -> bool:
    """Return whether the first fields of ``rows`` are unique and are not decimal numbers."""
    names = [row[0] for row in rows if row]
    has_decimals = any("." in name and is_numeric_text(name) for name in names)
    return len(set(names)) == len(names) and not has_decimals


def _count_used_fields(row: Row) -> int:
    """Return the length of ``row`` without its trailing blank fields."""
    return next((count for count in range(len(row), 0, -1) if row[count - 1].strip()), 0)


def _parse_block(file_name: str, dialect: TextDialect, column_count: int, data: bytes) -> _Block:
    """Parse ``data`` into ``column_count`` string columns."""
    if not data.isascii():
        data.decode()  # Validate here, because Arrow's error is the same as for a ragged row.
    names = list(map(str, range(column_count)))
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            arrow_csv.ParseOptions(
                delimiter=dialect.delimiter, newlines_in_values=True, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
        block = _Block(table, _compute_line_offsets(table, data), 0)
    except pa.ArrowInvalid:
        block = _parse_ragged_block(data.decode(), dialect, names)
    if len(data) > MAX_FIELD_LENGTH and any(map(_has_oversized_field, block.table.columns)):
        raise make_field_length_error(file_name)
    return block


def _compute_line_offsets(table: pa.Table, data: bytes) -> IntArray | None:
    if b'"' not in data or count_lines(data) + (data[-1] not in b"\r\n") == len(table):
        return None
    line_counts = np.ones(len(table), dtype=np.int64)
    for column in table.columns:
        text = b"".join(chunk.buffers()[2] or b"" for chunk in column.chunks)
        if b"\r" in text:
            line_counts += pc.count_substring_regex(column, r"\r\n?|\n").to_numpy()
        elif b"\n" in text:
            line_counts += pc.count_substring(column, "\n").to_numpy()
    return np.concatenate([[0], np.cumsum(line_counts)])


def _has_oversized_field(column: pa.ChunkedArray) -> bool:
    if column.nbytes <= MAX_FIELD_LENGTH:
        return False
    offsets = (
        np.frombuffer(chunk.buffers()[1], np.int32, len(chunk) + 1) for chunk in column.chunks
    )
    if all(np.diff(array).max(initial=0) <= MAX_FIELD_LENGTH for array in offsets):
        return False
    return bool(pc.max(pc.utf8_length(column)).as_py() > MAX_FIELD_LENGTH)


def _parse_ragged_block(text: str, dialect: TextDialect, names: list[str]) -> _Block:
    """Parse rows of unequal length, which Arrow rejects.

    Short rows are padded. A long row is an error, because truncation would lose data. So is a
    short row of space-separated numbers, because the position of its empty field is unknown.
    """
    is_aligned = dialect.delimiter == " "
    rows, offsets, short_row_count, column_count = [], [0], 0, len(names)
    with _create_csv_reader(io.StringIO(text, newline=""), dialect.delimiter) as reader:
        for row in reader:
            if len(row) > column_count and (used_count := _count_used_fields(row)) > column_count:
                raise _FieldCountError(offsets[-1], row[:used_count])
            if 0 < len(row) < column_count:
                if is_aligned and len(row) > 1 and any(map(is_numeric_text, row)):
                    raise _FieldCountError(offsets[-1], row)
                short_row_count += 1
            rows.append(row)
            offsets.append(reader.line_num)
    arrays = [
        pa.array([row[index] if index < len(row) else "" for row in rows], pa.string())
        for index in range(column_count)
    ]
    return _Block(pa.table(arrays, names=names), np.array(offsets), short_row_count)
