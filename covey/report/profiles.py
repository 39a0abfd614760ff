"""Column profiles: the distribution of one column in a cluster, compared with all other rows."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from covey._utils.disclosure import MIN_GROUP_SIZE
from covey.geometry.arrays import FloatArray, IntArray
from covey.report.columns import ReportColumn, compute_fractional_ranks
from covey.report.drift import compute_cohens_h
from covey.report.formatting import format_percent

MIN_NOTABLE_EFFECT = 0.25
# A difference of rates is also notable if it has this Cohen's h, and this many standard errors.
_MIN_RATE_EFFECT, _MIN_RATE_Z_SCORE = 0.2, 2.5
# A location shift is easier to interpret than a difference in dispersion, so it takes priority.
_DISPERSION_WEIGHT = 0.8
_WITHHELD, _NOT_AVAILABLE = "withheld", "n/a"


class ColumnProfile(NamedTuple):
    """The comparison of one cluster with all other rows in one column.

    Attributes
    ----------
    direction : {"high", "low", "mid", "spread"}
        Whether the cluster lies above, below, between or on both sides of the other rows.
    effect_size : float
        The magnitude of that difference, from 0 to 1.
    cluster_statistics, other_statistics : tuple of three floats
        For numbers and dates, the 10th, 50th and 90th percentiles. For a category, the relative
        frequency of ``level``, repeated. NaN where too few rows would be described.
    level : str or None
        The compared value of a categorical column.
    missing_fraction : float
        The fraction of the cluster's rows that have no value.
    is_distinct_rate : bool
        Whether the frequencies of ``level`` differ clearly, as 30% and 10% do.
    """

    column: ReportColumn
    direction: str = "mid"
    effect_size: float = 0.0
    cluster_statistics: tuple[float, ...] = (np.nan,) * 3
    other_statistics: tuple[float, ...] = (np.nan,) * 3
    level: str | None = None
    missing_fraction: float = 0.0
    is_distinct_rate: bool = False

    @property
    def is_notable(self) -> bool:
        """Whether the cluster differs from the other rows enough to say so."""
        return self.is_distinct_rate or self.effect_size > MIN_NOTABLE_EFFECT

    @property
    def cluster_text(self) -> str:
        """The formatted median, or level and frequency, of the cluster."""
        if self.level is None:
            is_withheld = np.isnan(self.cluster_statistics[1]) and self.missing_fraction < 1
            return (
                _WITHHELD if is_withheld else self.column.format_value(self.cluster_statistics[1])
            )
        return f"{self.level} ({format_percent(self.cluster_statistics[1])})"

    @property
    def range_text(self) -> str:
        """The formatted 10th and 90th percentiles of the cluster; empty for a category."""
        if self.level is not None or np.isnan(self.cluster_statistics[0]):
            return ""
        bounds = map(self.column.format_value, self.cluster_statistics[::2])
        return " to ".join(dict.fromkeys(bounds))

    @property
    def other_text(self) -> str:
        """The formatted median, or frequency of ``level``, of the other rows."""
        value = self.other_statistics[1]
        if np.isnan(value):
            return _NOT_AVAILABLE
        return self.column.format_value(value) if self.level is None else format_percent(value)

    def to_record(self) -> dict[str, Any]:
        """Serialize the profile. The keys are public columns of ``AutoCluster.profiles()``."""
        column, is_number = self.column, self.column.kind == "number"
        p10, median, p90 = self.cluster_statistics if is_number else (np.nan,) * 3
        return {
            "column": column.name if type(column.name) is int else str(column.name),
            "describe_only": column.is_profile_only,
            "lean": self.direction if self.is_notable else "alike",
            "strength": float(self.effect_size),
            "typical": self.cluster_text,
            "usual_range": self.range_text,
            "elsewhere": self.other_text,
            "p10": p10,
            "median": median,
            "p90": p90,
            "median_elsewhere": self.other_statistics[1] if is_number else np.nan,
            "level": self.level,
            "level_share": np.nan if self.level is None else self.cluster_statistics[1],
            "level_share_elsewhere": np.nan if self.level is None else self.other_statistics[1],
            "missing": float(self.missing_fraction),
        }


def compute_column_profiles(column: ReportColumn, labels: IntArray, k: int) -> list[ColumnProfile]:
    """Profile ``column`` for each of the ``k`` clusters in ``labels``."""
    is_observed = ~np.isnan(column.values)
    missing_fractions = np.bincount(labels, ~is_observed, k) / np.bincount(labels, minlength=k)
    order = np.argsort(column.values[is_observed])
    sorted_values, labels = column.values[is_observed][order], labels[is_observed][order]
    ranks, profiles = compute_fractional_ranks(sorted_values), []
    by_cluster = np.split(
        np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels, None, k))
    )
    if is_category := column.kind == "category":
        level_counts = np.bincount(sorted_values.astype(np.int64), minlength=len(column.levels))
    for indices, missing_fraction in zip(by_cluster[:k], missing_fractions, strict=True):
        if len(indices) < (MIN_GROUP_SIZE if is_category else 1):
            profile = ColumnProfile(column)
        elif is_category:
            profile = _profile_categories(column, sorted_values[indices], level_counts)
        else:
            profile = _profile_numbers(column, sorted_values, ranks, indices)
        # Discount an effect that is observed in only a fraction of the cluster's rows.
        effect = profile.effect_size * (1 - missing_fraction)
        profiles.append(profile._replace(effect_size=effect, missing_fraction=missing_fraction))
    return profiles


def _profile_categories(column: ReportColumn, codes: FloatArray, totals: IntArray) -> ColumnProfile:
    """Profile the most over-represented level of a cluster's ``codes``, except rare levels.

    ``totals`` counts each level in all rows.
    """
    counts = np.bincount(codes.astype(np.int64), minlength=len(totals))
    cluster_frequencies = counts / len(codes)
    other_frequencies = (totals - counts) / max(totals.sum() - len(codes), 1)
    if not (is_common := totals >= MIN_GROUP_SIZE).any():
        return ColumnProfile(column)
    code = int(np.argmax(np.where(is_common, cluster_frequencies - other_frequencies, -np.inf)))
    if column.is_profile_only and len(totals) == 2 and is_common.all():
        # Compare a binary outcome, such as churn, by its minority level in every cluster.
        code = int(np.argmin(totals))
    within, other = float(cluster_frequencies[code]), float(other_frequencies[code])
    direction, effect = "high" if within >= other else "low", abs(within - other)
    other_count = int(totals.sum()) - len(codes)
    other = other if other_count >= MIN_GROUP_SIZE else np.nan
    standard_error = math.sqrt(1 / len(codes) + 1 / max(other_count, 1))
    min_effect = max(_MIN_RATE_EFFECT, _MIN_RATE_Z_SCORE * standard_error)
    is_distinct = bool(compute_cohens_h(within, other) >= min_effect)
    statistics = (within,) * 3, (other,) * 3
    return ColumnProfile(
        column, direction, effect, *statistics, column.levels[code], 0.0, is_distinct
    )


def _profile_numbers(
    column: ReportColumn, sorted_values: FloatArray, ranks: FloatArray, indices: IntArray
) -> ColumnProfile:
    """Profile the largest location or dispersion effect of the rows at ascending ``indices``."""
    values, other_count = sorted_values[indices], len(sorted_values) - len(indices)
    inside = _compute_percentiles(values.__getitem__, len(values))
    if not other_count:
        return ColumnProfile(column, cluster_statistics=inside)
    # The other rows are indexed without a copy, which would be slow for many clusters.
    preceding_counts = indices - np.arange(len(indices))
    outside = _compute_percentiles(
        lambda rank: sorted_values[rank + preceding_counts.searchsorted(rank, "right")], other_count
    )
    # Cliff's delta: P(cluster value > other value) - P(cluster value < other value).
    delta = float((2 * ranks[indices].mean() - 1) * len(sorted_values) / other_count)
    direction = "high" if delta > 0 else "low"
    if len(values) < MIN_GROUP_SIZE:
        # The exact effect size would disclose the ranks of these rows.
        return ColumnProfile(column, direction, round(2 * abs(delta)) / 2, inside, outside)
    other_tails = _count_tails(sorted_values, inside) - _count_tails(values, inside)
    effects = {
        direction: abs(delta),
        "mid": _compute_tail_excess(other_tails / other_count),
        "spread": _compute_tail_excess(_count_tails(values, outside) / len(values)),
    }
    direction = max(effects, key=effects.__getitem__)
    return ColumnProfile(column, direction, effects[direction], inside, outside)


def _compute_percentiles(
    get_values: Callable[[IntArray], FloatArray], count: int
) -> tuple[float, ...]:
    """Estimate the 10th, 50th and 90th percentiles of ``count`` values, read by ascending rank.

    Each is the mean of ``MIN_GROUP_SIZE`` neighbouring values, so that it is no row's value. It is
    NaN if there are too few values.
    """
    if count < MIN_GROUP_SIZE:
        return (math.nan,) * 3
    half = MIN_GROUP_SIZE // 2
    centres = [min(max(round(q * (count - 1)), half), count - 1 - half) for q in (0.1, 0.5, 0.9)]
    windows = get_values(np.add.outer(centres, range(-half, half + 1))).tolist()
    # Averaging the offsets keeps a window of equal values exact.
    low, median, high = (w[0] + sum(x / len(w) - w[0] / len(w) for x in w) for w in windows)
    return (low, median, high) if count >= 2 * MIN_GROUP_SIZE else (math.nan, median, math.nan)


def _count_tails(sorted_values: FloatArray, percentiles: tuple[float, ...]) -> IntArray:
    """Count the ``sorted_values`` below the first and above the last of ``percentiles``."""
    below = sorted_values.searchsorted(percentiles[0])
    return np.array(
        [below, len(sorted_values) - sorted_values.searchsorted(percentiles[2], "right")]
    )


def _compute_tail_excess(fractions: FloatArray) -> float:
    """Score the ``fractions`` of rows below and above the central 80% of a reference.

    The result is 0 unless each exceeds 20%, and at most ``_DISPERSION_WEIGHT``.
    """
    below, above = fractions.tolist()
    return _DISPERSION_WEIGHT * (below + above - 0.2) / 0.8 if min(below, above) > 0.2 else 0.0
