"""Features based on classic validity indices: cluster sizes, explained variance, silhouettes."""

import numpy as np

from covey.geometry import Workspace
from covey.geometry.arrays import IntArray
from covey.ranking.batch import FeatureColumns, PartitionBatch

# Evaluating silhouettes on a fixed number of rows makes their cost linear in the row count.
_MAX_PROBE_ROWS = 192


def compute_size_features(batch: PartitionBatch) -> FeatureColumns:
    """Compute the features of ``batch`` that depend only on the cluster sizes."""
    min_sizes = np.minimum.reduceat(batch.sizes, batch.offsets)
    return {
        "log_k": np.log(batch.k),
        "two_clusters": (batch.k == 2) * 1.0,
        "three_clusters": (batch.k == 3) * 1.0,
        "entropy": batch.entropy,
        "balance": batch.entropy / np.log(np.maximum(batch.k, 2)),
        "log_smallest": np.log(min_sizes),
        "smallest_share": np.log(min_sizes * batch.k / batch.n_rows),
        "largest_share": np.maximum.reduceat(batch.fractions, batch.offsets),
    }


def compute_distance_features(batch: PartitionBatch, workspace: Workspace) -> FeatureColumns:
    """Compute compactness indices in ``workspace``, which may be another view of the same rows."""
    X = workspace.X - workspace.centre
    between_ss = batch.sum_by_partition((batch.sum_by_cluster(X) ** 2).sum(axis=1) / batch.sizes)
    explained = np.clip(between_ss / max((X * X).sum(), 1e-300), 1e-6, 1 - 1e-4)
    log_odds = np.log(explained / (1 - explained))

    probes = select_probe_rows(batch.n_rows)
    distances = workspace.shared("probe distances", lambda: workspace.distances[probes].T.copy())
    distance_sums, probe_labels = batch.sum_by_cluster(distances), batch.labels[:, probes]
    within_cluster = probe_labels, np.arange(len(probes))
    within_sums, peer_counts = distance_sums[within_cluster], batch.sizes[probe_labels] - 1
    cohesion = within_sums / np.maximum(peer_counts, 1)
    mean_distances = distance_sums / batch.sizes[:, None]
    mean_distances[within_cluster] = distances.max()
    separation = np.minimum.reduceat(mean_distances, batch.offsets)
    normalizer = np.maximum(np.maximum(cohesion, separation), 1e-300)
    silhouettes = (peer_counts > 0) * (separation - cohesion) / normalizer
    mean_silhouette = silhouettes.mean(axis=1)
    within_fraction = np.clip(peer_counts.mean(axis=1) / (batch.n_rows - 1), 1e-6, 1 - 1e-6)
    within_mean = within_sums.sum(axis=1) / np.maximum(peer_counts.sum(axis=1), 1)
    effect_size = (distances.mean() - within_mean) / max(distances.std(), 1e-300)
    return {
        "explained": explained,
        "calinski_harabasz": log_odds - np.log(np.maximum(batch.k - 1, 1)),
        "silhouette": mean_silhouette,
        "silhouette_spread": silhouettes.std(axis=1),
        "misplaced": np.sqrt((silhouettes < 0).mean(axis=1)),
        "borderline": np.sqrt((silhouettes < 0.4 * mean_silhouette[:, None]).mean(axis=1)),
        "point_biserial": effect_size / np.sqrt(1 / within_fraction - 1),
    }


def select_probe_rows(row_count: int) -> IntArray:
    """Select at most ``_MAX_PROBE_ROWS`` evenly spaced indices below ``row_count``."""
    probe_count = min(row_count, _MAX_PROBE_ROWS)
    return np.arange(probe_count) * row_count // probe_count
