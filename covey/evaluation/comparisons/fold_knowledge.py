"""On-demand training of a fold's knowledge base: only the artifacts that its jobs read."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial

from covey.evaluation.comparisons.cross_validation import TableSplit
from covey.orchestrator.offline.artifacts import build_datasets_artifact, build_warm_start_artifacts
from covey.orchestrator.offline.builder import KnowledgeBuilder
from covey.orchestrator.offline.jobs import Artifacts, Job, JobInput
from covey.orchestrator.offline.results import CorpusResults
from covey.orchestrator.online.context import RunContext
from covey.orchestrator.online.extraction import get_extractor_artifact_name
from covey.plugins import Bundle

JobFunction = Callable[[JobInput], Bundle]

_REQUEST_KEY = "requested_artifact"


class _ArtifactRequest(BaseException):
    """Aborts a job. It is no ``Exception``, so that a plugin's error handling cannot absorb it."""


@dataclass(frozen=True)
class _RequestingContext(RunContext):
    """A context that raises ``_ArtifactRequest`` for each name that is not in ``resolved``."""

    resolved: frozenset[str] = frozenset()

    def stored(self, part: str) -> Bundle | None:
        if (artifact := super().stored(part)) is None and part not in self.resolved:
            raise _ArtifactRequest(part)
        return artifact


class FoldKnowledge:
    """Run jobs on the test tables of a fold, with artifacts trained on its training tables.

    A job that reads an artifact that has not been trained is aborted, and runs again afterwards.

    Parameters
    ----------
    results : CorpusResults
        The corpus.
    fold : TableSplit
        The fold.
    generated_count : int
        The number of generated tables to add to the ranker's training set.
    requested : set of str
        The artifact names that earlier folds required. It is updated in place.
    """

    def __init__(
        self, results: CorpusResults, fold: TableSplit, generated_count: int, requested: set[str]
    ) -> None:
        self.builder = KnowledgeBuilder(results, {}, generated_count, seed=fold.seed)
        self._results, self._fold, self._requested = results, fold, requested
        self._artifacts: Artifacts = {}
        self._completed_steps: set[tuple[str, ...]] = set()

    def run_jobs(self, stage: str, jobs: Mapping[str, JobFunction]) -> dict[str, dict[str, Bundle]]:
        """Return the results of ``jobs`` by test table, then by job name, unless they failed."""
        outputs: dict[str, dict[str, Bundle]] = {table: {} for table in self._fold.test}
        # One table runs first, so that the others do not repeat its aborted work.
        for tables in (self._fold.test[:1], self._fold.test[1:]):
            pending = {table: list(jobs) for table in tables}
            while pending:
                completed, pending = self._run_pending_jobs(stage, jobs, pending), {}
                for table, row in completed.items():
                    for name, result in row.items():
                        if _REQUEST_KEY in result.meta:
                            self._requested.add(result.meta[_REQUEST_KEY])
                            pending.setdefault(table, []).append(name)
                        else:
                            outputs[table][name] = result
        return outputs

    def _run_pending_jobs(
        self, stage: str, jobs: Mapping[str, JobFunction], pending: Mapping[str, Collection[str]]
    ) -> dict[str, dict[str, Bundle]]:
        for artifact_name in sorted(self._requested):
            self._train_artifact(artifact_name)
        run_job = partial(_run_until_request, frozenset(self._requested))
        return self._results.executor.run_jobs(
            stage,
            self._results.get_entries(list(pending)),
            lambda entry: [Job(n, partial(run_job, jobs[n]), None) for n in pending[entry.name]],
            self._artifacts,
        )

    def _train_artifact(self, name: str) -> None:
        """Run the training step that produces the artifact ``name``, if any, at most once."""
        results, builder, tables = self._results, self.builder, self._fold.train
        kind = name.partition(".")[0]
        variants = [
            (extractor.name, variant)
            for extractor in results.context.components.meta_extractors.values()
            for variant in extractor.variants
            if kind in ("extractor", "meta_features")
            and name == get_extractor_artifact_name(kind, extractor, variant)
        ]
        step = variants[0] if variants else ("ranker" if kind == "verdict" else kind,)
        if step in self._completed_steps:
            return
        self._completed_steps.add(step)
        if step == ("ranker",):
            self._artifacts |= builder.train_ranker(tables)
        elif variants or kind in ("datasets", "warm_starts", "regressor"):
            searches = results.get_search_results(tables, with_indices=kind == "regressor")
            tables = list(searches)
            if kind == "datasets":
                self._artifacts |= build_datasets_artifact(results, tables)
            elif kind == "warm_starts":
                self._artifacts |= build_warm_start_artifacts(searches, results.context)
            elif kind == "regressor":
                tasks = [builder.create_regressor_task(searches)]
                self._artifacts |= builder.run_training_tasks(tasks, tables)
            else:
                builder.variants = {extractor: [variant] for extractor, variant in variants[:1]}
                tasks = builder.create_extractor_tasks(tables)
                self._artifacts |= builder.run_training_tasks(tasks, tables)


def _run_until_request(
    resolved: frozenset[str], compute: JobFunction, job_input: JobInput
) -> Bundle:
    context = _RequestingContext(**vars(job_input.context), resolved=resolved)
    try:
        return compute(replace(job_input, context=context))
    except _ArtifactRequest as request:
        return Bundle({_REQUEST_KEY: request.args[0]})
