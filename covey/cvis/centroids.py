"""Indices based on distances to and between centroids. Their cost is linear in the row count."""

import numpy as np
from scipy.spatial.distance import cdist, pdist

from covey.cvis._shared import get_squared_residuals, get_varying_columns, nan_if_undefined
from covey.geometry.arrays import FloatArray
from covey.plugins import CVI, Partition


@nan_if_undefined
def compute_calinski_harabasz(partition: Partition) -> float:
    """Compute the ratio of the between-cluster to the within-cluster variance."""
    row_count, k = partition.workspace.n_rows, partition.k
    within_squares = get_squared_residuals(partition).sum()
    return _compute_between_squares(partition).sum() * (row_count - k) / (k - 1) / within_squares


@nan_if_undefined
def compute_davies_bouldin(partition: Partition) -> float:
    """Compute the mean similarity of each cluster to its most similar cluster."""
    radii = _average_by_cluster(partition, np.sqrt(get_squared_residuals(partition)))
    centroid_distances = cdist(partition.centroids, partition.centroids)
    np.fill_diagonal(centroid_distances, np.inf)
    return ((radii[:, None] + radii) / centroid_distances).max(axis=1).mean()


@nan_if_undefined
def compute_ratkowsky_lance(partition: Partition) -> float:
    """Compute ``sqrt(R / k)``, where ``R`` is the mean explained variance ratio of the columns."""
    X, is_varying = partition.X, get_varying_columns(partition)
    total_squares = partition.workspace.shared("column squares", lambda: X.var(axis=0) * len(X))
    explained_ratios = _compute_between_squares(partition) / total_squares
    return np.sqrt(explained_ratios[is_varying].sum() / is_varying.sum() / partition.k)


@nan_if_undefined
def compute_pbm(partition: Partition) -> float:
    """Compute the PBM index of Pakhira, Bandyopadhyay and Maulik."""
    X, workspace = partition.X, partition.workspace
    total = workspace.shared("centre distance sum", lambda: cdist(X, workspace.centre[None]).sum())
    within_total = np.sqrt(get_squared_residuals(partition)).sum()
    return (total * pdist(partition.centroids).max() / (partition.k * within_total)) ** 2


def compute_ball_hall(partition: Partition) -> float:
    """Compute the mean over clusters of the mean squared distance to the centroid."""
    return float(_average_by_cluster(partition, get_squared_residuals(partition)).mean())


def _compute_between_squares(partition: Partition) -> FloatArray:
    """Compute the between-cluster sum of squares of each column."""
    return partition.sizes @ (partition.centroids - partition.workspace.centre) ** 2


def _average_by_cluster(partition: Partition, values: FloatArray) -> FloatArray:
    return np.bincount(partition.labels, values) / partition.sizes


INDICES = [
    CVI("calinski_harabasz", compute_calinski_harabasz, description="variance between over within"),
    CVI(
        "davies_bouldin",
        compute_davies_bouldin,
        False,
        description="similarity to the most similar cluster",
    ),
    CVI("ratkowsky_lance", compute_ratkowsky_lance, description="variance explained per column"),
    CVI("pbm", compute_pbm, description="compactness times the largest distance between centroids"),
    CVI(
        "ball_hall",
        compute_ball_hall,
        False,
        description="mean scatter; falls with k, so seek an elbow",
    ),
]
