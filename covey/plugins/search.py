"""The input and output of a search strategy."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from covey.geometry import Partition
from covey.plugins.bundle import Arrays
from covey.plugins.guidance import Guidance
from covey.plugins.spaces import Params, Space

PRESETS = ("fast", "default", "best")


class Progress(NamedTuple):
    """A progress report: ``done`` of the ``total`` steps of ``stage`` are complete."""

    stage: str
    done: int
    total: int


class Monitor:
    """The deadline and the progress callback of one search.

    Parameters
    ----------
    time_limit : float, optional
        The number of seconds from now until the deadline.
    callback : callable, optional
        ``callback(progress)`` receives each ``Progress``, and returns True to stop the search.

    Attributes
    ----------
    stopped_early : bool
        Whether the deadline or the callback has stopped the search.
    algorithm_budgets : dict of str to float
        The remaining seconds of each algorithm that has run with a timeout.
    callback_error : Exception or None
        The exception that ``callback`` raised, which must not be attributed to the strategy.
    """

    def __init__(
        self,
        time_limit: float | None = None,
        callback: Callable[[Progress], bool | None] | None = None,
    ) -> None:
        self._deadline = math.inf if time_limit is None else time.monotonic() + time_limit
        self._callback = callback
        self.stopped_early = False
        self.algorithm_budgets: dict[str, float] = {}
        self.callback_error: Exception | None = None

    @property
    def seconds_left(self) -> float:
        """The time until the deadline: negative after it, and infinite without a time limit."""
        return self._deadline - time.monotonic()

    def report(self, stage: str, done: int, total: int) -> None:
        """Pass a progress report to the callback.

        Parameters
        ----------
        stage : str
            The name of the current stage, as it is shown to the user.
        done, total : int
            The numbers of completed steps and of all steps in the stage.
        """
        try:
            if self._callback is not None and _is_true(
                self._callback(Progress(stage, done, total))
            ):
                self.stopped_early = True
        except Exception as error:
            self.callback_error = error
            raise

    def should_stop(self, reserve: float = 0.0) -> bool:
        """Check whether the search must stop.

        Parameters
        ----------
        reserve : float, default 0
            The number of seconds that the caller needs to finish after stopping.

        Returns
        -------
        bool
            True once at most ``reserve`` seconds remain or the callback has returned True.
        """
        if self.seconds_left <= reserve:
            self.stopped_early = True
        return self.stopped_early


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options of a search. None selects the strategy's default.

    Parameters
    ----------
    k : range, optional
        The allowed numbers of clusters.
    algorithms : tuple of str, optional
        The names of the algorithms to use.
    views : tuple of str, optional
        The names of the views to use.
    exclude : tuple of str, optional
        The names of the algorithms and views not to use.
    metric : str, optional
        The name of the distance between rows, which replaces the views.
    distances : ndarray of shape (n_rows, n_rows), optional
        The distances between the searched rows, if ``metric`` is "precomputed".
    spaces : mapping of str to search space, optional
        Replacement search spaces, by algorithm name.
    preset : {"fast", "default", "best"}
        The trade-off between run time and the number of candidates.
    budget : int, optional
        The number of distinct configurations that an optimizer may evaluate.
    objective : str or mapping of str to float, optional
        The name of a validity index, weights by index name, "regressor" or "ranker".
    optimizer : str, optional
        The name of the optimizer.
    extractor, selector : str, optional
        The meta-feature extractor and the algorithm selector, as "NAME" or "NAME:VARIANT".
    guidance : Guidance, optional
        Known labels, pairs, answers and preferences, indexed by the searched rows and columns.
    n_jobs : int, default 1
        The number of threads.
    monitor : Monitor, optional
        The deadline and the progress callback.
    """

    k: range | None = None
    algorithms: tuple[str, ...] | None = None
    views: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    metric: str | None = None
    distances: np.ndarray | None = None
    spaces: Mapping[str, Space] = field(default_factory=dict)
    preset: str = "default"
    budget: int | None = None
    objective: str | Mapping[str, float] | None = None
    optimizer: str | None = None
    extractor: str | None = None
    selector: str | None = None
    guidance: Guidance = field(default_factory=Guidance)
    n_jobs: int = 1
    monitor: Monitor = field(default_factory=Monitor)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A partition, with the view and the configuration that produced it.

    Parameters
    ----------
    partition : Partition
        The labels, in the workspace of a view.
    view_state : mapping of str to ndarray
        The result of that view's ``fit``.
    algorithm : str
        The name of the algorithm.
    params : dict
        The configuration of the algorithm.
    score : float, default NaN
        The strategy's score; higher is better.
    """

    partition: Partition
    view_state: Arrays
    algorithm: str
    params: Params
    score: float = math.nan

    @property
    def view(self) -> str:
        """The name of the view."""
        return self.partition.workspace.view


@dataclass(frozen=True)
class Outcome:
    """The result of a strategy.

    Parameters
    ----------
    candidates : sequence of Candidate
        The candidates, best first.
    notes : sequence of str, optional
        Sentences for the report that explain the strategy's decisions.
    challengers : sequence of Candidate, optional
        Further candidates for the leaderboard, which do not influence the model.
    """

    candidates: Sequence[Candidate]
    notes: Sequence[str] = ()
    challengers: Sequence[Candidate] = ()


def _is_true(value: object) -> bool:
    # Other truthy values do not count: a logging callback may return a character count.
    return isinstance(value, bool | np.bool_) and bool(value)
