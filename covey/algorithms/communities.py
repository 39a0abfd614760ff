"""Communities of the neighbour graph, which scale to many rows, dimensions and clusters."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from covey.algorithms._shared import cut_tree, merge_greedily
from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.communities import contract_graph, optimize_modularity
from covey.geometry.partition import compute_cluster_sums, renumber_labels
from covey.plugins import Algorithm, Float, Int, Params, Workspace

_MIN_ROWS = 80
_COMPONENT_NEIGHBOURS, _RADIUS_RANK = 15, 4
# Every resolution starts from the communities at this one, which is relative to the row count.
_ROWS_PER_BASE_RESOLUTION = 60
_SHORTLIST_RESOLUTIONS = {"fast": [], "default": [0.04, 0.15, 0.4, 1.0, 2.5]}
_RESOLUTIONS = (2.0 ** np.arange(-5, 9)).tolist()


def fit_predict(workspace: Workspace, params: Params, seed: int) -> IntArray:
    """Find the communities at ``resolution``, and merge them down to ``n_clusters`` if given.

    With ``max_stretch``, return the connected components of the graph without its long edges.
    """
    if "max_stretch" in params:
        return _find_components(workspace, params["max_stretch"])
    resolution = params.get("resolution", 1.0)
    labels = _get_communities(workspace, resolution)
    if params.get("n_clusters", np.inf) > labels.max():
        return labels
    tree = workspace.shared(("community tree", resolution), lambda: _build_tree(workspace, labels))
    return cut_tree(tree, params["n_clusters"])[labels]


def _build_shortlist(workspace: Workspace, counts: Sequence[int], preset: str) -> list[Params]:
    if workspace.n_rows < _MIN_ROWS:
        return []
    if len(counts) > 10:
        return [{"resolution": r} for r in _SHORTLIST_RESOLUTIONS.get(preset, _RESOLUTIONS[:9])]
    # For a given cluster count, merge the communities of the lowest resolution that has as many.
    sufficient = (r for r in _RESOLUTIONS if _get_communities(workspace, r).max() >= counts[-1] - 1)
    resolution = next(sufficient, _RESOLUTIONS[-1])
    return [{"n_clusters": k, "resolution": resolution} for k in counts]


def _get_communities(workspace: Workspace, resolution: float) -> IntArray:
    def find_communities() -> IntArray:
        base_resolution = workspace.n_rows / _ROWS_PER_BASE_RESOLUTION
        is_coarser = resolution < base_resolution
        blocks = _get_communities(workspace, base_resolution) if is_coarser else None
        labels = optimize_modularity(workspace.neighbour_graph, resolution, blocks)
        return renumber_labels(labels[workspace.shared("first copies", find_first_copies)])

    def find_first_copies() -> IntArray:
        # Copies of a row have arbitrary neighbours, but must share a community.
        projection = (workspace.X * np.random.default_rng(0).random(workspace.n_columns)).sum(1)
        _, first_rows, inverse = np.unique(projection, return_index=True, return_inverse=True)
        return first_rows[inverse]

    return workspace.shared(("communities", resolution), find_communities)


def _find_components(workspace: Workspace, max_stretch: float) -> IntArray:
    """Drop each edge that is ``max_stretch`` times longer than the local radius of either end.

    Unlike modularity, this separates clusters that have fewer rows than a row has neighbours.
    """
    rows, distances = workspace.neighbours(_COMPONENT_NEIGHBOURS)
    radii = distances[:, min(_RADIUS_RANK, distances.shape[1]) - 1]
    is_short = distances <= max_stretch * np.minimum(radii[:, None], radii[rows])
    is_short[:, 0] = True
    edges = (np.ones(is_short.sum()), (np.nonzero(is_short)[0], rows[is_short]))
    graph = sparse.coo_array(edges, shape=(workspace.n_rows,) * 2)
    return connected_components(graph, directed=False)[1].astype(np.int64)


def _build_tree(workspace: Workspace, labels: IntArray) -> FloatArray:
    """Merge by edge weight relative to the smaller community, which allows very unequal sizes."""
    weights, sizes = (
        contract_graph(workspace.neighbour_graph, labels).toarray(),
        np.bincount(labels),
    )
    centroids = compute_cluster_sums(workspace.X, labels, len(sizes)) / sizes[:, None]
    distances = cdist(centroids, centroids, "sqeuclidean")
    # A negligible weight orders the merges of communities that share no edge by their distance.
    weights += 1e-9 * np.outer(sizes, sizes) / (1e-3 + distances / (distances.mean() or 1.0))
    return merge_greedily(
        weights, sizes * 1.0, lambda a, b: np.minimum(a, b) ** 0.75 * np.maximum(a, b) ** 0.25
    )


ALGORITHM = Algorithm(
    "communities",
    fit_predict,
    {"n_clusters": Int(2, 20), "resolution": Float(0.25, 16, log=True, steps=4)},
    shortlist=_build_shortlist,
    description="modularity communities of the neighbour graph",
)
