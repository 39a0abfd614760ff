"""Pipeline stage: inference of the schema, and conversion of a table to features."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from covey.encoders.terms import holds_phrases, to_texts
from covey.errors import InputError
from covey.geometry.arrays import IntArray
from covey.model import Assignment, ClusterAssigner
from covey.model.chunks import map_chunks, reorder_columns
from covey.model.encoding import encode_block
from covey.orchestrator.online.encoding import fit_schema
from covey.orchestrator.online.hashing import compute_column_order
from covey.orchestrator.online.schema_sample import sample_frame, update_issue_notes
from covey.plugins import Encoder
from covey.registry import default_registry
from covey.tables import Features, ParseIssues, Schema

_MIN_ROWS = 3
# Chunks are large because each column of a chunk has a fixed overhead in pandas.
_CHUNK_SIZE = 50_000


class OutlierScan(NamedTuple):
    """Rows that include those of a ``ParsedTable`` and the first outliers, in table order.

    Attributes
    ----------
    sizes : array
        The size of each cluster in the whole table.
    table_rows, outlier_rows : array
        The indices in ``features`` of the rows of the ``ParsedTable``, and of those outliers.
    """

    features: Features
    assignment: Assignment
    sizes: IntArray
    table_rows: IntArray
    outlier_rows: IntArray


class RowStore(Protocol):
    """All rows of a streamed table. ``pool_rows`` is the pool's order among the loaded rows."""

    row_count: int
    pool_rows: IntArray

    def scan_outliers(self, assigner: ClusterAssigner, max_count: int) -> OutlierScan:
        """Assign all rows, and return the loaded rows with the first ``max_count`` outliers."""


class ParsedTable(NamedTuple):
    """A table without the columns that are neither clustered nor profiled.

    Attributes
    ----------
    features : Features
        All rows, with the columns in a content-defined order.
    column_order : array
        For each column of ``features``, its index among the feature columns of ``schema``.
    profiled_columns : DataFrame
        The columns that are profiled but not clustered.
    block_sources : DataFrame
        The source columns of the blocks, except numbers. Encoders describe clusters from them.
    source_rows : array or None
        If the rows were drawn in proportion to weights, their positions in the input table.
    is_distance_matrix : bool
        Whether the features are distances to some of the rows, so that no value is an outlier.
    store : RowStore or None
        For a streamed table, all its rows. The other attributes then hold a sample.
    """

    schema: Schema
    features: Features
    column_order: IntArray
    profiled_columns: pd.DataFrame
    block_sources: pd.DataFrame | None = None
    source_rows: IntArray | None = None
    is_distance_matrix: bool = False
    store: RowStore | None = None


def parse_features(
    frame: pd.DataFrame,
    roles: Mapping[Any, str] | None = None,
    ignore: Sequence[Hashable] = (),
    describe: Sequence[Hashable] = (),
    n_jobs: int = 1,
    encoders: Mapping[str, Encoder] | None = None,
) -> ParsedTable:
    """Infer the schema of ``frame`` and parse it. ``AutoCluster`` documents the parameters."""
    _check_shape(frame)
    encoders = default_registry().encoders if encoders is None else encoders
    sample = sample_frame(frame, n_jobs)
    schema = fit_schema(sample, encoders, roles, [*ignore, *describe], n_jobs)
    for name in describe:
        if schema[name].kind == "identifier" and not holds_phrases(sample[schema[name].name]):
            raise InputError(
                f"describe names '{name}', which holds identifiers; "
                "name a column of numbers, dates, categories or text instead."
            )
    # The formats were inferred for the whole table, so no chunk may select others.
    resolved_schema, parse_issues = schema.resolve_formats([]), ParseIssues()
    profiled_columns, sources = parse_report_columns(resolved_schema, frame, describe)
    features = _parse_in_chunks(resolved_schema, frame, n_jobs, parse_issues)
    schema = schema if sample is frame else update_issue_notes(schema, parse_issues)
    order = compute_column_order(features)
    return ParsedTable(schema, reorder_columns(features, order), order, profiled_columns, sources)


def parse_report_columns(
    schema: Schema, frame: pd.DataFrame, describe: Sequence[Hashable]
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Return the ``profiled_columns`` and the ``block_sources`` of ``frame``."""
    profiled_columns = schema.parse(frame, describe).reset_index(drop=True)
    for name in (schema[n].name for n in describe if schema[n].kind in ("text", "identifier")):
        profiled_columns[name] = pd.array(to_texts(frame[name]), dtype="string")
    unparsed = [column for column in schema if column.is_encoded and column.kind != "number"]
    return profiled_columns, schema.select_sources(unparsed, frame) if unparsed else None


def _check_shape(frame: pd.DataFrame) -> None:
    # scikit-learn's estimator checks match on parts of both messages.
    if len(frame) and not frame.shape[1]:
        raise InputError(
            f"The table has 0 feature(s) (shape={frame.shape}) while a minimum of 1 is required: "
            "give it a column."
        )
    if len(frame) < _MIN_ROWS:
        raise InputError(
            f"The table has too few rows (n_samples={len(frame)}): give it at least {_MIN_ROWS}."
        )


def _parse_in_chunks(
    schema: Schema, frame: pd.DataFrame, n_jobs: int, parse_issues: ParseIssues
) -> Features:
    """Parse into one preallocated matrix, which avoids a temporary copy of a large table."""
    if len(frame) <= _CHUNK_SIZE:
        return schema.extract_features(frame, parse_issues, encode_block)
    values = np.empty((len(frame), len(schema.feature_columns)))

    def parse_chunk(rows: slice) -> ParseIssues:
        issues = ParseIssues()
        values[rows] = schema.extract_features(frame.iloc[rows], issues, encode_block).values
        return issues

    for issues in map_chunks(parse_chunk, len(frame), _CHUNK_SIZE, n_jobs):
        parse_issues.merge(issues)
    return replace(schema.extract_features(frame.iloc[:1], None, encode_block), values=values)
