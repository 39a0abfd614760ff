"""The sample of fitted rows that a report describes, with its columns in their original units."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from covey.encoders.terms import describe_terms
from covey.geometry.arrays import FloatArray, IntArray
from covey.orchestrator.online.fit_result import FitResult
from covey.orchestrator.online.hashing import hash_rows, shuffle_rows
from covey.plugins import Descriptor
from covey.report.descriptors import describe_blocks, find_cut, format_level
from covey.report.formatting import EPOCH, ValueFormat
from covey.tables import Column
from covey.tables.blocks import Block

MAX_PROFILED_COLUMNS = 200
_MAX_ROWS, _MIN_ROWS, _MAX_VALUES, _MIN_ROWS_PER_CLUSTER = 50_000, 3000, 5_000_000, 30
_PLAIN_DESCRIPTOR = Descriptor("", np.empty(0))


@dataclass(frozen=True, eq=False)
class ReportColumn:
    """One column of the report's sample.

    Attributes
    ----------
    kind : {"number", "date", "category"}
    values : array
        Numbers, days since 1970 or indices into ``levels``. NaN denotes a missing value.
    is_profile_only : bool
        Whether the column is profiled without being clustered.
    importance : float
        The fraction of the column's variation that the clusters explain.
    resolution : float
        The smallest difference that formatted values must distinguish.
    descriptor : Descriptor
        For a column that an encoder derived, how to word it. Some ``values`` of a cyclic column
        are increased by the period, so that no cluster is split at the bounds.
    sources : tuple of column names
        The columns from which it was derived; empty for a column of the table.
    block_name : str or None
        The name of the block of those columns.
    source_kind : str
        The kind of the table's column.
    raw_values : array, optional
        The values before outliers were removed and a binary column was recoded.
    """

    name: Hashable
    kind: str
    values: FloatArray
    levels: tuple[str, ...]
    unit: str
    is_profile_only: bool
    importance: float = 0.0
    resolution: float = 1.0
    descriptor: Descriptor = _PLAIN_DESCRIPTOR
    sources: tuple[Hashable, ...] = ()
    block_name: str | None = None
    source_kind: str = ""
    raw_values: FloatArray | None = None

    @property
    def is_binary(self) -> bool:
        """Whether this is a number or a date whose two values are profiled as levels."""
        return self.kind == "category" and self.source_kind in ("number", "date")

    @cached_property
    def cycle(self) -> tuple[float, ...]:
        """The start and the length of the interval that holds a cyclic column's values."""
        low, high = self.descriptor.bounds
        return (
            (find_cut(self.descriptor)[0], high - low) if self.descriptor.kind == "cyclic" else ()
        )

    def get_raw_values(self) -> FloatArray:
        """Return the values as they were parsed, which is how an exported rule tests them."""
        return self.values if self.raw_values is None else self.raw_values

    def format_value(self, value: float, exact: bool = False) -> str:
        """Format ``value`` for display, rounded to ``resolution`` unless ``exact`` is True."""
        if self.descriptor.kind == "cyclic":
            low, high = self.descriptor.bounds
            value = value if low <= value < high else (value - low) % (high - low) + low
        is_number = self.kind == "number" and not np.isnan(value)
        if is_number and (text := format_level(self.descriptor, value)) is not None:
            return text
        value_format = ValueFormat(self.kind, self.levels, self.unit, self.resolution)
        return value_format.format_value(value, exact)


@dataclass(frozen=True, eq=False)
class ReportSample:
    """The rows that profiles are computed from, in an order independent of the input order.

    Attributes
    ----------
    row_indices : array
        The index of each sampled row in the fitted table.
    labels : array
        The index of each row's cluster among the model's ascending cluster IDs.
    feature_columns : list of ReportColumn
        The clustered columns, by descending importance.
    profile_only_columns : list of ReportColumn
        The columns named by the ``describe`` option.
    """

    row_indices: IntArray
    labels: IntArray
    feature_columns: list[ReportColumn]
    profile_only_columns: list[ReportColumn]


def draw_report_sample(fit_result: FitResult) -> ReportSample:
    """Select all fitted rows, or a large sample of them, and replace outlier values with NaN."""
    model, row_indices = fit_result.model, _sample_row_indices(fit_result)
    labels = np.searchsorted(list(model.cluster_sizes), fit_result.labels[row_indices])
    raw_matrix = fit_result.features.values[row_indices]
    matrix = np.where(model.assigner.outlier_bounds.find_outliers(raw_matrix), np.nan, raw_matrix)
    schema_columns = model.schema.plain_columns
    feature_columns = [
        replace(_build_column(schema_columns[index], values, labels, False), raw_values=raw_values)
        for index, values, raw_values in zip(
            model.column_order, np.ascontiguousarray(matrix.T), raw_matrix.T, strict=True
        )
        if index < len(schema_columns)
    ]
    feature_columns += [
        _build_derived_column(block, descriptor, labels)
        for block, descriptor in describe_blocks(fit_result, row_indices, labels, matrix)
    ]
    feature_columns.sort(key=lambda column: (-round(column.importance, 9), str(column.name)))
    profile_only_columns = [
        _build_column(model.schema[name], values[row_indices], labels, is_profile_only=True)
        for name, values in _encode_columns(fit_result.profiled_columns)
    ]
    for name, texts in fit_result.profiled_columns.select_dtypes("string").items():
        block = Block(str(name), "document", (name,), 0)
        profile_only_columns += [
            replace(_build_derived_column(block, descriptor, labels), is_profile_only=True)
            for descriptor in describe_terms(str(name), texts.iloc[row_indices], labels)
        ]
    return ReportSample(row_indices, labels, feature_columns, profile_only_columns)


def compute_fractional_ranks(values: FloatArray) -> FloatArray:
    """Return the ranks of ``values`` scaled to the interval (0, 1), averaging over ties."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((np.cumsum(counts) - counts / 2) / len(values))[inverse]


def _sample_row_indices(fit_result: FitResult) -> IntArray:
    """Sample rows by hash, adding rows so that every cluster has a minimum number of them."""
    hashes, labels = hash_rows(fit_result.features.values), fit_result.labels
    row_count = min(_MAX_ROWS, max(_MIN_ROWS, _MAX_VALUES // len(fit_result.features.names)))
    row_indices = shuffle_rows(hashes, 0, row_count)
    for cluster_id, size in fit_result.model.cluster_sizes.items():
        if np.sum(labels[row_indices] == cluster_id) < min(size, _MIN_ROWS_PER_CLUSTER):
            members = np.flatnonzero(labels == cluster_id)
            members = members[shuffle_rows(hashes[members], 0, _MIN_ROWS_PER_CLUSTER)]
            row_indices = np.concatenate([row_indices, members[~np.isin(members, row_indices)]])
    return row_indices


def _encode_columns(table: pd.DataFrame) -> Iterator[tuple[Hashable, FloatArray]]:
    """Yield the name and float encoding of each category, date and number column of ``table``."""
    for name, series in table.items():
        if isinstance(series.dtype, pd.CategoricalDtype):
            yield name, np.where(series.isna(), np.nan, series.cat.codes)
        elif series.dtype.kind == "M":
            yield name, (series.to_numpy() - EPOCH) / np.timedelta64(1, "D")
        elif series.dtype.kind == "f":
            yield name, series.to_numpy()


def _build_column(
    source: Column, values: FloatArray, labels: IntArray, is_profile_only: bool
) -> ReportColumn:
    column = ReportColumn(
        source.name,
        source.kind,
        values,
        source.levels,
        source.unit,
        is_profile_only,
        source_kind=source.kind,
    )
    return _add_statistics(column, labels)


def _build_derived_column(block: Block, descriptor: Descriptor, labels: IntArray) -> ReportColumn:
    name, values, kind, levels, unit = descriptor[:5]
    if kind == "indicator":
        name, levels = f"{name}: {levels[0]}", ("no", "yes")
    is_category = kind in ("category", "indicator")
    column = ReportColumn(
        name, "category" if is_category else "number", values, levels, unit, False
    )
    source_kind = "category" if kind == "category" else "number"
    column = replace(column, block_name=block.name, source_kind=source_kind)
    column = replace(column, descriptor=descriptor, sources=block.sources, raw_values=values)
    return _add_statistics(column, labels)


def _add_statistics(column: ReportColumn, labels: IntArray) -> ReportColumn:
    """Return ``column`` with its importance and resolution."""
    values = column.values
    is_observed = ~np.isnan(values)
    if len(distinct := np.unique(values[is_observed])) < 2:
        return column
    if len(distinct) == 2 and column.kind != "category":
        # Treat a binary column as categorical: its frequency is more informative than its median.
        levels = tuple(column.format_value(value, exact=True) for value in distinct)
        codes = np.where(is_observed, values == distinct[1], np.nan)
        column = replace(column, kind="category", values=codes, levels=levels)
    importance = compute_importance(column.values, labels, column.kind == "category")
    if column.kind == "category":
        return replace(column, importance=importance)
    resolution = distinct[-1 - len(distinct) // 10] / 50 - distinct[len(distinct) // 10] / 50
    return replace(column, importance=importance, resolution=max(float(resolution), 1e-300))


def compute_importance(values: FloatArray, labels: IntArray, is_categorical: bool) -> float:
    """Return the fraction of the variation of ``values`` that lies between the clusters."""
    values, labels = values[~np.isnan(values)], labels[~np.isnan(values)]
    if not len(values) or values.min() == values.max():
        return 0.0
    if is_categorical:
        return _compute_tau(values.astype(np.int64), labels)
    return _compute_explained_variance(compute_fractional_ranks(values), labels)


def _compute_explained_variance(values: FloatArray, labels: IntArray) -> float:
    centred = values - values.mean()
    between_squares = np.bincount(labels, centred) ** 2 / np.maximum(np.bincount(labels), 1)
    return float(between_squares.sum() / (centred @ centred))


def _compute_tau(codes: IntArray, labels: IntArray) -> float:
    """Compute Goodman and Kruskal's tau for predicting the category ``codes`` from ``labels``."""
    pairs, counts = np.unique(codes * (labels.max() + 1) + labels, return_counts=True)
    conditional = np.sum(counts**2 / np.bincount(labels)[pairs % (labels.max() + 1)]) / len(codes)
    marginal = np.sum((np.bincount(codes) / len(codes)) ** 2)
    return max(0.0, float((conditional - marginal) / (1 - marginal)))
