"""Test label renumbering, partition statistics and the adjusted Rand index."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from covey.geometry import Partition, Workspace
from covey.geometry.agreement import compute_ari_with_true_labels, compute_pairwise_ari
from covey.geometry.partition import renumber_labels

ROW_COUNT = 14
LABELS = st.lists(st.integers(-1, 5), min_size=ROW_COUNT, max_size=ROW_COUNT)
WORKSPACE = Workspace(np.random.default_rng(0).normal(size=(ROW_COUNT, 3)))


@given(
    st.one_of(
        st.lists(element_strategy, min_size=1)
        for element_strategy in (
            st.integers(-2, 9),
            st.integers(-(2**62), 2**62),
            st.booleans(),
            st.text("ab"),
        )
    )
)
def test_renumber_labels_numbers_by_first_appearance_without_modifying_input(labels):
    input_labels = np.array(labels)
    np.testing.assert_array_equal(renumber_labels(input_labels), pd.factorize(np.array(labels))[0])
    assert input_labels.tolist() == labels


@given(LABELS)
def test_partition_statistics_match_direct_computation(labels):
    partition = Partition(WORKSPACE, labels)
    assert partition.k == len(set(labels))
    for cluster in range(partition.k):
        mask = partition.labels == cluster
        rows = WORKSPACE.X[mask]
        squares = (rows - rows.mean(axis=0)) ** 2
        assert partition.sizes[cluster] == len(rows)
        assert partition.centroids[cluster] == pytest.approx(rows.mean(axis=0))
        assert partition.column_squares[cluster] == pytest.approx(squares.sum(axis=0))
        assert partition.squared_residuals[mask] == pytest.approx(squares.sum(axis=1))
        assert partition.distance_sums[:, cluster] == pytest.approx(cdist(WORKSPACE.X, rows).sum(1))


@given(LABELS, LABELS)
def test_partition_key_is_equal_only_for_equivalent_labels(first, second):
    key = Partition(WORKSPACE, first).key
    assert key == Partition(WORKSPACE, 40 - 3 * np.array(first)).key
    assert (key == Partition(WORKSPACE, second).key) == (adjusted_rand_score(first, second) == 1)


@given(st.lists(LABELS, min_size=1, max_size=3), st.lists(LABELS, min_size=1, max_size=2))
def test_pairwise_ari_matches_sklearn(first, second):
    first = [*first, [0] * ROW_COUNT, list(range(ROW_COUNT))]
    second = [*second, list(range(ROW_COUNT))]
    expected = [[adjusted_rand_score(left, right) for right in second] for left in first]
    np.testing.assert_allclose(compute_pairwise_ari(first, second), expected, atol=1e-12)


def test_ari_with_true_labels_excludes_negative_labels():
    true_labels = np.array([0, 0, 1, 1, -1, -1])
    scores = compute_ari_with_true_labels([[5, 5, 7, 7, 5, 7], [0, 1, 0, 1, 2, 2]], true_labels)
    assert scores == pytest.approx([1, -0.5])
