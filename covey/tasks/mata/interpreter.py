"""Execution of a frame on a table: filter the rows, compute the target, and aggregate."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from covey.tables import make_unique_name
from covey.tasks.mata.dtypes import get_kind, to_float_array
from covey.tasks.mata.expressions import compute_row_targets, evaluate_filter
from covey.tasks.mata.history import RelatedLog, build_history_examples
from covey.tasks.mata.operations import AGGREGATIONS, COMPUTED_TARGET, TARGET_COLUMN, ColumnName
from covey.tasks.mata.spec import FrameSpec, raise_invalid
from covey.tasks.mata.windows import build_window_examples


@dataclass(frozen=True, eq=False)
class ExampleSet:
    """The examples of a frame. All fields have the same index.

    Attributes
    ----------
    keys, features : DataFrame
        The columns that identify each example, and the columns that describe it.
    target : Series
        The value to predict.
    previous_target : Series or None
        For a frame with a time window, the last observed target at each cutoff.
    keys_are_inputs : bool
        Whether a model gets the keys as well as the features.
    """

    keys: pd.DataFrame
    features: pd.DataFrame
    target: pd.Series
    previous_target: pd.Series | None = None
    keys_are_inputs: bool = True

    def build_model_inputs(self, time_column: ColumnName | None) -> pd.DataFrame:
        """Return the features and the encoded keys, without keys that are unique identifiers."""
        if not self.keys_are_inputs:
            return self.features
        identifiers = {
            name
            for name, key in self.keys.items()
            if name != time_column and get_kind(key) != "dates" and key.is_unique
        }
        table = pd.concat([self.keys, self.features], axis="columns")
        table = encode_key_columns(table, self.keys, time_column)
        return table[[name for name in table if name not in identifiers]]

    def to_table(self) -> pd.DataFrame:
        """Concatenate keys, features and ``target``, renaming an input column of that name."""
        return append_target(pd.concat([self.keys, self.features], axis="columns"), self.target)


def append_target(table: pd.DataFrame, target: pd.Series | np.ndarray) -> pd.DataFrame:
    """Return ``table`` with a last column ``target``, renaming an existing column of that name."""
    table = table.rename(columns={TARGET_COLUMN: make_unique_name(TARGET_COLUMN, table.columns)})
    table[TARGET_COLUMN] = target
    return table


def encode_key_columns(
    table: pd.DataFrame, key_columns: Iterable[ColumnName], time_column: ColumnName | None
) -> pd.DataFrame:
    """Add the month, weekday and hour of date keys, and make numeric entity keys categorical."""
    table = table.copy(deep=False)
    for name in (name for name in key_columns if name in table):
        if get_kind(table[name]) == "dates":
            for unit in ("month", "dayofweek", "hour"):
                table[make_unique_name(f"{name} ({unit})", table)] = getattr(
                    table[name].dt, unit.replace("dayof", "day_of_")
                )
        elif name != time_column and get_kind(table[name]) == "numbers":
            levels = table[name].astype("category").cat
            table[name] = levels.rename_categories(lambda level: str(level).removesuffix(".0"))
    return table


def build_examples(
    frame: FrameSpec, table: pd.DataFrame, related_logs: Sequence[RelatedLog] = ()
) -> ExampleSet:
    """Execute ``frame`` on ``table``, which must have parsed columns and a unique index.

    A history frame also takes features from those ``related_logs`` that record its entity.
    """
    return _drop_unlabelled(_execute_frame(frame, table, related_logs, is_forecast=False))


def build_forecast_examples(
    frame: FrameSpec, table: pd.DataFrame, related_logs: Sequence[RelatedLog] = ()
) -> ExampleSet:
    """Build one example for each entity of a time window frame, at the end of ``table``."""
    return _execute_frame(frame, table, related_logs, is_forecast=True)


def _execute_frame(
    frame: FrameSpec, table: pd.DataFrame, related_logs: Sequence[RelatedLog], is_forecast: bool
) -> ExampleSet:
    check_columns_exist(_iter_column_references(frame), table.columns)
    row_mask = np.ones(len(table), dtype=bool)
    if frame.filter:
        row_mask &= evaluate_filter(frame.filter, table).to_numpy(dtype=bool, na_value=False)
        if not row_mask.any() and not frame.history:
            raise_invalid("filter_by", "keeps no row of the table: check its values and spelling")
    if frame.history:
        fields = build_history_examples(frame, table, row_mask, related_logs, is_forecast)
        return ExampleSet(*fields, keys_are_inputs=False)
    if frame.is_aggregated:
        row_mask &= table[list(frame.key_columns)].notna().all(axis="columns").to_numpy()
    rows = table if row_mask.all() else table[row_mask]
    targets = compute_row_targets(frame, rows)

    # Target values from before a cutoff are valid features. Without a cutoff they leak the target.
    excluded = {*frame.key_columns, *frame.exclude, *(() if frame.time else frame.target_columns)}
    features = rows[[column for column in table if column not in excluded]]
    keys = rows[list(frame.key_columns)]
    if frame.time:
        times = table[frame.time.column]
        return ExampleSet(
            *build_window_examples(frame, keys, features, targets, times, is_forecast)
        )
    if frame.is_aggregated:
        return _aggregate_by_entity(frame, keys, features, targets)
    return ExampleSet(keys, features, targets)


def check_columns_exist(references: Iterable[tuple[str, ColumnName]], columns: pd.Index) -> None:
    """Raise ``InputError`` unless each pair of a JSON key and a name is in ``columns``."""
    for field, column in references:
        if column not in columns:
            if (field, column) == ("target", COMPUTED_TARGET):
                raise_invalid(field, "is AGG, but nothing computes it: give a row_operation")
            names = [str(name) for name in columns]
            matches = get_close_matches(str(column), names, n=1)
            remedy = f"write {matches[0]!r}" if matches else f"use one of {', '.join(names[:12])}"
            raise_invalid(field, f"names the column {column!r}, which the table lacks: {remedy}")


def _iter_column_references(frame: FrameSpec) -> Iterator[tuple[str, ColumnName]]:
    """Yield the JSON key and the name of each column that ``frame`` reads."""
    yield from (("entity", column) for column in frame.entity_columns)
    target_field = "row_aggregate_by" if frame.row_operation else "target"
    yield from ((target_field, column) for column in frame.target_columns)
    if frame.filter:
        yield from (("filter_by", condition.column) for condition in frame.filter.iter_conditions())
    if frame.time:
        yield "time.column", frame.time.column
    if frame.history:
        yield from (("time.history.shares", column) for column, _ in frame.history.shares)
    if frame.split:
        yield "split_by", frame.split.column


def _aggregate_by_entity(
    frame: FrameSpec, keys: pd.DataFrame, features: pd.DataFrame, targets: pd.Series
) -> ExampleSet:
    """Build one example per entity, with the index of its first row.

    Numeric features are averaged. Other features take their first non-missing value.
    """
    group_ids = keys.groupby([keys[column] for column in keys], observed=True).ngroup().to_numpy()
    keys = keys.iloc[np.unique(group_ids, return_index=True)[1]]

    is_numeric = np.array([is_numeric_dtype(dtype) for dtype in features.dtypes], dtype=bool)
    numeric, non_numeric = features.loc[:, is_numeric], features.loc[:, ~is_numeric]
    means = pd.DataFrame(to_float_array(numeric), columns=numeric.columns).groupby(group_ids).mean()
    aggregates = pd.concat([means, non_numeric.groupby(group_ids).first()], axis="columns")
    row_mask = targets.notna().to_numpy() | (frame.aggregation == "count")
    grouped_targets = targets[row_mask].groupby(group_ids[row_mask])
    target = AGGREGATIONS[frame.aggregation].function(grouped_targets).reindex(range(len(keys)))
    aggregates = aggregates.reindex(columns=features.columns)
    return ExampleSet(keys, aggregates.set_axis(keys.index), target.set_axis(keys.index))


def _drop_unlabelled(examples: ExampleSet) -> ExampleSet:
    """Remove the examples whose target is missing."""
    is_labelled = examples.target.notna().to_numpy()
    if not is_labelled.any():
        raise_invalid("target", "is missing in every row: choose another, or widen the filter")
    target = examples.target[is_labelled]
    if isinstance(target.dtype, pd.BooleanDtype):
        target = target.astype(bool)
    if is_labelled.all():
        return replace(examples, target=target)
    previous = None if examples.previous_target is None else examples.previous_target[is_labelled]
    keys, features = examples.keys[is_labelled], examples.features[is_labelled]
    return replace(examples, keys=keys, features=features, target=target, previous_target=previous)
