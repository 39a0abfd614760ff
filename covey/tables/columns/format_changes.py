"""Detection of new rows in another format than the fitted rows, resolved once per input.

The evidence is a sum over rows, so the result does not depend on how the input is chunked.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from covey.tables._typing import BoolArray, FloatArray
from covey.tables.columns.column import Column
from covey.tables.columns.conventions import (
    FORMAT_NOTES,
    make_mixed_formats_error,
    select_evident_format,
)
from covey.tables.columns.dates import OTHER_ORDER
from covey.tables.columns.numbers import OTHER_MARK, ParsedNumbers
from covey.tables.columns.parsing import convert_numbers
from covey.tables.columns.raw_column import RawColumn
from covey.tables.columns.units import (
    NO_AFFIXES,
    PERCENT,
    Affixes,
    compute_unit_factor,
    is_currency,
    select_unit,
)
from covey.tables.columns.value_options import ValueOptions

_OTHER_FORMAT = OTHER_MARK | OTHER_ORDER


@dataclass
class FormatEvidence:
    """Counts of the values of one column that support each reading.

    Attributes
    ----------
    exclusive_counts : Counter
        By decimal mark or date order, the values that are valid only with it.
    mark_range_counts, scale_range_counts : Counter
        The values that are in the fitted range only when read the fitted way (key False), or only
        with the other decimal mark or percentage scale (key True).
    unitless_max : float
        The largest value of a percentage column that is written without "%".
    """

    row_count: int = 0
    exclusive_counts: Counter[str] = field(default_factory=Counter)
    mark_range_counts: Counter[bool] = field(default_factory=Counter)
    scale_range_counts: Counter[bool] = field(default_factory=Counter)
    affix_counts: Counter[Affixes] = field(default_factory=Counter)
    unitless_max: float = -np.inf

    def add_rows(self, column: Column, raw_column: RawColumn) -> None:
        """Add the values of ``raw_column``, a chunk of the number or date ``column``."""
        self.row_count += len(raw_column.series)
        if column.kind == "date":
            if raw_column.series.dtype.kind not in "iuf":
                count_values = raw_column.parsed_dates.count_exclusive_values
                self.exclusive_counts.update({order: count_values(order) for order in OTHER_ORDER})
            return
        numbers = raw_column.parsed_numbers
        self.exclusive_counts.update({m: numbers.count_exclusive_values(m) for m in OTHER_MARK})
        self.mark_range_counts.update(_compare_decimal_marks(column, numbers))
        self.scale_range_counts.update(_compare_scales(column, numbers))
        self.affix_counts.update(numbers.affix_counts)
        self.unitless_max = max(self.unitless_max, _compute_unitless_max(column, numbers))


def has_other_format(column: Column, raw_column: RawColumn) -> bool:
    """Return whether some value of ``raw_column`` is evidence against the format of ``column``.

    If no chunk of an input has such a value, ``resolve_columns`` would change no parsed value.
    """
    if column.kind == "date":
        if raw_column.series.dtype.kind in "iufM" or column.date_order == "ymd":
            return False
        return raw_column.parsed_dates.count_exclusive_values(OTHER_ORDER[column.date_order]) > 0
    if column.kind != "number":
        return False
    numbers = raw_column.parsed_numbers
    factors = [compute_unit_factor(a, column.unit, column.has_multipliers) for a in numbers.affixes]
    return bool(
        np.isnan(factors).any()
        or numbers.count_exclusive_values(OTHER_MARK[column.decimal_mark])
        or _compare_scales(column, numbers)[True]
        or 0 < _compute_unitless_max(column, numbers) <= 1
        or (
            numbers.evident_mark != column.decimal_mark
            and _compare_decimal_marks(column, numbers)[True]
        )
    )


def _compute_unitless_max(column: Column, numbers: ParsedNumbers) -> float:
    if column.unit != "%":
        return -np.inf
    values = numbers.literals[numbers.find_affix_rows(NO_AFFIXES)]
    return float(np.fmax.reduce(values, initial=-np.inf))


def _compare_decimal_marks(column: Column, numbers: ParsedNumbers) -> Counter[bool]:
    if not numbers.marks:
        return Counter()
    other_column = replace(column, decimal_mark=OTHER_MARK[column.decimal_mark])
    values = convert_numbers(column, numbers)
    return _count_in_range(column, values, convert_numbers(other_column, numbers))


def _compare_scales(column: Column, numbers: ParsedNumbers) -> Counter[bool]:
    if column.unit != "%" or NO_AFFIXES not in numbers.affixes:
        return Counter()
    values = numbers.literals[numbers.find_affix_rows(NO_AFFIXES)]
    return _count_in_range(column, values, np.clip(values, -1e300, 1e300) * 100)


def _count_in_range(column: Column, values: FloatArray, other_values: FloatArray) -> Counter[bool]:
    """Count the rows for which only one reading is in the fitted range, widened by a factor 2."""
    low, high = column.value_range or (-np.inf, np.inf)
    low, high = min(low / 2, low * 2), max(high / 2, high * 2)

    def find_in_range(array: FloatArray) -> BoolArray:
        return ((array >= low) & (array <= high)) | np.isin(array, column.sentinels)

    is_fitted, is_other = find_in_range(values), find_in_range(other_values)
    return Counter(
        {False: int((is_fitted > is_other).sum()), True: int((is_other > is_fitted).sum())}
    )


def resolve_columns(
    columns: Sequence[Column], evidence: Sequence[FormatEvidence], options: ValueOptions
) -> tuple[list[Column], dict[str, list[Hashable]]]:
    """Adapt number and date ``columns`` to the ``evidence`` of a whole input.

    Returns
    -------
    columns : list of Column
        The columns with the formats of the input.
    changes : dict of str to list of column names
        The text of each change, and the columns that it applies to.

    Raises
    ------
    InputError
        If a column mixes two formats and ``options`` selects neither.
    """
    formats = [_select_format(*pair, options) for pair in zip(columns, evidence, strict=True)]
    # A column without evidence follows those that were fitted with the same format.
    transitions = {(_get_format(c), new) for c, new in zip(columns, formats, strict=True) if new}
    resolved_columns = []
    changes: dict[str, list[Hashable]] = {}
    for column, counts, new_format in zip(columns, evidence, formats, strict=True):
        fitted_format = _get_format(column)
        if new_format is None:
            targets = [target for source, target in transitions if source == fitted_format]
            new_format = targets[0] if len(targets) == 1 else fitted_format
            if not targets and _supports_only_other(counts.mark_range_counts):
                new_format = _OTHER_FORMAT[fitted_format]
        if new_format != fitted_format:
            changes.setdefault(FORMAT_NOTES[new_format], []).append(column.name)
        if column.kind == "date":
            resolved_columns.append(replace(column, date_order=new_format))
            continue
        column = _adopt_unit(replace(column, decimal_mark=new_format), counts.affix_counts)
        if _supports_only_other(counts.scale_range_counts) and PERCENT not in counts.affix_counts:
            column = replace(column, has_fractions=True)
            changes.setdefault("A number such as 0.31 is read as 31%", []).append(column.name)
        elif 0 < counts.unitless_max <= 1:
            changes.setdefault("A number such as 0.31 is read as 0.31%", []).append(column.name)
        resolved_columns.append(column)
    return resolved_columns, changes


def _get_format(column: Column) -> str:
    return column.date_order if column.kind == "date" else column.decimal_mark


def _supports_only_other(range_counts: Counter[bool]) -> bool:
    return range_counts[True] > 0 and not range_counts[False]


def _select_format(column: Column, evidence: FormatEvidence, options: ValueOptions) -> str | None:
    """Return the format that the column's own values or ``options`` determine, if any."""
    declared = options.date_order if column.kind == "date" else options.decimal
    fitted_format, counts = _get_format(column), evidence.exclusive_counts
    if "ymd" in (declared, fitted_format):
        return declared or fitted_format
    # Where the fitted rows had exceptions too, a few more do not show another format.
    if column.has_mixed_formats:
        declared = declared or fitted_format
    if not declared and len(+counts) > 1:
        raise make_mixed_formats_error(column, counts)
    return select_evident_format(counts, evidence.row_count, declared)


def _adopt_unit(column: Column, affix_counts: Counter[Affixes]) -> Column:
    """Accept the multipliers of the input, and its unit if ``column`` was fitted without one."""
    if not affix_counts or (column.unit and not is_currency(column.unit)):
        return column
    unit, has_multipliers = select_unit(affix_counts)
    if column.unit or unit == "%" or (column.has_multipliers and unit in ("K", "M", "B")):
        unit = column.unit
    return replace(column, unit=unit, has_multipliers=column.has_multipliers or has_multipliers)
