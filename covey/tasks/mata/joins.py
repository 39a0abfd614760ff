"""The input of a frame: one table, or related tables that its joins combine."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from covey.errors import InputError
from covey.tables import Schema, TableFile, to_dataframe
from covey.tables.aggregation.statistics import RECENCY, TENURE, EntityStatistics
from covey.tables.names import deduplicate_names, format_names
from covey.tables.typed_columns import apply_fitted_formats
from covey.tasks.mata.dtypes import get_kind
from covey.tasks.mata.events import DAY_SECONDS, EventTable, match_keys, to_days
from covey.tasks.mata.history import RelatedLog
from covey.tasks.mata.interpreter import check_columns_exist
from covey.tasks.mata.operations import ColumnName
from covey.tasks.mata.parsing import parse_values
from covey.tasks.mata.spec import FrameSpec, Join, raise_invalid


class FrameInput(NamedTuple):
    """The parsed input of a frame.

    Attributes
    ----------
    table : DataFrame
        The frame's own table with its joined columns, and a RangeIndex.
    related_logs : list of RelatedLog
        The tables of its "history" joins.
    index : Index
        The original index of ``table``.
    formats : dict
        The number and date formats of each table, by its name in the frame or else "".
    """

    table: pd.DataFrame
    related_logs: list[RelatedLog]
    index: pd.Index
    formats: dict[str, Schema]


def name_tables(tables: Any) -> dict[str, Any] | None:
    """Return a list or dict of tables as a dict by name, or None if ``tables`` is one table.

    In a list, a file is named by its stem, and any other table is "table_1", "table_2" and so on.
    """
    items = list(tables.values()) if isinstance(tables, Mapping) else tables
    if not (isinstance(items, list | tuple) and items and all(map(_is_table, items))):
        return None
    if isinstance(tables, Mapping):
        return {str(name): table for name, table in tables.items()}
    paths = [item.path if isinstance(item, TableFile) else item for item in items]
    names = [
        Path(path).stem if isinstance(path, str | os.PathLike) else f"table_{number}"
        for number, path in enumerate(paths, 1)
    ]
    return dict(zip(map(str, deduplicate_names(names)), items, strict=True))


def _is_table(item: object) -> bool:
    return isinstance(item, str | os.PathLike | TableFile) or hasattr(item, "columns")


def load_frame_input(
    frame: FrameSpec, tables: Any, fitted_formats: Mapping[str, Schema] | None = None
) -> FrameInput:
    """Parse the table or ``tables`` that ``frame`` reads, and apply its joins.

    ``fitted_formats`` are the ``formats`` of an earlier input, which replace inference.
    """
    formats: dict[str, Schema] = {}

    def parse_named_table(name: str, table: pd.DataFrame) -> pd.DataFrame:
        if fitted_formats and name in fitted_formats:
            table = apply_fitted_formats(table, fitted_formats[name])
        values, formats[name] = parse_values(table)
        return values

    named = name_tables(tables) or {frame.table or "": tables}
    frames = {name: to_dataframe(table) for name, table in named.items()}
    if len(frames) <= len({join.table for join in frame.joins}):
        names = format_names([frame.table, *dict.fromkeys(join.table for join in frame.joins)])
        raise InputError(f"The frame reads the tables {names}, but got {len(frames)}: give all.")
    others: dict[str, pd.DataFrame] = {}
    required = [*frame.key_columns, *(join.on for join in frame.joins)]
    own_name = _find_table(frames, frame.table, required, frame.target_columns)
    source = frames.pop(own_name)
    for name in dict.fromkeys(join.table for join in frame.joins):
        columns = _get_join_columns([join for join in frame.joins if join.table == name])
        other = frames[_find_table(frames, name, columns)]
        check_columns_exist((("joins", column) for column in columns), other.columns)
        others[name] = parse_named_table(name, other[columns])
    table = parse_named_table(frame.table or "", source)
    if frame.joins:
        table = pd.concat([table, build_joined_columns(table, frame.joins, others)], axis="columns")
    logs = [RelatedLog(join, others[join.table]) for join in frame.joins if join.kind == "history"]
    return FrameInput(table, logs, source.index, formats)


def _get_join_columns(joins: Iterable[Join]) -> list[ColumnName]:
    """Return the columns that ``joins`` read from their table."""
    names = (name for join in joins for name in (join.key, join.time, *join.columns))
    return [name for name in dict.fromkeys(names) if name is not None]


def _find_table(
    tables: Mapping[str, pd.DataFrame],
    name: str | None,
    columns: Sequence[ColumnName],
    optional_columns: Sequence[ColumnName] = (),
) -> str:
    """Return the name of the table that has ``columns``. A file may have been renamed."""

    def rank_table(key: str) -> tuple[int, bool, int]:
        names = tables[key].columns
        is_named = key == name and not key.startswith("table_")
        counts = [sum(column in names for column in group) for group in (columns, optional_columns)]
        return counts[0], is_named, 2 * counts[1] + (key == name)

    best, *others = sorted(tables, key=rank_table, reverse=True)
    if others and rank_table(others[0]) == rank_table(best):
        problem = f"is {name!r}, which may be {best!r} or {others[0]!r}"
        raise_invalid("table", f"{problem}: give that name to the file, or to the key of a dict")
    return best


def build_joined_columns(
    table: pd.DataFrame, joins: Iterable[Join], others: Mapping[str, pd.DataFrame]
) -> pd.DataFrame:
    """Return the columns that the "lookup" and "aggregate" ``joins`` add to ``table``."""
    blocks = [table[[]]]
    for join in joins:
        names = [name for name in (join.on, join.cutoff) if name is not None]
        check_columns_exist((("joins", name) for name in names), table.columns)
        other = others[join.table]
        if join.kind == "lookup":
            rows = match_keys(table[join.on], other[join.key])
            block = other[list(join.columns)].reindex(rows).set_axis(table.index)
        elif join.kind == "aggregate":
            block = _aggregate_matches(table, join, other)
        else:
            continue
        blocks.append(block.add_prefix(f"{join.table}."))
    joined = pd.concat(blocks, axis="columns")
    names = deduplicate_names([*table.columns, *joined.columns])
    return joined.set_axis(names[table.shape[1] :], axis="columns")


def _aggregate_matches(table: pd.DataFrame, join: Join, other: pd.DataFrame) -> pd.DataFrame:
    """Aggregate the rows of ``other`` that match each row of ``table`` and precede its cutoff."""
    row_ids = match_keys(other[join.key], table[join.on])
    times = np.zeros(len(other)) if join.time is None else to_days(other[join.time])
    cutoffs = np.full(len(table), np.nanmax(times) + 1 / DAY_SECONDS)
    if join.cutoff is not None:
        if get_kind(table[join.cutoff]) != get_kind(other[join.time]):
            raise_invalid("joins.cutoff", f"{join.cutoff!r} holds no times: name one that does")
        cutoffs = to_days(table[join.cutoff])
    row_ids[~(times < cutoffs[row_ids])] = -1
    log = EventTable(other[list(join.columns)], row_ids, times, join.shares)
    statistics = EntityStatistics(log.events, len(table))
    if join.time is None:
        features = pd.DataFrame(statistics.compute_features(0.0)).drop(columns=[RECENCY, TENURE])
    else:
        features = pd.DataFrame(log.compute_features(statistics, cutoffs))
    # A repeated key was matched at its first row only.
    return features.reindex(match_keys(table[join.on], table[join.on])).set_axis(table.index)
