"""Selection of the coarser and finer partitions that are nested with a solution."""

import numpy as np

from covey.geometry import Partition
from covey.geometry.agreement import compute_pairwise_ari
from covey.orchestrator.online.search import SearchResult
from covey.plugins import Candidate
from covey.ranking.ranker import DUPLICATE_ARI_THRESHOLD
from covey.ranking.verdict import Assessment

_LEVELS_PER_SIDE, _MIN_CONTAINMENT, _MIN_COUNT_RATIO = 2, 0.88, 1.3
# A finer level must be at least this likely to be exact, relative to the solution. Otherwise it
# cuts through clusters. A coarser level only merges clusters, so it needs no such test.
_MIN_RELATIVE_EXACTNESS = 0.3


def find_nested_candidates(result: SearchResult, best: Candidate) -> list[Candidate]:
    """Return the best nested candidates on each side of ``best``, by ascending cluster count."""
    return _follow_levels(result, best, False)[::-1] + _follow_levels(result, best, True)


def is_good_level(
    level: Candidate, assessment: Assessment, best: Candidate, best_assessment: Assessment
) -> bool:
    """Return whether the clusters of ``level`` are real and split no real cluster."""
    if "none" in (assessment.verdict.level, best_assessment.verdict.level):
        return False
    min_exactness = _MIN_RELATIVE_EXACTNESS * best_assessment.exactness
    return level.partition.k < best.partition.k or assessment.exactness >= min_exactness


def _follow_levels(result: SearchResult, level: Candidate, is_finer: bool) -> list[Candidate]:
    levels: list[Candidate] = []
    nested = list(result.outcome.candidates)
    while len(levels) < _LEVELS_PER_SIDE:
        pairs = [(c.partition, level.partition)[:: 1 if is_finer else -1] for c in nested]
        nested = [c for c, pair in zip(nested, pairs, strict=True) if _is_refinement(*pair)]
        if nested:
            ari = compute_pairwise_ari(
                [c.partition.labels for c in nested], [level.partition.labels]
            )
            nested = [nested[index] for index in np.flatnonzero(ari <= DUPLICATE_ARI_THRESHOLD)]
        if not nested:
            break
        levels.append(level := nested[int(result.rescore_candidates(nested).argmax())])
    return levels


def _is_refinement(fine: Partition, coarse: Partition) -> bool:
    """Return whether nearly every row's cluster in ``fine`` lies within one of ``coarse``."""
    if fine.k < _MIN_COUNT_RATIO * coarse.k:
        return False
    counts = np.bincount(fine.labels * coarse.k + coarse.labels, minlength=fine.k * coarse.k)
    return counts.reshape(fine.k, -1).max(axis=1).sum() >= _MIN_CONTAINMENT * len(fine.labels)
