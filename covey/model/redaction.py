"""Removal of individual values from the schema that a saved model holds."""

import math
from dataclasses import replace

import numpy as np

from covey._utils.disclosure import MIN_GROUP_SIZE
from covey.geometry.arrays import IntArray
from covey.tables import Features, Schema
from covey.tables.aggregation.rule import AggregationRule


def find_rare_levels(features: Features) -> IntArray:
    """Return the (column, code) pairs of the levels that under ``MIN_GROUP_SIZE`` rows have."""
    return select_rare_levels(
        count_levels(features), features.levels, np.arange(len(features.names))
    )


def count_levels(features: Features) -> IntArray:
    """Return the row count of each level, for one category column after another."""
    counts = [np.empty(0, dtype=np.int64)]
    for column in np.flatnonzero(features.categorical):
        codes = features.values[:, column]
        codes = codes[~np.isnan(codes)].astype(np.int64)
        counts.append(np.bincount(codes, minlength=features.levels[column]))
    return np.concatenate(counts)


def select_rare_levels(counts: IntArray, levels: IntArray, column_order: IntArray) -> IntArray:
    """Return the rare (column, code) pairs of ``counts``, with the columns in ``column_order``."""
    by_column = np.split(counts < MIN_GROUP_SIZE, np.cumsum(levels)[:-1])
    pairs = [
        (index, code)
        for index in np.flatnonzero(levels[column_order])
        for code in np.flatnonzero(by_column[column_order[index]])
    ]
    return np.array(pairs, dtype=np.int64).reshape(-1, 2)


def redact_schema(schema: Schema, column_order: IntArray, rare_levels: IntArray) -> Schema:
    """Replace ``rare_levels`` by placeholders, and widen each value range to powers of two.

    ``column_order`` maps the columns of ``rare_levels`` to the feature columns of ``schema``.
    """
    plain_columns = schema.plain_columns
    levels = {column.name: list(column.levels) for column in schema}
    for index, code in rare_levels:
        if column_order[index] < len(plain_columns):
            levels[plain_columns[column_order[index]].name][code] = f"(rare value {code})"
    columns = (
        replace(
            column,
            levels=tuple(levels[column.name]),
            value_range=column.value_range
            and (-_round_up(-column.value_range[0]), _round_up(column.value_range[1])),
        )
        for column in schema
    )
    return replace(schema, columns=tuple(columns))


def redact_aggregation(rule: AggregationRule) -> AggregationRule:
    """Widen the value ranges of ``rule``, which holds no rare level."""
    no_indices = np.empty(0, dtype=np.int64)
    return replace(rule, schema=redact_schema(rule.schema, no_indices, no_indices))


def _round_up(value: float) -> float:
    """Return the smallest signed power of two that is at least ``value``; 0 is unchanged."""
    if not value or not math.isfinite(value):
        return value
    exponent = min(math.log2(abs(value)), 1023)
    return 2.0 ** math.ceil(exponent) if value > 0 else -(2.0 ** math.floor(exponent))
