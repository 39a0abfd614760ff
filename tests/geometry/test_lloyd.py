"""Compare k-means with scikit-learn and with a NumPy implementation of k-means++."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from covey.geometry.lloyd import fit_kmeans, run_lloyd, select_kmeans_plusplus_seeds

SEEDS = st.integers(0, 10**6)


def generate_points(seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(80, rng.integers(1, 9))) + 3 * rng.integers(3, size=(80, 1))


def select_reference_seeds(X, k, seed):
    draws, squared_distances = (
        np.random.default_rng(seed).random((k, 4)),
        cdist(X, X, "sqeuclidean"),
    )
    seed_rows = [int(draws[0, 0] * len(X))]
    for trial_draws in draws[1:]:
        min_squares = squared_distances[seed_rows].min(axis=0)
        candidates = np.searchsorted(np.cumsum(min_squares), trial_draws * min_squares.sum())
        seed_rows.append(
            candidates[np.minimum(squared_distances[candidates], min_squares).sum(axis=1).argmin()]
        )
    return seed_rows


@given(SEEDS, st.integers(1, 6))
def test_kmeans_plusplus_seeds_match_reference_implementation(seed, k):
    X = generate_points(seed)
    assert select_kmeans_plusplus_seeds(X, k, seed).tolist() == select_reference_seeds(X, k, seed)
    assert select_kmeans_plusplus_seeds(X, 10, seed)[:k].tolist() == select_reference_seeds(
        X, k, seed
    )


@given(SEEDS, st.integers(2, 5))
def test_run_lloyd_matches_sklearn(seed, k):
    X = generate_points(seed)
    initial_centres = X[select_kmeans_plusplus_seeds(X, k, seed)]
    actual, expected = (
        run_lloyd(X, initial_centres, tol=0),
        KMeans(k, init=initial_centres, n_init=1, tol=0).fit(X),
    )
    np.testing.assert_array_equal(actual.labels, expected.labels_)
    np.testing.assert_allclose(actual.centres, expected.cluster_centers_, atol=1e-9)
    assert actual.inertia == pytest.approx(expected.inertia_)


def test_fit_kmeans_has_zero_residuals_when_k_exceeds_distinct_rows():
    X = np.repeat(np.eye(3), 5, axis=0)
    result = fit_kmeans(X, 6, seed=0, n_init=2)
    np.testing.assert_array_equal(result.centres[result.labels], X)
