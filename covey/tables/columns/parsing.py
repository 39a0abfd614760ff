"""Conversion of raw values with the conventions stored in a fitted ``Column``.

The result for a row depends only on that row and the ``Column``.
"""

from typing import Any

import numpy as np
import pandas as pd

from covey.tables._typing import FloatArray
from covey.tables.columns.categories import UNSEEN_CODE, encode_levels
from covey.tables.columns.column import FEATURE_ROLES, Column
from covey.tables.columns.dates import convert_date_numbers, to_datetimes
from covey.tables.columns.numbers import ParsedNumbers
from covey.tables.columns.raw_column import RawColumn
from covey.tables.columns.units import NO_AFFIXES, PERCENT

_MAX_FRACTION = 2  # A column without a unit whose range is within this holds fractions.


def parse_column(column: Column, raw_column: RawColumn) -> tuple[FloatArray, int]:
    """Convert ``raw_column`` to floats according to ``column.kind``.

    Returns
    -------
    values : ndarray of float64
        Numbers, days since 1970 or level codes; NaN where missing, infinite or a sentinel.
    issue_count : int
        The number of non-missing values that are unparseable or match no level.
    """
    if column.kind == "category":
        codes = encode_levels(raw_column.distinct_values, column.levels)
        return np.where(codes < 0, np.nan, codes), int(np.count_nonzero(codes == UNSEEN_CODE))
    if column.kind == "date":
        values = _convert_dates(column, raw_column)
    else:
        values = convert_numbers(column, raw_column.parsed_numbers)
    unreadable_count = int(raw_column.find_unparsed_rows(values).sum())
    is_missing = np.isinf(values)
    for sentinel in column.sentinels:
        is_missing |= values == sentinel
    return (np.where(is_missing, np.nan, values) if is_missing.any() else values), unreadable_count


def parse_column_to_pandas(column: Column, raw_column: RawColumn) -> Any:
    """Convert ``raw_column`` to a float, datetime, categorical or string array."""
    if column.kind not in FEATURE_ROLES:
        strings = pd.array(raw_column.string_values, dtype=pd.StringDtype("pyarrow"))
        strings[(strings == "").to_numpy(dtype=bool, na_value=False)] = pd.NA
        return strings
    values, _ = parse_column(column, raw_column)
    if column.kind == "category":
        codes = np.nan_to_num(values, nan=-1).astype(np.int64)
        return pd.Categorical.from_codes(codes, pd.Index(column.levels))
    return to_datetimes(values) if column.kind == "date" else values


def _convert_dates(column: Column, raw_column: RawColumn) -> FloatArray:
    """Return days since 1970. A number is a YYYYMMDD date or a spreadsheet's serial number."""
    if raw_column.series.dtype.kind in "iuf":
        return convert_date_numbers(raw_column.parsed_numbers.literals)
    days = raw_column.parsed_dates.get_days(column.date_order)
    if raw_column.find_unparsed_rows(days).any():
        numbers = raw_column.parsed_numbers.get_values(".", "", has_multipliers=False)
        return np.where(np.isnan(days), convert_date_numbers(numbers), days)
    return days


def convert_numbers(column: Column, numbers: ParsedNumbers) -> FloatArray:
    """Return ``numbers`` in the unit and the scale of ``column``."""
    # A spreadsheet stores 31% as 0.31, but displays and exports it as "31%".
    if not column.unit and PERCENT in numbers.affixes:
        values = numbers.get_values(column.decimal_mark, "%", column.has_multipliers)
        is_fraction = max(map(abs, column.value_range), default=np.inf) <= _MAX_FRACTION
        return np.where(numbers.find_affix_rows(PERCENT) & is_fraction, values / 100, values)
    values = numbers.get_values(column.decimal_mark, column.unit, column.has_multipliers)
    if column.has_fractions:
        return np.where(numbers.find_affix_rows(NO_AFFIXES), values * 100, values)
    return values
