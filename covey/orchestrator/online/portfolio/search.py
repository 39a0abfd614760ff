"""The two stages of the portfolio strategy: ``generate_candidates`` and ``rank_candidates``."""

import time
from collections.abc import Sequence
from dataclasses import replace

import joblib
import numpy as np

from covey._utils.thread_limits import limit_threads
from covey.errors import InputError
from covey.orchestrator.online.portfolio.candidates import (
    fit_distinct_views,
    generate_view_candidates,
)
from covey.orchestrator.online.portfolio.challenge import (
    FittedViews,
    challenge_winner,
    generate_challengers,
)
from covey.orchestrator.online.portfolio.refinement import refine_top_candidates
from covey.orchestrator.online.trust import get_trusted_partition, get_trusted_workspace
from covey.orchestrator.online.tuning import make_objective
from covey.plugins import Arrays, Candidate, Context, Features, Outcome, Request, Workspace
from covey.plugins.boundary import fit_view
from covey.ranking.features import compute_candidate_features, share_feature_store
from covey.ranking.ranker import rank_partitions

# With fewer rows most time is spent in the interpreter, so threads would contend for the GIL.
_MIN_ROWS_FOR_THREADS = 600
# The time to compute the features of a view's candidates, relative to the time to generate them.
_FEATURE_TIME_RATIO = 0.35


def search_portfolio(features: Features, request: Request, context: Context) -> Outcome:
    """Generate and rank the base candidates, then let third-party ones challenge the winner."""
    views = list(fit_distinct_views(features, request, context))
    if not views and request.views:
        names = ", ".join(request.views)
        raise InputError(f"None of the views {names} applies to this table: choose other views.")
    pool = generate_candidates(views, request, context)
    outcome = rank_candidates(pool, request, context)
    batches = list(generate_challengers(views, request, context)) if views else []
    if not pool:
        return rank_candidates([item for batch in batches for item in batch], request, context)
    return challenge_winner(outcome, pool, batches, request, context) if any(batches) else outcome


def generate_candidates(views: FittedViews, request: Request, context: Context) -> list[Candidate]:
    """Run the base algorithms in every view, until finished or stopped by the monitor.

    Parameters
    ----------
    views : sequence of (Workspace, mapping)
        The result of ``fit_distinct_views``.
    request : Request
        The search options.
    context : Context
        The components and the seed.

    Returns
    -------
    list of Candidate
        Unscored candidates, in an order that does not depend on ``request.n_jobs``.
    """
    if not views:
        return []
    monitor, first_workspace = request.monitor, views[0][0]
    workspaces = [get_trusted_workspace(workspace, context) for workspace, _ in views]
    if not request.metric and workspaces[0].view != "standard":
        # The ranker was trained with this view as its reference.
        standard = fit_view(context.components.views["standard"], first_workspace.features)
        workspaces = [standard[0], *workspaces] if standard else workspaces
    share_feature_store(workspaces)
    candidates: list[Candidate] = []

    @limit_threads()  # OpenMP's limit applies to one thread only.
    def process_view(workspace: Workspace, state: Arrays) -> list[Candidate]:
        if candidates and monitor.should_stop():
            return []
        batch, start_time = [], time.monotonic()
        is_first = workspace is first_workspace
        for candidate in generate_view_candidates(
            workspace, state, request, context, None, is_first
        ):
            batch.append(candidate)
            if monitor.should_stop(_FEATURE_TIME_RATIO * (time.monotonic() - start_time)):
                break
        if batch:
            # Fill the feature store in the view's thread; rank_candidates reads it.
            compute_candidate_features(
                [get_trusted_partition(c.partition, context) for c in batch], context
            )
        return batch

    n_jobs = request.n_jobs if first_workspace.n_rows >= _MIN_ROWS_FOR_THREADS else 1
    parallel = joblib.Parallel(n_jobs, require="sharedmem", return_as="generator", batch_size=1)
    monitor.report("Making candidates", 0, len(views))
    for done, batch in enumerate(parallel(joblib.delayed(process_view)(*v) for v in views), 1):
        candidates += batch
        monitor.report("Making candidates", done, len(views))
    return candidates


def rank_candidates(candidates: Sequence[Candidate], request: Request, context: Context) -> Outcome:
    """Score the candidates, refine the top ones if requested, and remove duplicates.

    Parameters
    ----------
    candidates : sequence of Candidate
        The result of ``generate_candidates``.
    request : Request
        The search options. ``request.objective``, if set, replaces the ranker.
    context : Context
        The components and the knowledge base.

    Returns
    -------
    Outcome
        Scored candidates with distinct partitions, best first.
    """
    if not candidates:
        return Outcome([])
    ranked = _sort_candidates(candidates, request, context)
    is_stopped = request.monitor.should_stop()
    if not is_stopped and (refined := refine_top_candidates(ranked, request, context)):
        ranked = _sort_candidates([*ranked, *refined], request, context)
    # If several views produce the same partition, keep the highest-ranked candidate.
    distinct: dict[bytes, Candidate] = {}
    for candidate in ranked:
        distinct.setdefault(candidate.partition.key, candidate)
    return Outcome(list(distinct.values()))


def _sort_candidates(
    candidates: Sequence[Candidate], request: Request, context: Context
) -> list[Candidate]:
    partitions = [get_trusted_partition(candidate.partition, context) for candidate in candidates]
    if request.objective in (None, "ranker"):
        ranking = rank_partitions(partitions, context)
        scores, order = ranking.scores, ranking.compute_order()
    else:
        objective = make_objective(request.objective, partitions[0].workspace, context)
        scores = np.array(
            [objective(p, c.algorithm) for p, c in zip(partitions, candidates, strict=True)]
        )
        order = np.argsort(-scores, kind="stable")
    return [replace(candidates[index], score=float(scores[index])) for index in order]
