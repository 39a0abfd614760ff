"""Detection of the trailing rows that do not fit the types of the columns."""

import re
from collections.abc import Sequence
from statistics import median_high

from covey.tables.files.row_utils import Row, count_non_blank, is_label_text, is_numeric_text

MAX_FOOTER_ROWS = 40
_DIGITS_PATTERN = re.compile(r"\d+")
_DATE_PATTERN = re.compile(r"\d+([-/.])\d+\1\d|\d:\d\d")
# The syntax of a remark: a comment marker, "Source: ...", "(12 rows)", or only punctuation.
_REMARK_PATTERN = re.compile(r"[#*©†(\[]|[^:]{2,30}: \S|\W+$|\d+ (rows?|records?)\b")


def count_footnotes(
    rows: Sequence[Row], follows_gap: Sequence[bool], sample: Sequence[Row], numeric: list[int]
) -> int:
    """Return how many of the last non-blank ``rows`` are remarks.

    Parameters
    ----------
    rows : sequence of Row
        The last rows of the table.
    follows_gap : sequence of bool
        For each row, whether it is below a blank row that separates it from the data.
    sample : sequence of Row
        The first rows of the table.
    numeric : list of int
        The indices of the columns of numbers or dates.
    """
    count = 0
    for index in range(len(rows) - 1, max(1, len(rows) - 1 - MAX_FOOTER_ROWS), -1):
        reference = [*sample[: max(1, len(sample) // 2)], *rows[: max(1, index // 2)]]
        if _is_remark(rows[index], follows_gap[index], reference, numeric):
            count = len(rows) - index
        elif not _may_continue_remark(rows[index], reference, numeric):
            break
    return count


def _may_continue_remark(row: Row, reference: Sequence[Row], numeric: list[int]) -> bool:
    """Return whether ``row``, such as "Rows, 60", is not data if it follows a remark."""
    if not count_non_blank(row) <= min(2, min(map(count_non_blank, reference)) - 1):
        return False
    index, text = next(
        ((i, field.strip()) for i, field in enumerate(row) if field.strip()), (0, "")
    )
    return not _fits_column(text, _get_column(reference, index), index in numeric)


def _get_column(rows: Sequence[Row], index: int) -> list[str]:
    return [text for row in rows if index < len(row) and (text := row[index].strip())]


def _is_remark(row: Row, follows_gap: bool, reference: Sequence[Row], numeric: list[int]) -> bool:
    fields = {index: field.strip() for index, field in enumerate(row) if field.strip()}
    field_counts = list(map(count_non_blank, reference))
    if len(row) == 1:
        return bool(numeric and is_label_text(row[0]) and _REMARK_PATTERN.match(row[0]))
    if not fields or (len(fields) >= median_high(field_counts) and len(fields) > 2):
        return False
    columns = {index: _get_column(reference, index) for index in fields}
    if any(_fits_column(fields[i], columns[i], i in numeric) for i in fields):
        return False
    is_sparse = len(fields) < min(field_counts)
    if is_sparse and follows_gap:
        return True
    for index, text in fields.items():
        word_count = len(text.split())
        if index in numeric:
            is_misfit = word_count > 2 or (
                is_sparse and (len(fields) == 1 or is_numeric_text(text))
            )
        else:
            max_word_count = max((len(other.split()) for other in columns[index]), default=0)
            is_misfit = is_sparse and (
                word_count > max(3, max_word_count + 1)
                or bool(
                    _REMARK_PATTERN.match(text)
                    and not any(map(_REMARK_PATTERN.match, columns[index]))
                )
            )
        if is_misfit:
            return True
    return False


def _fits_column(text: str, column: list[str], is_numeric: bool) -> bool:
    """Return whether ``text`` has the type of ``column``, or is one of its levels."""
    if is_numeric and is_numeric_text(text):
        is_date = bool(_DATE_PATTERN.search(text))
        return any(bool(_DATE_PATTERN.search(other)) == is_date for other in column)
    shapes = {_DIGITS_PATTERN.sub("0", other) for other in column}  # "Site 7" fits "Site 12".
    return is_label_text(text) and _DIGITS_PATTERN.sub("0", text) in shapes
