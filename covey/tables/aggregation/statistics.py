"""Mergeable per-entity statistics of events: the one aggregation that all callers share."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from covey.tables._typing import FloatArray, IntArray

RECENCY, FREQUENCY, TENURE = "recency", "frequency", "tenure"
# The function that merges each statistic, and its identity. "latest" holds ``time + 1j * value``,
# because NumPy orders complex numbers lexicographically.
_MERGE_RULES: dict[str, tuple[np.ufunc, float]] = {
    **dict.fromkeys(("rows", "total", "observed", "levels"), (np.add, 0.0)),
    "first": (np.fmin, np.nan),
    **dict.fromkeys(("last", "latest"), (np.fmax, np.nan)),
}


class LevelCodes(NamedTuple):
    """The index in ``levels`` of each event, or a negative number for any other value."""

    codes: IntArray
    levels: Sequence[Hashable]


@dataclass(frozen=True, eq=False)
class Events:
    """The parsed rows of a log. Missing values are NaN.

    Attributes
    ----------
    entity_ids : array
        The index of each event's entity.
    times : array
        The time of each event. Dates are days since 1970.
    numbers, categories, attributes : mapping
        By column name: the values that are summed and averaged, those whose levels are counted,
        and those of which the latest is kept.
    """

    entity_ids: IntArray
    times: FloatArray
    numbers: Mapping[Hashable, FloatArray] = field(default_factory=dict)
    categories: Mapping[Hashable, LevelCodes] = field(default_factory=dict)
    attributes: Mapping[Hashable, FloatArray] = field(default_factory=dict)

    def take_rows(self, rows: slice | np.ndarray) -> Self:
        """Return the events that the indexer ``rows`` selects."""
        return type(self)(
            self.entity_ids[rows],
            self.times[rows],
            {name: values[rows] for name, values in self.numbers.items()},
            {
                name: LevelCodes(codes[rows], levels)
                for name, (codes, levels) in self.categories.items()
            },
            {name: values[rows] for name, values in self.attributes.items()},
        )


class EntityStatistics:
    """The statistics of ``events`` for each of ``entity_count`` entities.

    Statistics of disjoint sets of events can be merged in any order.
    """

    def __init__(self, events: Events, entity_count: int) -> None:
        ids = events.entity_ids

        def count_rows(weights: np.ndarray | None = None) -> FloatArray:
            return np.bincount(ids, weights, entity_count).astype(np.float64, copy=False)

        def reduce_rows(ufunc: np.ufunc, row_ids: IntArray, values: FloatArray) -> FloatArray:
            result = np.full(entity_count, np.nan)
            ufunc.at(result, row_ids, values)
            return result

        self._levels = {name: levels for name, (_, levels) in events.categories.items()}
        row_counts = count_rows()
        arrays: dict[tuple[str, Hashable], np.ndarray] = {
            ("rows", None): row_counts,
            ("first", None): reduce_rows(np.fmin, ids, events.times),
            ("last", None): reduce_rows(np.fmax, ids, events.times),
        }
        for name, values in events.numbers.items():
            is_complete = not (is_missing := np.isnan(values)).any()
            arrays["total", name] = count_rows(values if is_complete else np.nan_to_num(values))
            arrays["observed", name] = row_counts.copy() if is_complete else count_rows(~is_missing)
        for name, (codes, levels) in events.categories.items():
            stride = len(levels) + 1
            counts = np.bincount(ids * stride + codes.clip(-1) + 1, None, entity_count * stride)
            arrays["levels", name] = counts.reshape(-1, stride)[:, 1:].astype(np.float64)
        for name, values in events.attributes.items():
            # An event without a time precedes all others. Of equal times, the largest value wins.
            times = np.where(np.isnan(values), np.nan, np.fmax(events.times, -1e300))
            latest_times = reduce_rows(np.fmax, ids, times)
            rows = np.flatnonzero(times == latest_times[ids])
            arrays["latest", name] = latest_times + 1j * reduce_rows(
                np.fmax, ids[rows], values[rows]
            )
        self._arrays = arrays

    def merge(self, other: Self, entity_ids: IntArray | None = None) -> None:
        """Add the events of ``other`` in place.

        ``entity_ids`` maps the entities of ``other`` to distinct indices here, which may exceed
        the current count. By default both have the same entities.
        """
        rows = slice(None) if entity_ids is None else entity_ids
        new_count = (
            0 if entity_ids is None else entity_ids.max(initial=-1) + 1 - len(self.row_counts)
        )
        for key, values in self._arrays.items():
            ufunc, identity = _MERGE_RULES[key[0]]
            if new_count > 0:
                values = np.concatenate([values, np.full((new_count, *values.shape[1:]), identity)])
            values[rows] = ufunc(values[rows], other._arrays[key])
            self._arrays[key] = values

    @property
    def row_counts(self) -> FloatArray:
        """The number of events of each entity."""
        return self._arrays["rows", None]

    @property
    def first_times(self) -> FloatArray:
        """The time of each entity's first event."""
        return self._arrays["first", None]

    @property
    def last_times(self) -> FloatArray:
        """The time of each entity's last event."""
        return self._arrays["last", None]

    def get_totals(self, name: Hashable) -> FloatArray:
        """Return each entity's sum of the number column ``name``."""
        return _round_significant(self._arrays["total", name])

    def get_latest(self, name: Hashable) -> FloatArray:
        """Return each entity's last non-missing value of the attribute ``name``."""
        latest = self._arrays["latest", name]
        return np.where(np.isnan(latest), np.nan, latest.imag)

    def compute_features(self, reference_time: float | FloatArray) -> dict[str, FloatArray]:
        """Return recency and tenure at ``reference_time``, frequency, totals, means and shares."""
        features = {
            RECENCY: reference_time - self.last_times,
            FREQUENCY: self.row_counts.copy(),
            TENURE: reference_time - self.first_times,
        }
        for (statistic, name), values in self._arrays.items():
            if statistic == "observed":
                totals = features[f"{name} (total)"] = self.get_totals(name)
                features[f"{name} (mean)"] = divide_or_nan(totals, values)
            elif statistic == "levels":
                for level, counts in zip(self._levels[name], values.T, strict=True):
                    features[f"{name}: {level} (share)"] = divide_or_nan(counts, self.row_counts)
        return features


def divide_or_nan(numerators: FloatArray, denominators: FloatArray) -> FloatArray:
    """Divide element-wise, with NaN where the denominator is not positive."""
    return numerators / np.where(denominators > 0, denominators, np.nan)


def _round_significant(values: FloatArray) -> FloatArray:
    """Round to 9 decimal places and 12 digits, which removes the effect of the summation order."""
    scales = 10.0 ** (12 - np.ceil(np.log10(np.abs(values).clip(1e3, 1e300))))
    return np.where(np.isinf(values), np.nan, np.round(values * scales) / scales + 0.0)
