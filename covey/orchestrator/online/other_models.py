"""Pipeline stage: rules for the runner-up candidates, for callers that predict with any of them."""

from collections import Counter
from collections.abc import Sequence

from covey.orchestrator.online.search import SearchResult
from covey.orchestrator.online.solutions import Solution, fit_solution
from covey.plugins import Context, Request

# Above this number of searched rows, more rules would take as long as the search itself.
_MAX_ROWS = 5000


def select_other_solutions(
    search: SearchResult,
    solutions: Sequence[Solution],
    selected_index: int,
    count: int,
    request: Request,
    context: Context,
) -> list[Solution]:
    """Extend ``solutions`` to ``count`` with each algorithm's best candidate, its second best...

    Return them with their verdicts, except for the one at ``selected_index``.
    """
    if count <= 1:
        return []
    selected, outcome, sample = list(solutions[:count]), search.outcome, search.sample
    count = count if sample.features.n_rows <= _MAX_ROWS else len(selected)
    counts = Counter(solution.candidate.algorithm for solution in solutions)
    ordinals = {}
    for candidate in (*outcome.candidates, *outcome.challengers):
        if all(candidate is not solution.candidate for solution in solutions):
            ordinals[candidate] = counts[candidate.algorithm]
            counts[candidate.algorithm] += 1
    for candidate in sorted(ordinals, key=ordinals.__getitem__):
        if len(selected) >= count or request.monitor.seconds_left <= 0:
            break
        if other := fit_solution(candidate, sample, context):
            selected.append(other)
    others = [solution for index, solution in enumerate(selected) if index != selected_index]
    assessments = search.assess_candidates([other.candidate for other in others]) if others else []
    return [other._replace(verdict=a.verdict) for other, a in zip(others, assessments, strict=True)]
