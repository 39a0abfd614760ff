"""Mutually exclusive indicator columns, encoded as the category from which they were made."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import pandas as pd

from covey.errors import InputError
from covey.plugins import Bundle, Claim, Encoder, Encoding
from covey.tables import Column, Schema
from covey.tables._typing import BoolArray, FloatArray
from covey.tables.columns.categories import encode_levels, is_boolean
from covey.tables.columns.raw_column import RawColumn
from covey.tables.names import format_names

_REFERENCE_LEVEL = "(other)"
_PREFIX_END = re.compile(r"[_=.:\[ -]")
# Columns with a common prefix are exclusive by design if chance would give this many overlaps.
_MIN_EXPECTED_OVERLAPS = 5
# Without a common prefix, all pairs of columns are compared, and rare ones fit by chance.
_MAX_UNNAMED_COLUMNS, _MIN_UNNAMED_ROWS, _MIN_ROWS_PER_UNNAMED_COLUMN = 500, 30, 10


def detect_indicators(
    frame: pd.DataFrame, columns: Sequence[Column], schema: Schema
) -> Iterator[Claim]:
    """Claim exclusive indicators that share a prefix, then those with exactly one 1 in each row."""
    candidates = [c.name for c in columns if c.value_range == (0, 1) or is_boolean(c.levels)]
    masks: dict[Hashable, BoolArray] = {}
    for name in sorted(candidates, key=str) if len(candidates) > 1 else ():
        # The first rows reject a continuous column without a pass over all rows.
        if _is_indicator(frame[name].iloc[:100]) and _is_indicator(frame[name]):
            masks[name] = _read_indicator(frame[name]) == 1
    # The second pass finds "plan_a" and "plan_b" once "plan_type_x" and "plan_type_y" are claimed.
    for prefix, members in 2 * list(_group_by_prefix(list(masks)).items()):
        names = [name for name in members if name in masks]
        if len(names) > 1 and _are_exclusive([masks[name] for name in names]):
            yield Claim(prefix, tuple(names))
            masks = {name: mask for name, mask in masks.items() if name not in names}
    if 1 < len(masks) <= _MAX_UNNAMED_COLUMNS and len(frame) >= _MIN_UNNAMED_ROWS:
        for names in _find_exact_covers(masks):
            if len(frame) >= _MIN_ROWS_PER_UNNAMED_COLUMN * len(names):
                yield _make_claim(names)


def _is_indicator(series: pd.Series) -> bool:
    return not RawColumn(series).find_unparsed_rows(_read_indicator(series)).any()


def _read_indicator(series: pd.Series) -> np.ndarray:
    """Return 0 or 1 for each row, and NaN for any other value."""
    if series.dtype.kind in "iufb":
        values = series.to_numpy(dtype=np.float64, na_value=np.nan)
    else:
        values = encode_levels(RawColumn(series).distinct_values, ("0", "1")).astype(np.float64)
    return np.where((values == 0) | (values == 1), values, np.nan)


def _group_by_prefix(names: Sequence[Hashable]) -> dict[str, list[Hashable]]:
    """Return the names that have each prefix, shortest prefix first."""
    groups: dict[str, list[Hashable]] = defaultdict(list)
    for name in names:
        for match in _PREFIX_END.finditer(str(name), 1):
            groups[str(name)[: match.start()]].append(name)
    return dict(sorted(groups.items(), key=lambda item: len(item[0])))


def _are_exclusive(masks: Sequence[BoolArray]) -> bool:
    """Return whether no row has two of ``masks``, and that is unlikely to be chance."""
    is_covered = np.zeros(len(masks[0]), dtype=bool)
    for mask in masks:
        if (is_covered & mask).any():
            return False
        is_covered |= mask
    counts = np.array([mask.sum() for mask in masks], dtype=np.float64)
    expected_overlaps = (counts.sum() ** 2 - counts @ counts) / (2 * len(is_covered))
    return bool(is_covered.all() or expected_overlaps >= _MIN_EXPECTED_OVERLAPS)


def _find_exact_covers(masks: dict[Hashable, BoolArray]) -> Iterator[list[Hashable]]:
    """Greedily find disjoint sets of ``masks`` that partition the rows."""
    names = sorted(masks, key=lambda name: -masks[name].sum())
    # Each mask is an integer with one bit for each row.
    bitsets = {name: int.from_bytes(np.packbits(masks[name]).tobytes()) for name in names}
    for seed in names:
        members, union = [seed], bitsets.get(seed, 0)
        for name, bitset in bitsets.items() if union else ():
            if not union & bitset:
                members, union = [*members, name], union | bitset
        if len(members) > 1 and union.bit_count() == len(masks[seed]):
            yield members
            bitsets = {name: bitset for name, bitset in bitsets.items() if name not in members}


def _find_prefix(names: Sequence[Hashable]) -> str:
    """Return the longest common prefix of ``names`` that ends with a separator."""
    texts = [str(name) for name in names]
    prefixes = [texts[0][: match.end()] for match in _PREFIX_END.finditer(texts[0])]
    common = [p for p in prefixes if all(text[:-1].startswith(p) for text in texts)]
    return max(common, key=len, default="")


def _make_claim(names: Sequence[Hashable]) -> Claim:
    names = sorted(names, key=str)
    summary = "/".join(map(str, names[:3])) + "/..." * (len(names) > 3)
    return Claim(_find_prefix(names).rstrip("_=.:[ -") or summary, tuple(names))


def fit_indicators(frame: pd.DataFrame, claim: Claim) -> Encoding:
    """Name one level after each column, and add a reference level if some rows have no 1."""
    totals = sum(_read_indicator(series) == 1 for _, series in frame.items())
    if np.max(totals) > 1:
        raise InputError(
            f"Some rows have a 1 in several of {format_names(list(frame))}: give the role one_hot "
            "only to the indicators of one category."
        )
    has_reference = bool((transform_indicators(Bundle({"has_reference": True}), frame) == 0).any())
    prefix = _find_prefix(claim.columns)
    levels = [_REFERENCE_LEVEL] * has_reference + [str(name)[len(prefix) :] for name in frame]
    state = Bundle({"has_reference": has_reference})
    return Encoding(1, f"indicators of {claim.name}", state, levels=tuple(levels))


def transform_indicators(state: Bundle, frame: pd.DataFrame) -> FloatArray:
    """Return the level of each row; NaN if it has several, or none and no reference level."""
    offset = int(state.meta["has_reference"])
    codes, totals, is_incomplete = (
        np.zeros(len(frame)),
        np.zeros(len(frame)),
        np.zeros(len(frame), bool),
    )
    for code, (_, series) in enumerate(frame.items(), offset):
        values = _read_indicator(series)
        codes[values == 1] = code
        totals += values == 1
        is_incomplete |= np.isnan(values)
    is_reference = (totals == 0) & ~is_incomplete & bool(offset)
    return np.where((totals == 1) | is_reference, codes, np.nan)[:, None]


ENCODER = Encoder(
    "one_hot",
    fit_indicators,
    transform_indicators,
    detect=detect_indicators,
    group=lambda frame, names: [_make_claim(names)],
    description="mutually exclusive 0/1 or boolean columns as one category",
)
