"""Concentric clusters with no density minimum between them, such as a core and its periphery."""

from collections.abc import Sequence

import numpy as np

from covey.algorithms.cluster_counts import select_counts
from covey.geometry.arrays import IntArray
from covey.geometry.density import compute_centre_distances, compute_core_radii
from covey.geometry.lloyd import fit_kmeans
from covey.plugins import Algorithm, Choice, Int, Params, Workspace

_NEIGHBOUR_COUNT = 8


def fit_predict(workspace: Workspace, params: Params, seed: int) -> IntArray:
    """Run one-dimensional k-means on the distance to the centre or on the log core radius.

    ``params["by"]`` is "radius" for the former and "density" for the latter.
    """
    if params["by"] == "radius":
        scores = compute_centre_distances(workspace)
    else:
        # A single row's density estimate is too noisy, so it is averaged twice over neighbours.
        neighbour_rows = workspace.neighbours(_NEIGHBOUR_COUNT).rows
        log_radii = np.log(compute_core_radii(workspace, _NEIGHBOUR_COUNT))
        scores = log_radii[neighbour_rows].mean(axis=1)[neighbour_rows].mean(axis=1)
    k = min(params["n_clusters"], workspace.n_rows)
    return fit_kmeans(scores[:, None], k, seed, n_init=2).labels


def _build_shortlist(workspace: Workspace, counts: Sequence[int], preset: str) -> list[Params]:
    return [
        {"n_clusters": k, "by": criterion}
        for criterion, base_size in ([] if preset == "fast" else [("radius", 2), ("density", 1)])
        for k in select_counts(counts, preset, base_size)
    ]


ALGORITHM = Algorithm(
    "layers",
    fit_predict,
    {"n_clusters": Int(2, 6), "by": Choice(["radius", "density"])},
    shortlist=_build_shortlist,
    description="layers by distance from the centre, or by density",
)
