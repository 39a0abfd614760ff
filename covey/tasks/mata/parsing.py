"""Parsing of a frame's input. The values equal those of ``parse_table``, with less inference."""

from dataclasses import replace
from typing import Any

import pandas as pd

from covey.tables import Column, Schema, infer_schema
from covey.tables.columns.conventions import FormatResolver
from covey.tables.columns.parsing import parse_column_to_pandas
from covey.tables.columns.raw_column import RawColumn
from covey.tables.columns.roles import infer_role
from covey.tables.columns.value_options import ValueOptions
from covey.tables.typed_columns import parse_table, sample_row_indices

_SAMPLE_ROWS = 6000
_MIN_ROWS = 10 * _SAMPLE_ROWS
# A text column with more distinct values than this is never a category.
_MAX_CATEGORY_VALUES = 5000


def parse_values(table: pd.DataFrame) -> tuple[pd.DataFrame, Schema]:
    """Return the parsed values of ``table`` with a RangeIndex, and its number and date formats.

    In a large table, roles are inferred from all rows only where a sample leaves them open.
    """
    if len(table) < _MIN_ROWS or ValueOptions.from_frame(table).na:
        typed_table = parse_table(table)
        return typed_table.values, _select_formats(typed_table.schema)
    table = table.copy(deep=False)
    table.index = pd.RangeIndex(len(table))
    sample = table.take(sample_row_indices(len(table), _SAMPLE_ROWS))
    columns = {name: _parse_plain_column(table[name], sample[[name]]) for name in table}
    formats = Schema(())
    if remaining := [name for name, values in columns.items() if values is None]:
        typed_table = parse_table(table[remaining])
        columns |= {name: typed_table.values[name].array for name in remaining}
        formats = _select_formats(typed_table.schema)
    values = pd.DataFrame(dict(enumerate(columns.values())), copy=False)
    values.columns = pd.Index(list(columns), tupleize_cols=False)
    return values, formats


def _select_formats(schema: Schema) -> Schema:
    """Keep the number and date columns of ``schema``, in roles that store their conventions."""
    columns = [column for column in schema if column.kind in ("number", "date")]
    return replace(schema, columns=tuple(replace(column, role=column.kind) for column in columns))


def _parse_plain_column(values: pd.Series, sample: pd.DataFrame) -> Any:
    """Parse a column of typed numbers or of words. Return None for any other column."""
    if values.dtype.kind in "iuf":
        [column] = infer_schema(sample)
        return None if column.kind == "date" or column.role == "constant" else values.array
    if values.dtype.kind not in "OU" or isinstance(values.dtype, pd.CategoricalDtype):
        return None
    if (raw_column := RawColumn(values)).may_be_numeric:
        return None
    if len(RawColumn(sample.iloc[:, 0]).distinct_values.strings) > _MAX_CATEGORY_VALUES:
        return parse_column_to_pandas(Column(values.name, "text", "", "text"), raw_column)
    column = infer_role(values.name, raw_column, FormatResolver(sample))
    return parse_column_to_pandas(column, raw_column)
