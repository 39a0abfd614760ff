import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from covey.geometry import Workspace, neighbour_search
from covey.geometry.neighbour_search import find_neighbours


def compute_reference_distances(X, count):
    distances = cdist(X, X)
    np.fill_diagonal(distances, np.inf)
    return np.sort(distances, axis=1)[:, :count]


@given(st.integers(8, 200), st.integers(1, 12), st.booleans(), st.sampled_from([1e-9, 1.0, 1e12]))
def test_find_neighbours_matches_scipy(row_count, column_count, has_duplicates, scale):
    X = np.random.default_rng(row_count).normal(size=(row_count, column_count))
    X = scale * (X.round() if has_duplicates else X)
    rows, distances = find_neighbours(X, 6)
    np.testing.assert_allclose(distances, compute_reference_distances(X, 6), atol=3e-3 * scale)
    np.testing.assert_allclose(distances, np.linalg.norm(X[:, None] - X[rows], axis=2))
    assert (rows != np.arange(row_count)[:, None]).all()


def test_approximate_search_finds_most_neighbours(monkeypatch):
    monkeypatch.setattr(neighbour_search, "MAX_EXACT_ROWS", 100)
    monkeypatch.setattr(neighbour_search, "_ROWS_PER_PROBE", 1200)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4)) @ rng.normal(size=(4, 200))
    expected = compute_reference_distances(X, 10)
    assert np.mean(find_neighbours(X, 10)[1] <= expected[:, -1:] * (1 + 1e-9)) > 0.9


def test_large_workspace_builds_graph_without_distance_matrix():
    workspace = Workspace(np.random.default_rng(0).normal(size=(2000, 3)))
    graph = workspace.neighbour_graph
    assert (graph != graph.T).nnz == 0 and set(graph.data) == {1.0, 4.0}
    assert np.diff(graph.indptr).min() >= 15
    assert "condensed" not in vars(workspace)
