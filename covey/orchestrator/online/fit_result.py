"""The in-memory result of the on-line pipeline."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from covey.geometry.arrays import FloatArray, IntArray
from covey.model import Assignment, ClusterAssigner, FittedModel, LeaderboardEntry
from covey.model.numbering import rank_clusters_by_size
from covey.orchestrator.online.preparation import PreparedTable
from covey.plugins import Guidance
from covey.tables import Features
from covey.tables.aggregation.aggregator import EntityTable


class Alternative(NamedTuple):
    """Another solution. Refitting with ``alternative=number`` selects it."""

    number: int
    entry: LeaderboardEntry
    assigner: ClusterAssigner

    def predict_labels(self, features: Features, n_jobs: int = 1) -> IntArray:
        """Label ``features``, numbering the clusters by descending size."""
        labels = self.assigner.assign_clusters(features, n_jobs).labels
        return rank_clusters_by_size(labels, self.entry.n_clusters)[labels]


class RowTotals(NamedTuple):
    """The sums over all rows that a report states.

    Attributes
    ----------
    outlier_counts : array
        For each feature column, the number of rows that it makes outliers.
    amounts : dict or None
        For a streamed table, the result of ``report.amounts.sum_amounts`` by column name.
    """

    outlier_counts: IntArray
    borderline_count: int
    mostly_empty_count: int
    amounts: dict[Hashable, FloatArray] | None = None

    @classmethod
    def from_assignment(cls, assignment: Assignment, column_count: int) -> "RowTotals":
        """Count the flags of ``assignment``."""
        return cls(
            np.bincount(assignment.outlier_columns[assignment.is_outlier], minlength=column_count),
            int(assignment.is_borderline.sum()),
            int(assignment.is_mostly_empty.sum()),
        )

    def merge(self, other: "RowTotals") -> "RowTotals":
        """Return the totals of the rows of both."""
        amounts = self.amounts or {}
        return RowTotals(
            self.outlier_counts + other.outlier_counts,
            self.borderline_count + other.borderline_count,
            self.mostly_empty_count + other.mostly_empty_count,
            {name: amounts[name] + sums for name, sums in (other.amounts or {}).items()},
        )


@dataclass(frozen=True, eq=False)
class FitResult:
    """A model with its training rows, excluding their identifiers and free text.

    Attributes
    ----------
    profiled_columns : DataFrame
        The columns that are profiled but not clustered.
    moved_row_count : int or None
        The number of rows that the previous model labels differently, if one was given.
    levels : tuple of Alternative
        The coarser and finer solutions, by ascending cluster count, without the selected one.
    other_results : tuple of FitResult
        The results of runner-up candidates, if ``model_count`` requested any.
    entities : EntityTable, optional
        With ``by``, the aggregated log that was clustered. It includes the keys.
    log_key : column name, optional
        Without ``by``, the identifier whose repetition suggests that the table is a log.
    block_sources : DataFrame, optional
        As in ``ParsedTable``.
    guidance, guidance_notes
        The guidance for all rows, with the answers obtained, and sentences on its effect.
    prepared : PreparedTable, optional
        The input of the search, from which it can be repeated with more answers.
    totals : RowTotals, optional
        For a streamed table, the sums over all its rows. The rows here are then a sample.
    """

    model: FittedModel
    features: Features
    assignment: Assignment
    alternatives: tuple[Alternative, ...]
    profiled_columns: pd.DataFrame
    moved_row_count: int | None
    levels: tuple[Alternative, ...] = ()
    other_results: tuple["FitResult", ...] = ()
    entities: EntityTable | None = None
    log_key: Hashable | None = None
    block_sources: pd.DataFrame | None = None
    guidance: Guidance = field(default_factory=Guidance)
    guidance_notes: tuple[str, ...] = ()
    prepared: PreparedTable | None = None
    totals: RowTotals | None = None

    def count_flags(self) -> RowTotals:
        """Return the numbers of outliers, borderline rows and mostly empty rows of the table."""
        return self.totals or RowTotals.from_assignment(self.assignment, len(self.features.names))

    @property
    def labels(self) -> IntArray:
        return self.assignment.labels
