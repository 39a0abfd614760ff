"""A view of a count matrix in which only the composition of a row counts, and not its total."""

import numpy as np

from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.columns import get_column_statistics
from covey.geometry.principal import compute_principal_axes
from covey.plugins import Arrays, Features, View

_MIN_COLUMNS, _MIN_COUNT_FRACTION, _MAX_COMPONENTS = 8, 0.8, 30
# The ratio of the 90th to the 10th percentile of the row totals.
_MIN_TOTAL_RATIO = 2.0
# Ratings and indicators often equal their upper bound, whereas counts have none.
_MAX_CEILING_FRACTION = 0.005
# Counts that are proportional to their row's total all correlate with it, unlike mixed columns.
_MIN_CORRELATION, _MIN_CORRELATED_FRACTION = 0.05, 0.7


def find_count_columns(features: Features) -> IntArray | None:
    """Return the columns of a count matrix with unequal row totals, or None for another table."""
    statistics = get_column_statistics(features)
    is_count = (
        ~features.categorical & (features.block_sizes == 1) & (statistics.distinct_counts > 1)
    )
    varying_count = np.count_nonzero(statistics.distinct_counts > 1)
    is_count &= ~(features.values < 0).any(axis=0) & ~(features.values % 1 > 0).any(axis=0)
    columns = np.flatnonzero(is_count)
    if len(columns) < max(_MIN_COLUMNS, _MIN_COUNT_FRACTION * varying_count):
        return None
    counts = np.nan_to_num(features.values[:, columns])
    totals = counts.sum(axis=1)
    low, high = np.quantile(totals, [0.1, 0.9])
    if np.mean(counts == counts.max()) > _MAX_CEILING_FRACTION or high <= _MIN_TOTAL_RATIO * low:
        return None
    remainders, centred = totals[:, None] - counts, counts - counts.mean(axis=0)
    thresholds = _MIN_CORRELATION * counts.std(axis=0) * remainders.std(axis=0)
    if np.mean((centred * remainders).mean(axis=0) > thresholds) < _MIN_CORRELATED_FRACTION:
        return None
    return columns


def fit_proportions_view(features: Features) -> Arrays | None:
    """Fit the principal axes of the Hellinger transform; decline unless the row totals vary."""
    if (columns := find_count_columns(features)) is None:
        return None
    totals = np.nansum(features.values[:, columns], axis=0)
    state = {"count_columns": columns, "mean_proportions": totals / totals.sum()}
    points = transform_counts(state, features)
    directions, variances = compute_principal_axes(points)
    # The upper edge of the Marchenko-Pastur distribution bounds the variances of pure noise.
    noise_edge = points.var(axis=0).mean() * (1 + np.sqrt(len(columns) / len(points))) ** 2
    count = int(np.clip(np.count_nonzero(variances > noise_edge), 2, _MAX_COMPONENTS))
    return state | {"projection": directions[:, :count]}


def transform_counts(state: Arrays, features: Features) -> FloatArray:
    """Project the square roots of each row's proportions; an empty row gets the means."""
    means = state["mean_proportions"]
    counts = np.maximum(features.values[:, state["count_columns"]], 0)
    is_observed = ~np.isnan(counts)
    # A missing count is replaced by its expectation, given the row's observed counts.
    totals = (np.nansum(counts, axis=1) / np.maximum(is_observed @ means, 1e-12))[:, None]
    proportions = np.where(is_observed & (totals > 0), counts / np.maximum(totals, 1e-12), means)
    points = np.sqrt(proportions)
    return points @ state["projection"] if "projection" in state else points


VIEW = View(
    "proportions",
    fit_proportions_view,
    transform_counts,
    description="counts as the square roots of their row's proportions, on principal axes",
)
