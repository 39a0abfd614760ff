"""Speed of validity indices, the exhaustive search and tuning, compared with scikit-learn."""

import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import cluster, datasets, metrics
from sklearn.preprocessing import minmax_scale

import covey
from covey.geometry.agreement import compute_ari_with_true_labels
from covey.geometry.lloyd import fit_kmeans
from covey.meta_extractors.autoclust import CVI_NAMES
from covey.orchestrator.online.extraction import THESIS_ALGORITHMS
from covey.plugins import Workspace
from covey.plugins.boundary import run_algorithm
from covey.plugins.spaces import grid
from covey.registry import default_registry

from .harness import Case, WorkloadPair, create_command

ESTIMATORS = {
    # Use n_init=1 instead of the default 10, to match covey's spectral clustering.
    "spectral": partial(
        cluster.SpectralClustering, affinity="nearest_neighbors", n_init=1, random_state=0
    ),
    "agglomerative": cluster.AgglomerativeClustering,
    "dbscan": cluster.DBSCAN,
    "kmeans": partial(cluster.KMeans, n_init=3, random_state=0),
}


def generate_blobs(row_count: int, column_count: int = 10) -> tuple[np.ndarray, np.ndarray]:
    return datasets.make_blobs(row_count, column_count, centers=6, cluster_std=5, random_state=0)


def prepare_score(directory: Path) -> WorkloadPair:
    X, labels = generate_blobs(3000)
    return lambda: covey.score(X, labels, CVI_NAMES), lambda: metrics.silhouette_score(X, labels)


def prepare_score_many(directory: Path) -> WorkloadPair:
    X, _ = generate_blobs(3000)
    labelings = [fit_kmeans(X, 2 + seed % 19, seed).labels for seed in range(100)]
    return (
        lambda: covey.score_many(X, labelings, CVI_NAMES),
        lambda: [metrics.silhouette_score(X, labels) for labels in labelings],
    )


def prepare_large_score(directory: Path) -> WorkloadPair:
    X, labels = generate_blobs(100_000, 30)

    def score_quietly() -> object:
        with warnings.catch_warnings(action="ignore"):
            return covey.score(X, labels)

    return score_quietly, lambda: metrics.silhouette_score(
        X, labels, sample_size=5000, random_state=0
    )


def prepare_score_command(directory: Path) -> WorkloadPair:
    X, labels = generate_blobs(3000)
    pd.DataFrame(X).add_prefix("x").assign(group=labels).to_csv(directory / "t.csv", index=False)
    covey.score(X, labels)  # Compile the kernels.
    script = (
        "import pandas, sklearn.metrics; table = pandas.read_csv('t.csv'); "
        "labels = table.pop('group'); sklearn.metrics.silhouette_score(table, labels)"
    )
    workload = create_command(directory, "covey", "score", "t.csv", "--labels", "group")
    return workload, create_command(directory, "python", "-c", script)


def search_with_covey(X: np.ndarray, true_labels: np.ndarray) -> dict[str, float]:
    workspace, best_scores = Workspace(X), {}
    for name in THESIS_ALGORITHMS:
        algorithm = default_registry().algorithms[name]
        runs = run_algorithm(algorithm, workspace, grid(algorithm.space), 0)
        best_scores[name] = compute_ari_with_true_labels(
            [labels for _, labels in runs], true_labels
        ).max()
    return best_scores


def search_with_scikit_learn(X: np.ndarray, true_labels: np.ndarray) -> dict[str, float]:
    with warnings.catch_warnings(action="ignore"):
        return {
            name: max(
                metrics.adjusted_rand_score(true_labels, estimator(**params).fit_predict(X))
                for params in grid(default_registry().algorithms[name].space)
            )
            for name, estimator in ESTIMATORS.items()
        }


def prepare_exhaustive_search(directory: Path) -> WorkloadPair:
    X, true_labels = generate_blobs(400)
    X = minmax_scale(X)
    actual = search_with_covey(X, true_labels)

    def search_and_compare() -> None:
        expected = search_with_scikit_learn(X, true_labels)
        for name, best_score in actual.items():
            tolerance = 0.03 if name in ("kmeans", "spectral") else 1e-9
            np.testing.assert_allclose(best_score, expected[name], atol=tolerance, err_msg=name)

    return partial(search_with_covey, X, true_labels), search_and_compare


def prepare_tuning(directory: Path) -> WorkloadPair:
    X = minmax_scale(generate_blobs(2000)[0])
    configurations = covey.tune(X, "agglomerative").history["params"]
    return (
        lambda: covey.tune(X, "agglomerative"),
        lambda: [
            metrics.silhouette_score(X, cluster.AgglomerativeClustering(**params).fit_predict(X))
            for params in configurations
        ],
    )


_SILHOUETTE_BASELINE = "scikit-learn's silhouette"
CASES = [
    Case("score: ten indices, 3,000 rows", _SILHOUETTE_BASELINE, prepare_score, 7, 5, warm_up=True),
    Case("score_many: 100 labellings", _SILHOUETTE_BASELINE, prepare_score_many, 0.3, warm_up=True),
    Case(
        "score: 17 indices, 100,000 × 30",
        f"{_SILHOUETTE_BASELINE} of 5,000",
        prepare_large_score,
        warm_up=True,
        max_gibibytes=2,
    ),
    Case(
        "covey score, 3,000 rows", "a scikit-learn script for the silhouette", prepare_score_command
    ),
    Case(
        "exhaustive search, 400 rows, same best ARI",
        "scikit-learn loop",
        prepare_exhaustive_search,
        0.05,
    ),
    Case(
        "tune: 50 steps, 2,000 rows",
        "scikit-learn on the same 50",
        prepare_tuning,
        0.5,
        warm_up=True,
    ),
]
