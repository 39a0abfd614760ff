"""Pipeline stage: selection of the rows that a strategy searches."""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from covey.algorithms.cluster_counts import MAX_LOW_DIMENSION
from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.lloyd import fit_kmeans
from covey.model.assignment import find_mostly_empty_rows
from covey.model.outlier_bounds import OutlierBounds, fit_outlier_bounds
from covey.orchestrator.online.duplicates import find_accidental_duplicates
from covey.orchestrator.online.hashing import hash_rows, shuffle_rows
from covey.orchestrator.online.parsing import ParsedTable
from covey.plugins import Features, Request

_SAMPLE_SIZES = {"fast": 800, "default": 1500, "best": 3000}
_MAX_SAMPLE_SIZE, _MIN_SAMPLE_SIZE = 4000, 250
_MIN_WIDE_COLUMNS, _MIN_WIDE_GRAPH_ROWS = 40, 500
# Outliers and small clusters are detected in a pool of rows much larger than the sample.
MAX_POOL_ROWS, _MAX_POOL_VALUES = 20_000, 10_000_000
_SMALL_CLUSTER_FRACTION, _MAX_OVERSAMPLED_FRACTION, _MIN_CLUSTER_SIZE = 0.03, 0.3, 15
_MICRO_CLUSTER_COUNT, _MAX_DIMENSIONS = 40, 48
# In units of summed standard deviations; the two halves of a uniform distribution are 1.7 apart.
_MIN_SEPARATION = 2.6


class SearchSample(NamedTuple):
    """The rows that a strategy searches.

    Attributes
    ----------
    features : Features
        The sampled rows, with outliers replaced.
    row_indices : array
        For each row of ``features``, its position in the input table.
    column_indices : array
        For each column of ``features``, its index among the schema's feature columns.
    outlier_bounds : OutlierBounds
    covers_all_rows : bool
        Whether no usable row was omitted to limit the sample size.
    duplicate_count : int
        The number of rows excluded as accidental duplicates; an estimate for a large table.
    pool : SearchSample or None
        The larger sample of the graph stage, which includes this one, if that stage is to run.
    """

    features: Features
    row_indices: IntArray
    column_indices: IntArray
    outlier_bounds: OutlierBounds
    covers_all_rows: bool
    duplicate_count: int
    pool: "SearchSample | None" = None


def draw_sample(
    table: ParsedTable, request: Request, seed: int, use_graph: bool = False
) -> SearchSample:
    """Sample rows in a content-defined order, excluding outliers and accidental duplicates.

    ``use_graph`` allows the graph stage, which then runs if the table is large or wide.
    """
    features, hashes, store = table.features, hash_rows(table.features.values), table.store
    pool_size, row_count = choose_pool_size(len(features.names)), features.n_rows
    if store:
        rows, row_count = store.pool_rows, store.row_count
    else:
        # The seed selects rows. Where all are selected, it has no reason to change their order.
        rows = shuffle_rows(hashes, seed * (row_count > pool_size), pool_size)
    is_duplicate = find_accidental_duplicates(features.take_rows(rows), hashes[rows])
    is_duplicate &= table.source_rows is None
    rows = rows[~is_duplicate]
    pool = features.take_rows(rows)
    bounds = fit_outlier_bounds(pool)
    if table.is_distance_matrix:
        bounds = OutlierBounds(np.full_like(bounds.outer, np.inf) * [[-1], [1]], bounds.inner)
    pool, outlier_columns = bounds.replace_outliers(pool)

    # Outliers and mostly empty rows are excluded unless they are a large fraction of the table.
    is_excluded = np.isfinite(pool.values).sum(axis=1) == 0
    for mask, max_fraction in ((outlier_columns >= 0, 0.1), (find_mostly_empty_rows(pool), 0.3)):
        is_excluded |= mask & (mask.mean() <= max_fraction)
    if (~is_excluded).sum() >= max(request.k or [2]):
        pool, rows = pool.take_rows(~is_excluded), rows[~is_excluded]

    if table.source_rows is not None:
        rows = table.source_rows[rows]
    duplicate_count = round(is_duplicate.mean() * row_count)
    is_complete = row_count <= pool_size
    sample = SearchSample(pool, rows, table.column_order, bounds, is_complete, duplicate_count)
    if use_graph := use_graph and _needs_graph_stage(pool):
        sample = sample._replace(pool=sample)
    if pool.n_rows <= (size := choose_sample_size(pool, request, use_graph)):
        return sample
    indices = _oversample_small_clusters(pool, size, seed)
    return sample._replace(
        features=pool.take_rows(indices), row_indices=rows[indices], covers_all_rows=False
    )


def is_wide_table(features: Features) -> bool:
    """Return whether ``features`` has as many numeric columns as a small embedding."""
    return bool((~features.categorical).sum() >= _MIN_WIDE_COLUMNS)


def _needs_graph_stage(pool: Features) -> bool:
    is_wide = is_wide_table(pool)
    return pool.n_rows >= (_MIN_WIDE_GRAPH_ROWS if is_wide else _SAMPLE_SIZES["default"] + 1)


def choose_pool_size(column_count: int) -> int:
    """Return the maximum number of rows of the pool, from which the sample is drawn."""
    return max(_MAX_SAMPLE_SIZE, min(MAX_POOL_ROWS, _MAX_POOL_VALUES // column_count))


def choose_sample_size(features: Features, request: Request, use_graph: bool) -> int:
    """Return the maximum number of rows of ``features`` that a strategy may search."""
    size = _SAMPLE_SIZES[request.preset]
    if use_graph and len(features.names) > MAX_LOW_DIMENSION:
        # The graph stage sees more rows. Thin shapes, which need a dense sample, are rare here.
        size = size * 2 // (5 if len(features.names) >= _MIN_WIDE_COLUMNS else 3)
    if request.monitor.seconds_left < math.inf:
        # A search takes about one second on 1,000 rows, and is quadratic in the row count.
        max_size = 800 * math.sqrt(max(request.monitor.seconds_left, 0))
        size = min(size, _MIN_SAMPLE_SIZE * max(1, int(max_size / _MIN_SAMPLE_SIZE)))
    return max(size, min(10 * max(request.k or [0]), _MAX_SAMPLE_SIZE))


def _oversample_small_clusters(pool: Features, size: int, seed: int) -> IntArray:
    """Select ``size`` random rows of ``pool``, with a quota for each small component."""
    components = _find_separated_components(pool, seed)
    sizes = np.bincount(components)
    is_small = (sizes >= _MIN_CLUSTER_SIZE) & (sizes < _SMALL_CLUSTER_FRACTION * pool.n_rows)
    fraction = min(_SMALL_CLUSTER_FRACTION, _MAX_OVERSAMPLED_FRACTION / max(is_small.sum(), 1))
    priority = np.random.default_rng(seed).permutation(pool.n_rows)
    for component in np.flatnonzero(is_small):
        priority[np.flatnonzero(components == component)[: int(size * fraction)]] = -1
    return np.sort(np.argsort(priority, kind="stable")[:size])


def _find_separated_components(pool: Features, seed: int) -> IntArray:
    """Label the connected components of the graph of adjacent k-means micro-clusters."""
    points = _standardize_continuous_columns(pool, seed)
    if not points.shape[1]:
        return np.zeros(pool.n_rows, dtype=np.int64)
    labels, centres, _ = fit_kmeans(points, _MICRO_CLUSTER_COUNT, seed, tol=1e-2)
    scales = np.zeros((_MICRO_CLUSTER_COUNT, _MICRO_CLUSTER_COUNT))
    for label in np.unique(labels):
        # The standard deviation towards each other centre, multiplied by the distance to it.
        scales[label] = (points[labels == label] @ (centres - centres[label]).T).std(axis=0)
    squared_distances = ((centres[:, None] - centres) ** 2).sum(axis=2)
    is_adjacent = squared_distances <= _MIN_SEPARATION * (scales + scales.T)
    return connected_components(is_adjacent, directed=False)[1][labels]


def _standardize_continuous_columns(pool: Features, seed: int) -> FloatArray:
    """Omit discrete columns, in which every value would form a separate component."""
    is_continuous = [len(np.unique(column)) >= 10 for column in pool.values[:2000].T]
    values = pool.values[:, ~pool.categorical & np.array(is_continuous)]
    points = np.nan_to_num((values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0))
    if points.shape[1] <= _MAX_DIMENSIONS:
        return points
    return points @ np.random.default_rng(seed).normal(size=(points.shape[1], _MAX_DIMENSIONS))
