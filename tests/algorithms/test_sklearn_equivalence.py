"""Compare the algorithms with scikit-learn: exactly, or by ARI where tie-breaking differs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import cluster
from sklearn.datasets import make_blobs, make_circles
from sklearn.manifold import spectral_embedding
from sklearn.metrics import adjusted_rand_score, pairwise_distances
from sklearn.neighbors import kneighbors_graph

from covey.algorithms.spectral import embed_rows
from covey.plugins import Partition, Workspace
from covey.plugins.boundary import validate_labels
from covey.plugins.spaces import grid
from covey.registry import default_registry

ALGORITHM_NAMES = [
    "agglomerative",
    "spectral",
    "dbscan",
    "optics",
    "birch",
    "mean_shift",
    "affinity_propagation",
    "hdbscan",
]


def make_workspace(seed=0, row_count=120, column_count=3, cluster_std=2.0):
    X, _ = make_blobs(
        row_count, column_count, centers=4, cluster_std=cluster_std, random_state=seed
    )
    return Workspace((X - X.min(axis=0)) / np.ptp(X, axis=0))


def get_algorithm(name):
    return default_registry().algorithms[name]


def assert_same_partition(name, workspace, params, estimator, check_noise=False):
    actual = get_algorithm(name).fit(workspace, params, 0)
    expected = estimator.fit_predict(workspace.X)
    assert Partition(workspace, actual).key == Partition(workspace, expected).key, params
    if check_noise:
        assert np.array_equal(actual < 0, expected < 0)


def test_agglomerative_matches_sklearn():
    workspace = make_workspace()
    for params in grid(get_algorithm("agglomerative").space, 80):
        assert_same_partition(
            "agglomerative", workspace, params, cluster.AgglomerativeClustering(**params)
        )


def test_dbscan_matches_sklearn_on_full_grid():
    workspace = make_workspace(1)
    for params in grid(get_algorithm("dbscan").space):
        assert_same_partition(
            "dbscan", workspace, params, cluster.DBSCAN(**params), check_noise=True
        )


@given(st.integers(0, 999), st.sampled_from([1.0, 1.5, 2.0]), st.integers(1, 8))
def test_dbscan_matches_sklearn_with_ties_and_duplicates(seed, eps, min_samples):
    workspace = Workspace(np.random.default_rng(seed).integers(0, 10, (60, 2)))
    params = {"eps": eps, "min_samples": min_samples}
    assert_same_partition("dbscan", workspace, params, cluster.DBSCAN(**params), check_noise=True)


def test_optics_matches_sklearn():
    workspace = make_workspace(2)
    for params in grid(get_algorithm("optics").space, 4):
        assert_same_partition(
            "optics", workspace, params, cluster.OPTICS(**params), check_noise=True
        )


@pytest.mark.filterwarnings("ignore:Number of subclusters")
def test_birch_matches_sklearn():
    workspace = make_workspace(3)
    for params in grid(get_algorithm("birch").space, 12):
        assert_same_partition("birch", workspace, params, cluster.Birch(**params))


@pytest.mark.parametrize("quantile", [0.05, 0.3])
def test_mean_shift_matches_sklearn(quantile):
    workspace = make_workspace(4)
    estimator = cluster.MeanShift(
        bandwidth=cluster.estimate_bandwidth(workspace.X, quantile=quantile)
    )
    assert_same_partition("mean_shift", workspace, {"quantile": quantile}, estimator)


@pytest.mark.parametrize("params", grid(get_algorithm("affinity_propagation").space))
def test_affinity_propagation_matches_sklearn(params):
    workspace = make_workspace(5)
    median = -np.median(pairwise_distances(workspace.X) ** 2)
    estimator = cluster.AffinityPropagation(
        damping=params["damping"], preference=params["penalty"] * median, random_state=0
    )
    assert_same_partition("affinity_propagation", workspace, params, estimator)


@given(st.integers(0, 999), st.integers(3, 30), st.sampled_from(["eom", "leaf"]))
def test_hdbscan_matches_sklearn(seed, min_cluster_size, method):
    # With min_samples > 2, tree edges tie, and scikit-learn's tie-breaking is unspecified.
    params = {
        "min_samples": 2,
        "min_cluster_size": min_cluster_size,
        "cluster_selection_method": method,
    }
    assert_same_partition(
        "hdbscan",
        make_workspace(seed),
        params,
        cluster.HDBSCAN(**params, copy=True),
        check_noise=True,
    )


def test_hdbscan_approximates_sklearn_with_tied_edges():
    workspace, params = (
        make_workspace(6, 300, cluster_std=1.2),
        {"min_samples": 10, "min_cluster_size": 20},
    )
    expected = cluster.HDBSCAN(**params, copy=True).fit_predict(workspace.X)
    assert adjusted_rand_score(get_algorithm("hdbscan").fit(workspace, params, 0), expected) > 0.97


@pytest.mark.filterwarnings("ignore:Graph is not fully connected")
@pytest.mark.parametrize(("row_count", "cluster_std"), [(120, 4.0), (300, 4.0), (300, 0.3)])
def test_embed_rows_spans_same_subspace_as_sklearn(row_count, cluster_std):
    workspace = make_workspace(7, row_count, cluster_std=cluster_std)
    graph = kneighbors_graph(workspace.X, 8, include_self=True)
    expected = spectral_embedding(
        (graph + graph.T) / 2, n_components=7, drop_first=False, random_state=0
    )
    actual = embed_rows(workspace, 8, 7, 0)
    np.testing.assert_allclose(actual @ actual.T, expected @ expected.T, atol=1e-6)


@pytest.mark.parametrize("assign_labels", ["kmeans", "discretize"])
def test_spectral_separates_rings(assign_labels):
    X, true_labels = make_circles(300, factor=0.4, noise=0.04, random_state=0)
    params = {"n_neighbors": 10, "n_components": 2, "n_clusters": 2, "assign_labels": assign_labels}
    assert (
        adjusted_rand_score(get_algorithm("spectral").fit(Workspace(X), params, 0), true_labels)
        == 1
    )


def test_spectral_discretize_approximates_sklearn_on_overlapping_clusters():
    workspace = make_workspace(8, 250, cluster_std=2.5)
    params = {"n_neighbors": 10, "n_components": 4, "assign_labels": "discretize"}
    estimator = cluster.SpectralClustering(affinity="nearest_neighbors", random_state=0, **params)
    actual = get_algorithm("spectral").fit(workspace, params, 0)
    assert adjusted_rand_score(actual, estimator.fit_predict(workspace.X)) > 0.97


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ALGORITHM_NAMES)
@pytest.mark.parametrize(
    "X",
    [np.zeros((12, 2)), np.eye(2), np.arange(3.0)[:, None], np.repeat(np.eye(3), 80, axis=0)],
    ids=["constant", "two rows", "three rows", "duplicates"],
)
def test_algorithm_labels_degenerate_input_without_modifying_it(name, X):
    workspace, algorithm = Workspace(X), get_algorithm(name)
    for params in [*grid(algorithm.space, 8), *algorithm.shortlist(workspace, [2], "best")]:
        assert len(validate_labels(algorithm.fit(workspace, params, 0), workspace)) == len(X)
    assert np.array_equal(workspace.X, X)


@pytest.mark.parametrize("name", ALGORITHM_NAMES)
def test_algorithm_result_is_independent_of_previous_fits(name):
    workspace, algorithm = make_workspace(9), get_algorithm(name)
    configurations = grid(algorithm.space, 6)
    labelings = [algorithm.fit(workspace, params, 3) for params in configurations]
    assert np.array_equal(labelings[-1], algorithm.fit(make_workspace(9), configurations[-1], 3))
    assert not algorithm.shortlist(workspace, [2, 3], "default")
