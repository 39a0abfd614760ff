"""Generators of mixed-type tables: amounts, counts, ratings, categories and irrelevant columns."""

import numpy as np
from numpy.random import Generator

from covey.geometry.arrays import FloatArray, IntArray
from covey.orchestrator.offline.generators import distributions as dist
from covey.orchestrator.offline.generators import mixtures
from covey.tables.features import Features


def generate_blob_table(rng: Generator, row_count: int) -> tuple[Features, IntArray]:
    """Generate blobs in 1 to 12 numeric columns, sometimes with informative categorical columns."""
    n_dims = int(dist.sample_log_uniform(rng, 2, 12)) if rng.random() < 0.95 else 1
    k = dist.sample_cluster_count(rng, row_count, max_count=12)
    separation = dist.sample_log_uniform(rng, 3, 12)
    points, labels = mixtures.generate_blobs(rng, row_count, n_dims, separation, k)
    codes = None
    if rng.random() < 0.35:
        if rng.random() < 0.4 and labels.max() > 1:
            # Give clusters 0 and 1 the same mean, so that only the categories separate them.
            points[labels == 1] += points[labels == 0].mean(0) - points[labels == 1].mean(0)
        codes = _sample_categories(rng, labels, int(rng.integers(2, 8)), rng.uniform(0.5, 0.95))
    return _build_mixed_table(rng, points, codes), labels


def generate_profile_table(rng: Generator, row_count: int) -> tuple[Features, IntArray]:
    """Generate axis-aligned Gaussian clusters, often with informative categorical columns."""
    points, labels = mixtures.generate_diagonal_gaussians(rng, row_count)
    codes = None
    if rng.random() < 0.6:
        codes = _sample_categories(rng, labels, int(rng.integers(1, 5)), rng.uniform(0.3, 0.85))
    return _build_mixed_table(rng, points, codes), labels


def generate_factor_table(rng: Generator, row_count: int) -> tuple[Features, IntArray]:
    """Generate a table of correlated columns from a clustered factor model."""
    points, labels = mixtures.generate_factor_model(rng, row_count)
    return _build_mixed_table(rng, points), labels


def generate_categorical_table(rng: Generator, row_count: int) -> tuple[Features, IntArray]:
    """Generate only categorical columns; in 30% of tables their codes are declared numeric."""
    labels = dist.sample_labels(rng, row_count, dist.sample_cluster_count(rng, row_count // 2, 10))
    column_count = int(dist.sample_log_uniform(rng, 5, 40))
    codes = _sample_categories(rng, labels, column_count, rng.uniform(0.4, 0.92))
    if rng.random() < 0.3:
        codes = np.hstack([codes, _sample_categories(rng, labels, int(rng.integers(1, 15)), 0.0)])
    levels = (codes.max(axis=0) + 1) * (rng.random() < 0.7)
    return _build_features(_add_missing_values(rng, codes), levels), labels


def generate_unclustered_table(rng: Generator, row_count: int) -> tuple[Features, IntArray]:
    """Generate a single unimodal cluster, with random correlations and column types."""
    n_dims = 2
    if rng.random() >= 0.25:
        n_dims = int(dist.sample_log_uniform(rng, 1, 10 if rng.random() < 0.7 else 80))
    kinds = ["normal", "uniform", "ball", "student_t", "gamma"]
    kind = str(rng.choice(kinds, p=[0.4, 0.22, 0.1, 0.13, 0.15]))
    points, variant = dist.sample_blob(rng, row_count, n_dims, kind), rng.random()
    if variant < 0.3:
        scales = np.exp(rng.uniform(0, 1) * rng.normal(size=n_dims))
        points = points * scales @ dist.sample_rotation(rng, n_dims)
    elif variant < 0.6:
        latent = dist.sample_blob(rng, row_count, int(rng.integers(1, 4)), kind)
        loadings = rng.normal(size=(latent.shape[1], n_dims)) * dist.sample_log_uniform(rng, 0.5, 6)
        points = points + latent @ loadings
        if rng.random() < 0.25:
            points += (latent**2 @ loadings) * rng.normal(0, 0.3, n_dims)
    labels = np.zeros(row_count, dtype=np.int64)
    if rng.random() < 0.08:
        codes = _sample_categories(rng, labels, max(n_dims, 2), 0.0)
        return _build_features(codes, codes.max(axis=0) + 1), labels
    if rng.random() < 0.45:
        points = dist.quantize_columns(rng, points, labels) if rng.random() < 0.2 else points
        return Features.from_numbers(points), labels
    return _build_mixed_table(rng, points), labels


def _build_mixed_table(rng: Generator, X: FloatArray, codes: FloatArray | None = None) -> Features:
    """Give ``X`` realistic marginals, append category ``codes``, and add irrelevant columns.

    The irrelevant columns are noise, near-duplicates, unrelated categories and sparse columns.
    """
    row_count = len(X)
    codes = np.empty((row_count, 0)) if codes is None else codes
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    if rng.random() < 0.3:
        noise_count = int(dist.sample_log_uniform(rng, 1, 70))
        X = np.hstack([X, dist.sample_blob(rng, row_count, noise_count)])
    if rng.random() < 0.12:
        is_copy = rng.random() < 0.5
        base = X[:, [rng.integers(X.shape[1])]] if is_copy else rng.normal(size=(row_count, 1))
        jitter = rng.normal(size=(row_count, int(dist.sample_log_uniform(rng, 2, 25))))
        X = np.hstack([X, base + jitter * dist.sample_log_uniform(rng, 0.02, 0.3)])
    if rng.random() < 0.25:
        labels = np.zeros(row_count, dtype=np.int64)
        codes = np.hstack([codes, _sample_categories(rng, labels, int(rng.integers(1, 4)), 0.0)])
    kind_weights = rng.dirichlet([1.5, 0.6, 0.2, 0.15, 0.08])
    columns = [_transform_marginal(rng, column, rng.choice(5, p=kind_weights)) for column in X.T]
    if rng.random() < 0.15:
        sparse_count = int(dist.sample_log_uniform(rng, 1, 4))
        columns += [_sample_sparse_column(rng, row_count) for _ in range(sparse_count)]
    levels = np.concatenate([np.zeros(len(columns)), codes.max(axis=0, initial=0) + 1])
    return _build_features(_add_missing_values(rng, np.column_stack([*columns, codes])), levels)


def _transform_marginal(rng: Generator, z: FloatArray, kind: int) -> FloatArray:
    """Convert z-scores to a measurement, amount, count, rating or flag, for ``kind`` 0 to 4."""
    z = np.clip(z, -7, rng.uniform(1.1, 2.5) if rng.random() < 0.04 else 7)
    if kind == 0:
        scale = dist.sample_log_uniform(rng, 4, 500)
        return np.round((z + rng.uniform(0, 10)) * scale) * dist.sample_log_uniform(rng, 0.001, 10)
    if kind == 1:
        log_std = dist.sample_log_uniform(rng, 0.3, 2.0)
        return np.exp(z * log_std) * dist.sample_log_uniform(rng, 1, 1000)
    if kind == 2:
        return rng.poisson(np.exp(z * rng.uniform(0.4, 1.2) + rng.uniform(0, 4))) * 1.0
    if kind == 3:
        return np.clip(np.round(z * rng.uniform(0.9, 2) + rng.normal(0, 0.5)), -3, 3)
    return (z + 0.5 * rng.normal(size=len(z)) > rng.normal(0, 0.6)) * 1.0


def _sample_sparse_column(rng: Generator, row_count: int) -> FloatArray:
    """Sample an irrelevant flag or amount that is set in 3% to 70% of the rows."""
    is_set = rng.random(row_count) < dist.sample_log_uniform(rng, 0.03, 0.7)
    if rng.random() < 0.25:
        return is_set * 1.0
    return np.where(is_set, rng.lognormal(3, 1, row_count), rng.choice([0, 0, np.nan]))


def _sample_categories(rng: Generator, labels: IntArray, count: int, purity: float) -> FloatArray:
    """Sample ``count`` columns of codes: the cluster's mode with probability about ``purity``."""
    columns, max_levels = [], rng.choice([2, 4, 7])
    for _ in range(count):
        level_count = int(rng.integers(2, max_levels + 1))
        modes = rng.permutation(max(level_count, labels.max() + 1))[labels] % level_count
        noise = rng.choice(level_count, len(labels), p=rng.dirichlet(np.full(level_count, 5.0)))
        uses_mode = rng.random(len(labels)) < purity * rng.uniform(0.8, 1.1)
        columns.append(np.where(uses_mode, modes, noise))
    return np.column_stack(columns).astype(np.float64)


def _add_missing_values(rng: Generator, values: FloatArray) -> FloatArray:
    """With probability 0.15, replace 1% to 12% of ``values`` by NaN."""
    missing_fraction = dist.sample_log_uniform(rng, 0.01, 0.12) if rng.random() < 0.15 else 0.0
    return np.where(rng.random(values.shape) < missing_fraction, np.nan, values)


def _build_features(values: np.ndarray, levels: FloatArray) -> Features:
    """Wrap ``values``, naming columns by index; ``levels`` is 0 for a numeric column."""
    return Features(values, tuple(map(str, range(len(levels)))), levels.astype(np.int64))
