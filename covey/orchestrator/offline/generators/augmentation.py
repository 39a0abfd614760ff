"""Training tables derived from a corpus table: random subsamples and an unclustered null table."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from covey.geometry.arrays import IntArray
from covey.geometry.columns import (
    DIP_SIGNIFICANCE_THRESHOLD,
    get_column_statistics,
    standardize_columns,
)
from covey.orchestrator.offline.generators.distributions import sample_log_uniform
from covey.tables.features import Features

_MIN_ROWS = 40


def subsample_table(
    features: Features, labels: IntArray, seed: int | list[int]
) -> tuple[Features, IntArray]:
    """Select a random subset of a table's classes, rows and columns.

    Parameters
    ----------
    features : Features
        The source table.
    labels : ndarray of shape (n_rows,)
        Class of each row, or -1 for noise. A discrete column sometimes replaces these.
    seed : int or list of int
        Seed of the random generator.

    Returns
    -------
    features : Features
        The selected rows and columns.
    labels : ndarray
        Class of each selected row.
    """
    rng, statistics = np.random.default_rng(seed), get_column_statistics(features)
    columns = np.arange(len(features.names))
    # A low-cardinality column that depends on the other columns is as plausible a label.
    is_eligible = statistics.is_discrete & statistics.is_associated
    label_columns = np.flatnonzero(is_eligible & (statistics.distinct_counts <= 12))
    if len(label_columns) and len(columns) > 3 and rng.random() < 0.25:
        label_column = rng.choice(label_columns)
        labels, columns = statistics.bin_indices[:, label_column], columns[columns != label_column]
    if len(columns) > 3 and rng.random() < 0.6:
        column_count = max(3, round(len(columns) * rng.uniform(0.3, 0.9)))
        columns = np.sort(rng.choice(columns, column_count, replace=False))
    classes, sizes = np.unique(labels[labels >= 0], return_counts=True)
    keep_rates = np.ones(len(labels))
    if len(classes) > 2 and rng.random() < 0.5:
        class_count = round(sample_log_uniform(rng, 2, len(classes) + 0.4))
        keep_rates *= np.isin(labels, rng.choice(classes, class_count, replace=False))
    if rng.random() < 0.3:
        keep_rates *= np.minimum(1, np.median(sizes) / sizes[np.searchsorted(classes, labels)])
    rows = np.flatnonzero(rng.random(len(labels)) < keep_rates)
    if len(rows) < _MIN_ROWS:
        rows = np.arange(len(labels))
    # Low-dimensional shapes become disconnected when sampled sparsely, so they keep more rows.
    max_rows = sample_log_uniform(rng, *((120, 600) if len(columns) > 3 else (400, 1000)))
    row_count = max(_MIN_ROWS, int(min(len(rows) * rng.uniform(0.7, 1), max_rows)))
    rows = rng.permutation(rows)[:row_count]
    return features.take_rows(rows).take_columns(columns), labels[rows]


def generate_null_table(features: Features, seed: int) -> tuple[Features, IntArray]:
    """Sample an unclustered table from a Gaussian copula fitted to ``features``.

    Rank correlations and marginals are preserved, except that a column with a significant density
    dip gets a normal marginal. The returned labels are all 0.
    """
    rng, statistics = np.random.default_rng(seed), get_column_statistics(features)
    row_count, ranks = features.n_rows, rankdata(statistics.z_scores, axis=0)
    normal_scores = standardize_columns(ndtri(ranks / (row_count + 1)))[0]
    values = rng.normal(size=(row_count, row_count)) @ normal_scores / np.sqrt(row_count)
    for column, observed in enumerate(statistics.sorted_values):
        if len(observed) and statistics.dip_depths[column] < DIP_SIGNIFICANCE_THRESHOLD:
            positions = ndtr(values[:, column]) * (len(observed) - 1)
            has_many_ties = statistics.distinct_counts[column] < len(observed) / 2
            if statistics.is_discrete[column] or has_many_ties:
                positions = positions.round()
            values[:, column] = np.interp(positions, range(len(observed)), observed)
    return replace(features, values=values), np.zeros(row_count, dtype=np.int64)


def draw_class_subset(true_labels: IntArray, rng: np.random.Generator) -> IntArray:
    """Return 500 to 6,000 shuffled rows of a random subset of the classes, often imbalanced."""
    classes = rng.permutation(np.unique(true_labels[true_labels >= 0]))
    min_count = 1 + int(np.searchsorted(np.bincount(true_labels + 1)[classes + 1].cumsum(), 500))
    min_count = min(max(2, min_count), len(classes))
    count = round(sample_log_uniform(rng, min_count, len(classes) + 0.4))
    rates = np.zeros(true_labels.max() + 2)
    rates[classes[:count]] = np.exp(rng.choice([0, 0, 0.5, 1.2]) * rng.normal(size=count))
    probabilities = rates[true_labels] / np.quantile(rates[classes[:count]], 0.7)
    rows = np.flatnonzero(rng.random(len(true_labels)) < probabilities)
    return rng.permutation(rows)[: int(sample_log_uniform(rng, 1500, 6000))]
