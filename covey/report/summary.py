"""The summary of a fit: the last stage of the on-line pipeline."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from covey.geometry.arrays import IntArray
from covey.model import FittedModel, LeaderboardEntry
from covey.model.drift_reference import DriftReference, fit_drift_reference
from covey.model.redaction import find_rare_levels
from covey.model.rule_set import RuleSet
from covey.orchestrator.online.fit_result import Alternative, FitResult
from covey.orchestrator.online.hashing import hash_rows, shuffle_rows
from covey.report import messages
from covey.report.amounts import compute_amount_shares
from covey.report.columns import ReportSample, compute_importance, draw_report_sample
from covey.report.rules import Rule, find_rules
from covey.report.segments import Segment, build_segments, find_dominant_columns

MAX_LEADERBOARD_ENTRIES, MAX_BLOCKS, _MAX_BLOCK_PARTS = 8, 40, 16
_MAX_COMPARED_ROWS = 10_000
_MAX_DRIFT_ROWS, _MAX_DRIFT_VALUES, _IMPORTANCE_ROWS = 20_000, 2_000_000, 2000
# A column is important if it has this fraction of the highest importance.
_MIN_RELATIVE_IMPORTANCE = 0.2


class AlternativeComparison(NamedTuple):
    """The comparison of an alternative with the selected solution.

    Attributes
    ----------
    number : int
        The value of the ``alternative`` option that selects it.
    contingency : array of shape (selected clusters, alternative clusters)
        Row counts, with the alternative's clusters by descending size.
    description : str
        The splits and merges that transform the selected solution into the alternative.
    """

    number: int
    entry: LeaderboardEntry
    contingency: IntArray
    description: str

    def get_blocks(self) -> list[list[tuple[int, int]]]:
        """Return the (selected cluster index, row count) pairs of the largest alternative clusters.

        Each has at most ``_MAX_BLOCK_PARTS`` pairs, and then its remaining rows with the index -1.
        """
        blocks = []
        for counts in self.contingency.T[:MAX_BLOCKS]:
            largest = np.sort(np.argsort(-counts, kind="stable")[:_MAX_BLOCK_PARTS]).tolist()
            pairs = [*((i, counts[i]) for i in largest), (-1, counts.sum() - counts[largest].sum())]
            blocks.append([(index, int(count)) for index, count in pairs if count])
        return blocks


class FitSummary:
    """The profiles, remarks and statistics of a fit, each computed on first access.

    Parameters
    ----------
    fit_result : FitResult
        The fitted model with its training rows.
    """

    def __init__(self, fit_result: FitResult) -> None:
        self.fit_result, self.model = fit_result, fit_result.model

    @cached_property
    def report_sample(self) -> ReportSample:
        return draw_report_sample(self.fit_result)

    @cached_property
    def cluster_segments(self) -> list[Segment]:
        shares = compute_amount_shares(self.fit_result)
        return build_segments(self.report_sample, self.model, self._rules[0], shares)

    @cached_property
    def _rules(self) -> tuple[list[Rule], RuleSet]:
        sample = self.report_sample
        return find_rules(sample.feature_columns, sample.labels, self.model.cluster_sizes)

    @property
    def rule_set(self) -> RuleSet:
        return self._rules[1]

    @cached_property
    def drift_reference(self) -> DriftReference:
        features = self.fit_result.features
        row_count = max(
            _IMPORTANCE_ROWS, min(_MAX_DRIFT_ROWS, _MAX_DRIFT_VALUES // len(features.names))
        )
        rows = shuffle_rows(hash_rows(features.values), 0, row_count)
        sample, labels = features.take_rows(rows), self.fit_result.labels[rows[:_IMPORTANCE_ROWS]]
        columns = zip(sample.values[:_IMPORTANCE_ROWS].T, features.categorical, strict=True)
        importances = np.array([compute_importance(x, labels, flag) for x, flag in columns])
        is_important = importances >= _MIN_RELATIVE_IMPORTANCE * importances.max()
        return fit_drift_reference(sample, find_rare_levels(features), is_important)

    def get_saved_model(self) -> FittedModel:
        """Return the model with its rules and drift reference, which need the fitted rows."""
        return replace(self.model, rule_set=self.rule_set, drift_reference=self.drift_reference)

    @cached_property
    def remark_sentences(self) -> list[str]:
        return messages.format_remarks(self.fit_result, find_dominant_columns(self.report_sample))

    @cached_property
    def alternative_comparisons(self) -> list[AlternativeComparison]:
        return self._compare_solutions(self.fit_result.alternatives)

    @cached_property
    def level_comparisons(self) -> list[AlternativeComparison]:
        return self._compare_solutions(self.fit_result.levels)

    def _compare_solutions(self, solutions: Sequence[Alternative]) -> list[AlternativeComparison]:
        row_indices = self.report_sample.row_indices[:_MAX_COMPARED_ROWS]
        labels = self.report_sample.labels[:_MAX_COMPARED_ROWS]
        features, comparisons = self.fit_result.features.take_rows(row_indices), []
        for alternative in solutions:
            number, entry = alternative.number, alternative.entry
            contingency = np.zeros((self.model.n_clusters, entry.n_clusters), dtype=np.int64)
            np.add.at(contingency, (labels, alternative.predict_labels(features)), 1)
            contingency = contingency[:, contingency.any(axis=0)]
            description = messages.format_changes(contingency, list(self.model.cluster_sizes))
            comparisons.append(AlternativeComparison(number, entry, contingency, description))
        return comparisons

    def get_profile_records(self) -> list[dict[str, Any]]:
        """Return one record for each cluster and profiled column."""
        return [record for segment in self.cluster_segments for record in segment.to_records()]

    def get_column_records(self) -> list[dict[str, Any]]:
        """Return each column's role, the reason for it, and its importance if it was clustered."""
        # A source of several report columns gets the largest importance, which comes last here.
        importances = {
            str(name): column.importance
            for column in reversed(self.report_sample.feature_columns)
            for name in column.sources or [column.name]
        }
        profile_only = {str(name) for name in self.fit_result.profiled_columns}
        return [
            {
                "column": column.name,
                "role": column.role,
                "reason": "described only" if str(column.name) in profile_only else column.reason,
                "importance": importances.get(str(column.name)),
            }
            for column in self.model.schema
        ]

    def to_dict(self) -> dict[str, Any]:
        """Serialize the summary, verdict first, with the keys that docs/cli.md documents."""
        model, totals, segments = self.model, self.fit_result.count_flags(), self.cluster_segments
        levels: list[dict[str, Any]] = [
            {**entry._asdict(), "selected": False, "changes": description}
            for _, entry, _, description in self.level_comparisons
        ]
        levels.append({**model.best_entry._asdict(), "selected": True, "changes": ""})
        return {
            "verdict": model.verdict.level,
            "evidence": float(model.verdict.evidence),
            "headline": messages.format_headline(model),
            "n_clusters": model.n_clusters,
            "algorithm": model.best_entry.algorithm,
            "view": model.best_entry.view,
            "params": model.best_entry.params,
            "segments": [
                item.to_dict()
                | {"rule": item.rule.to_dict(), "stability": model.stability.get(item.cluster_id)}
                | {"shares_of_totals": {str(name): x for name, x in item.amount_shares.items()}}
                for item in segments
            ],
            "rule_agreement": self.rule_set.agreement,
            "n_outliers": int(totals.outlier_counts.sum()),
            "n_borderline": totals.borderline_count,
            "n_mostly_empty": totals.mostly_empty_count,
            "moved": self.fit_result.moved_row_count,
            "remarks": self.remark_sentences,
            "log_key": self.fit_result.log_key,
            "guesses": list(model.schema.notes),
            "columns": model.schema.roles,
            "column_details": self.get_column_records(),
            "alternatives": [
                {"alternative": number, **entry._asdict(), "changes": description}
                for number, entry, _, description in self.alternative_comparisons
            ],
            "levels": sorted(levels, key=lambda level: level["n_clusters"]),
            "leaderboard": [item._asdict() for item in model.leaderboard[:MAX_LEADERBOARD_ENTRIES]],
            **asdict(model.search),
        }


def summarize_fit(fit_result: FitResult) -> FitSummary:
    """Summarize a fit for the page, the profile table and the JSON output.

    Parameters
    ----------
    fit_result : FitResult
        The result of ``run_pipeline``.

    Returns
    -------
    FitSummary
        Evaluated lazily, so that a caller who needs only the labels computes no profiles.
    """
    return FitSummary(fit_result)
