import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from covey.geometry import Workspace
from covey.geometry.communities import contract_graph, optimize_modularity
from covey.geometry.isolated_groups import find_isolated_groups


def build_graph(seed):
    return Workspace(np.random.default_rng(seed).normal(size=(60, 3))).neighbour_graph


def compute_modularity(adjacency, labels, resolution):
    degrees = adjacency.sum(axis=1)
    excess = adjacency - resolution * np.outer(degrees, degrees) / degrees.sum()
    return excess[labels[:, None] == labels].sum() / degrees.sum()


@given(st.integers(0, 99), st.integers(1, 60))
def test_contract_graph_matches_matrix_product(seed, count):
    graph, labels = build_graph(seed), np.random.default_rng(seed).permutation(60) % count
    membership = np.eye(count)[labels]
    expected = membership.T @ graph.toarray() @ membership
    np.testing.assert_allclose(contract_graph(graph, labels).toarray(), expected)


@given(st.integers(0, 99), st.sampled_from([0.5, 1.0, 3.0]))
def test_optimize_modularity_leaves_almost_no_gain_to_single_moves(seed, resolution):
    graph = build_graph(seed)
    adjacency, labels = graph.toarray(), optimize_modularity(graph, resolution)
    modularity = compute_modularity(adjacency, labels, resolution)
    for node in range(0, 60, 4):
        for community in set(labels[adjacency[node] > 0]):
            moved = np.where(np.arange(60) == node, community, labels)
            assert compute_modularity(adjacency, moved, resolution) < modularity + 0.003


def test_find_isolated_groups_accepts_only_compact_groups_of_natural_scale():
    points = np.random.default_rng(0).normal(size=(1000, 3))
    points[:12] += [30, -30, 0]
    points[12:24, 0] = 9999
    points[24:36, 1] = (points[24:36, 1] + 50) * 100
    points[36:40] -= 40
    groups = find_isolated_groups(points, np.arange(80))
    assert [group.tolist() for group in groups] == [list(range(12))]
