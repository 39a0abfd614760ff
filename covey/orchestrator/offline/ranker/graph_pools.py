"""Training pools of the graph stage: large labelled tables, their subsets, and generated tables."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from covey.geometry.agreement import compute_ari_with_true_labels
from covey.geometry.arrays import IntArray
from covey.orchestrator.offline.corpus import CorpusEntry, CorpusTable
from covey.orchestrator.offline.executor import JobExecutor
from covey.orchestrator.offline.generators import generate_table
from covey.orchestrator.offline.generators.augmentation import draw_class_subset
from covey.orchestrator.offline.generators.distributions import sample_log_uniform
from covey.orchestrator.offline.jobs import Job, JobInput
from covey.orchestrator.offline.ranker.pools import GENERATED_KIND, compute_mean_jaccard
from covey.orchestrator.online.context import RunContext
from covey.orchestrator.online.graph_candidates import generate_graph_candidates
from covey.orchestrator.online.portfolio.search import search_portfolio
from covey.orchestrator.online.sampling import MAX_POOL_ROWS, choose_sample_size
from covey.plugins import Bundle, Features, Request
from covey.ranking.graph_features import compute_graph_features

# The kind of corpus table, such as embeddings of texts or images, that also gives derived tables.
EMBEDDING_KIND = "embedding"
WHOLE_JOB = "graph"
_SUBSET_COUNT, _NULL_COUNT = 12, 1
# The cycle of generator families, in which a family appears in proportion to its weight.
_FAMILIES = [
    *("hundreds", "structureless", "mixture", "embeddings", "segments", "scene", "chains"),
    *("structureless", "measurements", "crowd", "personas", "nested", "hundreds", "structureless"),
    *("regions", "segments", "survey", "mixture", "categories", "rare"),
]
# The tables after the first 300 are of the families whose verdict is the hardest to learn.
_GENERAL_COUNT, _HARD_FAMILIES = 300, ("separated", "structureless", "structureless", "embeddings")


def collect_graph_pools(
    executor: JobExecutor, entries: Sequence[CorpusEntry], generated_count: int, cache_key: str
) -> list[Bundle]:
    """Build the pools of ``entries``, of subsets and null tables of them, and of generated tables.

    Returns
    -------
    list of Bundle
        ``meta`` has the "feature_names", the number of "classes", and the "name", "family",
        "kind" and "job" of the source. ``arrays`` has the "features", the pairwise "agreement",
        and each candidate's "ari" and "matched", its mean Jaccard index with the true labels.
    """
    whole = [Job(WHOLE_JOB, _build_whole_pool, cache_key)]
    derived = [
        Job(f"graph {name} {index}", partial(build_pool, index), cache_key)
        for name, build_pool, count in [
            ("subset", _build_subset_pool, _SUBSET_COUNT),
            ("null", _build_null_pool, _NULL_COUNT),
        ]
        for index in range(count)
    ]
    generated = [_generate_entry(index, executor.context.seed) for index in range(generated_count)]

    def select_jobs(entry: CorpusEntry) -> list[Job]:
        return whole + derived if entry.kind == EMBEDDING_KIND else whole

    pools = []
    for tables in (entries, generated):
        results = executor.run_jobs(
            "Making graph pools", tables, select_jobs, max_rows=MAX_POOL_ROWS
        )
        for entry in tables:
            source = {"name": entry.name, "family": entry.family, "kind": entry.kind}
            for job, pool in sorted(results[entry.name].items()):
                pools.append(Bundle({**pool.meta, **source, "job": job}, pool.arrays))
    return pools


def build_graph_pool(features: Features, true_labels: IntArray, context: RunContext) -> Bundle:
    """Run both stages of a default search on shuffled rows, and score the second's candidates."""
    # The first stage uses the embedded ranker, which has seen no table of the graph stage's corpus.
    request, context = Request(), RunContext(context.components, seed=context.seed)
    sample = features.take_rows(slice(choose_sample_size(features, request, use_graph=True)))
    ranked = search_portfolio(sample, request, context).candidates
    candidates = generate_graph_candidates(ranked, features, request, context)
    partitions = [candidate.partition for candidate in candidates]
    columns, agreement = compute_graph_features(partitions, np.array([c.score for c in candidates]))
    arrays = {
        "features": np.column_stack(list(columns.values())).astype(np.float32),
        "agreement": agreement.astype(np.float32),
        "ari": compute_ari_with_true_labels([p.labels for p in partitions], true_labels),
        "matched": np.array([compute_mean_jaccard(p, true_labels) for p in partitions]),
    }
    classes = len(np.unique(true_labels[true_labels >= 0]))
    return Bundle({"feature_names": list(columns), "classes": classes}, arrays)


def _generate_entry(index: int, seed: int) -> CorpusEntry:
    family, rng = _FAMILIES[index % len(_FAMILIES)], np.random.default_rng([seed, index, 1])
    max_rows = MAX_POOL_ROWS if family in ("hundreds", "structureless") or index % 7 == 0 else 5000
    if index >= _GENERAL_COUNT:
        family = _HARD_FAMILIES[index % len(_HARD_FAMILIES)]
        max_rows = 12_000 if family == "separated" else 4000
    # The offset of the seed keeps these tables apart from those that the portfolio's ranker saw.
    table = generate_table(index, seed + 500, family, sample_log_uniform(rng, 1500, max_rows))
    source = CorpusTable(table.features, table.true_labels, len(table.true_labels))
    return CorpusEntry(table.name, source, family, GENERATED_KIND)


def _build_whole_pool(inputs: JobInput) -> Bundle:
    return build_graph_pool(inputs.table.features, inputs.table.true_labels, inputs.context)


def _build_subset_pool(index: int, inputs: JobInput) -> Bundle:
    table, context = inputs.table, inputs.context
    rng = np.random.default_rng([context.seed, index, table.total_rows])
    rows = draw_class_subset(table.true_labels, rng)
    return build_graph_pool(table.features.take_rows(rows), table.true_labels[rows], context)


def _build_null_pool(index: int, inputs: JobInput) -> Bundle:
    """Replace the table by one Gaussian with the same covariance matrix."""
    values, rng = np.nan_to_num(inputs.table.features.values), np.random.default_rng(index)
    row_count = int(sample_log_uniform(rng, 600, 8000))
    covariance = np.atleast_2d(np.cov(values.T))
    points = rng.multivariate_normal(values.mean(axis=0), covariance, row_count, method="eigh")
    labels = np.zeros(row_count, dtype=np.int64)
    return build_graph_pool(Features.from_numbers(points), labels, inputs.context)
