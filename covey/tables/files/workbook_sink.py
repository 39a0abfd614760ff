"""Row-wise writing of xlsx files in constant memory."""

import datetime as dt
import math
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.compute as pc

from covey._utils.atomic import make_temporary_path
from covey.errors import InputError
from covey.tables.files.source import TableFile
from covey.tables.text import format_value, to_string_array

_CELLS_PER_BATCH = 200_000
_MAX_ROWS, _MAX_COLUMNS, _MAX_CELL_LENGTH = 1_048_576, 16_384, 32_767  # limits of the xlsx format
_PLAIN_NUMBER_PATTERN = r"^(0|-?(0\.\d*[1-9]\d*|[1-9]\d*(\.\d+)?)|0\.0+|)$"


@contextmanager
def open_workbook_sink(
    path: Path, header: list[str], source: TableFile | None
) -> Iterator[Callable[[pd.DataFrame, int], None]]:
    """Create a workbook at ``path`` with ``header``, and yield a function that appends rows."""
    import xlsxwriter

    with _create_temporary_directory(path) as temporary_directory:
        options = {"constant_memory": True, "tmpdir": temporary_directory, "use_zip64": True}
        workbook = xlsxwriter.Workbook(path, options)
        writer = _SheetWriter(workbook, source)
        try:
            writer.write_header(header)
            yield lambda frame, n_jobs: writer.write_rows(frame)
        finally:
            try:
                workbook.close()
            except xlsxwriter.exceptions.FileCreateError as error:
                raise error.args[0] from None  # the underlying OSError


@contextmanager
def _create_temporary_directory(path: Path) -> Iterator[Path]:
    """Yield a private directory next to ``path``, where ``remove_stale_files`` finds it."""
    directory = make_temporary_path(path.with_name("rows"))
    directory.mkdir(0o700)
    try:
        yield directory
    finally:
        shutil.rmtree(directory)


class _SheetWriter:
    """Writes cells by their Python type, so that a string never becomes a formula."""

    def __init__(self, workbook: Any, source: TableFile | None) -> None:
        name = re.sub(r"[\[\]:*?/\\']", " ", source.sheet)[:31] if source and source.sheet else None
        self._workbook, self._sheet = workbook, workbook.add_worksheet(name)
        self._parse_text = bool(source and source.dialect and source.dialect.decimal_mark == ".")
        self._get_format = cache(lambda pattern: workbook.add_format({"num_format": pattern}))
        self._row_index = 0

    def write_header(self, header: list[str]) -> None:
        """Write ``header`` as a bold, frozen first row."""
        _check_sheet_size(1, len(header))
        self._sheet.freeze_panes(1, 0)
        bold_format = self._workbook.add_format({"bold": True})
        for index, name in enumerate(header):
            self._sheet.set_column(index, index, min(max(len(name) + 2, 12), 40))
            self._write_text(index, name, bold_format)
        self._row_index = 1

    def write_rows(self, frame: pd.DataFrame) -> None:
        """Append the rows of ``frame``."""
        _check_sheet_size(self._row_index + len(frame), frame.shape[1])
        is_numeric = [self._parse_text and _is_plain_numeric(series) for _, series in frame.items()]
        batch_size = max(1, _CELLS_PER_BATCH // max(1, frame.shape[1]))
        for start in range(0, len(frame), batch_size):
            batch = frame.iloc[start : start + batch_size]
            for row in zip(*(_to_list(series) for _, series in batch.items()), strict=True):
                for index, value in enumerate(row):
                    self._write_cell(index, value, is_numeric[index])
                self._row_index += 1

    def _write_cell(self, column: int, value: Any, is_numeric: bool) -> None:
        """Write ``value`` to the current row; a string becomes a number if ``is_numeric``."""
        sheet, row = self._sheet, self._row_index
        if isinstance(value, str):
            if is_numeric and value:
                decimal_places = len(value.partition(".")[2])
                pattern = "0." + "0" * decimal_places if decimal_places else "0"
                sheet.write_number(row, column, float(value), self._get_format(pattern))
            else:
                self._write_text(column, value)
        elif _is_missing(value):
            return
        elif isinstance(value, bool):
            sheet.write_boolean(row, column, value)
        elif isinstance(value, int | float | Decimal) and _is_representable(value):
            sheet.write_number(row, column, value)
        elif date_pattern := _select_date_pattern(value):
            sheet.write_datetime(row, column, value, self._get_format(date_pattern))
        else:
            self._write_text(column, format_value(value))

    def _write_text(self, column: int, text: str, cell_format: Any = None) -> None:
        if len(text) > _MAX_CELL_LENGTH:
            raise InputError(
                f"Row {self._row_index + 1:,} has a cell of {len(text):,} characters and the xlsx "
                f"limit is {_MAX_CELL_LENGTH:,}: write csv or parquet instead."
            )
        if text.startswith("<r>") and text.endswith("</r>"):
            # write_string would copy such a string into the sheet as unescaped XML.
            self._sheet.write_rich_string(self._row_index, column, text[0], text[1], text[2:])
        elif text:
            self._sheet.write_string(self._row_index, column, text, cell_format)


def _check_sheet_size(row_count: int, column_count: int) -> None:
    if row_count > _MAX_ROWS or column_count > _MAX_COLUMNS:
        raise InputError(
            f"The output has {row_count:,} or more rows by {column_count:,} columns and the xlsx "
            f"limit is {_MAX_ROWS:,} by {_MAX_COLUMNS:,}: write csv or parquet instead."
        )


def _is_plain_numeric(series: pd.Series) -> bool:
    """Return whether a sheet can store ``series`` as numbers and display the same characters."""
    strings = to_string_array(series).fill_null("")
    is_plain = pc.match_substring_regex(strings, _PLAIN_NUMBER_PATTERN)
    return bool(pc.all(pc.and_(is_plain, pc.less_equal(pc.binary_length(strings), 15))).as_py())


def _to_list(series: pd.Series) -> list[Any]:
    """Return the Python values of ``series``; pandas fails on some nested Arrow types."""
    if isinstance(series.dtype, pd.ArrowDtype):
        return list(series.array.__arrow_array__().to_pylist())
    return list(series.tolist())


def _is_missing(value: object) -> bool:
    if isinstance(value, float):
        return math.isnan(value)
    return value is None or value is pd.NA or value is pd.NaT


def _is_representable(number: float | Decimal) -> bool:
    """Return whether a numeric cell, which has 15 significant digits, can store ``number``."""
    return math.isfinite(number) if isinstance(number, float) else abs(number) < 10**15


def _select_date_pattern(value: object) -> str | None:
    """Return the number format for a date or time ``value``, or None if it must be text."""
    if getattr(value, "tzinfo", None) or getattr(value, "year", 1900) < 1900:
        return None  # xlsx supports neither time zones nor years before 1900.
    if isinstance(value, dt.datetime) and value.time() != dt.time():
        return "yyyy-mm-dd hh:mm:ss"
    if isinstance(value, dt.date):
        return "yyyy-mm-dd"
    return "[h]:mm:ss" if isinstance(value, dt.time | dt.timedelta) else None
