"""Pipeline stages: the strategy's search on the sample, then the graph stage on more rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from covey.geometry import Partition
from covey.geometry.agreement import compute_pairwise_ari
from covey.geometry.arrays import FloatArray
from covey.knowledge.store import open_knowledge_base
from covey.orchestrator.online.context import RunContext
from covey.orchestrator.online.graph_candidates import generate_graph_candidates
from covey.orchestrator.online.normalized import assess_with_normalization
from covey.orchestrator.online.sampling import SearchSample, is_wide_table
from covey.orchestrator.online.trust import get_trusted_partition, is_built_in
from covey.plugins import Candidate, Outcome, Request
from covey.plugins.boundary import run_strategy
from covey.ranking.graph_features import compute_graph_features
from covey.ranking.graph_ranker import (
    GRAPH_RANKER_ARTIFACT,
    MAX_DUPLICATE_FRACTION,
    order_graph_candidates,
    rank_graph_features,
)
from covey.ranking.ranker import DUPLICATE_ARI_THRESHOLD
from covey.ranking.verdict import Assessment, classify_structure

_GRAPH_SECONDS_PER_ROW = 2e-4
# With fewer sampled rows per cluster, the sample cannot show whether the clusters are real.
_MIN_SAMPLED_CLUSTER_SIZE = 10
# The calibrated threshold is set by narrow tables with tied values. Held-out unclustered tables
# that are wide stay below this one.
_MIN_WIDE_EVIDENCE = 0.7
_VERDICT_LEVELS = ("none", "weak", "clear")


class SearchResult(NamedTuple):
    """Ranked candidates, and the functions that evaluate them.

    Attributes
    ----------
    sample : SearchSample
        The rows that the candidates' partitions label.
    outcome : Outcome
    assess_candidates : callable
        Returns the ``Assessment`` of each of some candidates.
    rescore_candidates : callable
        Returns scores of some candidates that ignore the candidates left out.
    """

    sample: SearchSample
    outcome: Outcome
    assess_candidates: Callable[[Sequence[Candidate]], list[Assessment]]
    rescore_candidates: Callable[[Sequence[Candidate]], FloatArray]


def search_sample(
    sample: SearchSample, strategy: str, request: Request, context: RunContext
) -> SearchResult:
    """Generate and rank candidates on ``sample`` with the strategy named ``strategy``."""
    request = replace(request, guidance=request.guidance.take_rows(sample.row_indices))
    outcome = run_strategy(
        context.components.strategies[strategy], sample.features, request, context
    )

    def list_partitions(items: Sequence[Candidate]) -> list[Partition]:
        return [get_trusted_partition(item.partition, context) for item in items]

    by_view = {p.workspace.view: p.workspace for p in list_partitions(outcome.candidates)}
    workspaces = [by_view[name] for name in sorted(by_view)]
    return SearchResult(
        sample,
        outcome,
        lambda items: assess_with_normalization(list_partitions(items), workspaces, context),
        lambda items: context.rank(list_partitions(items)),
    )


def search_graph(result: SearchResult, request: Request, context: RunContext) -> SearchResult:
    """Rank graph communities of ``result.sample.pool`` against the best candidates of ``result``.

    Return ``result`` itself if there is no pool, or too little time.
    """
    if (pool := result.sample.pool) is None:
        return result
    if not (ranked := [item for item in result.outcome.candidates if is_built_in(item, context)]):
        return result
    if request.monitor.should_stop(_GRAPH_SECONDS_PER_ROW * pool.features.n_rows):
        return result
    request.monitor.report("Searching the neighbour graph", 0, 0)
    if not (candidates := generate_graph_candidates(ranked, pool.features, request, context)):
        return result
    # A knowledge base that was learned without large tables has no graph ranker of its own.
    model = context.stored(GRAPH_RANKER_ARTIFACT) or open_knowledge_base().get(
        GRAPH_RANKER_ARTIFACT
    )
    assert model is not None
    partitions, sample_scores = [c.partition for c in candidates], [c.score for c in candidates]
    features, agreement = compute_graph_features(partitions, np.array(sample_scores))
    matrix = np.column_stack([features[name] for name in model.meta["feature_names"]])
    ranking = rank_graph_features(model, matrix, agreement)
    if is_wide_table(pool.features):
        model = replace(model, meta={**model.meta, "min_evidence": _MIN_WIDE_EVIDENCE})
    assessments = dict(zip(partitions, classify_structure(model, features), strict=True))
    is_discrete = features["duplicate_fraction"].max() > MAX_DUPLICATE_FRACTION
    # The pool is in random order, so the positions of the sampled rows are found by sorting.
    order = np.argsort(pool.row_indices)
    positions = order[np.searchsorted(pool.row_indices, result.sample.row_indices, sorter=order)]

    def assess_candidates(items: Sequence[Candidate]) -> list[Assessment]:
        """Take the stronger of the assessments on the sample and on the graph."""
        workspace = ranked[0].partition.workspace
        restricted = [Partition(workspace, item.partition.labels[positions]) for item in items]
        on_sample = result.assess_candidates([replace(ranked[0], partition=p) for p in restricted])
        combined = []
        for item, partition, assessment in zip(items, restricted, on_sample, strict=True):
            options = [assessment]
            if not is_discrete and item.partition in assessments:
                options.append(assessments[item.partition])
            is_too_fine = partition.k * _MIN_SAMPLED_CLUSTER_SIZE > len(positions)
            combined.append(options[-1] if is_too_fine else max(options, key=_get_strength))
        return combined

    def rescore_candidates(items: Sequence[Candidate]) -> FloatArray:
        rows = [partitions.index(item.partition) for item in items]
        return rank_graph_features(model, matrix[rows], agreement[np.ix_(rows, rows)]).scores

    scores = ranking.scores
    scored = [
        replace(candidates[i], score=float(scores[i]))
        for i in order_graph_candidates(ranking, features)
    ]
    if result.outcome.candidates[0] is not ranked[0]:
        # A plugin beat the sample's winner. That stands unless the graph found another solution.
        labelings = [scored[0].partition.labels[positions]], [ranked[0].partition.labels]
        if compute_pairwise_ari(*labelings)[0, 0] > DUPLICATE_ARI_THRESHOLD:
            return result
    outcome = Outcome(scored, result.outcome.notes)
    return SearchResult(pool, outcome, assess_candidates, rescore_candidates)


def _get_strength(assessment: Assessment) -> tuple[int, float]:
    return _VERDICT_LEVELS.index(assessment.verdict.level), assessment.verdict.evidence
