"""A view in which Euclidean distance is a monotonic function of cosine distance."""

import numpy as np

from covey.geometry.arrays import FloatArray
from covey.plugins import Arrays, Features, View
from covey.views import encoding, proportions, scaled

# In fewer dimensions, projection onto the sphere discards too much and creates gaps.
_MIN_DIMENSIONS = 20


def fit_cosine_view(features: Features) -> Arrays | None:
    """Return the state of the view "raw" or, if units differ, of "standard"."""
    if len(encoding.get_numeric_columns(features)) < _MIN_DIMENSIONS:
        return None
    if proportions.find_count_columns(features) is not None:
        return None  # The centred rows would split into small and large totals.
    return scaled.fit_raw_view(features) or scaled.fit_standard_view(features)


def transform_to_unit_length(state: Arrays, features: Features) -> FloatArray:
    """Scale each centred row to unit length."""
    points = encoding.transform_features(state, features)
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-300)


VIEW = View(
    "cosine",
    fit_cosine_view,
    transform_to_unit_length,
    description="centred rows scaled to unit length, so that only their direction counts",
    presets=("default", "best"),
)
