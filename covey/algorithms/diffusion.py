"""Spectral clustering of a locally scaled neighbour graph, with cached eigenvectors."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh

from covey.algorithms._shared import round_up
from covey.algorithms.cluster_counts import MAX_LOW_DIMENSION, select_counts
from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.density import compute_core_radii
from covey.geometry.lloyd import fit_kmeans
from covey.plugins import Algorithm, Int, Params, Workspace

_NEIGHBOUR_COUNT = 10
# Eigenvectors are computed in multiples of this count, so one decomposition serves several k.
_VECTOR_BLOCK_SIZE = 10
_MAX_DENSE_ROWS = 200


def fit_predict(workspace: Workspace, params: Params, seed: int) -> IntArray:
    """Run k-means on the row-normalized first ``n_clusters`` eigenvectors."""
    k = min(params["n_clusters"], workspace.n_rows)
    count = min(round_up(k, _VECTOR_BLOCK_SIZE), workspace.n_rows)
    vectors = workspace.shared(("diffusion", count), lambda: _compute_embedding(workspace, count))
    norms = np.maximum(np.linalg.norm(vectors[:, :k], axis=1, keepdims=True), 1e-300)
    return fit_kmeans(vectors[:, :k] / norms, k, seed).labels


def _build_shortlist(workspace: Workspace, counts: Sequence[int], preset: str) -> list[Params]:
    return [] if preset == "fast" else [{"n_clusters": k} for k in select_counts(counts, preset, 9)]


def _compute_embedding(workspace: Workspace, count: int) -> FloatArray:
    """Compute the ``count`` eigenvectors of the normalized Laplacian with lowest eigenvalues."""
    row_count, identity = workspace.n_rows, sparse.eye_array(workspace.n_rows)
    neighbours, tree = workspace.neighbours(_NEIGHBOUR_COUNT), workspace.spanning_tree
    # The spanning tree makes the graph connected, so the eigenvectors have a well-defined order.
    first = np.concatenate([np.repeat(np.arange(row_count), neighbours.rows.shape[1]), tree.first])
    second = np.concatenate([neighbours.rows.ravel(), tree.second])
    lengths = np.concatenate([neighbours.distances.ravel(), tree.length])
    radii = compute_core_radii(workspace, 8)
    scaled_squares = lengths**2 / (radii[first] * radii[second])
    weights = np.exp(-scaled_squares) + 0.01 / (1 + scaled_squares)
    graph = sparse.csr_array((weights, (first, second)), identity.shape)
    graph = graph + graph.T
    scaling = sparse.diags_array(graph.sum(axis=1) ** -0.5)
    laplacian = identity - scaling @ graph @ scaling
    if row_count <= max(_MAX_DENSE_ROWS, 3 * count):
        return np.linalg.eigh(laplacian.toarray())[1][:, :count]
    initial_vector = np.random.default_rng(0).random(row_count)
    if workspace.n_columns <= MAX_LOW_DIMENSION:
        # Use shift-invert mode: the matrix is cheap to factorize, and its eigenvalues are too
        # closely spaced for plain Lanczos iteration.
        values, vectors = eigsh(laplacian.tocsc(), count, sigma=-1e-3, v0=initial_vector, tol=1e-4)
        return vectors[:, np.argsort(values)]
    values, vectors = eigsh(2 * identity - laplacian, count, v0=initial_vector, tol=1e-4)
    return vectors[:, np.argsort(-values)]


ALGORITHM = Algorithm(
    "diffusion",
    fit_predict,
    {"n_clusters": Int(2, 20)},
    shortlist=_build_shortlist,
    description="spectral clustering on a neighbour graph scaled to the local density",
)
