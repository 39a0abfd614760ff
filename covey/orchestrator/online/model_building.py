"""Pipeline stages: construction of the model, and numbering of its clusters."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from covey._utils.serialization import to_json_value
from covey.geometry.agreement import compute_pairwise_ari
from covey.geometry.arrays import IntArray
from covey.model import Assignment, FittedModel, LeaderboardEntry
from covey.model.fitted_model import SearchRecord
from covey.model.numbering import match_previous_cluster_ids, rank_clusters_by_size
from covey.model.redaction import find_rare_levels
from covey.orchestrator.online.fit_result import Alternative
from covey.orchestrator.online.parsing import ParsedTable
from covey.orchestrator.online.search import SearchResult
from covey.orchestrator.online.solutions import Solution
from covey.plugins import Candidate, Context, Request

_LEADERBOARD_SIZE = 50


def build_model(
    table: ParsedTable,
    search: SearchResult,
    solution: Solution,
    strategy: str,
    request: Request,
    context: Context,
) -> FittedModel:
    """Build the model of ``solution``. Its cluster IDs and sizes are those of the sample."""
    best, sample, outcome = solution.candidate, search.sample, search.outcome
    stability = solution.stability
    candidates = [*outcome.candidates, *outcome.challengers]
    others = [candidate for candidate in candidates if candidate is not best]
    others.sort(key=lambda candidate: -np.nan_to_num(candidate.score, nan=-np.inf))
    return FittedModel(
        schema=table.schema,
        column_order=sample.column_indices,
        rare_levels=find_rare_levels(table.features),
        assigner=solution.assigner,
        cluster_sizes=dict(enumerate(best.partition.sizes.tolist())),
        verdict=solution.verdict,
        stability=dict(enumerate(stability.tolist())) if np.isfinite(stability).all() else {},
        leaderboard=build_leaderboard([best, *others[: _LEADERBOARD_SIZE - 1]], best),
        search=SearchRecord(
            strategy=strategy,
            preset=request.preset,
            seed=context.seed,
            n_rows=table.features.n_rows,
            n_searched=sample.features.n_rows,
            n_copies=sample.duplicate_count,
            n_candidates=len(candidates),
            sampled=not sample.covers_all_rows,
            stopped_early=request.monitor.stopped_early,
            notes=tuple(outcome.notes),
        ),
    )


def number_clusters(
    model: FittedModel,
    assignment: Assignment,
    previous: tuple[IntArray, FittedModel] | None,
    weighted_rows: IntArray | None,
) -> tuple[FittedModel, Assignment]:
    """Give ``model`` and its ``assignment`` of all rows the final cluster IDs and sizes.

    IDs follow descending size, among ``weighted_rows`` if given, or match ``previous``: the labels
    that a previous model gives the same rows, and that model, whose names follow its IDs.
    """
    labels, k = assignment.labels, model.n_clusters
    if previous is None:
        cluster_ids = rank_clusters_by_size(
            labels if weighted_rows is None else labels[weighted_rows], k
        )
    else:
        previous_labels, previous_model = previous
        previous_ids = np.array(list(previous_model.cluster_sizes))
        cluster_ids = match_previous_cluster_ids(labels, k, previous_labels, previous_ids)
        names = {i: name for i, name in previous_model.cluster_names.items() if i in cluster_ids}
        model = replace(model, cluster_names=names)
    sizes = zip(cluster_ids.tolist(), np.bincount(labels, minlength=k).tolist(), strict=True)
    assigner = replace(model.assigner, cluster_ids=cluster_ids)
    stability = {int(cluster_ids[i]): value for i, value in model.stability.items()}
    model = replace(
        model, assigner=assigner, cluster_sizes=dict(sorted(sizes)), stability=stability
    )
    return model, assignment._replace(labels=cluster_ids[labels])


def build_alternatives(
    solutions: Sequence[Solution], selected: Solution
) -> tuple[Alternative, ...]:
    """Describe each of ``solutions`` relative to ``selected``, numbered by position."""
    entries = (
        build_leaderboard([item.candidate for item in solutions], selected.candidate)
        if solutions
        else ()
    )
    return tuple(Alternative(i, entry, solutions[i].assigner) for i, entry in enumerate(entries))


def build_leaderboard(
    candidates: Sequence[Candidate], best: Candidate
) -> tuple[LeaderboardEntry, ...]:
    """Return an entry for each of ``candidates``, with its agreement with ``best``."""
    # Rare clusters add rows at the end of a partition, so the comparison uses the leading rows.
    row_count = min(len(candidate.partition.labels) for candidate in [best, *candidates])
    labelings = [candidate.partition.labels[:row_count] for candidate in candidates]
    agreements = compute_pairwise_ari(labelings, [best.partition.labels[:row_count]])[:, 0].tolist()
    return tuple(
        LeaderboardEntry(
            c.partition.k, c.algorithm, c.view, to_json_value(c.params), float(c.score), agreement
        )
        for c, agreement in zip(candidates, agreements, strict=True)
    )
