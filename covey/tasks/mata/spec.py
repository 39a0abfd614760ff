"""The syntax tree of a task frame, with the validation that does not depend on a table."""

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NoReturn, Self

from covey.errors import InputError
from covey.tasks.mata import operations
from covey.tasks.mata.operations import COMPUTED_TARGET, IDENTITY, ColumnName, Scalar

DEFAULT_LAG_WINDOWS = 4
_UNIT_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800}
_UNIT_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_UNIT_TICKS = _UNIT_SECONDS | _UNIT_MONTHS
_UNIT_ALIASES = {"s": "second", "min": "minute", "h": "hour", "d": "day", "w": "week", "y": "year"}
_DURATION_PATTERN = re.compile(r"(\d{1,9}) ?([a-z]+)")


def raise_invalid(field: str, problem: str) -> NoReturn:
    """Raise an ``InputError`` that reports ``problem`` for the JSON key ``field`` of a frame."""
    raise InputError(f"The frame's '{field}' {problem}.")


def _check_choice(field: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise_invalid(field, f"is {value!r}: use one of {', '.join(choices)}")


@dataclass(frozen=True)
class Condition:
    """A filter that selects the rows for which ``column operator value`` is true."""

    column: ColumnName
    operator: str
    value: Scalar

    def __post_init__(self) -> None:
        _check_choice("filter_operation", self.operator, operations.COMPARISON_OPERATORS)
        if not isinstance(self.value, Scalar):
            problem = f"gives {self.value!r} for {self.column!r}"
            raise_invalid("filter_by", f"{problem}: give a number or a string")

    def iter_conditions(self) -> Iterator["Condition"]:
        """Yield this condition, which is a leaf of the filter tree."""
        yield self


@dataclass(frozen=True)
class LogicalFilter:
    """A conjunction (``and``), disjunction (``or``) or negation (``not``) of filters."""

    operator: str
    operands: tuple["FilterNode", ...]

    def __post_init__(self) -> None:
        _check_choice("filter", self.operator, ("and", "or", "not"))
        count = len(self.operands)
        if count == 0 or (self.operator == "not" and count > 1):
            remedy = "give exactly one" if self.operator == "not" else "give at least one"
            raise_invalid("filter", f"has {count} operands for '{self.operator}': {remedy}")

    def iter_conditions(self) -> Iterator[Condition]:
        """Yield the leaves of the filter tree, from left to right."""
        for operand in self.operands:
            yield from operand.iter_conditions()


FilterNode = Condition | LogicalFilter


@dataclass(frozen=True)
class Constant:
    """A literal operand of a row operation. An unwrapped operand is a column name."""

    value: Scalar


@dataclass(frozen=True)
class RowOperation:
    """A row-wise binary operation on two columns, or on a column and a constant."""

    left: ColumnName | Constant
    operator: str
    right: ColumnName | Constant

    def __post_init__(self) -> None:
        _check_choice("row_operation", self.operator, operations.ROW_OPERATORS)
        if not self.input_columns:
            raise_invalid("row_aggregate_by", "has two constants: name at least one column")

    @property
    def input_columns(self) -> tuple[ColumnName, ...]:
        """The operands that are column names."""
        return tuple(item for item in (self.left, self.right) if not isinstance(item, Constant))


@dataclass(frozen=True)
class Duration:
    """A length of time. ``unit`` is None on a numeric time axis, such as a column of years."""

    count: float
    unit: str | None = None

    @classmethod
    def from_json_value(cls, field: str, value: object) -> Self:
        """Parse a number or a string such as "7 days". ``field`` is named in error messages."""
        if isinstance(value, int | float) and 0 <= value < math.inf:
            return cls(value)
        if isinstance(value, str) and (match := _DURATION_PATTERN.fullmatch(value.strip().lower())):
            unit = _UNIT_ALIASES.get(match[2], match[2].removesuffix("s"))
            if unit in _UNIT_TICKS:
                return cls(int(match[1]), unit)
        raise_invalid(field, f'is {value!r}: give a duration such as "7 days", or a number')

    @property
    def tick_unit(self) -> str:
        """The base unit: "numbers", "seconds" or, because months vary in length, "months"."""
        if self.unit is None:
            return "numbers"
        return "months" if self.unit in _UNIT_MONTHS else "seconds"

    @property
    def tick_count(self) -> float:
        """The length in ``tick_unit``."""
        return self.count * (1 if self.unit is None else _UNIT_TICKS[self.unit])

    def __str__(self) -> str:
        if self.unit is None:
            return f"{self.count:g}"
        return f"{self.count} {self.unit}{'' if self.count == 1 else 's'}"


def get_default_lags(window: Duration) -> tuple[Duration, ...]:
    """Return the lags of a history that names none: 1, 3 and 8 times ``window``."""
    return tuple(Duration(factor * window.count, window.unit) for factor in (1, 3, 8))


# Pairs of a column and those of its levels whose shares are features.
ShareLevels = tuple[tuple[ColumnName, tuple[Scalar, ...]], ...]


@dataclass(frozen=True)
class History:
    """Features from all of an entity's rows before a cutoff, whatever the frame's filter.

    Counts and totals are also taken over each of ``lags``. The ``attributes`` describe the entity,
    and only their last value is a feature.
    """

    lags: tuple[Duration, ...]
    shares: ShareLevels = ()
    attributes: tuple[ColumnName, ...] = ()


@dataclass(frozen=True)
class TimeWindow:
    """A segmentation of the time axis ``column``, as defined by Trane.

    Cutoff times are one ``window`` apart. The target covers one window that starts ``lead`` after
    a cutoff, and the features cover the ``lag`` before the cutoff, or else the ``history``.
    """

    column: ColumnName
    window: Duration
    lead: Duration
    lag: Duration
    history: History | None = None

    def __post_init__(self) -> None:
        lags = [("lag", self.lag)]
        lags += [("history.lags", lag) for lag in (self.history.lags if self.history else ())]
        for field, duration in (("window", self.window), *lags):
            if duration.count <= 0:
                raise_invalid(f"time.{field}", f"is {duration}: give a positive duration")
        for field, duration in (("lead", self.lead), *lags):
            if duration.count and duration.tick_unit != self.window.tick_unit:
                raise_invalid(
                    f"time.{field}",
                    f"is {duration}, which cannot be added to a window of {self.window}: give all "
                    "three in months and years, all in weeks or less, or all as plain numbers",
                )


@dataclass(frozen=True)
class Split:
    """A holdout rule for dependent rows: ``kind`` is "time" (later rows) or "entity" (groups)."""

    kind: str
    column: ColumnName

    def __post_init__(self) -> None:
        _check_choice("split_by", self.kind, ("time", "entity"))


@dataclass(frozen=True, kw_only=True)
class Join:
    """Features from the related ``table``, whose ``key`` matches ``on`` in the frame's table.

    ``kind`` is one of:

    - "lookup": each row gets the ``columns`` of its one match.
    - "aggregate": each row gets the aggregates of its matches whose ``time`` precedes the row's
      ``cutoff``, or of all its matches if there is no ``cutoff``.
    - "history": each example gets the history of its entity in ``table`` at its cutoff.
    """

    kind: str
    table: str
    key: ColumnName
    on: ColumnName
    columns: tuple[ColumnName, ...] = ()
    time: ColumnName | None = None
    cutoff: ColumnName | None = None
    shares: ShareLevels = ()

    def __post_init__(self) -> None:
        _check_choice("joins.kind", self.kind, ("lookup", "aggregate", "history"))
        if self.time is None and (self.kind == "history" or self.cutoff is not None):
            raise_invalid("joins.time", f"is missing: name the time column of {self.table!r}")


@dataclass(frozen=True, kw_only=True)
class FrameSpec:
    """The definition of a prediction task. ``covey.Frame`` documents the fields."""

    target: ColumnName
    ml_type: str
    entity: ColumnName | tuple[ColumnName, ...] | None = None
    filter: FilterNode | None = None
    row_operation: RowOperation | None = None
    aggregation: str = IDENTITY
    time: TimeWindow | None = None
    exclude: tuple[ColumnName, ...] = ()
    split: Split | None = None
    table: str | None = None
    joins: tuple[Join, ...] = ()

    def __post_init__(self) -> None:
        aggregation_field = "column_aggregate_operation"
        _check_choice("ml_type", self.ml_type, operations.ML_TYPES)
        _check_choice(aggregation_field, self.aggregation, (IDENTITY, *operations.AGGREGATIONS))
        if self.row_operation and self.target != COMPUTED_TARGET:
            raise_invalid("target", f"is {self.target!r}, but row_operation computes it: write AGG")
        if self.time and not self.is_aggregated:
            raise_invalid(aggregation_field, "is missing: a time window needs one, such as sum")
        if self.is_aggregated and not self.key_columns:
            raise_invalid("entity", f"is missing: name the column to group {self.aggregation} by")
        if len(set(self.key_columns)) < len(self.key_columns):
            raise_invalid("entity", f"and time column repeat a name in {self.key_columns}: drop it")
        if self.joins and self.table is None:
            raise_invalid("table", "is missing: name the table to which the joins add features")
        if self.target in self.key_columns and self.aggregation != "count":
            raise_invalid("target", f"{self.target!r} is also the entity: predict another column")

    @property
    def is_aggregated(self) -> bool:
        """Whether several rows are reduced to one example."""
        return self.aggregation != IDENTITY

    @property
    def history(self) -> History | None:
        """The history features, or None if the frame has none."""
        return self.time.history if self.time else None

    @property
    def entity_columns(self) -> tuple[ColumnName, ...]:
        """The entity as a tuple of column names, which is empty for the root entity."""
        if self.entity is None:
            return ()
        return self.entity if isinstance(self.entity, tuple) else (self.entity,)

    @property
    def key_columns(self) -> tuple[ColumnName, ...]:
        """The columns that identify an example in the training table."""
        return self.entity_columns + ((self.time.column,) if self.time else ())

    @property
    def time_column(self) -> ColumnName | None:
        """The column that orders the examples in time, or None."""
        if self.time:
            return self.time.column
        return self.split.column if self.split and self.split.kind == "time" else None

    @property
    def target_columns(self) -> tuple[ColumnName, ...]:
        """The columns from which the target is computed."""
        if self.row_operation:
            return self.row_operation.input_columns
        counts_rows = self.aggregation == "count" or (self.aggregation == "any" and self.history)
        return () if counts_rows and self.target == COMPUTED_TARGET else (self.target,)
