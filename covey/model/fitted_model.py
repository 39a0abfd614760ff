"""The persistent result of a fit: the prediction rule and the record of the search."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from covey.errors import CoveyWarning
from covey.geometry.arrays import IntArray
from covey.model.assignment import ClusterAssigner
from covey.model.chunks import reorder_columns
from covey.model.drift_reference import DriftReference
from covey.model.encoding import encode_block
from covey.model.rule_set import RuleSet
from covey.plugins import Params
from covey.ranking.verdict import Verdict
from covey.tables import Features, ParseIssues, Schema
from covey.tables.aggregation.rule import AggregationRule


class LeaderboardEntry(NamedTuple):
    """One candidate. ``agreement`` is its adjusted Rand index with the selected solution.

    The field names are the public columns of ``AutoCluster.leaderboard()``.
    """

    n_clusters: int
    algorithm: str
    view: str
    params: Params
    score: float
    agreement: float


@dataclass(frozen=True, kw_only=True)
class SearchRecord:
    """Settings and statistics of a search. The field names are public JSON keys.

    ``sampled`` is True if the search used a subset of the rows, and ``n_copies`` is the number of
    rows excluded as accidental duplicates.
    """

    strategy: str
    preset: str
    seed: int
    n_rows: int
    n_searched: int
    n_copies: int
    n_candidates: int
    sampled: bool
    stopped_early: bool
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedModel:
    """A clustering model.

    Attributes
    ----------
    column_order : array
        For each column of ``assigner``, its index among the feature columns of ``schema``.
    cluster_sizes : dict
        The number of fitted rows by cluster ID.
    leaderboard : tuple of LeaderboardEntry
        The selected solution, followed by the other top candidates.
    stability : dict
        The reproducibility of each cluster under resampling, from 0 to 1, by cluster ID. A cluster
        is absent if it was edited or not measured.
    rare_levels : array of shape (n, 2), optional
        The (column, code) pairs of the levels that too few fitted rows have to be saved. None in
        a loaded model, whose schema is saved unchanged.
    aggregation : AggregationRule, optional
        The rule that turns a log into the rows that ``schema`` parses, if fitted with ``by``.
    cluster_names : dict
        The names that the user gave, by cluster ID.
    rule_set, drift_reference : optional
        The short rules, and the distributions of the columns. They are added when a fit is saved.
    """

    schema: Schema
    column_order: IntArray
    assigner: ClusterAssigner
    cluster_sizes: dict[int, int]
    verdict: Verdict
    leaderboard: tuple[LeaderboardEntry, ...]
    search: SearchRecord
    stability: dict[int, float] = field(default_factory=dict)
    rare_levels: IntArray | None = None
    aggregation: AggregationRule | None = None
    cluster_names: dict[int, str] = field(default_factory=dict)
    rule_set: RuleSet | None = None
    drift_reference: DriftReference | None = None

    @property
    def n_clusters(self) -> int:
        return len(self.cluster_sizes)

    @property
    def best_entry(self) -> LeaderboardEntry:
        return self.leaderboard[0]

    @property
    def feature_names(self) -> list[Hashable]:
        """The original names of the columns of ``assigner``; a block's name is repeated."""
        names = [column.name for column in self.schema.plain_columns]
        names += [block.name for block in self.schema.blocks for _ in block.output_columns]
        return [names[index] for index in self.column_order]

    def get_display_names(self) -> dict[int, str]:
        """Return the name of every cluster for an output column, by ascending ID."""
        return {i: self.cluster_names.get(i, f"Segment {i}") for i in self.cluster_sizes}

    def parse_features(
        self, frame: pd.DataFrame, parse_issues: ParseIssues | None = None
    ) -> Features:
        """Parse ``frame`` into the input of ``assigner``, matching its columns by name."""
        features = self.schema.extract_features(frame, parse_issues, encode_block)
        return reorder_columns(features, self.column_order)


def warn_unseen_values(parse_issues: ParseIssues, outlier_count: int, row_count: int) -> None:
    """Issue a ``CoveyWarning`` for unseen categories, unparsable values and outlier rows."""
    messages = parse_issues.format_messages()
    if outlier_count:
        messages.append(
            f"{outlier_count:,} of {row_count:,} rows {'is' if outlier_count == 1 else 'are'} far "
            "from every cluster; each is flagged as an outlier and given the nearest."
        )
    for message in messages:
        warnings.warn(message, CoveyWarning, stacklevel=4)
