"""Conversion of results to JSON types."""

import math
import os
from collections.abc import Mapping
from typing import Any


def to_json_value(value: Any) -> Any:
    """Convert ``value`` recursively to JSON types.

    A DataFrame becomes a list of records, a non-finite float becomes None, and an object of an
    unsupported type becomes its string form.
    """
    if hasattr(value, "ndim") and hasattr(value, "to_dict"):
        value = value.to_dict("records") if value.ndim == 2 else value.to_dict()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [to_json_value(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value if value is None or isinstance(value, int | str) else str(value)
