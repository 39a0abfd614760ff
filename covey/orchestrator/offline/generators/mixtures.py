"""Generators of unimodal clusters, with varying covariance, separation and dimension."""

import numpy as np
from numpy.random import Generator

from covey.geometry.arrays import FloatArray, IntArray
from covey.orchestrator.offline.generators import distributions as dist


def generate_blobs(
    rng: Generator, row_count: int, n_dims: int, separation: float, k: int
) -> dist.LabelledPoints:
    """Generate ``k`` blobs, adjacent ones about ``separation`` standard deviations apart."""
    labels, transforms = dist.sample_labels(rng, row_count, k), _sample_transforms(rng, k, n_dims)
    sample_centres = _sample_grid_centres if rng.random() < 0.15 else _sample_packed_centres
    centres = sample_centres(rng, transforms, separation)
    kind, has_mixed_kinds = dist.sample_blob_kind(rng), rng.random() < 0.15
    points: FloatArray = np.empty((row_count, n_dims))
    for cluster, size in enumerate(np.bincount(labels, minlength=k)):
        blob = dist.sample_blob(rng, size, n_dims, "" if has_mixed_kinds else kind)
        points[labels == cluster] = centres[cluster] + blob @ transforms[cluster]
    if separation > 4 and row_count > 200 and rng.random() < 0.12:
        _split_off_distant_cluster(rng, points, labels)
    if rng.random() < 0.12:
        distortion = dist.sample_rotation(rng, n_dims) * np.exp(0.6 * rng.normal(size=n_dims))
        points = points @ distortion.T
    return points, labels


def generate_mixture(rng: Generator, row_count: int) -> dist.LabelledPoints:
    """Generate blobs in 2 to 70 dimensions, randomly warped, contaminated and quantized."""
    n_dims = 2
    if rng.random() >= 0.5:
        n_dims = int(dist.sample_log_uniform(rng, 3, 12 if rng.random() < 0.7 else 70))
    separation = dist.sample_log_uniform(rng, *((2.6, 6) if rng.random() < 0.5 else (5, 16)))
    k = dist.sample_cluster_count(rng, row_count)
    points, labels = generate_blobs(rng, row_count, n_dims, separation, k)
    if rng.random() < 0.15:
        # A smooth sinusoidal warp makes the clusters non-convex.
        z_scores = (points - points.mean(axis=0)) / points.std()
        angles = z_scores @ rng.normal(size=(n_dims, n_dims)) * 1.5 / np.sqrt(n_dims)
        points = z_scores + np.sin(angles + rng.random(n_dims) * 6) * rng.uniform(0.2, 0.6)
    if rng.random() < 0.05:
        points, labels = dist.add_outliers(rng, points, labels)
    elif rng.random() < 0.15:
        points, labels = dist.add_uniform_noise(rng, points, labels)
    return dist.quantize_columns(rng, points, labels) if rng.random() < 0.2 else points, labels


def generate_many_blobs(rng: Generator, row_count: int) -> dist.LabelledPoints:
    """Generate 9 to 80 closely spaced blobs in two or three dimensions."""
    k = int(dist.sample_log_uniform(rng, 9, min(80, max(12, row_count / 12))))
    n_dims = 2 if rng.random() < 0.85 else 3
    return generate_blobs(rng, row_count, n_dims, dist.sample_log_uniform(rng, 2.9, 6.5), k)


def generate_factor_model(rng: Generator, row_count: int) -> dist.LabelledPoints:
    """Generate columns that are noisy linear combinations of a few clustered latent factors."""
    factor_count, k = int(rng.integers(1, 7)), dist.sample_cluster_count(rng, row_count, 16)
    separation = dist.sample_log_uniform(rng, 2, 8)
    factors, labels = generate_blobs(rng, row_count, factor_count, separation, k)
    nuisance = rng.normal(size=(row_count, rng.integers(0, 4))) * rng.uniform(0.3, 1.3)
    latent = np.hstack([(factors - factors.mean(axis=0)) / factors.std(), nuisance])
    n_dims = int(dist.sample_log_uniform(rng, max(3, factor_count), 50))
    loadings = rng.normal(size=(latent.shape[1], n_dims))
    loadings *= rng.random(loadings.shape) < rng.uniform(0.4, 1.2)
    noise = rng.normal(size=(row_count, n_dims)) * dist.sample_log_uniform(rng, 0.05, 0.7)
    return latent @ loadings + noise * np.exp(0.4 * rng.normal(size=n_dims)), labels


def generate_diagonal_gaussians(rng: Generator, row_count: int) -> dist.LabelledPoints:
    """Generate axis-aligned Gaussians with independent means, so that separations vary widely."""
    k = dist.sample_cluster_count(rng, row_count, max_count=9)
    n_dims = int(dist.sample_log_uniform(rng, 2, 16))
    labels = dist.sample_labels(rng, row_count, k)
    means = rng.normal(size=(k, n_dims)) * np.exp(0.5 * rng.normal(size=n_dims))
    if rng.random() < 0.4:
        # Sparse means: each cluster differs from the rest in only a few columns.
        means *= np.where(rng.random(means.shape) < 0.35, 1, 0.1)
    log_std_trend = rng.uniform(0, 0.5) * means / means.std()
    stds = np.exp(log_std_trend + rng.uniform(0, 0.35) * rng.normal(size=means.shape))
    separations = np.linalg.norm(2 * (means[:, None] - means) / (stds[:, None] + stds), axis=2)
    means *= dist.sample_log_uniform(rng, 3.3, 10) / separations[np.triu_indices(k, 1)].min()
    return means[labels] + stds[labels] * rng.normal(size=(row_count, n_dims)), labels


def _split_off_distant_cluster(rng: Generator, points: FloatArray, labels: IntArray) -> None:
    """Move 1% to 4% of the rows, in place, from the largest cluster to a new, distant cluster."""
    largest = np.flatnonzero(labels == np.bincount(labels).argmax())
    moved = largest[: min(max(8, int(len(points) * rng.uniform(0.01, 0.04))), len(largest) // 2)]
    direction = dist.sample_rotation(rng, points.shape[1])[0]
    boundary = (np.delete(points, moved, axis=0) @ direction).max()
    margin = (points[largest] @ direction).std() * rng.uniform(5, 12)
    points[moved] += direction * (boundary - (points[moved] @ direction).mean() + margin)
    labels[moved] = labels.max() + 1


def _sample_transforms(rng: Generator, k: int, n_dims: int) -> FloatArray:
    """Sample, for each of ``k`` clusters, a matrix that scales and rotates an isotropic blob."""
    anisotropy = rng.choice([0.0, 0.25, 0.6, 1.0], p=[0.42, 0.25, 0.21, 0.12])
    scales = np.exp(rng.choice([0.0, 0.25, 0.6], p=[0.5, 0.3, 0.2]) * rng.normal(size=k))
    is_axis_aligned, is_tied = rng.random() < 0.3, rng.random() < 0.25
    transforms = [
        np.exp(anisotropy * rng.normal(size=(n_dims, 1)))
        * (np.eye(n_dims) if is_axis_aligned else dist.sample_rotation(rng, n_dims))
        for _ in range(1 if is_tied else k)
    ]
    return np.array(transforms) * scales[:, None, None]


def _sample_packed_centres(rng: Generator, transforms: FloatArray, separation: float) -> FloatArray:
    """Move each centre away from the previous ones until it is ``separation`` from them all."""
    k, n_dims = transforms.shape[:2]
    centres, slack = np.zeros((k, n_dims)), rng.choice([0.05, 0.3, 0.8 if k < 12 else 0.1])
    active_dims = n_dims if rng.random() < 0.75 or k > 20 else rng.integers(1, n_dims + 1)
    is_compact = n_dims > 3 or (k > 8 and rng.random() < 0.7)
    for index in range(1, k):
        direction = rng.normal(size=n_dims) * np.where(np.arange(n_dims) < active_dims, 1, 0.05)
        direction /= np.linalg.norm(direction)
        min_separation = separation * (1 + slack * rng.exponential())
        origin = centres[:index].mean(axis=0) if is_compact else centres[rng.integers(index)]
        distance = 0.3 * np.abs(transforms[index]).max()
        centres[index] = origin + distance * direction
        while _compute_min_separation(centres, transforms, index) < min_separation:
            distance *= 1.1
            centres[index] = origin + distance * direction
    return centres


def _compute_min_separation(centres: FloatArray, transforms: FloatArray, index: int) -> float:
    """Compute the distance from cluster ``index`` to the nearest previous one, in mean stds."""
    deltas = centres[:index] - centres[index]
    scaled_stds = np.linalg.norm(deltas @ transforms[index].T, axis=1)
    scaled_stds += np.linalg.norm((transforms[:index] @ deltas[:, :, None])[:, :, 0], axis=1)
    return float((2 * np.linalg.norm(deltas, axis=1) ** 2 / (scaled_stds + 1e-12)).min())


def _sample_grid_centres(rng: Generator, transforms: FloatArray, separation: float) -> FloatArray:
    """Arrange the centres on a regular grid, with random jitter half of the time."""
    k, n_dims = transforms.shape[:2]
    grid_dims = int(np.clip(np.ceil(np.log2(k)), 1, n_dims))
    side_length = int(np.ceil(k ** (1 / grid_dims) - 1e-9))
    centres = np.zeros((k, n_dims))
    centres[:, :grid_dims] = np.array(np.unravel_index(np.arange(k), (side_length,) * grid_dims)).T
    centres += rng.choice([0.0, 0.1]) * rng.normal(size=centres.shape)
    return centres * separation * np.linalg.norm(transforms, axis=1).mean(axis=0)
