"""Inference of a table's structure: its time axis, its panel unit and its keys."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from covey.geometry.arrays import IntArray
from covey.tables.aggregation import hints
from covey.tables.names import split_words
from covey.tasks.logs import EventLog, find_event_log
from covey.tasks.mata.dtypes import get_kind, to_floats
from covey.tasks.mata.history import RelatedLog
from covey.tasks.mata.operations import ColumnName
from covey.tasks.mata.spec import DEFAULT_LAG_WINDOWS, Duration, Split, TimeWindow

_ID_WORDS = {"id", "subject", "patient", "participant"}
_MIN_DISTINCT_TIMES = 5
_MIN_UNITS = 8
_MAX_LOGS, _MAX_LOG_KEYS = 2, 4
_MIN_PANEL_WINDOWS, _EVENT_WINDOWS = 12, 40
_DAY_SECONDS = 86_400
_PERIOD_DAYS = {"day": 1, "week": 7, "month": 30.4, "quarter": 91.3, "year": 365.25}
_PERIOD_SECONDS: dict[str, float] = {"minute": 60, "hour": 3600}
_PERIOD_SECONDS |= {unit: days * _DAY_SECONDS for unit, days in _PERIOD_DAYS.items()}


class RowGroups:
    """The grouping of the rows of ``table`` by ``columns``. ``ids`` is the group of each row."""

    def __init__(self, table: pd.DataFrame, columns: Sequence[ColumnName]) -> None:
        keys = [table[column] for column in columns]
        grouped = table.groupby(keys, observed=True, sort=False, dropna=False)
        self.ids: IntArray = grouped.ngroup().to_numpy()
        self.count = int(self.ids.max()) + 1
        self.mean_size = len(table) / self.count
        # A few duplicate keys are data errors, and do not justify aggregation.
        self.has_repeats = self.mean_size > 1.1


@dataclass(frozen=True, eq=False)
class TableStructure:
    """The lazily inferred structure of a table.

    Attributes
    ----------
    table : DataFrame
        The parsed table.
    entities : mapping
        The probability of each column that is labelled as an entity, in descending order.
    related_logs : sequence of RelatedLog
        The other tables from which history frames take features.
    """

    table: pd.DataFrame
    entities: Mapping[ColumnName, float]
    related_logs: Sequence[RelatedLog] = ()

    def get_groups(self, name: ColumnName) -> RowGroups:
        """Return the groups of the column ``name``, which need not be labelled as an entity."""
        return self.entity_groups.get(name) or RowGroups(self.table, [name])

    @cached_property
    def event_logs(self) -> list[EventLog]:
        """The entities that recur at irregular times, people first."""
        if (time_column := self.time_column) is None:
            dates = (name for name in self.table if get_kind(self.table[name]) == "dates")
            time_column = max(dates, key=self._rank_time_axis, default=None)
        if time_column is None:
            numbers = (name for name in self.table if get_kind(self.table[name]) == "numbers")
            time_column = next(filter(hints.is_time_name, numbers), None)
        if time_column is None:
            return []
        # Years and seasons index panels, whose missing rows are not an absence of events.
        is_date = get_kind(self.table[time_column]) == "dates"
        keys = [
            name
            for name in dict.fromkeys([*self.entities, *self.table])
            if not self._is_temporal(name)
            if hints.is_actor_name(name)
            or (is_date and hints.is_key_name(name))
            or (is_date and name in self.entities)
        ]
        keys.sort(key=lambda name: not hints.is_actor_name(name))
        logs: list[EventLog] = []
        for key in keys[:_MAX_LOG_KEYS]:
            # A name or a postcode of the first entity repeats its frames.
            if len(logs) < _MAX_LOGS and not any(key in log.static_columns for log in logs):
                logs += filter(None, [find_event_log(self.table, key, time_column)])
        return logs

    @cached_property
    def entity_groups(self) -> dict[Hashable, RowGroups]:
        """The groups of each entity, and of one combination of entities that is a unique key."""
        groups = {name: RowGroups(self.table, [name]) for name in self.entities}
        repeated = tuple(name for name in self.table if name in groups and groups[name].has_repeats)
        panel_key = tuple(name for name in (self.unit_column, self.time_column) if name in repeated)
        for columns in dict.fromkeys(key for key in (panel_key, repeated) if len(key) > 1):
            if not (composite_groups := RowGroups(self.table, columns)).has_repeats:
                return groups | {columns: composite_groups}
        return groups

    @cached_property
    def time_column(self) -> ColumnName | None:
        """The entity that orders the rows in time."""
        candidates = filter(self._is_time_axis, self.entities)
        return max(candidates, key=self._rank_time_axis, default=None)

    @cached_property
    def unit_column(self) -> ColumnName | None:
        """The panel unit: the first non-temporal entity that has several rows per value."""
        for name in self.entities:
            column = self.table[name]
            if not self._is_temporal(name) and column.count() > 1.1 * column.nunique() > 2:
                return name
        return None

    @cached_property
    def time_split(self) -> Split | None:
        """The split by ``time_column``, or else by a date column by which the rows are sorted."""
        dates = (name for name in self.table if get_kind(self.table[name]) == "dates")
        sorted_dates = (name for name in dates if self.table[name].is_monotonic_increasing)
        if (column := self.time_column) is None:
            column = next(filter(self._is_time_axis, sorted_dates), None)
        return None if column is None else Split("time", column)

    @cached_property
    def entity_split(self) -> Split | None:
        """The split by ``unit_column``, or else by a repeating column that is named like an ID."""
        names = [name for name in self.table if _ID_WORDS.intersection(split_words(name)[-1:])]
        for name in names if self.unit_column is None else [self.unit_column, *names]:
            if self.table[name].count() / 1.1 > self.table[name].nunique() >= _MIN_UNITS:
                return Split("entity", name)
        return None

    @cached_property
    def forecast_window(self) -> TimeWindow | None:
        """The shortest standard period that typically has a row of the table, or of each unit."""
        if self.time_column is None:
            return None
        times = self.table[self.time_column].dropna().drop_duplicates().sort_values()
        is_date = get_kind(times) == "dates"
        ticks = (times - times.min()).dt.total_seconds() if is_date else to_floats(times).dropna()
        intervals = np.diff(ticks)
        interval, time_range = float(np.median(intervals)), float(intervals.sum())
        min_length = interval
        if self.unit_column is not None:
            rows_per_unit = self.entity_groups[self.unit_column].mean_size
            min_length = min(time_range / rows_per_unit, time_range / _MIN_PANEL_WINDOWS)
        if is_date:
            if len(np.unique(intervals)) > len(intervals) / 10:  # Irregular times: an event log.
                min_length = max(min_length, min(time_range / _EVENT_WINDOWS, _DAY_SECONDS))
            min_seconds = 0.9 * max(interval, min_length)
            units = [unit for unit, seconds in _PERIOD_SECONDS.items() if seconds >= min_seconds]
            year_count = max(1, round(interval / _PERIOD_SECONDS["year"]))
            window = Duration(1, units[0]) if units else Duration(year_count, "year")
        else:
            length = interval * max(1, round(min_length / interval))
            window = Duration(int(length) if length.is_integer() else length)
        lag = Duration(DEFAULT_LAG_WINDOWS * window.count, window.unit)
        return TimeWindow(self.time_column, window, Duration(0, window.unit), lag)

    @cached_property
    def skips_weekdays(self) -> bool:
        """Whether the window is at most one day long, and some weekday has no rows."""
        time = self.forecast_window
        if time is None or time.window.tick_unit != "seconds":
            return False
        weekdays = self.table[time.column].dt.day_of_week
        return time.window.tick_count <= _DAY_SECONDS and weekdays.nunique() < 7

    def _is_temporal(self, name: ColumnName) -> bool:
        """Return whether the column ``name`` holds dates, or is named like a unit of time."""
        is_date = get_kind(self.table[name]) == "dates"
        return is_date or hints.has_any_word(name, hints.TIME_WORDS)

    def _is_time_axis(self, name: ColumnName) -> bool:
        sample = self.table[name].iloc[:: 1 + len(self.table) // 50_000]
        is_ordered = get_kind(sample) != "text" and self._is_temporal(name)
        return is_ordered and sample.nunique() >= _MIN_DISTINCT_TIMES

    def _rank_time_axis(self, name: ColumnName) -> tuple[bool, float]:
        """Prefer dates, the earliest first (order before shipping), then years to other numbers."""
        column = self.table[name]
        if get_kind(column) == "dates":
            return True, -column.min().timestamp()
        return False, float(column.min() > 1000)
