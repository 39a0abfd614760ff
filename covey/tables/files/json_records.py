"""Reading of JSON Lines, and of a JSON array of objects."""

import io
import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from covey.errors import InputError
from covey.tables.files.compression import InputFile
from covey.tables.files.dialect import detect_encoding, format_encoding_notes, make_decoding_error
from covey.tables.files.parquet import convert_arrow_table
from covey.tables.files.source import TableFile, make_no_rows_error
from covey.tables.limits import check_column_count
from covey.tables.names import deduplicate_names
from covey.tables.text import format_value

_KeyPath = tuple[str, ...]


def read_json_records(file: InputFile, encoding: str | None) -> TableFile:
    """Read one row per object. The key "b" of a nested object "a" becomes the column "a.b".

    Arrow's JSON reader is unsuitable: it rejects a key with values of several types, and rewrites
    strings that resemble timestamps.
    """
    encoding = encoding or detect_encoding(file)
    columns: dict[_KeyPath, list[Any]] = {}
    row_count = 0
    try:
        with file.open() as stream, io.TextIOWrapper(stream, encoding) as lines:
            for record in _iterate_records(lines, file.path.name):
                _append_record(columns, record, (), row_count)
                check_column_count(len(columns))
                row_count += 1
    except UnicodeError as error:
        raise make_decoding_error(file.path, encoding) from error
    # A key that is null in some records and an object in the others is not a column itself.
    parents = {key[:-1] for key in columns}
    keys = [k for k in columns if k not in parents or any(v is not None for v in columns[k])]
    if not keys:
        raise make_no_rows_error(file.path)
    header = tuple(format_value(".".join(key)) for key in keys)
    arrays = [_to_array(columns[key] + [None] * (row_count - len(columns[key]))) for key in keys]
    frame = convert_arrow_table(pa.table(arrays, names=deduplicate_names(header)))
    return TableFile(frame, file.path, header, tuple(format_encoding_notes(encoding)))


def _iterate_records(lines: io.TextIOWrapper, file_name: str) -> Iterator[dict[str, Any]]:
    is_first = True
    for line_number, line in enumerate(lines, 1):
        if not (text := line.strip(" \t\r\n\ufeff")):
            continue
        is_array, is_first = is_first and text.startswith("["), False
        remedy = "give one JSON object per line, or one array of objects"
        try:
            records = json.loads(text + "\n" + lines.read()) if is_array else [json.loads(text)]
        except (json.JSONDecodeError, RecursionError) as error:
            line_number += getattr(error, "lineno", 1) - 1
            raise InputError(f"Line {line_number} of {file_name} is invalid: {remedy}.") from error
        if not all(isinstance(record, dict) for record in records):
            raise InputError(f"Line {line_number} of {file_name} is not an object: {remedy}.")
        yield from records


def _append_record(
    columns: dict[_KeyPath, list[Any]], record: dict[str, Any], prefix: _KeyPath, row_index: int
) -> None:
    for name, value in record.items():
        key = (*prefix, name)
        if isinstance(value, dict):
            _append_record(columns, value, key, row_index)
            continue
        values = columns.setdefault(key, [])
        if len(values) < row_index:
            values += [None] * (row_index - len(values))
        values.append(value)


def _to_array(values: list[Any]) -> pa.Array:
    """Convert ``values`` to their common type, or to text if they have none."""
    value_types = set(map(type, values)) - {type(None)}
    if len(value_types) == 1 or value_types == {int, float}:
        try:
            return pa.array(values)
        except (pa.ArrowException, OverflowError, UnicodeError):
            pass  # Integers exceed 64 bits, or the elements of lists have several types.
    return pa.array([None if v is None else format_value(v) for v in values], pa.string())
