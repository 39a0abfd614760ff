"""Compare the density estimates and tree operations with SciPy and brute force."""

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from covey.geometry import Workspace
from covey.geometry.density import (
    assign_noise_rows,
    compute_core_radii,
    compute_density_merges,
    label_tree_components,
)
from covey.geometry.partition import renumber_labels


def label_with_scipy(edges, edge_indices):
    row_count = len(edges.length) + 1
    graph = coo_array(
        (np.ones(len(edge_indices)), (edges.first[edge_indices], edges.second[edge_indices])),
        (row_count, row_count),
    )
    return connected_components(graph, directed=False)[1]


@pytest.mark.parametrize("neighbour_count", [1, 8])
def test_density_merges_report_minimum_over_both_components(workspace, neighbour_count):
    merges, radii = (
        compute_density_merges(workspace, neighbour_count),
        compute_core_radii(workspace, neighbour_count),
    )
    for edge, (*endpoints, length) in enumerate(zip(*merges.edges, strict=True)):
        components = label_with_scipy(merges.edges, np.arange(edge))
        depths = [
            np.log(max(length, radii.min()) / radii[components == components[row]])
            for row in endpoints
        ]
        assert merges.size[edge] == min(map(len, depths))
        assert merges.depth[edge] == pytest.approx(min(map(np.max, depths)), abs=1e-9)
        assert merges.mass[edge] == pytest.approx(min(map(np.sum, depths)), abs=1e-9)


def test_label_tree_components_matches_scipy(workspace):
    edges = workspace.spanning_tree
    removed_indices, edge_indices = np.split(
        np.random.default_rng(0).permutation(len(edges.length)), [4]
    )
    np.testing.assert_array_equal(
        renumber_labels(label_tree_components(edges, removed_indices)),
        renumber_labels(label_with_scipy(edges, edge_indices)),
    )


def test_core_radii_are_positive_for_duplicate_rows(workspace):
    assert (compute_core_radii(workspace, 2) > 0).all()


def test_assign_noise_rows_uses_nearest_labelled_row():
    workspace = Workspace([[0], [1], [4], [6], [9]])
    assert assign_noise_rows(np.array([3, -1, -1, -1, 0]), workspace).tolist() == [3, 3, 3, 0, 0]
    assert assign_noise_rows(np.full(5, -1), workspace).tolist() == [-1] * 5
