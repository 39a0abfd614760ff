"""Ordered levels, such as worded ratings, encoded as consecutive numbers."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from covey._utils.disclosure import MIN_GROUP_SIZE
from covey.encoders.scales import complete_scores, find_scale, format_score, score_phrase
from covey.errors import InputError
from covey.geometry.arrays import FloatArray
from covey.plugins import Bundle, Claim, Descriptor, EncodedRows, Encoder, Encoding
from covey.tables import Column, Schema
from covey.tables.columns.categories import UNSEEN_CODE, encode_levels, find_levels
from covey.tables.columns.raw_column import (
    NON_RESPONSE_TOKENS,
    DistinctValues,
    RawColumn,
)
from covey.tables.names import format_names, normalize_text

_MAX_DETECTED_LEVELS, _MAX_CODE_RANGE, _MAX_UNRECOGNIZED_FRACTION = 24, 100, 0.02
# "4", "4 - Good", "4. Good", "(4) Good", "4 (Good)" or "Good (4)".
_NUMBERED_LEVEL = re.compile(
    r"\(?([+-]?\d{1,3})(?:\.0)?(?:[\s=:.)(\u2013\u2014-]+([^\W\d]\D*?)\)?)?"
    r"|(\D+?) ?\(([+-]?\d{1,3})\)"
)
_LOWER_BOUND_PREFIX = re.compile(r"<|(under|below|less than|fewer than|up to)\b")
_State = dict[str, Any]


def detect_scales(
    frame: pd.DataFrame, columns: Sequence[Column], schema: Schema
) -> Iterator[Claim]:
    """Claim ordered categoricals, and numbered or worded scales.

    The argument of a worded scale lists its scores, including those that only similar columns use.
    """
    worded: list[tuple[Column, str, set[float]]] = []
    dtypes = frame.dtypes.to_dict()
    for column in columns:
        is_rating = column.role == "number" and max(map(abs, column.value_range)) <= 11
        if not (is_rating or 1 < len(column.levels) <= _MAX_DETECTED_LEVELS):
            continue
        if dtypes[column.name].kind in "iufbm":
            continue
        series, levels = frame[column.name], column.levels
        if is_rating:
            distinct = RawColumn(series).distinct_values
            levels = find_levels(distinct) if len(distinct.strings) <= _MAX_DETECTED_LEVELS else ()
        levels = tuple(level for level in levels if not _is_non_response(level))
        if len(levels) > 2 and (_is_ordered(series) or _is_numbered_scale(levels)):
            yield Claim(str(column.name), (column.name,))
        elif not is_rating:
            scale = find_scale(levels)
            if len(scores := _score_levels(levels, scale)) > len(levels) / 2:
                worded.append((column, scale, scores))
    for column, scale, scores in worded:
        # A short scale is probably the same as a similar column's, with levels that nobody chose.
        max_count = max(5, len(scores) + 1)
        supersets = [s for _, name, s in worded if name == scale and scores <= s]
        scores = max(
            (s for s in supersets if len(s) <= max_count), key=lambda s: (len(s), sorted(s))
        )
        if len(scores) > 2:
            yield Claim(str(column.name), (column.name,), " ".join(map(str, scores)))


def _is_ordered(series: pd.Series) -> bool:
    return isinstance(series.dtype, pd.CategoricalDtype) and bool(series.dtype.ordered)


def _split_level(text: str) -> tuple[float, str]:
    """Return the code and the label of a numbered level, or NaN and ``text``."""
    match = _NUMBERED_LEVEL.fullmatch(text)
    return (int(match[1] or match[4]), match[2] or match[3] or "") if match else (math.nan, text)


def _is_non_response(text: str) -> bool:
    return normalize_text(_split_level(text)[1]).removesuffix(".") in NON_RESPONSE_TOKENS


def _is_numbered_scale(levels: Sequence[str]) -> bool:
    """Return whether the codes are ratings: "1 - North", "2 - South" have no order."""
    pairs = [pair for pair in map(_split_level, levels) if not math.isnan(pair[0])]
    labels = [label for _, label in pairs if label]
    if len(pairs) < max(3, len(levels) - 1) or len({label.rstrip("s") for label in labels}) < 2:
        return False
    return (
        len(labels) < len(pairs) or len(_score_levels(labels, find_scale(labels))) > len(labels) / 2
    )


def _score_levels(levels: Sequence[str], scale: str) -> set[float]:
    scores = {score_phrase(level, scale) for level in levels}
    return complete_scores({score for score in scores if not math.isnan(score)}, scale)


def fit_scale(frame: pd.DataFrame, claim: Claim) -> Encoding | None:
    """Order the levels as the user states, by the dtype, or by their codes, words or quantities."""
    series = frame.iloc[:, 0]
    distinct = RawColumn(series).distinct_values
    levels = [level for level in find_levels(distinct) if not _is_non_response(level)]
    codes = encode_levels(distinct, levels)
    counts = dict(zip(levels, np.bincount(codes[codes >= 0], None, len(levels)), strict=True))
    if claim.is_requested and claim.argument:
        return _build_encoding(_fit_stated_order(distinct, claim))
    if _is_ordered(series):
        order = RawColumn(series.cat.categories.to_series()).distinct_values.strings.to_pylist()
        return _build_encoding(_fit_order([x for x in order if not _is_non_response(x)], counts))
    for meta in (_fit_numbered(counts), _fit_worded(counts, claim.argument)):
        if meta is not None:
            failure_count = sum(n for text, n in counts.items() if np.isnan(_encode(meta, text)))
            if failure_count <= _MAX_UNRECOGNIZED_FRACTION * sum(counts.values()):
                return _build_encoding(meta)
    if not claim.is_requested:
        return None
    quantities = {level: _parse_quantity(level) for level in levels}
    if len(levels) < 2 or len(set(quantities.values()) - {None}) < len(levels):
        raise InputError(
            f"The order of '{claim.name}' is not known: state it, as in the role "
            "'ordinal:small<medium<large'."
        )
    return _build_encoding(_fit_order(sorted(levels, key=lambda x: quantities[x] or ()), counts))


def _build_encoding(meta: _State) -> Encoding:
    reason = f"ordered from {meta['levels'][0]} to {meta['levels'][-1]}"
    return Encoding(1, reason, Bundle(meta))


def _fit_stated_order(distinct: DistinctValues, claim: Claim) -> _State:
    """Split the argument at each "<" that does not begin a level, as it does in "<18<18-25"."""
    levels = [level.strip() for level in re.findall(r"(\s*<?[^<]+)<?", claim.argument)]
    unlisted = np.unique(distinct.codes[encode_levels(distinct, levels) == UNSEEN_CODE])
    if texts := [x for x in distinct.strings.take(unlisted).to_pylist() if not _is_non_response(x)]:
        raise InputError(
            f"The order of '{claim.name}' lacks {format_names(texts)}: list every level, "
            "separated by '<', or declare the others missing with the option na."
        )
    return {"method": "listed", "levels": levels, "first": 0}


def _fit_order(levels: Sequence[str], counts: dict[str, int]) -> _State:
    """Keep the position of each rare level, but not its text, so that its rows count as missing."""
    names = [
        level if counts.get(level, 0) >= MIN_GROUP_SIZE else f"(rare value {index})"
        for index, level in enumerate(levels)
    ]
    return {"method": "listed", "levels": names, "first": 0}


def _fit_numbered(counts: dict[str, int]) -> _State | None:
    names = {
        int(code): level if counts[level] >= MIN_GROUP_SIZE else str(code)
        for level in sorted(counts, key=counts.__getitem__)
        if not math.isnan(code := _split_level(level)[0])
    }
    if len(names) < 2 or max(names) - min(names) > _MAX_CODE_RANGE:
        return None
    levels = [names.get(code, str(code)) for code in range(min(names), max(names) + 1)]
    return {"method": "numbered", "levels": levels, "first": min(names)}


def _fit_worded(counts: dict[str, int], argument: str) -> _State | None:
    scale = find_scale(counts)
    scores = sorted({*map(float, argument.split()), *_score_levels(list(counts), scale)})
    common = [level for level in counts if counts[level] >= MIN_GROUP_SIZE]
    names = {score_phrase(level, scale): level for level in sorted(common, key=counts.__getitem__)}
    levels = [names.get(score) or format_score(score, scale) for score in scores]
    meta = {"method": "worded", "levels": levels, "first": 0, "scale": scale, "scores": scores}
    return meta if len(scores) > 1 else None


def _parse_quantity(text: str) -> tuple[float, bool] | None:
    """Return a sort key for a range such as "Under 18", "18-24" or "$10,000+"."""
    match = re.search(r"((?:^-)?\d+(?:\.\d+)?)(k\b)?", text.lower().replace(",", ""))
    is_above = not _LOWER_BOUND_PREFIX.match(text.lower())
    return (float(match[1]) * (1000 if match[2] else 1), is_above) if match else None


def _encode(meta: Any, text: str) -> float:
    """Return the number of one level of a numbered or worded scale."""
    if _is_non_response(text):
        return math.nan
    if meta["method"] == "numbered":
        return _split_level(text)[0]
    scores = meta["scores"]
    return float(np.interp(score_phrase(text, meta["scale"]), scores, range(len(scores))))


def transform_scale(state: Bundle, frame: pd.DataFrame) -> FloatArray:
    """Return the code of each row's level."""
    distinct = RawColumn(frame.iloc[:, 0]).distinct_values
    if state.meta["method"] == "listed":
        codes = encode_levels(distinct, state.meta["levels"])
        return np.where(codes < 0, np.nan, codes)[:, None]
    numbers = [_encode(state.meta, text) for text in distinct.strings.to_pylist()]
    return np.array(numbers, dtype=np.float64)[distinct.codes, None]


def describe_scale(state: Bundle, rows: EncodedRows) -> list[Descriptor]:
    """Describe the codes by the text of their levels."""
    first, levels = state.meta["first"], tuple(state.meta["levels"])
    bounds = first, first + len(levels)
    return [Descriptor(rows.name, rows.values[:, 0], "ordinal", levels, bounds=bounds)]


ENCODER = Encoder(
    "ordinal",
    fit_scale,
    transform_scale,
    detect=detect_scales,
    describe=describe_scale,
    description="worded ratings and other ordered levels as consecutive numbers",
)
