"""``covey cluster`` for a table that is read in chunks. ``docs/scale.md`` describes the passes."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, reduce
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from covey._utils.threads import map_in_threads
from covey.errors import CoveyWarning, InputError
from covey.model import FittedModel
from covey.model.output import build_output_columns
from covey.orchestrator.online import schema_sample
from covey.orchestrator.online.fit_result import FitResult, RowTotals
from covey.orchestrator.online.streaming.shards import Shard
from covey.orchestrator.online.streaming.store import ShardStore
from covey.report.amounts import list_amount_columns, sum_amounts
from covey.tables import ReadOptions, TableFile, read_table
from covey.tables.files.chunked_table import ChunkedTable, estimate_shape
from covey.tables.files.ray_table import RayTable
from covey.tables.files.source import ChunkReader
from covey.tables.files.writing import ChunkWriter


def open_stream(
    path: Path,
    read_options: ReadOptions,
    thread_count: int,
    ray: str | None,
    in_memory_options: Mapping[str, Any],
) -> ChunkedTable | None:
    """Open ``path`` for streaming, or return None if it is to be read whole.

    ``in_memory_options`` has the value of each option that needs all rows in memory, by its name.
    """
    names = [name for name, value in in_memory_options.items() if value is not None]
    if ray is not None:
        if names:
            raise InputError(f"{names[0]} does not run on a Ray cluster: omit it, or omit --ray.")
        return RayTable(path, read_options, ray)
    if not schema_sample.needs_schema_sample(*estimate_shape(path)):
        return None
    if names:
        message = f"{names[0]} needs all rows at once, so this large table is read into memory."
        warnings.warn(message, CoveyWarning, stacklevel=2)
        return None
    return ChunkedTable(path, read_options, thread_count)


def read_schema_sample(table: ChunkedTable) -> pd.DataFrame:
    """Return the rows from which the schema would be inferred if ``table`` were in memory."""
    sketches = table.map_tasks(partial(_sketch_partition, table.thread_count), table.partitions)
    sketch = schema_sample.merge_sketches(sketches)
    if schema_sample.needs_schema_sample(sketch.row_count, sketch.frame.shape[1]):
        return schema_sample.build_schema_sample(sketch)
    return read_table(table.path, n_jobs=table.thread_count, **vars(table.options)).frame


@contextmanager
def write_streamed_table(
    table: ChunkedTable, store: ShardStore, result: FitResult, prefix: str, output_path: Path
) -> Iterator[FitResult]:
    """Write the labelled rows, and yield ``result`` with the totals of all rows.

    The output appears only if the ``with`` block exits without an exception.
    """
    amount_names = [column.name for column in list_amount_columns(result)]
    write = partial(
        _write_partition, result.model, amount_names, prefix, output_path, table.thread_count
    )
    with table.write_partitions(output_path, write, store.list_partition_shards()) as totals:
        yield replace(result, totals=reduce(RowTotals.merge, totals))


def _sketch_partition(n_jobs: int, read: ChunkReader) -> schema_sample.RowSketch:
    return schema_sample.sketch_chunks((chunk.frame for chunk in read()), n_jobs)


def _write_partition(
    model: FittedModel,
    amount_names: Sequence[Any],
    prefix: str,
    output_path: Path,
    n_jobs: int,
    chunks: Iterable[TableFile],
    write_chunk: ChunkWriter,
    shards: Sequence[Shard],
) -> RowTotals:
    """Write ``chunks`` with the assignments of their ``shards``, and return their totals."""
    schema, feature_names = model.schema.resolve_formats([]), model.feature_names

    def label_chunk(pair: tuple[TableFile, Shard]) -> tuple[TableFile, pd.DataFrame, RowTotals]:
        chunk, shard = pair
        assignment = shard.load_assignment()
        assignment = assignment._replace(labels=model.assigner.cluster_ids[assignment.labels])
        amounts = {}
        for name in amount_names:
            if schema[name].is_feature:
                column = model.column_order[[feature_names.index(name)]]
                values = shard.load_values(column)[:, 0]
            else:
                values = np.asarray(schema.parse(chunk.frame, [name])[name])
            amounts[name] = sum_amounts(values, assignment.labels, model.n_clusters)
        totals = RowTotals.from_assignment(assignment, len(feature_names))._replace(amounts=amounts)
        return chunk, build_output_columns(model, assignment, prefix, output_path), totals

    def write_rows(labelled: tuple[TableFile, pd.DataFrame, RowTotals]) -> RowTotals:
        write_chunk(labelled[0], labelled[1])
        return labelled[2]

    labelled_chunks = map_in_threads(label_chunk, _pair_chunks(chunks, shards), n_jobs)
    return reduce(RowTotals.merge, map(write_rows, labelled_chunks))


def _pair_chunks(
    chunks: Iterable[TableFile], shards: Sequence[Shard]
) -> Iterator[tuple[TableFile, Shard]]:
    for chunk, shard in zip_longest(chunks, shards):
        if chunk is None or shard is None or len(chunk.frame) != shard.row_count:
            raise InputError("The input changed while it was read: run again when it is complete.")
        yield chunk, shard
