"""Two Bayesian models of the user's classes, given known labels, constraints and noisy answers.

In the *exact* model, the classes are the clusters of one candidate. In the *mixture* model, each
cluster of a hypothesis has its own Dirichlet distribution over the classes, which allows merged and
impure clusters. The ratio of their evidences decides whether new candidates are needed.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.special import betaln, expit

from covey.geometry.arrays import BoolArray, FloatArray, IntArray
from covey.orchestrator.online.guidance.hypotheses import (
    MAX_CANDIDATES,
    Hypotheses,
    build_hypotheses,
)
from covey.plugins import Candidate, Features, Guidance
from covey.plugins.guidance import UNKNOWN, find_positions

_BEAM_WIDTH = 12
# Per variant of the mixture model: the Dirichlet concentration, the probability that a cluster
# without guided rows is a new class, and the prior.
_CONCENTRATIONS = np.array([0.03, 0.3, 2.0, 8.0])
_NOVELTIES = np.array([0.93, 0.0, 0.0, 0.0])
_VARIANT_PRIORS = np.array([0.15, 0.25, 0.4, 0.2])
# The Beta priors of the rates of wrong answers, and of disagreements with an exact candidate.
_WRONG_ANSWER_PRIOR, _DISAGREEMENT_PRIOR = (1.2, 12.0), (1.0, 9.0)
# The log-probability of a violated constraint. It is finite because the beam can reach a dead end.
_VIOLATION_LOG_PROBABILITY = -40.0
# The prior log-odds of the exact model are linear in the best score, and within the model a
# candidate's prior is a power of its score.
_EXACT_SLOPE, _EXACT_MIDPOINT, _EXACT_EXPONENT = 10.0, 0.45, 4.0
# The concentration of the Chinese restaurant process, and the extra cost in log-probability of a
# constraint that an exact candidate violates.
_NEW_CLASS, _VIOLATION_PENALTY = 0.7, 2.0
_MAX_OBSERVED_PAIRS, _MAX_NEW_CLASSES = 300, 40


class ClassPosterior:
    """The posterior of both models, updated one observation at a time.

    The mixture model keeps a beam of the most probable class assignments of the observed rows.

    Attributes
    ----------
    rows : list of int
        The observed rows.
    classes : ndarray of shape (beam_width, len(rows))
        Their class indices in each assignment, the most probable assignment first.
    """

    def __init__(self, hypotheses: Hypotheses, max_class_count: int) -> None:
        self.hypotheses, self._max_class_count = hypotheses, max_class_count
        self.rows: list[int] = []
        self.classes: IntArray = np.zeros((1, 0), dtype=np.int64)
        self._positions: dict[int, int] = {}
        # The joint log-probability by assignment, variant and hypothesis, normalized.
        self._log_joint = (np.log(_VARIANT_PRIORS)[:, None] + hypotheses.log_priors)[None]
        self._log_evidence = 0.0
        self._wrong_counts, self._answer_count = np.zeros(1), 0
        self._observation_count = 0
        # Per candidate: all contradicted observations, and the certain ones among them.
        self._disagreements, self._violations = np.zeros((2, len(hypotheses.scores)))

    def observe_labels(self, rows: IntArray, labels: IntArray) -> None:
        """Observe the known ``labels`` of ``rows``. This must precede all other observations."""
        classes: dict[int, int] = defaultdict(lambda: len(classes))
        for row, label in zip(rows.tolist(), labels.tolist(), strict=True):
            self._add_row(row, classes[label])
            self._prune_beam()
        for index, clusters in enumerate(
            self.hypotheses.labelings[: len(self._disagreements), rows]
        ):
            counts = np.zeros((clusters.max() + 1, len(classes)))
            np.add.at(counts, (clusters, self.classes[0]), 1)
            matches = counts[linear_sum_assignment(counts, maximize=True)].sum()
            self._violations[index] += len(rows) - matches
        self._disagreements += self._violations
        self._observation_count += len(rows)

    def observe_pair(self, first: int, second: int, is_same: bool, is_certain: bool) -> None:
        """Observe whether two rows have the same class; unless ``is_certain``, it may be wrong."""
        for row in (first, second):
            if row not in self._positions:
                self._add_row(row)
        left, right = self.classes[:, [self._positions[first], self._positions[second]]].T
        is_wrong = (left == right) != is_same
        if is_certain:
            log_likelihoods = is_wrong * _VIOLATION_LOG_PROBABILITY
        else:
            wrong, right_prior = _WRONG_ANSWER_PRIOR
            rates = (self._wrong_counts + wrong) / (self._answer_count + wrong + right_prior)
            log_likelihoods = np.log(np.where(is_wrong, rates, 1 - rates))
            self._wrong_counts = self._wrong_counts + is_wrong
            self._answer_count += 1
        self._log_joint = self._log_joint + log_likelihoods[:, None, None]
        self._prune_beam()
        candidates = self.hypotheses.labelings[: len(self._disagreements)]
        is_violated = (candidates[:, first] == candidates[:, second]) != is_same
        self._disagreements += is_violated
        self._violations += is_violated * is_certain
        self._observation_count += 1

    @property
    def beam_probabilities(self) -> FloatArray:
        return np.exp(self._log_joint).sum(axis=(1, 2))

    def find_trusted_answers(self, answers: IntArray) -> BoolArray:
        """Return the mask of the definite ``answers`` that agree with the best assignment."""
        first, second = find_positions(answers[:, :2], np.array(self.rows)).T
        classes = np.append(self.classes[0], -1)
        return (classes[first] == classes[second]) == answers[:, 2]

    def compute_exact_priors(self) -> FloatArray:
        """Return the prior probability of each candidate, given the exact model."""
        priors = (self.hypotheses.scores + 0.01) ** _EXACT_EXPONENT
        return priors / priors.sum()

    def compute_exact_posterior(self) -> tuple[float, FloatArray]:
        """Return the probability of the exact model, and that of each candidate given the model."""
        scores, (wrong, right) = self.hypotheses.scores, _DISAGREEMENT_PRIOR
        agreements = self._observation_count - self._disagreements
        log_likelihoods = betaln(wrong + self._disagreements, right + agreements)
        log_likelihoods -= _VIOLATION_PENALTY * self._violations
        log_joint = np.log(self.compute_exact_priors()) + log_likelihoods - betaln(wrong, right)
        log_evidence = _compute_log_sum(log_joint)
        prior_log_odds = _EXACT_SLOPE * (scores.max() - _EXACT_MIDPOINT)
        probability = float(expit(prior_log_odds + log_evidence - self._log_evidence))
        return probability, np.exp(log_joint - log_evidence)

    def compute_hypothesis_weights(self, exponent: float) -> FloatArray:
        """Return the tempered posterior by variant and hypothesis, given the best assignment."""
        log_priors = np.log(_VARIANT_PRIORS)[:, None] + self.hypotheses.log_priors
        log_weights = log_priors + exponent * (self._log_joint[0] - log_priors)
        return np.exp(log_weights - _compute_log_sum(log_weights))

    def predict_classes(
        self, rows: IntArray | slice, exponent: float, max_count: int
    ) -> tuple[FloatArray, FloatArray]:
        """Return the mean and variance of each class's probability, of shape (n_rows, n_classes).

        They are taken over the ``max_count`` most probable hypotheses, given the best assignment.
        """
        weights, classes = self.compute_hypothesis_weights(exponent), self.classes[0]
        base = self._compute_base_probabilities(self.classes[:1])[0]
        selected = np.argsort(-weights.sum(axis=0), kind="stable")[:max_count]
        weights /= weights[:, selected].sum()
        moments = np.zeros((2, self.hypotheses.labelings[0, rows].size, len(base)))
        for index in selected:
            labels = self.hypotheses.labelings[index]
            counts = np.zeros((labels.max() + 1, len(base)))
            np.add.at(counts, (labels[self.rows], classes), 1)
            means = _compute_predictive(counts[None], base[None], [len(base) - 1])[0]
            totals = counts.sum(axis=1)[:, None] + _CONCENTRATIONS[:, None, None]
            squares = means**2 + means * (1 - means) / (totals + 1)
            moments += (np.stack([means, squares]).transpose(0, 2, 3, 1) @ weights[:, index])[
                :, labels[rows]
            ]
        return moments[0, :, :-1], (moments[1] - moments[0] ** 2)[:, :-1]

    def _compute_base_probabilities(self, classes: IntArray) -> FloatArray:
        """Return the Chinese restaurant probabilities of the existing classes and of a new one."""
        counts = (classes[:, :, None] == np.arange(classes.max(initial=-1) + 2)).sum(axis=1)
        class_counts = (counts > 0).sum(axis=1)
        masses = np.where(counts > 0, counts + 2.0, 0.0)
        new_masses = np.where(class_counts < 2, 3.0, _NEW_CLASS * np.maximum(class_counts - 2, 1))
        masses[np.arange(len(classes)), class_counts] = new_masses
        return masses / masses.sum(axis=1, keepdims=True)

    def _add_row(self, row: int, known_class: int | None = None) -> None:
        """Extend each assignment with each possible class of ``row``."""
        base = self._compute_base_probabilities(self.classes)
        labelings, new_classes = self.hypotheses.labelings, self.classes.max(axis=1, initial=-1) + 1
        is_same = (labelings[:, self.rows] == labelings[:, [row]]).astype(np.float32)
        counts = is_same @ (self.classes[:, :, None] == np.arange(base.shape[1])).astype(np.float32)
        predictive = _compute_predictive(counts, base, new_classes)
        beams, classes = np.nonzero(base)
        is_allowed = (
            classes < self._max_class_count if known_class is None else classes == known_class
        )
        beams, classes = beams[is_allowed], classes[is_allowed]
        log_joint = self._log_joint[beams] + np.log(predictive[beams, :, :, classes])
        self._positions[row] = len(self.rows)
        self.rows.append(row)
        self.classes = np.column_stack([self.classes[beams], classes])
        self._log_joint, self._wrong_counts = log_joint, self._wrong_counts[beams]

    def _prune_beam(self) -> None:
        maxima = self._log_joint.max(axis=(1, 2))
        totals = maxima + np.log(np.exp(self._log_joint - maxima[:, None, None]).sum(axis=(1, 2)))
        kept = np.argsort(-totals, kind="stable")[:_BEAM_WIDTH]
        self._log_evidence += _compute_log_sum(totals)
        self._log_joint = self._log_joint[kept] - _compute_log_sum(totals[kept])
        self.classes, self._wrong_counts = self.classes[kept], self._wrong_counts[kept]


def fit_posterior(
    candidates: Sequence[Candidate],
    features: Features,
    guidance: Guidance,
    labelled_rows: IntArray,
    max_class_count: int,
) -> ClassPosterior:
    """Observe the labels of ``labelled_rows``, the constraints and then the answers."""
    candidates, labels = candidates[:MAX_CANDIDATES], guidance.known_labels
    scores = np.array([candidate.score for candidate in candidates])
    hypotheses = build_hypotheses([c.partition.labels for c in candidates], scores, features)
    class_count = 0 if labels is None else len(np.unique(labels[labelled_rows]))
    posterior = ClassPosterior(hypotheses, min(max_class_count, class_count + _MAX_NEW_CLASSES))
    if labels is not None and class_count:
        posterior.observe_labels(labelled_rows, labels[labelled_rows])
    for first, second, is_same in _order_constraints(guidance)[:_MAX_OBSERVED_PAIRS]:
        posterior.observe_pair(first, second, is_same, is_certain=True)
    for first, second, answer in guidance.answers.tolist():
        if answer != UNKNOWN:
            posterior.observe_pair(first, second, bool(answer), is_certain=False)
    return posterior


def _order_constraints(guidance: Guidance) -> list[tuple[int, int, bool]]:
    """Order the pairs so that each follows those with which it shares rows, as a beam needs."""
    pairs = np.sort(np.vstack([guidance.must_link, guidance.cannot_link]), axis=1)
    is_same = np.arange(len(pairs)) < len(guidance.must_link)
    graph = sparse.csr_array((np.ones(len(pairs)), tuple(pairs.T)), (pairs.max(initial=0) + 1,) * 2)
    ranks = np.argsort(reverse_cuthill_mckee(graph)[::-1])[pairs]
    order = np.lexsort((ranks.min(axis=1), ~is_same, ranks.max(axis=1)))
    return [(int(pairs[i, 0]), int(pairs[i, 1]), bool(is_same[i])) for i in order]


def _compute_predictive(
    counts: FloatArray, base: FloatArray, new_classes: IntArray | list[int]
) -> FloatArray:
    """Convert class ``counts`` (beam, cluster, class) to probabilities, with a variant axis."""
    totals, concentrations = counts.sum(axis=2)[:, None], _CONCENTRATIONS[:, None]
    novelties = (totals == 0) * _NOVELTIES[:, None]
    predictive = counts[:, None] + concentrations[:, :, None] * base[:, None, None]
    predictive *= ((1 - novelties) / (totals + concentrations))[..., None]
    predictive[np.arange(len(base)), :, :, new_classes] += novelties
    return predictive


def _compute_log_sum(values: FloatArray) -> float:
    return float(values.max() + np.log(np.exp(values - values.max()).sum()))
