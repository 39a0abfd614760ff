"""Time windows as in Trane: a target after each cutoff, and features from strictly before it.

Times are converted to *ticks*, numbers in the window's ``tick_unit``. A *step* is the index of a
window. A *slot* is the integer ``entity_id * stride + step``: slots ascend by entity and then by
time, so a binary search finds the rows of any window.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from covey.geometry.arrays import FloatArray, IntArray
from covey.tasks.mata.dtypes import get_kind, to_floats
from covey.tasks.mata.operations import AGGREGATIONS
from covey.tasks.mata.spec import Duration, FrameSpec, TimeWindow, raise_invalid

_MAX_EXAMPLES = 20_000_000
_MIN_MONTH = pd.Timedelta(days=28)
_ALIGNMENT_TICKS = {"months": 12, "seconds": 86_400}
_TICK_DTYPES = {"months": "datetime64[M]", "seconds": "datetime64[s]"}


class _CutoffGrid(NamedTuple):
    """The cutoffs ``origin + step * interval`` in ticks, for steps from 1 to ``last_step``."""

    origin: float
    interval: float
    last_step: int

    @property
    def slot_stride(self) -> int:
        """The number of slots per entity: one per cutoff, one before them and one after them."""
        return self.last_step + 2

    def compute_slots(self, entity_ids: IntArray, ticks: FloatArray, offset: float) -> IntArray:
        """Return the slot of each row when all windows are shifted ``offset`` ticks later."""
        # Rounding keeps a time of 0.3 out of the window that ends at 3 * 0.1.
        steps = np.floor(np.round((ticks - self.origin - offset) / self.interval, 9))
        return entity_ids * self.slot_stride + steps.astype(np.int64).clip(0, self.last_step + 1)


def build_window_examples(
    frame: FrameSpec,
    keys: pd.DataFrame,
    features: pd.DataFrame,
    targets: pd.Series,
    all_times: pd.Series,
    is_forecast: bool = False,
) -> tuple[pd.DataFrame, pd.DataFrame, pd.Series, pd.Series]:
    """Build one example for each entity and each cutoff after the entity's first row.

    Parameters
    ----------
    frame : FrameSpec
        A frame with a time window.
    keys, features, targets : DataFrame, DataFrame, Series
        The key columns, feature columns and target values of the filtered rows.
    all_times : Series
        The unfiltered time column, so that the cutoffs do not depend on the filter.
    is_forecast : bool, default=False
        Whether to build only one example for each entity, with the end of the data as its cutoff.

    Returns
    -------
    tuple
        The fields of an ``ExampleSet``. The time column of its keys contains the cutoffs.
    """
    time = frame.time
    assert time is not None
    times = keys[time.column]
    if is_forecast:
        end_time = estimate_end_time(time, all_times.dropna())
        grid, times = _align_grid_to_end(time, times, end_time)
    else:
        grid = build_cutoff_grid(time, all_times.dropna())
    entity_ids = np.zeros(len(keys), dtype=np.int64)
    if frame.entity_columns:
        grouped = keys.groupby([keys[column] for column in frame.entity_columns], observed=True)
        entity_ids = grouped.ngroup().to_numpy(dtype=np.int64)
    order = np.lexsort((times.array.argsort(kind="stable").argsort(), entity_ids))
    entity_ids, targets = entity_ids[order], targets.iloc[order]
    ticks = to_ticks(time, times)[order]

    row_slots = grid.compute_slots(entity_ids, ticks, 0)
    target_slots = grid.compute_slots(entity_ids, ticks, time.lead.tick_count)
    first_rows = np.flatnonzero(np.diff(entity_ids, prepend=-1))
    if is_forecast:
        slots = np.arange(len(first_rows)) * grid.slot_stride + grid.last_step
    else:
        slots = _select_example_slots(frame, grid, row_slots[first_rows], target_slots)
    example_entities, steps = np.divmod(slots, grid.slot_stride)
    cutoffs = grid.origin + steps * grid.interval
    start = np.searchsorted(grid.compute_slots(entity_ids, ticks, -time.lag.tick_count), slots)
    end = np.searchsorted(row_slots, slots)

    lag_features: dict[str, Any] = {"rows (count)": end - start}
    previous_target = aggregate_slots(frame, targets, row_slots, slots - 1)
    if time.lag.tick_count >= time.window.tick_count:
        lag_features["target (previous)"] = previous_target
    if previous_target.hasnans:
        last_observed = aggregate_slots(frame, targets, row_slots, row_slots[end - 1])
        previous_target = previous_target.where(previous_target.notna(), last_observed)
    lag_features["time (since last row)"] = (cutoffs - ticks[end - 1]) / grid.interval
    for name, column in features.items():
        for statistic, values in _summarize_ranges(column.iloc[order], start, end).items():
            lag_features[f"{name} ({statistic})"] = values

    example_keys = keys.iloc[order[first_rows[example_entities]]].reset_index(drop=True)
    example_keys[time.column] = end_time if is_forecast else to_times(time, cutoffs, times)
    target = aggregate_slots(frame, targets, target_slots, slots)
    return example_keys, pd.DataFrame(lag_features), target, previous_target


def to_ticks(time: TimeWindow, times: pd.Series) -> FloatArray:
    """Convert ``times`` to ticks. Dates are taken in local time."""
    if time.window.tick_unit == "numbers":
        return to_floats(times).to_numpy()
    dates = times.dt.tz_localize(None).to_numpy().astype(_TICK_DTYPES[time.window.tick_unit])
    return dates.astype(np.int64).astype(np.float64)


def to_times(time: TimeWindow, ticks: FloatArray, reference: pd.Series) -> Any:
    """Convert ``ticks`` back to numbers, or to dates in the time zone of ``reference``."""
    if time.window.tick_unit == "numbers":
        return ticks.astype(np.int64) if (ticks % 1 == 0).all() else ticks
    dates = ticks.astype(np.int64).astype(_TICK_DTYPES[time.window.tick_unit])
    index, is_dst = pd.DatetimeIndex(dates.astype("datetime64[s]")), np.ones(len(dates), dtype=bool)
    return index.tz_localize(reference.dt.tz, ambiguous=is_dst, nonexistent="shift_forward")


def _check_time_column(time: TimeWindow, times: pd.Series) -> None:
    kind, window = get_kind(times), time.window
    if kind == "text" or times.empty:
        raise_invalid("time.column", f"{time.column!r} has no dates or numbers: name one that has")
    if (kind == "numbers") != (window.tick_unit == "numbers"):
        remedy = "give a number" if kind == "numbers" else 'give a duration such as "7 days"'
        raise_invalid("time.window", f"is {window}, but {time.column!r} holds {kind}: {remedy}")


def estimate_end_time(time: TimeWindow, times: pd.Series) -> Any:
    """Return the cutoff of a forecast: the end of the period that non-missing ``times`` cover."""
    _check_time_column(time, times)
    unique_times = times.drop_duplicates().sort_values()
    if time.window.tick_unit == "months" and not unique_times.diff().median() >= _MIN_MONTH:
        day = Duration(1, "day")
        time = TimeWindow(time.column, day, day, day)  # The data may end within a month.
    ticks = to_ticks(time, unique_times)
    end_tick = _estimate_end_tick(time, unique_times, ticks[np.isfinite(ticks)])
    if len(ticks) < 2:
        end_tick += time.window.tick_count
    return to_times(time, np.array([end_tick]), times)[0]


def _align_grid_to_end(
    time: TimeWindow, times: pd.Series, end_time: Any
) -> tuple[_CutoffGrid, pd.Series]:
    """Return a grid whose last cutoff is ``end_time``, and ``times`` shifted to match it."""
    if time.window.tick_unit == "months":
        end_time = end_time.tz_localize(None)
        month_start = (end_time - pd.Timedelta(seconds=1)).normalize() + pd.offsets.MonthBegin()
        times, end_time = times.dt.tz_localize(None) + (month_start - end_time), month_start
    end_tick, interval = to_ticks(time, pd.Series([end_time]))[0], time.window.tick_count
    step_count = int((end_tick - np.nanmin(to_ticks(time, times))) / interval) + 2
    return _CutoffGrid(end_tick - step_count * interval, interval, step_count), times


def build_cutoff_grid(time: TimeWindow, times: pd.Series) -> _CutoffGrid:
    """Return the cutoffs whose windows the non-missing ``times`` cover."""
    _check_time_column(time, times)
    window = time.window
    unique_times = times.drop_duplicates().sort_values()
    ticks = to_ticks(time, unique_times)
    ticks = ticks[np.isfinite(ticks)]
    interval, origin = window.tick_count, ticks[0]
    if window.tick_unit != "numbers":  # Align the origin within the day or the year.
        origin -= origin % np.gcd(int(interval), _ALIGNMENT_TICKS[window.tick_unit])
    # A partially covered last window is excluded, because it would understate every total.
    end_tick = _estimate_end_tick(time, unique_times, ticks)
    if not (step_count := (end_tick - origin - time.lead.tick_count) / interval) < _MAX_EXAMPLES:
        raise_invalid("time.window", f"of {window} gives too many cutoffs: give a longer one")
    if (last_step := int(np.floor(np.round(step_count, 9))) - 1) < 1:
        problem = f"of {window} and lead of {time.lead} leave no full window after the first"
        raise_invalid("time.window", f"{problem}: shorten them")
    return _CutoffGrid(origin, interval, last_step)


def _estimate_end_tick(time: TimeWindow, unique_times: pd.Series, ticks: FloatArray) -> float:
    """Estimate the end of the covered period: the last time plus the median sampling interval."""
    if len(ticks) < 2:
        return float(ticks[-1])
    if time.window.tick_unit != "months":
        return float(ticks[-1] + max(np.median(np.diff(ticks)), time.window.tick_unit == "seconds"))
    interval = unique_times.diff().median()
    if month_count := round(interval / pd.Timedelta(days=30.44)):
        return float(ticks[-1] + month_count)
    return float(to_ticks(time, unique_times.iloc[-1:] + max(interval, pd.Timedelta(days=1)))[0])


def _select_example_slots(
    frame: FrameSpec, grid: _CutoffGrid, first_slots: IntArray, target_slots: IntArray
) -> IntArray:
    """Return the slots that become examples: those after each entity's entry in ``first_slots``.

    If the aggregation is undefined for an empty window, only ``target_slots`` qualify.
    """
    stride = grid.slot_stride
    if AGGREGATIONS[frame.aggregation].empty_value is None:
        slots = np.unique(target_slots)
        return slots[(slots > first_slots[slots // stride]) & (slots % stride <= grid.last_step)]
    counts = np.maximum(grid.last_step - first_slots % stride, 0)
    if (total := counts.sum()) > _MAX_EXAMPLES:
        problem = f"gives {total:,} examples, and the limit is {_MAX_EXAMPLES:,}"
        raise_invalid("time.window", f"{problem}: give a longer one")
    return np.repeat(first_slots + 1 - (np.cumsum(counts) - counts), counts) + np.arange(total)


def aggregate_slots(
    frame: FrameSpec, values: pd.Series, row_slots: IntArray, output_slots: IntArray
) -> pd.Series:
    """Aggregate ``values`` by ``row_slots``, and return the result for each of ``output_slots``."""
    aggregation, is_observed = AGGREGATIONS[frame.aggregation], values.notna().to_numpy()
    result = aggregation.function(values[is_observed].groupby(row_slots[is_observed]))
    if aggregation.empty_value is None:
        return result.reindex(output_slots).reset_index(drop=True)
    result = result.reindex(output_slots, fill_value=aggregation.empty_value)
    if frame.aggregation != "count":
        # An empty window gives ``empty_value``, but a window of missing values is missing.
        missing_slots = np.setdiff1d(row_slots[~is_observed], row_slots[is_observed])
        result = result.mask(np.isin(output_slots, missing_slots))
    return result.reset_index(drop=True)


def _summarize_ranges(column: pd.Series, start: IntArray, end: IntArray) -> dict[str, Any]:
    """Return the last observed value and, if numeric, the mean of each ``column[start:end]``."""
    observed_rows = np.where(column.notna().to_numpy(), np.arange(len(column)), -1)
    last_rows = np.maximum.accumulate(observed_rows)[end - 1]
    last_rows = np.where(last_rows >= start, last_rows, -1)
    if get_kind(column) != "numbers":
        return {"last": column.array.take(last_rows, allow_fill=True)}
    values = np.append(to_floats(column).to_numpy(), np.nan)
    is_observed = ~np.isnan(values)
    # Sum each range separately: differences of a cumulative sum include other rows' rounding error.
    bounds = np.column_stack([start, end]).ravel()
    sums = np.add.reduceat(np.where(is_observed, values, 0.0), bounds)[::2]
    cumulative_counts = np.concatenate([[0], np.cumsum(is_observed)])
    counts = cumulative_counts[end] - cumulative_counts[start]
    return {"last": values[last_rows], "mean": sums / np.where(counts > 0, counts, np.nan)}
