"""Recognition of event logs, and the choice of their window from the gaps between events."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from covey.geometry.arrays import FloatArray, IntArray
from covey.tables.aggregation.hints import has_any_word, is_static, select_share_levels
from covey.tables.aggregation.statistics import RECENCY, TENURE, EntityStatistics, Events
from covey.tables.typed_columns import sample_row_indices
from covey.tasks.mata.dtypes import get_kind
from covey.tasks.mata.events import DAY_SECONDS, to_days
from covey.tasks.mata.operations import ColumnName
from covey.tasks.mata.spec import (
    DEFAULT_LAG_WINDOWS,
    Duration,
    History,
    ShareLevels,
    TimeWindow,
    get_default_lags,
)

_SAMPLE_ROWS = 100_000
_MIN_ENTITIES, _MIN_GAPS, _MIN_WINDOWS = 20, 30, 6
_GAP_QUANTILE = 0.75
_MAX_SHARE_COLUMNS, _MAX_CATEGORY_LEVELS = 8, 50
_MIN_SNAPSHOT_CORRELATION, _MIN_BINNING_CORRELATION = 0.95, 0.997
_SNAPSHOT_WORDS = {
    *("churn", "churned", "active", "inactive", "lapsed", "cancelled", "canceled", "closed"),
    *("lifetime", "ltv", "clv", "total", "last", "latest", "recency", "current"),
}
_UNIX_DAY_LENGTHS = (DAY_SECONDS, 1000 * DAY_SECONDS)
_MONTH_DAYS = 30
_WINDOWS = [
    Duration(count, unit)
    for unit, counts in {
        "minute": (1, 10),
        "hour": (1, 6),
        "day": (1, 3),
        "week": (1, 2),
        "month": (1, 2, 3, 6),
        "year": (1, 2, 5),
    }.items()
    for count in counts
]


class EventLog(NamedTuple):
    """The events of one entity column.

    Attributes
    ----------
    entity : column name
    time : TimeWindow
        The window and the history features of its frames.
    return_rate : float
        The fraction of windows after an entity's first event in which it has another.
    static_columns : tuple
        The columns that describe the entity, and not the event.
    snapshot_columns : tuple
        The static columns that summarize the whole log, and so reveal events after a cutoff.
    """

    entity: ColumnName
    time: TimeWindow
    return_rate: float
    static_columns: tuple[ColumnName, ...]
    snapshot_columns: tuple[ColumnName, ...]


def find_event_log(
    table: pd.DataFrame, entity: ColumnName, time_column: ColumnName
) -> EventLog | None:
    """Describe the events of ``entity``. Return None for a panel, or if too few recur."""
    sample, entity_ids = sample_entities(table, entity)
    times = to_days(sample[time_column])
    has_time = ~np.isnan(times)
    sample, entity_ids, times = sample[has_time], entity_ids[has_time], times[has_time]
    if len(np.unique(entity_ids)) < _MIN_ENTITIES:
        return None
    is_date = get_kind(sample[time_column]) == "dates"
    start, end = np.quantile(times, [0.001, 0.999])
    day_length = 1 if is_date else next((n for n in _UNIX_DAY_LENGTHS if 7e3 < start / n < 5e4), 0)
    # Over a long log, the events of one day are one visit, and their gaps are not informative.
    is_long = 0 < 28 * day_length < end - start
    gaps = _compute_gaps(entity_ids, times - times % day_length if is_long else times)
    if len(gaps) < _MIN_GAPS:
        return None
    gap = float(np.quantile(gaps, _GAP_QUANTILE, method="lower"))
    if (
        choice := _select_window(gap, gaps.min(), end - start, _list_windows(is_date, day_length))
    ) is None:
        return None
    window, length = choice
    visits = pd.DataFrame({"id": entity_ids, "step": (times - start) // length}).drop_duplicates()
    last_step = (end - start) // length - 1
    steps = visits[visits["step"].between(0, last_step)].groupby("id")["step"]
    return_rate = (steps.size() - 1).sum() / max((last_step - steps.min()).sum(), 1)
    is_regular = np.mean(np.abs(gaps / np.median(gaps) - 1) < 0.15) > 0.7
    if is_regular and return_rate > 0.9:
        return None
    features = sample.drop(columns=[entity, time_column])
    static_columns = tuple(name for name in features if is_static(features[name], entity_ids))
    attributes, measures = features[list(static_columns)], features.drop(columns=[*static_columns])
    lags = [lag for lag in get_default_lags(window) if lag.count <= last_step * window.count]
    history = History(tuple(lags), select_shares(measures), static_columns)
    lag = Duration(DEFAULT_LAG_WINDOWS * window.count, window.unit)
    time = TimeWindow(time_column, window, Duration(0, window.unit), lag, history)
    snapshots = tuple(find_snapshot_columns(attributes, measures, entity_ids, times))
    return EventLog(entity, time, float(return_rate), static_columns, snapshots)


def sample_entities(table: pd.DataFrame, entity: ColumnName) -> tuple[pd.DataFrame, IntArray]:
    """Return all rows of a sample of the values of ``entity``, and the entity of each row."""
    entity_ids, keys = pd.factorize(table[entity])
    sample_size = max(len(keys) * _SAMPLE_ROWS // len(table), 5 * _MIN_ENTITIES)
    is_sampled = np.zeros(len(keys) + 1, dtype=bool)
    is_sampled[sample_row_indices(len(keys), sample_size)] = True
    rows = np.flatnonzero(is_sampled[entity_ids])
    return table.take(rows), pd.factorize(entity_ids[rows])[0]


def _compute_gaps(entity_ids: IntArray, times: FloatArray) -> FloatArray:
    """Return the positive intervals between the consecutive events of each entity."""
    order = np.lexsort((times, entity_ids))
    gaps = np.diff(times[order])
    return gaps[(np.diff(entity_ids[order]) == 0) & (gaps > 0)]


def _list_windows(is_date: bool, day_length: int) -> dict[Duration, float]:
    """Return the standard periods of a time axis with their lengths. ``day_length`` may be 0."""
    days = {"months": _MONTH_DAYS, "seconds": 1 / DAY_SECONDS}
    lengths = {window: window.tick_count * days[window.tick_unit] for window in _WINDOWS}
    if is_date:
        return lengths
    counts = [round(length * day_length) for length in lengths.values()]
    if not day_length:
        counts = [factor * 10**power for power in range(-3, 13) for factor in (1, 2, 3, 5)]
    return {Duration(round(count, 3)): count for count in counts}


def _select_window(
    gap: float, resolution: float, time_range: float, lengths: dict[Duration, float]
) -> tuple[Duration, float] | None:
    """Return the one of ``lengths`` nearest to ``gap`` that fits ``time_range`` several times."""
    max_length = 1.02 * time_range / _MIN_WINDOWS
    choices = [pair for pair in lengths.items() if 0.9 * resolution <= pair[1] <= max_length]
    return min(choices, key=lambda pair: abs(np.log(pair[1] / gap)), default=None)


def select_shares(columns: pd.DataFrame) -> ShareLevels:
    """Return the frequent levels of each category column."""
    shares = [
        (name, tuple(map(str, levels)))
        for name, column in columns.items()
        if get_kind(column) == "text"
        and 1 < column.nunique() <= _MAX_CATEGORY_LEVELS
        and (levels := select_share_levels(column))
    ]
    return tuple(shares[:_MAX_SHARE_COLUMNS])


def find_snapshot_columns(
    attributes: pd.DataFrame, measures: pd.DataFrame, entity_ids: IntArray, times: np.ndarray
) -> Iterator[ColumnName]:
    """Yield the entity ``attributes`` that were computed from the events and their ``measures``.

    Examples are a lifetime total, the date of the last order, and a status that follows from it.
    """
    if attributes.empty:
        return
    numbers = {
        name: to_days(column) for name, column in measures.items() if get_kind(column) == "numbers"
    }
    statistics = EntityStatistics(Events(entity_ids, times, numbers), entity_ids.max() + 1)
    aggregates = pd.DataFrame(statistics.compute_features(0.0)).drop(columns=TENURE)
    # A stable trait, such as a price tier, explains a mean without being computed from it.
    ranks = aggregates.filter(regex=r"(?<!\(mean\))$").rank()
    attributes = attributes.groupby(entity_ids).first().reindex(ranks.index)
    for name, values in attributes.items():
        if has_any_word(name, _SNAPSHOT_WORDS) or _has_snapshot_levels(values):
            is_snapshot = True
        elif get_kind(values) == "dates":
            is_snapshot = (
                to_days(values) > statistics.first_times + 1
            ).sum() > 0.2 * values.count()
        elif get_kind(values) == "text" or values.nunique() <= 5:
            is_snapshot = _is_binning(values, ranks)
        else:
            correlations = ranks.loc[:, ranks.nunique() > 1].corrwith(values.astype(float).rank())
            is_snapshot = correlations.abs().max() > _MIN_SNAPSHOT_CORRELATION
        if is_snapshot:
            yield name


def _is_binning(classes: pd.Series, ranks: pd.DataFrame) -> bool:
    """Return whether ``classes`` are nearly disjoint intervals of some column of ``ranks``."""
    codes = pd.factorize(classes, use_na_sentinel=False)[0]
    if not 1 <= codes.max() < 10:
        return False
    for name, values in ranks.items():
        class_means = values.groupby(codes).transform("mean")
        # The correlation that disjoint intervals of these sizes would have.
        max_correlation = np.sqrt(1 - ((np.bincount(codes) / len(codes)) ** 3).sum())
        is_varied = class_means.nunique() > 1 and np.sort(np.bincount(codes))[-2] >= 10
        # A stable trait can separate totals well. It rarely separates the time of the last event.
        threshold = _MIN_SNAPSHOT_CORRELATION if name == RECENCY else _MIN_BINNING_CORRELATION
        if is_varied and values.corr(class_means) > threshold * max_correlation:
            return True
    return False


def _has_snapshot_levels(values: pd.Series) -> bool:
    """Return whether ``values`` are a status such as "active" or "churned"."""
    levels = values.dropna().unique() if get_kind(values) == "text" else []
    return len(levels) < 10 and any(str(level).lower() in _SNAPSHOT_WORDS for level in levels)
