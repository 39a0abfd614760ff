"""Validation of the user's guidance, and its conversion to a ``Guidance`` for one table."""

import math
import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from covey.errors import InputError
from covey.geometry.arrays import FloatArray, IntArray
from covey.orchestrator.online.parsing import ParsedTable
from covey.plugins.guidance import UNKNOWN, Guidance
from covey.tables import infer_schema
from covey.tables.names import find_column_indices

Oracle = Callable[[int, int], bool | None]

MAX_QUESTIONS = 1000
_MAX_OUTCOME_LEVELS, _MAX_WEIGHT = 20, 1e6


class Interview(NamedTuple):
    """The function that answers questions about two row positions, and their maximum number."""

    oracle: Oracle
    question_count: int


@dataclass(frozen=True, kw_only=True)
class GuidanceInputs:
    """Guidance as the user gave it. ``AutoCluster`` and its ``fit`` document the values."""

    known_labels: Any = None
    must_link: Any = None
    cannot_link: Any = None
    answers: Any = None
    column_weights: Mapping[Any, float] | None = None
    min_cluster_size: int | float | str | None = None
    outcome: Hashable = None

    @property
    def ignored_columns(self) -> list[Hashable]:
        """The column of known labels, and the columns of weight 0."""
        names = [name for name, weight in (self.column_weights or {}).items() if weight == 0]
        return names + [self.known_labels] * _is_column_name(self.known_labels)


def validate_column_weights(column_weights: object) -> None:
    """Raise ``InputError`` unless ``column_weights`` is None or maps names to valid weights."""
    if not isinstance(column_weights, Mapping | None):
        raise InputError(f"column_weights is {column_weights!r}; give a dict such as {{'age': 2}}.")
    for name, weight in (column_weights or {}).items():
        if not (isinstance(weight, Real) and 0 <= float(weight) <= _MAX_WEIGHT):
            raise InputError(f"The weight of '{name}' is {weight!r}; give a number from 0 to 1e6.")


def parse_min_cluster_size(size: object, row_count: float = math.inf) -> float:
    """Convert a row count, a fraction or "P%" to a fraction of ``row_count``."""
    if size is None:
        return 0.0
    value, fraction = size, math.nan
    if isinstance(size, str) and (match := re.fullmatch(r" *(\d{0,12}\.?\d{1,12}) *(%?) *", size)):
        value = float(match[1]) / (100 if match[2] else 1)
        value = math.nan if match[2] and value >= 1 else value
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if 0 < number < 1 or (number >= 1 and number.is_integer()):
            fraction = number if number < 1 else number / row_count
    if not fraction <= 0.5:
        raise InputError(
            f"min_cluster_size is {size!r}; give a number of rows or a percentage such as '5%', "
            "above 0 and at most half of the table."
        )
    return fraction


def resolve_guidance(inputs: GuidanceInputs, frame: pd.DataFrame, table: ParsedTable) -> Guidance:
    """Return the guidance for ``table``, which was parsed from ``frame``."""
    return Guidance(
        known_labels=_parse_known_labels(inputs.known_labels, frame),
        must_link=_parse_pairs("must_link", inputs.must_link, len(frame)),
        cannot_link=_parse_pairs("cannot_link", inputs.cannot_link, len(frame)),
        answers=parse_answers(inputs.answers, len(frame)),
        column_weights=_resolve_column_weights(inputs.column_weights or {}, table),
        min_cluster_fraction=parse_min_cluster_size(inputs.min_cluster_size, len(frame)),
        outcome=None if inputs.outcome is None else _encode_outcome(inputs.outcome, table),
    )


def encode_answer(answer: object) -> int:
    """Convert True, False or None to 1, 0 or -1, and raise ``InputError`` for another value."""
    if answer is None:
        return UNKNOWN
    if isinstance(answer, np.bool_ | Integral) and answer in (0, 1):
        return int(answer)
    raise InputError(f"An answer is {answer!r}; give True, False, or None if it is unknown.")


def parse_answers(answers: Any, row_count: int) -> IntArray:
    """Convert (row, row, answer) triples to the array of ``Guidance.answers``."""
    try:
        triples = [(i, j, answer) for i, j, answer in ([] if answers is None else answers)]
    except (TypeError, ValueError) as error:
        raise InputError("answers must be a list of (row, row, answer), as answers_ is.") from error
    pairs = _parse_pairs("answers", [triple[:2] for triple in triples], row_count)
    return np.column_stack([pairs, np.array([encode_answer(t[2]) for t in triples], np.int64)])


def _parse_pairs(name: str, pairs: Any, row_count: int) -> IntArray:
    message = f"{name} must be a list of pairs of row positions, such as [(0, 5), (2, 7)]."
    try:
        array = np.array([] if pairs is None else list(getattr(pairs, "values", pairs)))
    except (TypeError, ValueError) as error:
        raise InputError(message) from error
    if array.size and (array.dtype.kind not in "iu" or array.shape[1:] != (2,)):
        raise InputError(message)
    _check_rows(name, array, row_count)
    array = array.reshape(-1, 2).astype(np.int64)
    for row in array[array[:, 0] == array[:, 1], 0][: name != "must_link"]:
        raise InputError(f"{name} pairs row {row} with itself: remove that pair.")
    return array


def _check_rows(name: str, rows: np.ndarray, row_count: int) -> None:
    for row in rows[(rows < 0) | (rows >= row_count)][:1]:
        raise InputError(f"{name} names row {row}; give a position from 0 to {row_count - 1}.")


def _is_column_name(known_labels: object) -> bool:
    return isinstance(known_labels, str | Integral)


def _parse_known_labels(labels: Any, frame: pd.DataFrame) -> IntArray | None:
    """Return class codes. The label -1 means unknown only if no label is missing."""
    if labels is None:
        return None
    if _is_column_name(labels):
        column = frame.iloc[:, find_column_indices([labels], frame.columns.tolist())]
        labels = infer_schema(column, roles={labels: "category"}).parse(column).iloc[:, 0]
    elif isinstance(labels, Mapping):
        if not all(isinstance(row, Integral) for row in labels):
            raise InputError("The keys of known_labels must be row positions, as in {0: 'a'}.")
        _check_rows("known_labels", np.array(list(labels)), len(frame))
        labels = pd.Series(list(labels.values()), list(labels), object).reindex(range(len(frame)))
    values = np.asarray(labels, dtype=object)
    if values.shape != (len(frame),):
        raise InputError(
            f"known_labels has shape {values.shape}; give one label or None for each of "
            f"{len(frame):,} rows, a dict by row position, or a column name."
        )
    try:
        codes, levels = pd.factorize(values)
    except TypeError as error:
        raise InputError("known_labels must hold numbers or strings, or None.") from error
    texts = np.array([str(level).strip() for level in levels], dtype=object)
    codes[np.isin(codes, np.flatnonzero(texts == ""))] = UNKNOWN
    if (codes >= 0).all():
        codes[np.isin(codes, np.flatnonzero((texts == "-1") | (texts == "-1.0")))] = UNKNOWN
    return codes.astype(np.int64)


def _resolve_column_weights(weights: Mapping[Any, float], table: ParsedTable) -> FloatArray | None:
    schema = table.schema
    result, names = np.ones(len(schema.feature_columns)), [c.name for c in schema.plain_columns]
    for name, weight in (item for item in weights.items() if item[1]):
        column = schema[name]
        indices = [index for index, feature in enumerate(names) if feature == column.name]
        for block, block_indices in schema.block_indices.items():
            indices += block_indices.tolist() * (column.name in block.sources)
        if not indices:
            raise InputError(
                f"A weight is given for '{name}', which is not clustered (its role is "
                f"{column.role}): remove the weight, or give the column another role."
            )
        result[indices] = weight
    return result[table.column_order] if (result != result[0]).any() else None


def _encode_outcome(name: Hashable, table: ParsedTable) -> FloatArray:
    """Return ranks for a number or a date, so that no extreme value dominates, or indicators."""
    values = table.profiled_columns[table.schema[name].name]
    if values.nunique() < 2:
        raise InputError(f"The outcome '{name}' does not vary: name a column with several values.")
    if table.schema[name].kind in ("number", "date"):
        return values.rank(pct=True).to_numpy(np.float64, na_value=np.nan)[:, None]
    codes = pd.factorize(values, sort=True)[0]
    levels = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:_MAX_OUTCOME_LEVELS]
    return np.where(codes[:, None] < 0, np.nan, codes[:, None] == levels)
