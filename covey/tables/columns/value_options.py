"""The options that determine how values are parsed, which a DataFrame carries in its ``attrs``."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

import pandas as pd

from covey._utils.validation import as_list
from covey.errors import InputError
from covey.tables.text import match_regex, to_string_array

# The key in DataFrame.attrs of a dict with the given options and the detected delimiter.
READ_OPTIONS_KEY = "covey.read_options"
MissingTokens = str | float | Sequence[str | float] | None


class ValueOptions(NamedTuple):
    """What is known about the format of a table; ``infer_schema`` documents the first three.

    Attributes
    ----------
    delimiter : str, optional
        The field separator of the source file, which is evidence of its locale.
    """

    decimal: str | None = None
    date_order: str | None = None
    na: Sequence[str] = ()
    delimiter: str | None = None

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        """Return the options that ``read_table`` or ``declare_formats`` attached to ``frame``."""
        options = frame.attrs.get(READ_OPTIONS_KEY, {})
        return cls(**{name: options[name] for name in cls._fields if name in options})


def declare_formats(
    frame: pd.DataFrame,
    *,
    decimal: str | None = None,
    date_order: str | None = None,
    na: MissingTokens = None,
) -> pd.DataFrame:
    """Attach parsing options to a table, for every function that later fits or predicts it.

    Parameters
    ----------
    frame : pandas.DataFrame
        The table. It is not modified.
    decimal, date_order, na : optional
        As for ``infer_schema``. Each replaces the value that ``frame`` already carries.

    Returns
    -------
    pandas.DataFrame
        A shallow copy of ``frame`` with the options in its ``attrs``, or ``frame`` if none is set.
    """
    check_formats(decimal, date_order)
    options = ValueOptions(decimal, date_order, normalize_tokens(na))._asdict()
    if declared := {name: value for name, value in options.items() if value}:
        frame = frame.copy(deep=False)
        frame.attrs = {
            **frame.attrs,
            READ_OPTIONS_KEY: frame.attrs.get(READ_OPTIONS_KEY, {}) | declared,
        }
    return frame


def check_formats(decimal: str | None, date_order: str | None) -> None:
    """Raise ``InputError`` if ``decimal`` or ``date_order`` is neither valid nor None."""
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal is {decimal!r}: give '.' or ','.")
    if date_order not in (None, "dmy", "mdy", "ymd"):
        raise InputError(f"date_order is {date_order!r}: give dmy, mdy or ymd.")


def normalize_tokens(na: MissingTokens) -> tuple[str, ...]:
    """Convert the option ``na`` to a tuple of trimmed strings."""
    return tuple(str(token).strip() for token in as_list(na))


def mask_missing_tokens(frame: pd.DataFrame, tokens: Sequence[str]) -> pd.DataFrame:
    """Return ``frame`` with each value that equals one of ``tokens`` set to missing."""
    if not tokens:
        return frame
    pattern = rf"^\s*({'|'.join(map(_make_token_pattern, tokens))})\s*$"
    masked = frame.copy(deep=False)
    for index, (_, series) in enumerate(frame.items()):
        if (is_token := match_regex(to_string_array(series), pattern)).any():
            masked.isetitem(index, series.mask(is_token).array)
    return masked


def _make_token_pattern(token: str) -> str:
    """Return a regex for ``token``; "99" also matches "99.0", but not "99,000"."""
    match = re.fullmatch(r"(-?\d+)(?:[.,](?!\d{3}$)(\d*?)0*)?", token)
    if not match:
        return "".join(f"\\x{{{ord(character):x}}}" for character in token)
    if match[2]:
        return f"{match[1]}[.,]{match[2]}0*"
    return match[1] + (r"([.,]0+)?" if token.startswith("-") else r"([.,](00?|0{4,}))?")
