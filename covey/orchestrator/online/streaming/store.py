"""The rows of a streamed table, of which the pipeline gets only those that it would use."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial, reduce
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from covey._utils.thread_limits import limit_threads
from covey.geometry.arrays import IntArray
from covey.model import ClusterAssigner
from covey.model.redaction import select_rare_levels
from covey.orchestrator.online.fit_result import FitResult
from covey.orchestrator.online.hashing import sort_columns
from covey.orchestrator.online.parsing import OutlierScan, ParsedTable, parse_report_columns
from covey.orchestrator.online.sampling import choose_pool_size
from covey.orchestrator.online.schema_sample import update_issue_notes
from covey.orchestrator.online.streaming import selection, shards
from covey.orchestrator.online.streaming.shards import Shard, ShardRows
from covey.tables import Features
from covey.tables.files.chunked_table import ChunkedTable

# The report describes a sample of this size, which has a minimum number of rows of each cluster.
_MAX_REPORT_ROWS, _MAX_REPORT_VALUES, _MIN_ROWS_PER_CLUSTER = 50_000, 5_000_000, 30


class ShardStore:
    """Parses ``table`` into files in ``directory``, and runs the passes over those.

    ``attrs`` are those of the table's frames, and ``report_progress`` is called with a stage name,
    the completed count and the total count.
    """

    def __init__(
        self,
        table: ChunkedTable,
        directory: Path,
        attrs: dict[Hashable, object],
        report_progress: Callable[[str, int, int], object],
    ) -> None:
        self._table, self._directory, self._attrs = table, directory, attrs
        self._report_progress = report_progress
        self._assigner: ClusterAssigner | None = None
        self._assigned: list[shards.AssignedShard] = []

    def load_table(self, sample: ParsedTable, seed: int) -> ParsedTable:
        """Parse all rows with the schema of ``sample``, and load those to search and report."""
        self._report_progress("Parsing the table", 0, 0)
        table, self._schema = self._table, sample.schema.resolve_formats([])
        self._describe = sample.profiled_columns.columns.tolist()
        block_names = [] if sample.block_sources is None else sample.block_sources.columns.tolist()
        names = list(dict.fromkeys([*self._describe, *block_names]))
        parse = partial(
            shards.parse_partition, self._schema, names, self._directory, table.thread_count
        )
        with limit_threads():
            partitions = list(table.map_tasks(parse, table.partitions))
        self._shard_counts = [len(partition.shards) for partition in partitions]
        self._shards, keys, level_counts, issues = reduce(shards.merge_partitions, partitions)
        self._starts = np.cumsum([0, *(shard.row_count for shard in self._shards)])
        self.row_count = int(self._starts[-1])
        template = sample.features.take_rows(slice(0)).take_columns(np.argsort(sample.column_order))
        self._order = sort_columns(keys, template.names)
        self._template = template.take_columns(self._order)
        self._rare_levels = select_rare_levels(level_counts, template.levels, self._order)

        self._report_progress("Sampling", 0, 0)
        pool_size = choose_pool_size(len(keys))
        count = max(pool_size, min(_MAX_REPORT_ROWS, _MAX_REPORT_VALUES // len(keys)))
        shuffled = self._shuffle_rows(seed * (self.row_count > pool_size), count)
        self._positions = np.sort(shuffled)
        self.pool_rows = np.searchsorted(self._positions, shuffled[:pool_size])
        rows = self._take_rows(self._positions)
        profiled_columns, sources = self._parse_report_columns(rows)
        schema, features = update_issue_notes(sample.schema, issues), self._get_features(rows)
        return ParsedTable(schema, features, self._order, profiled_columns, sources, store=self)

    def scan_outliers(self, assigner: ClusterAssigner, max_count: int) -> OutlierScan:
        """Assign all rows, and return the loaded rows with the first ``max_count`` outliers."""
        sizes, outliers = self._assign_rows(assigner), np.empty(0, dtype=np.int64)
        for (shard, _, count), start in zip(self._assigned, self._starts, strict=False):
            if count and len(outliers) < max_count:
                found = start + np.flatnonzero(shard.load_assignment().is_outlier)
                outliers = np.r_[outliers, found][:max_count]
        positions = np.union1d(self._positions, outliers)
        rows = self._take_rows(positions)
        assert rows.assignment is not None
        indices = (np.searchsorted(positions, x) for x in (self._positions, outliers))
        return OutlierScan(self._get_features(rows), rows.assignment, sizes, *indices)

    def complete_result(self, result: FitResult) -> FitResult:
        """Give ``result``, which describes the loaded rows, the IDs and sizes of all rows."""
        model = result.model
        sizes = self._assign_rows(model.assigner)
        cluster_ids = np.argsort(np.argsort(-sizes, kind="stable"))
        new_ids = dict(zip(model.assigner.cluster_ids.tolist(), cluster_ids.tolist(), strict=True))
        model = replace(
            model,
            assigner=replace(model.assigner, cluster_ids=cluster_ids),
            cluster_sizes=dict(enumerate(sorted(sizes.tolist(), reverse=True))),
            stability={new_ids[i]: value for i, value in model.stability.items()},
            rare_levels=self._rare_levels,
            search=replace(model.search, n_rows=self.row_count),
        )
        loaded_sizes = np.bincount(result.labels, minlength=len(sizes))
        indices = np.flatnonzero(
            loaded_sizes[result.model.assigner.cluster_ids] < _MIN_ROWS_PER_CLUSTER
        )
        positions = reduce(np.union1d, map(self._find_members, indices.tolist()), self._positions)
        rows = self._take_rows(positions)
        assert rows.assignment is not None
        profiled_columns, block_sources = self._parse_report_columns(rows)
        return replace(
            result,
            model=model,
            features=self._get_features(rows),
            assignment=rows.assignment._replace(labels=cluster_ids[rows.assignment.labels]),
            profiled_columns=profiled_columns,
            block_sources=block_sources,
            prepared=None,
        )

    def list_partition_shards(self) -> list[list[Shard]]:
        """Return the shards of each partition: one for each of its chunks."""
        iterator = iter(self._shards)
        return [list(islice(iterator, count)) for count in self._shard_counts]

    def _shuffle_rows(self, seed: int, count: int) -> IntArray:
        paths = self._table.map_tasks(partial(shards.hash_shard, self._order), self._shards)
        files = [
            selection.HashFiles(*pair, int(start))
            for pair, start in zip(paths, self._starts[:-1], strict=True)
        ]
        select = partial(selection.select_in_range, files, seed, count)
        selections = self._table.map_tasks(select, selection.split_hash_range(self.row_count))
        positions = selection.merge_selections(selections, count).positions
        for path in (path for file in files for path in (file.hashes_path, file.rows_path)):
            path.unlink()
        return positions

    def _assign_rows(self, assigner: ClusterAssigner) -> IntArray:
        """Label all shards with cluster indices, unless they are, and return the cluster sizes."""
        if self._assigner is None or self._assigner.prototypes is not assigner.prototypes:
            self._assigner = replace(assigner, cluster_ids=np.arange(len(assigner.cluster_ids)))
            assign = partial(shards.assign_shard, self._assigner, self._template, self._order)
            self._assigned = []
            with limit_threads():
                for index, item in enumerate(self._table.map_tasks(assign, self._shards), 1):
                    self._assigned.append(item)
                    self._report_progress("Labelling every row", index, len(self._shards))
            self._shards = [item.shard for item in self._assigned]
        return np.sum([item.sizes for item in self._assigned], axis=0)

    def _find_members(self, cluster_index: int) -> IntArray:
        """Return the positions of the first ``_MIN_ROWS_PER_CLUSTER`` rows of a cluster."""
        members = np.empty(0, dtype=np.int64)
        for (shard, sizes, _), start in zip(self._assigned, self._starts, strict=False):
            if sizes[cluster_index] and len(members) < _MIN_ROWS_PER_CLUSTER:
                rows = np.flatnonzero(shard.load_assignment().labels == cluster_index)
                members = np.r_[members, start + rows][:_MIN_ROWS_PER_CLUSTER]
        return members

    def _take_rows(self, positions: IntArray) -> ShardRows:
        """Load the rows at the ascending ``positions``."""
        by_shard = np.split(positions, np.searchsorted(positions, self._starts[1:-1]))
        items = [
            (shard, rows - start)
            for shard, rows, start in zip(self._shards, by_shard, self._starts, strict=False)
            if len(rows)
        ]
        take = partial(shards.take_shard_rows, self._order)
        return shards.concatenate_rows(list(self._table.map_tasks(take, items)))

    def _get_features(self, rows: ShardRows) -> Features:
        return replace(self._template, values=rows.values)

    def _parse_report_columns(self, rows: ShardRows) -> tuple[pd.DataFrame, pd.DataFrame | None]:
        rows.sources.attrs = self._attrs
        return parse_report_columns(self._schema, rows.sources, self._describe)
