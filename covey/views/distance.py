"""The view of a metric: points whose Euclidean distances approximate it.

The sample is embedded by classical multidimensional scaling. A row's point is a linear function of
its squared distances to landmarks, which are means of several rows. With a precomputed matrix, the
table's columns are those distances.
"""

import numpy as np
from scipy.linalg import eigh
from scipy.spatial.distance import cdist, pdist, squareform

from covey._utils.disclosure import round_geometrically
from covey.geometry.arrays import FloatArray
from covey.geometry.columns import get_column_statistics
from covey.plugins import Arrays, Features, View, Workspace
from covey.views.transformer import average_groups, group_rows

PRECOMPUTED = "precomputed"
# SciPy's name of each metric. Gower's is the Manhattan distance after scaling.
METRICS = {
    **{name: name for name in ("euclidean", "cosine", "correlation", "chebyshev", "canberra")},
    **{name: name for name in ("braycurtis", "hamming", "jaccard", "cityblock", PRECOMPUTED)},
    "manhattan": "cityblock",
    "gower": "cityblock",
}
MAX_LANDMARKS = 128
# These are squared Euclidean distances between normalized rows, so their square roots are used.
_SQUARED_METRICS, _DISCRETE_METRICS = ("cosine", "correlation"), ("hamming", "jaccard")
_MAX_DIMENSIONS, _MAX_LEVELS, _MIN_EIGENVALUE_RATIO = 24, 50, 1e-3


def fit_metric_workspace(
    features: Features, metric: str, distances: FloatArray | None = None
) -> tuple[Workspace, Arrays] | None:
    """Fit the view, and return its state and a workspace that holds the exact distances.

    ``distances`` is the square matrix of the rows of ``features`` if ``metric`` is "precomputed".
    Return None if all distances are 0.
    """
    state = _fit_encoding(features, metric)
    values = _encode_features(state, features)
    if distances is None:
        condensed = _rescale_distances(pdist(_binarize(values, metric), METRICS[metric]), metric)
    else:
        condensed = squareform(distances, checks=False)
    if not condensed.any():
        return None
    targets = _embed_distances(squareform(condensed))
    if distances is None:
        groups = group_rows(targets)
        groups = groups[:: -(-len(groups) // MAX_LANDMARKS)]
        state["landmarks"] = average_groups(values, groups)
    inputs = _compute_squared_distances(state, values)
    state["input_means"] = inputs.mean(axis=0)
    state["projection"] = np.linalg.lstsq(inputs - state["input_means"], targets, rcond=1e-5)[0]
    workspace = Workspace(transform_features(state, features), view=VIEW.name, features=features)
    vars(workspace)["condensed"] = condensed
    workspace.metric = METRICS[metric]
    workspace.metric_input = _binarize(values, metric) if distances is None else distances
    return workspace, state


def transform_features(state: Arrays, features: Features) -> FloatArray:
    """Convert ``features`` to points, using the fitted ``state``."""
    inputs = _compute_squared_distances(state, _encode_features(state, features))
    return (inputs - state["input_means"]) @ state["projection"]


def _fit_encoding(features: Features, metric: str) -> dict[str, np.ndarray]:
    """Keep numbers in their units, and replace each category column by indicators."""
    columns, codes, weights = [], [], []
    for column, values in enumerate(get_column_statistics(features).sorted_values):
        if not len(values):
            continue
        if features.categorical[column] and metric != "hamming":
            counts = np.bincount(values.astype(np.int64))
            levels = np.argsort(-counts, kind="stable")[
                : min(_MAX_LEVELS, np.count_nonzero(counts))
            ]
            weight = 0.5 if metric == "gower" else 1.0
        else:
            levels, span = np.array([np.nan]), values[-1] - values[0]
            weight = 1 / float(round_geometrically(span, 32) or 1) if metric == "gower" else 1.0
        columns += [column] * len(levels)
        codes += levels.tolist()
        weights += [weight] * len(levels)
    state: dict[str, np.ndarray] = {
        "metric": np.array(list(metric.encode()), dtype=np.uint8),
        "columns": np.array(columns, dtype=np.int64),
        "codes": np.array(codes, dtype=np.float64),
        "scales": np.array(weights),
        "means": np.full(len(columns), np.nan),
    }
    return state | {"means": np.nanmean(_encode_features(state, features), axis=0)}


def _encode_features(state: Arrays, features: Features) -> FloatArray:
    values = features.values[:, state["columns"]]
    encoded = np.where(np.isnan(state["codes"]), values, values == state["codes"]) * state["scales"]
    return np.where(np.isnan(values), state["means"], encoded)


def _binarize(values: FloatArray, metric: str) -> np.ndarray:
    return np.abs(values) >= 0.5 if metric == "jaccard" else values


def _compute_squared_distances(state: Arrays, values: FloatArray) -> FloatArray:
    if (metric := bytes(state["metric"].tolist()).decode()) == PRECOMPUTED:
        return values**2
    landmarks = state["landmarks"]
    if metric in _DISCRETE_METRICS:
        values, landmarks = _binarize(values, metric), _binarize(landmarks.round(), metric)
    return _rescale_distances(cdist(values, landmarks, METRICS[metric]), metric) ** 2


def _rescale_distances(distances: FloatArray, metric: str) -> FloatArray:
    distances = np.nan_to_num(distances, nan=1.0).clip(min=0)  # A zero vector has no direction.
    return np.sqrt(2 * distances) if metric in _SQUARED_METRICS else distances


def _embed_distances(distances: FloatArray) -> FloatArray:
    """Return the leading coordinates of classical multidimensional scaling."""
    gram, count = -0.5 * distances**2, len(distances)
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    eigenvalues, vectors = eigh(gram, subset_by_index=(max(count - _MAX_DIMENSIONS, 0), count - 1))
    is_kept = eigenvalues > _MIN_EIGENVALUE_RATIO * eigenvalues[-1]
    return (vectors[:, is_kept] * np.sqrt(eigenvalues[is_kept]))[:, ::-1]


def _fit_gower_view(features: Features) -> Arrays | None:
    return (fitted_view := fit_metric_workspace(features, "gower")) and fitted_view[1]


VIEW = View(
    "distance",
    _fit_gower_view,
    transform_features,
    description="points that reproduce the distances of --metric, or else Gower's",
    presets=(),
)
