"""Clustering from an input file to a labelled table, a report and a model file."""

from collections.abc import Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from covey._utils.atomic import write_atomically
from covey._utils.validation import StrPath, as_list, resolve_thread_count
from covey.api.options import ClusterOptions, fit_with_options, validate_options
from covey.api.prediction import ProgressCallback
from covey.api.streaming import open_stream, read_schema_sample, write_streamed_table
from covey.errors import InputError
from covey.geometry.agreement import compute_ari_with_true_labels
from covey.geometry.arrays import IntArray
from covey.model import save_model
from covey.model.logs import replace_rows
from covey.model.output import build_output_columns, choose_cluster_column_name
from covey.orchestrator.online.streaming.store import ShardStore
from covey.report.pages import write_page
from covey.report.segment_page import render_segment_page
from covey.report.summary import FitSummary, summarize_fit
from covey.tables import (
    ReadOptions,
    check_output_path,
    infer_schema,
    read_table,
    table_writer,
)
from covey.tables.files.chunked_table import create_scratch_directory
from covey.tables.files.ray_table import check_output_directory
from covey.tables.files.writing import write_summary_table
from covey.tables.names import find_column_indices

if TYPE_CHECKING:
    from covey.api.answer_files import AnswerFile

# The time to write the report, plus interpreter start-up and shutdown.
_OVERHEAD_SECONDS = 0.6


@dataclass(frozen=True)
class OutputPaths:
    """The files that a run writes. The field names are keys of the JSON summary."""

    output: Path
    report: Path | None = None
    model: Path | None = None
    profiles: Path | None = None

    def validate_paths(self, *inputs: StrPath, is_partitioned: bool = False) -> None:
        """Raise ``InputError`` if a path is unwritable, repeated, or one of ``inputs``."""
        paths = {kind: path for kind, path in vars(self).items() if path}
        for kind, path in paths.items():
            if is_partitioned and kind == "output":
                others = (other for name, other in paths.items() if name != kind)
                check_output_directory(path, *map(Path, inputs), *others)
            else:
                check_output_path(path, *inputs, is_table=kind in ("output", "profiles"))
        if len({path.resolve() for path in paths.values()}) < len(paths):
            raise InputError("Two outputs name the same file: give each a different path.")


def cluster_file(
    input_path: Path,
    options: ClusterOptions,
    outputs: OutputPaths,
    *,
    read_options: ReadOptions,
    label_column: str | None,
    command: str,
    start_time: float,
    report_progress: ProgressCallback,
    known_labels: str | None = None,
    answer_file: "AnswerFile | None" = None,
    ray: str | None = None,
) -> dict[str, Any]:
    """Cluster a file, and write either all of ``outputs`` or none.

    Parameters
    ----------
    input_path : Path
    options : ClusterOptions
    outputs : OutputPaths
    read_options : ReadOptions
        How to read the table file.
    label_column : str or None
        A column of true labels, which is excluded from clustering and compared with the result.
    command : str
        The command line to show in the report.
    start_time : float
        The ``time.monotonic()`` value from which the time limit counts.
    report_progress : callable
        Called with the stage name, the completed count and the total count.
    known_labels : str, optional
        A column of labels for some rows.
    answer_file : AnswerFile, optional
        Earlier answers, and the questions to add to them.
    ray : str, optional
        The address of a Ray cluster that runs the passes over all rows.

    Returns
    -------
    dict
        The JSON summary.
    """
    other_inputs = (options.keep_numbering, options.knowledge, answer_file and answer_file.path)
    input_paths = [input_path, *(x for x in other_inputs if isinstance(x, str | Path))]
    outputs.validate_paths(*input_paths, is_partitioned=ray is not None)
    if answer_file:
        answer_file.validate_path(input_path, *filter(None, vars(outputs).values()))
    validate_options(options)
    report_progress("Reading the table", 0, 0)
    read_start_time, thread_count = monotonic(), resolve_thread_count(options.n_jobs)
    in_memory_options = {
        "--truth": label_column,
        "--known-labels": known_labels,
        "--ask or --answers": answer_file,
        "--outcome": options.outcome,
        "--min-cluster-size": options.min_cluster_size,
        "--keep-numbering": options.keep_numbering,
        "--metric precomputed": options.metric == "precomputed" or None,
    }
    if options.by is not None:  # The other options apply to the entities, which are in memory.
        in_memory_options = {"--by": options.by} if ray is not None else {}
    stream = open_stream(input_path, read_options, thread_count, ray, in_memory_options)
    ignore = [*as_list(options.ignore), *as_list(label_column)]
    options = replace(options, ignore=ignore, callback=lambda progress: report_progress(*progress))
    with ExitStack() as stack:
        store = None
        if stream is None:
            source = read_table(input_path, n_jobs=thread_count, **vars(read_options))
        else:
            source = next(stream.read_chunks())
            if options.by is None:
                source = replace(source, frame=read_schema_sample(stream))
                directory = stack.enter_context(create_scratch_directory(outputs.output))
                store = ShardStore(stream, directory, source.frame.attrs, report_progress)
        # Writing the table takes about as long as reading it.
        reserved_seconds = monotonic() - read_start_time + _OVERHEAD_SECONDS
        true_labels = None
        if label_column is not None and stream is None:
            true_labels = _parse_labels(source.frame, label_column)

        report_progress("Searching (the first run after installing also compiles)", 0, 0)
        result = fit_with_options(
            source.frame,
            options,
            start_time,
            reserved_seconds,
            row_guidance={"known_labels": known_labels},
            answer_file=answer_file,
            read_log=stream.read_frames if stream else None,
            store=store,
        )
        if result.entities:
            source = replace_rows(source, result.entities)
            true_labels = (
                None if label_column is None else _parse_labels(source.frame, label_column)
            )

        report_progress("Writing the results", 0, 0)
        prefix = choose_cluster_column_name(source.frame.columns, bool(result.model.cluster_names))
        page_options = {"command": command, "title": input_path.name, "reader_notes": source.notes}
        # The other outputs keep temporary names until the table, the most likely to fail, is done.
        paths = {
            kind: stack.enter_context(write_atomically(path, input_path))
            for kind, path in vars(outputs).items()
            if path and kind != "output"
        }
        if stream and store:
            writing = write_streamed_table(stream, store, result, prefix, outputs.output)
            result = stack.enter_context(writing)
            summary = _write_summary_files(summarize_fit(result), paths, page_options)
        else:
            write_chunk = stack.enter_context(table_writer(outputs.output, n_jobs=thread_count))
            executor = stack.enter_context(ThreadPoolExecutor(1))
            future = executor.submit(
                _write_summary_files, summarize_fit(result), paths, page_options
            )
            if thread_count == 1:
                future.result()
            added = build_output_columns(result.model, result.assignment, prefix, outputs.output)
            write_chunk(source, added)
            summary = future.result()
    summary |= {"guesses": [*source.notes, *summary["guesses"]], "cluster_column": prefix}
    summary["answers"] = answer_file and answer_file.path
    summary["excluded_lines"] = source.excluded_lines
    if true_labels is None:
        return summary | {"ari": None} | vars(outputs)
    ari = float(compute_ari_with_true_labels([result.labels], true_labels)[0])
    return summary | {"ari": ari} | vars(outputs)


def _write_summary_files(
    summary: FitSummary, paths: Mapping[str, Path], page_options: Mapping[str, Any]
) -> dict[str, Any]:
    if "report" in paths:
        write_page(render_segment_page(summary, **page_options), paths["report"])
    if "model" in paths:
        save_model(summary.get_saved_model(), summary.get_profile_records(), paths["model"])
    if "profiles" in paths:
        write_summary_table(pd.DataFrame(summary.get_profile_records()), paths["profiles"])
    return summary.to_dict()


def _parse_labels(frame: pd.DataFrame, name: Hashable) -> IntArray:
    """Return the column ``name`` as integer codes, with -1 for missing values."""
    column = frame.iloc[:, find_column_indices([name], frame.columns.tolist())]
    parsed = infer_schema(column, roles={name: "category"}).parse(column)
    codes = pd.factorize(parsed.iloc[:, 0])[0].astype(np.int64)
    if not (codes >= 0).any():
        raise InputError(f"--truth names the empty column '{name}': name a column of labels.")
    return codes
