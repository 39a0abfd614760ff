"""Detection of the titles, header, subheaders and data rows in a grid of fields."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile, zip_longest
from statistics import median_high

import numpy as np

from covey.tables._typing import IntArray
from covey.tables.files import row_utils
from covey.tables.files.row_utils import Row, count_non_blank, is_label_text, is_numeric_text
from covey.tables.names import deduplicate_names

HEAD_ROW_COUNT = 120  # rows that layout detection inspects
_MAX_SUBHEADERS = 3  # Survey tools write rows of questions and import keys, pandas one per level.
_MIN_LEVEL_SAMPLE = 20  # rows that are needed to establish the levels of a column
_TYPE_PATTERN = re.compile(r"(?i)continuous|c|numeric|number|real|double|(float|int(eger)?)\d*")


@dataclass(frozen=True)
class TableLayout:
    """The position of a table within a file.

    Attributes
    ----------
    data_start : int
        The index of the first data row.
    header : tuple of str, or None
        The column names, or None if the file has no header.
    header_rows : tuple of tuple of str
        The rows that ``header`` combines, and the subheaders.
    title_indices : tuple of int
        The indices of the non-blank rows above the header.
    subheader_indices : tuple of int
        The indices of the rows of units or descriptions below the header.
    """

    data_start: int
    header: tuple[str, ...] | None
    header_rows: tuple[tuple[str, ...], ...] = ()
    title_indices: tuple[int, ...] = ()
    subheader_indices: tuple[int, ...] = ()

    def build_names(self, column_count: int) -> tuple[tuple[str, ...], list[str]]:
        """Return the header to write back, and a unique non-blank name for each column."""
        header = (*(self.header or ()), *[""] * column_count)[:column_count]
        names = [name if name.strip() else f"column_{i}" for i, name in enumerate(header, 1)]
        names = [str(name) for name in deduplicate_names(names)]
        return (header if self.header else tuple(names)), names

    def get_excluded_lines(self, line_numbers: IntArray) -> dict[str, list[int]]:
        """Return the ``line_numbers`` of the titles and subheaders, by reason."""
        indices = {"title": self.title_indices, "subheader": self.subheader_indices}
        return {key: line_numbers[list(value)].tolist() for key, value in indices.items() if value}

    def format_notes(self) -> list[str]:
        """Return a sentence if the header is absent or has several rows."""
        if self.header is None:
            return ["The first row is data, so the columns are named column_1, column_2..."]
        row_count = len(self.header_rows) - len(self.subheader_indices)
        return [f"The column names combine {row_count} header rows."] if row_count > 1 else []


def detect_layout(head_rows: Sequence[Row], header_row_count: int | None) -> TableLayout | None:
    """Detect the layout from the first rows of a file; return None if all of them are blank.

    If ``header_row_count`` is given, that many rows form the header and all later rows are data.
    """
    indices = [index for index, row in enumerate(head_rows) if any(map(str.strip, row))]
    if not indices:
        return None
    rows = [head_rows[index] for index in indices]
    detector = _HeaderDetector(rows, [end - start > 1 for start, end in pairwise(indices)])
    first = main_index = detector.count_preamble_rows() or detector.count_title_rows()
    if header_row_count == 0 or (header_row_count is None and detector.is_data_row(first)):
        return TableLayout(indices[first], None, title_indices=tuple(indices[:first]))
    if header_row_count is None:
        first, last, end = detector.find_header_range(first)
    else:
        last = end = min(max(first, header_row_count - 1), len(rows) - 1)
        first = max(0, last + 1 - header_row_count)
        while first < last and count_non_blank(rows[first][1:]) == 0 < len(rows[last]) - 1:
            first += 1  # A title names no column.
    header = _combine_rows(rows[first : last + 1])
    names = [name for name in rows[last] if name.strip()]
    if header_row_count is None and last == main_index and len(set(names)) == len(names):
        # Distinct names need no headings; the rows above only name the remaining columns.
        pairs = zip_longest(rows[last], header, fillvalue="")
        header = tuple(name if name.strip() else combined for name, combined in pairs)
    return TableLayout(
        indices[end] + 1,
        header,
        tuple(map(tuple, rows[first : end + 1])),
        tuple(indices[:first]),
        tuple(indices[last + 1 : end + 1]),
    )


def _combine_rows(rows: Sequence[Row]) -> tuple[str, ...]:
    """Join header ``rows`` by column. A heading spans the blank fields to its right."""
    if len(rows) == 1:
        return tuple(rows[0])
    names, headings = [], [""] * len(rows)
    for column in zip_longest(*rows, fillvalue=""):
        fields = [field.strip() for field in column]
        levels = [level for level, field in enumerate(fields) if field]
        if levels:  # A new heading ends those below it.
            headings[levels[0] :] = fields[levels[0] :]
        names.append(" ".join(dict.fromkeys(filter(None, headings))) if levels else "")
    return tuple(names)


def _count_distinct_names(rows: Sequence[Row]) -> int:
    return len({name.strip() for name in _combine_rows(rows)} - {""})


class _HeaderDetector:
    """Classifies the first rows of a file, using their second half as a sample of data rows.

    Parameters
    ----------
    rows : list of Row
        The first non-blank rows.
    precedes_blank : list of bool
        For each row but the last, whether a blank row follows it in the file.
    """

    def __init__(self, rows: list[Row], precedes_blank: list[bool]) -> None:
        self.rows, self.precedes_blank = rows, [*precedes_blank, False]
        comment_count = len(list(takewhile(lambda row: row[0].startswith("#"), rows)))
        # If nearly all rows start with "#", they are data with row names such as "#1".
        self.comment_count = comment_count if comment_count < len(rows) - 1 else 0
        middle_index = (self.comment_count + len(rows)) // 2
        self.candidate_indices = range(min(middle_index + 1, len(rows) - 1))
        self.data_sample = rows[middle_index:][:15]
        self.numeric_columns = row_utils.find_numeric_columns(self.data_sample)
        self.median_field_count = median_high(map(count_non_blank, self.data_sample))

    def _select_numbers(self, row: Row) -> list[str]:
        """Return the numeric fields that ``row`` has in the numeric columns."""
        return [row[i] for i in self.numeric_columns if i < len(row) and is_numeric_text(row[i])]

    def _count_labels(self, row: Row) -> int:
        """Return the number of non-numeric fields that ``row`` has in the numeric columns."""
        return sum(is_label_text(row[index]) for index in self.numeric_columns if index < len(row))

    def count_preamble_rows(self) -> int:
        """Return the index of a header that a blank row separates from the rows above, or 0."""
        numeric_count = len(self.numeric_columns)
        for index in self.candidate_indices[1:]:
            row, rows_above = self.rows[index], self.rows[:index]
            follows_blank, precedes_blank = self.precedes_blank[index - 1 : index + 1]
            if not follows_blank or precedes_blank or row in rows_above:
                continue
            if numeric_count:
                counts = [len(self._select_numbers(other)) for other in rows_above]
                if counts.count(numeric_count) < 3 and self._count_labels(row) == numeric_count:
                    return index
            elif max(map(count_non_blank, rows_above)) < count_non_blank(row):
                return index
        return 0

    def count_title_rows(self) -> int:
        """Return the index of the first row that is not a title, or 0 if there is none."""
        return next((index for index in self.candidate_indices if not self._is_title(index)), 0)

    def _is_title(self, index: int) -> bool:
        row, next_row = self.rows[index : index + 2]
        if index < self.comment_count and len(row) != len(self.data_sample[0]):
            return True
        field_count = count_non_blank(row)
        numbers, next_numbers = self._select_numbers(row), self._select_numbers(next_row)
        if field_count >= max(self.median_field_count, 2) or len(numbers) > 1:
            return count_non_blank(next_row) > 2 * field_count and not next_numbers
        # A header may also have blank fields, but a data row directly follows it.
        if self.numeric_columns:
            return not next_numbers or bool(numbers) or _is_integer_sequence(next_numbers)
        # `row` is non-blank, so this test requires a median_field_count of at least 2.
        is_sparse = field_count <= self.median_field_count / 2
        return is_sparse and (self.precedes_blank[index] or row[0].strip() != "")

    def is_data_row(self, index: int) -> bool:
        """Return whether the row at ``index`` is data, so that the table has no header."""
        row, rows_below = self.rows[index], self.rows[index + 1 :]
        numbers = self._select_numbers(row)
        if not numbers or self._count_labels(row) or list(row[:3]) == list("012"):
            return False
        for column, field in enumerate(row[:20]):
            if field.strip() and column not in self.numeric_columns:
                levels = Counter(other[column] for other in rows_below if column < len(other))
                if field not in levels and min(levels.values(), default=0) > 2:
                    return False  # A value that is not a level of its column is its name.
        return not _are_numeric_names(numbers, list(map(self._select_numbers, rows_below[:3])))

    def find_header_range(self, index: int) -> tuple[int, int, int]:
        """Return the first and last rows of names around ``index``, and the last subheader.

        An adjacent row contributes to the names if it makes more of them distinct.
        """
        first = last = end = index
        while end - index < _MAX_SUBHEADERS and self._is_subheader(end + 1, end > index):
            end += 1
        for candidate in range(index + 1, end + 1):
            if self._adds_names(first, last, first, candidate):
                last = candidate
        while first > self.comment_count and not self.precedes_blank[first - 1]:
            row = self.rows[first - 1]
            is_title = count_non_blank(row) < 2 or len(row) < len(self.rows[index]) / 2
            if is_title or not self._adds_names(first, last, first - 1, last):
                break
            first -= 1
        if last == end > first and self._has_index_names(end + 1):
            last = end = end + 1
        return first, last, end

    def _adds_names(self, first: int, last: int, new_first: int, new_last: int) -> bool:
        old_count = _count_distinct_names(self.rows[first : last + 1])
        return _count_distinct_names(self.rows[new_first : new_last + 1]) > old_count

    def _has_index_names(self, index: int) -> bool:
        """Return whether only the first field of a row is filled, as below a pandas MultiIndex."""
        row, *rows_below = self.rows[index:] or [()]
        if not rows_below or count_non_blank(row[1:]) or not is_label_text(row[0]):
            return False
        return all(count_non_blank(other) > 1 and other[0] != row[0] for other in rows_below)

    def _is_subheader(self, index: int, follows_subheader: bool) -> bool:
        """Return whether no field of the row at ``index`` fits the type of its column."""
        if len(self.rows) < index + 3:
            return False
        row, *rows_below = self.rows[index:]
        fields = {i: text for i, text in enumerate(row) if not row_utils.is_missing_text(text)}
        # A row of dashes underlines the header, or states that no column has a unit.
        fields = fields or {i: text for i, text in enumerate(row) if text.strip().startswith("-")}
        labels = [field for column, field in fields.items() if column in self.numeric_columns]
        if any(re.match(r"\W*\d", label) and "/" not in label for label in labels):
            return False
        if any(map(is_numeric_text, fields.values())):
            return False
        # A repeated header may bring its subheaders along.
        rows_below = [other for other in rows_below if other != row or other == rows_below[0]]
        if any(other[i : i + 1] == row[i : i + 1] for other in rows_below for i in fields):
            return False
        if labels and (len(fields) == len(labels) or len(set(labels)) > 1):
            return True
        if labels:  # The same word in every numeric column may be an answer, such as "refused".
            return bool(_TYPE_PATTERN.fullmatch(labels[0].strip()))
        if row in self.rows[index + 1 :]:
            return False
        level_count = sum(_has_fixed_levels(rows_below, column) for column in list(fields)[:20])
        if follows_subheader:
            return level_count == len(fields) > 0
        return level_count >= 3 or (level_count >= 2 and len(set(fields.values())) == 1)


def _has_fixed_levels(rows: Sequence[Row], column: int) -> bool:
    """Return whether the values of ``column`` repeat so often that a new one is improbable."""
    counts = Counter(row[column] for row in rows if column < len(row) and row[column].strip())
    singleton_count = list(counts.values()).count(1)
    return counts.total() >= max(_MIN_LEVEL_SAMPLE, 50 * singleton_count)


def _is_integer_sequence(fields: Row) -> bool:
    """Return whether ``fields`` are years or evenly spaced integers, such as 0, 1, 2."""
    if not all(field.strip().isdecimal() for field in fields):
        return False
    values = [int(field.strip()[:18]) for field in fields]
    steps = {end - start for start, end in pairwise(values)}
    are_years = bool(values) and all(1900 <= value <= 2100 for value in values)
    are_evenly_spaced = len(steps) == 1 and (len(values) > 2 or values == [0, 1])
    return 0 not in steps and (are_years or are_evenly_spaced)


def _are_numeric_names(numbers: Row, rows_below: Sequence[Row]) -> bool:
    """Return whether ``numbers`` are column names, such as years, dates or doses.

    They are names if they follow a pattern that ``rows_below`` do not all follow.
    """

    def is_increasing(fields: Row) -> bool:
        return len(fields) >= 6 and bool((np.diff(row_utils.parse_fields(fields)) > 0).all())

    def are_dates(fields: Row) -> bool:
        return all(re.match(r"\d+[-/]\d", field) for field in fields)

    return list(numbers) == ["0"] or any(
        predicate(numbers) and not (rows_below and all(map(predicate, rows_below)))
        for predicate in (_is_integer_sequence, is_increasing, are_dates)
    )
