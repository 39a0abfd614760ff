"""Parsing of formatted numbers such as "1.234,50 €", "(12.5)", "31%" and "1 200 kg".

Each value is parsed independently of the others. The caller selects the decimal mark and the unit.
"""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from covey._utils.threads import lazy_property
from covey.tables._typing import BoolArray, FloatArray, IntArray
from covey.tables.columns.units import (
    HOURS,
    NO_AFFIXES,
    Affixes,
    compute_unit_factor,
    select_unit,
)
from covey.tables.text import concat_bytes, join_strings, match_regex, set_null, to_floats, to_mask

# Given the decimal mark, the thousands separator, and the reverse.
OTHER_MARK = {".": ",", ",": "."}

# The last alternative accepts a symbol that was decoded with the wrong code page, such as "Â£".
# It has at most one letter, so that a code such as "客户17" is not a number.
_CURRENCY = (
    r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|Rs\.?|kr\.?"
    r"|[?\\]|[\x{80}-\x{e7f}]?[^\p{L}\p{N}\x00-\x7f№]{0,3}"
)
_NUMBER_PATTERN = (
    rf"^[<>≤≥~]?=? ?(?P<prefix>[-+(]? ?)(?P<currency>{_CURRENCY})? ?(?P<sign>[-+(]?)"
    r"(?P<digits>\d{1,3}(?:[ '\x{2019}]\d{3})+(?:[.,]\d+)?|[\d.,]*\d[.,]?)"
    r"(?P<exponent>[eE][-+]?\d+)?\)? ?"
    r"(?P<unit>[%$A-Za-z\x{80}-\x{ffff}][$/A-Za-z\x{80}-\x{ffff}]{0,11}\.?)?\)?(?P<suffix>[-+]?)$"
)
_DECIMAL_POINT_PATTERN = r"^(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?$"
_DECIMAL_COMMA_PATTERN = r"^(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?$"
_AMBIGUOUS_PATTERN = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
# Matches a mark that cannot be a thousands separator.
_UNAMBIGUOUS_PATTERN = re.compile(r"(\b0|\d{4})[.,]\d|\d[.,](\d\d?|\d{4,})\b")
# A time of day or a duration: "1:15 PM", "25:00:00", "1 day, 1:00:00" or "1 days 01:00:00".
_TIME_PATTERN = (
    r"(?i)^(?:(?P<d>-?\d+) days?,? \+?)?(?P<sign>-?)(?P<h>\d{1,5}):(?P<m>[0-5]\d)"
    r"(?::(?P<s>[0-5]\d(?:\.\d+)?))?(?: ?(?P<meridiem>[ap])m)?$"
)
_PLAIN_PATTERN = re.compile(r"[-+.,\deE]+")
_HEAD_SIZE = 8
_MAX_HOURS = 1000  # Longer durations are expressed in days.

# A mark code is 0 for a value without a mark, the ASCII code of the only decimal mark under which
# the value is valid, or the negated ASCII code of a mark that may also separate thousands.
MarkCodes = NDArray[np.int8]


@dataclass(frozen=True, eq=False)
class ParsedNumbers:
    """A column parsed as numbers, before its decimal mark and its unit are selected.

    Attributes
    ----------
    literals : ndarray of float64
        The numbers as written, or NaN where parsing failed. An ambiguous "1,234" is 1.234.
    marks : str
        The marks that may occur in the values: "", ".", "," or ".,".
    mark_source : ndarray of int8 or pyarrow.Array, optional
        The mark codes, or the plain strings from which they are computed on demand.
    affixes : tuple of Affixes
        The distinct currency symbols and units.
    affix_codes : ndarray of int, optional
        The index in ``affixes`` of each row. By default every row has the first.
    zero_padded : bool
        Whether the values are integers of which at least one has a leading zero.
    """

    literals: FloatArray
    marks: str = ""
    mark_source: MarkCodes | pa.Array | None = None
    affixes: tuple[Affixes, ...] = (NO_AFFIXES,)
    affix_codes: IntArray | None = None
    zero_padded: bool = False

    def take_rows(self, indices: IntArray) -> Self:
        """Select the rows at ``indices``."""
        return replace(
            self,
            literals=self.literals[indices],
            mark_source=self.mark_codes[indices] if self.marks else None,
            affix_codes=None if self.affix_codes is None else self.affix_codes[indices],
        )

    @lazy_property
    def mark_codes(self) -> MarkCodes:
        """The mark code of each row."""
        if self.mark_source is None or not self.marks:
            return np.zeros(len(self.literals), np.int8)
        if isinstance(self.mark_source, np.ndarray):
            return self.mark_source
        codes = to_mask(pc.match_substring(self.mark_source, ".")) * np.int8(ord(self.marks))
        return np.where(match_regex(self.mark_source, _AMBIGUOUS_PATTERN), -codes, codes)

    def count_exclusive_values(self, decimal_mark: str) -> int:
        """Count the values that are valid only with ``decimal_mark``, such as "1,5" for ","."""
        if decimal_mark not in self.marks:
            return 0
        return int(np.count_nonzero(self.mark_codes == ord(decimal_mark)))

    @lazy_property
    def evident_mark(self) -> str | None:
        """The decimal mark that some value requires, unless another value requires the other."""
        if isinstance(self.mark_source, pa.Array):
            head = self.mark_source.slice(0, _HEAD_SIZE).drop_null().to_pylist()
            if _UNAMBIGUOUS_PATTERN.search(" ".join(head)):
                return self.marks
        marks = [mark for mark in self.marks if self.count_exclusive_values(mark)]
        return marks[0] if len(marks) == 1 else None

    @lazy_property
    def affix_counts(self) -> Counter[Affixes]:
        """The number of parsed values for each of ``affixes`` that occurs."""
        is_parsed = ~np.isnan(self.literals)
        if self.affix_codes is None:
            return +Counter({self.affixes[0]: int(np.count_nonzero(is_parsed))})
        counts = np.bincount(self.affix_codes[is_parsed], minlength=len(self.affixes))
        return +Counter(dict(zip(self.affixes, counts.tolist(), strict=True)))

    def find_affix_rows(self, affixes: Affixes) -> BoolArray:
        """Return a mask of the rows that are written with ``affixes``."""
        is_match = np.array([item == affixes for item in self.affixes])
        if self.affix_codes is None:
            return np.full(len(self.literals), is_match[0])
        return is_match[self.affix_codes]

    @lazy_property
    def common_unit(self) -> tuple[str, bool]:
        """The result of ``select_unit`` for this column."""
        if self.affixes == (NO_AFFIXES,):
            return "", False
        if set(self.affix_counts) == {HOURS}:
            hours = np.abs(self.literals[np.isfinite(self.literals)])
            if hours.max(initial=0) > _MAX_HOURS or (hours.any() and not (hours % 24).any()):
                return "days", False
        return select_unit(self.affix_counts)

    @lazy_property
    def values(self) -> FloatArray:
        """The ``literals`` in ``common_unit``, with NaN for those in an incompatible unit."""
        return self._convert_units(self.literals, *self.common_unit)

    def get_values(self, decimal_mark: str, unit: str, has_multipliers: bool) -> FloatArray:
        """Return the numbers in ``unit``, with the ambiguous ones read by ``decimal_mark``."""
        values, separator = self.literals, OTHER_MARK[decimal_mark]
        if separator in self.marks:
            values = values.copy()
            is_thousands = self.mark_codes == -ord(separator)
            values[is_thousands] = np.round(values[is_thousands] * 1000)
        return self._convert_units(values, unit, has_multipliers)

    def _convert_units(self, values: FloatArray, unit: str, has_multipliers: bool) -> FloatArray:
        factors = np.array([compute_unit_factor(a, unit, has_multipliers) for a in self.affixes])
        if (factors == 1).all():
            return values
        with np.errstate(over="ignore"):
            return np.asarray(values * factors[0 if self.affix_codes is None else self.affix_codes])


def parse_plain_numbers(strings: pa.Array, missing_tokens: pa.Array) -> ParsedNumbers | None:
    """Parse ``strings`` with an Arrow cast, the fast path for digits with one kind of mark.

    Return None if a string is neither such a number nor one of ``missing_tokens``.
    """
    head = [text for text in strings.slice(0, _HEAD_SIZE).to_pylist() if text]
    if sum(not _PLAIN_PATTERN.fullmatch(text) for text in head) > len(head) / 2:
        return None
    data = concat_bytes(strings)
    mark = "," if b"," in data else "."
    if mark == ",":
        if b"." in data:
            return None
        strings = pc.replace_substring(strings, ",", ".")
    try:
        values = to_floats(strings)
    except pa.ArrowInvalid:
        strings = set_null(strings, pc.is_in(pc.ascii_lower(strings), missing_tokens))
        try:
            values = to_floats(strings)
        except pa.ArrowInvalid:
            return None
        data = concat_bytes(strings)
    if b"." not in data and mark == ".":
        is_padded = pc.and_(pc.starts_with(strings, "0"), pc.greater(pc.binary_length(strings), 1))
        return ParsedNumbers(values, zero_padded=bool(to_mask(is_padded).any()))
    return ParsedNumbers(values, mark, strings)


def parse_numbers(strings: pa.Array) -> ParsedNumbers:
    """Parse each of ``strings`` as a number, a time of day or a duration."""
    data = concat_bytes(strings)
    if not data.isascii():
        is_full_width = match_regex(strings, "[０-９]")
        strings = pc.if_else(is_full_width, pc.utf8_normalize(strings, "NFKC"), strings)
        strings = pc.replace_substring_regex(strings, r"\p{Zs}", " ")
        strings = pc.replace_substring_regex(strings, r"[\x{2212}\x{2013}]", "-")
        data = concat_bytes(strings)
    groups = pc.extract_regex(strings, _NUMBER_PATTERN).flatten()
    prefix, currency, sign, digits, exponent, unit, suffix = groups
    digits = pc.replace_substring_regex(digits, r"[ '\x{2019}]", "")
    fits_point = match_regex(digits, _DECIMAL_POINT_PATTERN)
    fits_comma = match_regex(digits, _DECIMAL_COMMA_PATTERN)
    has_mark, has_comma = match_regex(digits, "[.,]"), to_mask(pc.match_substring(digits, ","))
    # A mark before an exponent is a decimal mark.
    has_exponent = to_mask(pc.not_equal(exponent, "")) & fits_point & fits_comma & has_mark
    fits_point &= ~(has_exponent & has_comma)
    fits_comma &= ~(has_exponent & ~has_comma)

    is_comma = fits_comma & (~fits_point | has_comma)
    mantissa = pc.if_else(
        is_comma,
        pc.replace_substring(pc.replace_substring(digits, ".", ""), ",", "."),
        pc.replace_substring(digits, ",", ""),
    )
    values = to_floats(set_null(join_strings(mantissa, exponent), ~(fits_point | fits_comma)))
    values[match_regex(join_strings(prefix, sign, suffix), r"[-(]")] *= -1
    values[match_regex(strings, r"(?i)^\+?(inf|infinity|∞)$")] = np.inf
    values[match_regex(strings, r"(?i)^-(inf|infinity|∞)$")] = -np.inf
    mark_codes = np.where(is_comma, ord(","), ord(".")) * (has_mark & (fits_point | fits_comma))
    mark_codes[fits_point & fits_comma] *= -1

    affix_strings = join_strings(currency, unit, separator="\n").fill_null("\n")
    if b":" in data and (is_time := match_regex(strings, _TIME_PATTERN)).any():
        values[is_time] = _parse_times(strings.filter(is_time))
        affix_strings = pc.if_else(is_time, "\n".join(HOURS), affix_strings)
    encoded = affix_strings.dictionary_encode()
    affixes = tuple(Affixes(*text.split("\n")) for text in encoded.dictionary.to_pylist())
    return ParsedNumbers(
        values,
        marks=".," if mark_codes.any() else "",
        mark_source=mark_codes.astype(np.int8),
        affixes=affixes or (NO_AFFIXES,),
        affix_codes=encoded.indices.to_numpy() if len(affixes) > 1 else None,
        zero_padded=bool(match_regex(strings, r"^0\d+$").any() and not has_mark.any()),
    )


def _parse_times(strings: pa.Array) -> FloatArray:
    """Convert ``strings`` that match ``_TIME_PATTERN`` to hours; "25:00 PM" becomes NaN."""
    day_group, sign, *clock_groups, meridiem = pc.extract_regex(strings, _TIME_PATTERN).flatten()
    days, hours, minutes, seconds = (
        to_floats(pc.utf8_lpad(group, 1, "0")) for group in (day_group, *clock_groups)
    )
    hours = convert_meridiem(hours, match_regex(meridiem, "[aA]"), match_regex(meridiem, "[pP]"))
    signs = np.where(to_mask(pc.equal(sign, "-")), -1, 1)
    return np.asarray((days * 86_400 + signs * (hours * 3600 + minutes * 60 + seconds)) / 3600)


def convert_meridiem(hours: FloatArray, is_am: BoolArray, is_pm: BoolArray) -> FloatArray:
    """Convert ``hours`` to the 24-hour clock, with NaN for "13 AM" and "24 PM"."""
    is_impossible = (is_am & (hours > 12)) | (is_pm & (hours > 23))
    return np.where(is_impossible, np.nan, np.where(is_am | is_pm, hours % 12 + 12 * is_pm, hours))
