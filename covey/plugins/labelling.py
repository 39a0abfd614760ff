"""Column labellers for task discovery, and their inputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from covey.plugins.bundle import Bundle

LABELS = ("entity", "target_classification", "target_regression", "other")

Settings = Mapping[str, Any]
COMMON_SETTINGS: Settings = {"cells": 200, "resamples": 1, "balance": 0.2, "seed": 0}


@dataclass(frozen=True, eq=False)
class TableSample:
    """A sample of the rows of a table, in their original order. It may have no rows.

    Attributes
    ----------
    names : tuple of str
        The column names, which may be empty or duplicated.
    columns : tuple of ndarray
        The values of each column: ``float64`` (NaN if missing), ``datetime64[s]`` (NaT if missing)
        or ``object`` for text ("" if missing).
    context : str
        Free text about the table, such as its title.
    """

    names: tuple[str, ...]
    columns: tuple[np.ndarray, ...]
    context: str = ""

    @property
    def n_rows(self) -> int:
        """The number of sampled rows."""
        return len(self.columns[0])

    def take_rows(self, rows: np.ndarray | slice) -> Self:
        """Return the sample restricted to ``rows``: indices, a boolean mask or a slice."""
        return replace(self, columns=tuple(column[rows] for column in self.columns))


@dataclass(frozen=True, eq=False)
class LabelledTable:
    """A training table for a labeller.

    Attributes
    ----------
    sample : TableSample
        The sampled rows.
    labels : tuple of str
        One of ``LABELS`` for each column.
    family : str
        An identifier that tables from the same source share.
    name : str
        The identifier of the table in its corpus.
    """

    sample: TableSample
    labels: tuple[str, ...]
    family: str
    name: str = ""

    @property
    def label_indices(self) -> np.ndarray:
        """The index in ``LABELS`` of each column's label."""
        return np.array([LABELS.index(label) for label in self.labels])


ColumnScorer = Callable[[TableSample], ArrayLike]


@dataclass(frozen=True, eq=False)
class TaskLabeller:
    """A classifier of the role that each column could have in a prediction task.

    Parameters
    ----------
    name : str
        The unique name of the labeller.
    load : callable
        ``load(weights)`` returns a function from a ``TableSample`` to probabilities of shape
        (n_columns, len(LABELS)). Without ``fit``, ``weights`` is an empty ``Bundle``.
    fit : callable, optional
        ``fit(tables, settings)`` returns the weights, which covey stores and passes to ``load``.
    settings : mapping, optional
        The default settings of ``fit``.
    quick : mapping, optional
        Overrides of ``settings`` for quick comparisons.
    space : mapping of str to sequence, optional
        The values of each setting to evaluate when tuning.
    description : str, optional
        One line for ``covey plugins``.

    Notes
    -----
    Every labeller also has the settings ``seed``; ``cells``, the number of rows per sample;
    ``resamples``, the number of disjoint samples per training table; and ``balance``, from 0 to 1,
    the strength of the weighting towards rare labels. covey applies the last three itself.
    """

    name: str
    load: Callable[[Bundle], ColumnScorer]
    fit: Callable[[Sequence[LabelledTable], Settings], Bundle] | None = None
    _: KW_ONLY
    settings: Settings = field(default_factory=dict)
    quick: Settings = field(default_factory=dict)
    space: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    description: str = ""
