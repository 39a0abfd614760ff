"""The operators and aggregations of MATA. A frame can refer only to entries of these tables."""

import operator
from collections.abc import Callable, Hashable
from typing import Any, Literal, NamedTuple

import pandas as pd

ColumnName = Hashable
Scalar = str | int | float | bool
ROOT_ENTITY = "root"
COMPUTED_TARGET = "AGG"
TARGET_COLUMN = "target"
ML_TYPES = ("regression", "classification")
IDENTITY = "identity"


class BinaryOperator(NamedTuple):
    """A binary function, and the infix ``phrase`` that denotes it in a task sentence."""

    function: Callable[[Any, Any], Any]
    phrase: str


COMPARISON_OPERATORS = {
    "<": BinaryOperator(operator.lt, "is below"),
    ">": BinaryOperator(operator.gt, "is above"),
    "<=": BinaryOperator(operator.le, "is at most"),
    ">=": BinaryOperator(operator.ge, "is at least"),
    "=": BinaryOperator(operator.eq, "is"),
    "!=": BinaryOperator(operator.ne, "is not"),
}
ARITHMETIC_OPERATORS = {
    "+": BinaryOperator(operator.add, "plus"),
    "-": BinaryOperator(operator.sub, "minus"),
    "*": BinaryOperator(operator.mul, "times"),
    "/": BinaryOperator(operator.truediv, "divided by"),
}
ROW_OPERATORS = ARITHMETIC_OPERATORS | COMPARISON_OPERATORS


class Aggregation(NamedTuple):
    """A reduction of the values of each entity to one value.

    Attributes
    ----------
    function : callable
        Reduces a pandas ``SeriesGroupBy``. Missing values are removed before the call.
    template : str
        The format string that describes the result in a task sentence.
    input_kind : str
        The kind of values that ``function`` accepts, as error messages name it.
    empty_value : scalar or None
        The result for a time window without rows, or None if that result is undefined.
    """

    function: Callable[[Any], pd.Series]
    template: str
    input_kind: Literal["anything", "numbers", "yes/no values"]
    empty_value: Scalar | None = None


AGGREGATIONS = {
    "first": Aggregation(lambda groups: groups.first(), "the first {}", "anything"),
    "last": Aggregation(lambda groups: groups.last(), "the last {}", "anything"),
    "last_minus_first": Aggregation(
        lambda groups: groups.last() - groups.first(),
        "the change from first to last in {}",
        "numbers",
    ),
    "any": Aggregation(lambda groups: groups.any(), "{} in any row", "yes/no values", False),
    "all": Aggregation(lambda groups: groups.all(), "{} in every row", "yes/no values"),
    "sum": Aggregation(lambda groups: groups.sum(), "the total {}", "numbers", 0),
    "count": Aggregation(lambda groups: groups.count(), "the number of {}", "anything", 0),
    "mean": Aggregation(lambda groups: groups.mean(), "the mean {}", "numbers"),
    "min": Aggregation(lambda groups: groups.min(), "the lowest {}", "numbers"),
    "max": Aggregation(lambda groups: groups.max(), "the highest {}", "numbers"),
}
