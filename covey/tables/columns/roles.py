"""Rules that infer the role of a column. No rule depends on the order of rows or columns."""

import math
import re
from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from covey.errors import InputError
from covey.tables._typing import FloatArray
from covey.tables.columns.categories import drop_dont_know_levels, encode_levels, find_levels
from covey.tables.columns.column import Column, Role
from covey.tables.columns.conventions import FormatResolver
from covey.tables.columns.dates import convert_compact_dates
from covey.tables.columns.hints import NameHints
from covey.tables.columns.parsing import convert_numbers
from covey.tables.columns.raw_column import RawColumn
from covey.tables.columns.sentinels import SENTINEL_CANDIDATES, find_sentinels
from covey.tables.columns.units import is_currency
from covey.tables.limits import MAX_CATEGORIES
from covey.tables.text import match_regex

OVERRIDE_REASON = "as you asked"
_MAX_CODE_LEVELS = 12  # Up to this many codes, such as months or regions, form a category.
_MAX_INFERRED_LEVELS = 1000
_MIN_SERIAL_DATE, _MAX_SERIAL_DATE = 7_000, 55_000  # spreadsheet serial numbers, 1919 to 2050
# An email address, a URL or a UUID.
_ADDRESS_PATTERN = re.compile(
    r"(?i)[^@\s]{1,99}@[^@\s]{1,99}\.\w+|(https?://|www\.)\S+|\{?[0-9a-f]{8}-[0-9a-f-]{27}\}?"
)
_NUMBERED_LABEL_PATTERN = re.compile(r"(?i)(cluster|segment|group)?[-_ ]?(\d+|[a-z])")
_CODE_PATTERN = r"^[A-Za-z#+(]{0,5}[-_ /]?\d[\w() ./-]{3,}$"
_LIST_PROBE_ROWS = 2000


def infer_role(name: Hashable, raw_column: RawColumn, resolver: FormatResolver) -> Column:
    """Infer the role of ``raw_column`` by parsing it as numbers, then dates, then text."""
    dtype = raw_column.series.dtype
    if dtype.kind == "c":
        raise InputError(f"Complex data not supported: split '{name}' into two real columns.")
    if dtype.kind == "O" and holds_lists(raw_column.series):
        return Column(name, "text", "lists", "text")
    if dtype.kind == "b" or isinstance(dtype, pd.CategoricalDtype):
        return _infer_text_role(name, raw_column, is_categorical=True)
    if dtype.kind in "OU" and not raw_column.may_be_numeric:
        return _infer_text_role(name, raw_column)
    if dtype.kind != "M" and _is_mostly_parsed(raw_column, raw_column.parsed_numbers.values):
        return _infer_number_role(name, raw_column, resolver)
    days = raw_column.parsed_dates.get_days(resolver.options.date_order or "dmy")
    if dtype.kind == "M" or _is_mostly_parsed(raw_column, days):
        column = resolver.fit_date_order(Column(name, "date", "dates", "date"), raw_column)
        low, high = compute_finite_range(raw_column.parsed_dates.get_days(column.date_order))
        if not low < high:
            return Column(name, "constant", "one value" if low == high else "empty", "date")
        return column
    return _infer_text_role(name, raw_column)


def holds_lists(series: pd.Series) -> bool:
    """Return whether the first value of ``series`` that is not missing is a list or an array."""
    if isinstance(series.dtype, pd.StringDtype | pd.CategoricalDtype):
        return False
    values = series.iloc[:_LIST_PROBE_ROWS].dropna()
    return bool(len(values)) and isinstance(values.iloc[0], list | tuple | np.ndarray)


def apply_role(
    name: Hashable, role: Role, raw_column: RawColumn, resolver: FormatResolver
) -> Column:
    """Return a ``Column`` with the requested ``role`` and conventions fitted to ``raw_column``."""
    column = Column(name, role, OVERRIDE_REASON, role)
    if role == "number":
        column = resolver.fit_number_format(column, raw_column.parsed_numbers)
        values = convert_numbers(column, raw_column.parsed_numbers)
        return replace(column, value_range=_round_range(*compute_finite_range(values)))
    if role == "date":
        return resolver.fit_date_order(column, raw_column)
    if role == "category":
        if (value_count := len(pc.unique(raw_column.distinct_values.strings))) > MAX_CATEGORIES:
            raise InputError(
                f"Column '{name}' has {value_count:,} distinct values and the limit for a category "
                f"is {MAX_CATEGORIES:,}: merge the rare values, or ignore the column."
            )
        return replace(column, levels=find_levels(raw_column.distinct_values))
    return column


def _is_mostly_parsed(raw_column: RawColumn, values: FloatArray) -> bool:
    """Return whether the parse failures in ``values`` are exceptions: typos, or "refused"."""
    is_parsed, is_failure = ~np.isnan(values), raw_column.find_unparsed_rows(values)
    if not is_parsed.any():
        return raw_column.series.dtype.kind in "iuf"
    failure_rate = is_failure.sum() / (is_failure.sum() + is_parsed.sum())
    if failure_rate <= 0.02:
        return True
    if failure_rate > 0.5 or len(np.unique(values[is_parsed])) < 8:
        return False
    return failure_rate <= 0.1 or len(pc.unique(raw_column.string_values.filter(is_failure))) <= 3


def compute_finite_range(values: FloatArray) -> tuple[float, float]:
    """Return the minimum and maximum of the finite ``values``, or NaN if there are none."""
    finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if len(finite) else (math.nan, math.nan)


def _round_range(low: float, high: float) -> tuple[float, ...]:
    """Round ``low`` and ``high`` to two significant digits; return ``()`` if they are NaN."""
    return () if math.isnan(low) else (float(f"{low:.2g}"), float(f"{high:.2g}"))


def _infer_number_role(name: Hashable, raw_column: RawColumn, resolver: FormatResolver) -> Column:
    """Infer the role of a column whose values parse as numbers."""
    numbers = raw_column.parsed_numbers
    if numbers.zero_padded and _are_padded_codes(raw_column):
        return _infer_code_role(name, raw_column, "zero-padded codes")
    formatted = resolver.fit_number_format(Column(name, "number", "numbers", "number"), numbers)
    values = convert_numbers(formatted, numbers)
    column = infer_role_from_values(name, values, *compute_finite_range(values), formatted.unit)
    if column is None:
        return _infer_code_role(name, raw_column, "named as a code")
    if column.role != "number":
        return column
    return replace(formatted, value_range=column.value_range, sentinels=column.sentinels)


def _are_padded_codes(raw_column: RawColumn) -> bool:
    """Return whether zero padding is systematic: "01234" among five digits, not one age "07"."""
    strings, _, counts = raw_column.distinct_values
    is_padded, is_integer = match_regex(strings, r"^0\d+$"), match_regex(strings, r"^\d+$")
    lengths = pc.binary_length(strings).to_numpy()
    code_length, row_count = lengths[is_padded].max(initial=0), counts[is_integer].sum()
    is_fixed_length = counts[is_integer & (lengths == code_length)].sum() >= 0.95 * row_count
    return bool(counts[is_padded].sum() >= 0.2 * row_count or (code_length > 2 and is_fixed_length))


def infer_role_from_values(
    name: Hashable, values: FloatArray, low: float, high: float, unit: str = ""
) -> Column | None:
    """Infer the role of numeric ``values`` whose finite range is ``low`` to ``high``.

    Return None for integers whose ``name`` indicates codes: their role depends on their text.
    """
    if not low < high:
        return Column(name, "constant", "one value" if low == high else "empty", "number")
    if low.is_integer() and high.is_integer() and _are_integers(values):
        hints = NameHints(name)
        if hints.is_code:
            return None
        if low >= 19e6 and high < 21e6 and _are_compact_dates(values):
            return Column(name, "date", "dates written as 20240131", "date")
        if hints.is_date and low >= _MIN_SERIAL_DATE and high <= _MAX_SERIAL_DATE:
            return Column(name, "date", "a spreadsheet's day numbers", "date")
        if reason := _detect_identifier(values, low, high, hints):
            return Column(name, "identifier", reason, "identifier")
    sentinels: tuple[float, ...] = ()
    if not SENTINEL_CANDIDATES.isdisjoint((low, high)):
        sentinels = find_sentinels(values, is_currency(unit) or NameHints(name).is_price)
    if sentinels:
        low, high = compute_finite_range(values[~np.isin(values, sentinels)])
    value_range = _round_range(low, high)
    return Column(name, "number", "numbers", "number", value_range=value_range, sentinels=sentinels)


def _are_compact_dates(values: FloatArray) -> bool:
    """Return whether all non-missing ``values`` are valid YYYYMMDD dates."""
    return np.array_equal(np.isnan(convert_compact_dates(values)), np.isnan(values))


def _are_integers(values: FloatArray) -> bool:
    # Testing the first 64 values first rejects most float columns without a full pass.
    return not any((np.floor(subset) < subset).any() for subset in (values[:64], values))


def _detect_identifier(values: FloatArray, low: float, high: float, hints: NameHints) -> str | None:
    """Return why the integer ``values`` are identifiers, or None if they are measurements.

    Measurements collide about as often as uniform draws from ``low`` to ``high``, whereas
    identifiers almost never do.
    """
    range_size = high - low + 1
    row_count = len(values) - int(np.isnan(values).sum())
    if low < 0 or row_count > 2.5 * range_size:
        return None
    expected_collisions = row_count * row_count / (2 * range_size)
    is_likely_key = hints.is_row_key or low >= 1e14
    if expected_collisions < 6 and not is_likely_key:
        return None
    distinct_count = len(pd.unique(values[np.isfinite(values)]))
    collisions = row_count - distinct_count
    if distinct_count == range_size and (collisions == 0 or hints.is_row_key):
        return "a row number"
    if distinct_count >= 0.9 * row_count and is_likely_key:
        return "a different whole number in each row"
    if expected_collisions >= 20 and collisions <= min(expected_collisions, row_count) / 50:
        return "serial numbers"
    return None


def _infer_code_role(name: Hashable, raw_column: RawColumn, reason: str) -> Column:
    """Classify numeric codes as a category if they have few levels, or else as an identifier."""
    if len(raw_column.distinct_values.strings) <= 10 * _MAX_CODE_LEVELS:
        levels = find_levels(raw_column.distinct_values)
        if len(levels) < 2:
            return Column(name, "constant", "one value", "text")
        if len(levels) <= min(_MAX_CODE_LEVELS, len(raw_column.series) / 2):
            reason = f"{reason}, {len(levels)} values"
            return Column(name, "category", reason, "category", levels=levels)
    return Column(name, "identifier", reason, "identifier")


def _infer_text_role(name: Hashable, raw_column: RawColumn, is_categorical: bool = False) -> Column:
    """Classify a non-numeric column as a category, an identifier, free text or a constant."""
    distinct, hints = raw_column.distinct_values, NameHints(name)
    non_empty_count = max(1, int(np.count_nonzero(pc.binary_length(distinct.strings))))
    sentence_count = match_regex(distinct.strings, r"\S+\s+\S+\s+\S+\s+\S").sum()
    is_prose = sentence_count > non_empty_count / 3 or hints.is_free_text
    fallback_role: Role = "text" if is_prose else "identifier"
    limit_reason = f"more than {_MAX_INFERRED_LEVELS:,} different values"
    if len(distinct.strings) > 5 * _MAX_INFERRED_LEVELS:
        return Column(name, fallback_role, limit_reason, fallback_role)

    levels = drop_dont_know_levels(find_levels(distinct))
    level_count = len(levels)
    if level_count < 2:
        return Column(name, "constant", "one value" if levels else "empty", "text")
    codes = encode_levels(distinct, levels)
    level_sizes = np.bincount(codes[codes >= 0])
    row_count, singleton_count = level_sizes.sum(), np.count_nonzero(level_sizes == 1)
    if sum(bool(_ADDRESS_PATTERN.fullmatch(level)) for level in levels) > level_count / 2:
        return Column(name, "identifier", "addresses or keys", "identifier")
    if level_count > _MAX_INFERRED_LEVELS:
        return Column(name, fallback_role, limit_reason, fallback_role)
    if level_count == row_count > 2 or (level_count >= 10 and level_count > row_count / 2):
        reason = "free text" if is_prose else "different in most rows"
        return Column(name, fallback_role, reason, fallback_role)
    if not is_categorical and level_count > 5:
        # A few long labels beside several frequent ones are rare levels, not free text.
        are_rare_levels = singleton_count <= min(_MAX_CODE_LEVELS, row_count / 10, level_count - 2)
        is_varied = singleton_count > level_count / 2 and not are_rare_levels
        if is_prose and (is_varied or hints.is_free_text):
            return Column(name, "text", "free text", "text")
        if level_count > _MAX_CODE_LEVELS and hints.is_personal:
            return Column(name, "identifier", "names or addresses", "identifier")
        are_codes = hints.is_code or match_regex(distinct.strings, _CODE_PATTERN).mean() > 0.9
        if level_count > 5 * _MAX_CODE_LEVELS and are_codes:
            return Column(name, "identifier", "codes", "identifier")
    return Column(name, "category", f"{level_count} different values", "category", levels=levels)


def has_label_prefix(name: Hashable) -> bool:
    """Return whether ``name`` starts with "cluster" or "segment", as previous labels do."""
    return str(name).strip().lower().startswith(("cluster", "segment"))


def ignore_previous_labels(column: Column, raw_column: RawColumn) -> Column:
    """Mark ``column`` as ignored if it is the output of a previous clustering.

    Otherwise the previous labels would bias the new clustering.
    """
    hints = NameHints(column.name)
    if hints.is_covey_output:
        return replace(column, role="ignored", reason="added by an earlier run")
    if not hints.is_cluster_label:
        return column
    if column.role == "number":
        is_label = _are_integers(raw_column.parsed_numbers.values)
    else:
        # A segment with names, such as "Consumer" and "Corporate", is an ordinary attribute.
        is_numbered = all(map(_NUMBERED_LABEL_PATTERN.fullmatch, column.levels))
        is_label = is_numbered or str(column.name).strip().lower().startswith("cluster")
    if is_label:
        return replace(column, role="ignored", reason="labels from an earlier grouping")
    return column
