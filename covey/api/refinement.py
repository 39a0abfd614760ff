"""The methods of ``AutoCluster`` that refine a fit with the user's answers."""

from typing import Any, Self

from covey._utils.validation import check_integer
from covey.api.options import refit_with_answers
from covey.errors import InputError
from covey.geometry.arrays import IntArray
from covey.orchestrator.online.guidance.inputs import (
    MAX_QUESTIONS,
    Interview,
    Oracle,
    encode_answer,
)
from covey.plugins import Guidance

Answer = tuple[int, int, bool | None]

_ANSWERS = {1: True, 0: False, -1: None}


class RefinementMixin:
    """``refine``, for an estimator that holds the result of its fit."""

    answers_: list[Answer]

    def refine(self, oracle: Oracle, n_queries: int = 25) -> Self:
        """Ask whether pairs of rows belong together, and refit with all answers so far.

        Each question is the pair on which the plausible clusterings disagree most. Some answers may
        be wrong. ``fit(table, answers=model.answers_)`` repeats the result without asking.

        Parameters
        ----------
        oracle : callable
            ``oracle(i, j)`` receives two row positions, and returns True (same cluster), False or
            None (unknown). It may raise ``StopIteration`` to end the questions. After any other
            exception the model is unchanged, and ``answers_`` keeps the answers for the next call.
        n_queries : int
            The maximum number of questions.

        Returns
        -------
        self
        """
        estimator: Any = self
        result = estimator._get_summary().fit_result
        check_integer("n_queries", n_queries, 0, MAX_QUESTIONS)
        if result.model.assigner.edits:
            raise InputError("refine would undo merge and split: fit again, refine, and then edit.")
        if not callable(oracle):
            raise InputError(f"oracle is {oracle!r}; give a function of two row positions.")

        def record_answer(first: int, second: int) -> bool | None:
            answer = _ANSWERS[encode_answer(oracle(first, second))]
            self.answers_ = [*self.answers_, (first, second, answer)]
            return answer

        interview = Interview(record_answer, n_queries)
        return estimator._set_fit_result(
            refit_with_answers(result, estimator, self.answers_, interview)
        )


def decode_answers(answers: IntArray) -> list[Answer]:
    """Convert ``Guidance.answers`` to the list ``answers_``."""
    return [(first, second, _ANSWERS[code]) for first, second, code in answers.tolist()]


def list_row_guidance(guidance: Guidance) -> list[str]:
    """Return the names of the parameters of ``fit`` that ``guidance`` has values for."""
    names = [
        name for name in ("must_link", "cannot_link", "answers") if len(getattr(guidance, name))
    ]
    return ["known_labels"] * (guidance.known_labels is not None) + names
