"""OPTICS, with one cached ordering for each ``min_samples`` and scikit-learn's xi extraction."""

from collections.abc import Sequence

import numpy as np

from covey.algorithms._shared import compute_core_distances, restrict_to_best_preset
from covey.geometry.arrays import IntArray
from covey.plugins import Algorithm, Choice, Float, Params, Workspace


def fit_predict(workspace: Workspace, params: Params, seed: int) -> IntArray:
    """Extract the clusters for ``xi`` and ``min_cluster_size``, and label noise with -1."""
    from sklearn.cluster import cluster_optics_xi

    min_samples = min(params.get("min_samples", 5), workspace.n_rows)
    graph = workspace.shared(("optics", min_samples), lambda: _build_graph(workspace, min_samples))
    options = {"min_cluster_size": params.get("min_cluster_size"), "xi": params.get("xi", 0.05)}
    # Duplicate rows have a reachability of 0, by which the xi method divides.
    with np.errstate(divide="ignore"):
        return cluster_optics_xi(**graph, min_samples=min_samples, **options)[0]


def _build_graph(workspace: Workspace, min_samples: int) -> dict[str, np.ndarray]:
    """Compute the ``ordering``, ``reachability`` and ``predecessor`` of ``cluster_optics_xi``."""
    row_count, core_distances = workspace.n_rows, compute_core_distances(workspace, min_samples)
    ordering, predecessor = np.empty(row_count, dtype=np.int64), np.full(row_count, -1)
    reachability, tentative = np.empty(row_count), np.full(row_count, np.inf)
    is_unvisited = np.ones(row_count, dtype=bool)
    for step in range(row_count):
        row = ordering[step] = tentative.argmin()
        reachability[row], tentative[row], is_unvisited[row] = tentative[row], np.inf, False
        distances = np.maximum(workspace.distances[row], core_distances[row])
        improved = ((distances < tentative) & is_unvisited).nonzero()[0]
        tentative[improved], predecessor[improved] = distances[improved], row
    return {"ordering": ordering, "reachability": reachability, "predecessor": predecessor}


def _build_shortlist(workspace: Workspace, counts: Sequence[int]) -> list[Params]:
    return [{"min_samples": 10, "xi": xi, "min_cluster_size": 0.1} for xi in (0.02, 0.1)]


ALGORITHM = Algorithm(
    "optics",
    fit_predict,
    {
        "min_samples": Choice([5, 10, 20]),
        "xi": Float(0.02, 0.1, log=True, steps=2),
        "min_cluster_size": Float(0.03, 0.15, log=True, steps=2),
    },
    shortlist=restrict_to_best_preset(_build_shortlist),
    description="OPTICS: valleys of the reachability plot, and noise",
)
