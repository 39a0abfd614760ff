"""The contract of hyperparameter optimizers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

from covey.plugins.spaces import Params, Space


class Trial(NamedTuple):
    """An evaluated configuration.

    Attributes
    ----------
    params : dict
        The configuration.
    score : float
        The objective value; higher is better. It is -inf if there was no valid partition.
    """

    params: Params
    score: float


@dataclass(frozen=True)
class Problem:
    """The input of an optimizer.

    Attributes
    ----------
    space : mapping of str to Int, Float or Choice
        The search space.
    budget : int
        The number of distinct configurations to evaluate after the warm starts.
    seed : int
        The random seed.
    trials : sequence of Trial
        The trials so far, beginning with the warm starts. covey appends to it during the search.
    """

    space: Space
    budget: int
    seed: int
    trials: Sequence[Trial]


@dataclass(frozen=True)
class Optimizer:
    """A hyperparameter optimizer.

    Parameters
    ----------
    name : str
        The unique name of the optimizer.
    propose : callable
        ``propose(problem)`` yields configurations of ``problem.space``. When the generator resumes,
        the first new entry of ``problem.trials`` is the result of its last proposal.
    description : str, optional
        One line for ``covey plugins``.

    Notes
    -----
    Proposals are clipped to the space, and duplicates do not count towards the budget. If the
    optimizer is exhausted or keeps proposing duplicates, covey evaluates random untried
    configurations and appends them to ``problem.trials``.
    """

    name: str
    propose: Callable[[Problem], Iterable[Params]]
    _: KW_ONLY
    description: str = ""
