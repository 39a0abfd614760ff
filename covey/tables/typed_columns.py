"""Parsing of text columns into numbers and dates, for task frames and column labellers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from covey.errors import InputError
from covey.tables import Schema, infer_schema, to_dataframe
from covey.tables.columns.raw_column import RawColumn
from covey.tables.columns.value_options import mask_missing_tokens

_MAX_EXACT_INTEGER = 2**53
_PRECHECK_ROW_COUNT = 32


@dataclass(frozen=True, eq=False)
class TypedTable:
    """A parsed table and its schema. ``values`` has the input's column names and a RangeIndex."""

    values: pd.DataFrame
    schema: Schema


def sample_row_indices(row_count: int, max_rows: int, seed: int = 0) -> np.ndarray:
    """Draw at most ``max_rows`` indices below ``row_count`` without replacement, and sort them."""
    if row_count <= max_rows:
        return np.arange(row_count)
    return np.sort(np.random.default_rng(seed).choice(row_count, max_rows, replace=False))


def parse_table(table: Any, *, inference_row_count: int | None = None) -> TypedTable:
    """Convert numbers and dates that are stored as text. Typed columns are left unchanged.

    Parameters
    ----------
    table : DataFrame, array, Polars or Arrow table, or path
        The table to parse.
    inference_row_count : int, optional
        Infer the schema from a random sample of this many rows. By default all rows are used.

    Returns
    -------
    TypedTable
        Every row and column of ``table``, with the inferred schema.
    """
    frame = to_dataframe(table).reset_index(drop=True)
    if frame.empty:
        raise InputError(f"The table is empty (shape {frame.shape}): give at least one value.")
    sample = frame
    if inference_row_count:
        sample = frame.take(sample_row_indices(len(frame), inference_row_count))
    schema = infer_schema(sample)
    frame = mask_missing_tokens(frame, schema.missing_tokens).copy(deep=False)
    frame.attrs = {}  # The options are applied, and must not reach tables derived from this one.
    values = pd.DataFrame(
        {index: _parse_column(frame.iloc[:, [index]], schema) for index in range(frame.shape[1])}
    )
    values.columns = pd.Index(frame.columns.tolist(), tupleize_cols=False)
    return TypedTable(values, schema)


def apply_fitted_formats(frame: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """Parse the text columns of ``frame`` that are numbers or dates in the fitted ``schema``.

    Unlike ``parse_table``, this infers no format from ``frame``, which may be a single row.
    """
    names = [
        column.name
        for column in schema
        if column.kind in ("number", "date")
        and column.name in frame
        and frame[column.name].dtype.kind in "OU"
    ]
    frame = mask_missing_tokens(frame, schema.missing_tokens).copy(deep=False)
    for name, values in schema.parse(frame, names).items():
        frame[name] = values.array
    return frame


def _parse_column(column_frame: pd.DataFrame, schema: Schema) -> pd.Series:
    """Parse the only column of ``column_frame`` according to its kind in ``schema``."""
    values, column = column_frame.iloc[:, 0], schema[column_frame.columns[0]]
    if types.is_datetime64_dtype(values) or isinstance(values.dtype, pd.DatetimeTZDtype):
        is_placeholder = np.isinf(RawColumn(values).parsed_dates.get_days())
        return values.mask(is_placeholder) if is_placeholder.any() else values
    if column.kind != "date" and types.is_numeric_dtype(values):
        return values
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values
    # Counters and years are inferred to be identifiers, but task frames filter and sort by them.
    if (
        column.kind not in ("number", "date")
        and _is_integer_text(RawColumn(values.iloc[:_PRECHECK_ROW_COUNT]))
        and _is_integer_text(raw_column := RawColumn(values))
    ):
        return _downcast_to_integer(pd.Series(raw_column.parsed_numbers.values))
    parsed_values = Schema((column,), is_resolved=True).parse(column_frame).iloc[:, 0]
    return _downcast_to_integer(parsed_values) if column.kind == "number" else parsed_values


def _is_integer_text(column: RawColumn) -> bool:
    """Return whether every non-missing value of ``column`` is an integer without zero padding."""
    numbers = column.parsed_numbers
    observed = numbers.values[~np.isnan(numbers.values)]
    if numbers.zero_padded or not len(observed) or column.find_unparsed_rows(numbers.values).any():
        return False
    return _are_exact_integers(observed)


def _are_exact_integers(values: np.ndarray) -> bool:
    return bool((np.abs(values) < _MAX_EXACT_INTEGER).all() and (np.floor(values) == values).all())


def _downcast_to_integer(values: pd.Series) -> pd.Series:
    """Convert ``values`` to int64 if the conversion is lossless."""
    return values.astype(np.int64) if _are_exact_integers(values.to_numpy()) else values
