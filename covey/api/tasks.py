"""Task discovery: ``covey.discover_tasks``, and its file-based variant for the command line."""

from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from covey._utils.thread_limits import limit_threads
from covey._utils.validation import StrPath, as_list, check_integer
from covey.api.task_report import Discovery
from covey.errors import InputError
from covey.knowledge.store import open_knowledge_base
from covey.labellers import DEFAULT_LABELLER
from covey.labellers.runtime import load_labeller
from covey.orchestrator.online.context import RunContext
from covey.tables import (
    ReadOptions,
    TableFile,
    check_output_path,
    declare_formats,
    read_table,
    to_dataframe,
)
from covey.tasks.discovery import run_discovery
from covey.tasks.frame import Frame
from covey.tasks.mata.joins import name_tables
from covey.tasks.related import discover_related_tasks
from covey.tasks.training import prepare_training

__all__ = ["Discovery", "Frame", "discover_tasks", "discover_tasks_in_file", "prepare_training"]


def discover_tasks(
    table: Any,
    context: str | None = "",
    *,
    targets: Hashable | Iterable[Hashable] = (),
    decimal: str | None = None,
    date_order: str | None = None,
    na: str | float | Sequence[str | float] | None = None,
    labeller: str = DEFAULT_LABELLER,
    knowledge: StrPath | None = None,
    clustering: bool = True,
    seed: int = 0,
) -> Discovery:
    """Find what a table could be used to predict.

    Parameters
    ----------
    table : DataFrame, array, Polars or Arrow table, or path
        The table to analyze, or a list or dict of related tables, whose keys are detected.
    context : str, optional
        A one-line description of the table, such as "weekly store sales". The targets and the
        kinds of task that it mentions, also by a synonym, rank higher.
    targets : column name or iterable of column names, optional
        The columns to predict, instead of those that the labeller selects.
    decimal, date_order, na : optional
        The decimal mark, the date order and further missing values, as for ``AutoCluster``.
    labeller : str, default="embedded"
        The name of the column labeller.
    knowledge : str or path-like, optional
        The directory to which ``covey labeller`` wrote the labeller's weights.
    clustering : bool, default=True
        Whether to propose clustering if the table has clear clusters. Ignored with ``targets``
        and with related tables.
    seed : int, default=0
        The seed for sampling, cross-validation and clustering.

    Returns
    -------
    Discovery
        Its ``labels`` classify the columns, and its ``frames`` are the tasks, best first.
    """
    if not isinstance(context, str | None):
        raise InputError(f"context has type {type(context).__name__}: give a string.")
    check_integer("seed", seed, 0, 2**31 - 1)
    run_context = RunContext(seed=int(seed))
    plugin = run_context.components.task_labellers[labeller]
    model = load_labeller(plugin, open_knowledge_base(knowledge))
    tables = {
        name: declare_formats(to_dataframe(item), decimal=decimal, date_order=date_order, na=na)
        for name, item in (name_tables(table) or {"": table}).items()
    }
    discover = partial(
        run_discovery, description=context or "", labeller=model, context=run_context
    )
    # Validation consists of many small matrix products, which BLAS threads slow down.
    with limit_threads("blas"):
        if len(tables) > 1:
            result = discover_related_tasks(
                tables, as_list(targets), partial(discover, clustering=False)
            )
        else:
            [table] = tables.values()
            result = discover(table, targets=as_list(targets), clustering=clustering)
    return Discovery(**vars(result))


def discover_tasks_in_file(
    paths: Sequence[Path], read_options: ReadOptions, output_paths: Sequence[Path], **options: Any
) -> tuple[list[TableFile], Discovery]:
    """Read one table file, or several related ones, and discover their tasks.

    Parameters
    ----------
    paths : sequence of Path
        The table files.
    read_options : ReadOptions
        How to read the table files.
    output_paths : sequence of Path
        The files that the caller will write. They are validated before any work starts.
    **options
        Passed to ``discover_tasks``.

    Returns
    -------
    table_files : list of TableFile
        The tables, which ``Frame.fit`` accepts.
    discovery : Discovery
        The tasks. Its ``notes`` include the assumptions made while reading the file.
    """
    for output_path in output_paths:
        check_output_path(output_path, *paths, options.get("knowledge"), is_table=False)
    if len({output_path.resolve() for output_path in output_paths}) < len(output_paths):
        raise InputError("Two outputs name the same file: give each a different path.")
    table_files = [read_table(path, **vars(read_options)) for path in paths]
    discovery = discover_tasks(table_files, **options)
    discovery.notes = (*(note for item in table_files for note in item.notes), *discovery.notes)
    return table_files, discovery
