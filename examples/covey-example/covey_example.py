"""A complete covey plugin: an algorithm, a validity index, an extractor and an optimizer."""

from collections.abc import Iterator

import numpy as np

import covey
from covey.plugins import (
    CVI,
    Algorithm,
    Choice,
    Context,
    Int,
    MetaExtractor,
    Optimizer,
    Params,
    Partition,
    Problem,
    Sample,
    Workspace,
)


def fit_bisecting_kmeans(workspace: Workspace, params: Params, seed: int) -> np.ndarray:
    """Return one label per row of ``workspace.X``."""
    # Imported lazily, because every covey command loads every plugin.
    from sklearn.cluster import BisectingKMeans

    return BisectingKMeans(**params, random_state=seed).fit_predict(workspace.X)


def compute_neighbour_agreement(partition: Partition) -> float:
    """Compute the fraction of 10-nearest neighbours with the same label, minus its expectation."""
    if partition.k < 2:
        return np.nan
    labels = partition.labels
    neighbours = partition.workspace.neighbours(10).rows  # Cached for all partitions.
    agreement = np.mean(labels[neighbours] == labels[:, None])
    expected_agreement = np.sum((partition.sizes / len(labels)) ** 2)
    return float(agreement - expected_agreement)


def extract_spanning_gaps(sample: Sample, context: Context) -> dict[str, float]:
    """Compute percentiles of the single-linkage merge distances, relative to their mean."""
    distances = sample.workspace.linkage("single")[:, 2]
    mean_distance = distances.mean() or 1.0
    return {
        f"gap_{percent}": float(np.log1p(np.percentile(distances, percent) / mean_distance))
        for percent in (25, 50, 75, 95, 99, 100)
    }


def propose_hill_climbing(problem: Problem) -> Iterator[Params]:
    """Yield four random configurations, then resample one parameter of the best trial at a time."""
    rng = np.random.default_rng(problem.seed)
    while True:
        best_trial = max(problem.trials, key=lambda trial: trial.score, default=None)
        best_params = best_trial.params if best_trial and len(problem.trials) >= 4 else {}
        resampled_name = list(best_params)[rng.integers(len(best_params))] if best_params else None
        params: Params = {}
        for name, dimension in problem.space.items():
            if dimension.applies(params):
                value = dimension.values[rng.integers(len(dimension.values))]
                params[name] = value if name == resampled_name else best_params.get(name, value)
        yield params


@covey.hookimpl
def covey_algorithms() -> list[Algorithm]:
    space = {
        "n_clusters": Int(2, 12),
        "bisecting_strategy": Choice(["biggest_inertia", "largest_cluster"]),
    }
    description = "k-means by repeated bisection"
    return [Algorithm("bisecting_kmeans", fit_bisecting_kmeans, space, description=description)]


@covey.hookimpl
def covey_cvis() -> list[CVI]:
    return [CVI("neighbour_agreement", compute_neighbour_agreement, greater_is_better=True)]


@covey.hookimpl
def covey_meta_extractors() -> list[MetaExtractor]:
    return [MetaExtractor("spanning_gaps", extract_spanning_gaps)]


@covey.hookimpl
def covey_optimizers() -> list[Optimizer]:
    return [Optimizer("climb", propose_hill_climbing, description="hill climbing")]
