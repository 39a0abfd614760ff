"""Parsing of formatted dates into days since 1970-01-01, in UTC if a time zone is given."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from covey.tables._typing import BoolArray, FloatArray, IntArray
from covey.tables.columns.numbers import convert_meridiem
from covey.tables.text import match_regex, set_null, to_floats, to_mask

OTHER_ORDER = {"dmy": "mdy", "mdy": "dmy"}

_MONTH_NAMES = (
    "january janvier januar enero gennaio januari janeiro janv jän",
    "february février februar febrero febbraio februari fevereiro févr",
    "march mars märz marzo maart março mrz mrt",
    "april avril abril aprile",
    "may mai mayo maggio mei maio",
    "june juin juni junio giugno junho",
    "july juillet juli julio luglio julho juil",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro sept",
    "october octobre oktober octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december décembre dezember diciembre dicembre dezembro",
)
_MONTH_BY_NAME = {
    variant: month
    for month, names in enumerate(_MONTH_NAMES, start=1)
    for name in names.split()
    for variant in (name, name[:3])
    if variant != "jui"  # the prefix of both juin and juillet
}
_FIELD = r"(?P<{}>\d{{1,4}}|[a-zà-ÿ]{{3,10}})(?:st|nd|rd|th)?"
_SEPARATOR = r"(?: de |[-/., 年月]{1,2})"
_DATE_PATTERN = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"{_FIELD.format('a')}{_SEPARATOR}{_FIELD.format('b')}(?:{_SEPARATOR}(?P<c>\d{{1,4}})[.日]?)?"
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r" ?(?P<meridiem>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<zone>[-+]\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
_ISO_PATTERN = r"^([12]\d{3}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?)?$"
_MIN_YEAR, _MAX_YEAR = 1000, 2999
_MIN_DAY, _MAX_DAY = np.array([f"{_MIN_YEAR}", f"{_MAX_YEAR + 1}"], "datetime64[D]").astype(int)
_PLACEHOLDER_YEARS = (1, 3000, 4712, 9999)  # Databases write them for "no start" and "no end".
_CENTURY_PIVOT = 50  # Two-digit years below this are in the 2000s.
_EPOCH_SERIAL_NUMBER = 25569  # the spreadsheet serial number of 1970-01-01


@dataclass(frozen=True, eq=False)
class ParsedDates:
    """A column parsed as dates in each order of day, month and year.

    Attributes
    ----------
    days_by_order : dict of str to ndarray of float64
        Days since 1970 under "dmy" and "mdy", and under "ymd" if some date has the form
        "24-01-31". NaN where that order gives no valid date, and infinite for a placeholder such
        as 9999-12-31.
    """

    days_by_order: dict[str, FloatArray]

    @classmethod
    def from_datetimes(cls, series: pd.Series) -> Self:
        """Convert a ``series`` that has a datetime dtype."""
        if isinstance(series.dtype, pd.DatetimeTZDtype):
            series = series.dt.tz_convert(None)
        array = pa.array(series, from_pandas=True)
        timestamps = array.cast(pa.timestamp("us", getattr(array.type, "tz", None)), safe=False)
        days = np.asarray(timestamps.cast(pa.int64()).to_numpy(zero_copy_only=False)) / 86_400e6
        days[(days < _MIN_DAY) | (days >= _MAX_DAY)] = np.inf
        return cls({"dmy": days, "mdy": days})

    def take_rows(self, indices: IntArray) -> Self:
        """Select the rows at ``indices``."""
        return type(self)({order: days[indices] for order, days in self.days_by_order.items()})

    def get_days(self, order: str = "dmy") -> FloatArray:
        """Return days in the given ``order``, or in another order where only that is valid."""
        days = self.days_by_order.get(order, self.days_by_order["dmy"])
        for fallback_order in OTHER_ORDER:
            if (is_invalid := np.isnan(days)).any():
                days = np.where(is_invalid, self.days_by_order[fallback_order], days)
        return days

    def count_exclusive_values(self, order: str) -> int:
        """Count the values that are valid in ``order`` but not with day and month exchanged."""
        days, other_days = self.days_by_order[order], self.days_by_order[OTHER_ORDER[order]]
        return int(np.count_nonzero(np.isnan(other_days) & ~np.isnan(days)))

    @property
    def ambiguous_mask(self) -> BoolArray:
        """A mask of the values that are a different valid date with day and month exchanged."""
        day_first, month_first = self.days_by_order["dmy"], self.days_by_order["mdy"]
        return np.asarray((day_first < month_first) | (day_first > month_first))


def to_datetimes(days: FloatArray) -> NDArray[np.datetime64]:
    """Convert ``days`` since 1970 to ``datetime64[ms]``."""
    return np.round(days * 86_400e3).astype("datetime64[ms]")


def convert_compact_dates(values: FloatArray) -> FloatArray:
    """Convert YYYYMMDD numbers to days since 1970, and other ``values`` to NaN."""
    is_compact = (values >= 19e6) & (values < 21e6) & (values == np.floor(values))
    dates = np.where(is_compact, values, np.nan)
    return _compute_days(dates // 10_000, dates // 100 % 100, dates % 100)


def convert_date_numbers(values: FloatArray) -> FloatArray:
    """Convert YYYYMMDD numbers and spreadsheet serial numbers to days since 1970."""
    is_serial_number = (values >= 3000) & (values < 80_000)
    return np.where(is_serial_number, values - _EPOCH_SERIAL_NUMBER, convert_compact_dates(values))


def parse_iso_dates(strings: pa.Array) -> ParsedDates | None:
    """Return the result of ``parse_dates`` faster, if all ``strings`` are ISO or empty."""
    if not all(
        match_regex(part.fill_null(""), _ISO_PATTERN).all() for part in (strings[:8], strings)
    ):
        return None
    try:
        timestamps = set_null(strings, pc.equal(strings, "")).cast(pa.timestamp("s"))
    except pa.ArrowInvalid:
        return None  # Some date does not exist.
    seconds = to_floats(timestamps.cast(pa.int64()))
    days = np.floor(seconds / 86_400)
    days += (seconds - days * 86_400) / 86_400
    return ParsedDates({"dmy": days, "mdy": days})


def parse_dates(strings: pa.Array) -> ParsedDates:
    """Parse each of ``strings`` independently, so that a column may mix date formats."""
    groups = pc.extract_regex(pc.utf8_lower(strings), _DATE_PATTERN).flatten()
    (first, first_is_name), (second, second_is_name) = map(_parse_number_or_month, groups[:2])
    third = _parse_number(groups[2])
    is_year_first, *is_four_digits = (match_regex(group, r"^\d{4}$") for group in groups[:3])
    has_no_day = np.isnan(third)

    last = np.where(has_no_day, second, third)
    has_full_year = np.where(has_no_day, *is_four_digits)
    century = np.where(has_full_year, 0, np.where(last < _CENTURY_PIVOT, 2000, 1900))
    year = np.where(is_year_first, first, last + century)
    # "10-12" is a range and "1.2.10" a version, so a short date must match a stricter pattern.
    is_short = ~(is_year_first | has_full_year | first_is_name | second_is_name)
    year[is_short & ~match_regex(strings, r"^(\d\d?[-/]\d\d?[-/]|\d\d\.\d\d\.)\d\d\b")] = np.nan
    year[has_no_day & second_is_name & ~is_year_first] = np.nan
    year[match_regex(strings, r"^\d+[., ]\d+$")] = np.nan
    day_fraction = _compute_day_fraction(*groups[3:])
    is_placeholder = np.isin(year, _PLACEHOLDER_YEARS) & ~has_no_day
    is_placeholder &= (second <= 31) & (np.where(is_year_first, third, first) <= 31)

    def assemble_dates(is_month_first: BoolArray) -> FloatArray:
        month = np.where(~is_year_first & (is_month_first | has_no_day), first, second)
        day = np.where(is_year_first, third, np.where(is_month_first, second, first))
        days = _compute_days(year, month, np.where(has_no_day, 1, day))
        return np.where(is_placeholder, np.inf, days) + day_fraction

    days_by_order = {"dmy": assemble_dates(first_is_name), "mdy": assemble_dates(~second_is_name)}
    if is_short.any() and (is_triple := match_regex(strings, r"^(\d\d[-/.]){2}\d\d\b")).any():
        first_year = first + np.where(first < _CENTURY_PIVOT, 2000, 1900)
        days = _compute_days(first_year, second, third) + day_fraction
        days_by_order["ymd"] = np.where(is_triple, days, days_by_order["dmy"])
    return ParsedDates(days_by_order)


def _compute_days(year: FloatArray, month: FloatArray, day: FloatArray) -> FloatArray:
    """Return days since 1970, or NaN where the calendar date does not exist."""
    is_valid = (year >= _MIN_YEAR) & (year <= _MAX_YEAR) & (month >= 1) & (month <= 12) & (day >= 1)
    months = np.where(is_valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64)
    month_bounds = np.array([months, months + 1]).astype("datetime64[M]")
    start, end = month_bounds.astype("datetime64[D]").astype(np.int64)
    return np.where(is_valid & (day <= end - start), start + day - 1, np.nan)


def _compute_day_fraction(*groups: pa.Array) -> FloatArray:
    """Convert the time and zone ``groups`` of ``_DATE_PATTERN`` to days since midnight UTC.

    An impossible time, such as "99:99", becomes NaN.
    """
    hour, minute, second, zone_hour, zone_minute = (
        np.nan_to_num(_parse_number(group)) for group in (*groups[:3], *groups[4:])
    )
    is_am, is_pm = (to_mask(pc.equal(groups[3], meridiem)) for meridiem in ("am", "pm"))
    seconds = (convert_meridiem(hour, is_am, is_pm) * 60 + minute) * 60 + second
    is_valid = (seconds <= 86_400) & (minute < 60) & (second < 61)
    is_valid &= (np.abs(zone_hour) < 24) & (zone_minute < 60)
    offset_minutes = zone_hour * 60 + np.copysign(zone_minute, zone_hour)
    return np.where(is_valid, (seconds - offset_minutes * 60) / 86_400, np.nan)


def _parse_number(group: pa.Array) -> FloatArray:
    """Convert a regex ``group`` to floats, with NaN where it is empty."""
    return to_floats(set_null(group, pc.equal(group, "")))


def _parse_number_or_month(group: pa.Array) -> tuple[FloatArray, BoolArray]:
    """Return the number or the month number in ``group``, and a mask of the month names."""
    is_name = pc.utf8_is_alpha(group)
    numbers = _parse_number(set_null(group, is_name))
    name_indices = pc.index_in(group, pa.array(list(_MONTH_BY_NAME), group.type))
    months = to_floats(pa.array(list(_MONTH_BY_NAME.values())).take(name_indices))
    return np.where(to_mask(is_name), months, numbers), to_mask(is_name)
