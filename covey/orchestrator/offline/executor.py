"""Cached execution of jobs over many tables, on local processes or on a Ray cluster."""

import logging
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import joblib

from covey.errors import CoveyError
from covey.orchestrator.offline import worker
from covey.orchestrator.offline.cache import JobCache
from covey.orchestrator.offline.corpus import CorpusEntry, CorpusTable
from covey.orchestrator.offline.jobs import Artifacts, Job, JobInput, JobOutcome, TrainingCall
from covey.orchestrator.offline.ray_backend import create_ray_backend
from covey.orchestrator.online.context import RunContext
from covey.orchestrator.online.extraction import MAX_SAMPLE_ROWS
from covey.plugins import Bundle, Progress

logger = logging.getLogger(__name__)

LOAD_JOB_NAME = "reading"
"""The ``JobFailure.job`` of a table that could not be loaded."""

# Arrays are copied to workers: joblib's memory maps are read-only and need a shared file system.
_PARALLEL_OPTIONS = {"batch_size": 1, "max_nbytes": None}


class JobFailure(NamedTuple):
    """The name of a table, the name of the job that failed on it, and the error message."""

    table: str
    job: str
    message: str

    def to_dict(self) -> dict[str, str]:
        """Serialize with the keys of ``learn-failures.json`` and of the JSON output."""
        return {"table": self.table, "job": self.job, "problem": self.message}


class _TableTask(NamedTuple):
    """The uncached ``jobs`` of one table, and the ``results`` that it has so far."""

    entry: CorpusEntry
    max_rows: int
    cache_namespace: str
    jobs: list[Job]
    results: dict[str, Bundle]


_TableOutcomes = tuple[_TableTask, dict[str, JobOutcome]]


@dataclass
class JobExecutor:
    """Run jobs and training calls, cache their results, and isolate their failures.

    Parameters
    ----------
    context : RunContext
        Provides the components and the seed. Jobs never receive its knowledge base.
    cache : JobCache
        The store of results.
    n_jobs : int
        The number of local processes.
    ray_address : str, optional
        The address of a Ray cluster on which to run the per-table jobs.
    max_rows : int
        The default number of rows to which each table is sampled.
    progress : callable, optional
        Receives a ``Progress`` after each table or call.

    Attributes
    ----------
    failures : list of JobFailure
        The distinct failures of all calls of ``run_jobs``.
    computed_count, reused_count : int
        The total number of job results that were computed, and that were loaded from ``cache``.
    """

    context: RunContext = field(default_factory=RunContext)
    cache: JobCache = field(default_factory=JobCache)
    n_jobs: int = 1
    ray_address: str | None = None
    max_rows: int = MAX_SAMPLE_ROWS
    progress: Callable[[Progress], object] | None = None
    failures: list[JobFailure] = field(default_factory=list, init=False)
    computed_count: int = field(default=0, init=False)
    reused_count: int = field(default=0, init=False)

    def run_jobs(
        self,
        stage: str,
        entries: Sequence[CorpusEntry],
        jobs: Sequence[Job] | Callable[[CorpusEntry], Sequence[Job]],
        artifacts: Mapping[str, Bundle] | None = None,
        max_rows: int | None = None,
    ) -> dict[str, dict[str, Bundle]]:
        """Run ``jobs`` on each table, except those whose results are cached.

        Parameters
        ----------
        stage : str
            The label of the progress reports.
        entries : sequence of CorpusEntry
            The tables.
        jobs : sequence of Job, or callable
            The jobs, or a function that returns the jobs of an entry.
        artifacts : mapping of str to Bundle, optional
            The only knowledge available to the jobs. A job that reads it needs ``cache_key=None``.
        max_rows : int, optional
            Overrides ``self.max_rows``.

        Returns
        -------
        dict of str to dict of str to Bundle
            The results by table name, then by job name. Failed jobs are omitted.
        """
        tasks = [
            self._create_task(entry, jobs(entry) if callable(jobs) else jobs, max_rows)
            for entry in entries
        ]
        pending = [task for task in tasks if task.jobs]
        completed_count = len(tasks) - len(pending)
        self.report_progress(stage, completed_count, len(tasks))
        for task, outcomes in self._run_tasks(pending, artifacts or {}):
            self._save_outcomes(task, outcomes)
            completed_count += 1
            self.report_progress(stage, completed_count, len(tasks))
        return {task.entry.name: task.results for task in tasks}

    def run_calls(
        self, stage: str, calls: Sequence[TrainingCall]
    ) -> Iterator[Artifacts | CoveyError]:
        """Run ``calls`` on this machine, and yield the artifacts or the error of each in order."""
        outputs: Iterable[Artifacts | CoveyError]
        if self._count_workers(calls) < 2:
            context = replace(self.context, knowledge={})
            outputs = (worker.run_training_call(call, context) for call in calls)
        else:
            serialized = worker.serialize_context(self.context, {})
            parallel = joblib.Parallel(self.n_jobs, return_as="generator", **_PARALLEL_OPTIONS)
            run_call = joblib.delayed(worker.run_remote_call)
            outputs = parallel(run_call(call, serialized) for call in calls)
        self.report_progress(stage, 0, len(calls))
        for completed_count, output in enumerate(outputs, 1):
            self.report_progress(stage, completed_count, len(calls))
            yield output

    def run_cached_calls(
        self, stage: str, calls: Mapping[str, TrainingCall], entries: Sequence[CorpusEntry]
    ) -> list[Artifacts | CoveyError]:
        """Apply ``run_calls`` to the uncached ``calls``, which are keyed by their cache keys.

        ``entries`` are the training tables of the calls. They extend each key.
        """
        suffix = self._format_key_suffix(entries)
        outputs: dict[str, Any] = {key: self.cache.load_artifacts(key + suffix) for key in calls}
        missing = {key: call for key, call in calls.items() if outputs[key] is None}
        for key, output in zip(missing, self.run_calls(stage, list(missing.values())), strict=True):
            outputs[key] = output
            if not isinstance(output, CoveyError):
                self.cache.save_artifacts(key + suffix, output)
        return list(outputs.values())

    def get_or_compute(
        self, key: str, entries: Sequence[CorpusEntry], compute: Callable[[], Mapping[str, Bundle]]
    ) -> Mapping[str, Bundle]:
        """Return the artifacts cached for ``key`` and ``entries``, or else cache ``compute()``."""
        key += self._format_key_suffix(entries)
        artifacts: Mapping[str, Bundle] | None = self.cache.load_artifacts(key)
        if artifacts is None:
            self.cache.save_artifacts(key, artifacts := compute())
        return artifacts

    def report_progress(self, stage: str, done: int, total: int) -> None:
        """Report that ``done`` of the ``total`` steps of ``stage`` are complete."""
        if self.progress is not None:
            self.progress(Progress(stage, done, total))

    def record_failure(self, table: str, job: str, message: str) -> None:
        """Log a failure and append it to ``failures``, unless it is a duplicate."""
        if (failure := JobFailure(table, job, message)) not in self.failures:
            logger.info("%s failed on %s: %s", job, table, message)
            self.failures.append(failure)

    def _count_workers(self, tasks: Sequence[object]) -> int:
        return min(joblib.effective_n_jobs(self.n_jobs), len(tasks))

    def _format_key_suffix(self, entries: Sequence[CorpusEntry]) -> str:
        tables = [(entry.content_digest, entry.family, entry.kind) for entry in entries]
        return f" {tables} {self.max_rows} {self.context.seed}"

    def _create_task(
        self, entry: CorpusEntry, jobs: Sequence[Job], max_rows: int | None
    ) -> _TableTask:
        """Load the cached results of ``jobs`` on ``entry``, and return the remaining work."""
        max_rows = max_rows or self.max_rows
        namespace = f"{entry.content_digest}-{max_rows}-{self.context.seed}"
        results = {}
        for job in jobs:
            key = f"{job.name} {job.cache_key}"
            if job.cache_key is not None and (result := self.cache.load_result(namespace, key)):
                results[job.name] = result
        self.reused_count += len(results)
        missing_jobs = [job for job in jobs if job.name not in results]
        return _TableTask(entry, max_rows, namespace, missing_jobs, results)

    def _save_outcomes(self, task: _TableTask, outcomes: Mapping[str, JobOutcome]) -> None:
        for job in task.jobs:
            result, message = outcomes.get(job.name, JobOutcome(None))
            if message:
                self.record_failure(task.entry.name, job.name, message)
            if result is not None:
                task.results[job.name] = result
                self.computed_count += 1
                if job.cache_key is not None:
                    key = f"{job.name} {job.cache_key}"
                    self.cache.save_result(task.cache_namespace, key, result)

    def _run_tasks(
        self, tasks: Sequence[_TableTask], artifacts: Mapping[str, Bundle]
    ) -> Iterator[_TableOutcomes]:
        if not tasks or (self.ray_address is None and self._count_workers(tasks) == 1):
            context = replace(self.context, knowledge=artifacts)
            for task, table in self._load_tables(deque(tasks)):
                job_input = JobInput(table, context, dict(task.results))
                yield task, worker.run_table_jobs(job_input, task.jobs)
            return
        serialized = worker.serialize_context(self.context, artifacts)
        # Scheduling the largest tables first minimizes the idle time of workers at the end.
        queue = deque(sorted(tasks, key=lambda task: -task.entry.byte_count))
        while queue:
            # Any task that was running may have killed the worker, so each is retried alone.
            for task in (yield from self._dispatch_tasks(queue, serialized)):
                if (yield from self._dispatch_tasks(deque([task]), serialized)):
                    self.record_failure(task.entry.name, "worker", "The worker process died.")

    def _dispatch_tasks(
        self, queue: deque[_TableTask], context: worker.SerializedContext
    ) -> Generator[_TableOutcomes, None, list[_TableTask]]:
        """Run the tasks of ``queue`` on workers. If one dies, return the unfinished tasks."""
        running: dict[str, _TableTask] = {}

        def generate_calls() -> Iterator[object]:
            run_jobs = joblib.delayed(worker.run_remote_jobs)
            for task, table in self._load_tables(queue):
                running[task.entry.name] = task
                required = {name for job in task.jobs for name in job.dependencies}
                results = {name: task.results[name] for name in required & task.results.keys()}
                yield run_jobs(task.entry.name, table, task.jobs, results, context)

        parallel = joblib.Parallel(
            n_jobs=-1 if self.ray_address else self.n_jobs,
            backend=create_ray_backend(self.ray_address) if self.ray_address else "loky",
            return_as="generator_unordered",
            **_PARALLEL_OPTIONS,
        )
        try:
            for table_name, outcomes in parallel(generate_calls()):
                yield running.pop(table_name), outcomes
        except BrokenExecutor:
            logger.info("A worker process died; retrying the unfinished tables.")
        return list(running.values())

    def _load_tables(self, queue: deque[_TableTask]) -> Iterator[tuple[_TableTask, CorpusTable]]:
        """Pop each task of ``queue`` lazily, and yield it with its table if that can be loaded."""
        while queue:
            task = queue.popleft()
            try:
                table = task.entry.load_table(task.max_rows)
            except Exception as error:
                self.record_failure(task.entry.name, LOAD_JOB_NAME, worker.format_error(error))
            else:
                yield task, table
