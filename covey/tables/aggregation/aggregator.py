"""Aggregation of a log in chunks, in memory proportional to its entities and orders."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from covey.errors import InputError
from covey.tables._typing import BoolArray, FloatArray, IntArray
from covey.tables.aggregation.rule import AggregationRule, get_share_levels
from covey.tables.aggregation.statistics import FREQUENCY, EntityStatistics, Events, LevelCodes
from covey.tables.columns.raw_column import MISSING_TOKENS
from covey.tables.columns.value_options import mask_missing_tokens
from covey.tables.concatenation import concatenate_frames
from covey.tables.files.options import READ_OPTIONS_KEY
from covey.tables.names import deduplicate_names, find_column_indices
from covey.tables.schema import ParseIssues, Schema
from covey.tables.text import match_regex, set_null, to_mask, to_string_array

# Each batch costs one lookup among all keys so far, so small chunks are concatenated.
_BATCH_ROWS = 800_000
_MAX_PERIOD_RATIO = 1.5
_MIN_ENTITIES_FOR_PERIOD = 20


class EncodedKeys(NamedTuple):
    """The index in ``keys`` of each row, or -1 for a missing key."""

    codes: IntArray
    keys: pd.Index


class EntityTable(NamedTuple):
    """An aggregated log.

    Attributes
    ----------
    frame : DataFrame
        The key, the statistics and the attributes of each entity, by ascending key.
    notes : list of str
        What was aggregated, the reference time and any skipped rows.
    warnings : list of str
        The unreadable values, and a period that differs from the fitted one.
    start_time, reference_time : float or None
        The first time of the log, and the time from which recency is measured.
    """

    frame: pd.DataFrame
    notes: list[str]
    warnings: list[str]
    start_time: float | None
    reference_time: float | None


def encode_keys(values: pd.Series) -> EncodedKeys:
    """Factorize ``values``. Text is trimmed, and a token such as "N/A" is a missing key."""
    codes, keys = pd.factorize(values)
    if keys.dtype.kind not in "OU" or not len(keys):
        return EncodedKeys(codes, keys)
    strings = to_string_array(pd.Series(keys))
    trimmed = pc.utf8_trim_whitespace(strings)
    is_missing = pc.is_in(pc.utf8_lower(trimmed), pa.array(sorted(MISSING_TOKENS), strings.type))
    if to_mask(is_missing).any() or not trimmed.equals(strings):
        key_codes, keys = pd.factorize(pd.Series(set_null(trimmed, is_missing), dtype="string"))
        codes = np.append(key_codes, -1)[codes]
    return EncodedKeys(codes, keys)


def argsort_keys(keys: pd.Index) -> IntArray:
    """Return the order of ``keys``. Text that consists of digits is ordered as numbers."""
    if keys.dtype.kind not in "OU":
        return np.asarray(keys.argsort())
    strings = to_string_array(pd.Series(keys))
    if match_regex(strings, r"^\d+$").all():
        strings = pc.utf8_lpad(strings, pc.max(pc.utf8_length(strings)).as_py() or 0, " ")
    return np.asarray(pc.sort_indices(strings), dtype=np.int64)


class LogAggregator:
    """Accumulates chunks of a log, in any order, by ``rule``. Its schema must be resolved."""

    def __init__(self, rule: AggregationRule) -> None:
        self.rule, self.parse_issues = rule, ParseIssues()
        self._statistics: EntityStatistics | None = None
        self._keys = pd.Index([])
        self._read_options: dict[str, object] = {}
        self._row_count = self._skipped_count = 0
        # The distinct (entity, order) pairs of each chunk.
        self._orders: list[pd.DataFrame] = []
        # By attribute, the values that are some entity's latest, indexed by row number.
        self._attribute_values: dict[Hashable, pd.Series] = {}

    def add_chunk(self, chunk: pd.DataFrame, encoded_keys: EncodedKeys | None = None) -> None:
        """Add the rows of ``chunk``. ``encoded_keys`` is its encoded key column, if known."""
        rule, options = self.rule, chunk.attrs.get(READ_OPTIONS_KEY, {})
        chunk = mask_missing_tokens(chunk, [*rule.schema.missing_tokens, *options.get("na", ())])
        # The options still apply to the attributes, but a token such as 0 is a valid statistic.
        self._read_options = {name: value for name, value in options.items() if name != "na"}
        required = [name for name in (rule.key, rule.order_key) if name is not None]
        indices = find_column_indices([*required, *rule.schema.names], chunk.columns.tolist())
        codes, keys = encoded_keys or encode_keys(chunk.iloc[:, indices[0]])
        row_numbers = pd.RangeIndex(self._row_count, self._row_count + len(chunk))
        attributes = {
            name: values.set_axis(row_numbers)
            for name in rule.attributes
            if (values := _find_column(chunk, name)) is not None
        }
        events = self._parse_events(chunk, codes, attributes)
        if not (has_key := codes >= 0).all():
            events = events.take_rows(has_key)
        self._row_count += len(chunk)
        self._skipped_count += len(chunk) - len(events.entity_ids)

        statistics, entity_ids = EntityStatistics(events, len(keys)), np.arange(len(keys))
        if self._statistics is None:
            self._statistics, self._keys = statistics, keys
        elif keys is self._keys:
            self._statistics.merge(statistics)
        else:
            entity_ids = self._keys.get_indexer(keys)
            if (is_new := entity_ids < 0).any():
                entity_ids[is_new] = len(self._keys) + np.arange(is_new.sum())
                self._keys = self._keys.append(keys[is_new])
            self._statistics.merge(statistics, entity_ids)
        for name, values in attributes.items():
            latest_rows = np.nan_to_num(self._statistics.get_latest(name), nan=-1).astype(np.int64)
            is_new = latest_rows >= row_numbers.start
            parts = [values.take(latest_rows[is_new] - row_numbers.start)]
            if name in self._attribute_values:
                parts.append(
                    self._attribute_values[name].loc[latest_rows[~is_new & (latest_rows >= 0)]]
                )
            self._attribute_values[name] = pd.concat([p for p in parts if len(p)] or parts[:1])
        if rule.order_key is not None:
            order_codes, orders = pd.factorize(chunk.iloc[:, indices[1]], use_na_sentinel=False)
            pairs = pd.unique((codes * len(orders) + order_codes)[has_key])
            pair_entities, pair_orders = np.divmod(pairs, len(orders))
            columns = {"entity": entity_ids[pair_entities], "order": orders.take(pair_orders)}
            self._orders.append(pd.DataFrame(columns))

    def build_table(self) -> EntityTable:
        """Return one row for each entity of the chunks so far."""
        rule, statistics = self.rule, self._statistics
        if statistics is None or not len(self._keys):
            raise InputError(f"No row has a value of '{rule.key}': give a log with that key.")
        entity_count, used_count = len(self._keys), self._row_count - self._skipped_count
        note = f"The {used_count:,} rows of the log became one for each of {entity_count:,} "
        notes, warnings = [f"{note}values of '{rule.key}'."], self.parse_issues.format_messages()
        start_time = reference_time = None
        if rule.time is not None:
            if np.isnan(statistics.last_times).all():
                raise InputError(f"No value of '{rule.time}' is a time: check that column.")
            start_time, end_time = _estimate_period(statistics)
            reference_time = rule.select_reference_time(end_time)
            notes.append(f"Recency and tenure are measured at {rule.format_time(reference_time)}.")
            if entity_count >= _MIN_ENTITIES_FOR_PERIOD:
                warnings += _compare_periods(rule, start_time, end_time)
        if self._skipped_count:
            notes.append(f"Rows without a '{rule.key}' are left out: {self._skipped_count:,}.")

        features: dict[str, np.ndarray] = statistics.compute_features(reference_time or 0.0)
        if self._orders:
            orders = pd.concat(self._orders)
            orders = orders.drop_duplicates() if len(self._orders) > 1 else orders
            features[FREQUENCY] = np.bincount(orders["entity"], minlength=entity_count)
        features[FREQUENCY] = features[FREQUENCY].astype(np.int64)
        order, output_names = argsort_keys(self._keys), rule.get_output_names()
        columns = [self._keys.take(order).array]
        for name, (source, _) in output_names.items():
            values = features[name][order]
            columns.append(values.clip(0).round(5) if source == rule.time is not None else values)
        for attribute, latest_values in self._attribute_values.items():
            rows = np.nan_to_num(statistics.get_latest(attribute)[order], nan=-1).astype(np.int64)
            columns.append(latest_values.reindex(rows).array)
        frame = pd.DataFrame(dict(enumerate(columns)))
        names = [rule.key, *(name for _, name in output_names.values()), *self._attribute_values]
        frame.columns = pd.Index(deduplicate_names(names), tupleize_cols=False)
        frame.attrs = {READ_OPTIONS_KEY: self._read_options} if self._read_options else {}
        return EntityTable(frame, notes, warnings, start_time, reference_time)

    def _parse_events(
        self, chunk: pd.DataFrame, entity_ids: IntArray, attributes: dict[Hashable, pd.Series]
    ) -> Events:
        """Parse ``chunk``. The value of an attribute is the row number, unless it is missing."""
        rule, numbers, categories = self.rule, dict[Hashable, FloatArray](), {}
        for column in rule.schema:
            # A level without a share is expected, and is not counted as an issue.
            issues = None if column.kind == "category" else self.parse_issues
            schema = replace(rule.schema, columns=(column,))
            values = schema.extract_features(chunk, issues).values[:, 0]
            if column.kind == "category":
                levels = get_share_levels(column.levels)
                codes = np.fmax(values, -1).astype(np.int64) - (len(column.levels) - len(levels))
                categories[column.name] = LevelCodes(codes, levels)
            else:
                numbers[column.name] = values
        times = np.zeros(len(chunk)) if rule.time is None else numbers.pop(rule.time)
        if rule.factors:
            numbers[rule.product_name] = numbers[rule.factors[0]] * numbers[rule.factors[1]]
        row_numbers = {
            name: np.where(_is_filled(values), values.index, np.nan)
            for name, values in attributes.items()
        }
        return Events(entity_ids, times, numbers, categories, row_numbers)


def aggregate_log(
    rule: AggregationRule,
    read_chunks: Callable[[], Iterable[pd.DataFrame]],
    encoded_keys: EncodedKeys | Callable[[pd.DataFrame], EncodedKeys] | None = None,
) -> EntityTable:
    """Aggregate a log by ``rule``.

    Parameters
    ----------
    rule : AggregationRule
    read_chunks : callable
        Returns the chunks of the log. It is called again if the log turns out to write numbers or
        dates in another format than ``rule`` has.
    encoded_keys : EncodedKeys or callable, optional
        The encoded key column of the whole log, or the function that encodes that of a chunk.

    Returns
    -------
    EntityTable
    """

    def aggregate_chunks(schema: Schema) -> LogAggregator:
        aggregator = LogAggregator(replace(rule, schema=schema))
        aggregator.parse_issues.format_notes = schema.notes
        for index, batch in enumerate(_split_into_batches(read_chunks())):
            if isinstance(encoded_keys, EncodedKeys):
                codes = encoded_keys.codes[index * _BATCH_ROWS :][:_BATCH_ROWS]
                aggregator.add_chunk(batch, EncodedKeys(codes, encoded_keys.keys))
            else:
                aggregator.add_chunk(batch, encoded_keys(batch) if encoded_keys else None)
        return aggregator

    aggregator = aggregate_chunks(rule.schema.resolve_formats([]))
    if aggregator.parse_issues.has_other_format:
        aggregator = aggregate_chunks(rule.schema.resolve_formats(read_chunks()))
    return aggregator.build_table()


def _split_into_batches(chunks: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Yield ``_BATCH_ROWS`` rows at a time, so that no rounding depends on the chunk sizes."""
    pending: list[pd.DataFrame] = []
    for chunk in chunks:
        while len(chunk) >= (missing_count := _BATCH_ROWS - sum(map(len, pending))):
            yield concatenate_frames([*pending, chunk.iloc[:missing_count]])
            pending, chunk = [], chunk.iloc[missing_count:]
        pending += [chunk] if len(chunk) else []
    if pending:
        yield concatenate_frames(pending)


def _find_column(frame: pd.DataFrame, name: Hashable) -> pd.Series | None:
    """Return the column ``name``, or None: only the model knows whether it needs an attribute."""
    try:
        return frame.iloc[:, find_column_indices([name], frame.columns.tolist())[0]]
    except InputError:
        return None


def _is_filled(values: pd.Series) -> BoolArray:
    """Return a mask of the ``values`` that are neither missing nor the empty field of a file."""
    if values.dtype.kind == "U" or isinstance(values.dtype, pd.StringDtype):
        # In the default string dtype of pandas 3, a missing value compares as unequal.
        return np.asarray((values != "").to_numpy(dtype=bool, na_value=False) & values.notna())
    return np.asarray(values.notna())


def _estimate_period(statistics: EntityStatistics) -> tuple[float, float]:
    """Return the first and last time of a log, without isolated times such as a mistyped year."""
    first_times, last_times = statistics.first_times, statistics.last_times
    low = np.nanquantile(first_times, 0.02, method="higher")
    high = np.nanquantile(last_times, 0.98, method="lower")
    if not (margin := (high - low) / 2) > 0 or len(first_times) < _MIN_ENTITIES_FOR_PERIOD:
        return float(np.nanmin(first_times)), float(np.nanmax(last_times))
    start_time = first_times[first_times >= low - margin].min()
    return float(start_time), float(last_times[last_times <= high + margin].max())


def _compare_periods(rule: AggregationRule, start_time: float, end_time: float) -> list[str]:
    """Return a warning if a log's counts and totals cover another duration than the fitted ones."""
    if rule.start_time is None or rule.end_time is None:
        return []
    shorter, longer = sorted([end_time - start_time, rule.end_time - rule.start_time])
    if longer <= _MAX_PERIOD_RATIO * shorter:
        return []
    times = [rule.format_time(t) for t in (start_time, end_time, rule.start_time, rule.end_time)]
    return [
        "The log covers {} to {}, but the fitted log covered {} to {}: give a period of similar "
        "length, or the frequencies and totals are not comparable.".format(*times)
    ]
