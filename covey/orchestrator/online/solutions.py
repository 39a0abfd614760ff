"""Pipeline stage: conversion of the top candidates to prediction rules."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from covey.errors import InputError
from covey.geometry.agreement import compute_pairwise_ari
from covey.geometry.arrays import FloatArray
from covey.model.assignment import ClusterAssigner, fit_assigner
from covey.model.fitted_view import FittedView
from covey.model.plugin_rule import fit_plugin_rule
from covey.orchestrator.online.graph_candidates import MAX_CLUSTERS
from covey.orchestrator.online.hashing import hash_rows
from covey.orchestrator.online.sampling import SearchSample
from covey.plugins import Candidate, Context, Outcome, Request
from covey.ranking.ranker import DUPLICATE_ARI_THRESHOLD
from covey.ranking.verdict import Verdict

MAX_ALTERNATIVES = 3
# The pool of a large table includes arbitrary partitions into hundreds of clusters, so above this
# row count an alternative needs this fraction of the best score.
_MAX_UNFILTERED_ROWS, _MIN_SCORE_RATIO = 5000, 0.6


class Solution(NamedTuple):
    """A candidate, and the prediction rule that reproduces its partition.

    ``verdict`` and ``stability``, which has one value per cluster, are set for a selected one.
    """

    candidate: Candidate
    assigner: ClusterAssigner
    verdict: Verdict = Verdict("none", 0.0)
    stability: FloatArray = np.empty(0)


def limit_cluster_counts(request: Request, sample: SearchSample) -> Request:
    """Limit ``request.k`` to the number of distinct rows of ``sample``."""
    distinct_count = len(np.unique(hash_rows(sample.features.values)))
    min_count = request.k[0] if request.k else 2
    if distinct_count < min_count:
        raise InputError(
            f"{min_count} clusters cannot be made from {distinct_count} different usable "
            f"{'row' if distinct_count == 1 else 'rows'}: lower k, or give more varied rows."
        )
    return replace(
        request, k=request.k and range(min_count, min(request.k[-1], distinct_count) + 1)
    )


def select_solutions(
    outcome: Outcome,
    sample: SearchSample,
    request: Request,
    context: Context,
    is_acceptable: Callable[[Solution], bool] = bool,
) -> list[Solution]:
    """Return the best dissimilar candidates that satisfy ``request.k`` and ``is_acceptable``.

    Raises
    ------
    InputError
        If no candidate qualifies.
    """
    solutions: list[Solution] = []
    has_rule = False
    for candidate in outcome.candidates:
        partition = candidate.partition
        if partition.k not in (request.k or range(2, MAX_CLUSTERS + 1)):
            continue
        is_filtered = solutions and len(partition.labels) > _MAX_UNFILTERED_ROWS
        if is_filtered and 0 <= candidate.score < _MIN_SCORE_RATIO * solutions[0].candidate.score:
            continue
        selected = [solution.candidate.partition.labels for solution in solutions]
        if (
            selected
            and compute_pairwise_ari([partition.labels], selected).max() > DUPLICATE_ARI_THRESHOLD
        ):
            continue
        if solution := fit_solution(candidate, sample, context):
            solutions += [solution] * is_acceptable(solution)
            has_rule = True
        if len(solutions) > MAX_ALTERNATIVES:
            break
    if has_rule and not solutions:
        raise InputError(
            "The search found no clusters that satisfy min_cluster_size and the constraints: lower "
            "min_cluster_size, allow another k, or remove some constraints."
        )
    if not solutions:
        counts = request.k or [2]
        expected = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else str(counts[0])
        raise InputError(
            f"The search found no partition with {expected}{'' if request.k else ' or more'} "
            "clusters: allow another k or other algorithms, or give more rows or time."
        )
    return solutions


def fit_solution(candidate: Candidate, sample: SearchSample, context: Context) -> Solution | None:
    """Fit the prediction rule of ``candidate``; return None if no rule reproduces its clusters."""
    state = {name: np.asarray(array) for name, array in candidate.view_state.items()}
    view = FittedView(candidate.view, state, context.components.views[candidate.view])
    assigner = fit_assigner(candidate.partition, sample.features, view, sample.outlier_bounds)
    if assigner is None:
        return None
    if algorithm := context.components.algorithms.get(candidate.algorithm):
        rule = fit_plugin_rule(algorithm, candidate.partition, candidate.params, context.seed)
        assigner = replace(assigner, plugin_rule=rule)
    return Solution(candidate, assigner)


def get_solution(solutions: Sequence[Solution], alternative: int) -> Solution:
    """Return ``solutions[alternative]``, or raise ``InputError`` if there are too few."""
    if alternative >= len(solutions):
        raise InputError(
            f"There is no alternative {alternative}, as only {len(solutions) - 1} other solutions "
            "differ substantially: choose a lower number, or set k."
        )
    return solutions[alternative]
