"""Selection of the rows below the header that are not data, from evidence in the whole table."""

import math
import re
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covey.tables._typing import BoolArray, FloatArray, IntArray
from covey.tables.files import row_utils
from covey.tables.files.footnotes import MAX_FOOTER_ROWS, count_footnotes
from covey.tables.files.layout import TableLayout
from covey.tables.files.row_utils import Row
from covey.tables.files.totals import STATISTIC_NAMES, NumericRows, find_totals, is_sum_of
from covey.tables.limits import MAX_SUBTOTAL_ROWS
from covey.tables.text import concat_bytes, match_regex, set_null, to_floats, to_mask

_TAIL_ROW_COUNT = 3 * MAX_FOOTER_ROWS
_MAX_LABEL_COLUMNS = 3
_MAX_GROUP_TOTALS = 100
_SUM_WORDS = (
    "total|sum|gesamt|ergebnis|result|overall|average|mean|avg|mittel|moyenne|promedio"
    "|合計|合计|小計|小计|总计|итого|всего"
)
# A word only lowers the evidence that a row needs; it never excludes the row.
_STEM_PATTERN = "(?i)" + "|".join([_SUM_WORDS, *STATISTIC_NAMES])
_LABEL_PATTERN = (
    rf"(?i)(^|[^\pL])(sub|zwischen|ins)?({_SUM_WORDS})(s|e|me|summe|ergebnis|wert)?($|[^\pL])"
    rf"|^\s*({'|'.join(STATISTIC_NAMES)})(imum)?\W*$"
)
_GROUP_LABEL_PATTERN = re.compile(rf"(?i)^(?:sub)?(?:{_SUM_WORDS}):? | (?:sub)?(?:{_SUM_WORDS})$")
_FLOAT_PATTERN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_SYMBOLS = " \u00a0$€£¥%)ABCDEFGHIJKLMNOPQRSTUVWXYZ"
_REASON_TEXTS = {
    "title": "above the header",
    "subheader": "of units or descriptions below the header",
    "repeated_header": "with a copy of the header",
    "total": "of totals, equal to the sums or statistics of other rows",
    "footnote": "of remarks below the table",
}


def format_exclusion_notes(excluded_lines: Mapping[str, Sequence[int]], noun: str) -> list[str]:
    """Return one sentence per reason, which lists the first line numbers as ``noun``s."""
    notes = []
    for reason, lines in excluded_lines.items():
        numbers = ", ".join(map(str, lines[:10])) + (", ..." if len(lines) > 10 else "")
        count_text = row_utils.format_count(len(lines), "row")
        location = f"{noun}{'s' * (len(lines) > 1)} {numbers}"
        notes.append(f"Left out {count_text} {_REASON_TEXTS[reason]} ({location}).")
    return notes


class _NumberColumn(NamedTuple):
    index_in_row: int
    has_decimal_comma: bool
    is_plain: bool
    resolution: float
    distinct_count: int


class RowFilter:
    """Collects evidence block by block, so that the result does not depend on block boundaries.

    Parameters
    ----------
    layout : TableLayout
        The layout, whose header rows may be repeated among the data.
    head_rows : list of Row
        The first rows below the header, which determine the types of the columns.
    prefers_comma : bool
        Whether the comma in "1,234" is a decimal mark.
    is_small : bool
        Whether the table is small enough to check the sums of 16 columns instead of 3.
    """

    def __init__(
        self, layout: TableLayout, head_rows: Sequence[Row], prefers_comma: bool, is_small: bool
    ) -> None:
        self._header_rows = list(dict.fromkeys(filter(None, [layout.header, *layout.header_rows])))
        self._sample = [
            row[: row_utils.MAX_INSPECTED_COLUMNS]
            for row in head_rows
            if any(map(str.strip, row)) and tuple(row) not in self._header_rows
        ]
        # In a short table, the sample includes the footnotes.
        typed_rows = self._sample[: max(2, 2 * len(self._sample) // 3)]
        self._numeric_indices = row_utils.find_numeric_columns(typed_rows)
        profiles = (
            _profile_column(typed_rows, i, prefers_comma) for i in self._numeric_indices[:32]
        )
        # Sums are most likely, and most informative, in columns of many distinct fractions.
        self._columns = sorted(
            filter(None, profiles),
            key=lambda column: (
                not column.is_plain,
                column.resolution >= 1,
                -column.distinct_count,
            ),
        )[: 16 if is_small else 3]
        used = sorted({i for row in typed_rows for i, field in enumerate(row) if field.strip()})
        text_indices = [index for index in used[1:] if index not in self._numeric_indices]
        self._label_indices = sorted({0, *used[:1], *text_indices[:_MAX_LABEL_COLUMNS]})
        self.row_count = 0
        self._ignored: list[IntArray] = []  # the indices of blank rows and repeated headers
        self._header_lines: list[int] = []
        self._blocks: list[tuple[FloatArray, IntArray, IntArray]] = []  # values, indices, lines
        self._labels: dict[int, tuple[int, str]] = {}  # column and text, by row index
        self._tail: deque[tuple[Row, int, int]] = deque(maxlen=_TAIL_ROW_COUNT)

    def add_rows(self, table: pa.Table, line_numbers: IntArray) -> None:
        """Record the evidence in the next block of string columns."""
        indices = np.arange(self.row_count, self.row_count + len(table))
        self.row_count += len(table)
        columns = table.columns
        is_blank, *header_masks = _match_rows(columns, [(), *self._header_rows])
        is_header = np.any(header_masks, axis=0) & ~is_blank if header_masks else is_blank & False
        self._header_lines += line_numbers[is_header].tolist()
        columns = columns[: row_utils.MAX_INSPECTED_COLUMNS]
        if (is_ignored := is_blank | is_header).any():
            self._ignored.append(indices[is_ignored])
            columns = [column.filter(~is_ignored) for column in columns]
            indices, line_numbers = indices[~is_ignored], line_numbers[~is_ignored]
        tail = slice(max(0, len(indices) - _TAIL_ROW_COUNT), None)
        tail_rows = zip(*(column[tail].to_pylist() for column in columns), strict=True)
        self._tail += zip(
            tail_rows, indices[tail].tolist(), line_numbers[tail].tolist(), strict=True
        )
        if not self._columns or not len(indices):
            return
        if self.row_count > MAX_SUBTOTAL_ROWS:
            self._collapse_blocks()
        values = np.array([_parse_floats(columns[c.index_in_row], c) for c in self._columns])
        self._blocks.append((values, indices, line_numbers))
        for index in self._label_indices:
            if index < len(columns) and len(found := _find_labels(columns[index])):
                texts = ((index, text) for text in columns[index].take(found).to_pylist())
                self._labels.update(zip(indices[found].tolist(), texts, strict=True))

    def _collapse_blocks(self) -> None:
        """Bound the memory by merging the earlier rows, which leaves only grand totals provable."""
        if len(self._blocks) > 1:
            sums = sum(
                np.nansum(values, axis=1, keepdims=True) for values, _, _ in self._blocks[:-1]
            )
            self._blocks[:-1] = [(np.asarray(sums), np.array([-1]), np.array([-1]))]
            first_index = self._blocks[-1][1][0]
            self._labels = {i: label for i, label in self._labels.items() if i >= first_index}

    def find_exclusions(
        self, iterate_tables: Callable[[], Iterable[pa.Table]]
    ) -> tuple[IntArray, dict[str, list[int]]]:
        """Return the sorted indices of the rows to exclude, and their line numbers by reason.

        ``iterate_tables`` must yield the blocks again. It is called only to sum a group of rows.
        """
        tail = list(self._tail)
        footnotes = self._pop_footnotes(tail)
        total_indices, total_lines = self._find_totals(tail, iterate_tables)
        if total_indices:  # Remarks may also precede the totals.
            tail = [item for item in tail if item[1] not in total_indices[-_TAIL_ROW_COUNT:]]
            footnotes = self._pop_footnotes(tail) + footnotes
        indices = np.array(total_indices + [index for _, index, _ in footnotes], dtype=np.int64)
        lines = {
            "repeated_header": self._header_lines,
            "total": total_lines,
            "footnote": [line for _, _, line in footnotes],
        }
        excluded = np.unique(np.concatenate([indices, *self._ignored]))
        return excluded, {reason: numbers for reason, numbers in lines.items() if numbers}

    def _pop_footnotes(self, tail: list[tuple[Row, int, int]]) -> list[tuple[Row, int, int]]:
        """Remove the trailing remarks from ``tail``, and return them."""
        if not tail:
            return []
        ignored = np.concatenate([[], *self._ignored])
        follows_gap = np.isin([index - 1 for _, index, _ in tail], ignored)
        if follows_gap.mean() > 0.3 and follows_gap.sum() > 3:  # Blank rows are only spacing.
            follows_gap[:] = False
        follows_gap[:-MAX_FOOTER_ROWS] = False
        rows, gaps = [row for row, _, _ in tail], np.logical_or.accumulate(follows_gap).tolist()
        end = len(tail) - count_footnotes(rows, gaps, self._sample, self._numeric_indices)
        footnotes, tail[end:] = tail[end:], []
        return footnotes

    def _find_totals(
        self, tail: list[tuple[Row, int, int]], iterate_tables: Callable[[], Iterable[pa.Table]]
    ) -> tuple[list[int], list[int]]:
        """Return the indices and line numbers of the totals up to the last row of ``tail``."""
        if not self._blocks or not tail:
            return [], []
        values, indices, lines = (np.hstack(parts) for parts in zip(*self._blocks, strict=True))
        self._blocks = []
        end = np.searchsorted(indices, tail[-1][1], side="right")
        values, indices = values.T[:end], indices[:end]
        labelled = sorted(index for index in self._labels if index <= tail[-1][1])
        positions = np.searchsorted(indices, labelled).tolist()
        labels = dict(zip(positions, map(self._labels.__getitem__, labelled), strict=True))
        ids = {label: index for index, label in enumerate(set(labels.values()))}
        label_ids = np.full(len(indices), -1)
        label_ids[positions] = [ids[label] for label in labels.values()]
        rows = NumericRows(values, np.array([c.resolution for c in self._columns]), label_ids)
        names = {position: _find_statistic_name(text) for position, (_, text) in labels.items()}
        found = set(find_totals(rows, {key: name for key, name in names.items() if name}).tolist())
        remaining = {key: label for key, label in labels.items() if key not in found}
        if len(remaining) <= _MAX_GROUP_TOTALS:
            found |= _find_group_totals(rows, remaining, indices, iterate_tables)
        # A label in a column of numbers does not fit that column, whatever the row's values are.
        if remaining.get(end - 1, (None,))[0] in self._numeric_indices:
            found.add(int(end) - 1)
        positions = sorted(position for position in found if indices[position] >= 0)
        return indices[positions].tolist(), lines[positions].tolist()


def _find_statistic_name(label: str) -> str | None:
    name = label.strip(" .:").lower().removesuffix("imum")
    return name if name in STATISTIC_NAMES else None


def _find_group_totals(
    rows: NumericRows,
    labels: Mapping[int, tuple[int, str]],
    indices: IntArray,
    iterate_tables: Callable[[], Iterable[pa.Table]],
) -> set[int]:
    """Find rows such as "North Total" that sum the earlier "North" rows, wherever those are."""
    groups = {
        position: (column, group)
        for position, (column, text) in labels.items()
        if (group := _GROUP_LABEL_PATTERN.sub("", text)) != text
    }
    found = set()
    for column in {column for column, _ in groups.values()}:
        names = list({group for other, group in groups.values() if other == column})
        value_set = pa.array(names, pa.string())
        blocks = (pc.index_in(table.column(column), value_set) for table in iterate_tables())
        codes = np.concatenate([block.fill_null(-1).to_numpy() for block in blocks])[indices]
        for position, (other, group) in groups.items():
            if other == column:
                covered = rows.values[:position][codes[:position] == names.index(group)]
                if is_sum_of(rows.values[position], covered, rows.resolutions):
                    found.add(position)
    # The label is a category if most of its rows are not totals.
    return {
        position
        for position in found
        if all(other in found for other in groups if groups[other] == groups[position])
    }


def _match_rows(columns: Sequence[pa.ChunkedArray], patterns: Sequence[Row]) -> list[BoolArray]:
    """Return a mask of the rows that equal each of ``patterns``, apart from outer whitespace."""
    masks = []
    first_column = pc.utf8_trim_whitespace(columns[0])
    for pattern in patterns:
        names = [name.strip() for name in pattern]
        is_valid = not names or (len(columns) > 1 and any(map(row_utils.is_label_text, names)))
        mask = to_mask(pc.equal(first_column, names[0] if names else "")) & is_valid
        for index in range(1, len(columns)):
            if not mask.any():
                break
            fields = pc.utf8_trim_whitespace(columns[index].filter(mask))
            mask[mask] = to_mask(pc.equal(fields, names[index] if index < len(names) else ""))
        masks.append(mask)
    return masks


def _find_labels(column: pa.ChunkedArray) -> IntArray:
    """Return the indices of the fields that contain a word such as "total"."""
    buffers = (np.frombuffer(chunk.buffers()[2] or b"", np.uint8) for chunk in column.chunks)
    if all(buffer.max(initial=0) < ord("A") for buffer in buffers):  # There are no letters.
        return np.zeros(0, dtype=np.int64)
    strings = column.combine_chunks().cast(pa.large_string())
    # One search of the concatenated fields is several times faster than a search of each.
    if not match_regex(pa.array([concat_bytes(strings)], pa.large_string()), _STEM_PATTERN)[0]:
        return np.zeros(0, dtype=np.int64)
    return np.flatnonzero(match_regex(strings, _LABEL_PATTERN))


def _profile_column(rows: Sequence[Row], index: int, prefers_comma: bool) -> _NumberColumn | None:
    """Determine the number format of a column; return None if it has dates or no numbers."""
    fields = [row[index] for row in rows if index < len(row)]
    text = "\n".join(fields)
    comma_count, point_count = (
        len(re.findall(rf"[{m}](\d\d?|\d{{4,}})\b(?![.,]\d)", text)) for m in ",."
    )
    has_comma = comma_count > point_count or (comma_count == point_count and prefers_comma)
    is_plain = not re.search(r"[^-\d.,\n]", text)
    column = _NumberColumn(index, has_comma, is_plain, 1, len(set(fields)))
    if re.search(r"\d([-/.])\d\d?\1\d", text):
        return None
    values = _parse_floats(pa.array(fields, pa.string()), column)
    if not len(values := values[np.isfinite(values)]):
        return None
    divisor = math.gcd(*(round(value * 1e8) for value in np.clip(values, -1e200, 1e200).tolist()))
    if np.abs(values).max() > 1e7:  # The products above exceed the precision of a float.
        divisor = 10**8 if (values % 1 == 0).all() else 10**6
    return column._replace(resolution=(divisor or 1) / 1e8)


def _parse_floats(strings: pa.Array, column: _NumberColumn) -> FloatArray:
    """Parse ``strings`` in the format of ``column``, with NaN for any other text.

    The column parser accepts more formats, but is an order of magnitude slower.
    """
    if isinstance(strings, pa.ChunkedArray):
        strings = strings.chunk(0) if strings.num_chunks == 1 else strings.combine_chunks()
    if column.is_plain and not column.has_decimal_comma:
        try:
            return _remove_infinities(to_floats(strings))
        except pa.ArrowInvalid:
            pass  # Some field is empty, or has a thousands separator.
    data = bytes(strings.buffers()[2] or b"")
    replacements = dict.fromkeys(" '$€£\u00a0\u202f", "") | {"(": "-", "\u2212": "-"}
    replacements |= {".": "", ",": "."} if column.has_decimal_comma else {",": ""}
    for old, new in replacements.items():
        if old.encode() in data:
            strings = pc.replace_substring(strings, old, new)
    if not column.is_plain:
        strings = pc.utf8_trim(strings, _SYMBOLS)
    strings = set_null(strings, pc.equal(strings, ""))
    try:
        return _remove_infinities(to_floats(strings))
    except pa.ArrowInvalid:
        is_text = pc.invert(pc.match_substring_regex(strings, _FLOAT_PATTERN))
        return _remove_infinities(to_floats(set_null(strings, is_text)))


def _remove_infinities(values: FloatArray) -> FloatArray:
    values[np.isinf(values)] = np.nan
    return values
