"""Compare the cached geometry of a workspace with SciPy and NumPy."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist, squareform

from covey.geometry import Workspace
from covey.geometry.principal import compute_principal_axes, project_onto_principal_axes
from covey.geometry.spanning import compute_spanning_tree


def test_sorted_pairs_lists_all_pairs_in_ascending_order(workspace):
    pairs, distances = workspace.sorted_pairs, cdist(workspace.X, workspace.X)
    first, second = np.divmod(pairs.rows, 2**16)
    upper_indices = np.triu_indices(workspace.n_rows, 1)
    assert sorted(zip(first, second, strict=True)) == list(zip(*upper_indices, strict=True))
    np.testing.assert_array_equal(pairs.lengths, distances[first, second])
    np.testing.assert_array_equal(pairs.lengths, np.sort(distances[upper_indices]))
    np.testing.assert_array_equal(pairs.lengths[pairs.longer], np.unique(distances[upper_indices]))


@pytest.mark.parametrize("count", [1, 5, 30, 500])
def test_neighbours_returns_nearest_rows_excluding_self(workspace, count):
    distances = cdist(workspace.X, workspace.X) + np.diag(np.full(workspace.n_rows, np.inf))
    neighbours = workspace.neighbours(count)
    np.testing.assert_array_equal(neighbours.distances, np.sort(distances)[:, :-1][:, :count])
    np.testing.assert_array_equal(
        neighbours.distances, np.take_along_axis(distances, neighbours.rows, 1)
    )


@pytest.mark.parametrize("use_core_distances", [False, True])
def test_spanning_tree_lengths_match_single_linkage_heights(workspace, use_core_distances):
    core_distances = workspace.neighbours(4).distances[:, -1] if use_core_distances else None
    reachability = workspace.distances
    if use_core_distances:
        reachability = np.maximum(reachability, np.maximum.outer(core_distances, core_distances))
    first, second, length = compute_spanning_tree(workspace.distances, core_distances)
    np.testing.assert_array_equal(length, linkage(squareform(reachability, checks=False))[:, 2])
    np.testing.assert_array_equal(length, reachability[first, second])
    graph = coo_array((np.ones(len(first)), (first, second)), reachability.shape)
    assert connected_components(graph, directed=False)[0] == 1


def test_workspace_computes_each_cached_value_once():
    workspace, calls = Workspace([[0.0], [1.0]]), []
    for key in "aab":
        workspace.shared(key, lambda key=key: calls.append(key))
    assert calls == ["a", "b"]
    assert workspace.distances is workspace.distances


def test_condensed_in_gives_zero_vector_cosine_distance_one():
    assert Workspace([[0, 0], [1, 0], [2, 0]]).condensed_in("cosine").tolist() == [1, 1, 0]


@pytest.mark.parametrize("shape", [(50, 4), (6, 20)])
def test_principal_axes_match_svd(shape):
    X = np.random.default_rng(0).normal(size=shape) * np.arange(1, shape[1] + 1) + 100
    _, singular_values, vectors = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    directions, variances = compute_principal_axes(X)
    rank = min(shape[0] - 1, shape[1])
    np.testing.assert_allclose(variances, singular_values[:rank] ** 2 / len(X))
    np.testing.assert_allclose(np.abs(vectors[:rank] @ directions), np.eye(rank), atol=1e-8)
    assert project_onto_principal_axes(Workspace(X), 3).var(axis=0).mean() == pytest.approx(1)
