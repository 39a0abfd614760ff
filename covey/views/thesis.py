"""The clustering thesis's preprocessing: numeric category codes, min-max scaling, KNN imputing."""

import numpy as np

from covey.geometry.arrays import FloatArray
from covey.plugins import Arrays, Features, View

_MAX_MISSING_FRACTION = 0.3
_NEIGHBOUR_COUNT = 3
# Each incomplete row is compared with all donors.
_MAX_DONORS = 2000
_CHUNK_ROWS = 2000


def fit_thesis_view(features: Features) -> Arrays | None:
    """Fit the scaling of non-constant columns under 30% missing; decline if there are none."""
    low, high = np.fmin.reduce(features.values), np.fmax.reduce(features.values)
    missing_fractions = np.isnan(features.values).mean(axis=0)
    columns = np.flatnonzero((high > low) & (missing_fractions < _MAX_MISSING_FRACTION))
    if not len(columns):
        return None
    state = {"columns": columns, "low": low[columns], "span": (high - low)[columns]}
    points = _scale_columns(state, features)
    if len(points) > _MAX_DONORS:
        # Sorting makes the selection independent of the row order.
        donor_ranks = np.arange(_MAX_DONORS) * len(points) // _MAX_DONORS
        points = points[np.lexsort(points.T)[donor_ranks]]
    return state | {"donors": points}


def scale_and_impute(state: Arrays, features: Features) -> FloatArray:
    """Scale ``features``, then impute missing values from the nearest donor rows in ``state``."""
    points = _scale_columns(state, features)
    if len(incomplete_rows := np.flatnonzero(np.isnan(points).any(axis=1))):
        from sklearn.impute import KNNImputer

        neighbour_count = int(state.get("neighbour_count", [_NEIGHBOUR_COUNT])[0])
        imputer = KNNImputer(n_neighbors=neighbour_count, keep_empty_features=True)
        imputer.fit(state["donors"])
        for start in range(0, len(incomplete_rows), _CHUNK_ROWS):
            rows = incomplete_rows[start : start + _CHUNK_ROWS]
            points[rows] = imputer.transform(points[rows])
    return points


def _scale_columns(state: Arrays, features: Features) -> FloatArray:
    return (features.values[:, state["columns"]] - state["low"]) / state["span"]


VIEW = View(
    "thesis",
    fit_thesis_view,
    scale_and_impute,
    description="min-max scaled, categories as codes, gaps filled from the 3 nearest rows",
    presets=(),
)
