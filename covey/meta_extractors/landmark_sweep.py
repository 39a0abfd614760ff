"""The unsupervised hyperparameter sweep from which the ``landmarks`` extractor predicts."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator

from covey.geometry.agreement import compute_pairwise_ari
from covey.geometry.arrays import FloatArray, IntArray
from covey.meta_extractors import distance, ferrari
from covey.plugins import Algorithm, Arrays, Context, Partition, Request, Sample, Workspace
from covey.plugins.boundary import compute_index, run_algorithm
from covey.plugins.extraction import compute_ranks
from covey.plugins.spaces import grid

PARTITION_COUNT_PREFIX = "found by "

_MAX_ROWS, _MAX_COLUMNS, _MAX_CONFIGURATIONS, _CANDIDATES_PER_ALGORITHM = 600, 128, 400, 24
_CVI_NAMES = ("silhouette", "davies_bouldin", "dunn", "c_index")
# Pseudo-labels from a random projection: the quantiles at which it is split, and the standard
# deviation of the noise that is added first.
_PROJECTION_SPLITS = (([0.5], 0.3), ([0.5], 1.0), ([0.85], 0.7), ([0.25, 0.5, 0.75], 0.4))
_DRAW_COUNT = 12


def describe_sample(sample: Sample, context: Context) -> Arrays:
    """Sweep each algorithm over ``sample``, and describe a subset of the resulting partitions.

    Returns
    -------
    dict of str to ndarray
        ``labels``, ``makers`` and ``traits`` hold the labels, the algorithm index and the features
        of each candidate partition. ``cover`` is the best ARI of each algorithm against each
        candidate. ``overall`` holds the ARI of the algorithms against pseudo-labels, and statistics
        of the table. ``found by <algorithm>`` is that algorithm's number of distinct partitions.
    """
    workspace, rng = Workspace(sample.X[:_MAX_ROWS, :_MAX_COLUMNS]), np.random.default_rng(0)
    algorithms = [context.components.algorithms[name] for name in sample.algorithms]
    sweeps = [_sweep_algorithm(a, workspace, context.seed, sample.request) for a in algorithms]
    subsets = [_sample_coarse_partitions(sweep, rng) for sweep in sweeps]
    candidates = [partition for subset in subsets for partition in subset]
    labels = np.array([partition.labels for partition in candidates])
    algorithm_indices = np.repeat(np.arange(len(subsets)), [len(subset) for subset in subsets])

    label_sets = [labels, *_generate_pseudo_labels(workspace.X, labels, rng)]
    targets = np.vstack(label_sets)
    best_ari = np.column_stack(
        [compute_pairwise_ari(targets, [p.labels for p in sweep]).max(axis=1) for sweep in sweeps]
    )
    coverage, *pseudo_label_ari = np.split(best_ari, np.cumsum([*map(len, label_sets[:-1])]))
    ari_summaries = [
        np.r_[compute_ranks(ari).mean(axis=0), ari.mean(axis=0) - ari.mean(), ari.mean()]
        for ari in pseudo_label_ari
    ]

    moments = [*distance.extract_meta_features(sample, context).values()][:5]
    statistics = np.arcsinh([*moments, *ferrari.extract_meta_features(sample, context).values()])
    agreement = compute_pairwise_ari(labels, labels)
    features = [
        np.array([_compute_partition_features(partition, context) for partition in candidates]),
        agreement.mean(axis=1),
        (agreement * (algorithm_indices[:, None] != algorithm_indices)).max(axis=1),
        np.tile(statistics, (len(labels), 1)),
    ]
    count_keys = [PARTITION_COUNT_PREFIX + name for name in sample.algorithms]
    return {
        "labels": labels.astype(np.int16),
        "makers": algorithm_indices,
        "traits": np.nan_to_num(np.column_stack(features)).clip(-1e6, 1e6).astype(np.float32),
        "cover": coverage,
        "overall": np.concatenate([*ari_summaries, statistics]),
        **{key: np.array(len(sweep)) for key, sweep in zip(count_keys, sweeps, strict=True)},
    }


def _sweep_algorithm(
    algorithm: Algorithm, workspace: Workspace, seed: int, request: Request | None
) -> list[Partition]:
    """Return the distinct partitions with 2 to ``n_rows // 2`` clusters, or else one cluster."""
    configurations = grid(algorithm.space, _MAX_CONFIGURATIONS)
    runs = run_algorithm(algorithm, workspace, configurations, seed, request)
    distinct = {p.key: p for p in (Partition(workspace, labels) for _, labels in runs)}
    valid = [p for p in distinct.values() if 1 < p.k <= workspace.n_rows // 2]
    return valid or [Partition(workspace, np.zeros(workspace.n_rows, dtype=np.int64))]


def _sample_coarse_partitions(sweep: Sequence[Partition], rng: Generator) -> list[Partition]:
    """Sample partitions with a bias toward few clusters, because true labels have few classes."""
    sort_keys = np.log([partition.k for partition in sweep]) + rng.normal(0, 0.5, len(sweep))
    return [sweep[index] for index in np.argsort(sort_keys)[:_CANDIDATES_PER_ALGORITHM]]


def _generate_pseudo_labels(X: FloatArray, labels: IntArray, rng: Generator) -> Iterator[IntArray]:
    """Yield plausible label sets: split random projections, random labels, and noisy ``labels``."""
    row_count, column_count = X.shape
    z_scores = (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-9)
    for quantiles, noise_std in _PROJECTION_SPLITS:
        column_mask = rng.random((_DRAW_COUNT, column_count)) < max(0.3, 2 / column_count)
        directions = rng.normal(size=column_mask.shape) * column_mask
        directions[np.arange(_DRAW_COUNT), rng.integers(column_count, size=_DRAW_COUNT)] += 1
        projections = directions @ z_scores.T
        projections = projections / (projections.std(axis=1, keepdims=True) + 1e-9)
        projections += rng.normal(0, noise_std, projections.shape)
        yield (projections > np.quantile(projections, quantiles, axis=1, keepdims=True)).sum(axis=0)
    yield rng.integers(2, size=(_DRAW_COUNT, row_count))
    subset = rng.permutation(labels)[:_DRAW_COUNT]
    yield np.where(rng.random(subset.shape) < 0.3, rng.permuted(subset, axis=1), subset)


def _compute_partition_features(partition: Partition, context: Context) -> list[float]:
    """Compute cluster size statistics, explained variance, a graph cut ratio and four indices."""
    workspace, labels = partition.workspace, partition.labels
    fractions = partition.sizes / workspace.n_rows
    large_fractions = fractions[fractions >= 0.02]
    cut_fraction = (labels[workspace.neighbours(10).rows] != labels[:, None]).mean()
    scatter = workspace.shared("spread", lambda: np.square(workspace.X - workspace.centre).sum())
    return [
        -fractions @ np.log(fractions),
        partition.k,
        fractions.max(),
        1 - large_fractions.sum(),
        len(large_fractions),
        1 - partition.squared_residuals.sum() / max(scatter, 1e-12),
        cut_fraction / max(1 - fractions @ fractions, 1e-12),
        *(compute_index(context.components.cvis[name], partition) for name in _CVI_NAMES),
    ]
