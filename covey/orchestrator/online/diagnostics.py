"""Pipeline stage: the verdict, stability and levels of the selected solution."""

import numpy as np

from covey.orchestrator.online.levels import find_nested_candidates, is_good_level
from covey.orchestrator.online.search import SearchResult
from covey.orchestrator.online.solutions import Solution, fit_solution
from covey.orchestrator.online.stability import measure_stability
from covey.plugins import Context, Request


def evaluate_solution(
    solution: Solution, search: SearchResult, request: Request, context: Context
) -> tuple[Solution, list[Solution]]:
    """Return ``solution`` with its verdict and stability, and its coarser and finer levels.

    After the search was stopped early, the stability is NaN and there are no levels.
    """
    best, monitor = solution.candidate, request.monitor
    is_stopped = monitor.stopped_early or monitor.seconds_left <= 0
    nested = [] if is_stopped else find_nested_candidates(search, best)
    assessment, *assessments = search.assess_candidates([best, *nested])
    levels = [
        fit_solution(level, search.sample, context)
        for level, level_assessment in zip(nested, assessments, strict=True)
        if is_good_level(level, level_assessment, best, assessment)
    ]
    stability = (
        np.full(best.partition.k, np.nan)
        if is_stopped
        else measure_stability(best, request, context)
    )
    return solution._replace(verdict=assessment.verdict, stability=stability), [
        *filter(None, levels)
    ]
