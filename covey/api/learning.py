"""The public entry point of the off-line phase."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from covey._utils.atomic import write_atomically
from covey._utils.validation import StrPath, as_list, check_integer
from covey.api.workers import ProgressCallback, check_output_directory, create_executor
from covey.errors import CoveyError, InputError
from covey.evaluation.comparisons.cross_validation import CrossValidation
from covey.evaluation.extractor_settings import optimize_extractor_settings
from covey.knowledge.store import KnowledgeBase, open_knowledge_base
from covey.orchestrator.offline.builder import KnowledgeBuilder
from covey.orchestrator.offline.corpus import open_corpus
from covey.orchestrator.offline.executor import LOAD_JOB_NAME, JobFailure
from covey.orchestrator.offline.grid_search import DEFAULT_INDEXED_COUNT, resolve_algorithm_names
from covey.orchestrator.offline.pipeline import GRAPH_PART, PARTS, run_offline_phase
from covey.orchestrator.offline.results import CorpusResults
from covey.orchestrator.online.extraction import MAX_SAMPLE_ROWS
from covey.ranking.artifacts import require_artifact
from covey.ranking.ranker import RANKER_ARTIFACT

FAILURES_FILE_NAME = "learn-failures.json"

# Artifacts that describe the tables of a corpus, or hold the weights behind such descriptions.
_CORPUS_SPECIFIC_PREFIXES = ("datasets", "meta_features.", "extractor.", "warm_starts.")


@dataclass(frozen=True)
class LearningResult:
    """The summary that ``learn`` returns. The attribute names are the keys of the JSON output.

    Attributes
    ----------
    folder : Path
        The directory of the knowledge base.
    tables : int
        The number of tables that were read.
    parts : list of str
        The names of the artifacts that were learned.
    borrowed : list of str
        The names of the artifacts that were copied from the embedded knowledge base.
    computed, reused : int
        The number of jobs that were run, and that were cached. Each table has several jobs.
    failures : list of JobFailure
        The table, the job and the message of each failure.
    notes : list of str
        Messages about what was tuned, skipped or copied.
    """

    folder: Path
    tables: int
    parts: list[str]
    borrowed: list[str]
    computed: int
    reused: int
    failures: list[JobFailure]
    notes: list[str]

    def to_dict(self) -> dict[str, object]:
        """Serialize as the output of ``covey learn --json``."""
        return vars(self) | {"failures": [failure.to_dict() for failure in self.failures]}


def learn(
    corpus: StrPath,
    output: StrPath,
    *,
    parts: str | Iterable[str] | None = None,
    algorithms: str | Iterable[str] | None = None,
    extractors: str | Iterable[str] | None = None,
    generated: int = 0,
    warm_start: StrPath | None = None,
    search_layers: int = 0,
    indexed: int = DEFAULT_INDEXED_COUNT,
    label: str | None = None,
    max_rows: int = MAX_SAMPLE_ROWS,
    seed: int = 0,
    n_jobs: int | None = None,
    ray: str | None = None,
    cache: StrPath | None = None,
    progress: ProgressCallback | None = None,
) -> LearningResult:
    """Learn a knowledge base from a directory of labelled tables.

    Parameters
    ----------
    corpus : path-like
        The directory of tables.
    output : path-like
        The directory to which the knowledge base is written.
    parts : str or iterable of str, optional
        Which of "extractors", "regressors" and "ranker" to rebuild. The default is all three.
        "graph_ranker", which needs a corpus of large tables, is built only if it is named.
    algorithms : str or iterable of str, optional
        The algorithms to search, or "all". The default is the four algorithms of the clustering
        thesis and those of plugins.
    extractors : str or iterable of str, optional
        The meta-feature extractors to train. The default is all.
    generated : int, default=0
        The number of generated tables to add to the ranker's training set.
    warm_start : path-like, optional
        A knowledge base whose ranker is trained further, instead of a new one.
    search_layers : int, default=0
        The number of settings that Optuna evaluates for each trainable extractor.
    indexed : int, default=24
        The number of partitions per search for which validity indices are computed; 0 means all.
    label : str, optional
        The label column. The default is the first of "class", "label" and "target" in each table.
    max_rows : int, default=1000
        The number of rows to which larger tables are sampled.
    seed : int, default=0
        The random seed.
    n_jobs : int, optional
        The number of processes. None means 1, and -1 means one per core.
    ray : str, optional
        The address of a running Ray cluster on which to run the per-table jobs.
    cache : path-like, optional
        The directory of completed jobs, which a later call reuses. The default is
        ``$COVEY_CACHE``, or else ``~/.cache/covey``.
    progress : callable, optional
        Receives a ``Progress`` after each step.

    Returns
    -------
    LearningResult
        What was learned, what was reused and what failed.
    """
    executor = create_executor(max_rows, seed, n_jobs, ray, cache, progress)
    check_integer("generated", generated, 0, 100_000)
    check_integer("search_layers", search_layers, 0, 1_000)
    check_integer("indexed", indexed, 0, 100_000)
    parts = as_list(parts) or list(PARTS)
    if unknown := [part for part in parts if part not in (*PARTS, GRAPH_PART)]:
        raise InputError(
            f"There is no part {unknown[0]!r}; choose from {', '.join([*PARTS, GRAPH_PART])}."
        )
    components = executor.context.components
    catalogue = components.meta_extractors
    variants = {name: list(catalogue[name].variants) for name in as_list(extractors) or catalogue}
    knowledge, embedded = KnowledgeBase(check_output_directory(output)), open_knowledge_base()
    algorithms = resolve_algorithm_names(components, as_list(algorithms))
    results = CorpusResults(executor, open_corpus(corpus, label), algorithms, indexed)

    builder = KnowledgeBuilder(results, variants, generated, fallback=embedded)
    if warm_start is not None:
        context = replace(executor.context, knowledge=open_knowledge_base(warm_start))
        builder.initial_ranker = require_artifact(RANKER_ARTIFACT, context)
    should_tune = search_layers > 0 and "extractors" in parts
    notes = _tune_extractors(builder, search_layers) if should_tune else []
    learned_names = []
    for artifacts in run_offline_phase(builder, parts=parts):
        for name, bundle in artifacts.items():
            knowledge.save_artifact(name, bundle)
        learned_names += [name for name in artifacts if name not in builder.copied_artifacts]
    if not learned_names:
        message = " ".join(builder.format_notes())
        raise InputError(message or "Nothing could be learned; give more tables.")
    copied_names = builder.copied_artifacts + _copy_missing_artifacts(embedded, knowledge)
    _write_failures(executor.failures, knowledge.directory / FAILURES_FILE_NAME)

    notes += builder.format_notes()
    if copied_names:
        notes.append(f"Copied from the embedded knowledge: {', '.join(copied_names)}.")
    unreadable = {failure.table for failure in executor.failures if failure.job == LOAD_JOB_NAME}
    return LearningResult(
        folder=knowledge.directory,
        tables=len(results.entries) - len(unreadable),
        parts=learned_names,
        borrowed=copied_names,
        computed=executor.computed_count,
        reused=executor.reused_count,
        failures=executor.failures,
        notes=notes,
    )


def _tune_extractors(builder: KnowledgeBuilder, trial_count: int) -> list[str]:
    """Fill ``builder.setting_overrides`` for each tunable extractor, and return a note on each."""
    cv, notes = CrossValidation(builder.results, fold_count=3), []
    for name in builder.variants:
        extractor = cv.context.components.meta_extractors[name]
        if extractor.fit and extractor.space:
            try:
                overrides = optimize_extractor_settings(cv, name, trial_count)
            except CoveyError as error:
                notes.append(f"The settings of {name} were not searched. {error}")
            else:
                builder.setting_overrides[name] = overrides
                notes.append(f"Settings of {name}: {overrides or 'the usual ones'}.")
    return notes


def _copy_missing_artifacts(source: KnowledgeBase, target: KnowledgeBase) -> list[str]:
    """Copy the artifacts that ``target`` lacks, so that every command can use it."""
    existing = target.list_artifacts()
    excluded_prefixes = _CORPUS_SPECIFIC_PREFIXES if "datasets" in existing else ()
    missing = [name for name in source.list_artifacts() if name not in existing]
    missing = [name for name in missing if not name.startswith(excluded_prefixes)]
    for name in missing:
        if bundle := source.get(name):
            target.save_artifact(name, bundle)
    return missing


def _write_failures(failures: Sequence[JobFailure], path: Path) -> None:
    """Write ``failures`` to ``path`` as JSON, or delete the file if there are none."""
    if failures:
        records = [failure.to_dict() for failure in sorted(failures)]
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(json.dumps(records, indent=1))
    else:
        path.unlink(missing_ok=True)
