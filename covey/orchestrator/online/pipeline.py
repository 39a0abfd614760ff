"""The on-line orchestrator: the stages that turn a table into a fitted model."""

from dataclasses import replace

import numpy as np

from covey._utils.thread_limits import limit_threads
from covey.model import Assignment
from covey.orchestrator.online.context import RunContext
from covey.orchestrator.online.diagnostics import evaluate_solution
from covey.orchestrator.online.fit_result import FitResult
from covey.orchestrator.online.graph_candidates import GRAPH_ALGORITHM
from covey.orchestrator.online.guidance.column_weights import apply_column_weights
from covey.orchestrator.online.guidance.inputs import Interview
from covey.orchestrator.online.guidance.sampling import add_guided_rows
from covey.orchestrator.online.guidance.stages import check_guidance, guide_search
from covey.orchestrator.online.model_building import (
    build_alternatives,
    build_model,
    number_clusters,
)
from covey.orchestrator.online.other_models import select_other_solutions
from covey.orchestrator.online.preparation import PreparedTable
from covey.orchestrator.online.rare_clusters import add_rare_clusters
from covey.orchestrator.online.sampling import draw_sample
from covey.orchestrator.online.search import search_graph, search_sample
from covey.orchestrator.online.solutions import (
    Solution,
    get_solution,
    limit_cluster_counts,
    select_solutions,
)
from covey.plugins import Request


def run_pipeline(
    prepared: PreparedTable,
    request: Request,
    context: RunContext,
    *,
    strategy: str = "portfolio",
    alternative: int = 0,
    model_count: int = 1,
    interview: Interview | None = None,
) -> FitResult:
    """Cluster a table and label all of its rows.

    Parameters
    ----------
    prepared : PreparedTable
        The result of ``prepare_table``, the first stage.
    request : Request
        The search options. Its guidance refers to all rows of the table.
    context : RunContext
        The registered components, the knowledge base and the seed.
    strategy, alternative
        See ``AutoCluster``.
    model_count : int
        The number of candidates to build models for. The rest are in ``other_results``.
    interview : Interview, optional
        The questions to ask once the candidates exist.

    Returns
    -------
    FitResult
        The input of ``report.summary.summarize_fit``, the last stage.
    """
    table, search_table, distances, previous = prepared
    check_guidance(request)
    context = apply_column_weights(context, request.guidance.column_weights)
    # The stages that use more rows add candidates, which a restricted search must not have.
    is_open = strategy == "portfolio" and not (request.algorithms or request.spaces)
    is_open &= request.objective in (None, "ranker") and not (request.views or request.metric)
    is_open &= {GRAPH_ALGORITHM, "kmeans", "standard"}.isdisjoint(request.exclude)

    # The order of summation, and in rare cases the result, would depend on the BLAS thread count.
    with limit_threads():
        sample = draw_sample(search_table, request, context.seed, use_graph=is_open)
        sample = add_guided_rows(sample, table.features, request.guidance)
        request = limit_cluster_counts(request, sample)
        if distances is not None:
            request = replace(request, distances=distances[np.ix_(*[sample.row_indices] * 2)])
        search = search_graph(search_sample(sample, strategy, request, context), request, context)
        search, requirements = guide_search(search, table.features, request, context, interview)
        solutions = select_solutions(
            search.outcome, search.sample, request, context, requirements.accept_solution
        )
        solution = get_solution(solutions, alternative)
        solution, levels = evaluate_solution(solution, search, request, context)
        others = select_other_solutions(
            search, solutions, alternative, model_count, request, context
        )
        request.monitor.report("Labelling every row", 0, 0)
        assignment, notes = requirements.assign_clusters(solution)
        if (
            is_open
            and search_table is table
            and not (request.k or alternative or requirements.is_active)
        ):
            solution, assignment = add_rare_clusters(
                solution, assignment, table, search.sample, request, context
            )

    def build_result(solution: Solution, assignment: Assignment) -> FitResult:
        model = build_model(table, search, solution, strategy, request, context)
        model, assignment = number_clusters(model, assignment, previous, search_table.source_rows)
        moved = None if previous is None else int(np.sum(previous[0] != assignment.labels))
        result = FitResult(model, table.features, assignment, (), table.profiled_columns, moved)
        return replace(result, block_sources=table.block_sources)

    alternatives = build_alternatives(solutions, solution)
    return replace(
        build_result(solution, assignment),
        guidance=requirements.guidance,
        guidance_notes=notes,
        prepared=prepared,
        alternatives=alternatives[:alternative] + alternatives[alternative + 1 :],
        levels=build_alternatives(levels, solution),
        other_results=tuple(
            build_result(other, requirements.assign_clusters(other)[0])
            for other in filter(requirements.accept_solution, others)
        ),
    )
