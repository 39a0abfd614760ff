"""Predicates on rows of unparsed fields, shared by header and footer detection.

"Numeric" text here includes dates and times as well as numbers.
"""

import re
from collections.abc import Sequence
from itertools import islice, zip_longest

import pyarrow as pa

from covey.tables._typing import FloatArray
from covey.tables.columns.numbers import parse_numbers
from covey.tables.columns.raw_column import NUMERIC_MISSING_TOKENS

Row = Sequence[str]

MAX_INSPECTED_COLUMNS = 200
_NUMERIC_PATTERN = re.compile(
    r"[-+(]?(?:[$€£¥]|[A-Z]{3} )? ?-?[.,]?\d[\d\s.,:/'TZeE+-]*(?:[%$€£)]|[AP]M)?"
)


def count_non_blank(row: Row) -> int:
    """Return the number of fields of ``row`` that contain more than whitespace."""
    return sum(bool(field.strip()) for field in row)


def is_missing_text(field: str) -> bool:
    """Return whether ``field`` is blank or a missing-value token."""
    return field.strip().lower() in NUMERIC_MISSING_TOKENS


def is_numeric_text(field: str) -> bool:
    """Return whether ``field`` has the form of a number, a date or a time."""
    return bool(_NUMERIC_PATTERN.fullmatch(field.strip()))


def is_label_text(field: str) -> bool:
    """Return whether ``field`` is neither missing nor numeric."""
    return not is_missing_text(field) and not is_numeric_text(field)


def find_numeric_columns(rows: Sequence[Row]) -> list[int]:
    """Return the indices of the columns in which at least 80% of non-missing fields are numeric."""
    indices = []
    for index, column in enumerate(islice(zip_longest(*rows, fillvalue=""), MAX_INSPECTED_COLUMNS)):
        fields = [field for field in column if not is_missing_text(field)]
        if fields and sum(map(is_numeric_text, fields)) >= 0.8 * len(fields):
            indices.append(index)
    return indices


def parse_fields(fields: Sequence[str]) -> FloatArray:
    """Parse ``fields`` as numbers, with NaN where parsing fails."""
    strings = pa.array([field.strip() for field in fields], pa.large_string())
    return parse_numbers(strings).values


def format_count(count: int, noun: str) -> str:
    """Format ``count`` with the singular or plural of ``noun``: "1 row", "2 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
