"""The ranker stage of the off-line phase: build a training pool for each table, then train."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from covey._utils.optional import require_optional
from covey.errors import InputError
from covey.knowledge.store import open_knowledge_base
from covey.orchestrator.offline.cache import compute_fingerprint, compute_source_digest
from covey.orchestrator.offline.corpus import CorpusEntry, CorpusTable
from covey.orchestrator.offline.executor import JobExecutor
from covey.orchestrator.offline.generators import generate_tables
from covey.orchestrator.offline.generators.augmentation import generate_null_table, subsample_table
from covey.orchestrator.offline.jobs import Job, JobInput
from covey.orchestrator.offline.ranker.graph_pools import collect_graph_pools
from covey.orchestrator.offline.ranker.pools import GENERATED_KIND, build_training_pool
from covey.plugins import Bundle, Context
from covey.ranking.artifacts import require_artifact
from covey.ranking.graph_ranker import GRAPH_RANKER_ARTIFACT
from covey.ranking.verdict import VERDICT_ARTIFACT

MAX_CORPUS_ROWS = 700
# The sample size of a default search.
_MAX_SEARCH_ROWS = 1500
_PRIMARY_JOB = "pool"
# Each corpus table gets one subsample per this many generated tables, up to the maximum.
_GENERATED_PER_SUBSAMPLE, _MAX_SUBSAMPLES = 1000, 6


def learn_ranker(
    executor: JobExecutor,
    entries: Sequence[CorpusEntry],
    generated_count: int,
    initial: Bundle | None = None,
) -> Mapping[str, Bundle]:
    """Train the "ranker" and "verdict" artifacts, or load them from the cache.

    Parameters
    ----------
    executor : JobExecutor
        Runs and caches the per-table jobs.
    entries : sequence of CorpusEntry
        Labelled corpus tables.
    generated_count : int
        Number of generated tables to add.
    initial : Bundle, optional
        The ranker from whose weights the training starts.

    Returns
    -------
    mapping of str to Bundle
        Both artifacts, by name. The verdict is the embedded one if there are too few unclustered
        tables to calibrate a new one.
    """
    for module in ("lightgbm", "torch"):
        require_optional(module, "Training the ranker", "train")

    def train_artifacts() -> Mapping[str, Bundle]:
        from covey.orchestrator.offline.ranker.training import train_ranker

        pools = collect_training_pools(executor, entries, generated_count)
        executor.report_progress("Training the ranker", 0, 0)
        # The verdict does not read the ranker's output, so the embedded one suits any ranker.
        embedded_context = replace(executor.context, knowledge=open_knowledge_base())
        fallback = {VERDICT_ARTIFACT: require_artifact(VERDICT_ARTIFACT, embedded_context)}
        return fallback | train_ranker(pools, executor.context.seed, initial)

    source_digest = compute_source_digest("covey.orchestrator.offline.ranker", "covey.nn")
    cache_key = f"ranker {generated_count} {get_pool_cache_key(executor.context)} {source_digest}"
    if initial is not None:
        return train_artifacts()
    return executor.get_or_compute(cache_key, entries, train_artifacts)


def learn_graph_ranker(
    executor: JobExecutor, entries: Sequence[CorpusEntry], generated_count: int
) -> dict[str, Bundle]:
    """Train the artifact "graph_ranker" on ``entries`` and on ``generated_count`` large tables."""
    require_optional("lightgbm", "Training the graph ranker", "train")
    from covey.orchestrator.offline.ranker.graph_training import train_graph_ranker

    pools = collect_graph_pools(
        executor, entries, generated_count, get_pool_cache_key(executor.context)
    )
    executor.report_progress("Training the graph ranker", 0, 0)
    return {GRAPH_RANKER_ARTIFACT: train_graph_ranker(pools, executor.context.seed)}


def collect_training_pools(
    executor: JobExecutor, entries: Sequence[CorpusEntry], generated_count: int
) -> list[Bundle]:
    """Build the pools of corpus tables, of their subsamples and null tables, and of generated ones.

    Parameters
    ----------
    executor, entries, generated_count
        As for ``learn_ranker``. Entries that are generated classification tasks are skipped.

    Returns
    -------
    list of Bundle
        Each pool's ``meta`` also has the "name", "family" and "kind" of its source table, and
        "own", which is true for that table's primary pool and false for derived ones.
    """
    cache_key = get_pool_cache_key(executor.context)
    subsample_count = min(_MAX_SUBSAMPLES, generated_count // _GENERATED_PER_SUBSAMPLE)
    # Job names are part of the cache key, and their sort order is the order of the pools.
    primary_jobs = [Job(_PRIMARY_JOB, _build_primary_pool, cache_key)]
    subsample_jobs = [
        Job(f"cut {index}", partial(_build_subsample_pool, index), cache_key)
        for index in range(subsample_count)
    ]
    full_size_job = Job("whole", _build_full_size_pool, cache_key)
    corpus = [entry for entry in entries if not entry.is_classification_task]

    def select_derived_jobs(entry: CorpusEntry) -> list[Job]:
        if entry.kind == "synthetic":
            return [full_size_job, *subsample_jobs[::2]]
        return [full_size_job, *subsample_jobs, Job("twin", _build_null_pool, cache_key)]

    generated = _generate_entries(generated_count, executor.context.seed)
    augmented = corpus if subsample_count else []
    stages: list[tuple[str, list[CorpusEntry], list[Job] | Callable[..., list[Job]], int]] = [
        ("Making pools", corpus, primary_jobs, min(executor.max_rows, MAX_CORPUS_ROWS)),
        ("Making pools of subsamples", augmented, select_derived_jobs, _MAX_SEARCH_ROWS),
        ("Making generated pools", generated, primary_jobs, _MAX_SEARCH_ROWS),
    ]
    pools = []
    for stage_name, stage_entries, jobs, max_rows in stages:
        results = executor.run_jobs(stage_name, stage_entries, jobs, max_rows=max_rows)
        for entry in stage_entries:
            source = {"name": entry.name, "family": entry.family, "kind": entry.kind}
            pools += [
                Bundle({**pool.meta, **source, "own": job_name == _PRIMARY_JOB}, pool.arrays)
                for job_name, pool in sorted(results[entry.name].items())
                if pool.arrays
            ]
    if not pools:
        raise InputError(f"None of the {len(corpus + generated)} tables can be split; add others.")
    return pools


def _generate_entries(count: int, seed: int) -> list[CorpusEntry]:
    """Generate ``count`` tables as in-memory corpus entries."""
    entries = []
    for generated in generate_tables(count, seed):
        table = CorpusTable(generated.features, generated.true_labels, len(generated.true_labels))
        entries.append(CorpusEntry(generated.name, table, generated.family, GENERATED_KIND))
    return entries


def get_pool_cache_key(context: Context) -> str:
    """Return a cache key that changes with any view, algorithm, index or candidate feature."""
    catalogues = (context.components.views, context.components.algorithms, context.components.cvis)
    fingerprints = [compute_fingerprint(kind, name) for kind in catalogues for name in kind]
    return " ".join([*fingerprints, compute_source_digest("covey.ranking")])


def _build_full_size_pool(inputs: JobInput) -> Bundle:
    """Return an empty bundle if the primary pool already has all rows of the table."""
    is_truncated = inputs.table.total_rows > MAX_CORPUS_ROWS
    return _build_primary_pool(inputs) if is_truncated else Bundle()


def _build_primary_pool(inputs: JobInput) -> Bundle:
    return build_training_pool(inputs.table.features, inputs.table.true_labels, inputs.context)


def _build_subsample_pool(index: int, inputs: JobInput) -> Bundle:
    table, context = inputs.table, inputs.context
    # The shape varies the seed between tables while depending only on the table's content.
    seed = [context.seed, index, *table.features.values.shape]
    return build_training_pool(*subsample_table(table.features, table.true_labels, seed), context)


def _build_null_pool(inputs: JobInput) -> Bundle:
    features = inputs.table.features.take_rows(slice(MAX_CORPUS_ROWS))
    return build_training_pool(*generate_null_table(features, inputs.context.seed), inputs.context)
