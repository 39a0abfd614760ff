"""Views that keep the usable columns and differ in how they scale them.

Each scales all columns of a block by one factor, so that the block has the size of one variable.
"""

import numpy as np

from covey.geometry.columns import get_column_statistics
from covey.plugins import Arrays, Features
from covey.views.encoding import (
    EncodedColumns,
    ViewState,
    fit_encoding,
    get_numeric_blocks,
    get_numeric_columns,
)

_SKEWNESS_THRESHOLD = 1.0
_MAX_STD_RATIO = 30
_KNOT_COUNT = 33


def fit_standard_view(features: Features) -> ViewState | None:
    """Scale each numeric column to unit variance; decline if no column is usable."""
    return add_uniform_weights(fit_encoding(features), features)


def fit_min_max_view(features: Features) -> Arrays | None:
    """Scale each numeric column to unit range; decline if there is none."""
    encoded = fit_encoding(features)
    if not encoded.z_scores.size:
        return None
    stds, ranges = encoded.state["spread"], np.ptp(encoded.z_scores, axis=0)
    for indices in get_numeric_blocks(features):
        ranges[indices] = np.max(ranges[indices] * stds[indices]) / stds[indices]
    return encoded.add_weights(1 / ranges, np.sqrt(0.5))


def fit_raw_view(features: Features) -> Arrays | None:
    """Keep the original scales and ignore categories; decline if the scales differ too much."""
    encoded = fit_encoding(features)
    stds = encoded.state["spread"]
    columns = encoded.state["number_columns"]
    for block in features.blocks:
        # Indicators, directions and embeddings have no unit in common with other columns.
        if not block.is_planar and 0 < np.isin(columns, block.columns).sum() < len(columns):
            return None
    block_scales = get_column_statistics(features).block_scales[columns]
    scales = np.where(np.isnan(block_scales), stds, block_scales)
    if not len(stds) or scales.max() / _MAX_STD_RATIO > scales.min():
        return None
    return encoded.add_weights(stds / stds.max(), 0.0)


def fit_log_view(features: Features) -> Arrays | None:
    """Log-transform the right-skewed columns, then standardize; decline if none is skewed."""
    encoded = fit_log_encoding(features)
    return add_uniform_weights(encoded, features) if "log_unit" in encoded.state else None


def fit_ranks_view(features: Features) -> Arrays | None:
    """Replace numeric values by interpolated ranks; decline below three numeric columns."""
    columns = get_numeric_columns(features)
    if len(knot_columns := np.flatnonzero(features.block_sizes[columns] == 1)) < 3:
        return None
    quantiles, knots = np.linspace(0, 1, _KNOT_COUNT), []
    for column in columns[knot_columns]:
        values = get_column_statistics(features).sorted_values[column]
        knots.append(values[np.rint(quantiles * (len(values) - 1)).astype(int)])
    selection = {"knot_columns": knot_columns} if features.blocks else {}
    encoded = fit_encoding(features, knots=np.array(knots), **selection)
    return add_uniform_weights(encoded, features)


def fit_log_encoding(features: Features) -> EncodedColumns:
    """Fit an encoding that log-transforms each column with skewness above the threshold."""
    statistics, columns = get_column_statistics(features), get_numeric_columns(features)
    origins, units = np.zeros(len(columns)), np.zeros(len(columns))
    is_skewed = (statistics.skewness > _SKEWNESS_THRESHOLD) & (statistics.distinct_counts > 2)
    is_skewed &= features.block_sizes == 1
    for index in np.flatnonzero(is_skewed[columns]):
        values = statistics.sorted_values[columns[index]]
        if is_signed := values[0] < 0:
            # A signed column has two tails, so it is transformed around its median.
            origins[index] = np.median(values)
        magnitudes = np.abs(values - origins[index])
        units[index] = np.quantile(magnitudes[magnitudes > 0], 0.5 if is_signed else 0.02)
    log_params = {"log_origin": origins, "log_unit": units} if units.any() else {}
    return fit_encoding(features, **log_params)


def add_uniform_weights(encoded: EncodedColumns, features: Features) -> ViewState | None:
    """Return the state with equal column weights, or None if no column is usable."""
    statistics = get_column_statistics(features)
    if not statistics.is_usable.any():
        return None
    # The rare value of a binary column has an extreme z-score, so scale it like a category.
    is_binary = statistics.distinct_counts[encoded.state["number_columns"]] == 2
    weights = np.where(is_binary, np.sqrt(2) / np.ptp(encoded.z_scores, axis=0), 1.0)
    block_scales = statistics.block_scales[encoded.state["number_columns"]]
    weights = np.where(np.isnan(block_scales), weights, encoded.state["spread"] / block_scales)
    return encoded.add_weights(weights, 1.0)
