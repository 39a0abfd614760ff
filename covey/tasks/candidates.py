"""Generation of candidate frames for a target: one per entity, the root entity and a forecast."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from covey.tables.aggregation.hints import ADDITIVE_WORDS, RATE_WORDS, has_any_word
from covey.tasks.frame import Frame
from covey.tasks.mata.dtypes import parse_booleans, to_floats
from covey.tasks.mata.operations import ColumnName
from covey.tasks.structure import RowGroups, TableStructure

# Once a unique key has a frame, a second key or the root entity defines the same examples.
_REDUNDANT_PRIOR = 0.02
_MIN_GROUPS = 3
_SAMPLE_ROWS = 20_000


class FrameCandidate(NamedTuple):
    """An unvalidated frame.

    Attributes
    ----------
    frame : Frame
        The frame.
    prior : float
        The plausibility of the frame given its target, from 0 to 1.
    groups : RowGroups or None
        The groups of rows that must be sampled together to validate the frame.
    """

    frame: Frame
    prior: float
    groups: RowGroups | None


def generate_frames(
    target: ColumnName, ml_type: str, structure: TableStructure
) -> Iterator[FrameCandidate]:
    """Yield the candidate frames that predict the column ``target``."""
    column, unit = structure.table[target], structure.unit_column
    unit_groups = None if unit is None else structure.entity_groups[unit]
    # A model can memorize a target that is constant within each unit. Such a target is tested on
    # unseen units, and is not forecast.
    is_static = unit_groups is not None and _is_constant_within(column, unit_groups)
    splits = [structure.time_split, structure.entity_split]
    row_split = next(filter(None, reversed(splits) if is_static else splits), None)
    row_frame = Frame(target=target, ml_type=ml_type, split=row_split)
    has_key = False
    for entity, groups in structure.entity_groups.items():
        probability = structure.entities.get(entity, 0.5)
        if not groups.has_repeats:
            prior = _REDUNDANT_PRIOR if has_key else 0.9 + 0.1 * probability
            yield FrameCandidate(replace(row_frame, entity=entity), prior, unit_groups)
            has_key = True
        elif groups.count >= _MIN_GROUPS:
            aggregation, frame_type = _select_aggregation(column, ml_type, groups)
            split = structure.time_split if entity == structure.time_column else None
            frame = Frame(target=target, ml_type=frame_type, entity=entity, aggregation=aggregation)
            prior = (0.95 if aggregation == "first" else 0.6) * probability
            yield FrameCandidate(replace(frame, split=split), prior, groups)
    yield FrameCandidate(row_frame, _REDUNDANT_PRIOR if has_key else 0.9, unit_groups)
    aggregation, frame_type = _select_aggregation(column, ml_type, None)
    if log := next(iter(structure.event_logs), None):
        if target not in (log.entity, log.time.column, *log.static_columns):
            forecast = Frame(
                entity=log.entity,
                target=target,
                ml_type=frame_type,
                aggregation=aggregation,
                time=log.time,
                exclude=log.snapshot_columns,
            )
            yield FrameCandidate(forecast, 0.8, structure.get_groups(log.entity))
        return
    time = structure.forecast_window
    if time and not is_static and (ml_type == "regression" or unit is not None):
        if aggregation == "sum" and structure.skips_weekdays:
            aggregation = "mean"  # The sum would be trivially zero on the skipped weekdays.
        forecast = Frame(
            entity=unit, target=target, ml_type=frame_type, aggregation=aggregation, time=time
        )
        yield FrameCandidate(forecast, 0.8 if has_key else 0.55, unit_groups)


def _select_aggregation(
    column: pd.Series, ml_type: str, groups: RowGroups | None
) -> tuple[str, str]:
    """Return the aggregation for ``column`` and the ``ml_type`` of the aggregated target.

    Amounts use "sum", other numbers "mean", booleans "any" or "mean", and other classes "last".
    ``groups`` is None for a time window.
    """
    if groups is not None and _is_constant_within(column, groups):
        return "first", ml_type
    if ml_type == "regression":
        is_additive = has_any_word(column.name, ADDITIVE_WORDS)
        return "sum" if is_additive and not has_any_word(
            column.name, RATE_WORDS
        ) else "mean", ml_type
    sample = parse_booleans(column.iloc[:_SAMPLE_ROWS])
    if sample is None or parse_booleans(column) is None:
        return "last", ml_type
    # A frequent event occurs in nearly every group, so its rate is more informative than "any".
    is_rare = groups is None or to_floats(sample).mean() * groups.mean_size < 1.5
    return ("any", ml_type) if is_rare else ("mean", "regression")


def _is_constant_within(column: pd.Series, groups: RowGroups) -> bool:
    """Return whether ``column`` has one value per group, in a sample of ``groups``."""
    rows = np.flatnonzero(groups.ids < max(3, _SAMPLE_ROWS / groups.mean_size))[: 5 * _SAMPLE_ROWS]
    grouped = column.iloc[rows].groupby(groups.ids[rows])
    # Every group must be constant, because a rare event leaves most groups constant by chance.
    return bool(grouped.nunique().max() <= 1 < grouped.count().max())
