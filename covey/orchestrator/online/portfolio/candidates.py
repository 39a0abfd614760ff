"""Candidate generation: the shortlist of every algorithm, in every non-redundant view."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial.distance import pdist

from covey.geometry import Partition, Workspace
from covey.geometry.density import assign_noise_rows
from covey.orchestrator.online.portfolio.selection import select_algorithms, select_views
from covey.plugins import Algorithm, Arrays, Candidate, Context, Features, Params, Request
from covey.plugins.boundary import fit_view, run_algorithm, run_shortlist
from covey.plugins.spaces import grid, restrict_cluster_counts
from covey.ranking.indices import select_probe_rows

# These three limits apply only if request.k is None.
_MAX_CLUSTERS, _MIN_MEAN_CLUSTER_SIZE, _MIN_CLUSTER_SIZE = 1000, 4, 5
_GRID_LIMITS = {"fast": 10, "default": 20, "best": 60}
# Views whose pairwise distances are correlated this strongly give nearly the same candidates.
_MAX_VIEW_CORRELATION = {"fast": 0.97, "default": 0.99, "best": 0.998}


def fit_distinct_views(
    features: Features, request: Request, context: Context
) -> Iterator[tuple[Workspace, Arrays]]:
    """Yield the workspace and state of each base view, skipping redundant ones unless requested."""
    if request.metric:
        from covey.views.distance import fit_metric_workspace

        yield from filter(None, [fit_metric_workspace(features, request.metric, request.distances)])
        return
    previous_distances: list[np.ndarray] = []
    max_correlation = _MAX_VIEW_CORRELATION[request.preset]
    for name in select_views(request, context).base:
        if (fitted_view := fit_view(context.components.views[name], features)) is None:
            continue
        distances = pdist(fitted_view[0].X[select_probe_rows(features.n_rows)[::2]])
        distances -= distances.mean() if len(distances) else 0
        distances /= np.linalg.norm(distances) or 1.0
        if request.views or all(
            distances @ previous < max_correlation for previous in previous_distances
        ):
            previous_distances.append(distances)
            yield fitted_view


def generate_view_candidates(
    workspace: Workspace,
    state: Arrays,
    request: Request,
    context: Context,
    algorithms: Sequence[str] | None = None,
    is_first_view: bool = True,
) -> Iterator[Candidate]:
    """Generate the distinct partitions of one view that have an allowed number of clusters.

    Parameters
    ----------
    workspace, state
        The points and the state of the fitted view.
    request : Request
        The search options.
    context : Context
        The components and the seed.
    algorithms : sequence of str, optional
        The names of the algorithms. By default, the base selection of ``request``.
    is_first_view : bool
        Whether to include the algorithms that ignore the view.

    Yields
    ------
    Candidate
        An unscored candidate, attributed to the first algorithm that produced its partition.
    """
    cluster_counts = get_allowed_cluster_counts(request, workspace.n_rows)
    # Very small clusters are merged into their neighbours, unless request.k may require them.
    min_size = 1 if request.k else min(_MIN_CLUSTER_SIZE, 1 + workspace.n_rows // 40)
    seen_keys: set[bytes] = set()
    for name in algorithms or select_algorithms(request, context).base:
        algorithm = context.components.algorithms[name]
        if not (is_first_view or algorithm.uses_view):
            continue
        configurations = _select_configurations(algorithm, workspace, cluster_counts, request)
        results = run_algorithm(algorithm, workspace, configurations, context.seed, request)
        for params, labels in results:
            partition = Partition(workspace, assign_noise_rows(labels, workspace))
            if partition.sizes.min() < min_size and name not in request.spaces:
                small_cluster_mask = partition.sizes[partition.labels] < min_size
                labels = np.where(small_cluster_mask, -1, partition.labels)
                partition = Partition(workspace, assign_noise_rows(labels, workspace))
            is_allowed = partition.k in cluster_counts
            if name in request.spaces and "n_clusters" in params and request.k is None:
                is_allowed = 2 <= partition.k == params["n_clusters"]
            if is_allowed and partition.key not in seen_keys:
                seen_keys.add(partition.key)
                yield Candidate(partition, state, name, params)


def get_allowed_cluster_counts(request: Request, row_count: int) -> range:
    """Return ``request.k`` limited to ``row_count``, or the default range if it is None."""
    if request.k is not None:
        return range(request.k.start, min(request.k.stop, row_count + 1))
    return range(2, max(2, min(_MAX_CLUSTERS, row_count // _MIN_MEAN_CLUSTER_SIZE)) + 1)


def _select_configurations(
    algorithm: Algorithm, workspace: Workspace, cluster_counts: range, request: Request
) -> list[Params]:
    """Return the shortlist of ``algorithm``, or else a subsample of its grid."""
    if not cluster_counts:
        return []
    if algorithm.shortlist is not None and algorithm.name not in request.spaces:
        shortlist = run_shortlist(algorithm, workspace, cluster_counts, request)
        # An empty shortlist skips the table, unless the user requested the algorithm by name.
        if shortlist != [] or not request.algorithms:
            return shortlist or []
    space = request.spaces.get(algorithm.name, algorithm.space)
    is_requested = request.algorithms is not None or algorithm.name in request.spaces
    limit = _GRID_LIMITS[request.preset] * (3 if is_requested else 1)
    configurations = grid(restrict_cluster_counts(space, request.k and cluster_counts), limit)
    return [params for params in configurations if params.get("n_clusters", 0) <= workspace.n_rows]
