"""Sampling functions and noise models that the generators share."""

import numpy as np
from numpy.random import Generator

from covey.geometry.arrays import FloatArray, IntArray

# Points of shape (n_rows, n_dims), and each row's cluster, or -1 for noise.
LabelledPoints = tuple[FloatArray, IntArray]


def sample_log_uniform(rng: Generator, low: float, high: float) -> float:
    """Sample a number whose logarithm is uniform between ``log(low)`` and ``log(high)``."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def sample_cluster_count(rng: Generator, row_count: int, max_count: int = 60) -> int:
    """Sample a cluster count, usually up to 10, capped by ``max_count`` and ``row_count // 12``."""
    small_count = rng.choice(np.arange(2, 11), p=np.array([20, 22, 17, 12, 9, 7, 5, 4, 4]) / 100)
    count = sample_log_uniform(rng, 10, 60) if rng.random() < 0.13 else small_count
    return int(max(2, min(count, max_count, row_count // 12)))


def sample_labels(rng: Generator, row_count: int, k: int) -> IntArray:
    """Sample sorted labels for ``k`` clusters, each with at least 6 rows and 1.5% if possible."""
    imbalance = rng.choice([0.0, 0.3, 0.7, 1.4], p=[0.35, 0.3, 0.22, 0.13])
    weights = np.exp(imbalance * rng.normal(size=k))
    min_size = min(max(6, int(0.015 * row_count)), row_count // k)
    sizes = min_size + np.floor(weights / weights.sum() * (row_count - min_size * k)).astype(int)
    sizes[0] += row_count - sizes.sum()
    return np.repeat(np.arange(k), sizes)


def sample_rotation(rng: Generator, n_dims: int) -> FloatArray:
    """Sample an orthogonal matrix of shape ``(n_dims, n_dims)``."""
    return np.linalg.qr(rng.normal(size=(n_dims, n_dims)))[0]


def sample_blob(rng: Generator, row_count: int, n_dims: int, kind: str = "") -> FloatArray:
    """Sample one unimodal cluster with about unit variance; an empty ``kind`` is drawn randomly."""
    kind = kind or sample_blob_kind(rng)
    normal = rng.normal(size=(row_count, n_dims))
    if kind == "student_t":
        df = rng.uniform(3, 8)
        return 0.85 * normal / np.sqrt(rng.chisquare(df, (row_count, 1)) / df)
    if kind == "uniform":
        return rng.uniform(-1.6, 1.6, (row_count, n_dims))
    if kind == "ball":
        radii = rng.random((row_count, 1)) ** rng.uniform(1 / n_dims, 1.6 / n_dims)
        radii *= np.sqrt(n_dims + 2)
        return normal / np.linalg.norm(normal, axis=1, keepdims=True) * radii
    if kind == "gamma":
        shape = rng.uniform(1, 6, n_dims)
        return (rng.gamma(shape, size=(row_count, n_dims)) - shape) / np.sqrt(shape)
    return normal


def sample_blob_kind(rng: Generator) -> str:
    """Sample a value for the ``kind`` parameter of ``sample_blob``."""
    kinds = ["normal", "student_t", "uniform", "ball", "gamma"]
    return str(rng.choice(kinds, p=[0.55, 0.12, 0.1, 0.13, 0.1]))


def add_uniform_noise(rng: Generator, points: FloatArray, labels: IntArray) -> LabelledPoints:
    """Replace 1% to 20% of the rows by noise that is uniform over a padded bounding box."""
    is_noise = rng.random(len(points)) < sample_log_uniform(rng, 0.01, 0.2)
    low, high = points.min(axis=0), points.max(axis=0)
    margin = (high - low) * rng.choice([0.0, 0.1, 0.4])
    noise = rng.uniform(low - margin, high + margin, points.shape)
    return np.where(is_noise[:, None], noise, points), np.where(is_noise, -1, labels)


def add_bridge_noise(rng: Generator, points: FloatArray, labels: IntArray) -> LabelledPoints:
    """Replace 2% to 8% of the rows by noise along a sinusoidal path between two random rows."""
    rows = np.flatnonzero(rng.random(len(points)) < rng.uniform(0.02, 0.08))
    start, end = points[rng.choice(len(points), 2, replace=False)]
    t = rng.random((len(rows), 1))
    offsets = np.sin(t * rng.uniform(0, 12)) * rng.normal(0, 0.3, points.shape[1])
    points, labels = points.copy(), labels.copy()
    points[rows], labels[rows] = start + t * (end - start) + offsets * points.std(axis=0), -1
    return points, labels


def add_outliers(rng: Generator, points: FloatArray, labels: IntArray) -> LabelledPoints:
    """Replace up to 15 rows by noise 3 to 7 standard deviations out, in groups of 1 to 3 rows."""
    group_count, group_size, n_dims = rng.integers(1, 6), rng.integers(1, 4), points.shape[1]
    rows = rng.choice(len(points), group_count * group_size, replace=False)
    centres = rng.normal(size=(group_count, n_dims))
    centres *= rng.uniform(3, 7) / np.sqrt((centres**2).mean(axis=1, keepdims=True))
    offsets = np.repeat(centres, group_size, axis=0) + 0.05 * rng.normal(size=(len(rows), n_dims))
    points, labels = points.copy(), labels.copy()
    points[rows], labels[rows] = points.mean(axis=0) + offsets * points.std(axis=0), -1
    return points, labels


def quantize_columns(rng: Generator, points: FloatArray, labels: IntArray) -> FloatArray:
    """Round about 60% of the columns coarsely, creating gaps that are not cluster borders."""
    stds = points[labels == np.bincount(labels[labels >= 0]).argmax()].std(axis=0)
    steps = stds * sample_log_uniform(rng, 0.12, 0.9)
    return np.where(rng.random(len(steps)) < 0.6, np.round(points / steps) * steps, points)
