"""Task discovery over related tables: each table in turn, with features joined from the others."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from covey.errors import InputError
from covey.tables.aggregation.hints import is_actor_name, is_key_name
from covey.tables.aggregation.statistics import EntityStatistics, Events
from covey.tables.names import find_column_indices, format_names
from covey.tables.typed_columns import TypedTable, parse_table
from covey.tasks.discovery import Discovery
from covey.tasks.frame import Frame
from covey.tasks.keys import Relation, find_relations
from covey.tasks.logs import find_snapshot_columns, sample_entities, select_shares
from covey.tasks.mata.dtypes import get_kind
from covey.tasks.mata.events import match_keys, to_days
from covey.tasks.mata.history import RelatedLog
from covey.tasks.mata.joins import build_joined_columns
from covey.tasks.mata.operations import ColumnName
from covey.tasks.mata.spec import Join
from covey.tasks.ranking import TaskProposal

_MAX_TABLES = 12
_INFERENCE_ROWS = 20_000
_MIN_EARLIER_FRACTION = 0.1
# The weight of the frames of a table that only describes things, such as products.
_DIMENSION_WEIGHT = 0.6


def discover_related_tasks(
    tables: Mapping[str, pd.DataFrame],
    targets: Collection[ColumnName],
    discover_table: Callable[..., Discovery],
) -> Discovery:
    """Discover the tasks of related ``tables``. Columns are reported as "TABLE.COLUMN".

    ``discover_table`` is ``run_discovery`` without the arguments that depend on the table.
    """
    if len(tables) > _MAX_TABLES:
        raise InputError(f"There are {len(tables)} tables: give at most {_MAX_TABLES}.")
    typed = {
        name: parse_table(tables[name], inference_row_count=_INFERENCE_ROWS) for name in tables
    }
    values = {name: table.values for name, table in typed.items()}
    relations = list(find_relations(values))
    linked = {name for relation in relations for name in (relation.child, relation.parent)}
    if unlinked := [name for name in tables if name not in linked]:
        raise InputError(
            f"No key links {format_names(unlinked)} to another table: give the key columns the "
            "same name, or give one table at a time."
        )
    notes = [
        f"{child}.{foreign_key} refers to {parent}.{key}."
        for child, foreign_key, parent, key, is_unique in relations
        if is_unique or child < parent
    ]
    discoveries, proposals = {}, list[TaskProposal]()
    for name, own_targets in _assign_targets(values, targets).items():
        joins = list(_plan_joins(name, typed, relations, notes))
        discoveries[name] = discovery = discover_table(
            values[name],
            targets=own_targets,
            joined_columns=build_joined_columns(values[name], joins, values),
            related_logs=[RelatedLog(j, values[j.table]) for j in joins if j.kind == "history"],
        )
        is_dimension = not any(
            name == item.child or (name == item.parent and is_actor_name(item.foreign_key))
            for item in relations
        )
        for proposal in discovery.proposals:
            if isinstance(proposal.task, Frame) and (
                task := _add_joins(proposal.task, name, joins)
            ):
                score = proposal.priority_score * (_DIMENSION_WEIGHT if is_dimension else 1)
                proposals.append(proposal._replace(task=task, priority_score=score))
        notes += [f"In {name}: {note}" for note in typed[name].schema.notes]

    def merge_mappings(field: str) -> dict[ColumnName, str]:
        pairs = ((name, getattr(discovery, field)) for name, discovery in discoveries.items())
        return {f"{name}.{key}": value for name, items in pairs for key, value in items.items()}

    probabilities = [d.probabilities.add_prefix(f"{n}.", axis=0) for n, d in discoveries.items()]
    return replace(
        discovery,
        labels=merge_mappings("labels"),
        probabilities=pd.concat(probabilities),
        proposals=proposals,
        dropped=merge_mappings("dropped"),
        notes=notes,
    )


def _assign_targets(
    tables: Mapping[str, pd.DataFrame], targets: Collection[ColumnName]
) -> dict[str, list[ColumnName]]:
    """Return the tables to search, with their ``targets``, each "COLUMN" or "TABLE.COLUMN"."""
    columns = [(name, column) for name, table in tables.items() for column in table]
    assigned: dict[str, list[ColumnName]] = {} if targets else {name: [] for name in tables}
    for target in targets:
        matches = [pair for pair in columns if pair[1] == target]
        if not matches:
            [index] = find_column_indices([target], [f"{name}.{key}" for name, key in columns])
            matches = [columns[index]]
        for name, column in matches:
            assigned.setdefault(name, []).append(column)
    return assigned


def _add_joins(frame: Frame, table_name: str, joins: list[Join]) -> Frame | None:
    """Return ``frame`` with those ``joins`` that it reads, or None if one passes its cutoffs."""
    cutoffs = {join.cutoff for join in joins if join.kind == "aggregate" and join.time is not None}
    if frame.time and cutoffs - {frame.time.column}:
        return None
    history_key = frame.entity_columns if frame.history else None
    used = tuple(join for join in joins if join.kind != "history" or (join.on,) == history_key)
    return replace(frame, table=table_name, joins=used)


def _plan_joins(
    name: str, tables: Mapping[str, TypedTable], relations: list[Relation], notes: list[str]
) -> Iterator[Join]:
    """Yield the joins that add features to the table ``name``, and append to ``notes``."""
    table = tables[name].values
    lookups = {item.parent for item in relations if item.child == name and item.is_unique}
    for child, foreign_key, parent, key, is_unique in relations:
        if child == name:
            other = tables[parent].values
            columns, time = _select_feature_columns(tables[parent], key), _find_time_column(other)
            if is_unique:
                snapshots = _find_snapshots(table, foreign_key, other[[key, *columns]])
                if snapshots:
                    notes.append(
                        f"Frames of {name} do not use {format_names(snapshots)} of {parent}, "
                        f"which may have been recorded after the rows of {name}."
                    )
                columns = tuple(column for column in columns if column not in snapshots)
                yield Join(kind="lookup", table=parent, key=key, on=foreign_key, columns=columns)
            elif time is not None and _find_time_column(table) is not None:
                join = Join(kind="history", table=parent, key=key, on=foreign_key, time=time)
                yield _add_event_columns(join, tables[parent])
        elif parent == name and is_unique and child not in lookups:
            time = _find_time_column(tables[child].values)
            join = Join(kind="aggregate", table=child, key=foreign_key, on=key, time=time)
            if time is not None:
                join = replace(join, cutoff=_find_cutoff_column(table, tables[child].values, join))
                scope = "all rows" if join.cutoff is None else f"the rows before its {join.cutoff}"
                notes.append(f"Each row of {name} gets features from {scope} of {child}.")
            yield _add_event_columns(join, tables[child])


def _select_feature_columns(table: TypedTable, key: ColumnName) -> tuple[ColumnName, ...]:
    """Return the number, date and category columns of ``table``, without identifiers."""
    return tuple(
        name
        for name, column in table.values.items()
        if name != key and table.schema[name].is_feature
        if not (is_key_name(name) and get_kind(column) == "numbers")
    )


def _add_event_columns(join: Join, table: TypedTable) -> Join:
    columns = tuple(name for name in _select_feature_columns(table, join.key) if name != join.time)
    return replace(join, columns=columns, shares=select_shares(table.values[list(columns)]))


def _get_complete_dates(table: pd.DataFrame) -> list[ColumnName]:
    """Return the date columns that nearly every row has, the earliest first."""
    names = [name for name in table if get_kind(table[name]) == "dates"]
    complete = [name for name in names if table[name].notna().mean() > 0.95]
    return sorted(complete, key=lambda name: np.nanmean(to_days(table[name])))


def _find_time_column(table: pd.DataFrame) -> ColumnName | None:
    """Return the date of the rows of ``table``: the earliest, unless it is a date of birth."""
    names = _get_complete_dates(table)
    latest_start = max((np.nanmin(to_days(table[name])) for name in names), default=0)
    return next((n for n in names if np.nanmin(to_days(table[n])) > latest_start - 365), None)


def _find_snapshots(
    table: pd.DataFrame, foreign_key: ColumnName, parent: pd.DataFrame
) -> list[ColumnName]:
    """Return the columns of ``parent``, whose first is its key, that summarize ``table``."""
    if (time := _find_time_column(table)) is None:
        return []
    sample, entity_ids = sample_entities(table, foreign_key)
    rows = match_keys(sample[foreign_key], parent.iloc[:, 0])
    attributes, measures = parent.iloc[:, 1:].reindex(rows), sample.drop(columns=foreign_key)
    return list(find_snapshot_columns(attributes, measures, entity_ids, to_days(sample[time])))


def _find_cutoff_column(table: pd.DataFrame, log: pd.DataFrame, join: Join) -> ColumnName | None:
    """Return the date at which each row of ``table`` is predicted, or None for the end of ``log``.

    It is the first date that many events precede, such as that of an application. Without one, a
    person is described by all events, and anything else, such as a loan, by none after its start.
    """
    row_ids = match_keys(log[join.key], table[join.on])
    events = Events(row_ids, to_days(log[join.time])).take_rows(row_ids >= 0)
    last_times, names = EntityStatistics(events, len(table)).last_times, _get_complete_dates(table)
    for name in names:
        dates = to_days(table[name])
        is_last_event = np.mean(np.abs(dates - last_times)[~np.isnan(last_times)] < 1) > 0.8
        earlier_fraction = np.mean(events.times < dates[events.entity_ids])
        if not is_last_event and earlier_fraction > _MIN_EARLIER_FRACTION:
            return name
    return None if is_actor_name(join.key) else _find_time_column(table)
