"""Detection of drift: differences between new rows and the rows that a model was fitted on."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from covey.geometry.arrays import BoolArray, FloatArray, IntArray
from covey.model import FittedModel
from covey.model.drift_reference import DriftReference
from covey.report.formatting import ValueFormat, format_percent
from covey.tables import Features

NO_REFERENCE_MESSAGE = (
    "The model was saved without the distributions of its columns, which a drift check needs: "
    "refit it, or run 'covey edit MODEL --data FILE -o MODEL' with the fitted table."
)
# The probability of any false alarm, which is divided among all events.
_SIGNIFICANCE_LEVEL = 0.01
# A significant change is reported if it reaches both this difference of rates and this Cohen's h.
_MIN_DIFFERENCE, _MIN_EFFECT_SIZE = 0.05, 0.2
# In fewer rows, an empty column may be the incomplete records of one source rather than a fault.
MIN_BATCH_ROWS = 20


@dataclass(frozen=True)
class DriftFinding:
    """One difference between the new rows and the fitted rows.

    Attributes
    ----------
    kind : {"missing", "distribution", "share"}
        A column's missing rate, a column's values, or a cluster's share of the rows.
    column : column name or None
    cluster : int or None
    fitted, observed : float
        The rate that ``message`` describes, in the fitted rows and in the new rows.
    message : str
    """

    kind: str
    column: Hashable | None
    cluster: int | None
    fitted: float
    observed: float
    message: str


@dataclass(frozen=True)
class DriftReport:
    """The result of a drift check.

    Attributes
    ----------
    n_rows : int
        The number of new rows.
    findings : tuple of DriftFinding
        Missing rates, then distributions, then shares; the largest change of each kind first.
    empty_columns : tuple of column names
        The important columns that have no usable value in any new row.
    """

    n_rows: int
    findings: tuple[DriftFinding, ...]
    empty_columns: tuple[Hashable, ...]

    @property
    def has_drift(self) -> bool:
        """Whether there is any finding."""
        return bool(self.findings)

    def to_dict(self) -> dict[str, Any]:
        """Return the value of "drift" in the output of ``covey predict --json``."""
        return {"has_drift": self.has_drift, **asdict(self)}

    def __str__(self) -> str:
        if not self.findings:
            return f"No drift in {self.n_rows:,} rows."
        messages = [finding.message for finding in self.findings]
        remainder = [f"There are {len(messages) - 3:,} more findings."] * (len(messages) > 4)
        return " ".join(["Drift:", *(messages[:3] + remainder if remainder else messages)])


class DriftMonitor:
    """Accumulates counts over chunks of new rows. The report does not depend on the chunk sizes."""

    def __init__(self, model: FittedModel, reference: DriftReference) -> None:
        self._model, self._reference, self._row_count = model, reference, 0
        self._event_counts = np.zeros_like(reference.event_counts)
        self._observed_counts = np.zeros_like(reference.observed_counts)
        self._cluster_counts = np.zeros(model.n_clusters, dtype=np.int64)

    def add_rows(self, features: Features, labels: IntArray) -> None:
        """Count a chunk of parsed rows, whose cluster IDs are ``labels``."""
        event_counts, observed_counts = self._reference.count_events(features)
        self._row_count += features.n_rows
        self._event_counts += event_counts
        self._observed_counts += observed_counts
        counts = np.bincount(labels, minlength=max(self._model.cluster_sizes) + 1)
        self._cluster_counts += counts[list(self._model.cluster_sizes)]

    def merge(self, other: "DriftMonitor") -> None:
        """Add the rows that ``other`` has counted. Arrays that come from Ray are read-only."""
        self._row_count += other._row_count
        self._event_counts = self._event_counts + other._event_counts
        self._observed_counts = self._observed_counts + other._observed_counts
        self._cluster_counts = self._cluster_counts + other._cluster_counts

    def build_report(self) -> DriftReport:
        """Test the rows that were added."""
        missing, names = list(self._compare_missing_rates()), self._model.feature_names
        is_empty = self._reference.is_important & (self._observed_counts == 0)
        is_empty &= self._row_count >= MIN_BATCH_ROWS
        changed_names = {finding.column for finding in missing}
        empty = [names[i] for i in np.flatnonzero(is_empty) if names[i] in changed_names]
        # The output columns of an encoder share a name, and are reported once.
        findings: dict[object, DriftFinding] = {}
        for item in (*missing, *self._compare_distributions(), *self._compare_shares()):
            findings.setdefault((item.kind, item.column, item.cluster), item)
        return DriftReport(self._row_count, tuple(findings.values()), tuple(dict.fromkeys(empty)))

    def _compare_missing_rates(self) -> Iterator[DriftFinding]:
        reference, row_count = self._reference, self._row_count
        names = self._model.feature_names
        fitted = reference.missing_counts, reference.missing_counts + reference.observed_counts
        for index, *rates in self._find_changes(
            *fitted, row_count - self._observed_counts, row_count
        ):
            subject = f"'{names[index]}' is empty or unrecognised in"
            yield _build_finding("missing", names[index], None, rates, subject, "rows")

    def _compare_distributions(self) -> Iterator[DriftFinding]:
        reference, model = self._reference, self._model
        schema_columns, names = model.schema.feature_columns, model.feature_names
        fitted = reference.event_counts, reference.observed_counts[reference.columns]
        observed = self._event_counts, self._observed_counts[reference.columns]
        encoded_indices = np.flatnonzero(model.column_order >= len(model.schema.plain_columns))
        for event, *rates in self._find_changes(*fitted, *observed):
            index, threshold = reference.columns[event], float(reference.thresholds[event])
            column = schema_columns[model.column_order[index]]
            if index in encoded_indices and not column.levels:
                message = f"The values of '{names[index]}' are not distributed as when fitted."
                yield DriftFinding("distribution", names[index], None, rates[0], rates[1], message)
                continue
            spread = np.ptp(reference.thresholds[reference.columns == index] / 2)
            value_format = ValueFormat(column.kind, column.levels, column.unit, spread / 25 or 1)
            text = value_format.format_value(0 if abs(threshold) < 1e-5 * spread else threshold)
            suffix = {"category": "", "date": " or earlier"}.get(column.kind, " or less")
            subject = f"'{names[index]}' is {text}{suffix} in"
            yield _build_finding("distribution", names[index], None, rates, subject, "values")

    def _compare_shares(self) -> Iterator[DriftFinding]:
        cluster_ids, sizes = map(list, zip(*self._model.cluster_sizes.items(), strict=True))
        observed = self._cluster_counts, self._row_count
        for index, *rates in self._find_changes(np.array(sizes), sum(sizes), *observed):
            cluster_id = cluster_ids[index]
            name = self._model.cluster_names.get(cluster_id)
            subject = f"Segment {cluster_id}{f' ({name})' if name else ''} has"
            yield _build_finding("share", None, cluster_id, rates, subject, "rows")

    def _find_changes(self, *counts: IntArray | int) -> list[tuple[int, float, float]]:
        """Return the index and both rates of each changed event, by descending difference."""
        test_count = len(self._event_counts) + len(self._observed_counts) + self._model.n_clusters
        is_changed, fitted, observed = _test_rates(counts, _SIGNIFICANCE_LEVEL / test_count)
        order = np.argsort(-np.abs(fitted - observed), kind="stable")
        return [(i, float(fitted[i]), float(observed[i])) for i in order[is_changed[order]]]


def _test_rates(
    counts: tuple[IntArray | int, ...], significance_level: float
) -> tuple[BoolArray, FloatArray, FloatArray]:
    """G-test each pair of rates. ``counts`` has the events and the totals of two samples."""
    events, total, new_events, new_total = np.array(np.broadcast_arrays(*counts), dtype=np.float64)
    rates, new_rates = events / np.maximum(total, 1), new_events / np.maximum(new_total, 1)

    def compute_log_likelihood(successes: FloatArray, trials: FloatArray) -> FloatArray:
        terms = np.array([successes, trials - successes, trials])
        terms *= np.log(np.maximum(terms, 1))
        return terms[0] + terms[1] - terms[2]

    log_ratios = compute_log_likelihood(events, total)
    log_ratios += compute_log_likelihood(new_events, new_total)
    log_ratios -= compute_log_likelihood(events + new_events, total + new_total)
    # The Chernoff bound on the p-value is twice the likelihood ratio.
    is_changed = log_ratios > math.log(2 / significance_level)
    is_changed &= np.abs(rates - new_rates) >= _MIN_DIFFERENCE
    is_changed &= compute_cohens_h(rates, new_rates) >= _MIN_EFFECT_SIZE
    return is_changed, rates, new_rates


def compute_cohens_h(rates: Any, other_rates: Any) -> Any:
    """Return the size of the difference of two rates, on a scale that stabilizes its variance."""
    return 2 * np.abs(np.arcsin(np.sqrt(rates)) - np.arcsin(np.sqrt(other_rates)))


def _build_finding(
    kind: str, column: Hashable, cluster: int | None, rates: list[float], subject: str, noun: str
) -> DriftFinding:
    fitted, observed = map(format_percent, rates)
    message = f"{subject} {observed} of the {noun}, against {fitted} when fitted."
    return DriftFinding(kind, column, cluster, rates[0], rates[1], message)
