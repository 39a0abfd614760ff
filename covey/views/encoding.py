"""The pipeline shared by the portfolio's views: transform, standardize, impute, weight, project.

A view's state is saved with the model, so these keys belong to the model format:

"number_columns", "centre", "spread"
    Indices of the usable numeric columns, with their means and standard deviations.
"log_origin", "log_unit", "knots", "knot_columns"
    Optional nonlinear transforms of those columns, applied before standardization. "knot_columns"
    indexes the columns that have knots, if not all do.
"fill"
    Optional regression coefficients for imputation.
"category_columns", "category_codes", "category_shares"
    Source column, category code and mean of each one-hot indicator.
"weights", "projection"
    Scale of each numeric column and indicator, and an optional final linear map.
"""

from dataclasses import dataclass

import numpy as np

from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.columns import get_column_statistics, standardize_columns
from covey.plugins import Arrays, Features

_MAX_LEVELS = 64
# Wider tables use mean imputation, because one value has little effect on a row's position.
_MAX_REGRESSION_COLUMNS = 100
IMPUTATION_SWEEPS = 3

ViewState = dict[str, np.ndarray]


@dataclass(frozen=True)
class EncodedColumns:
    """A view's ``state`` without weights, and the ``z_scores`` of the numeric columns."""

    state: ViewState
    z_scores: FloatArray

    def add_weights(self, numeric_weights: FloatArray, indicator_weight: float) -> ViewState:
        """Return the state with one weight per numeric column, and one for all indicators."""
        indicator_weights = np.full(len(self.state["category_columns"]), indicator_weight)
        return self.state | {"weights": np.concatenate([numeric_weights, indicator_weights])}


def get_numeric_columns(features: Features) -> IntArray:
    """Return the indices of the usable numeric columns."""
    return np.flatnonzero(get_column_statistics(features).is_usable & ~features.categorical)


def get_numeric_blocks(features: Features) -> list[IntArray]:
    """Return, for each usable block, the indices of its columns among the usable numeric ones."""
    columns = get_numeric_columns(features)
    masks = (np.isin(columns, block.columns) for block in features.blocks)
    return [np.flatnonzero(mask) for mask in masks if mask.any()]


def get_knot_columns(state: Arrays) -> IntArray:
    """Return the indices, among the numeric columns of ``state``, of those that have knots."""
    return state.get("knot_columns", np.arange(len(state.get("knots", ()))))


def get_knot_ranks(knots: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the distinct ``knots`` and their ranks. Tied knots get their mid-rank."""
    if (knots[1:] > knots[:-1]).all():
        return knots, np.arange(len(knots)) + 0.5
    unique_knots, starts, counts = np.unique(knots, return_index=True, return_counts=True)
    return unique_knots, starts + counts / 2


def fit_encoding(features: Features, **nonlinear_params: np.ndarray) -> EncodedColumns:
    """Fit the standardization, imputation and one-hot encoding of the usable columns.

    ``nonlinear_params`` is empty, ``log_origin`` with ``log_unit``, or ``knots`` with an
    optional ``knot_columns``.
    """
    state = {"number_columns": get_numeric_columns(features), **nonlinear_params}
    state |= _fit_one_hot_encoding(features)
    values = _transform_numeric_columns(state, features)
    z_scores, state["centre"], state["spread"] = standardize_columns(values)
    if 1 < z_scores.shape[1] <= _MAX_REGRESSION_COLUMNS:
        state["fill"] = _fit_imputation_coefficients(z_scores)
    return EncodedColumns(state, z_scores)


def transform_features(state: Arrays, features: Features) -> FloatArray:
    """Convert ``features`` to points, using the fitted ``state`` of a view."""
    points = _transform_numeric_columns(state, features)
    points -= state["centre"]
    points /= state["spread"]
    _impute_missing_values(points, state.get("fill"))
    if len(state["category_columns"]):
        codes = features.values[:, state["category_columns"]]
        indicators = (codes == state["category_codes"]) - state["category_shares"]
        points = np.hstack([points, np.where(np.isnan(codes), 0.0, indicators)])
    points *= state["weights"]
    return points @ state["projection"] if "projection" in state else points


def _transform_numeric_columns(state: Arrays, features: Features) -> FloatArray:
    """Copy the numeric columns and apply the log or rank transform in ``state``, if any."""
    values = np.take(features.values, state["number_columns"], axis=1)
    if "log_unit" in state:
        skewed = np.flatnonzero(state["log_unit"])
        # arcsinh is logarithmic far from the origin, and is defined for new values below it.
        scaled = (values[:, skewed] - state["log_origin"][skewed]) / state["log_unit"][skewed]
        values[:, skewed] = np.arcsinh(scaled)
    for column, knots in zip(get_knot_columns(state), state.get("knots", ()), strict=True):
        values[:, column] = np.interp(values[:, column], *get_knot_ranks(knots))
    return values


def _fit_one_hot_encoding(features: Features) -> ViewState:
    """Define indicators for the ``_MAX_LEVELS`` most frequent levels of each categorical column."""
    statistics = get_column_statistics(features)
    columns, codes, frequencies = [], [], []
    for column in np.flatnonzero(statistics.is_usable & features.categorical):
        counts = np.bincount(statistics.sorted_values[column].astype(np.int64))
        level_count = min(_MAX_LEVELS, statistics.distinct_counts[column])
        top_codes = np.argsort(-counts, kind="stable")[:level_count]
        columns += [int(column)] * len(top_codes)
        codes += top_codes.tolist()
        frequencies += (counts[top_codes] / counts.sum()).tolist()
    return {
        "category_columns": np.array(columns, dtype=np.int64),
        "category_codes": np.array(codes, dtype=np.float64),
        "category_shares": np.array(frequencies, dtype=np.float64),
    }


def _fit_imputation_coefficients(z_scores: FloatArray) -> FloatArray:
    """Ridge-regress each column on the others; column ``j`` of the result predicts column ``j``."""
    row_count, column_count = z_scores.shape
    ridge = (0.02 + column_count / row_count) * np.eye(column_count)
    precision = np.linalg.inv(z_scores.T @ z_scores / row_count + ridge)
    return np.eye(column_count) - precision / np.diag(precision)


def _impute_missing_values(z_scores: FloatArray, coefficients: FloatArray | None) -> None:
    """Replace NaN in place by iterated regression, or by the mean if ``coefficients`` is None.

    Regression is preferred because mean imputation places a row between clusters.
    """
    if not (is_missing := np.isnan(z_scores)).any():
        return
    z_scores[is_missing] = 0.0
    if coefficients is not None:
        columns = np.flatnonzero(is_missing.any(axis=0))
        missing_rows = {column: np.flatnonzero(is_missing[:, column]) for column in columns}
        for _ in range(IMPUTATION_SWEEPS):
            for column, rows in missing_rows.items():
                z_scores[rows, column] = z_scores[rows] @ coefficients[:, column]
