"""Validation of the execution options that ``learn`` and ``compare`` share."""

import os
from collections.abc import Callable
from pathlib import Path

from covey._utils.validation import StrPath, check_integer, resolve_thread_count
from covey.errors import InputError
from covey.knowledge.store import open_knowledge_base
from covey.orchestrator.offline.cache import JobCache
from covey.orchestrator.offline.executor import JobExecutor
from covey.orchestrator.online.context import RunContext
from covey.plugins import Progress

ProgressCallback = Callable[[Progress], object]

# A worker holds all pairwise distances in memory, which is a few gigabytes at 10,000 rows.
_MAX_ROWS_LIMIT = 10_000


def create_executor(
    max_rows: int,
    seed: int,
    n_jobs: int | None,
    ray: str | None,
    cache: StrPath | None,
    progress: ProgressCallback | None,
    knowledge: StrPath | None = None,
) -> JobExecutor:
    """Validate the options, which ``covey.compare`` documents, and create their executor."""
    check_integer("max_rows", max_rows, 20, _MAX_ROWS_LIMIT)
    check_integer("seed", seed, 0, 2**31 - 1_000)
    context = RunContext(knowledge=open_knowledge_base(knowledge), seed=int(seed))
    process_count = resolve_thread_count(n_jobs)
    return JobExecutor(context, JobCache(cache), process_count, ray, int(max_rows), progress)


def check_output_directory(output: StrPath) -> Path:
    """Return ``output`` as a path if it is, or can be created as, a writable directory."""
    directory = Path(output)
    ancestor = next(path for path in (directory, *directory.absolute().parents) if path.exists())
    if not ancestor.is_dir() or not os.access(ancestor, os.W_OK):
        raise InputError(f"The output {directory} cannot be a writable directory; choose another.")
    return directory
