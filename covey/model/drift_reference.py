"""The coarse distribution of each fitted column, with which new rows are compared."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from covey._utils.disclosure import MIN_GROUP_SIZE, microaggregate_values
from covey.geometry.arrays import BoolArray, FloatArray, IntArray
from covey.plugins import Arrays
from covey.tables import Features

_QUANTILES = np.array([0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.98])
_MAX_LEVELS = 100


@dataclass(frozen=True, eq=False)
class DriftReference:
    """Counts of the fitted rows in which an event occurs.

    An event is that a number is at most a threshold, or that a category has a level. No event, and
    no difference of two, has between 1 and ``MIN_GROUP_SIZE - 1`` rows.

    Attributes
    ----------
    columns, thresholds, event_counts : array of shape (events,)
        The ascending column index, the threshold or level code, and the row count of each event.
    observed_counts, missing_counts : array of shape (columns,)
        The rows with and without a value. A rare level counts as missing, as in a saved model.
    rare_levels : array of shape (n, 2)
        The (column, code) pairs of those levels.
    is_important : array of shape (columns,)
        Whether the clusters depend much on each column.
    """

    columns: IntArray
    thresholds: FloatArray
    event_counts: IntArray
    observed_counts: IntArray
    missing_counts: IntArray
    rare_levels: IntArray
    is_important: BoolArray

    def count_events(self, features: Features) -> tuple[IntArray, IntArray]:
        """Return the number of rows with each event, and with a value in each column."""
        sorted_columns = _sort_columns(features, self.rare_levels)
        bounds = np.searchsorted(self.columns, np.arange(len(sorted_columns) + 1))
        counts = [
            _count_events(values, self.thresholds[start:stop], is_categorical)
            for values, start, stop, is_categorical in zip(
                sorted_columns, bounds[:-1], bounds[1:], features.categorical, strict=True
            )
        ]
        return np.concatenate(counts), np.array(list(map(len, sorted_columns)))

    @classmethod
    def from_arrays(cls, arrays: Arrays, column_count: int) -> Self:
        """Invert ``vars``; raise ``ValueError`` if the shapes are inconsistent."""
        reference = cls(**arrays)
        by_column = reference.observed_counts, reference.missing_counts, reference.is_important
        if not (
            reference.columns.shape == reference.thresholds.shape == reference.event_counts.shape
            and all(array.shape == (column_count,) for array in by_column)
            and {*reference.columns, *reference.rare_levels[:, 0]} <= set(range(column_count))
        ):
            raise ValueError(f"the drift reference does not match {column_count} columns")
        return reference


def fit_drift_reference(
    features: Features, rare_levels: IntArray, is_important: BoolArray
) -> DriftReference:
    """Select and count the events of each column of ``features``."""
    sorted_columns = _sort_columns(features, rare_levels)
    thresholds, counts = [], []
    for values, is_categorical in zip(sorted_columns, features.categorical, strict=True):
        thresholds.append((_select_levels if is_categorical else _select_thresholds)(values))
        counts.append(_count_events(values, thresholds[-1], is_categorical))
    observed_counts = np.array(list(map(len, sorted_columns)))
    missing_counts = features.n_rows - observed_counts
    observed_counts[observed_counts < MIN_GROUP_SIZE] = 0
    observed_counts[missing_counts < MIN_GROUP_SIZE] = features.n_rows
    return DriftReference(
        np.repeat(np.arange(len(counts)), list(map(len, counts))),
        np.concatenate(thresholds),
        np.concatenate(counts),
        observed_counts,
        features.n_rows - observed_counts,
        rare_levels,
        is_important,
    )


def _sort_columns(features: Features, rare_levels: IntArray) -> list[FloatArray]:
    """Return the ascending observed values of each column, without ``rare_levels``."""
    matrix = features.values.T.copy()
    for column in np.unique(rare_levels[:, 0]):
        codes = rare_levels[rare_levels[:, 0] == column, 1]
        matrix[column, np.isin(matrix[column], codes)] = np.nan
    matrix.sort(axis=1)
    return [values[: values.searchsorted(np.inf)] for values in matrix]


def _count_events(values: FloatArray, thresholds: FloatArray, is_categorical: bool) -> IntArray:
    counts = values.searchsorted(thresholds, "right")
    return counts - values.searchsorted(thresholds) if is_categorical else counts


def _select_levels(codes: FloatArray) -> FloatArray:
    levels, counts = np.unique(codes, return_counts=True)
    order = np.argsort(-counts, kind="stable")[:_MAX_LEVELS]
    return levels[order[counts[order] >= MIN_GROUP_SIZE]]


def _select_thresholds(values: FloatArray) -> FloatArray:
    """Return means of neighbouring ``values`` near ``_QUANTILES``, with enough rows between."""
    if len(values) < MIN_GROUP_SIZE:
        return values[:0]
    ranks = (_QUANTILES * len(values)).astype(np.int64)
    means = microaggregate_values(np.asarray(values, np.float64))[ranks]
    # The margin keeps a frequent value below its threshold if it is stored with fewer digits.
    means += 1e-6 * (means[-1] / 2 - means[0] / 2)
    thresholds, previous_count = [], 0
    for mean, count in zip(means, values.searchsorted(means, "right").tolist(), strict=True):
        remainder = len(values) - count
        if count - previous_count >= MIN_GROUP_SIZE and not 0 < remainder < MIN_GROUP_SIZE:
            thresholds.append(mean)
            previous_count = count
    return np.array(thresholds)
