"""Arithmetic proof that a row is a total, subtotal or mean of other rows.

The evidence for a match is measured in bits: a value that equals a sum to within ``resolution``
does so by chance with a probability of about ``resolution / abs(value)``. A row with a label such
as "Total" needs little evidence. Rows without one need more, and must partition the whole table.
"""

import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covey.tables._typing import BoolArray, FloatArray, IntArray

_MIN_LABELLED_BITS, _MIN_GROUP_BITS, _MIN_BITS, _MIN_MEAN_BITS = 2, 5, 10, 16
_MAX_STARTS = 500  # candidate first rows of the range that a total covers
_MAX_FAILURES = 200  # consecutive labelled rows that are not totals, after which the search stops
_MAX_GROUP_SIZE = 5000  # rows that an unlabelled group mean may cover
_MAX_LEVELS = 4
_MAX_WINDOW = 1 << 14
_RELATIVE_ERROR = 1e-9
_STATISTICS: dict[str, Callable[..., Any]] = {
    "min": np.nanmin,
    "max": np.nanmax,
    "median": np.nanmedian,
    "count": lambda values, axis: np.isfinite(values).sum(axis=axis),
    "std": lambda values, axis: np.nanstd(values, axis=axis, ddof=1),
}
STATISTIC_NAMES = tuple(_STATISTICS)


@dataclass(frozen=True)
class NumericRows:
    """Some numeric columns of a table.

    Attributes
    ----------
    values : ndarray of shape (rows, columns)
        NaN where a field is not a number.
    resolutions : ndarray of shape (columns,)
        The greatest common divisor of the values of each column.
    label_ids : ndarray of shape (rows,)
        An identifier of the row's label if that contains a word such as "total", and otherwise -1.
    """

    values: FloatArray
    resolutions: FloatArray
    label_ids: IntArray

    def select_rows(self, rows: IntArray | BoolArray | slice) -> "NumericRows":
        """Return the subset ``rows``."""
        return replace(self, values=self.values[rows], label_ids=self.label_ids[rows])


def find_totals(rows: NumericRows, statistics: Mapping[int, str]) -> IntArray:
    """Return the indices of the summary rows.

    ``statistics`` maps the index of each row with a label such as "Max" to that name.
    """
    is_total = np.zeros(len(rows.values), dtype=bool)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        is_total[_find_statistics(rows, statistics)] = True
        for _ in range(3):  # A grand total may be provable only without the subtotals.
            previous_count = is_total.sum()
            for find_rows in (
                _find_labelled_totals,
                _find_unlabelled_totals,
                _find_group_means,
                _find_mean,
            ):
                for step in (1, -1):  # A total either follows or precedes the rows that it covers.
                    remaining = rows.select_rows(~is_total) if is_total.any() else rows
                    if len(remaining.values) > 2 and (
                        found := find_rows(remaining.select_rows(slice(None, None, step)))
                    ):
                        is_total[np.flatnonzero(~is_total)[::step][found]] = True
            if is_total.sum() == previous_count:
                break
    return np.flatnonzero(is_total)


def is_sum_of(row: FloatArray, covered: FloatArray, resolutions: FloatArray) -> bool:
    """Return whether the labelled ``row`` has the column sums or means of the rows ``covered``."""
    if len(covered) < 2:
        return False
    sums, counts = np.nansum(covered, axis=0), np.isfinite(covered).sum(axis=0)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        is_novel, spreads = ~(covered == row).any(axis=0), np.nanstd(covered, axis=0)
        bits = _score_labelled_row(row, is_novel, sums[None], counts[None], resolutions, spreads)
    return bool(bits[0] >= _MIN_GROUP_BITS)


def _get_rounding_error(row: FloatArray) -> FloatArray:
    """Return half a unit in the last decimal place of each value of ``row``."""
    units = 10.0 ** -np.arange(12)[:, None]
    is_multiple = np.abs(row / units - np.round(row / units)) < 1e-6
    return np.asarray(0.51 * (units * is_multiple).max(axis=0) + _RELATIVE_ERROR * np.abs(row))


def _count_bits(values: FloatArray, errors: FloatArray, resolutions: FloatArray) -> FloatArray:
    return np.asarray(np.log2(np.fmax(np.abs(values) / np.fmax(resolutions, 2 * errors), 1)))


def _score_labelled_row(
    row: FloatArray,
    is_novel: BoolArray,
    sums: FloatArray,
    counts: FloatArray,
    resolutions: FloatArray,
    spreads: FloatArray,
) -> FloatArray:
    """Return the evidence for each candidate range, given its ``sums`` and value ``counts``.

    Only the values that no ordinary row has, ``is_novel``, are evidence. The result is -1 where
    ``row`` contradicts the range.
    """
    rounding, present_count = _get_rounding_error(row), np.isfinite(row).sum()
    sum_errors, mean_errors = np.abs(row - sums), np.abs(row - sums / counts)
    # The terms of a published sum are rounded, and some may be suppressed.
    term_rounding = np.fmin(np.fmin(resolutions, 1) * np.sqrt(counts), 0.02 * np.abs(row))
    is_sum = sum_errors <= np.fmax(rounding + term_rounding, 0.002 * np.abs(row) * (counts >= 10))
    is_mean = mean_errors <= rounding
    sum_bits = np.where(is_sum, _count_bits(row, sum_errors, resolutions), 0)
    mean_bits = np.where(is_mean, _count_bits(2 * spreads, mean_errors, 2 * rounding), 0)
    bits = (np.fmax(sum_bits, mean_bits) * is_novel).sum(axis=1)
    shares = (is_sum | is_mean).sum(axis=1) / present_count
    # Other columns of a total may hold ratios or weighted means.
    is_valid = (shares == 1) | ((shares >= 0.75) & (bits >= _MIN_LABELLED_BITS))
    min_bits = np.where(shares >= 0.5, _MIN_GROUP_BITS, _MIN_BITS)
    return np.where(is_valid | ((sum_bits * is_novel).sum(axis=1) >= min_bits), bits, -1)


def _find_labelled_totals(rows: NumericRows) -> list[int]:
    """Find the labelled rows that summarize a range of rows directly above them."""
    if not len(candidates := np.flatnonzero(rows.label_ids >= 0)):
        return []
    ordinary = rows.values[rows.label_ids < 0]
    is_novel = np.transpose(list(map(np.isin, rows.values[candidates].T, ordinary.T))) == 0
    spreads = np.nanstd(ordinary, axis=0)
    # The columns of `terms` are the values, and then 1 for each value that is present.
    terms = np.hstack([np.nan_to_num(rows.values), np.isfinite(rows.values)])
    prefix_sums = np.cumsum(terms, axis=0) - terms
    excluded = np.zeros(terms.shape[1])
    anchors = np.zeros((len(candidates) + 1, terms.shape[1]))  # the sums at each earlier total
    evidence: dict[int, float] = {}  # by row; 0 for a match that proves nothing by itself
    failure_count = last_index = 0
    for position, index in enumerate(candidates.tolist()):
        anchor_count, current = len(evidence) + 1, prefix_sums[index] - excluded
        other_starts = prefix_sums[max(last_index, index - _MAX_STARTS) : index] - excluded
        starts = [anchors[:1], anchors[max(1, anchor_count - _MAX_STARTS) : anchor_count]]
        if position and candidates[position - 1] == position - 1:  # below a leading grand total
            starts.append(prefix_sums[position : position + 1] - excluded)
        sums, counts = np.hsplit(current - np.vstack([*starts, other_starts]), 2)
        bits = _score_labelled_row(
            rows.values[index], is_novel[position], sums, counts, rows.resolutions, spreads
        )
        is_anchored = np.arange(len(bits)) < len(bits) - len(other_starts)
        row_counts = counts.max(axis=1)
        is_match = (bits >= np.where(is_anchored, 0, _MIN_BITS + 4)) & (row_counts > ~is_anchored)
        if is_match.any():
            evidence[index] = float((bits * (row_counts > 1))[is_match].max())
            anchors[anchor_count], excluded = current, excluded + terms[index]
            failure_count, last_index = 0, index + 1
        elif (failure_count := failure_count + 1) > _MAX_FAILURES:
            return []
    # A label that also occurs in ordinary rows is a category, and its matches are coincidences.
    label_counts = Counter(rows.label_ids[candidates].tolist())
    match_counts = Counter(rows.label_ids[list(evidence)].tolist())
    labels = {label for label, count in match_counts.items() if count >= 0.8 * label_counts[label]}
    found = [index for index in evidence if rows.label_ids[index] in labels]
    total_bits = sum(map(evidence.__getitem__, found))
    if total_bits >= max(_MIN_GROUP_BITS + 2 * np.log2(len(candidates)), len(found)):
        return found
    last = len(rows.values) - 1
    return [last] if last in found and evidence[last] >= _MIN_LABELLED_BITS else []


def _match_sums(
    values: FloatArray, sums: FloatArray, counts: FloatArray, resolutions: FloatArray
) -> tuple[BoolArray, FloatArray]:
    """Return which rows of ``values`` equal the rows of ``sums``, and the evidence by column."""
    errors = np.abs(values - sums)
    rounding = np.where(resolutions < 1, resolutions, 0) * np.sqrt(counts - 1)
    is_sum = errors <= rounding + _RELATIVE_ERROR * np.abs(values)
    is_mean = np.abs(values - sums / counts) <= resolutions / 2
    bits = np.where(is_sum, _count_bits(values, errors, resolutions), 0)
    shares = (is_sum | is_mean).sum(axis=1) / np.isfinite(values).sum(axis=1)
    # Other columns of a total may hold ratios, but the total of one row is a copy of it.
    is_partial = (shares >= 0.5) & (bits.sum(axis=1) >= _MIN_BITS) & (counts[:, 0] > 1)
    return ((shares == 1) | is_partial) & (is_sum & (values != 0)).any(axis=1), bits


def _find_next_sum(
    values: FloatArray, resolutions: FloatArray, limits: FloatArray, min_count: int
) -> tuple[int, FloatArray, float] | None:
    """Return the index, the sums and the evidence of the first row that sums all rows above it."""
    sums, start, window = np.zeros(values.shape[1]), 0, 64
    while start < len(values) and not (sums > limits).all():
        block = values[start : start + window].T  # Long rows make the operations below fast.
        terms = np.where(np.isnan(block), 0, block)
        totals = np.cumsum(terms, axis=1) + sums[:, None]
        tolerances = resolutions * np.sqrt(start + window) + _RELATIVE_ERROR * np.abs(totals).max(1)
        is_near = (np.abs(totals - 2 * block) <= tolerances[:, None]).any(axis=0)
        is_near[: max(0, min_count - start)] = False
        if len(offsets := np.flatnonzero(is_near)):
            prior_sums, counts = (
                (totals - terms).T[offsets],
                (start + offsets[:, None]).astype(np.float64),
            )
            is_match, bits = _match_sums(block.T[offsets], prior_sums, counts, resolutions)
            if is_match.any():
                index = start + int(offsets[best := is_match.argmax()])
                # A value that repeats one of its terms, among zeros, is no evidence.
                is_novel = ~(values[:index] == values[index]).any(axis=0)
                return index, prior_sums[best], float(bits[best] @ is_novel)
        sums, start, window = totals[:, -1], start + window, min(4 * window, _MAX_WINDOW)
    return None


def _find_unlabelled_totals(rows: NumericRows) -> list[int]:
    """Find rows that each sum all the rows since the previous one, up to the end of the table."""
    values = rows.values
    # No sum of non-negative values can match once it exceeds the column's maximum.
    limits = np.array(
        [np.nanmax(column) * 1.01 if np.nanmin(column) >= 0 else np.inf for column in values.T]
    )
    # A leading grand total is the sum of all the other rows, divided by the number of levels.
    levels = np.array([np.nansum(column[1:]) / column[0] for column in values.T])
    has_grand_total = np.isin(levels.round(2), (2, 3, 4)).sum() >= max(1, len(levels) / 2)
    first = max(int(has_grand_total), int(np.argmax(rows.label_ids < 0)))
    for start in sorted({0, first}):
        for min_count in (1, 2):
            found, bits, has_single = _follow_chain(values[start:], rows, limits, min_count)
            if found and len(values) > 3 and bits >= _MIN_LABELLED_BITS * len(found):
                is_complete = (rows.label_ids[start + found[-1] + 1 :] >= 0).all()
                if bits >= (_MIN_BITS if is_complete else 3 * _MIN_BITS) and (
                    is_complete or start + found[-1] > 0.8 * len(values)
                ):
                    return [start + index for index in found]
            if not has_single:
                break
    return []


def _follow_chain(
    values: FloatArray, rows: NumericRows, limits: FloatArray, min_count: int
) -> tuple[list[int], float, bool]:
    """Find consecutive ranges of at least ``min_count`` rows that each end in their sum.

    Returns the indices of the sums, their evidence, and whether a range has only one row.
    """
    found: list[int] = []
    anchors = [np.zeros(values.shape[1] + 1)]  # the column sums and the row count at each total
    total_bits, has_single, position = 0.0, False, 0
    while match := _find_next_sum(values[position:], rows.resolutions, limits, min_count):
        count, sums, bits = match
        position += count + 1
        has_single |= count == 1
        # Each possible length of the range is another chance of a coincidence.
        total_bits += max(0, bits - np.log2(count) * (position < len(values)))
        found.append(position - 1)
        anchors.append(anchors[-1] + np.append(sums, count))
        for _ in range(min(_MAX_LEVELS, len(values) - position)):  # Higher totals follow directly.
            starts = [0, *range(max(1, len(anchors) - _MAX_STARTS), len(anchors) - 1)]
            ranges = anchors[-1] - np.array([anchors[index] for index in starts])
            row = values[position : position + 1]
            if not _match_sums(row, ranges[:, :-1], ranges[:, -1:], rows.resolutions)[0].any():
                break
            found.append(position)
            position += 1
        if len(found) > 50 + total_bits:  # The matches are only repeated rows.
            return [], 0, has_single
    return found, total_bits, has_single


def _find_group_means(rows: NumericRows) -> list[int]:
    """Find rows that each average all the rows since the previous one, up to the last row."""
    found: list[int] = []
    bits, start = 0.0, int(np.argmax(rows.label_ids < 0))  # below a leading grand mean
    while start < len(rows.values):
        block = rows.values[start : start + _MAX_GROUP_SIZE]
        means = np.nancumsum(block, axis=0) / np.isfinite(block).cumsum(axis=0)
        errors = np.abs(block[1:] - means[:-1])
        is_match = (errors <= 0.51 * rows.resolutions + _RELATIVE_ERROR * np.abs(block[1:])).all(1)
        if not is_match.any() or len(found) > 50 + bits:
            return []
        count = int(is_match.argmax()) + 1
        column_bits = _count_bits(
            np.nanstd(block[:count], axis=0), errors[count - 1], rows.resolutions
        )
        is_novel = ~(block[:count] == block[count]).any(axis=0)
        bits += max(0, column_bits @ is_novel - np.log2(count))
        found.append(start + count)
        start += count + 1
    return found if len(found) > 1 and bits >= max(_MIN_MEAN_BITS, 2 * len(found)) else []


def _find_mean(rows: NumericRows) -> list[int]:
    """Find a last row that has the mean of every column, unless those are imputed values."""
    bits = 0.0
    for column, resolution in zip(rows.values.T, rows.resolutions, strict=True):
        if np.isnan(value := column[-1]):
            continue
        error = abs(value - np.nanmean(column[:-1]))
        if not error <= 0.51 * resolution + _RELATIVE_ERROR * abs(value):
            return []
        if (column == value).sum() == 1:
            bits += float(_count_bits(np.nanstd(column), error, resolution))
    return [len(rows.values) - 1] if bits >= _MIN_MEAN_BITS and len(rows.values) > 5 else []


def _find_statistics(rows: NumericRows, statistics: Mapping[int, str]) -> list[int]:
    """Find the rows at either end whose values are the statistic that their label names."""
    if not statistics or (rows.label_ids >= 0).all():
        return []
    first, last = np.flatnonzero(rows.label_ids < 0)[[0, -1]]
    body, found = rows.values[first : last + 1], []
    for index, name in statistics.items():
        if not first <= index <= last and (rows.label_ids == rows.label_ids[index]).sum() == 1:
            row = rows.values[index]
            is_match = np.abs(row - _STATISTICS[name](body, axis=0)) <= _get_rounding_error(row)
            if len(body) > 2 and is_match.sum() >= max(1, 0.75 * np.isfinite(row).sum()):
                found.append(index)
    return found
