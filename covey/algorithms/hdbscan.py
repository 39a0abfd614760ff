"""HDBSCAN, with one cached hierarchy for each ``min_samples``."""

from collections.abc import Sequence

import numpy as np

from covey.algorithms._shared import compute_core_distances, restrict_to_best_preset
from covey.geometry.arrays import IntArray
from covey.geometry.spanning import compute_spanning_tree
from covey.plugins import Algorithm, Choice, Params, Workspace

# Two node indices and the density (the inverse distance) at which they merge. The rows are the
# first ``n_rows`` nodes, and merge ``i`` creates node ``n_rows + i``.
_Merge = tuple[int, int, float]


def fit_predict(workspace: Workspace, params: Params, seed: int) -> IntArray:
    """Label the rows with the selected clusters of the hierarchy, and noise with -1."""
    min_cluster_size: int = max(params.get("min_cluster_size", 5), 2)
    min_samples = params.get("min_samples") or min_cluster_size
    merges = workspace.shared(("hdbscan", min_samples), lambda: _build_tree(workspace, min_samples))
    leaves_only = params.get("cluster_selection_method") == "leaf"
    selected = _select_clusters(merges, min_cluster_size, leaves_only)
    # Labels propagate from the root, so the highest selected node labels all its descendants.
    labels = [-1] * (2 * len(merges) + 1)
    for node, (left, right, _) in reversed(list(enumerate(merges, workspace.n_rows))):
        is_cluster_root = labels[node] < 0 and node in selected
        labels[left] = labels[right] = node if is_cluster_root else labels[node]
    return np.array(labels[: workspace.n_rows])


def _build_tree(workspace: Workspace, min_samples: int) -> list[_Merge]:
    """Build the single-linkage hierarchy of the mutual reachability distances."""
    from scipy.cluster.hierarchy import DisjointSet

    core_distances = compute_core_distances(workspace, min_samples)
    edges = compute_spanning_tree(workspace.distances, core_distances)
    endpoints = zip(edges.first.tolist(), edges.second.tolist(), strict=True)
    densities = (1 / np.maximum(edges.length, 1e-150)).tolist()
    components, node_by_root = DisjointSet(range(workspace.n_rows)), list(range(workspace.n_rows))
    merges: list[_Merge] = []
    for index, (first, second) in enumerate(endpoints):
        left, right = components[first], components[second]
        merges.append((node_by_root[left], node_by_root[right], densities[index]))
        components.merge(left, right)
        node_by_root[left] = node_by_root[right] = workspace.n_rows + index
    return merges


def _select_clusters(merges: list[_Merge], min_cluster_size: int, leaves_only: bool) -> set[int]:
    """Return the nodes that are at least as stable as the best selection of their descendants.

    With ``leaves_only``, return only the clusters that never split.
    """
    sizes = [1] * (len(merges) + 1)
    # For each node, the sum of the densities at which its rows leave its cluster.
    density_sums = [0.0] * len(sizes)
    # For each node, the stability of the best selection below its cluster; None if it never splits.
    subtree_stabilities: list[float | None] = [None] * len(sizes)
    selected = set()
    for left, right, density in merges:
        larger, smaller = (left, right) if sizes[left] >= sizes[right] else (right, left)
        sizes.append(sizes[larger] + sizes[smaller])
        if sizes[smaller] < min_cluster_size <= sizes[larger]:
            density_sums.append(density_sums[larger] + density * sizes[smaller])
            subtree_stabilities.append(subtree_stabilities[larger])
            continue
        density_sums.append(density * sizes[-1])
        if sizes[larger] < min_cluster_size:
            subtree_stabilities.append(None)
            continue
        total_stability = 0.0
        for child in (larger, smaller):
            stability = density_sums[child] - density * sizes[child]
            subtree_stability = subtree_stabilities[child]
            if subtree_stability is None or (not leaves_only and stability >= subtree_stability):
                selected.add(child)
                total_stability += stability
            else:
                total_stability += subtree_stability
        subtree_stabilities.append(total_stability)
    return selected


def _build_shortlist(workspace: Workspace, counts: Sequence[int]) -> list[Params]:
    sizes = sorted({max(workspace.n_rows // divisor, 5) for divisor in (50, 20, 8)})
    return [{"min_samples": 5, "min_cluster_size": size} for size in sizes]


ALGORITHM = Algorithm(
    "hdbscan",
    fit_predict,
    {
        "min_samples": Choice([2, 5, 10]),
        "min_cluster_size": Choice([5, 10, 20, 40, 80]),
        "cluster_selection_method": Choice(["eom", "leaf"]),
    },
    shortlist=restrict_to_best_preset(_build_shortlist),
    description="HDBSCAN: the most stable regions of any density, and noise",
)
