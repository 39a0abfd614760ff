"""Evaluation of the row-wise expressions of a frame: its filter and its target."""

from functools import reduce
from operator import and_, or_
from typing import Any, TypeAlias

import pandas as pd
from pandas.api import types

from covey.tables.names import normalize_text
from covey.tasks.mata import spec
from covey.tasks.mata.dtypes import BOOLEAN_TOKENS, get_kind, parse_booleans, to_floats
from covey.tasks.mata.operations import AGGREGATIONS, COMPARISON_OPERATORS, ROW_OPERATORS, Scalar
from covey.tasks.mata.spec import Constant, raise_invalid

_Operand: TypeAlias = pd.Series | Constant


def evaluate_filter(node: spec.FilterNode, table: pd.DataFrame) -> pd.Series:
    """Evaluate ``node`` on each row of ``table``, with SQL's three-valued logic."""
    if isinstance(node, spec.Condition):
        column, value = table[node.column], Constant(node.value)
        if not isinstance(column.dtype, pd.CategoricalDtype) or isinstance(node.value, bool):
            return _compare_values("filter_by", column, node.operator, value)
        # Compare each category once.
        levels = pd.Series(column.cat.categories, dtype=column.dtype, name=column.name)
        matches = _compare_values("filter_by", levels, node.operator, value).array
        return pd.Series(matches.take(column.cat.codes.to_numpy(), allow_fill=True), column.index)
    masks = [evaluate_filter(operand, table) for operand in node.operands]
    if node.operator == "not":
        return ~masks[0]
    return reduce(and_ if node.operator == "and" else or_, masks)


def compute_row_targets(frame: spec.FrameSpec, table: pd.DataFrame) -> pd.Series:
    """Compute the target of each row before aggregation, in the dtype that ``frame`` requires."""
    if frame.row_operation:
        values = _evaluate_row_operation(frame.row_operation, table)
    elif frame.target_columns:
        values = table[frame.target]
    else:
        return pd.Series(1, index=table.index)

    field, setting = "ml_type", frame.ml_type
    required_kind = "numbers" if frame.ml_type == "regression" else "anything"
    if frame.is_aggregated and frame.aggregation not in ("first", "last"):
        field, setting = "column_aggregate_operation", frame.aggregation
        required_kind = AGGREGATIONS[frame.aggregation].input_kind
    if required_kind == "anything":
        return to_floats(values) if types.is_float_dtype(values) else values
    if required_kind == get_kind(values) == "numbers":
        return to_floats(values)
    if (booleans := parse_booleans(values)) is None:
        source = "the row_operation's result" if frame.row_operation else repr(frame.target)
        problem = f"is {setting}, which needs {required_kind}, but {source} has {get_kind(values)}"
        raise_invalid(field, f"{problem}: choose another {field} or target")
    return to_floats(booleans) if required_kind == "numbers" else booleans


def _evaluate_row_operation(operation: spec.RowOperation, table: pd.DataFrame) -> pd.Series:
    operator, operands = operation.operator, (operation.left, operation.right)
    left, right = (item if isinstance(item, Constant) else table[item] for item in operands)
    if operator in COMPARISON_OPERATORS:
        return _compare_values("row_aggregate_by", left, operator, right)
    left, right = _broadcast_operands("row_aggregate_by", left, right)
    if operator == "-" and get_kind(left) == get_kind(right) == "dates":
        return to_floats((left - right) / pd.Timedelta(days=1))
    for values in (left, right):
        if get_kind(values) != "numbers":
            problem = f"uses {values.name!r}, which holds {get_kind(values)}"
            raise_invalid("row_aggregate_by", f"{problem}: '{operator}' needs numbers")
    return to_floats(ROW_OPERATORS[operator].function(to_floats(left), to_floats(right)))


def _compare_values(field: str, first: _Operand, operator: str, second: _Operand) -> pd.Series:
    """Compare two operands row by row. The result is missing where either operand is missing."""
    left, right = _broadcast_operands(field, first, second)
    if (kind := get_kind(left)) != get_kind(right):
        operands = f"{left.name!r} ({kind}) with {right.name!r} ({get_kind(right)})"
        raise_invalid(field, f"compares {operands}: compare values of one kind")
    if kind == "text" and operator not in ("=", "!="):
        raise_invalid(field, f"applies '{operator}' to the text column {left.name!r}: use = or !=")
    is_observed = left.notna() & right.notna()
    if kind == "text":
        left, right = left.astype("string[pyarrow]"), right.astype("string[pyarrow]")
    return COMPARISON_OPERATORS[operator].function(left, right).astype("boolean").where(is_observed)


def _broadcast_operands(field: str, left: _Operand, right: _Operand) -> tuple[pd.Series, pd.Series]:
    """Return both operands as Series. A constant is cast to the type of the other operand."""
    constant, column = (left, right) if isinstance(left, Constant) else (right, left)
    if not isinstance(constant, Constant):
        return left, right
    assert not isinstance(column, Constant)
    if isinstance(constant.value, bool) and (booleans := parse_booleans(column)) is not None:
        column = booleans.rename(column.name)
    value = _cast_constant(field, constant.value, column)
    repeated = pd.Series(value, index=column.index, name=constant.value)
    return (repeated, column) if constant is left else (column, repeated)


def _cast_constant(field: str, value: Scalar, column: pd.Series) -> Any:
    """Convert ``value`` to the type of ``column``. ``field`` is named in error messages."""
    kind = get_kind(column)
    try:
        if kind == "dates":
            date, time_zone = pd.Timestamp(str(value)), column.dt.tz
            return date.tz_convert(time_zone) if date.tz else date.tz_localize(time_zone)
        if kind == "numbers" and isinstance(value, str):
            return BOOLEAN_TOKENS[value.lower()] if types.is_bool_dtype(column) else float(value)
    except (ValueError, KeyError):
        example = '"2024-01-31"' if kind == "dates" else "10"
        problem = f"gives {value!r} for {column.name!r}, which holds {kind}"
        raise_invalid(field, f"{problem}: give a value such as {example}")
    if isinstance(column.dtype, pd.CategoricalDtype) and str(value) not in column.cat.categories:
        # Parsing merges the spellings of a category that differ only in case and whitespace.
        spellings = {normalize_text(str(level)): str(level) for level in column.cat.categories}
        return spellings.get(normalize_text(str(value)), str(value))
    return str(value) if kind == "text" else value
