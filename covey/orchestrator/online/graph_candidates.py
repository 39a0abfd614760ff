"""Candidates of the graph stage: communities of many rows, and the sample's best partitions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from covey.geometry import Partition, Workspace
from covey.geometry.arrays import IntArray
from covey.geometry.neighbour_search import find_nearest_points
from covey.geometry.partition import renumber_labels
from covey.model.prototypes import fit_prototypes
from covey.plugins import Candidate, Context, Features, Params, Request
from covey.plugins.boundary import run_algorithm, run_shortlist, transform_view

GRAPH_ALGORITHM = "communities"
MAX_CLUSTERS = 1000
_SAMPLE_LEADERS, _LLOYD_ITERATIONS, _MIN_CLUSTER_SIZE = 4, 4, 5
# The views that preserve the geometry of embeddings and principal components, by preference.
_GEOMETRIC_VIEWS = ("proportions", "cosine", "raw", "standard")
_RESOLUTIONS = (2.0 ** np.arange(-6, 8.1, 2 / 3)).round(4).tolist()
_MAX_STRETCH = 1.6
_MERGE_RESOLUTION, _MERGE_COUNTS = 4.0, (2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 19, 24, 30)


def generate_graph_candidates(
    sample_candidates: Sequence[Candidate], features: Features, request: Request, context: Context
) -> list[Candidate]:
    """Partition all rows of ``features`` in at most two views.

    Parameters
    ----------
    sample_candidates : sequence of Candidate
        The portfolio's ranked candidates on a sample of the rows.
    features : Features
        The rows, in random order.
    request, context
        The search options, and the components.

    Returns
    -------
    list of Candidate
        Distinct partitions with an allowed cluster count. Those that stem from the sample keep
        their score, and the others have the score 0.
    """
    leaders, states = sample_candidates[:_SAMPLE_LEADERS], {c.view: c for c in sample_candidates}
    geometric_views = [name for name in _GEOMETRIC_VIEWS if name in states]
    views = list(dict.fromkeys([leaders[0].view, *geometric_views]))[:2]
    candidates: list[Candidate] = []
    for name in views:
        state = states[name].view_state
        points = transform_view(context.components.views[name], state, features)
        workspace = Workspace(points, view=name, features=features)
        if name == leaders[0].view:
            for leader in leaders:
                candidates += _extend_candidate(leader, leaders[0], workspace, context)
        algorithm = context.components.algorithms[GRAPH_ALGORITHM]
        configurations = _list_configurations(workspace, request, context)
        for params, labels in run_algorithm(algorithm, workspace, configurations, 0, request):
            labels = labels if request.k else _absorb_small_clusters(labels, workspace)
            candidates.append(
                Candidate(Partition(workspace, labels), state, algorithm.name, params, 0)
            )
    distinct: dict[bytes, Candidate] = {}
    for candidate in candidates:
        if candidate.partition.k in (request.k or range(2, MAX_CLUSTERS + 1)):
            distinct.setdefault(candidate.partition.key, candidate)
    return list(distinct.values())


def _list_configurations(workspace: Workspace, request: Request, context: Context) -> list[Params]:
    if request.k and len(request.k) <= 10:
        algorithm = context.components.algorithms[GRAPH_ALGORITHM]
        return run_shortlist(algorithm, workspace, request.k, request) or []
    resolutions = [r for r in _RESOLUTIONS if r < workspace.n_rows / 50]
    merges = [{"n_clusters": k, "resolution": _MERGE_RESOLUTION} for k in _MERGE_COUNTS]
    return [
        *({"resolution": resolution} for resolution in resolutions),
        *merges,
        {"max_stretch": _MAX_STRETCH},
    ]


def _extend_candidate(
    candidate: Candidate, host: Candidate, workspace: Workspace, context: Context
) -> list[Candidate]:
    """Label all rows by the prototypes of ``candidate``, and refine that by Lloyd's iterations.

    Both partitions are placed in ``workspace``, which is the view of ``host``.
    """
    points = workspace.X
    if candidate.view != host.view:
        view = context.components.views[candidate.view]
        points = transform_view(view, candidate.view_state, workspace.features)
    partition = Partition(
        workspace, fit_prototypes(candidate.partition).classify_points(points).labels
    )
    extended = replace(candidate, partition=partition, view_state=host.view_state)
    if candidate is not host:
        return [extended]
    centred = (points - workspace.centre).astype(np.float32)
    for _ in range(_LLOYD_ITERATIONS):
        centroids = (partition.centroids - workspace.centre).astype(np.float32)
        partition = Partition(workspace, find_nearest_points(centred, centroids)[:, 0])
    params = {"n_clusters": partition.k}
    return [extended, Candidate(partition, host.view_state, "kmeans", params, 0.99 * host.score)]


def _absorb_small_clusters(labels: IntArray, workspace: Workspace) -> IntArray:
    """Give the rows of very small clusters the label of their nearest neighbour in a larger one."""
    is_small = np.bincount(labels)[labels] < _MIN_CLUSTER_SIZE
    if not is_small.any():
        return labels
    neighbours = workspace.neighbours(15).rows[is_small]
    labels = labels.copy()
    nearest = neighbours[np.arange(len(neighbours)), is_small[neighbours].argmin(axis=1)]
    labels[is_small] = labels[nearest]
    return renumber_labels(labels)
