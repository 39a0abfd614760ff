"""Views made from scikit-learn transformers, which are stored without pickle and without rows.

The transformer is fitted once and discarded. The state holds a surrogate of it: pairs of landmarks,
each the mean of at least ``MIN_GROUP_SIZE`` rows before and after the transformation, and a linear
map. The search clusters the surrogate's points, so a saved model reproduces them exactly.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from covey._utils.disclosure import MIN_GROUP_SIZE, create_private_rng, split_at_medians
from covey.geometry.arrays import FloatArray, IntArray
from covey.plugins import Arrays, Features, View
from covey.views import encoding, scaled

_NEIGHBOUR_COUNT, _CHUNK_SIZE, _MIN_LANDMARKS = 4, 2000, 4


def make_transformer_view(
    name: str, transformer: Callable[..., Any], *, description: str = "", **fixed: Any
) -> View:
    """Create a view from a transformer such as Isomap, UMAP or t-SNE.

    Parameters
    ----------
    name : str
        The unique name of the view.
    transformer : callable
        A class with ``fit_transform``, or a function that returns an instance. It receives the
        points of the view "standard". If its ``random_state`` is None, 0 is used.
    description : str, optional
        One line for ``covey plugins``.
    **fixed
        The arguments of ``transformer``.

    Returns
    -------
    View
        It does not apply to a table of fewer than 20 rows.
    """
    fit = partial(_fit_surrogate, partial(transformer, **fixed))
    return View(name, fit, _transform_features, description=description)


def group_rows(points: FloatArray) -> list[IntArray]:
    """Partition the row indices into groups of at least ``MIN_GROUP_SIZE`` nearby ``points``."""
    # The indices travel in a last column, whose variance is too small for it to be split on.
    index_scale = 2.0**-200
    indexed = np.column_stack([points, index_scale * np.arange(len(points))])
    return [(leaf[:, -1] / index_scale).astype(np.int64) for leaf in split_at_medians(indexed)]


def average_groups(values: FloatArray, groups: list[IntArray]) -> FloatArray:
    """Average the rows of each group, with private weights that prevent differencing attacks."""
    weights = create_private_rng(values).uniform(0.5, 1.5, len(values))
    return np.array([np.average(values[rows], axis=0, weights=weights[rows]) for rows in groups])


def _fit_surrogate(create_transformer: Callable[[], Any], features: Features) -> Arrays | None:
    state = scaled.fit_standard_view(features)
    if state is None or features.n_rows < _MIN_LANDMARKS * MIN_GROUP_SIZE:
        return None
    points, transformer = encoding.transform_features(state, features), create_transformer()
    if getattr(transformer, "random_state", 0) is None:
        transformer.random_state = 0
    targets = np.asarray(transformer.fit_transform(points.copy()), dtype=np.float64)
    landmarks = average_groups(np.hstack([points, targets]), group_rows(targets))
    inputs, outputs = np.hsplit(landmarks, [points.shape[1]])
    # A linear term reproduces a projection exactly, but blurs a strongly nonlinear embedding.
    linear_map = np.linalg.lstsq(inputs - inputs.mean(axis=0), outputs, rcond=1e-6)[0]
    surrogates = [
        state | {"landmarks": inputs, "linear_map": matrix, "residuals": outputs - inputs @ matrix}
        for matrix in (np.zeros_like(linear_map), linear_map)
    ]
    return min(surrogates, key=lambda item: np.abs(_map_points(item, points) - targets).sum())


def _transform_features(state: Arrays, features: Features) -> FloatArray:
    return _map_points(state, encoding.transform_features(state, features))


def _map_points(state: Arrays, points: FloatArray) -> FloatArray:
    """Apply the linear map, and add the nearest landmarks' residuals by Shepard interpolation."""
    outputs = points @ state["linear_map"]
    for start in range(0, len(points), _CHUNK_SIZE):
        rows = slice(start, start + _CHUNK_SIZE)
        distances = cdist(points[rows], state["landmarks"], "sqeuclidean") + 1e-12
        nearest = np.argpartition(distances, _NEIGHBOUR_COUNT - 1, axis=1)[:, :_NEIGHBOUR_COUNT]
        distances = np.take_along_axis(distances, nearest, axis=1)
        weights = (distances.min(axis=1, keepdims=True) / distances) ** 2
        weights /= weights.sum(axis=1, keepdims=True)
        outputs[rows] += np.einsum("ij,ijk->ik", weights, state["residuals"][nearest])
    return outputs
