"""Selection of the pair of rows whose answer is most informative."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from covey.geometry.arrays import FloatArray, IntArray
from covey.orchestrator.online.guidance.inputs import Interview, encode_answer
from covey.orchestrator.online.guidance.posterior import ClassPosterior
from covey.plugins.guidance import UNKNOWN, Guidance

_PROBE_ROWS, _HYPOTHESIS_COUNT, _EXPONENT = 300, 30, 0.6
# The utility of settling the class of an observed row, relative to that of observing another.
# It doubles for a confident ranker, whose result a wrong answer could only spoil.
_FOLLOW_UP_WEIGHT = 0.6
# The limit of the relative utility of separating candidates. Above it, merges would go unnoticed.
_MAX_CANDIDATE_WEIGHT = 0.5


class Question(NamedTuple):
    """Two rows, and the variance of the probability that they have the same class."""

    utility: float
    first: int
    second: int


def ask_questions(
    posterior: ClassPosterior,
    interview: Interview,
    guidance: Guidance,
    row_indices: IntArray,
    seed: int,
) -> IntArray:
    """Ask questions and update ``posterior``; return ``guidance.answers`` with the new ones.

    ``row_indices`` has the position in the table of each searched row.
    """
    answers, sampled = guidance.answers, guidance.take_rows(row_indices).answers
    # With sample weights a row may be searched twice, but its answers refer to the first copy.
    eligible_rows = np.sort(np.unique(row_indices, return_index=True)[1])
    for _ in range(interview.question_count):
        if (pair := select_question(posterior, sampled, eligible_rows, seed)) is None:
            break
        first, second = row_indices[list(pair)].tolist()
        try:
            answer = encode_answer(interview.oracle(first, second))
        except StopIteration:
            break
        answers = np.vstack([answers, [first, second, answer]])
        sampled = np.vstack([sampled, [*pair, answer]])
        if answer != UNKNOWN:
            posterior.observe_pair(*pair, bool(answer), is_certain=False)
    return answers


def select_question(
    posterior: ClassPosterior, answers: IntArray, eligible_rows: IntArray, seed: int
) -> tuple[int, int] | None:
    """Return the pair on which the posterior is most divided, or None if all were asked.

    ``answers`` has the earlier questions, which are not repeated. New rows are drawn from
    ``eligible_rows``, except for those of a pair that was answered with "unknown".
    """
    rng = np.random.default_rng([seed, len(answers)])
    asked = {frozenset(pair) for pair in answers[:, :2].tolist()}
    skipped = np.setdiff1d(answers[answers[:, 2] == UNKNOWN, :2], posterior.rows)
    rows = np.setdiff1d(eligible_rows, skipped)
    rows = rng.permutation(rows if len(rows) > 1 else eligible_rows)[:_PROBE_ROWS]

    def is_new(first: int, second: int) -> bool:
        return first != second and frozenset((first, second)) not in asked

    exact_probability, weights = posterior.compute_exact_posterior()
    questions = _list_candidate_questions(posterior, weights, rows, rng)
    if posterior.rows:
        scale = exact_probability / max(1 - exact_probability, 1e-6)
        questions = [
            q._replace(utility=q.utility * min(scale, _MAX_CANDIDATE_WEIGHT)) for q in questions
        ]
        questions += _list_class_questions(posterior, np.setdiff1d(rows, posterior.rows), is_new)
    best = max((q for q in questions if is_new(q.first, q.second)), default=None)
    return best and (best.first, best.second)


def _list_candidate_questions(
    posterior: ClassPosterior, weights: FloatArray, rows: IntArray, rng: np.random.Generator
) -> list[Question]:
    """List the pairs that split the weighted candidates most evenly."""
    # Tempering keeps questions useful after one candidate has taken nearly all the weight.
    selected = np.argsort(-weights, kind="stable")[:_HYPOTHESIS_COUNT]
    weights = np.sqrt(weights[selected]) / np.sqrt(weights[selected]).sum()
    # An observed row is preferred as the partner, because the answer then also extends its class.
    partners = np.concatenate([rng.permutation(posterior.rows)[:40], rows[:20]]).astype(np.int64)
    labelings = posterior.hypotheses.labelings[selected]
    is_same = labelings[:, rows, None] == labelings[:, None, partners]
    probabilities = np.tensordot(weights, is_same, 1)
    utilities = (
        probabilities * (1 - probabilities) * np.where(np.isin(partners, posterior.rows), 1, 0.7)
    )
    return [
        Question(utilities[index, column], int(rows[index]), int(partners[column]))
        for column in range(len(partners))
        for index in np.argsort(-utilities[:, column], kind="stable")[:3]
    ]


def _list_class_questions(
    posterior: ClassPosterior, new_rows: IntArray, is_new: Callable[[int, int], bool]
) -> list[Question]:
    """List questions that compare a row with a typical and certain member of a class."""
    observed, classes = np.array(posterior.rows), posterior.classes[0]
    means, variances = posterior.predict_classes(
        np.concatenate([observed, new_rows]), _EXPONENT, _HYPOTHESIS_COUNT
    )
    questions = []
    follow_up_weight = _FOLLOW_UP_WEIGHT * (1 + posterior.hypotheses.scores.max() ** 2)
    for label in range(classes.max() + 1):
        members = np.flatnonzero(classes == label)
        is_same = posterior.classes[:, members, None] == posterior.classes[:, None]
        together = np.tensordot(posterior.beam_probabilities, is_same, 1)
        order = np.argsort(-together[:, members].mean(axis=1) - 0.1 * means[members, label])
        # An observed row is compared with the first member that it was not compared with yet.
        uncertainties = together[order[0]] * (1 - together[order[0]])
        for index in np.argsort(-uncertainties, kind="stable")[:3]:
            row = int(observed[index])
            for rank in [i for i in order if is_new(row, int(observed[members[i]]))][:1]:
                utility = follow_up_weight * together[rank, index] * (1 - together[rank, index])
                questions.append(Question(utility, row, int(observed[members[rank]])))
        if len(new_rows):
            utilities = variances[len(observed) :, label]
            row, partner = int(new_rows[utilities.argmax()]), int(observed[members[order[0]]])
            questions.append(Question(utilities.max(), row, partner))
    return questions
