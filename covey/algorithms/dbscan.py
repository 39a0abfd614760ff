"""DBSCAN for any ``eps`` from one cached spanning tree of the mutual reachability distances."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import squareform

from covey.algorithms._shared import compute_core_distances, restrict_to_best_preset
from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.density import label_tree_components
from covey.geometry.spanning import TreeEdges, compute_spanning_tree
from covey.plugins import Algorithm, Choice, Float, Params, Workspace

_MIN_SAMPLES = 5


class _ReachabilityGraph(NamedTuple):
    """The ``min_samples`` nearest rows of each row, including itself, and the spanning tree."""

    neighbour_rows: IntArray
    neighbour_distances: FloatArray
    core_distances: FloatArray
    tree: TreeEdges


def fit_predict(workspace: Workspace, params: Params, seed: int) -> IntArray:
    """Label the rows for ``eps``, ``min_samples`` and ``metric``, with -1 for noise."""
    metric, min_samples = params.get("metric", "minkowski"), params.get("min_samples", _MIN_SAMPLES)
    if metric == "minkowski":
        metric = {1: "cityblock", 2: "euclidean"}[params.get("p", 2)]
    if min_samples > workspace.n_rows:
        return np.full(workspace.n_rows, -1)
    key = ("dbscan", metric, min_samples)
    graph = workspace.shared(key, lambda: _build_graph(workspace, metric, min_samples))
    return _extract_labels(graph, params.get("eps", 0.5))


def _build_graph(workspace: Workspace, metric: str, min_samples: int) -> _ReachabilityGraph:
    # The workspace caches the square matrix of the Euclidean metric only.
    condensed = workspace.condensed_in(metric)
    matrix = workspace.distances if metric == "euclidean" else squareform(condensed, checks=False)
    rows = np.argpartition(matrix, min_samples - 1, axis=1)[:, :min_samples].copy()
    distances = np.take_along_axis(matrix, rows, axis=1)
    core_distances = distances.max(axis=1)
    tree = compute_spanning_tree(matrix, core_distances)
    return _ReachabilityGraph(rows, distances, core_distances, tree)


def _extract_labels(graph: _ReachabilityGraph, eps: float) -> IntArray:
    """Label each cluster with the index of its first core row, and noise with -1."""
    row_count, is_core = len(graph.core_distances), graph.core_distances <= eps
    components = label_tree_components(graph.tree, np.flatnonzero(graph.tree.length > eps))
    first_rows = np.full(row_count, row_count)
    np.minimum.at(first_rows, components, np.arange(row_count))
    labels = np.where(is_core, first_rows[components], row_count)
    # A border row has fewer than ``min_samples`` rows within ``eps``, so all of them are in
    # ``neighbour_rows``. It takes the lowest label among them, as in scikit-learn.
    candidates = np.where(graph.neighbour_distances <= eps, labels[graph.neighbour_rows], row_count)
    labels = np.where(is_core, labels, candidates.min(axis=1))
    return np.where(labels < row_count, labels, -1)


def _build_shortlist(workspace: Workspace, counts: Sequence[int]) -> list[Params]:
    radii = np.quantile(compute_core_distances(workspace, _MIN_SAMPLES), [0.7, 0.85, 0.95])
    return [{"eps": float(f"{eps:.4g}")} for eps in np.unique(radii) if eps > 0]


ALGORITHM = Algorithm(
    "dbscan",
    fit_predict,
    {
        "metric": Choice(["minkowski", "cosine"]),
        "p": Choice([1, 2], when={"metric": ["minkowski"]}),
        "eps": Float(0.001, 1.0, log=True, steps=40),
    },
    shortlist=restrict_to_best_preset(_build_shortlist),
    description="DBSCAN: regions of high density, and noise",
)
