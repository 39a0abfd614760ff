"""Detection of values so far from the rest of their column that they are probably entry errors."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from covey._utils.disclosure import MIN_GROUP_SIZE, round_geometrically
from covey.geometry.arrays import BoolArray, FloatArray, IntArray
from covey.tables import Features

# The ratio of an outlier's distance from the median to the largest inlier's. The minimum applies
# to a light tail, and the maximum to a very heavy one.
_MIN_GAP_RATIO, _MAX_GAP_RATIO = 3.0, 30.0
# A low outlier in a positive column is at least this many times smaller than every inlier.
_MIN_LOW_RATIO = 20
_MIN_VALUE_COUNT = 12
# A misplaced decimal point or a code such as 9999 changes the scale more than a real cluster does.
_MAX_SCALE_RATIO = 60


@dataclass(frozen=True, eq=False)
class OutlierBounds:
    """Per-column bounds, each of shape (2, columns).

    Attributes
    ----------
    outer : array
        The thresholds beyond which a value is an outlier.
    inner : array
        The means of the lowest and of the highest few fitted inliers.
    """

    outer: FloatArray
    inner: FloatArray

    def find_outliers(self, values: FloatArray) -> BoolArray:
        """Return the mask of ``values`` outside the outer bounds."""
        return (values < self.outer[0]) | (values > self.outer[1])

    def clip_outliers(self, features: Features) -> Features:
        """Return ``features`` with each outlier clipped to the inner bounds."""
        values = features.values
        clipped = np.where(self.find_outliers(values), np.clip(values, *self.inner), values)
        return replace(features, values=clipped)

    def replace_outliers(self, features: Features) -> tuple[Features, IntArray]:
        """Return ``features`` without outliers, and each row's first outlier column or -1.

        A row's only outlier becomes missing, so that the other columns determine the cluster. If
        the row has several outliers or no other value, they are clipped to the inner bounds.
        """
        outlier_mask = self.find_outliers(features.values)
        rows = np.flatnonzero(outlier_mask.any(axis=1))
        outlier_columns = np.full(features.n_rows, -1)
        if not len(rows):
            return features, outlier_columns
        original, mask = features.values[rows], outlier_mask[rows]
        is_single = (mask.sum(axis=1) == 1) & ((~np.isnan(original)).sum(axis=1) > 1)
        replacements = np.where(is_single[:, None], np.nan, np.clip(original, *self.inner))
        values = features.values.copy()
        values[rows] = np.where(mask, replacements, original)
        outlier_columns[rows] = mask.argmax(axis=1)
        return replace(features, values=values), outlier_columns


def fit_outlier_bounds(features: Features) -> OutlierBounds:
    """Place each bound at a wide gap in the column's tail, unless a cluster lies beyond it."""
    column_count = len(features.names)
    outer = np.array([np.full(column_count, -np.inf), np.full(column_count, np.inf)])
    inner = outer.copy()
    # Correct for multiple comparisons: more columns give more wide gaps by chance.
    get_limits = partial(_compute_tail_limits, strictness=max(4.5, 3 + math.log(column_count)))
    is_bounded = ~features.categorical
    for block in features.blocks:
        # Replacing one coordinate of a direction or an embedding would distort the point.
        is_bounded[block.columns] = block.is_planar
    for column in np.flatnonzero(is_bounded).tolist():
        values = features.values[:, column]
        observed = np.sort(values[~np.isnan(values)])
        if not len(observed):
            continue
        is_cluster, median = partial(_is_cluster, features, column), observed[len(observed) // 2]
        radius = _find_threshold(np.abs(values - median), get_limits, is_cluster)
        # Exact bounds would disclose the median and the most extreme inlier.
        radius = float(round_geometrically(radius, 16))
        centre = np.round(32 * (median / radius)) * (radius / 32) if radius < math.inf else 0.0
        low, high = centre - radius, centre + radius
        if observed[0] > 0:
            # A value that is orders of magnitude too small is distant only on a log scale.
            radius = _find_threshold(
                np.log(median) - np.log(values), _compute_log_limits, is_cluster
            )
            low = max(low, float(round_geometrically(median * math.exp(-radius))))
        inliers = observed[(observed >= low) & (observed <= high)]
        outer[:, column] = low, high
        if len(inliers) >= 2 * MIN_GROUP_SIZE:
            inner[:, column] = inliers[:MIN_GROUP_SIZE].mean(), inliers[-MIN_GROUP_SIZE:].mean()
        elif len(inliers) >= MIN_GROUP_SIZE:
            inner[:, column] = inliers.mean()
    return OutlierBounds(outer, inner)


def _find_threshold(
    distances: FloatArray,
    get_limits: Callable[[FloatArray], FloatArray],
    is_cluster: Callable[[BoolArray], bool],
) -> float:
    """Return the distance from the median beyond which a value is an outlier.

    ``get_limits`` maps the descending distances to the threshold that would apply if each were
    the largest inlier.
    """
    descending = np.sort(distances[distances > 0])[::-1]
    if len(descending) < _MIN_VALUE_COUNT:
        return math.inf
    max_outliers = int(max(0.05 * len(descending), min(8, 0.15 * len(descending))))
    limits = get_limits(descending)[: max_outliers + 1]
    first_inlier = 0
    for gap in 1 + np.flatnonzero(descending[:max_outliers] > limits[1:]):
        if is_cluster((distances > descending[gap]) & (distances <= descending[first_inlier])):
            break
        first_inlier = int(gap)
    return limits[first_inlier]


def _compute_tail_limits(descending: FloatArray, strictness: float) -> FloatArray:
    ranks = np.arange(1, min(40, len(descending) // 2) + 1)
    # In a power-law tail, rank times log-spacing is exponential with the tail index as its mean.
    spacings = np.sort(ranks * (np.log(descending[ranks - 1]) - np.log(descending[ranks])))
    tail_index = spacings[len(spacings) // 2] / math.log(2)
    log_ratios = strictness * tail_index / np.sqrt(np.arange(len(descending)).clip(1))
    return descending * np.exp(log_ratios.clip(math.log(_MIN_GAP_RATIO), math.log(_MAX_GAP_RATIO)))


def _compute_log_limits(descending: FloatArray) -> FloatArray:
    return descending + np.maximum(descending, math.log(_MIN_LOW_RATIO))


def _is_cluster(features: Features, column: int, row_mask: BoolArray) -> bool:
    """Return whether the rows in ``row_mask`` form a cluster rather than errors in ``column``."""
    row_count = int(row_mask.sum())
    if row_count < max(4, min(0.005 * features.n_rows, 20)):
        return False
    is_large = row_count >= max(10, 0.005 * features.n_rows)
    scale, baseline = (
        np.ptp(np.nanquantile(features.values[rows, column], [0.1, 0.9]))
        for rows in (row_mask, ~row_mask)
    )
    low, high = baseline / _MAX_SCALE_RATIO, baseline * _MAX_SCALE_RATIO
    signals = is_large, bool(not baseline or low <= scale <= high)
    return all(signals) or (any(signals) and _differs_in_other_column(features, column, row_mask))


def _differs_in_other_column(features: Features, column: int, row_mask: BoolArray) -> bool:
    """Return whether the median of the masked rows is extreme in a column other than ``column``."""
    members, others = features.values[row_mask], features.values[~row_mask]
    medians = np.sort(members, axis=0)[len(members) // 2]
    tail_mass = np.minimum((others <= medians).mean(axis=0), (others >= medians).mean(axis=0))
    tail_mass = np.where(features.categorical, (others == medians).mean(axis=0), tail_mass)
    # The median of few values has a high variance, so the threshold is stricter for few rows.
    is_extreme = tail_mass < max(0.025, 0.25 - 0.8 / math.sqrt(len(members)))
    is_extreme &= np.where(features.categorical, (members == medians).mean(axis=0) > 0.8, True)
    is_extreme &= ~np.isnan(medians) & (np.isnan(others).mean(axis=0) < 0.5)
    return bool(np.delete(is_extreme, column).any())
