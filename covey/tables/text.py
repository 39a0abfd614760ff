"""Conversion of columns to Arrow strings, and vectorized operations on those strings."""

import datetime as dt
import json
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from covey.tables._typing import BoolArray, FloatArray


def to_string_array(series: pd.Series) -> pa.Array:
    """Convert ``series`` to one ``large_string`` array, with null for each missing value."""
    if isinstance(series.dtype, pd.ArrowDtype) and series.dtype.kind == "U":
        return _cast_to_string(series.array.__arrow_array__())
    if isinstance(series.dtype, pd.ArrowDtype) and _is_composite(series.dtype.pyarrow_dtype):
        return _format_values(series.array.__arrow_array__().to_pylist())
    if isinstance(series.dtype, pd.PeriodDtype | pd.IntervalDtype):
        return _format_values(series.to_numpy(dtype=object, na_value=None))
    if series.dtype.kind == "b":
        return _cast_to_string(pc.if_else(pa.array(series), "True", "False"))
    if series.dtype.kind == "M":
        timestamps = _cast_to_string(pa.array(series, from_pandas=True))
        return pc.replace_substring_regex(timestamps, r"( 00:00:00(\.0+)?|\.0+)$", "")
    if series.dtype.kind != "m":
        try:
            array = pa.array(series, from_pandas=True)
            if series.dtype != object or pa.types.is_string(array.type):
                return _cast_to_string(array)
        except (pa.ArrowException, OverflowError, UnicodeError):
            pass  # Mixed or nested values are formatted individually below.
    values = series.to_numpy(dtype=object)
    return _format_values(np.where(pd.isna(values), None, values))


def _is_composite(arrow_type: pa.DataType) -> bool:
    """Return whether a cast of ``arrow_type`` to text would fail or expose its storage."""
    return pa.types.is_nested(arrow_type) or isinstance(arrow_type, pa.BaseExtensionType)


def _format_values(values: Iterable[object]) -> pa.Array:
    strings = [None if value is None else format_value(value) for value in values]
    return pa.array(strings, pa.large_string())


def format_value(value: object) -> str:
    """Format ``value`` as a spreadsheet displays it: 3.0 as "3", midnight as the date alone.

    A list, array or mapping becomes JSON, with all its elements.
    """
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    if isinstance(value, dt.datetime):
        return value.isoformat(sep=" ").removesuffix(" 00:00:00")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, list | tuple | dict | np.ndarray):
        with suppress(TypeError):  # JSON has no form for the keys of this mapping.
            value = json.dumps(value, ensure_ascii=False, default=_to_json_element)
    return str(value).encode(errors="backslashreplace").decode()


def _to_json_element(value: object) -> object:
    return (
        value.tolist()
        if isinstance(value, np.ndarray | np.number | np.bool_)
        else format_value(value)
    )


def _cast_to_string(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Cast ``array`` to a contiguous ``large_string`` array."""
    strings = array.cast(pa.large_string())
    return strings.combine_chunks() if isinstance(strings, pa.ChunkedArray) else strings


def concat_bytes(strings: pa.Array) -> bytes:
    """Return the concatenated UTF-8 bytes of the ``large_string`` array ``strings``.

    One search of these bytes is many times faster than a search of each element.
    """
    _, offset_buffer, data_buffer = strings.buffers()
    if data_buffer is None or not len(strings):
        return b""
    offsets = np.frombuffer(offset_buffer, np.int64, len(strings) + 1, strings.offset * 8)
    return bytes(data_buffer[offsets[0] : offsets[-1]])


def join_strings(*parts: pa.Array | str, separator: str = "") -> pa.Array:
    """Concatenate ``large_string`` arrays and constant strings element by element."""
    operands = (
        pa.scalar(part, pa.large_string()) if isinstance(part, str) else part
        for part in (*parts, separator)
    )
    return pc.binary_join_element_wise(*operands)


def match_regex(strings: pa.Array, pattern: str) -> BoolArray:
    """Return a mask of the ``strings`` that contain a match of ``pattern``; null is False."""
    return to_mask(pc.match_substring_regex(strings, pattern))


def to_mask(booleans: pa.Array) -> BoolArray:
    """Convert the Arrow array ``booleans`` to a NumPy mask; null becomes False."""
    return np.asarray(booleans.fill_null(False).to_numpy(zero_copy_only=False))


def to_floats(array: pa.Array) -> FloatArray:
    """Cast ``array`` to float64; raise ``ArrowInvalid`` if a string is not a float literal."""
    return np.asarray(array.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True))


def set_null(array: pa.Array, mask: pa.Array) -> pa.Array:
    """Return a copy of ``array`` with null wherever ``mask`` is true."""
    return pc.if_else(mask, pa.scalar(None, array.type), array)
