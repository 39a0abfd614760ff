"""An unparsed column, with lazily computed string, number and date representations."""

import re
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from covey._utils.threads import lazy_property
from covey.tables._typing import BoolArray, FloatArray, IntArray
from covey.tables.columns.dates import ParsedDates, parse_dates, parse_iso_dates
from covey.tables.columns.numbers import ParsedNumbers, parse_numbers, parse_plain_numbers
from covey.tables.columns.units import HOURS
from covey.tables.text import concat_bytes, set_null, to_mask, to_string_array

MISSING_TOKENS = frozenset(
    {"", "na", "n/a", "n.a.", "n.a", "n\\a", "nan", "nat", "<na>", "null", "(null)", "\\n"}
    | {"?", "??", "-", "--", "---", "\u2013", "\u2014", ".", "..", "...", "missing", "(blank)"}
    | {"#n/a", "#na", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "k.a."}
)
NON_RESPONSE_TOKENS = frozenset(
    text.replace("'", apostrophe)
    for text in [
        *("don't know", "i don't know", "do not know", "i do not know", "don't know/not sure"),
        *("don't know / not sure", "don't know/no opinion", "don't know / no opinion", "dk"),
        *("not sure", "unsure", "no opinion", "can't say", "no answer", "no response", "refused"),
        *("prefer not to say", "prefer not to answer", "rather not say", "not answered"),
        *(
            "not applicable",
            "does not apply",
            "weiß nicht",
            "weiss nicht",
            "keine angabe",
            "ne sait pas",
        ),
    ]
    for apostrophe in ("'", "\u2019", "")
)
# The additional tokens are missing numbers or dates, but valid categories ("allergy: none").
NUMERIC_MISSING_TOKENS = MISSING_TOKENS | {"none", "nil", "unknown", "unk", "n.d.", "nd", "tbd"}
NUMERIC_MISSING_TOKENS |= {"not available", "no data", "undefined"}
NUMERIC_MISSING_TOKENS |= {"*", "0000-00-00", "0000-00-00 00:00:00"} | NON_RESPONSE_TOKENS
_NUMERIC_MISSING_ARRAY = pa.array(sorted(NUMERIC_MISSING_TOKENS), pa.large_string())
_DIGIT_PATTERN = re.compile(rb"[0-9]|\xef\xbc[\x90-\x99]")  # ASCII or full-width, in UTF-8
# Exports write ="12", '12 or '12' to prevent a spreadsheet from converting the value.
_QUOTE_PATTERN, _QUOTED_VALUE_PATTERN = re.compile(rb"[\"']"), r"""^=?["']([^"']*)["']?$"""
_SAMPLE_SIZE = 2000


class DistinctValues(NamedTuple):
    """A dictionary-encoded column.

    Attributes
    ----------
    strings : pyarrow.Array
        The distinct values, with surrounding whitespace trimmed after deduplication.
    codes : ndarray of int
        The index in ``strings`` of each row.
    counts : ndarray of int
        The number of rows for each element of ``strings``.
    """

    strings: pa.Array
    codes: IntArray
    counts: IntArray


class RawColumn:
    """A column whose representations are computed on first access and then cached.

    Parameters
    ----------
    series : pandas.Series
        The values, of any dtype.
    """

    def __init__(self, series: pd.Series) -> None:
        self.series = series

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, index: int) -> Self:
        """Wrap column ``index`` of ``frame``."""
        name = frame.columns[index]
        # Access by label is several times faster than iloc, where the label is unambiguous.
        is_unique_label = isinstance(name, str) and frame.columns.is_unique
        return cls(frame[name] if is_unique_label else frame.iloc[:, index])

    @lazy_property
    def string_values(self) -> pa.Array:
        """The values as Arrow strings, with null where missing."""
        return to_string_array(self.series)

    @lazy_property
    def distinct_values(self) -> DistinctValues:
        """The dictionary encoding of ``string_values``, with null as the empty string."""
        encoded = self.string_values.fill_null("").dictionary_encode()
        codes = encoded.indices.to_numpy()
        strings = pc.utf8_trim_whitespace(encoded.dictionary)
        return DistinctValues(strings, codes, np.bincount(codes, minlength=len(strings)))

    @lazy_property
    def may_be_numeric(self) -> bool:
        """Whether parsing as numbers or dates can succeed.

        False if the column has no digit, or if it is long and no value of a sample parses, as
        for codes such as "ORD-17".
        """
        if len(self.series) > 10 * _SAMPLE_SIZE:
            indices = np.random.default_rng(0).choice(len(self.series), _SAMPLE_SIZE, replace=False)
            sample = RawColumn(self.series.iloc[indices])
            values = np.fmax(sample.parsed_numbers.values, sample.parsed_dates.get_days())
            if np.isnan(values).all() and sample.find_unparsed_rows(values).mean() > 0.1:
                return False
        return bool(
            _DIGIT_PATTERN.search(concat_bytes(self.string_values.slice(0, 8)))
            or _DIGIT_PATTERN.search(concat_bytes(self.distinct_values.strings))
        )

    @lazy_property
    def _cleaned_strings(self) -> pa.Array:
        """The distinct strings without enclosing quotes, with null for missing-value tokens."""
        strings = self.distinct_values.strings
        if _QUOTE_PATTERN.search(concat_bytes(strings)):
            strings = pc.replace_substring_regex(strings, _QUOTED_VALUE_PATTERN, r"\1")
        return set_null(strings, pc.is_in(pc.utf8_lower(strings), _NUMERIC_MISSING_ARRAY))

    @lazy_property
    def parsed_numbers(self) -> ParsedNumbers:
        """The values parsed as numbers; a timedelta becomes a number of hours, as its text does."""
        if self.series.dtype.kind in "iufb":
            return ParsedNumbers(self.series.to_numpy(dtype=np.float64, na_value=np.nan))
        if self.series.dtype.kind == "m":
            hours = pd.to_timedelta(self.series.to_numpy()) / pd.Timedelta(hours=1)
            return ParsedNumbers(np.asarray(hours, dtype=np.float64), affixes=(HOURS,))
        if numbers := parse_plain_numbers(self.string_values, _NUMERIC_MISSING_ARRAY):
            return numbers
        return parse_numbers(self._cleaned_strings).take_rows(self.distinct_values.codes)

    @lazy_property
    def parsed_dates(self) -> ParsedDates:
        """The values parsed as dates."""
        if self.series.dtype.kind == "M":
            return ParsedDates.from_datetimes(self.series)
        if dates := parse_iso_dates(self.string_values):
            return dates
        return parse_dates(self._cleaned_strings).take_rows(self.distinct_values.codes)

    def find_unparsed_rows(self, values: FloatArray) -> BoolArray:
        """Return a mask of the rows that are NaN in ``values`` but not missing in the input."""
        mask = np.isnan(values)
        if self.series.dtype.kind in "Mm" or not mask.any():
            return np.zeros(len(values), dtype=bool)
        strings = pc.utf8_trim_whitespace(self.string_values.filter(mask).fill_null(""))
        mask[mask] = ~to_mask(pc.is_in(pc.utf8_lower(strings), _NUMERIC_MISSING_ARRAY))
        return mask


def find_numpy_number_columns(frame: pd.DataFrame) -> BoolArray:
    """Return a mask of the columns of ``frame`` that have a NumPy integer or float dtype."""
    return np.array([isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in frame.dtypes])
