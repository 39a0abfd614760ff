"""Univariate statistics of a table's columns, and measures of association between columns."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from covey._utils.threads import lazy_property
from covey.geometry.arrays import BoolArray, FloatArray, IntArray
from covey.geometry.principal import compute_principal_axes
from covey.tables.features import FeatureBlock, Features

MAX_BINS = 8
# A smooth unimodal density rarely shows a dip of this many standard errors.
DIP_SIGNIFICANCE_THRESHOLD = 4.0
# A numeric column with at most this many distinct values forms clusters by itself, as a
# categorical column does.
_MAX_DISCRETE_VALUES = 8
# Each column is compared with at most this many reference columns, so the cost is linear in the
# column count.
_MAX_REFERENCE_COLUMNS = 300
# The absolute correlation at which two columns have a redundancy of 0.5.
_DUPLICATE_CORRELATION = 0.9


class ColumnStatistics:
    """Lazily computed statistics of the columns of a table.

    Statistics of column pairs compare each column with the *reference columns*: all columns, or
    300 evenly spaced ones if the table has more.

    Parameters
    ----------
    values : ndarray of shape (n_rows, n_columns)
        Numeric values and category codes, with NaN for missing values.
    is_categorical : ndarray of shape (n_columns,)
        Whether each column holds category codes.
    blocks : sequence of FeatureBlock
        Sets of columns that are usable together or not at all. The columns of a constrained block
        are duplicates of each other, and have no association with each other.

    Attributes
    ----------
    is_missing : ndarray of shape (n_rows, n_columns)
        Whether each value is missing.
    sorted_values : list of ndarray
        The non-missing values of each column, in ascending order.
    """

    def __init__(
        self, values: FloatArray, is_categorical: BoolArray, blocks: Sequence[FeatureBlock] = ()
    ) -> None:
        self.is_categorical, self._blocks = is_categorical, blocks
        self.is_missing = np.isnan(values)
        self.n_rows, self.n_columns = values.shape
        self.sorted_values = [np.sort(column[~np.isnan(column)]) for column in values.T]
        self._values = values
        reference_count = min(self.n_columns, _MAX_REFERENCE_COLUMNS)
        self._references = np.arange(reference_count) * self.n_columns // reference_count

    @lazy_property
    def distinct_counts(self) -> IntArray:
        """The number of distinct non-missing values in each column."""
        columns = self.sorted_values
        return np.array(
            [np.count_nonzero(np.diff(values)) + bool(len(values)) for values in columns]
        )

    @lazy_property
    def is_discrete(self) -> BoolArray:
        """Whether each column is categorical, or numeric with few distinct values."""
        max_count = min(_MAX_DISCRETE_VALUES, self.n_rows // 4)
        return self.is_categorical | (self.distinct_counts <= max_count)

    @lazy_property
    def z_scores(self) -> FloatArray:
        """The values scaled to mean 0 and standard deviation 1, with 0 for missing values."""
        return standardize_columns(self._values)[0]

    @lazy_property
    def block_scales(self) -> FloatArray:
        """The standard deviation along the first principal axis of each column's block, or NaN.

        Dividing by it gives a block the size of one standardized variable, as in multiple factor
        analysis.
        """
        scales = np.full(self.n_columns, np.nan)
        for columns, _ in self._blocks:
            z_scores, _, stds = standardize_columns(self._values[:, columns])
            unit = np.max(stds * z_scores.any(axis=0)) or 1.0
            variances = compute_principal_axes(z_scores * (stds / unit)).variances
            scales[columns] = unit * np.sqrt(variances[0])
        return scales

    @lazy_property
    def skewness(self) -> FloatArray:
        """The skewness of each numeric column, and 0 for each categorical column."""
        z_scores = self.z_scores
        return np.where(self.is_categorical, 0.0, (z_scores * z_scores * z_scores).mean(axis=0))

    @lazy_property
    def bin_indices(self) -> IntArray:
        """The bin of each value, below ``MAX_BINS``, or -1 for a missing value.

        The bin is the quantile interval of a number, or the frequency rank of a category.
        """
        bin_count = int(np.clip(np.sqrt(self.n_rows / 9), 3, MAX_BINS))
        bin_indices = np.zeros(self._values.shape, dtype=np.int64)
        for column, observed in enumerate(self.sorted_values):
            if len(observed):
                bin_indices[:, column] = self._discretize_column(column, observed, bin_count)
        return np.where(self.is_missing, -1, bin_indices)

    @lazy_property
    def bin_indicators(self) -> np.ndarray:
        """The one-hot encoding of ``bin_indices``, of shape (n_rows, n_columns, n_bins)."""
        indices = self.bin_indices
        return (indices[:, :, None] == np.arange(indices.max() + 1)).astype(np.float32)

    @lazy_property
    def redundancy_matrix(self) -> FloatArray:
        """The degree, from 0 to 1, to which each column duplicates each reference column."""
        z_scores = self.z_scores * ~self.is_categorical
        correlation = np.abs(z_scores.T @ z_scores[:, self._references]) / self.n_rows
        redundancy = np.clip((correlation - _DUPLICATE_CORRELATION) / 0.05 + 0.5, 0, 1)
        redundancy[self._is_same_quantity] = 1.0
        return redundancy

    @lazy_property
    def duplicate_counts(self) -> FloatArray:
        """The number of near-duplicates of each column, including the column itself."""
        return np.maximum(self.redundancy_matrix.sum(axis=1), 1.0)

    @lazy_property
    def is_associated(self) -> BoolArray:
        """Whether each column has a significant association with any other column."""
        return self._association_matrix.max(axis=1) > 0

    @lazy_property
    def dependence_scores(self) -> FloatArray:
        """The root sum of squares of each column's Cramér's V, excluding its near-duplicates."""
        weights = (1 - self.redundancy_matrix) / self.duplicate_counts[self._references]
        return np.sqrt((self._association_matrix * weights).sum(axis=1))

    @lazy_property
    def dip_depths(self) -> FloatArray:
        """The depth of each column's deepest density minimum, in standard errors; 0 if discrete."""
        columns = zip(self.sorted_values, self.is_discrete, strict=True)
        depths = np.array([0.0 if skip else _compute_dip_depth(values) for values, skip in columns])
        for indices, is_constrained in self._blocks:
            if is_constrained and len(indices) == 2 and not self.is_discrete[indices].any():
                # The sine of a uniform angle is bimodal, so the dip is measured along the circle.
                depths[indices] = _compute_circular_dip_depth(self._values[:, indices])
        return depths

    @lazy_property
    def is_usable(self) -> BoolArray:
        """Whether each column varies and is either continuous or associated with another column.

        An independent discrete column would split every true cluster into well-separated but
        meaningless subsets. If no column qualifies, all non-constant columns are usable.
        """
        is_varying = self.distinct_counts > 1
        is_informative = is_varying & (self.is_associated | ~self.is_discrete)
        for block in self._blocks:
            is_informative[block.columns] = is_informative[block.columns].any()
        is_informative &= is_varying
        return is_informative if is_informative.any() else is_varying

    @lazy_property
    def _is_same_quantity(self) -> BoolArray:
        """Whether each column is each reference column, or shares a constrained block with it."""
        quantity_ids = np.arange(self.n_columns)
        for block in self._blocks:
            if block.is_constrained:
                quantity_ids[block.columns] = block.columns[0]
        return quantity_ids[:, None] == quantity_ids[self._references]

    @lazy_property
    def _association_matrix(self) -> FloatArray:
        """The squared Cramér's V of each column with each reference column; 0 if insignificant."""
        row_count, column_count, bin_count = self.bin_indicators.shape
        if not bin_count:
            return np.zeros((column_count, len(self._references)))
        # The bins are the outer axes, so every reduction below runs over contiguous columns.
        indicators = np.ascontiguousarray(self.bin_indicators.transpose(0, 2, 1))
        reference_indicators = indicators[:, :, self._references].reshape(row_count, -1)
        counts = indicators.reshape(row_count, -1).T @ reference_indicators
        counts = counts.reshape(bin_count, column_count, bin_count, -1).transpose(0, 2, 1, 3)
        row_sums, column_sums = counts.sum(axis=1), counts.sum(axis=0)
        total = np.maximum(row_sums.sum(axis=0), 1)
        chi_squared = np.zeros_like(total)
        for bin_counts, row_sum in zip(counts, row_sums, strict=True):
            expected = row_sum * column_sums / total
            # The lower bound of 1 keeps a co-occurrence of two rare values from being significant.
            chi_squared += ((bin_counts - expected) ** 2 / np.maximum(expected, 1)).sum(axis=0)
        axis_dof = np.maximum([(row_sums > 0).sum(axis=0), (column_sums > 0).sum(axis=0)], 2) - 1
        dof = axis_dof.prod(axis=0)
        # The Wilson–Hilferty transformation makes a chi-squared variable approximately normal.
        variance = 2 / (9 * dof)
        z_scores = (np.cbrt(chi_squared / dof) - 1 + variance) / np.sqrt(variance)
        is_significant = z_scores > np.sqrt(9 + 1.5 * np.log(len(self._references)))
        is_significant[self._is_same_quantity] = False
        return np.where(is_significant, (chi_squared - dof) / (total * axis_dof.min(axis=0)), 0.0)

    def _discretize_column(self, column: int, observed: FloatArray, bin_count: int) -> IntArray:
        """Return the bin indices of ``column``, whose sorted values are ``observed``."""
        values = np.nan_to_num(self._values[:, column], nan=observed[0])
        if self.is_categorical[column]:
            frequency_order = np.argsort(-np.bincount(observed.astype(np.int64)), kind="stable")
            return np.minimum(np.argsort(frequency_order), MAX_BINS - 1)[values.astype(np.int64)]
        if self.distinct_counts[column] <= bin_count:
            return np.searchsorted(np.unique(observed), values)
        edges = np.unique(observed[np.arange(1, bin_count) * len(observed) // bin_count])
        # If most values equal the maximum, so does the only edge; "right" still gives two bins.
        return np.searchsorted(edges, values, side="right" if edges[0] == observed[-1] else "left")


_STATISTICS_CACHE: WeakKeyDictionary[Features, ColumnStatistics] = WeakKeyDictionary()


def get_column_statistics(features: Features) -> ColumnStatistics:
    """Return the statistics of ``features``, which are cached so that all views share them."""
    if features not in _STATISTICS_CACHE:
        statistics = ColumnStatistics(features.values, features.categorical, features.blocks)
        _STATISTICS_CACHE[features] = statistics
    return _STATISTICS_CACHE[features]


def standardize_columns(values: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Scale each column to mean 0 and standard deviation 1, ignoring missing values.

    Parameters
    ----------
    values : ndarray of shape (n_rows, n_columns)
        The values, with NaN for missing ones.

    Returns
    -------
    z_scores : ndarray of shape (n_rows, n_columns)
        The standardized values, with 0 for missing ones.
    means : ndarray of shape (n_columns,)
        The mean of each column.
    scales : ndarray of shape (n_columns,)
        The standard deviation of each column, or a positive substitute if it is constant.
    """
    is_observed = ~np.isnan(values)
    observed_counts = np.maximum(is_observed.sum(axis=0), 1)
    # Dividing by the largest magnitude first prevents the squares from overflowing.
    scaled = np.where(is_observed, values, 0.0)
    magnitudes = np.maximum(np.abs(scaled).max(axis=0, initial=0.0), np.finfo(float).tiny)
    scaled /= magnitudes
    means = scaled.sum(axis=0) / observed_counts
    centred = (scaled - means) * is_observed
    scales = np.sqrt((centred * centred).sum(axis=0) / observed_counts)
    scales[scales == 0] = 1.0
    return centred / scales, means * magnitudes, scales * magnitudes


def _compute_circular_dip_depth(points: FloatArray) -> float:
    """Apply ``_compute_dip_depth`` to the polar angles of ``points``, cut opposite the mean."""
    phasors = points @ np.array([1, 1j])
    phasors = phasors[~np.isnan(phasors)]
    return _compute_dip_depth(np.sort(np.angle(phasors * phasors.mean().conjugate())))


def _compute_dip_depth(sorted_values: FloatArray) -> float:
    """Estimate the depth of the deepest density minimum, in standard errors.

    The range of each window of equally many consecutive values is compared with the narrowest
    range on its left and on its right.
    """
    window = max(5, int(1.2 * np.sqrt(len(sorted_values))))
    if len(sorted_values) < 3 * window:
        return 0.0
    steps = np.diff(sorted_values)
    # Rounding creates ties, so each range is extended by the median nonzero step.
    ranges = np.log(sorted_values[window:] - sorted_values[:-window] + np.median(steps[steps > 0]))
    baseline = np.maximum(np.minimum.accumulate(ranges), np.minimum.accumulate(ranges[::-1])[::-1])
    return float((ranges - baseline).max() * np.sqrt(window / 2))
