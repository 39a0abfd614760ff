"""Multi-select answers, such as "Bus;Tram", encoded as one indicator for each option."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from covey._utils.disclosure import MIN_GROUP_SIZE
from covey.geometry.arrays import FloatArray
from covey.plugins import Bundle, Claim, Descriptor, EncodedRows, Encoder, Encoding
from covey.tables import Column, Schema
from covey.tables.columns.raw_column import MISSING_TOKENS, NON_RESPONSE_TOKENS, RawColumn
from covey.tables.names import normalize_text
from covey.tables.text import match_regex

# By priority: the options of a list that is separated by ";" may contain commas.
_SEPARATORS = (";", "|", "\n", ",")
_MAX_OPTIONS, _SAMPLE_SIZE = 200, 2000
_MIN_MULTIPLE_FRACTION, _MIN_COMMON_FRACTION = 0.05, 0.8


def detect_selections(
    frame: pd.DataFrame, columns: Sequence[Column], schema: Schema
) -> Iterator[Claim]:
    """Claim text columns that contain a separator. ``fit_options`` requires further evidence."""
    for column in columns:
        if column.role == "category":
            is_candidate = any(map(re.compile("[;|\n,]").search, column.levels))
        else:
            is_candidate = column.role in ("identifier", "text") and _has_separator(
                frame[column.name]
            )
        if is_candidate:
            yield Claim(str(column.name), (column.name,))


def _has_separator(series: pd.Series) -> bool:
    """Test a sample, which rejects a long column of keys or sentences without splitting it all."""
    if series.dtype.kind != "O" and series.dtype.kind != "U":
        return False
    if len(series) <= _SAMPLE_SIZE:
        return bool(match_regex(RawColumn(series).string_values, "[;|\n,]").any())
    strings = RawColumn(series.sample(_SAMPLE_SIZE, random_state=0)).string_values.drop_null()
    parts = pc.split_pattern_regex(strings, "[;|\n,]").flatten()
    return len(strings) < len(parts) > 2 * len(pc.unique(parts))


def _split_options(text: str, separator: str) -> list[str]:
    """Split a JSON list, a Python list or text with ``separator``; not within parentheses."""
    if text.startswith("[") and text.endswith("]"):
        with suppress(ValueError, RecursionError):
            return [str(item).strip() for item in json.loads(text) if item is not None]
        return [part.strip(" '\"") for part in text[1:-1].split(",")]
    if "(" in text:
        return [x.strip() for x in re.split(rf"{re.escape(separator)}(?![^()]{{0,200}}\))", text)]
    return [part.strip() for part in text.split(separator)]


def fit_options(frame: pd.DataFrame, claim: Claim) -> Encoding | None:
    """Find the separator and the options that enough rows have."""
    strings, _, counts = RawColumn(frame.iloc[:, 0]).distinct_values
    row_counts = {
        s: counts[pc.match_substring(strings, s).to_numpy(False)].sum() for s in _SEPARATORS
    }
    frequent = (s for s in _SEPARATORS if row_counts[s] >= 0.2 * max(row_counts.values()))
    separator = claim.argument or next(frequent)
    variants: dict[str, Counter[str]] = defaultdict(Counter)
    combinations: Counter[frozenset[str]] = Counter()
    for text, count in zip(strings.to_pylist(), counts.tolist(), strict=True):
        options = {normalize_text(option): option for option in _split_options(text, separator)}
        keys = frozenset(options) - MISSING_TOKENS - NON_RESPONSE_TOKENS
        combinations[keys] += count * bool(keys)
        for key in keys:
            variants[key][options[key]] += count
    totals = {key: variants[key].total() for key in sorted(variants)}
    common = [key for key in totals if totals[key] >= MIN_GROUP_SIZE]
    if not common or not (claim.is_requested or _is_multi_select(+combinations, totals, common)):
        return None
    common = sorted(sorted(common, key=lambda key: -totals[key])[:_MAX_OPTIONS])
    names = [min(variants[key], key=lambda text: (-variants[key][text], text)) for key in common]
    state = Bundle({"separator": separator, "options": names})
    return Encoding(len(names), f"any of {len(names)} options", state)


def _is_multi_select(
    combinations: Counter[frozenset[str]], totals: dict[str, int], common: list[str]
) -> bool:
    """Return whether a few options recur in many combinations, unlike "Paris, France"."""
    sizes: Counter[int] = Counter()
    for keys, count in combinations.items():
        sizes[len(keys)] += count
    if len(sizes) == 1:
        # Fields at fixed positions, as in "Smith, Anna", form classes that never occur together.
        size, pairs = (
            next(iter(sizes)),
            {(a, b) for keys in combinations for a in keys for b in keys},
        )
        if len(pairs) <= len(totals) + len(totals) ** 2 * (1 - 1 / size):
            return False
    return (
        3 <= len(common) <= _MAX_OPTIONS
        and not any(re.fullmatch(r"-?\d+\.\d+", key) for key in common)
        and sizes.total() - sizes[1] >= _MIN_MULTIPLE_FRACTION * sizes.total()
        and sum(map(totals.__getitem__, common)) >= _MIN_COMMON_FRACTION * sum(totals.values())
        and len({keys.intersection(common) for keys in combinations}) > len(common) + 1
    )


def transform_options(state: Bundle, frame: pd.DataFrame) -> FloatArray:
    """Return the indicators. An empty value selects nothing, and "Don't know" is missing."""
    indices = {normalize_text(option): i for i, option in enumerate(state.meta["options"])}
    strings, codes, _ = RawColumn(frame.iloc[:, 0]).distinct_values
    indicators = np.zeros((len(strings), len(indices)))
    for row, text in zip(indicators, strings.to_pylist(), strict=True):
        keys = set(map(normalize_text, _split_options(text, state.meta["separator"])))
        row[[indices[key] for key in keys if key in indices]] = 1
        if keys <= NON_RESPONSE_TOKENS and keys:
            row[:] = np.nan
    return indicators[codes]


def describe_options(state: Bundle, rows: EncodedRows) -> Iterator[Descriptor]:
    """Describe each option by whether a row includes it."""
    for option, values in zip(state.meta["options"], rows.values.T, strict=True):
        yield Descriptor(rows.name, values, "indicator", (option,))


ENCODER = Encoder(
    "multi_label",
    fit_options,
    transform_options,
    detect=detect_selections,
    describe=describe_options,
    description="multi-select answers and tags as one indicator for each option",
)
