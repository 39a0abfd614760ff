"""The result of a comparison: a table, its charts, and explanatory notes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import pandas as pd

from covey.evaluation.comparisons.statistics import FriedmanResult

BASELINE_NAME = "constant"
"""The name under which a comparison lists the baseline that ignores the data."""


@dataclass(frozen=True, eq=False)
class Chart:
    """The specification of a plot.

    Parameters
    ----------
    kind : {"lines", "bars", "boxes", "points", "paired"}
        "lines" plots ``y`` against a numeric ``x``, one line per ``series``. "bars" plots a bar of
        ``y`` per ``x``, with error bars if ``data`` has the columns ``<y>_low`` and ``<y>_high``.
        "boxes" plots the distribution of ``y`` per ``x``. "points" is a scatter plot coloured by
        ``series``. "paired" is a scatter plot with equal axes and their diagonal.
    title : str
        The heading.
    data : DataFrame
        The values to plot.
    x, y, series : str
        Column names of ``data``. ``series`` is optional.
    """

    kind: Literal["lines", "bars", "boxes", "points", "paired"]
    title: str
    data: pd.DataFrame
    x: str
    y: str
    series: str | None = None


class Scores(NamedTuple):
    """The primary metric of each component on each table, on which the components are tested.

    Attributes
    ----------
    values : DataFrame
        One row per table and one column per component, averaged over seeds.
    metric : str
        The name of the metric.
    baseline : str or None
        The component against which the summary reports ``p``.
    sign : int
        1 if a higher value is better, and -1 if a lower one is.
    """

    values: pd.DataFrame
    metric: str
    baseline: str | None
    sign: int = 1


@dataclass(frozen=True, eq=False)
class ComparisonResult:
    """The output of one comparison.

    Attributes
    ----------
    kind : str
        The kind of component that was compared.
    table : DataFrame
        All results, as ``covey.compare`` returns them and ``--json`` prints them.
    summary : DataFrame
        The subset of ``table`` to print in a terminal, indexed like the columns of ``scores``.
    per_table : DataFrame
        The metrics of each component on each test table under each seed, indexed by table name.
    scores : Scores
        The input of the significance tests.
    notes : sequence of str
        Explanations of the columns, and of what was omitted.
    charts : sequence of Chart
        The plots of the HTML page.
    details : dict of str to DataFrame
        Additional tables, by their key in ``attrs`` and their name in an export.
    pairwise, friedman
        The results of ``add_significance_tests``.
    run : dict
        The options, the seeds and the versions that reproduce the comparison.
    """

    kind: str
    table: pd.DataFrame
    summary: pd.DataFrame
    per_table: pd.DataFrame
    scores: Scores
    notes: Sequence[str] = ()
    charts: Sequence[Chart] = ()
    details: dict[str, pd.DataFrame] = field(default_factory=dict)
    pairwise: pd.DataFrame = field(default_factory=pd.DataFrame)
    friedman: FriedmanResult | None = None
    run: dict[str, Any] = field(default_factory=dict)

    def collect_tables(self) -> dict[str, pd.DataFrame]:
        """Return every table but ``table`` and ``summary``, by name."""
        return {
            "per_table": self.per_table.rename_axis("table").reset_index(),
            "scores": self.scores.values,
            "pairwise": self.pairwise,
            **self.details,
        }
