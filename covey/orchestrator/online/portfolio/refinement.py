"""Local search: additional candidates from an optimizer that starts at the top-ranked ones."""

from collections.abc import Sequence

from covey.orchestrator.online import tuning
from covey.orchestrator.online.portfolio.candidates import get_allowed_cluster_counts
from covey.plugins import Candidate, Context, Request

_DEFAULT_BUDGET, _TOP_CANDIDATE_COUNT, _REFERENCE_COUNT = 24, 2, 48
# The maximum difference in the number of clusters from the starting candidate.
_MAX_K_DIFFERENCE = 3


def refine_top_candidates(
    ranked: Sequence[Candidate], request: Request, context: Context
) -> list[Candidate]:
    """Tune the algorithms of the top candidates, and return the partitions not in ``ranked``.

    Tuning requires the preset "best", ``request.budget`` or ``request.optimizer``.
    """
    if request.preset != "best" and request.budget is None and request.optimizer is None:
        return []
    seen_keys = {(candidate.view, candidate.partition.key) for candidate in ranked}
    new_candidates = []
    total_budget = request.budget or _DEFAULT_BUDGET
    for rank, start in enumerate(ranked[: min(_TOP_CANDIDATE_COUNT, total_budget)]):
        budget = len(range(rank, total_budget, _TOP_CANDIDATE_COUNT))
        for candidate in _tune_candidate(start, ranked, budget, request, context):
            if (key := (candidate.view, candidate.partition.key)) not in seen_keys:
                seen_keys.add(key)
                new_candidates.append(candidate)
    return new_candidates


def _tune_candidate(
    start: Candidate, ranked: Sequence[Candidate], budget: int, request: Request, context: Context
) -> list[Candidate]:
    workspace, name, k = start.partition.workspace, start.algorithm, start.partition.k
    allowed = get_allowed_cluster_counts(request, workspace.n_rows)
    low, high = k - _MAX_K_DIFFERENCE, k + _MAX_K_DIFFERENCE
    cluster_counts = range(max(allowed.start, low), min(allowed.stop, high + 1))
    if name in request.spaces:  # Narrowing the counts would replace the user's n_clusters.
        cluster_counts = allowed
    if request.objective in (None, "ranker"):
        references = [candidate.partition for candidate in ranked[:_REFERENCE_COUNT]]
        objective = tuning.make_ranker_objective(references, context)
    else:
        objective = tuning.make_objective(request.objective, workspace, context)
    steps = tuning.tune_algorithms(
        workspace,
        {name: request.spaces.get(name, context.components.algorithms[name].space)},
        objective,
        context,
        optimizer=request.optimizer or "tpe",
        budget=budget,
        warm_starts=[(name, start.params)],
        k=request.k if name in request.spaces else cluster_counts,
        monitor=request.monitor,
        request=request,
    )
    valid_steps = (step for step in steps if step.partition.k in cluster_counts)
    return [Candidate(step.partition, start.view_state, name, step.params) for step in valid_steps]
