"""The comparison of third-party candidates with the winner of the built-in ones.

The ranker's scores are relative, so adding any candidate to a pool can reorder the others. The
built-in pool is therefore ranked alone, and its order is final. Each third-party component then
challenges the winner separately, so a component that loses has no effect on the result.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from covey.geometry.arrays import FloatArray
from covey.orchestrator.online.portfolio.candidates import generate_view_candidates
from covey.orchestrator.online.portfolio.selection import select_algorithms, select_views
from covey.orchestrator.online.trust import get_trusted_partition, is_trusted_view
from covey.orchestrator.online.tuning import make_objective
from covey.plugins import Arrays, Candidate, Context, Outcome, Partition, Request, Workspace
from covey.plugins.boundary import fit_view
from covey.plugins.timeouts import apply_view_timeout
from covey.ranking.ranker import rank_partitions

FittedViews = Sequence[tuple[Workspace, Arrays]]

_FINALIST_COUNT = 3
# A smaller lead in the ranker's score comes from moving a few rows of the same solution.
_MIN_RANKER_MARGIN = 0.01


def generate_challengers(
    views: FittedViews, request: Request, context: Context
) -> Iterator[list[Candidate]]:
    """Yield the candidates of each third-party algorithm and view, given the base ``views``."""
    algorithms, monitor = select_algorithms(request, context), request.monitor

    def generate_batch(fitted_views: FittedViews, names: list[str]) -> list[Candidate]:
        batch: list[Candidate] = []
        for fitted_view in fitted_views:
            if not monitor.should_stop():
                is_first = fitted_view is views[0]
                batch += generate_view_candidates(*fitted_view, request, context, names, is_first)
        return batch

    for name in algorithms.challengers:
        yield generate_batch(views, [name])
    for name in select_views(request, context).challengers:
        view = apply_view_timeout(context.components.views[name], request)
        if not monitor.should_stop() and (fitted_view := fit_view(view, views[0][0].features)):
            for names in [algorithms.base, *([name] for name in algorithms.challengers)]:
                yield generate_batch([fitted_view], names)


def challenge_winner(
    outcome: Outcome,
    pool: Sequence[Candidate],
    batches: Sequence[list[Candidate]],
    request: Request,
    context: Context,
) -> Outcome:
    """Put the best candidate of ``batches`` first if it outscores the winner of ``outcome``.

    Parameters
    ----------
    outcome : Outcome
        The result of ranking ``pool``, with at least one candidate.
    pool : sequence of Candidate
        The base candidates.
    batches : sequence of list of Candidate
        The result of ``generate_challengers``.
    request, context
        The search options, and the components.

    Returns
    -------
    Outcome
        The other third-party candidates are its ``challengers``.
    """
    winner, uses_ranker = outcome.candidates[0], request.objective in (None, "ranker")
    others = [candidate for candidate in pool if candidate.partition is not winner.partition]
    references = [get_trusted_partition(c.partition, context) for c in (winner, *others)]

    def compute_margins(partitions: list[Partition], algorithm: str) -> FloatArray:
        """Return the lead of each of ``partitions`` over the winner."""
        if uses_ranker:
            scores = rank_partitions([*references, *partitions], context).scores
            return scores[len(references) :] - scores[0] - _MIN_RANKER_MARGIN
        objective = make_objective(request.objective or "", references[0].workspace, context)
        scores = np.array([objective(partition, algorithm) for partition in partitions])
        return np.nan_to_num(scores - winner.score, nan=-np.inf)

    known_keys = {candidate.partition.key for candidate in outcome.candidates}
    hosts = list(dict.fromkeys(p.workspace for p in (references[0], *references[1:2])))
    scored: list[tuple[float, Candidate]] = []
    for batch in batches:
        if batch := [c for c in batch if c.partition.key not in known_keys]:
            scored += _score_batch(batch, hosts, compute_margins, context)
    scored.sort(key=lambda item: -item[0])
    ranked = [replace(candidate, score=winner.score + margin) for margin, candidate in scored]
    promoted_count = int(bool(scored) and scored[0][0] > 0)
    candidates = [*ranked[:promoted_count], *outcome.candidates]
    return replace(outcome, candidates=candidates, challengers=ranked[promoted_count:])


def _score_batch(
    batch: list[Candidate],
    hosts: list[Workspace],
    compute_margins: Callable[[list[Partition], str], FloatArray],
    context: Context,
) -> list[tuple[float, Candidate]]:
    """Return each distinct candidate with its margin. Only a finalist's margin can be positive.

    The batch is screened jointly, and the finalists are then scored one at a time, so that similar
    candidates cannot vote for each other. A third-party view is replaced by each of ``hosts``.
    """
    placements = [[candidate.partition for candidate in batch]]
    if not is_trusted_view(batch[0].view, context):
        placements = [[Partition(host, p.labels) for p in placements[0]] for host in hosts]
    screened = [
        item
        for partitions in placements
        for item in zip(
            compute_margins(partitions, batch[0].algorithm), partitions, batch, strict=True
        )
    ]
    results: dict[bytes, tuple[float, Candidate]] = {}
    for margin, partition, candidate in sorted(screened, key=lambda item: -item[0]):
        if partition.key not in results:
            is_finalist = len(results) < _FINALIST_COUNT
            margin = (
                compute_margins([partition], candidate.algorithm)[0]
                if is_finalist
                else min(margin, 0)
            )
            results[partition.key] = float(margin), candidate
    return list(results.values())
