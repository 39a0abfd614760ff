"""Reading of one workbook sheet, preserving the type of each cell."""

import datetime as dt
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import python_calamine as calamine

from covey.errors import InputError
from covey.tables._typing import IntArray
from covey.tables.files.compression import InputFile
from covey.tables.files.layout import HEAD_ROW_COUNT, detect_layout
from covey.tables.files.options import ReadOptions
from covey.tables.files.row_filter import RowFilter, format_exclusion_notes
from covey.tables.files.source import TableFile, make_no_rows_error
from covey.tables.files.sparse_sheets import compact_workbook
from covey.tables.limits import MAX_SHEET_CELLS, MAX_UNCOMPRESSED_BYTES, check_column_count
from covey.tables.names import format_names
from covey.tables.text import format_value, to_string_array

_CellRanges = list[tuple[tuple[int, int], tuple[int, int]]]


def read_workbook(file: InputFile, options: ReadOptions) -> TableFile:
    """Read the data rows of the requested sheet, or else of the largest visible one."""
    path = file.path
    sheet, merged_ranges, notes, row_numbers = _load_sheet(file, options.sheet)
    _check_size(path, sheet.height * sheet.width, MAX_SHEET_CELLS, "cells")
    grid: list[list[Any]] = sheet.to_python(preserve_errors=True)
    head_rows = [list(map(format_value, row)) for row in grid[:HEAD_ROW_COUNT]]
    layout = detect_layout(head_rows, options.header_rows)
    if layout is None or layout.data_start >= len(grid):
        raise make_no_rows_error(path)
    check_column_count(len(grid[0]))
    _fill_merged_cells(grid, merged_ranges, sheet.start or (0, 0), layout.data_start)

    cells = pd.DataFrame(grid[layout.data_start :], dtype=object)
    strings = [to_string_array(_infer_dtype(cells[index])).fill_null("") for index in cells]
    table = pa.table([array.cast(pa.string()) for array in strings], names=list(map(str, cells)))
    row_filter = RowFilter(layout, head_rows[layout.data_start :], False, is_small=True)
    row_filter.add_rows(table, row_numbers[layout.data_start :])
    excluded_indices, excluded_lines = row_filter.find_exclusions(lambda: [table])
    cells = cells.drop(index=excluded_indices).reset_index(drop=True)
    if cells.empty:
        raise make_no_rows_error(path)
    excluded_lines = layout.get_excluded_lines(row_numbers) | excluded_lines
    notes += layout.format_notes() + format_exclusion_notes(excluded_lines, "row")

    header, names = layout.build_names(cells.shape[1])
    columns = [_infer_dtype(cells[index]) for index in cells]
    used_indices = [index for index in cells if header[index] or columns[index].notna().any()]
    frame = pd.DataFrame({names[index]: columns[index] for index in used_indices})
    header = tuple(header[index] for index in used_indices)
    return TableFile(frame, path, header, tuple(notes), None, sheet.name, excluded_lines)


def _load_sheet(
    file: InputFile, requested_sheet: str | int | None
) -> tuple[calamine.CalamineSheet, _CellRanges, list[str], IntArray]:
    """Return a sheet, its merged cells, the notes on its selection, and its row numbers."""
    try:
        with file.open_seekable() as original:
            stream, row_numbers, is_ods = original, dict[str, IntArray](), False
            if file.read_bytes(2) == b"PK":
                with zipfile.ZipFile(original) as archive:
                    size = sum(member.file_size for member in archive.infolist())
                    is_ods = "content.xml" in archive.namelist()
                _check_size(file.path, size, MAX_UNCOMPRESSED_BYTES, "uncompressed bytes")
                stream, row_numbers = compact_workbook(original)
            stream.seek(0)
            with calamine.CalamineWorkbook.from_filelike(stream) as workbook:
                load_sheet = partial(workbook.get_sheet_by_name, load_merged_cells=not is_ods)
                sheet, notes = _select_sheet(file.path, workbook, load_sheet, requested_sheet)
                merged_ranges = [] if is_ods else sheet.merged_cell_ranges
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, KeyError, SyntaxError) as error:
        raise InputError(
            f"{file.path.name} is damaged or has a password ({error}): "
            "save it again as xlsx or csv."
        ) from error
    row_indices = np.arange(sheet.height) + (sheet.start or (0, 0))[0]
    if sheet.name in row_numbers:
        return sheet, merged_ranges, notes, row_numbers[sheet.name].take(row_indices, mode="clip")
    return sheet, merged_ranges, notes, row_indices + 1


def _check_size(path: Path, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise InputError(
            f"{path.name} is too large, with {size:,} {unit} where the limit is {limit:,}: "
            "export the table as csv."
        )


def _select_sheet(
    path: Path,
    workbook: calamine.CalamineWorkbook,
    load_sheet: Callable[[str], calamine.CalamineSheet],
    requested_sheet: str | int | None,
) -> tuple[calamine.CalamineSheet, list[str]]:
    """Load a sheet by name or 1-based number, or else the largest visible one, with its notes."""
    worksheet, visible = calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == worksheet]
    names = [sheet.name for sheet in sheets]
    if requested_sheet is not None:
        names_by_key = {str(number): name for number, name in enumerate(names, 1)}
        names_by_key |= {name.casefold(): name for name in names}
        if (name := names_by_key.get(str(requested_sheet).casefold())) is None:
            raise InputError(
                f"{path.name} has no sheet '{requested_sheet}': choose from {format_names(names)}."
            )
        return load_sheet(name), []
    names = [sheet.name for sheet in sheets if sheet.visible == visible] or names
    if not names:
        raise make_no_rows_error(path)
    largest = max(map(load_sheet, names), key=lambda sheet: sheet.height * sheet.width)
    other_names = [name for name in names if name != largest.name]
    note = f"Read the largest sheet, '{largest.name}', and not {format_names(other_names)}."
    return largest, [note] if other_names else []


def _fill_merged_cells(
    grid: list[list[Any]], ranges: _CellRanges, origin: tuple[int, int], start: int
) -> None:
    """Copy each vertically merged value from row ``start`` on into all its rows of ``grid``."""
    row_offset, column_offset = origin
    for (top, left), (bottom, _) in ranges:
        top, bottom, left = top - row_offset, bottom - row_offset, left - column_offset
        if start <= top < len(grid) and 0 <= left < len(grid[0]):
            for row in grid[top + 1 : bottom + 1]:
                row[left] = grid[top][left]


def _infer_dtype(cells: pd.Series) -> pd.Series:
    """Convert ``cells`` to a number, datetime, duration or boolean dtype if all have it."""
    cells = cells.where(cells != "", None)
    cell_types = set(map(type, cells)) - {type(None)}
    if cell_types and cell_types <= {int, float}:
        numbers = cells.astype(np.float64)
        non_missing = numbers.dropna()
        if ((non_missing % 1 == 0) & (non_missing.abs() < 2**53)).all():
            return numbers.astype("int64" if len(non_missing) == len(numbers) else "Int64")
        return numbers
    if cell_types and cell_types <= {dt.date, dt.datetime}:
        return pd.Series(np.array(cells.tolist(), dtype="datetime64[ms]"), index=cells.index)
    if dt.timedelta in cell_types and cell_types <= {dt.timedelta, dt.time}:
        durations = [pd.Timedelta(str(c)) if isinstance(c, dt.time) else c for c in cells]
        return pd.Series(pd.to_timedelta(durations), index=cells.index)
    if calamine.CellError in cell_types:
        texts = [cell.value if isinstance(cell, calamine.CellError) else cell for cell in cells]
        return pd.Series(texts, index=cells.index, dtype=object)
    return cells.astype("boolean") if cell_types == {bool} else cells
