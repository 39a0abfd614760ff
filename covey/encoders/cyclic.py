"""Times of day, angles and other periodic quantities, encoded as points on a circle."""

import math
import re
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from covey.errors import InputError
from covey.geometry.arrays import FloatArray
from covey.plugins import Bundle, Claim, Descriptor, EncodedRows, Encoder, Encoding
from covey.tables import Column, Schema
from covey.tables.columns.raw_column import RawColumn
from covey.tables.names import normalize_text, split_words
from covey.tables.text import match_regex

_CLOCK = "clock"
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_MONTHS = "January February March April May June July August September October November December"
_COMPASS_POINTS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW"
_NAMED_CYCLES = [names.split() for names in (_WEEKDAYS, _MONTHS, _COMPASS_POINTS)]
_ANGLE_BOUNDS = ((0, 360), (-180, 180), (0, math.tau), (-math.pi, math.pi))
_ANGLE_NAME = re.compile(
    r"\b(angle|azimuth|bearing|heading|direction|dir|winddir|wd|aspect|course|orientation|phase"
    r"|hue|phi|psi|theta|yaw|wind deg(rees)?)\b"
)
_HOUR_NAME = re.compile(r"(?<!per )\b(hour|hr)$|\b(hour|time) of (the )?day\b")
_DURATION_NAME = re.compile(
    r"\b(duration|elapsed|length|spent|total|wait(ing)?|delay|lap|pace|runtime|hours|worked)\b"
)
_CLOCK_TEXT = r"(?i)\d:\d\d|\d\s*[ap]\.?m\b"
# A column wraps if it has values within this fraction of the period from both bounds.
_END_FRACTION = 0.125


def detect_cycles(
    frame: pd.DataFrame, columns: Sequence[Column], schema: Schema
) -> Iterator[Claim]:
    """Claim clock times, and hours or angles that have such a name and reach both ends."""
    for column in columns:
        if argument := _detect_cycle(frame, column, schema):
            yield Claim(str(column.name), (column.name,), argument)


def _detect_cycle(frame: pd.DataFrame, column: Column, schema: Schema) -> str | None:
    words = " ".join(split_words(column.name))
    is_angle, is_hour = _ANGLE_NAME.search(words), _HOUR_NAME.search(words)
    if column.role == "category" and is_angle:
        points = {level.upper() for level in column.levels}
        return "names" if len(points) > 4 and points <= set(_NAMED_CYCLES[-1]) else None
    if column.role != "number" or not (is_angle or is_hour or column.unit == "h"):
        return None
    series = schema.select_sources([column], frame).iloc[:, 0]
    low, high = series.min(), series.max()
    if _DURATION_NAME.search(words) or frame[column.name].dtype.kind == "m":
        return None
    if (
        column.unit == "h"
        and match_regex(RawColumn(frame[column.name]).string_values, _CLOCK_TEXT).any()
    ):
        return _CLOCK if low >= 0 and 12 <= high <= 24 else None
    for start, end in _ANGLE_BOUNDS if is_angle else [(0, 24)] if is_hour else []:
        margins = np.array([low - start, end - high]) / (end - start)
        if ((margins > -0.002) & (margins <= _END_FRACTION)).all():
            return repr(end - start) if is_angle else _CLOCK
    return None


def fit_cycle(frame: pd.DataFrame, claim: Claim) -> Encoding | None:
    """Determine the period, from the claim's argument or else from the values."""
    series = frame.iloc[:, 0]
    meta: dict[str, Any] = {"levels": [], "unit": "", "start": 0.0}
    if series.dtype.kind not in "iuf":
        counts = [np.isfinite(_convert_names(series, names)).sum() for names in _NAMED_CYCLES]
        if max(counts) <= series.count() / 2:
            return None
        levels = _NAMED_CYCLES[int(np.argmax(counts))]
        meta |= {"levels": levels, "period": len(levels)}
        reason = f"a cycle from {levels[0]} to {levels[-1]}"
    elif (argument := claim.argument or _infer_period(series, claim.name)) == _CLOCK:
        meta |= {"unit": "hh:mm", "period": 24}
        reason = "times of day, which wrap at midnight"
    else:
        period = float(pd.to_numeric(argument, errors="coerce"))
        if not 0 < period < math.inf:
            raise InputError(
                f"The period of '{claim.name}' is not known: give a positive number, as in the "
                "role cyclic:360."
            )
        is_one_based = series.min() >= 1 and not (series % 1).any() and period < 360
        meta |= {"period": period, "start": -period / 2 if series.min() < 0 else is_one_based / 2}
        reason = f"a cycle with the period {period:.4g}"
    return Encoding(2, reason, Bundle(meta), is_constrained=True)


def _infer_period(series: pd.Series, name: Hashable) -> str:
    """Return the smallest common period that contains ``series``, or "" if there is none."""
    low, high, words = series.min(), series.max(), " ".join(split_words(name))
    is_integer, is_angle = not (series % 1).any(), _ANGLE_NAME.search(words)
    if is_integer and low >= 0 and not (is_angle or _HOUR_NAME.search(words)):
        for period in (7, 12):
            if high <= period and high - low < period and (period == 12 or "month" not in words):
                return str(period)
    if not is_integer and (is_angle or low < 0) and high - low <= 6.29:
        return repr(math.tau)
    if low >= 0 and high <= 24 and not is_angle:
        return _CLOCK
    return "360" if high - low <= 360 and (is_angle or high - low > 270) else ""


def _convert_names(series: pd.Series, levels: Sequence[str]) -> FloatArray:
    """Return the index in ``levels`` of each name or three-letter abbreviation; NaN if none."""
    indices = {key: i for i, name in enumerate(levels) for key in (name.lower(), name[:3].lower())}
    strings, codes, _ = RawColumn(series).distinct_values
    keys = (normalize_text(text).removesuffix(".") for text in strings.to_pylist())
    return np.array([indices.get(key, np.nan) for key in keys], dtype=np.float64)[codes]


def transform_cycle(state: Bundle, frame: pd.DataFrame) -> FloatArray:
    """Return the cosine and the sine of each value's phase."""
    series, levels = frame.iloc[:, 0], state.meta["levels"]
    values = _convert_names(series, levels) if levels else RawColumn(series).parsed_numbers.values
    phases = values / state.meta["period"] % 1 * math.tau
    return np.column_stack([np.cos(phases), np.sin(phases)])


def describe_cycle(state: Bundle, rows: EncodedRows) -> list[Descriptor]:
    """Convert the points on the circle back to the original quantity."""
    start, period = state.meta["start"], state.meta["period"]
    values = (np.arctan2(rows.values[:, 1], rows.values[:, 0]) / math.tau * period).round(9)
    values = ((values - start) % period + start).round(9)
    levels, bounds = tuple(state.meta["levels"]), (start, start + period)
    return [Descriptor(rows.name, values, "cyclic", levels, state.meta["unit"], bounds)]


ENCODER = Encoder(
    "cyclic",
    fit_cycle,
    transform_cycle,
    detect=detect_cycles,
    describe=describe_cycle,
    parses_numbers=True,
    description="times of day, angles, weekdays and months as points on a circle",
)
