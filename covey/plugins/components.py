"""The components that produce and evaluate partitions: views, algorithms and validity indices."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any, Self, get_args

from numpy.typing import ArrayLike

from covey.geometry import Partition, Workspace
from covey.geometry.arrays import FloatArray
from covey.plugins.bundle import Arrays
from covey.plugins.estimators import AlgorithmInput, fit_estimator
from covey.plugins.search import PRESETS
from covey.plugins.spaces import Params, Space
from covey.tables.features import Features


@dataclass(frozen=True)
class View:
    """A transformation from the features of a table to the points that are clustered.

    Parameters
    ----------
    name : str
        The unique name of the view.
    fit : callable
        ``fit(features)`` returns the state: the numeric arrays that ``transform`` needs, which a
        saved model stores. It returns None if the view does not apply to the table.
    transform : callable
        ``transform(state, features)`` returns finite points of shape (n_rows, n_dimensions). Each
        point must depend only on ``state`` and on its own row.
    description : str, optional
        One line for ``covey plugins``.
    presets : tuple of str, default all
        The presets in which the portfolio strategy uses the view, unless ``views`` is given.
    """

    name: str
    fit: Callable[[Features], Arrays | None]
    transform: Callable[[Arrays, Features], FloatArray]
    _: KW_ONLY
    description: str = ""
    presets: tuple[str, ...] = PRESETS


@dataclass(frozen=True)
class Algorithm:
    """A clustering algorithm and its search space.

    Parameters
    ----------
    name : str
        The unique name of the algorithm.
    fit : callable
        ``fit(workspace, params, seed)`` returns one integer label per row, with -1 for noise.
    space : mapping of str to Int, Float or Choice, optional
        The search space. The user's ``k`` replaces the range of a parameter named ``n_clusters``.
    sweep : callable, optional
        ``sweep(workspace, configurations, seed)`` yields the labels of each configuration in order,
        and may share computation between them.
    shortlist : callable, optional
        ``shortlist(workspace, cluster_counts, preset)`` returns the configurations that the
        portfolio strategy evaluates. The default is a subsample of the grid of ``space``.
    takes : {"points", "columns", "metric", "distances"}, default "points"
        What ``fit`` reads: ``workspace.X``; the raw mixed columns in ``workspace.features``;
        ``workspace.metric`` with ``workspace.metric_input``; or ``workspace.distances``. The last
        two are exact under the user's ``metric``, which ``workspace.X`` only approximates.
    ignores_view : bool, default False
        Whether the labels are the same in every view, as ``takes="columns"`` implies. Such an
        algorithm is fitted in one view only, and is not used with the user's ``metric``.
    learn : callable, optional
        ``learn(workspace, params, seed)`` returns the state for ``predict``: numeric arrays, which
        a saved model stores, so they must not contain a row. It is called for top candidates only.
    predict : callable, optional
        ``predict(state, workspace)`` labels each row of ``workspace`` independently, as ``fit``
        would. It replaces the nearest-prototype rule, except where it returns -1.
    bounded_runtime : bool, default False
        Whether every call is known to return promptly. If False and the search has a time limit,
        the algorithm runs in a subprocess (outside Linux, a thread) with a timeout.
    description : str, optional
        One line for ``covey plugins``.
    """

    name: str
    fit: Callable[[Workspace, Params, int], ArrayLike]
    space: Space = field(default_factory=dict)
    _: KW_ONLY
    sweep: Callable[[Workspace, Sequence[Params], int], Iterable[ArrayLike]] | None = None
    shortlist: Callable[[Workspace, Sequence[int], str], Sequence[Params]] | None = None
    takes: AlgorithmInput = "points"
    ignores_view: bool = False
    learn: Callable[[Workspace, Params, int], Arrays] | None = None
    predict: Callable[[Arrays, Workspace], ArrayLike] | None = None
    bounded_runtime: bool = False
    description: str = ""

    def __post_init__(self) -> None:
        if self.takes not in get_args(AlgorithmInput):
            raise ValueError(f"takes is {self.takes!r}; choose from {get_args(AlgorithmInput)}.")
        if (self.learn is None) != (self.predict is None):
            raise ValueError(f"Algorithm {self.name!r} needs learn and predict together.")

    @property
    def uses_view(self) -> bool:
        """Whether the labels depend on the view."""
        return not self.ignores_view and self.takes != "columns"

    @classmethod
    def from_estimator(
        cls,
        name: str,
        estimator: Callable[..., Any],
        space: Space | None = None,
        *,
        takes: AlgorithmInput = "points",
        **fixed: Any,
    ) -> Self:
        """Create an algorithm from a scikit-learn clusterer.

        Parameters
        ----------
        name : str
            The unique name of the algorithm.
        estimator : type
            A class with ``fit_predict``. If its ``random_state`` is None, the seed is used.
        space : mapping of str to Int, Float or Choice, optional
            The constructor parameters to search.
        takes : {"points", "columns", "metric", "distances"}, default "points"
            The input of ``fit_predict``. With "metric", the parameter ``metric`` is set too.
        **fixed
            Constructor parameters that are the same in every configuration.

        Returns
        -------
        Algorithm
        """
        return cls(name, partial(fit_estimator, estimator, fixed, takes), space or {}, takes=takes)


@dataclass(frozen=True)
class CVI:
    """A cluster validity index.

    Parameters
    ----------
    name : str
        The unique name of the index.
    compute : callable
        ``compute(partition)`` returns the value of the index, or NaN where it is undefined.
    greater_is_better : bool, default True
        Whether a higher value indicates a better partition.
    description : str, optional
        One line for ``covey plugins``.
    """

    name: str
    compute: Callable[[Partition], float]
    greater_is_better: bool = True
    _: KW_ONLY
    description: str = ""
