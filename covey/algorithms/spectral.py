"""Spectral clustering of the nearest-neighbour graph, with cached eigenvectors for each graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import sparse
from scipy.linalg import eigh
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh, splu

from covey.algorithms._shared import restrict_to_best_preset, round_up
from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.lloyd import run_lloyd, select_kmeans_plusplus_seeds
from covey.geometry.partition import compute_cluster_sums
from covey.plugins import Algorithm, Choice, Int, Params, Workspace

# Eigenvectors and seeds are cached in fixed block sizes, so results do not depend on call order.
_VECTOR_BLOCK_SIZE = 10
_SEED_BLOCK_SIZE = 20
_MAX_DENSE_ROWS = 200
_MAX_ROTATIONS = 21


def fit_predict(workspace: Workspace, params: Params, seed: int) -> IntArray:
    """Embed the rows in ``n_components`` dimensions, and label them by ``assign_labels``."""
    k = min(params.get("n_clusters", 8), workspace.n_rows)
    settings = params.get("n_neighbors", 10), params.get("n_components", k), seed
    points = workspace.shared(("embedding", settings), lambda: embed_rows(workspace, *settings))
    if params.get("assign_labels") == "discretize":
        return _discretize_embedding(points, seed)
    seed_count = round_up(k, _SEED_BLOCK_SIZE)
    key = ("spectral seeds", settings, seed_count)
    rows = workspace.shared(key, lambda: select_kmeans_plusplus_seeds(points, seed_count, seed))
    return run_lloyd(points, points[rows[:k]], tol=1e-3).labels


def embed_rows(workspace: Workspace, n_neighbors: int, n_components: int, seed: int) -> FloatArray:
    """Compute the spectral embedding of the nearest-neighbour graph.

    Parameters
    ----------
    workspace : Workspace
        The points. The eigenvectors are cached in it.
    n_neighbors : int
        The number of neighbours of each row, including the row itself.
    n_components : int
        The number of eigenvectors.
    seed : int
        The random seed of the eigensolver.

    Returns
    -------
    ndarray of shape (n_rows, n_components)
        The eigenvectors of the random-walk Laplacian with the lowest eigenvalues.
    """
    count = min(round_up(n_components, _VECTOR_BLOCK_SIZE), workspace.n_rows)
    vectors = workspace.shared(
        ("spectral vectors", n_neighbors, count, seed),
        lambda: _compute_eigenvectors(_build_graph(workspace, n_neighbors), count, seed),
    )
    return np.ascontiguousarray(vectors[:, :n_components])


def _build_graph(workspace: Workspace, n_neighbors: int) -> Any:
    """Build the symmetrized sparse adjacency matrix, without self-loops."""
    rows = workspace.neighbours(n_neighbors - 1).rows
    indptr, shape = np.arange(len(rows) + 1) * rows.shape[1], (len(rows), len(rows))
    directed = sparse.csr_array((np.full(rows.size, 0.5), rows.ravel(), indptr), shape)
    return directed + directed.T


def _compute_eigenvectors(graph: Any, count: int, seed: int) -> FloatArray:
    """Compute the first ``count`` eigenvectors of the random-walk Laplacian of ``graph``."""
    rng, degrees = np.random.default_rng(seed), graph.sum(axis=1)
    degrees[degrees == 0] = 1.0
    sqrt_degrees = np.sqrt(degrees)
    # Each connected component contributes an eigenvalue of 0. Iterative solvers miss repeated
    # eigenvalues, so the null space is constructed directly, in a random basis like a solver's.
    component_count, labels = connected_components(graph, directed=False)
    basis = np.linalg.qr(rng.standard_normal((component_count, min(component_count, count))))[0]
    vectors = basis[labels] * np.sqrt(degrees / np.bincount(labels, degrees)[labels])[:, None]
    if component_count < count:
        scaling = sparse.diags_array(1 / sqrt_degrees)
        laplacian = sparse.eye_array(len(degrees)) - scaling @ graph @ scaling
        remaining = _solve_deflated(laplacian, vectors, count - component_count, rng)
        vectors = np.hstack([vectors, remaining])
    return vectors / sqrt_degrees[:, None]


def _solve_deflated(
    laplacian: Any, null_space: FloatArray, count: int, rng: Generator
) -> FloatArray:
    """Compute the ``count`` lowest eigenvectors of ``laplacian`` orthogonal to ``null_space``."""
    row_count, nullity = null_space.shape
    if row_count <= max(_MAX_DENSE_ROWS, 5 * count):
        return eigh(laplacian.toarray(), subset_by_index=(nullity, nullity + count - 1))[1]
    shifted = (laplacian + 1e-5 * sparse.eye_array(row_count)).tocsc()
    factors = splu(shifted, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})

    def deflate_vector(vector: FloatArray) -> FloatArray:
        return vector - null_space @ (vector @ null_space)

    inverse = LinearOperator(shifted.shape, lambda b: deflate_vector(factors.solve(b)), dtype=float)
    initial = deflate_vector(np.asarray(rng.standard_normal(row_count)))
    return eigsh(inverse, count, which="LA", v0=initial, tol=1e-6, ncv=2 * count + 8)[1][:, ::-1]


def _discretize_embedding(points: FloatArray, seed: int) -> IntArray:
    """Label ``points`` by Yu and Shi's method: rotate them until each is close to one axis."""
    row_count, axis_count = points.shape
    points = points / np.linalg.norm(points, axis=0)
    points /= np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-300)
    axes: FloatArray = np.empty((axis_count, axis_count))
    alignment = np.zeros(row_count)
    row = np.random.default_rng(seed).integers(row_count)
    for axis in range(axis_count):
        axes[axis] = points[row]
        alignment += np.abs(points @ axes[axis])
        row = alignment.argmin()
    labels = (points @ axes.T).argmax(axis=1)
    for _ in range(_MAX_ROTATIONS):
        left, _, right = np.linalg.svd(compute_cluster_sums(points, labels, axis_count))
        previous_labels, labels = labels, (points @ (left @ right).T).argmax(axis=1)
        if np.array_equal(previous_labels, labels):
            break
    return labels


def _build_shortlist(workspace: Workspace, counts: Sequence[int]) -> list[Params]:
    fixed_params = {"n_neighbors": 10, "assign_labels": "discretize"}
    return [fixed_params | {"n_components": k} for k in counts if k <= _VECTOR_BLOCK_SIZE]


ALGORITHM = Algorithm(
    "spectral",
    fit_predict,
    {
        "n_neighbors": Int(1, 10),
        "n_components": Int(2, 10),
        "assign_labels": Choice(["kmeans", "discretize"]),
        # "discretize" ignores ``n_clusters`` and gives one cluster for each component.
        "n_clusters": Int(2, 20, when={"assign_labels": ["kmeans"]}),
    },
    shortlist=restrict_to_best_preset(_build_shortlist),
    description="spectral clustering of the nearest-neighbour graph",
)
