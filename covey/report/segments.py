"""Segments: clusters with a generated name, column profiles and a rule."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from covey.geometry.arrays import FloatArray
from covey.model import FittedModel
from covey.report.columns import MAX_PROFILED_COLUMNS, ReportColumn, ReportSample
from covey.report.profiles import MIN_NOTABLE_EFFECT, ColumnProfile, compute_column_profiles
from covey.report.rules import Rule

_MIN_EMBEDDING_COLUMNS = 20
_MAX_TOP_PROFILES, _MIN_DOMINANCE = 4, 0.95
_DIRECTION_WORDS = {
    "number": {"high": "high", "low": "low", "mid": "mid-range", "spread": "widely spread"},
    "date": {"high": "recent", "low": "early", "mid": "mid-period", "spread": "widely spread"},
}


@dataclass(frozen=True, eq=False)
class Segment:
    """The description of one cluster.

    Attributes
    ----------
    fraction : float
        The cluster's fraction of all fitted rows.
    feature_profiles : list of ColumnProfile
        The profiles of the clustered columns, by descending column importance.
    extra_profiles : list of ColumnProfile
        The profiles of the columns that are profiled but not clustered.
    top_profiles : list of ColumnProfile
        The feature profiles with the largest effect sizes for this cluster.
    amount_shares : dict
        The cluster's share of the total of each amount column, unless it is withheld.
    """

    cluster_id: int
    name: str
    size: int
    fraction: float
    feature_profiles: list[ColumnProfile]
    extra_profiles: list[ColumnProfile]
    top_profiles: list[ColumnProfile]
    rule: Rule
    amount_shares: dict[Hashable, float]

    @property
    def card_profiles(self) -> list[ColumnProfile]:
        """``top_profiles``, and the two of ``extra_profiles`` that differ most."""
        extra = sorted(
            self.extra_profiles, key=lambda item: (not item.is_notable, -item.effect_size)
        )
        return self.top_profiles + [item for item in self.extra_profiles if item in extra[:2]]

    def to_dict(self) -> dict[str, Any]:
        """Serialize the ID, name and size with their public keys."""
        size_fields = {"size": self.size, "share": self.fraction}
        return {"cluster": self.cluster_id, "name": self.name, **size_fields}

    def to_records(self) -> list[dict[str, Any]]:
        """Return the segment's rows of ``AutoCluster.profiles()``, one for each column."""
        text, precision, recall = self.rule
        rule_fields = {"rule": text, "rule_precision": precision, "rule_coverage": recall}
        profiles = [*_sort_by_effect_size(self.feature_profiles), *self.extra_profiles]
        return [
            self.to_dict()
            | profile.to_record()
            | rule_fields
            | {"share_of_total": self.amount_shares.get(profile.column.name, np.nan)}
            for profile in profiles
        ]


def build_segments(
    sample: ReportSample,
    model: FittedModel,
    rules: Sequence[Rule],
    amount_shares: Mapping[Hashable, FloatArray],
) -> list[Segment]:
    """Build one segment for each cluster of ``model``. A name from the user takes priority."""
    cluster_sizes = model.cluster_sizes
    k, row_count = len(cluster_sizes), sum(cluster_sizes.values())

    def profile_clusters(columns: Sequence[ReportColumn]) -> list[list[ColumnProfile]]:
        by_column = [compute_column_profiles(column, sample.labels, k) for column in columns]
        return [[profiles[index] for profiles in by_column] for index in range(k)]

    feature_profiles = profile_clusters(sample.feature_columns[:MAX_PROFILED_COLUMNS])
    extra_profiles = profile_clusters(sample.profile_only_columns)
    sorted_profiles = list(map(_sort_by_effect_size, feature_profiles))
    top_profiles = list(map(_select_top_profiles, sorted_profiles))
    # The terms of a described text say more than the coordinates of an embedding do.
    is_embedding = len(model.feature_names) >= _MIN_EMBEDDING_COLUMNS
    term_profiles = [
        [
            p
            for p in profiles
            if is_embedding and p.column.descriptor.kind == "indicator" and p.level == "yes"
        ]
        for profiles in map(_sort_by_effect_size, extra_profiles)
    ]
    naming_profiles = [a or b for a, b in zip(term_profiles, top_profiles, strict=True)]
    names, segments = _generate_unique_names(naming_profiles), []
    for index, (cluster_id, size) in enumerate(cluster_sizes.items()):
        name = model.cluster_names.get(cluster_id, names[index])
        shares = {key: float(row[index]) for key, row in amount_shares.items() if row[index] >= 0}
        profiles = feature_profiles[index], extra_profiles[index], top_profiles[index]
        segments.append(
            Segment(cluster_id, name, size, size / row_count, *profiles, rules[index], shares)
        )
    return segments


def find_dominant_columns(sample: ReportSample) -> list[ReportColumn]:
    """Return the columns that each determine the label of nearly every row."""
    if len(sample.feature_columns) < 2:
        return []
    fractions = np.bincount(sample.labels) / len(sample.labels)
    expected_changes = (1 - fractions @ fractions) * len(sample.labels)

    def is_dominant(column: ReportColumn) -> bool:
        # Runs test: sorted by a dominant column, the labels change barely more than k - 1 times.
        labels = sample.labels[np.argsort(column.values, kind="stable")]
        excess_changes = np.count_nonzero(np.diff(labels)) - (len(fractions) - 1)
        return bool(excess_changes <= (1 - _MIN_DOMINANCE) * expected_changes)

    return list(filter(is_dominant, sample.feature_columns[:MAX_PROFILED_COLUMNS]))


def _sort_by_effect_size(profiles: Sequence[ColumnProfile]) -> list[ColumnProfile]:
    return sorted(profiles, key=lambda profile: -round(profile.effect_size, 2))


def _select_top_profiles(sorted_profiles: list[ColumnProfile]) -> list[ColumnProfile]:
    """Keep the first profile, and the next few if their effect sizes are notable."""
    first, *others = sorted_profiles[:_MAX_TOP_PROFILES]
    return [first, *(profile for profile in others if profile.effect_size > MIN_NOTABLE_EFFECT)]


def _generate_unique_names(top_profiles: Sequence[Sequence[ColumnProfile]]) -> list[str]:
    """Name each cluster after two profiles.

    Duplicate names are disambiguated by a third profile, then by medians, then by an ordinal.
    """
    names = [_format_name(profiles[:2], with_values=False) for profiles in top_profiles]
    for profile_count, with_values in ((3, False), (2, True), (_MAX_TOP_PROFILES, True)):
        counts = Counter(names)
        names = [
            _format_name(profiles[:profile_count], with_values) if counts[name] > 1 else name
            for name, profiles in zip(names, top_profiles, strict=True)
        ]
    counts = Counter(names)
    return [
        f"{name} ({names[: index + 1].count(name)} of {counts[name]})" if counts[name] > 1 else name
        for index, name in enumerate(names)
    ]


def _format_name(profiles: Sequence[ColumnProfile], with_values: bool) -> str:
    phrases: list[str] = []
    for index, profile in enumerate(profiles):
        column, previous_sources = profile.column, profiles[index - 1].column.sources
        name = f"column {column.name}" if isinstance(column.name, int) else column.name
        descriptor, has_median = column.descriptor, not np.isnan(profile.cluster_statistics[1])
        is_position = descriptor.kind == "cyclic" or descriptor.axis
        if descriptor.kind == "indicator" and profile.level is not None:
            item = "not " * (profile.level == "no") + descriptor.levels[0]
            is_continued = bool(phrases) and column.sources == previous_sources
            phrases.append(item if is_continued else f"{descriptor.name}: {item}")
        elif profile.level is not None:
            phrases.append(f"{name}: {profile.level}")
        elif column.kind == "category":
            continue
        elif has_median and (with_values or (is_position and profile.direction != "spread")):
            phrases.append(f"{name} around {profile.cluster_text}")
        else:
            word = _DIRECTION_WORDS.get(column.kind, _DIRECTION_WORDS["number"])[profile.direction]
            phrases.append(f"{word if phrases else word.capitalize()} {name}")
    return ", ".join(phrases) or "Few rows"
