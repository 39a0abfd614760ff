import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import softmax

from covey.geometry import Partition, Workspace
from covey.model import grouping, numbering
from covey.model.prototypes import fit_prototypes


def generate_rings(count, seed):
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % 2
    points = (4 + 6 * labels + rng.normal(0, 0.4, count)) * np.exp(2j * np.pi * rng.random(count))
    return np.column_stack([points.real, points.imag]), labels


@given(st.integers(5, 300), st.integers(1, 9), st.integers(2, 5), st.sampled_from([1e-9, 1, 1e12]))
def test_prototypes_reproduce_separated_clusters(rows, column_count, k, scale):
    rng = np.random.default_rng(rows)
    labels = rng.permutation(rows) % k
    X = scale * (rng.normal(size=(rows, column_count)) + 1000 + 30 * labels[:, None])
    partition = Partition(Workspace(X), labels)
    prediction = fit_prototypes(partition).classify_points(X)
    assert (prediction.labels == partition.labels).all()
    assert (prediction.probabilities.argmax(axis=1) == partition.labels).all()
    np.testing.assert_allclose(prediction.probabilities.sum(axis=1), 1, atol=1e-5)


@given(st.integers(25, 200), st.integers(1, 9), st.integers(2, 5))
def test_prototypes_are_means_of_disjoint_groups_of_five_rows(rows, column_count, k):
    X, labels = np.random.default_rng(rows).normal(size=(rows, column_count)), np.arange(rows) % k
    clusters = [np.flatnonzero(labels == cluster) for cluster in range(k)]
    result, groups = grouping._split_groups(X, labels, clusters)
    assert sorted(np.concatenate(groups)) == list(range(rows))
    assert min(map(len, groups)) >= 5
    assert [set(labels[group]) for group in groups] == [{label} for label in result.labels]
    np.testing.assert_allclose(result.points, [X[group].mean(axis=0) for group in groups], 0, 1e-9)


@pytest.mark.parametrize("column_count", [7, 80])
def test_classification_matches_scipy(column_count):
    rng = np.random.default_rng(0)
    X, new_rows = np.split(rng.normal(size=(1100, column_count)), [400])
    prototypes = fit_prototypes(Partition(Workspace(X), np.arange(400) % 4))
    normalized = (new_rows - prototypes.origin) / prototypes.scale
    scores = cdist(normalized, prototypes.points, "sqeuclidean") + prototypes.offsets
    scores = np.column_stack([scores[:, prototypes.labels == i].min(axis=1) for i in range(4)])
    prediction = prototypes.classify_points(new_rows)
    assert (prediction.labels == scores.argmin(axis=1)).all()
    expected = softmax(-scores / prototypes.temperature, axis=1)
    np.testing.assert_allclose(prediction.probabilities, expected, atol=1e-3)


def test_prototypes_generalize_on_rings():
    X, labels = generate_rings(800, seed=0)
    prototypes = fit_prototypes(Partition(Workspace(X), labels))
    new_rows, expected = generate_rings(5000, seed=1)
    prediction = prototypes.classify_points(new_rows)
    assert (prediction.labels == expected).all()
    assert len(prototypes.points) < 120
    assert np.mean(prediction.probabilities.max(axis=1) > 0.9) > 0.95


def test_probabilities_approximate_gaussian_posterior():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 5))
    X[:, 0] += np.where(np.arange(2000) % 2, 2, -2)
    partition = Partition(Workspace(X), X[:, 0] > 0)
    strength = fit_prototypes(partition).classify_points(X).probabilities.max(axis=1)
    assert np.abs(strength - 1 / (1 + np.exp(-4 * np.abs(X[:, 0])))).max() < 0.12


@pytest.mark.parametrize("repeats", [1, 200])
def test_tie_breaking_is_independent_of_row_position(repeats):
    X = np.tile(np.repeat([[0.1, 0.7, 0.3], [0.7, 0.1, 0.3]], 5, axis=0), repeats)
    prototypes = fit_prototypes(Partition(Workspace(X), np.arange(10) // 5))
    tied_rows = np.tile([0.4, 0.4, 0.3], (1003, repeats))
    assert len(set(prototypes.classify_points(tied_rows).labels)) == 1


def test_match_previous_cluster_ids_does_not_reuse_retired_id():
    labels, previous_labels = np.array([0, 0, 0, 1, 1, 2]), np.array([4, 4, 4, 0, 0, 0])
    assert numbering.match_previous_cluster_ids(
        labels, 3, previous_labels, np.array([0, 1, 4])
    ).tolist() == [4, 0, 5]
