"""Inference of a ``Schema`` from a DataFrame."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from covey._utils.threads import map_in_threads
from covey.errors import InputError
from covey.tables._typing import FloatArray
from covey.tables.columns import roles as role_rules
from covey.tables.columns.column import ROLES, Column, Role
from covey.tables.columns.conventions import FormatResolver
from covey.tables.columns.parsing import parse_column
from covey.tables.columns.raw_column import RawColumn, find_numpy_number_columns
from covey.tables.columns.value_options import (
    MissingTokens,
    ValueOptions,
    declare_formats,
    mask_missing_tokens,
)
from covey.tables.names import find_column_indices, format_names
from covey.tables.schema import ParseIssues, Schema

_MIN_ROWS_FOR_THREADS = 20_000
_ROWS_PER_BLOCK = 256


def infer_schema(
    frame: pd.DataFrame,
    *,
    roles: Mapping[Any, str] | None = None,
    ignore: Iterable[Hashable] = (),
    decimal: str | None = None,
    date_order: str | None = None,
    na: MissingTokens = None,
    n_jobs: int = 1,
) -> Schema:
    """Infer the role and the parsing conventions of each column of ``frame``.

    The result does not depend on the order of rows or columns.

    Parameters
    ----------
    frame : pandas.DataFrame
        The table. Its columns may be typed or hold unparsed text.
    roles : mapping of column name to str, optional
        Roles that override inference. Each is one of ``ROLES``.
    ignore : iterable of column names, or str, default=()
        Columns that get the role ``"ignored"``. Takes precedence over ``roles``.
    decimal : {".", ","}, optional
        The decimal mark of ambiguous numbers such as "1,250". By default it is inferred.
    date_order : {"dmy", "mdy", "ymd"}, optional
        The order of day, month and year in ambiguous dates. By default it is inferred.
    na : str, number or list of them, optional
        Further values that mean missing, in any column.
    n_jobs : int, default=1
        Number of threads that parse text columns.

    Returns
    -------
    Schema
        One ``Column`` per column of ``frame``, and a note for each assumption made.

    Raises
    ------
    InputError
        If ``roles`` or ``ignore`` names an unknown column, or a role is unknown or cannot be
        applied to its column, or the table does not determine the format of a column.
    """
    names = frame.columns.tolist()
    overrides = _resolve_role_overrides(names, roles or {}, ignore)
    frame = declare_formats(frame, decimal=decimal, date_order=date_order, na=na)
    missing_tokens = tuple(ValueOptions.from_frame(frame).na)
    frame = mask_missing_tokens(frame, missing_tokens)
    resolver = FormatResolver(frame)
    numeric_columns = _infer_numpy_number_columns(frame)
    parse_issues = ParseIssues()
    columns_by_index = {
        index: column
        for index, column in numeric_columns.items()
        if column and index not in overrides and not role_rules.has_label_prefix(column.name)
    }
    pending_indices = [index for index in range(len(names)) if index not in columns_by_index]
    thread_count = n_jobs if len(frame) >= _MIN_ROWS_FOR_THREADS else 1
    raw_columns = (RawColumn.from_frame(frame, index) for index in pending_indices)
    preparsed_columns = map_in_threads(_preparse_numbers, raw_columns, thread_count)
    for index, raw_column in zip(pending_indices, preparsed_columns, strict=True):
        name, role, column = names[index], overrides.get(index), numeric_columns.get(index)
        if role == "ignored":
            # A separate resolver keeps an ignored column out of the notes.
            column = column or role_rules.infer_role(name, raw_column, FormatResolver(frame))
            column = replace(column, role=role, reason=role_rules.OVERRIDE_REASON)
        elif role is not None:
            column = role_rules.apply_role(name, role, raw_column, resolver)
        else:
            column = role_rules.infer_role(name, raw_column, resolver)
            column = role_rules.ignore_previous_labels(column, raw_column)
        if column.role in ("number", "date"):
            if name in resolver.errors:
                raise resolver.errors[name]
            values, unreadable_count = parse_column(column, raw_column)
            parse_issues.add_count(column, unreadable_count)
            if unreadable_count and np.isnan(values).all():
                raise InputError(f"No value of '{name}' is a {column.role}: give it another role.")
        columns_by_index[index] = column
    columns = tuple(columns_by_index[index] for index in range(len(names)))
    notes = (*_format_notes(columns, resolver), *parse_issues.format_messages())
    return Schema(_share_decimal_mark(columns, resolver), notes, missing_tokens)


def _share_decimal_mark(
    columns: tuple[Column, ...], resolver: FormatResolver
) -> tuple[Column, ...]:
    """Give the decimal comma of a table to its integer columns, for new values such as "1.250"."""
    marks = {
        column.decimal_mark
        for column in columns
        if column.role == "number" and column.name not in resolver.unmarked_names
    }
    if marks != {","} and resolver.options.decimal != ",":
        return columns
    return tuple(
        replace(column, decimal_mark=",") if column.name in resolver.unmarked_names else column
        for column in columns
    )


def _preparse_numbers(raw_column: RawColumn) -> RawColumn:
    """Cache ``parsed_numbers``: the slow step of inference, which needs no other column."""
    if raw_column.series.dtype.kind in "OU" and raw_column.may_be_numeric:
        _ = raw_column.parsed_numbers
    return raw_column


def _resolve_role_overrides(
    names: list[Hashable], roles: Mapping[Any, str], ignore: Iterable[Hashable]
) -> dict[int, Role]:
    """Validate ``roles`` and ``ignore``, and return the requested role by column index."""
    roles = {**roles, **dict.fromkeys([ignore] if isinstance(ignore, str) else ignore, "ignored")}
    overrides: dict[int, Role] = {}
    for index, role in zip(find_column_indices(list(roles), names), roles.values(), strict=True):
        if role not in ROLES:
            raise InputError(
                f"'{role}' is not a role: give '{names[index]}' one of {', '.join(ROLES)}."
            )
        overrides[index] = ROLES[ROLES.index(role)]
    return overrides


def _infer_numpy_number_columns(frame: pd.DataFrame) -> dict[int, Column | None]:
    """Infer the roles of all NumPy number columns from one vectorized pass, by column index."""
    indices = np.flatnonzero(find_numpy_number_columns(frame)).tolist()
    if not indices or not len(frame):
        return {}
    subset = frame if len(indices) == frame.shape[1] else frame.iloc[:, indices]
    matrix = subset.to_numpy(dtype=np.float64)
    lows, highs = (_reduce_rows(ufunc, matrix).tolist() for ufunc in (np.fmin, np.fmax))
    columns = {}
    for index, name, values, low, high in zip(indices, subset, matrix.T, lows, highs, strict=True):
        if math.isinf(low) or math.isinf(high):
            low, high = role_rules.compute_finite_range(values)
        columns[index] = role_rules.infer_role_from_values(name, values, low, high)
    return columns


def _reduce_rows(ufunc: np.ufunc, matrix: FloatArray) -> FloatArray:
    """Reduce ``matrix`` over axis 0 with ``ufunc``.

    NumPy reduces short rows slowly, so blocks of rows are first reshaped into long rows.
    """
    blocked_count = len(matrix) // _ROWS_PER_BLOCK * _ROWS_PER_BLOCK
    if matrix.flags.c_contiguous and blocked_count > _ROWS_PER_BLOCK:
        blocks = matrix[:blocked_count].reshape(-1, _ROWS_PER_BLOCK * matrix.shape[1])
        partial_result = ufunc.reduce(blocks).reshape(_ROWS_PER_BLOCK, -1)
        matrix = np.vstack([partial_result, matrix[blocked_count:]])
    return np.asarray(ufunc.reduce(matrix))


def _format_notes(columns: Iterable[Column], resolver: FormatResolver) -> list[str]:
    """Return one sentence per assumption in ``resolver`` and per set of sentinels."""
    for column in columns:
        if column.is_feature and column.sentinels:
            sentinels = " or ".join(f"{sentinel:.10g}" for sentinel in column.sentinels)
            resolver.record_assumption(f"The value {sentinels} is read as missing", column.name)
    return [f"{text} in {format_names(names)}." for text, names in resolver.assumptions.items()]
