"""Pipeline stage: resampling of the rows in proportion to their weights."""

from typing import Any

import numpy as np

from covey.errors import InputError
from covey.geometry.arrays import FloatArray, IntArray
from covey.orchestrator.online.duplicates import MIN_CONTINUOUS_VALUES
from covey.orchestrator.online.hashing import compute_column_order, hash_rows
from covey.orchestrator.online.parsing import ParsedTable
from covey.tables import Features

_MIN_CONTINUOUS_ROWS, _MIN_DISCRETE_ROWS, _MAX_REPEATED_ROWS = 100, 1000, 20_000


def validate_sample_weight(sample_weight: Any, row_count: int) -> FloatArray | None:
    """Return ``sample_weight`` as floats, or None if all rows have the same weight."""
    if sample_weight is None:
        return None
    message = (
        f"sample_weight must have one finite weight of 0 or more for each of {row_count:,} rows."
    )
    try:
        weights = np.asarray(sample_weight, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(message) from error
    if weights.shape != (row_count,) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(message)
    if row_count and not weights.any():
        raise InputError("sample_weight is zero for every row: give some rows a positive weight.")
    return weights if (weights != weights[:1]).any() else None


def apply_sample_weight(
    table: ParsedTable, weights: FloatArray | None, seed: int
) -> tuple[ParsedTable, ParsedTable]:
    """Return ``table``, and the resampled table to search.

    Both tables have the content-defined column order of the resampled one.
    """
    if weights is None:
        return table, table
    rows = resample_rows(table.features, weights, seed)
    order = compute_column_order(table.features.take_rows(rows))
    features = table.features.take_columns(order)
    table = table._replace(features=features, column_order=table.column_order[order])
    return table, table._replace(features=features.take_rows(rows), source_rows=rows)


def resample_rows(features: Features, weights: FloatArray, seed: int) -> IntArray:
    """Draw row indices by systematic resampling, independently of the order of the rows.

    Integer weights on a discrete table give exactly that many repetitions. Repeated continuous
    rows would look like small dense clusters, so such a table is resampled to Kish's effective
    sample size instead, at which few rows are drawn twice.
    """
    rows = np.flatnonzero(weights)
    values, weights = features.values[rows], weights[rows]
    order = np.lexsort((weights, hash_rows(values)))
    rows, weights, head = rows[order], weights[order], values[order[:2000]]
    relative = weights / weights.max()
    if any(len(np.unique(x)) >= MIN_CONTINUOUS_VALUES for x in head.T[~features.categorical]):
        effective_size = round(relative.sum() ** 2 / (relative**2).sum())
        size = max(effective_size, min(len(rows), _MIN_CONTINUOUS_ROWS))
    elif (weights == weights.round()).all() and weights.sum() <= _MAX_REPEATED_ROWS:
        return np.repeat(rows, weights.astype(np.int64))
    else:
        size = max(len(rows), _MIN_DISCRETE_ROWS)
    positions = (np.arange(size) + np.random.default_rng(seed).random()) / size
    cumulative = np.cumsum(relative)
    return rows[np.searchsorted(cumulative, positions * cumulative[-1])]
