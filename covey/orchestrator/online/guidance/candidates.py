"""The candidate that the observed rows create, and the reranking of the strategy's candidates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import pdist, squareform

from covey.geometry import Partition
from covey.geometry.arrays import FloatArray, IntArray
from covey.orchestrator.online.guidance.column_weights import rescale_candidate
from covey.orchestrator.online.guidance.posterior import ClassPosterior
from covey.orchestrator.online.guidance.propagation import (
    compute_relevance,
    maximize_expected_ari,
    propagate_classes,
)
from covey.plugins import Candidate

GUIDED_ALGORITHM = "guided"
# The views in which classes are propagated, by preference.
_KERNEL_VIEWS = ("ranks", "log", "standard")
_MIN_CLASS_SIZE, _PROBE_ROWS, _NEIGHBOUR_COUNT, _VIEW_COUNT = 3, 400, 7, 3
# A cluster without observed rows is a new class if its rows are apart from the observed ones with
# this probability, and if the best candidate has this score.
_MIN_NOVELTY, _MIN_NOVELTY_SCORE = 0.6, 0.3


def rank_by_posterior(
    candidates: Sequence[Candidate],
    base: Candidate,
    posterior: ClassPosterior,
    constrained_rows: IntArray,
    cluster_counts: range,
) -> list[Candidate]:
    """Add the propagated classes, and score each candidate by its posterior probability.

    The view of ``base`` is considered in addition to those of ``candidates``.
    """
    exact_probability, weights = posterior.compute_exact_posterior()
    scores = exact_probability * np.pad(weights, (0, len(candidates) - len(weights)))
    ranked = [replace(c, score=float(score)) for c, score in zip(candidates, scores, strict=True)]
    ranked = [ranked[index] for index in np.argsort(-scores, kind="stable")]
    by_view = {candidate.view: candidate for candidate in [base, *reversed(ranked)]}
    base = next((by_view[name] for name in _KERNEL_VIEWS if name in by_view), base)
    labels = _label_rows(posterior, base.partition.X, constrained_rows)
    labels = _add_new_classes(labels, posterior, cluster_counts)
    if len(np.unique(labels)) not in cluster_counts:
        return ranked
    guided = _select_views(list(by_view.values()), labels)
    guided = [replace(candidate, score=1 - exact_probability) for candidate in guided]
    if exact_probability > 0.5:
        # The exact model is more probable, however its probability is spread over the candidates.
        ranked[0] = replace(ranked[0], score=exact_probability)
    return sorted([*guided, *ranked], key=lambda candidate: -candidate.score)


def _label_rows(posterior: ClassPosterior, X: FloatArray, constrained_rows: IntArray) -> IntArray:
    """Propagate the classes, dropping the tiny ones that no constraint requires."""
    probabilities = propagate_classes(posterior, X)
    labels = maximize_expected_ari(probabilities)
    labels[posterior.rows] = classes = posterior.classes[0]
    is_kept = np.bincount(labels, minlength=probabilities.shape[1]) >= _MIN_CLASS_SIZE
    is_kept[classes[np.isin(posterior.rows, constrained_rows)]] = True
    return np.where(is_kept[labels], labels, (probabilities * is_kept).argmax(axis=1))


def _add_new_classes(labels: IntArray, posterior: ClassPosterior, counts: range) -> IntArray:
    """Separate the leader's clusters that no observed row explains, or as many as ``k`` needs."""
    priors, labelings = posterior.compute_exact_priors(), posterior.hypotheses.labelings
    novelties = np.zeros(len(labels))
    for index in np.argsort(-priors, kind="stable")[:40]:
        novelties += priors[index] * ~np.isin(labelings[index], labelings[index, posterior.rows])
    leader, labels = labelings[priors.argmax()], labels.copy()
    observed_counts = np.bincount(leader[posterior.rows], minlength=leader.max() + 1)
    novelties = np.bincount(leader, novelties) / np.bincount(leader)
    is_novel = (novelties > _MIN_NOVELTY) & (observed_counts == 0)
    is_novel &= posterior.hypotheses.scores.max() >= _MIN_NOVELTY_SCORE
    is_free = ~np.isin(np.arange(len(labels)), posterior.rows)
    for cluster in np.lexsort((-novelties, observed_counts)):
        if len(np.unique(labels)) < (counts[-1] if is_novel[cluster] else counts[0]):
            labels[(leader == cluster) & is_free] = labels.max() + 1
    return labels


def _select_views(bases: Sequence[Candidate], labels: IntArray) -> list[Candidate]:
    """Return ``labels`` in the views, with or without learned weights, that separate them best."""
    rows = np.arange(len(labels))[:: -(-len(labels) // _PROBE_ROWS)]
    is_same, options = labels[rows, None] == labels[rows], []
    for base in bases:
        X = base.partition.X
        stds = np.maximum(X.std(axis=0), 0.3 * X.std(axis=0).max() + 1e-300)
        relevance = compute_relevance(X, labels)
        for scales in (None, np.sqrt(relevance) / stds, relevance / stds):
            distances = squareform(pdist(X[rows] if scales is None else X[rows] * scales))
            count = min(_NEIGHBOUR_COUNT, len(rows) - 1)
            neighbours = np.argpartition(distances, count, axis=1)[:, : count + 1]
            options.append((-np.take_along_axis(is_same, neighbours, 1).mean(), base, scales))
    results = []
    for _, base, scales in sorted(options, key=lambda option: option[0])[:_VIEW_COUNT]:
        partition = Partition(base.partition.workspace, labels)
        candidate = Candidate(partition, base.view_state, GUIDED_ALGORITHM, {})
        results.append(
            candidate if scales is None else rescale_candidate(candidate, scales, labels)
        )
    return results
