"""Test that each portfolio algorithm recovers the cluster structure that it is designed for."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.special import softmax
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

from covey.algorithms._shared import cut_tree
from covey.algorithms.cluster_counts import suggest_counts
from covey.algorithms.mixtures import fit_mixtures
from covey.plugins import Features, Workspace
from covey.plugins.search import PRESETS
from covey.registry import default_registry

ALGORITHMS = default_registry().algorithms


def compute_fit_ari(name, points, true_labels, features=None, **params):
    """Fit algorithm ``name`` with the true cluster count, and return its ARI."""
    params["n_clusters"] = len(set(true_labels[true_labels >= 0]))
    labels = ALGORITHMS[name].fit(Workspace(points, features=features), params, 0)
    return adjusted_rand_score(true_labels[true_labels >= 0], labels[true_labels >= 0])


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("diffusion", {}),
        ("valleys", {"neighbours": 1, "by": "width"}),
        ("valleys", {"neighbours": 8, "by": "depth"}),
        ("valleys", {"neighbours": 8, "by": "mass"}),
    ],
)
@pytest.mark.parametrize(("row_count", "zero_column_count"), [(180, 0), (400, 0), (400, 4)])
def test_graph_algorithm_recovers_moons_and_rings(name, params, row_count, zero_column_count):
    for points, true_labels in (
        make_moons(row_count, noise=0.04, random_state=0),
        make_circles(row_count, noise=0.03, factor=0.4, random_state=0),
    ):
        padded_points = np.pad(points, [(0, 0), (0, zero_column_count)])
        assert compute_fit_ari(name, padded_points, true_labels, **params) == 1


@pytest.mark.parametrize("covariance", ["full", "tied", "diag"])
def test_gaussian_mixture_outperforms_kmeans_on_matching_covariance(covariance):
    true_labels, noise = np.arange(400) % 2, np.random.default_rng(0).normal(size=(400, 2))
    if covariance == "tied":
        points = noise @ [[1.5, 1.5], [0.3, -0.3]] + np.outer(true_labels, [5, 0.5])
    else:
        points = noise * np.where(true_labels, 2.0, 0.3)[:, None] + np.outer(true_labels, [5, 0])
    mixture_ari = compute_fit_ari("gaussian_mixture", points, true_labels, covariance=covariance)
    assert mixture_ari > max(0.95, compute_fit_ari("kmeans", points, true_labels) + 0.1)


def test_latent_classes_recovers_clusters_from_features_despite_weak_view():
    rng, true_labels = np.random.default_rng(0), np.arange(300) % 3
    codes = np.where(
        rng.random((300, 10)) < 0.7, true_labels[:, None], rng.integers(4, size=(300, 10))
    )
    features = Features(codes * 1.0, tuple("abcdefghij"), np.full(10, 4))
    view = np.eye(4)[codes[:, 0]]
    assert compute_fit_ari("kmeans", view, true_labels) < 0.7
    assert compute_fit_ari("latent_classes", view, true_labels, features) > 0.95


def test_fit_mixtures_matches_separate_em_runs():
    values = np.random.default_rng(0).normal(size=90) + 3 * (np.arange(90) % 3)
    initial_labelings = [np.argsort(np.argsort(values)) * k // 90 for k in (2, 3, 5)]

    def estimate_unit_gaussians(sums, weights, mixture_ids):
        means = sums[:, 1] / weights
        return np.column_stack([-0.5 * means**2, means])

    labelings = fit_mixtures(
        np.column_stack([np.ones(90), values]), initial_labelings, estimate_unit_gaussians, n_iter=9
    )
    for initial_labels, labels in zip(initial_labelings, labelings, strict=True):
        posteriors = np.eye(initial_labels.max() + 1)[initial_labels]
        for _ in range(9):
            weights = posteriors.sum(axis=0)
            residuals = values[:, None] - values @ posteriors / weights
            posteriors = softmax(np.log(weights) - 0.5 * residuals**2, axis=1)
        np.testing.assert_array_equal(labels, posteriors.argmax(axis=1))


@given(st.integers(0, 10**6), st.integers(1, 25))
def test_cut_tree_matches_scipy_fcluster(seed, k):
    tree = linkage(np.random.default_rng(seed).random((25, 2)), "average")
    assert adjusted_rand_score(cut_tree(tree, k), fcluster(tree, k, "maxclust")) == 1


@pytest.mark.parametrize("method", ["ward", "average"])
def test_pruned_tree_matches_fcluster_without_outliers(method):
    points, _ = make_blobs(200, centers=5, random_state=0)
    with_outliers = np.vstack([points, [[400, 0], [0, -900]]])
    for k in (2, 3, 4):
        expected = np.append(fcluster(linkage(points, method), k, "maxclust"), [-1, -1])
        assert compute_fit_ari("pruned_tree", with_outliers, expected, linkage=method) == 1


def test_patchwork_recovers_moons():
    points, true_labels = make_moons(500, noise=0.08, random_state=0)
    assert compute_fit_ari("patchwork", points, true_labels, patches=24) > 0.98


@pytest.mark.parametrize("by", ["radius", "density"])
def test_layers_separates_core_from_periphery(by):
    true_labels = np.arange(400) % 2
    points = np.random.default_rng(0).normal(size=(400, 4)) * np.where(true_labels, 3, 0.2)[:, None]
    assert (
        compute_fit_ari("layers", points, true_labels, by=by)
        > 0.6
        > 2 * compute_fit_ari("kmeans", points, true_labels)
    )


def test_kmeans_ward_initialization_recovers_many_clusters():
    points, true_labels = make_blobs(
        800, centers=7 * np.indices((8, 5)).reshape(2, -1).T, random_state=0
    )
    assert compute_fit_ari("kmeans", points, true_labels, start="ward") > 0.99


def test_suggest_counts_includes_large_true_count():
    centres = 10 * np.indices((5, 5)).reshape(2, -1).T[:23]
    points, _ = make_blobs(460, centers=centres, cluster_std=0.7, random_state=0)
    assert 23 in suggest_counts(Workspace(points), range(2, 100))


@pytest.mark.parametrize("name", ALGORITHMS)
@pytest.mark.parametrize("preset", PRESETS)
def test_shortlist_respects_counts_and_fits_small_table_with_duplicates(name, preset):
    workspace = Workspace(np.repeat(np.random.default_rng(0).random((4, 3)), 2, axis=0))
    algorithm = ALGORITHMS[name]
    for params in algorithm.shortlist(workspace, range(3, 7), preset):
        assert params.get("n_clusters", 3) in range(3, 7)
        assert np.shape(algorithm.fit(workspace, params, 0)) == (8,)
