"""A graph-embedding view: the diffusion map of the neighbour graph, interpolated from landmarks."""

import numpy as np
from scipy.spatial.distance import cdist

from covey._utils.disclosure import MIN_GROUP_SIZE
from covey.geometry import Workspace
from covey.geometry.arrays import FloatArray
from covey.geometry.communities import contract_graph
from covey.geometry.lloyd import fit_kmeans
from covey.plugins import Arrays, Features, View
from covey.views import encoding, scaled

_ROWS_PER_LANDMARK, _MAX_LANDMARKS, _MIN_LANDMARKS = 10, 200, 8
_DIMENSIONS, _DIFFUSION_STEPS, _INTERPOLATED_LANDMARKS = 10, 8, 3


def fit_diffusion_view(features: Features) -> Arrays | None:
    """Embed k-means centres by the leading eigenvectors of the graph that joins their cells."""
    count = min(features.n_rows // _ROWS_PER_LANDMARK, _MAX_LANDMARKS)
    if count < _MIN_LANDMARKS or (state := scaled.fit_standard_view(features)) is None:
        return None
    workspace = Workspace(encoding.transform_features(state, features))
    cells, landmarks, _ = fit_kmeans(workspace.X, count, seed=0, tol=1e-2)
    landmarks = landmarks[np.bincount(cells, minlength=count) >= MIN_GROUP_SIZE]
    occupied, cells = np.unique(cdist(workspace.X, landmarks).argmin(axis=1), return_inverse=True)
    if len(occupied) < 3:
        return None
    weights = contract_graph(workspace.neighbour_graph, cells).toarray()
    scale = weights.sum(axis=1) ** -0.5
    values, vectors = np.linalg.eigh(scale[:, None] * weights * scale)
    coordinates = scale[:, None] * vectors * np.maximum(values, 0) ** _DIFFUSION_STEPS
    return state | {"landmarks": landmarks[occupied], "embedding": coordinates[:, -_DIMENSIONS:]}


def interpolate_embedding(state: Arrays, features: Features) -> FloatArray:
    """Average the embeddings of each row's nearest landmarks, weighted by inverse distance."""
    distances = cdist(encoding.transform_features(state, features), state["landmarks"]) + 1e-12
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :_INTERPOLATED_LANDMARKS]
    distances = np.take_along_axis(distances, nearest, axis=1)
    weights = (distances[:, :1] / distances) ** 4
    return np.einsum(
        "ij,ijk->ik", weights / weights.sum(1, keepdims=True), state["embedding"][nearest]
    )


VIEW = View(
    "diffusion_map",
    fit_diffusion_view,
    interpolate_embedding,
    description="the diffusion map of the neighbour graph, which straightens curved clusters",
    presets=(),
)
