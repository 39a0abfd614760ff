"""Streaming prediction from one file to another. This module imports no search code."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from covey._utils.thread_limits import limit_threads
from covey._utils.threads import map_in_threads
from covey._utils.validation import resolve_thread_count
from covey.errors import CoveyWarning, DriftError, InputError
from covey.model import FittedModel, load_model
from covey.model.fitted_model import warn_unseen_values
from covey.model.logs import aggregate_file_chunks
from covey.model.output import build_output_columns, choose_cluster_column_name
from covey.report.drift import NO_REFERENCE_MESSAGE, DriftMonitor, DriftReport
from covey.report.messages import format_headline
from covey.tables import (
    ParseIssues,
    ReadOptions,
    TableFile,
    check_output_path,
)
from covey.tables.files.chunked_table import ChunkedTable
from covey.tables.files.compression import strip_compression_suffix
from covey.tables.files.ray_table import RayTable, check_output_directory
from covey.tables.files.sinks import WRITERS_BY_SUFFIX
from covey.tables.files.source import ChunkReader
from covey.tables.files.writing import ChunkWriter
from covey.tables.names import format_names

ProgressCallback = Callable[[str, int, int], None]


class _OtherFormatError(Exception):
    """A chunk contradicts the fitted number or date formats."""


@dataclass
class _PredictionTotals:
    """What the summary states about some rows. ``prefix`` is the name of the label column."""

    prefix: str
    sizes: Counter[int]
    outlier_count: int
    parse_issues: ParseIssues
    monitor: DriftMonitor | None
    reader_notes: list[str]
    excluded_lines: dict[str, list[int]]

    def merge(self, other: "_PredictionTotals") -> "_PredictionTotals":
        """Add the rows of ``other`` in place, and return this instance."""
        self.sizes.update(other.sizes)
        self.outlier_count += other.outlier_count
        self.parse_issues.merge(other.parse_issues)
        if self.monitor and other.monitor:
            self.monitor.merge(other.monitor)
        self.reader_notes += other.reader_notes
        self.excluded_lines |= other.excluded_lines
        return self


def predict_file(
    model_path: Path,
    input_path: Path,
    output_path: Path,
    *,
    read_options: ReadOptions,
    n_jobs: int,
    report_progress: ProgressCallback,
    fail_on_drift: bool = False,
    allow_empty_columns: bool = False,
    ray: str | None = None,
) -> dict[str, Any]:
    """Label a file in chunks, so that it need not fit in memory, and return the JSON summary.

    Nothing is written if ``fail_on_drift`` finds drift, which raises ``DriftError``, or if an
    important column is empty, unless ``allow_empty_columns``. With ``ray``, the address of a Ray
    cluster, both paths are directories of parquet files.
    """
    check_output = check_output_path if ray is None else check_output_directory
    check_output(output_path, input_path, model_path)
    model, _ = load_model(model_path)
    if fail_on_drift and model.drift_reference is None:
        raise InputError(NO_REFERENCE_MESSAGE)
    if ray is None:
        table = ChunkedTable(input_path, read_options, resolve_thread_count(n_jobs))
        read_rows = aggregate_file_chunks(model, table.partitions[0])
        table.partitions = [partial(_read_with_progress, read_rows, report_progress)]
    elif model.aggregation:
        raise InputError("A model that was fitted with --by does not run on Ray: omit --ray.")
    else:
        table = RayTable(input_path, read_options, ray)
    check_report = partial(_check_drift_report, fail_on_drift, allow_empty_columns)
    try:
        fitted_model = replace(model, schema=model.schema.resolve_formats([]))
        return _label_table(fitted_model, table, output_path, check_report, is_final=False)
    except _OtherFormatError:
        pass  # The partial output is discarded, because earlier chunks may change too.
    model = replace(model, schema=model.schema.resolve_formats(table.read_frames()))
    return _label_table(model, table, output_path, check_report, is_final=True)


def _read_with_progress(
    read: ChunkReader, report_progress: ProgressCallback
) -> Iterator[TableFile]:
    row_count = 0
    for chunk in read():
        yield chunk
        report_progress("Labelling", row_count := row_count + len(chunk.frame), 0)


def _label_partition(
    model: FittedModel,
    output_path: Path,
    thread_count: int,
    chunks: Iterable[TableFile],
    write_chunk: ChunkWriter,
    is_final: bool,
) -> _PredictionTotals:
    """Write the labelled ``chunks``. Unless ``is_final``, stop at one in another format."""

    def label_chunk(chunk: TableFile) -> tuple[TableFile, pd.DataFrame, _PredictionTotals]:
        features = model.parse_features(chunk.frame, parse_issues := ParseIssues())
        if parse_issues.has_other_format and not is_final:
            raise _OtherFormatError
        assignment = model.assigner.assign_clusters(features, thread_count // chunk_thread_count)
        prefix = choose_cluster_column_name(chunk.frame.columns, bool(model.cluster_names))
        monitor = None
        if model.drift_reference:
            monitor = DriftMonitor(model, model.drift_reference)
            monitor.add_rows(features, assignment.labels)
        totals = _PredictionTotals(
            prefix,
            Counter(dict(enumerate(np.bincount(assignment.labels).tolist()))),
            int(assignment.is_outlier.sum()),
            parse_issues,
            monitor,
            list(chunk.notes),
            dict(chunk.excluded_lines),
        )
        return chunk, build_output_columns(model, assignment, prefix, output_path), totals

    def write_rows(
        labelled: tuple[TableFile, pd.DataFrame, _PredictionTotals],
    ) -> _PredictionTotals:
        write_chunk(labelled[0], labelled[1])
        return labelled[2]

    # The threads share the chunks if there are several, and the rows of the only one otherwise.
    chunks = iter(chunks)
    chunk_thread_count = thread_count if len(head := list(islice(chunks, 2))) > 1 else 1
    with limit_threads():
        labelled_chunks = map_in_threads(label_chunk, chain(head, chunks), chunk_thread_count)
        return reduce(_PredictionTotals.merge, map(write_rows, labelled_chunks))


def _label_table(
    model: FittedModel,
    table: ChunkedTable,
    output_path: Path,
    check_report: Callable[[DriftReport], None],
    *,
    is_final: bool,
) -> dict[str, Any]:
    label = partial(_label_partition, model, output_path, table.thread_count)
    with table.write_partitions(output_path, label, [is_final] * len(table.partitions)) as results:
        totals = reduce(_PredictionTotals.merge, results)
        sizes, parse_issues = totals.sizes, totals.parse_issues
        warn_unseen_values(parse_issues, totals.outlier_count, sizes.total())
        if report := totals.monitor and totals.monitor.build_report():
            check_report(report)
    return {
        "verdict": model.verdict.level,
        "headline": format_headline(model),
        "n_rows": sizes.total(),
        "n_clusters": model.n_clusters,
        "cluster_column": totals.prefix,
        "segments": [
            {"cluster": cluster, "size": sizes[cluster], "fitted_share": size / model.search.n_rows}
            | {"name": model.cluster_names.get(cluster)}
            for cluster, size in model.cluster_sizes.items()
        ],
        "drift": report.to_dict() if report else None,
        "n_outliers": totals.outlier_count,
        "unseen_categories": parse_issues.unseen_counts,
        "unreadable_cells": parse_issues.unreadable_counts,
        "guesses": [*model.schema.notes, *totals.reader_notes],
        "excluded_lines": totals.excluded_lines,
        "output": output_path,
    }


def _check_drift_report(
    fail_on_drift: bool, allow_empty_columns: bool, report: DriftReport
) -> None:
    if fail_on_drift and report.has_drift:
        message = f"{report} Nothing was written: correct the input, or refit the model."
        raise DriftError(message, report.to_dict())
    if (columns := report.empty_columns) and not allow_empty_columns:
        raise InputError(
            f"The clusters depend on {format_names(columns)}, which "
            f"{'has' if len(columns) == 1 else 'have'} no usable value in any of the "
            f"{report.n_rows:,} rows: restore the values, or pass --allow-empty-columns."
        )
    if report.has_drift:
        warnings.warn(str(report), CoveyWarning, stacklevel=4)


def get_default_output_path(input_path: Path, is_partitioned: bool = False) -> Path:
    """Return STEM.covey.SUFFIX in the working directory; csv if the format is not writable."""
    input_path = strip_compression_suffix(
        input_path.resolve() if input_path.is_dir() else input_path
    )
    suffix = input_path.suffix if input_path.suffix.lower() in WRITERS_BY_SUFFIX else ".csv"
    return Path(f"{input_path.stem}.covey{'.parquet' if is_partitioned else suffix}")
