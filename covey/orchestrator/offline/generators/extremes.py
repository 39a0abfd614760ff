"""Generators at the extremes of table size, cluster count, cluster size and dimension."""

import numpy as np
from numpy.random import Generator

from covey.geometry.arrays import IntArray
from covey.orchestrator.offline.generators import distributions as dist
from covey.orchestrator.offline.generators import mixtures
from covey.tables.features import Features


def generate_tiny_table(rng: Generator, row_count: int) -> dist.LabelledPoints:
    """Generate 10 to 60 rows in one blob, or in up to five blobs that are far apart."""
    row_count, n_dims = int(dist.sample_log_uniform(rng, 10, 60)), int(rng.integers(1, 9))
    if rng.random() < 0.4:
        return dist.sample_blob(rng, row_count, n_dims), np.zeros(row_count, dtype=np.int64)
    k = int(rng.integers(2, min(5, row_count // 5) + 1))
    return mixtures.generate_blobs(rng, row_count, n_dims, dist.sample_log_uniform(rng, 7, 200), k)


def generate_rare_clusters(rng: Generator, row_count: int) -> dist.LabelledPoints:
    """Generate one to four large blobs, and one or two distant ones of 8 to 30 rows."""
    n_dims, k = int(dist.sample_log_uniform(rng, 2, 16)), int(rng.choice([1, 1, 2, 3, 4]))
    points, labels = mixtures.generate_blobs(rng, row_count, n_dims, rng.uniform(5, 14), k)
    scale = points[labels == 0].std(axis=0)
    for index in range(rng.choice([1, 1, 2])):
        size, direction = int(rng.integers(8, 31)), dist.sample_rotation(rng, n_dims)[0]
        distance = np.linalg.norm(scale * direction) * dist.sample_log_uniform(rng, 8, 150)
        centre = points[(points @ direction).argmax()] + direction * distance
        blob = centre + dist.sample_blob(rng, size, n_dims) * scale * rng.uniform(0.5, 1.3)
        points, labels = np.vstack([points, blob]), np.r_[labels, np.full(size, k + index)]
    return points, labels


def generate_hundreds_of_blobs(rng: Generator, row_count: int) -> dist.LabelledPoints:
    """Generate up to 1,000 blobs with random centres in 3 to 50 dimensions."""
    k = int(dist.sample_log_uniform(rng, min(20, row_count / 12), min(1000, row_count / 7)))
    n_dims, labels = int(dist.sample_log_uniform(rng, 3, 50)), dist.sample_labels(rng, row_count, k)
    is_uniform = rng.random() < 0.6
    centres = rng.random((k, n_dims)) if is_uniform else rng.normal(size=(k, n_dims))
    distances = np.linalg.norm(centres[:50, None] - centres, axis=2)
    spacing = np.median(np.partition(distances, 1, axis=1)[:, 1])
    centres *= dist.sample_log_uniform(rng, 1.0, 8) * (4 + np.sqrt(n_dims) / 2) / spacing
    scales = np.exp(rng.choice([0, 0.3]) * rng.normal(size=(k, 1)))
    return centres[labels] + scales[labels] * dist.sample_blob(rng, row_count, n_dims), labels


def generate_separated_hundreds(rng: Generator, row_count: int) -> dist.LabelledPoints:
    """Generate small, distant blobs: too many for a sample of the rows to show each of them."""
    k = min(1000, int(row_count / dist.sample_log_uniform(rng, 8, 45)))
    n_dims, labels = int(dist.sample_log_uniform(rng, 3, 40)), dist.sample_labels(rng, row_count, k)
    side = k ** (1 / n_dims) * dist.sample_log_uniform(rng, 12, 60)
    return side * rng.random((k, n_dims))[labels] + dist.sample_blob(rng, row_count, n_dims), labels


def generate_chains(rng: Generator, row_count: int) -> dist.LabelledPoints:
    """Generate separated random walks in 3 to 50 dimensions, each a chain of overlapping cores."""
    n_dims, k = int(dist.sample_log_uniform(rng, 3, 55)), int(rng.integers(2, 9))
    labels, points = dist.sample_labels(rng, row_count, k), np.empty((row_count, n_dims))
    is_ball, step = rng.random() < 0.6, rng.uniform(0.5, 1.3)
    for cluster, size in enumerate(np.bincount(labels)):
        core_count = max(2, int(size / dist.sample_log_uniform(rng, 6, 60)))
        steps = rng.normal(size=(core_count, n_dims)) + rng.normal(size=n_dims) * rng.random()
        cores = np.cumsum(step * steps / np.linalg.norm(steps, axis=1, keepdims=True), axis=0)
        offsets = rng.normal(size=(size, n_dims)) / np.sqrt(n_dims)
        offsets *= rng.random((size, 1)) ** rng.uniform(0.3, 1) if is_ball else 0.7
        chain = cores[rng.integers(core_count, size=size)] + offsets
        direction = dist.sample_rotation(rng, n_dims)[0]
        boundary = (points[labels < cluster] @ direction).max(initial=0)
        shift = boundary - (chain @ direction).min() + dist.sample_log_uniform(rng, 1.5, 12)
        points[labels == cluster] = chain + shift * direction
    if rng.random() < 0.3:
        return dist.add_uniform_noise(rng, points, labels)
    return points, labels


def generate_embeddings(rng: Generator, row_count: int) -> dist.LabelledPoints:
    """Generate curved, low-rank clusters on a sphere, like the embeddings of texts or images."""
    k = int(dist.sample_log_uniform(rng, 3, max(4, min(250, row_count / 20))))
    n_dims, rank = int(dist.sample_log_uniform(rng, 20, 100)), int(rng.integers(2, 10))
    labels, points = dist.sample_labels(rng, row_count, k), np.empty((row_count, n_dims))
    topics = rng.normal(size=(int(np.sqrt(k)), n_dims)) * rng.uniform(0, 0.8)
    scale, noise = rng.uniform(0.7, 2.5), rng.uniform(0.3, 2.0)
    for cluster, size in enumerate(np.bincount(labels)):
        latent = np.tanh(rng.normal(size=(size, rank)) @ rng.normal(size=(rank, 2 * rank)) / 2)
        manifold = latent @ rng.normal(size=(2 * rank, n_dims)) / np.sqrt(rank)
        centre = topics[cluster % len(topics)] + rng.normal(size=n_dims)
        points[labels == cluster] = centre + manifold * scale * np.exp(0.2 * rng.normal())
    points += noise * rng.normal(size=points.shape)
    points *= np.arange(1, n_dims + 1) ** -rng.uniform(0, 0.6)
    return points / np.linalg.norm(points, axis=1, keepdims=True), labels


def generate_pure_categories(rng: Generator, row_count: int) -> tuple[Features, IntArray]:
    """Generate categorical columns that agree exactly or nearly, with optional numeric ones."""
    k = int(dist.sample_log_uniform(rng, 2, min(45, row_count / 10)))
    labels, error_rate = dist.sample_labels(rng, row_count, k), rng.choice([0, 0, 0.02, 0.08])
    numbers = rng.normal(size=(row_count, rng.choice([0, 0, 1, 2, 4])))
    separation = rng.choice([0, dist.sample_log_uniform(rng, 4, 40)]) if numbers.size else 0
    numbers += separation * rng.normal(size=(k, numbers.shape[1]))[labels]
    # A single categorical column is a cluster structure only if the numbers separate it too.
    count = int(rng.integers(1 if separation else 2 + bool(numbers.size), 7))
    codes = np.column_stack([rng.permutation(k)[labels] for _ in range(count)])
    codes = np.where(rng.random(codes.shape) < error_rate, rng.integers(k, size=codes.shape), codes)
    values = np.hstack([numbers, codes])
    levels = np.r_[np.zeros(numbers.shape[1], dtype=np.int64), np.full(count, k)]
    return Features(values, tuple(map(str, range(len(levels)))), levels), labels
