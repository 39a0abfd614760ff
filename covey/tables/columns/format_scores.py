"""Scores for the two readings of ambiguous numbers ("1,234") and dates ("01/02/2024").

A score is a sum of weighted evidence, and it is decisive from a magnitude of ``MIN_SCORE``.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from covey.tables._typing import FloatArray
from covey.tables.columns.dates import ParsedDates, to_datetimes
from covey.tables.columns.numbers import ParsedNumbers
from covey.tables.columns.raw_column import RawColumn
from covey.tables.columns.sentinels import SENTINEL_CANDIDATES
from covey.tables.columns.units import is_currency
from covey.tables.text import match_regex

MIN_SCORE = 1.0


class TableEvidence(NamedTuple):
    """What the unambiguous columns and the source file show about a table's locale."""

    decimal_mark: str | None
    date_order: str | None
    units: frozenset[str]
    delimiter: str | None


def score_thousands_separator(numbers: ParsedNumbers, mark: str, table: TableEvidence) -> float:
    """Score ``mark`` as the thousands separator (positive) or the decimal mark (negative)."""
    score = 1.5 if mark == "," else -0.75
    if table.decimal_mark:
        score += -4 if table.decimal_mark == mark else 4
    if table.delimiter == ";":
        score += -3 if mark == "," else 0.5
    elif table.delimiter == mark:
        score += 1
    if is_currency(numbers.common_unit[0]):
        score += 1  # Few amounts of money have three decimal places.
    unmarked = find_unmarked_magnitudes(numbers)
    if not len(unmarked):
        return score
    marked = np.abs(numbers.literals[numbers.mark_codes < 0])
    distinct_count = len(np.unique(unmarked))
    # The distance, in orders of magnitude, between the unmarked and the marked values.
    largest = float(unmarked.max())
    decimal_distance = max(0, math.log10(largest / marked.max()))
    thousands_distance = max(0, math.log10(marked.min() * 1000 / largest))
    limit = 2 if distinct_count == 1 else 4
    score += min(max(2 * (decimal_distance - thousands_distance), -limit), limit)
    # Fractions would not divide into many with three decimal places and many with none.
    if distinct_count >= 3 and len(unmarked) >= len(marked) / 20 and len(np.unique(marked)) >= 5:
        score += 3
    return score


def find_unmarked_magnitudes(numbers: ParsedNumbers) -> FloatArray:
    """Return the magnitudes of the values without a mark, except 0 and possible sentinels.

    If there are none, the two readings of the column differ only by a constant factor.
    """
    values = numbers.literals[(numbers.mark_codes == 0) & np.isfinite(numbers.literals)]
    return np.abs(values[~np.isin(values, [0, *SENTINEL_CANDIDATES])])


def score_day_first(raw_column: RawColumn, table: TableEvidence) -> float:
    """Score the order "dmy" (positive) against "mdy" (negative)."""
    dates, strings = raw_column.parsed_dates, raw_column.distinct_values.strings
    score = _score_spacing(dates.get_days("dmy")) - _score_spacing(dates.get_days("mdy"))
    if table.date_order:
        score += 5 if table.date_order == "dmy" else -5
    if match_regex(strings, r"^\d\d?\. ?\d\d?\.").any():
        score += 5
    if match_regex(strings, r"(?i)\d ?[ap]m").any():
        score -= 1.5
    if table.decimal_mark == "," or table.delimiter == ";" or table.units & {"€", "£"}:
        score += 1.5
    if "$" in table.units:
        score -= 0.75
    return score


def _score_spacing(days: FloatArray) -> float:
    """Score how well the spacing of ``days`` explains that no day of the month exceeds 12."""
    days = np.unique(days[np.isfinite(days)])
    dates = np.unique(np.floor(days))
    calendar = pd.DatetimeIndex(to_datetimes(dates))
    if dates[-1] - dates[0] < 12:
        # Times of day indicate a log. Exactly 12 dates are as likely to be the months of a year.
        return 6 if len(days) > len(dates) else 1 if len(dates) == 12 else 3
    if calendar.day.nunique() == 1:
        return 4.5 if calendar.day[0] == 1 else 3 if calendar.year.nunique() > 1 else 1
    return 2 if len(dates) > 2 and len(np.unique(np.diff(dates))) == 1 else 0


def is_year_first(dates: ParsedDates) -> bool:
    """Return whether dates such as "24-01-31" start with the year.

    They do if their last field then covers the days of a month, and their range is much shorter.
    """
    if "ymd" not in dates.days_by_order:
        return False
    is_date = np.isfinite(dates.get_days())
    year_first, year_last = dates.days_by_order["ymd"][is_date], dates.get_days()[is_date]
    if not len(year_first) or not np.isfinite(year_first).all():
        return False
    last_fields = pd.DatetimeIndex(to_datetimes(np.unique(year_first))).day
    covers_month = last_fields.nunique() >= 10 and last_fields.max() >= 28
    return bool(covers_month and 3 * np.ptp(year_first) < np.ptp(year_last))
