"""Examples of a history frame: each entity at each cutoff, described by all its earlier events.

The events are sorted by time, and the statistics of a cutoff are computed from a prefix of them.
No feature can therefore read an event at or after its cutoff.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from covey.geometry.arrays import BoolArray, FloatArray, IntArray
from covey.tables.aggregation.statistics import (
    FREQUENCY,
    RECENCY,
    TENURE,
    EntityStatistics,
    Events,
    divide_or_nan,
)
from covey.tasks.mata import windows
from covey.tasks.mata.dtypes import get_kind, to_float_array
from covey.tasks.mata.events import DAY_SECONDS, EventTable, match_keys, to_days
from covey.tasks.mata.expressions import compute_row_targets
from covey.tasks.mata.spec import Duration, FrameSpec, Join, TimeWindow, raise_invalid

# Of more cutoffs, or of cutoffs with more examples in total, only the latest are used.
_MAX_CUTOFFS, _MIN_CUTOFFS, _MAX_EXAMPLES = 200, 6, 2_000_000
_DECAY_WINDOWS = 4
_MIN_ROWS_FOR_OUTLIERS = 1000


class RelatedLog(NamedTuple):
    """A "history" join, and the parsed table that it names."""

    join: Join
    table: pd.DataFrame


def build_history_examples(
    frame: FrameSpec,
    table: pd.DataFrame,
    filter_mask: BoolArray,
    related_logs: Sequence[RelatedLog],
    is_forecast: bool,
) -> tuple[pd.DataFrame, pd.DataFrame, pd.Series, pd.Series]:
    """Build one example for each entity and each cutoff after the entity's first event.

    Parameters
    ----------
    frame : FrameSpec
        A frame with a history.
    table : DataFrame
        The parsed, unfiltered log.
    filter_mask : array
        The rows that count towards the target.
    related_logs : sequence of RelatedLog
        Other logs. Those that are joined on the frame's entity add their history.
    is_forecast : bool
        Whether the only cutoff is the end of ``table``.

    Returns
    -------
    tuple
        The fields of an ``ExampleSet``. The time column of its keys contains the cutoffs.
    """
    time, history = frame.time, frame.history
    assert time is not None and history is not None
    entity_ids, entities = _encode_entities(table[list(frame.entity_columns)])
    cutoffs = _select_cutoffs(time, table[time.column].dropna(), len(entities), is_forecast)
    if not is_forecast and not filter_mask.any():
        raise_invalid("filter_by", "keeps no row of the table: check its values and spelling")
    times, targets = to_days(table[time.column]), compute_row_targets(frame, table)
    columns = table.drop(columns=[*frame.key_columns, *frame.exclude], errors="ignore")
    log = EventTable(columns, entity_ids, times, history.shares, history.attributes)
    logs = {"": log}
    if frame.filter or frame.row_operation:
        values = pd.DataFrame(index=table.index)
        if frame.target_columns and get_kind(targets) == "numbers":
            values["value"] = to_float_array(targets)
        logs["target events: "] = EventTable(
            values, np.where(filter_mask, entity_ids, -1), times, ()
        )
    for join, other in related_logs:
        if (join.on,) == frame.entity_columns:
            other_ids, other_times = (
                match_keys(other[join.key], entities[join.on]),
                other[join.time],
            )
            logs[f"{join.table}."] = EventTable(
                other[list(join.columns)], other_ids, to_days(other_times), join.shares
            )

    # An entity has an example at each cutoff after its first event.
    first_times = EntityStatistics(Events(log.events.entity_ids, log.events.times), len(entities))
    is_example = first_times.first_times < to_days(cutoffs)[:, None]
    steps, example_entities = np.nonzero(is_example)
    features: dict[str, Any] = {}
    for prefix, events in logs.items():
        blocks = _iter_history(events, time, cutoffs, is_example)
        features |= pd.concat(blocks, ignore_index=True).add_prefix(prefix).to_dict("series")
    keys = entities.take(example_entities).reset_index(drop=True)
    keys[time.column] = cutoffs.take(steps).array
    if time.window.tick_unit == "seconds" and time.window.tick_count < 7 * DAY_SECONDS:
        dates = keys[time.column].dt
        features[f"{time.column} (time of week)"] = dates.day_of_week + dates.hour / 24

    rows = log.rows[filter_mask[log.rows]]

    def aggregate_targets(starts: FloatArray, ends: FloatArray) -> pd.Series:
        row_steps = np.searchsorted(starts, times[rows], side="right") - 1
        is_inside = (row_steps >= 0) & (times[rows] < ends[row_steps])
        row_slots = (row_steps * len(entities) + entity_ids[rows])[is_inside]
        slots = steps * len(entities) + example_entities
        return windows.aggregate_slots(frame, targets.iloc[rows[is_inside]], row_slots, slots)

    starts = _shift_times(cutoffs, time.lead, 1)
    target = aggregate_targets(to_days(starts), to_days(_shift_times(starts, time.window, 1)))
    previous = aggregate_targets(to_days(_shift_times(cutoffs, time.window, -1)), to_days(cutoffs))
    return keys, pd.DataFrame(features), target, previous


def _encode_entities(keys: pd.DataFrame) -> tuple[IntArray, pd.DataFrame]:
    """Return the entity of each row, or -1 for a missing key, and the sorted distinct keys."""
    if not keys.shape[1]:
        return np.zeros(len(keys), dtype=np.int64), keys.iloc[:1]
    grouped = keys.groupby([keys[name] for name in keys], observed=True)
    entity_ids = grouped.ngroup().to_numpy(dtype=np.int64, na_value=-1)
    if entity_ids.max() < 0:
        raise_invalid("entity", "is missing in every row: name another column")
    rows = np.empty(entity_ids.max() + 2, dtype=np.int64)
    rows[entity_ids] = np.arange(len(keys))
    return entity_ids, keys.take(rows[:-1])


def _select_cutoffs(
    time: TimeWindow, times: pd.Series, entity_count: int, is_forecast: bool
) -> pd.Series:
    if len(times) >= _MIN_ROWS_FOR_OUTLIERS and get_kind(times) != "text":
        # An isolated time, such as a mistyped year, must not extend the period.
        days = to_days(times)
        low, high = np.nanquantile(days, [0.005, 0.995], method="nearest")
        times = times[np.abs(days - (low + high) / 2) <= high - low] if low < high else times
    if is_forecast:
        return pd.Series([windows.estimate_end_time(time, times)])
    grid = windows.build_cutoff_grid(time, times)
    count = min(_MAX_CUTOFFS, max(_MIN_CUTOFFS, _MAX_EXAMPLES // entity_count), grid.last_step)
    steps = np.arange(grid.last_step - count, grid.last_step) + 1
    return pd.Series(
        windows.to_times(time, np.round(grid.origin + steps * grid.interval, 9), times)
    )


def _shift_times(times: pd.Series, duration: Duration, sign: int) -> pd.Series:
    """Add ``sign`` times ``duration`` to ``times``, in local time."""
    if get_kind(times) != "dates":
        return (times + sign * duration.count).round(9)
    unit = "months" if duration.tick_unit == "months" else "seconds"
    return times.dt.tz_localize(None) + pd.DateOffset(**{unit: sign * int(duration.tick_count)})


def _iter_history(
    log: EventTable, time: TimeWindow, cutoffs: pd.Series, is_example: BoolArray
) -> Iterator[pd.DataFrame]:
    """Yield the features at each cutoff, of the entities in that row of ``is_example``."""
    assert time.history is not None
    events, entity_count = log.events, is_example.shape[1]
    # Several events of one day, such as the lines of an order, are one visit.
    is_daily = time.window.tick_unit == "months" or time.window.tick_count > DAY_SECONDS
    periods = np.floor(events.times) if is_daily and time.window.unit else events.times
    is_visit = ~pd.DataFrame({"id": events.entity_ids, "period": periods}).duplicated().to_numpy()
    lag_events = Events(events.entity_ids, events.times, events.numbers)
    lag_starts = {
        lag: np.searchsorted(events.times, to_days(_shift_times(cutoffs, lag, -1)))
        for lag in time.history.lags
    }

    lengths = to_days(cutoffs) - to_days(_shift_times(cutoffs, time.window, -1))

    def count_visits(rows: slice, weights: float | FloatArray = 1.0) -> np.ndarray:
        return np.bincount(events.entity_ids[rows], is_visit[rows] * weights, entity_count)

    statistics, start = EntityStatistics(events.take_rows(slice(0)), entity_count), 0
    visit_counts = np.zeros(entity_count)
    for step, cutoff in enumerate(to_days(cutoffs)):
        end = int(np.searchsorted(events.times, cutoff))
        statistics.merge(EntityStatistics(events.take_rows(slice(start, end)), entity_count))
        visit_counts, start = visit_counts + count_visits(slice(start, end)), end
        features: dict[str, Any] = dict(log.compute_features(statistics, cutoff))
        mean_gaps = divide_or_nan(features[TENURE] - features[RECENCY], visit_counts - 1)
        # The rate of repeat visits, shrunk so that one recent visit does not imply a high rate.
        rates = (visit_counts - 0.5) / (features[TENURE] / lengths[step] + 1)
        ages = (cutoff - events.times[:end]) / (_DECAY_WINDOWS * lengths[step])
        features |= {
            "visits": visit_counts,
            "visits per window": rates,
            "visits (decayed)": count_visits(slice(end), np.exp(-ages)),
            "mean gap": mean_gaps,
            "recency / mean gap": divide_or_nan(features[RECENCY], mean_gaps),
        }
        for lag, starts in lag_starts.items():
            rows = slice(starts[step], end)
            recent = EntityStatistics(lag_events.take_rows(rows), entity_count)
            features[f"{FREQUENCY} (last {lag})"] = recent.row_counts
            features[f"visits (last {lag})"] = count_visits(rows)
            for name in events.numbers:
                features[f"{name} (total, last {lag})"] = recent.get_totals(name)
        yield pd.DataFrame({name: values[is_example[step]] for name, values in features.items()})
