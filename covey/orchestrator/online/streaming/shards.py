"""Tasks on shards: the parsed chunks of a table, which are kept in scratch files.

A task writes only files with new names and returns those names, so that it can be repeated.
"""

import secrets
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from covey._utils.threads import map_in_threads
from covey.geometry.arrays import FloatArray, IntArray
from covey.model import Assignment, ClusterAssigner
from covey.model.encoding import encode_block
from covey.model.redaction import count_levels
from covey.orchestrator.online.hashing import HashArray, compute_column_keys, hash_rows
from covey.tables import Features, ParseIssues, Schema, TableFile
from covey.tables.concatenation import concatenate_frames
from covey.tables.files.parquet import convert_arrow_table
from covey.tables.files.source import ChunkReader

_ASSIGNMENT_DTYPE = np.dtype(
    [("label", "i2"), ("strength", "f4"), ("column", "i4"), ("empty", "?")]
)


class Shard(NamedTuple):
    """The files of one chunk.

    Attributes
    ----------
    values_path : Path
        The features, in the column order of the schema.
    sources_path : Path or None
        The raw columns that only the report needs.
    assignment_path : Path or None
        The result of the latest ``assign_shard``.
    """

    row_count: int
    values_path: Path
    sources_path: Path | None
    assignment_path: Path | None = None

    def load_values(self, column_order: IntArray, rows: IntArray | None = None) -> FloatArray:
        """Return ``rows`` of the features, or all rows, with the columns in ``column_order``."""
        values = np.asarray(np.load(self.values_path, mmap_mode="r"))
        return (values if rows is None else values[rows]).take(column_order, axis=1)

    def load_sources(self, rows: IntArray) -> pd.DataFrame:
        """Return ``rows`` of the raw columns."""
        if self.sources_path is None:
            return pd.DataFrame(index=rows)
        with pa.OSFile(str(self.sources_path)) as stream:
            return convert_arrow_table(pa.ipc.open_stream(stream).read_all().take(rows))

    def load_assignment(self) -> Assignment:
        """Return the assignment, whose labels are cluster indices."""
        assert self.assignment_path is not None
        labels, strength, columns, is_empty = map(
            np.load(self.assignment_path).__getitem__, _ASSIGNMENT_DTYPE.names or ()
        )
        return Assignment(labels.astype(np.int64), strength, columns.astype(np.int64), is_empty)


class ParsedPartition(NamedTuple):
    """The shards of a partition, and the sums of their statistics."""

    shards: list[Shard]
    column_keys: HashArray
    level_counts: IntArray
    parse_issues: ParseIssues


class AssignedShard(NamedTuple):
    """A shard with its assignment, the size of each cluster index, and its number of outliers."""

    shard: Shard
    sizes: IntArray
    outlier_count: int


def parse_partition(
    schema: Schema,
    source_names: Sequence[Hashable],
    directory: Path,
    n_jobs: int,
    read: ChunkReader,
) -> ParsedPartition:
    """Parse each chunk of ``read`` into a shard, which also keeps the columns ``source_names``."""

    def parse_chunk(chunk: TableFile) -> ParsedPartition:
        parse_issues, sources_path = ParseIssues(), None
        features = schema.extract_features(chunk.frame, parse_issues, encode_block)
        if source_names:
            sources = pa.table({str(name): pa.array(chunk.frame[name]) for name in source_names})
            sources_path = _make_path(directory, ".arrows")
            with pa.ipc.new_stream(str(sources_path), sources.schema) as writer:
                writer.write_table(sources)
        shard = Shard(features.n_rows, _save_array(directory, features.values), sources_path)
        keys = compute_column_keys(features.values)
        return ParsedPartition([shard], keys, count_levels(features), parse_issues)

    chunks = map_in_threads(parse_chunk, read(), n_jobs)
    result = next(chunks)
    for chunk in chunks:
        result = merge_partitions(result, chunk)
    return result


def merge_partitions(first: ParsedPartition, second: ParsedPartition) -> ParsedPartition:
    """Append ``second`` to ``first``, which is modified."""
    first.shards.extend(second.shards)
    first.parse_issues.merge(second.parse_issues)
    return first._replace(
        column_keys=first.column_keys + second.column_keys,
        level_counts=first.level_counts + second.level_counts,
    )


def hash_shard(column_order: IntArray, shard: Shard) -> tuple[Path, Path]:
    """Save the ascending row hashes of ``shard`` and their row indices; equal ones in row order."""
    hashes, directory = hash_rows(shard.load_values(column_order)), shard.values_path.parent
    order = np.argsort(hashes)
    ascending = hashes[order]
    if (ascending[1:] == ascending[:-1]).any():  # The stable sort is several times slower.
        order = np.argsort(hashes, kind="stable")
    return _save_array(directory, ascending), _save_array(directory, order.astype(np.int32))


def assign_shard(
    assigner: ClusterAssigner, template: Features, column_order: IntArray, shard: Shard
) -> AssignedShard:
    """Assign the rows of ``shard``. ``template`` has the columns of the features, and no rows."""
    values = shard.load_values(column_order)
    fields: dict[str, Any] = vars(template) | {"values": values}
    assignment = assigner.assign_clusters(Features(**fields))
    path = _save_array(shard.values_path.parent, np.rec.fromarrays(assignment, _ASSIGNMENT_DTYPE))
    sizes = np.bincount(assignment.labels, minlength=len(assigner.cluster_ids))
    return AssignedShard(
        shard._replace(assignment_path=path), sizes, int(assignment.is_outlier.sum())
    )


class ShardRows(NamedTuple):
    """Some rows of the shards. ``assignment`` is None until the shards are assigned."""

    values: np.ndarray
    sources: pd.DataFrame
    assignment: Assignment | None


def take_shard_rows(column_order: IntArray, task_input: tuple[Shard, IntArray]) -> ShardRows:
    """Return the given rows of a shard."""
    shard, rows = task_input
    assignment = None
    if shard.assignment_path:
        assignment = Assignment._make(array[rows] for array in shard.load_assignment())
    return ShardRows(shard.load_values(column_order, rows), shard.load_sources(rows), assignment)


def concatenate_rows(parts: Sequence[ShardRows]) -> ShardRows:
    """Return the rows of all ``parts``."""
    assignments = [part.assignment for part in parts if part.assignment]
    return ShardRows(
        np.concatenate([part.values for part in parts]),
        concatenate_frames([part.sources for part in parts]),
        Assignment(*map(np.concatenate, zip(*assignments, strict=True))) if assignments else None,
    )


def _save_array(directory: Path, array: Any) -> Path:
    np.save(path := _make_path(directory, ".npy"), array)
    return path


def _make_path(directory: Path, suffix: str) -> Path:
    return directory / (secrets.token_hex(8) + suffix)
