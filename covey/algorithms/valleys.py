"""Clustering by cutting a spanning tree at density minima, which preserves elongated shapes."""

from collections.abc import Sequence

import numpy as np

from covey.algorithms.cluster_counts import MAX_LOW_DIMENSION, find_gap_counts, select_counts
from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.density import compute_density_merges, label_tree_components
from covey.plugins import Algorithm, Choice, Int, Params, Workspace


def fit_predict(workspace: Workspace, params: Params, seed: int) -> IntArray:
    """Remove the ``n_clusters - 1`` tree edges that rank highest by the criterion ``by``."""
    order, _ = _rank_edges(workspace, params["neighbours"], params["by"])
    edges = compute_density_merges(workspace, params["neighbours"]).edges
    return label_tree_components(edges, order[: params["n_clusters"] - 1])


def _build_shortlist(workspace: Workspace, counts: Sequence[int], preset: str) -> list[Params]:
    if workspace.n_columns <= MAX_LOW_DIMENSION or preset == "best":
        grid = [(1, "width", 6), (1, "mass", 5), (8, "width", 5), (8, "depth", 8), (8, "mass", 6)]
    else:
        grid = [(1, "width", 2), (8, "depth", 4)]
    return [
        {"n_clusters": k, "neighbours": neighbour_count, "by": criterion}
        for neighbour_count, criterion, base_size in grid
        for scores in [_rank_edges(workspace, neighbour_count, criterion)[1]]
        for k in select_counts(counts, preset, base_size, find_gap_counts(scores, counts, 2))
    ]


def _rank_edges(workspace: Workspace, neighbour_count: int, by: str) -> tuple[IntArray, FloatArray]:
    """Return the edge indices in order of removal, and the scores of the eligible edges.

    An edge is eligible if both components that it merges have a minimum size. Eligible edges
    come first, in descending order of the criterion ``by``: "width", "depth" or "mass".
    """

    def compute_ranking() -> tuple[IntArray, FloatArray]:
        edges, sizes, depths, masses = compute_density_merges(workspace, neighbour_count)
        scores = {"width": edges.length, "depth": depths * np.log1p(sizes), "mass": masses}[by]
        is_eligible = sizes >= max(3, 0.008 * workspace.n_rows)
        order = np.lexsort((-scores, ~is_eligible))
        return order, np.maximum(scores[order[: is_eligible.sum()]], 0)

    return workspace.shared(("valleys", neighbour_count, by), compute_ranking)


ALGORITHM = Algorithm(
    "valleys",
    fit_predict,
    {
        "n_clusters": Int(2, 20),
        "neighbours": Choice([1, 8]),
        "by": Choice(["width", "depth", "mass"]),
    },
    shortlist=_build_shortlist,
    description="a spanning tree of the rows, cut at the deepest minima of the density",
)
