"""Inference of the aggregation rule of a log, and recognition of a log that is not aggregated."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from covey.errors import InputError
from covey.tables._typing import BoolArray, IntArray
from covey.tables.aggregation import hints
from covey.tables.aggregation.aggregator import (
    EncodedKeys,
    EntityTable,
    aggregate_log,
    argsort_keys,
    encode_keys,
)
from covey.tables.aggregation.key_index import KeyIndex
from covey.tables.aggregation.rule import AggregationRule
from covey.tables.columns.column import ROLES, Column
from covey.tables.columns.raw_column import RawColumn
from covey.tables.columns.value_options import ValueOptions, mask_missing_tokens
from covey.tables.concatenation import concatenate_frames
from covey.tables.inference import infer_schema
from covey.tables.names import find_column_indices
from covey.tables.schema import Schema

_SAMPLE_ROWS, _MAX_SAMPLE_ROWS, _MIN_SAMPLE_ENTITIES = 20_000, 1_500_000, 50
_MIN_ENTITIES_PER_LEVEL = 5
_MIN_ROWS_PER_ORDER, _MIN_ROWS_PER_ENTITY = 1.05, 1.5
_MIN_LOG_ENTITIES = 20
_QUANTITY_WORDS, _PRICE_WORDS = {"quantity", "qty", "units"}, {"price", "unitprice"}
_NON_ADDITIVE_WORDS = hints.RATE_WORDS | {"rating", "age", "percent", "balance", "temperature"}
_NON_ADDITIVE_WORDS |= {"lat", "latitude", "lon", "lng", "longitude", "hour", "weekday", "month"}


def fit_aggregation(
    log: pd.DataFrame,
    by: Hashable,
    roles: Mapping[Any, str] | None = None,
    ignore: Collection[Hashable] = (),
    read_chunks: Callable[[], Iterable[pd.DataFrame]] | None = None,
) -> tuple[AggregationRule, EntityTable]:
    """Infer how to aggregate ``log`` to one row for each value of the column ``by``, and do so.

    ``roles`` and ``ignore`` name columns of ``log``. The result does not depend on the row order.
    If ``read_chunks`` is given, it returns the chunks of the log, and ``log`` is the first.
    """
    log, names = mask_missing_tokens(log, ValueOptions.from_frame(log).na), log.columns.tolist()
    key = names[find_column_indices([by], names)[0]]
    tokens = ValueOptions.from_frame(log).na

    def read_masked_chunks() -> Iterable[pd.DataFrame]:
        return (mask_missing_tokens(x, tokens) for x in read_chunks()) if read_chunks else [log]

    if read_chunks:
        index = KeyIndex(read_masked_chunks(), key)
        keys, row_count, keyed_row_count = index.keys, index.row_count, index.keyed_row_count
    else:
        encoded_keys = encode_keys(log[key])
        keys, row_count = encoded_keys.keys, len(log)
        keyed_row_count = int(np.count_nonzero(encoded_keys.codes >= 0))
    if not 1 < len(keys) < keyed_row_count:
        cause = "never repeats" if len(keys) > 1 else "has fewer than two values"
        raise InputError(
            f"by names '{key}', which {cause}: name the column whose values recur, such as the "
            "customer, or omit it."
        )
    encode_chunk = index.encode_chunk if read_chunks else lambda _: encoded_keys
    sample, entity_ids = _sample_entities(read_masked_chunks(), encode_chunk, keys, row_count)
    sample = sample.drop(columns=key)
    attributes = [name for name in sample if hints.is_static(_mask_empty(sample[name]), entity_ids)]
    sample = sample[[name for name in sample if name not in (*ignore, *attributes)]]
    roles = {name: role for name, role in (roles or {}).items() if name in sample}
    for name in (name for name in roles if roles[name] not in ROLES):
        raise InputError(
            f"'{name}' varies within '{key}' and cannot be aggregated as '{roles[name]}': give it "
            "the role number, category or date, or ignore it."
        )
    schema = infer_schema(sample, roles=roles)
    time = _select_time_column(schema, sample)
    columns = [] if time is None else [time]
    for column in schema:
        if column.role == "number" and column.name != (time and time.name):
            columns.append(column)
        elif column.is_feature and column.kind == "category":
            columns += _keep_frequent_levels(column, schema, sample, entity_ids)
    numbers = [column for column in columns[time is not None :] if column.kind == "number"]
    rule = AggregationRule(
        key=key,
        schema=replace(schema, columns=tuple(columns)),
        time=None if time is None else time.name,
        order_key=_find_order_key(schema, sample, entity_ids),
        totals=tuple(column.name for column in numbers if _is_additive(column)),
        factors=_find_factors([column.name for column in numbers]),
        attributes=tuple(attributes),
    )
    table = aggregate_log(rule, read_masked_chunks, encode_chunk if read_chunks else encoded_keys)
    used = {*rule.schema.names, rule.order_key}
    unused = [f"'{name}'" for name in sample if name not in used]
    table.notes.extend([f"Not aggregated: {', '.join(unused)}."] if unused else [])
    if rule.order_key is not None:
        table.notes.append(f"Frequency counts the different values of '{rule.order_key}'.")
    table.notes.extend([*schema.notes, *table.warnings])
    return replace(rule, start_time=table.start_time, end_time=table.reference_time), table


def find_log_key(frame: pd.DataFrame, schema: Schema) -> Hashable | None:
    """Return the column by which ``frame`` should probably be aggregated, or None.

    That is a repeating identifier of people, or any repeating identifier whose rows differ in date.
    """
    dates = [column.name for column in schema if column.role == "date"]
    keys = [
        column.name
        for column in schema
        if column.role in ("identifier", "category", "number")
        and (hints.is_actor_name(column.name) or hints.is_id_name(column.name))
        and (
            dates
            or (
                hints.is_actor_name(column.name)
                and hints.is_key_name(column.name)
                and column.role == "identifier"
            )
        )
    ]
    for name in sorted(keys, key=lambda name: not hints.is_actor_name(name)):
        encoded_keys = encode_keys(frame[name])
        key_count = len(encoded_keys.keys)
        if np.count_nonzero(encoded_keys.codes >= 0) < _MIN_ROWS_PER_ENTITY * key_count:
            if hints.is_actor_name(name):
                return None  # Each row is already one person.
        elif key_count >= _MIN_LOG_ENTITIES:
            rows = np.flatnonzero(
                _select_entities(encoded_keys.keys, len(frame))[encoded_keys.codes]
            )
            entity_ids = encoded_keys.codes[rows]
            are_static = [hints.is_static(frame[date].take(rows), entity_ids) for date in dates]
            if not (are_static and all(are_static)):
                return name
    return None


def _select_entities(keys: pd.Index, row_count: int) -> BoolArray:
    """Mark entities that are evenly spaced in the order of ``keys``. The code -1 is unmarked."""
    step = min(row_count // _SAMPLE_ROWS, len(keys) // _MIN_SAMPLE_ENTITIES)
    is_sampled = np.zeros(len(keys) + 1, dtype=bool)
    is_sampled[argsort_keys(keys)[:: max(step, 1)]] = True
    return is_sampled


def _sample_entities(
    chunks: Iterable[pd.DataFrame],
    encode_chunk: Callable[[pd.DataFrame], EncodedKeys],
    keys: pd.Index,
    row_count: int,
) -> tuple[pd.DataFrame, IntArray]:
    """Return the rows of some entities, thinned by content if they are many, and their codes."""
    is_sampled = _select_entities(keys, row_count)
    stride = 1 + int(row_count * is_sampled.mean()) // _MAX_SAMPLE_ROWS
    frames, entity_ids = [], []
    for chunk in chunks:
        codes = encode_chunk(chunk).codes
        rows = np.flatnonzero(is_sampled[codes])
        if stride > 1:
            columns = (pd.util.hash_pandas_object(x, index=False) for _, x in chunk.items())
            hashes = np.sum([column.to_numpy()[rows] for column in columns], axis=0)
            rows = rows[hashes % stride == 0]
        frames.append(chunk.take(rows))
        entity_ids.append(codes[rows])
    return concatenate_frames(frames), np.concatenate(entity_ids)


def _mask_empty(values: pd.Series) -> pd.Series:
    """Treat empty fields as missing, unless they are most fields, as in a column of ticks."""
    is_empty = (values.astype("string") == "").fillna(True) if values.dtype.kind in "OU" else None
    if is_empty is None:
        return values
    return values.astype("string").fillna("") if is_empty.mean() > 0.5 else values.mask(is_empty)


def _select_time_column(schema: Schema, sample: pd.DataFrame) -> Column | None:
    """Return the most complete and then the earliest date, or else a number named as a time."""

    def rank_date(column: Column) -> tuple[float, float]:
        days = replace(schema, columns=(column,)).extract_features(sample).values
        return round(np.isnan(days).mean(), 1), float(np.nanmean(days))

    if dates := [column for column in schema if column.role == "date"]:
        return min(dates, key=rank_date)
    for column in schema:
        # Unix times rarely repeat, and may therefore be inferred to be identifiers.
        is_time = column.role in ("number", "identifier") and hints.is_time_name(column.name)
        if is_time and not np.isnan(RawColumn(sample[column.name]).parsed_numbers.values).all():
            return replace(column, role="number", kind="number")
    return None


def _keep_frequent_levels(
    column: Column, schema: Schema, sample: pd.DataFrame, entity_ids: IntArray
) -> list[Column]:
    """Return ``column`` with the levels that get a share, or nothing if there are none."""
    values = schema.parse(sample, [column.name])[column.name]
    entity_counts = pd.Series(entity_ids).groupby(values.array, observed=False).nunique()
    frequent = hints.select_share_levels(values)
    levels = tuple(
        level
        for level in column.levels
        if level in frequent and entity_counts[level] >= _MIN_ENTITIES_PER_LEVEL
    )
    return [replace(column, role="category", levels=levels)] if levels else []


def _find_order_key(schema: Schema, sample: pd.DataFrame, entity_ids: IntArray) -> Hashable | None:
    """Return the identifier that groups an entity's rows, as an invoice groups its lines."""
    counts = {}
    for column in schema:
        if hints.has_any_word(column.name, hints.ORDER_WORDS) and (
            column.role == "identifier" or hints.is_key_name(column.name)
        ):
            codes = pd.factorize(sample[column.name], use_na_sentinel=False)[0]
            has_repeats = len(codes) > _MIN_ROWS_PER_ORDER * (codes.max() + 1)
            if has_repeats and hints.is_static(entity_ids, codes):
                counts[column.name] = codes.max()
    return min(counts, key=counts.__getitem__, default=None)


def _is_additive(column: Column) -> bool:
    return column.unit != "%" and not hints.has_any_word(column.name, _NON_ADDITIVE_WORDS)


def _find_factors(names: list[Hashable]) -> tuple[Hashable, ...]:
    """Return a quantity and a unit price among ``names``, unless another column is their total."""
    if any(hints.has_any_word(name, hints.MONEY_WORDS) for name in names):
        return ()
    quantities = [name for name in names if hints.has_any_word(name, _QUANTITY_WORDS)]
    prices = [name for name in names if hints.has_any_word(name, _PRICE_WORDS)]
    return (quantities[0], prices[0]) if quantities and prices else ()
