"""Selection of the decimal mark and the date order of each column of the table that is fitted."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from covey.errors import InputError
from covey.tables.columns import format_scores
from covey.tables.columns.column import Column
from covey.tables.columns.dates import OTHER_ORDER
from covey.tables.columns.format_scores import MIN_SCORE, TableEvidence
from covey.tables.columns.numbers import OTHER_MARK, ParsedNumbers
from covey.tables.columns.raw_column import RawColumn
from covey.tables.columns.value_options import ValueOptions

FORMAT_NOTES = {
    ".": "The point is read as the decimal mark",
    ",": "The comma is read as the decimal mark",
    "dmy": "A date such as 01/02/2024 is read as 1 February",
    "mdy": "A date such as 01/02/2024 is read as January 2",
    "ymd": "A date such as 24-01-02 is read as 2 January 2024",
}
_DECIMAL_REMEDY = "pass --decimal . or --decimal , (decimal= in Python)"
_DATE_REMEDY = "pass --date-order dmy or --date-order mdy (date_order= in Python)"
_MAX_TYPO_FRACTION = 0.05
_MIN_OVERRIDE_FRACTION = 0.1


def select_evident_format(
    counts: Mapping[str, int], row_count: int, declared: str | None
) -> str | None:
    """Return the format that the values or the ``declared`` option determine, if any.

    ``counts`` has, for each format, the number of values that are valid only in it. The option
    applies to a whole table, so a column in which many values contradict it keeps its own format.
    """
    formats = [name for name, count in counts.items() if count]
    if len(formats) != 1:
        return declared
    is_frequent = counts[formats[0]] >= _MIN_OVERRIDE_FRACTION * row_count
    return formats[0] if is_frequent or not declared else declared


def make_mixed_formats_error(column: Column, counts: Mapping[str, int]) -> InputError:
    """Return the error for a ``column`` that has values in both formats of ``counts``."""
    if column.kind == "date":
        cause = f"{counts['dmy']:,} day-first and {counts['mdy']:,} month-first dates"
    else:
        cause = f"{counts['.']:,} numbers with a decimal point and {counts[',']:,} with a comma"
    remedy = _DATE_REMEDY if column.kind == "date" else _DECIMAL_REMEDY
    return InputError(f"Column '{column.name}' mixes {cause}: use one format, or {remedy}.")


class FormatResolver:
    """Selects the formats of the columns of one table.

    Parameters
    ----------
    frame : pandas.DataFrame
        The table, whose text columns are evidence for an ambiguous column.

    Attributes
    ----------
    assumptions : dict of str to list of column names
        The text of each assumption made, and the columns that it applies to.
    errors : dict of column name to InputError
        The columns whose format remains undetermined. The caller raises the error if it uses one.
    unmarked_names : set of column names
        The number columns in which no value has a decimal mark or a thousands separator.
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame
        self.options = ValueOptions.from_frame(frame)
        self.assumptions: dict[str, list[Hashable]] = {}
        self.errors: dict[Hashable, InputError] = {}
        self.unmarked_names: set[Hashable] = set()

    def record_assumption(self, text: str, name: Hashable) -> None:
        """Record that the assumption ``text`` applies to the column ``name``."""
        self.assumptions.setdefault(text, []).append(name)

    def fit_number_format(self, column: Column, numbers: ParsedNumbers) -> Column:
        """Return ``column`` with the unit and the decimal mark of ``numbers``."""
        unit, has_multipliers = numbers.common_unit
        column = replace(column, unit=unit, has_multipliers=has_multipliers)
        if not (numbers.evident_mark or numbers.mark_codes.any()):
            self.unmarked_names.add(column.name)
            return column
        mark, declared = numbers.evident_mark, self.options.decimal
        if mark is None or declared not in (None, mark):
            counts = {name: numbers.count_exclusive_values(name) for name in OTHER_MARK}
            mark = select_evident_format(counts, len(numbers.literals), declared)
            if not mark and not any(counts.values()):
                return replace(column, decimal_mark=self._score_decimal_mark(column.name, numbers))
            mark = mark or self._select_majority(column, counts, (numbers.mark_codes < 0).any())
            column = replace(column, has_mixed_formats=counts[OTHER_MARK[mark]] > 0)
        if mark == ",":
            self.record_assumption(FORMAT_NOTES[mark], column.name)
        return replace(column, decimal_mark=mark)

    def fit_date_order(self, column: Column, raw_column: RawColumn) -> Column:
        """Return ``column`` with the date order of ``raw_column``."""
        dates, declared = raw_column.parsed_dates, self.options.date_order
        if np.isinf(dates.days_by_order["dmy"]).any():
            self.record_assumption("A date such as 9999-12-31 is read as missing", column.name)
        counts = {name: dates.count_exclusive_values(name) for name in OTHER_ORDER}
        is_ambiguous = dates.ambiguous_mask.any()
        order: str | None
        if declared == "ymd" and "ymd" not in dates.days_by_order:
            declared = None
        if declared == "ymd" or (not declared and format_scores.is_year_first(dates)):
            order = "ymd"
        elif any(counts.values()):
            order = select_evident_format(counts, len(raw_column.series), declared)
            order = order or self._select_majority(column, counts, is_ambiguous)
            column = replace(column, has_mixed_formats=counts[OTHER_ORDER[order]] > 0)
        elif is_ambiguous:
            order = declared or self._score_date_order(column.name, raw_column)
        else:
            return replace(column, date_order=declared or column.date_order)
        self.record_assumption(FORMAT_NOTES[order], column.name)
        return replace(column, date_order=order)

    def _select_majority(
        self, column: Column, counts: Mapping[str, int], has_ambiguous_values: object
    ) -> str:
        """Return the more frequent format; the other must be rare if some value needs a choice."""
        if has_ambiguous_values and min(counts.values()) > _MAX_TYPO_FRACTION * sum(
            counts.values()
        ):
            self.errors[column.name] = make_mixed_formats_error(column, counts)
        return max(counts, key=counts.__getitem__)

    def _score_decimal_mark(self, name: Hashable, numbers: ParsedNumbers) -> str:
        """Return the decimal mark of ``numbers``, in which every mark is ambiguous."""
        counts = {mark: np.count_nonzero(numbers.mark_codes == -ord(mark)) for mark in OTHER_MARK}
        mark = max(counts, key=counts.__getitem__)
        score = format_scores.score_thousands_separator(numbers, mark, self._table_evidence)
        if abs(score) < MIN_SCORE and len(format_scores.find_unmarked_magnitudes(numbers)):
            self.errors[name] = InputError(
                f"In column '{name}', a number such as 1{mark}234 may be a little over one or over "
                f"a thousand: {_DECIMAL_REMEDY}."
            )
        if mark == "," or score > 0:
            meaning = "over a thousand" if score > 0 else "a little over one"
            self.record_assumption(f"A number such as 1{mark}234 is read as {meaning}", name)
        return OTHER_MARK[mark] if score > 0 else mark

    def _score_date_order(self, name: Hashable, raw_column: RawColumn) -> str:
        """Return the date order of ``raw_column``, in which every date is valid in both orders."""
        score = format_scores.score_day_first(raw_column, self._table_evidence)
        days = raw_column.parsed_dates.get_days()
        # Two distinct dates divide the rows in the same way under either order.
        if abs(score) < MIN_SCORE and len(np.unique(days[np.isfinite(days)])) > 2:
            self.errors[name] = InputError(
                f"In column '{name}', a date such as 01/02/2024 may be 1 February or January 2: "
                f"{_DATE_REMEDY}."
            )
        return "dmy" if score >= 0 else "mdy"

    @cached_property
    def _table_evidence(self) -> TableEvidence:
        marks: Counter[str | None] = Counter()
        orders: Counter[str] = Counter()
        units = set()
        for _, series in self._frame.items():
            if series.dtype.kind not in "OU" or not (column := RawColumn(series)).may_be_numeric:
                continue
            numbers = column.parsed_numbers
            if column.find_unparsed_rows(numbers.values).mean() < 0.1:
                marks[numbers.evident_mark] += 1
                units.add(numbers.common_unit[0])
            elif column.find_unparsed_rows(column.parsed_dates.get_days()).mean() < 0.1:
                count_values = column.parsed_dates.count_exclusive_values
                orders.update(order for order in OTHER_ORDER if count_values(order))
        return TableEvidence(
            None if marks["."] == marks[","] else max(OTHER_MARK, key=marks.__getitem__),
            None if orders["dmy"] == orders["mdy"] else max(orders, key=orders.__getitem__),
            frozenset(units),
            self.options.delimiter,
        )
