"""Execution of jobs in one process, which may be a worker that shares no file system."""

import time
import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from covey._utils.thread_limits import limit_threads, refresh_thread_limits
from covey.errors import CoveyError, PluginWarning
from covey.orchestrator.offline.corpus import CorpusTable
from covey.orchestrator.offline.jobs import Artifacts, Job, JobInput, JobOutcome, TrainingCall
from covey.orchestrator.online.context import RunContext
from covey.plugins import Bundle
from covey.registry import PickledComponents, default_registry


class SerializedContext(NamedTuple):
    """A picklable ``RunContext``."""

    components: PickledComponents
    artifacts: Mapping[str, Bundle]
    seed: int


def run_table_jobs(job_input: JobInput, jobs: Sequence[Job]) -> dict[str, JobOutcome]:
    """Run ``jobs`` in order, skipping each job that has a failed dependency."""
    outcomes = {}
    # A single thread makes the order of floating-point sums the same on every machine.
    with limit_threads():
        for job in jobs:
            if all(name in job_input.results for name in job.dependencies):
                outcomes[job.name] = outcome = _run_job(job, job_input)
                if outcome.result is not None:
                    job_input.results[job.name] = outcome.result
    return outcomes


def run_training_call(call: TrainingCall, context: RunContext) -> Artifacts | CoveyError:
    """Run ``call`` on a single thread. Return any exception as a ``CoveyError``."""
    try:
        with limit_threads():
            return call(context)
    except CoveyError as error:
        return error
    except Exception as error:  # An arbitrary exception may not be picklable.
        return CoveyError(format_error(error))


def format_error(error: BaseException) -> str:
    """Return the message of ``error``, prefixed with its type unless it is a ``CoveyError``."""
    return str(error) if isinstance(error, CoveyError) else f"{type(error).__name__}: {error}"


def serialize_context(context: RunContext, artifacts: Mapping[str, Bundle]) -> SerializedContext:
    """Serialize the third-party components and the seed of ``context``, with ``artifacts``."""
    components = context.components.export_components(include_installed=True)
    return SerializedContext(components, artifacts, context.seed)


def deserialize_context(serialized: SerializedContext) -> RunContext:
    """Restore a context in a worker, adding the caller's components to the default registry."""
    default_registry().import_components(serialized.components)
    return RunContext(default_registry(), serialized.artifacts, serialized.seed)


def run_remote_jobs(
    table_name: str,
    table: CorpusTable,
    jobs: Sequence[Job],
    dependency_results: dict[str, Bundle],
    context: SerializedContext,
) -> tuple[str, dict[str, JobOutcome]]:
    """Call ``run_table_jobs`` in a worker. Also return ``table_name``, as results are unordered."""
    # The calling process has already warned about each plugin that fails to load.
    with warnings.catch_warnings(action="ignore", category=PluginWarning):
        job_input = JobInput(table, deserialize_context(context), dependency_results)
        return table_name, run_table_jobs(job_input, jobs)


def run_remote_call(call: TrainingCall, context: SerializedContext) -> Artifacts | CoveyError:
    """Call ``run_training_call`` in a worker."""
    with warnings.catch_warnings(action="ignore"):
        return run_training_call(call, deserialize_context(context))


def _run_job(job: Job, job_input: JobInput) -> JobOutcome:
    """Run ``job``, and add its CPU time to the result's ``meta`` as ``seconds``."""
    refresh_thread_limits()
    start_time = time.process_time()
    with warnings.catch_warnings(record=True, action="ignore") as caught:
        warnings.simplefilter("always", PluginWarning)
        try:
            result = job.compute(job_input)
        except Exception as error:
            return JobOutcome(None, str(caught[0].message) if caught else format_error(error))
    meta = {"seconds": time.process_time() - start_time, **result.meta}
    return JobOutcome(Bundle(meta, result.arrays), str(caught[0].message) if caught else "")
