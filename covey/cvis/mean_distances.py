"""Indices based on the mean within-cluster and between-cluster distances."""

import numpy as np

from covey.cvis._shared import count_pairs, nan_if_undefined, sum_within_distances
from covey.plugins import CVI, Partition


@nan_if_undefined
def compute_silhouette(partition: Partition) -> float:
    """Compute the mean silhouette coefficient. A row in a singleton cluster scores 0."""
    cluster_index = np.arange(len(partition.labels)), partition.labels
    sizes = partition.sizes[partition.labels]
    within = partition.distance_sums[cluster_index] / np.maximum(sizes - 1, 1)
    mean_distances = partition.distance_sums / partition.sizes
    mean_distances[cluster_index] = np.inf
    between = mean_distances.min(axis=1)
    scale = np.maximum(within, between)
    return np.where((sizes > 1) & (scale > 0), (between - within) / scale, 0.0).mean()


@nan_if_undefined
def compute_mcclain_rao(partition: Partition) -> float:
    """Compute the ratio of the mean within-cluster to the mean between-cluster distance."""
    within_mean, between_mean = _compute_mean_distances(partition)
    return within_mean / between_mean


@nan_if_undefined
def compute_point_biserial(partition: Partition) -> float:
    """Compute the correlation between a pair's distance and its being a between-cluster pair."""
    workspace = partition.workspace
    distance_std = workspace.shared("distance std", workspace.condensed.std)
    within_mean, between_mean = _compute_mean_distances(partition)
    indicator_std = np.sqrt(np.prod(count_pairs(partition))) / len(workspace.condensed)
    return (between_mean - within_mean) * indicator_std / distance_std


def _compute_mean_distances(partition: Partition) -> tuple[np.float64, np.float64]:
    """Compute the mean within-cluster distance and the mean between-cluster distance."""
    within_count, between_count = count_pairs(partition)
    within_sum, total = sum_within_distances(partition), partition.distance_sums.sum() / 2
    return within_sum / within_count, (total - within_sum) / between_count


INDICES = [
    CVI(
        "silhouette",
        compute_silhouette,
        description="how much nearer rows are to their own cluster",
    ),
    CVI("mcclain_rao", compute_mcclain_rao, False, description="mean distance within over between"),
    CVI(
        "point_biserial",
        compute_point_biserial,
        description="correlation of distance with being apart",
    ),
]
