"""Validation of the results of encoders, shared by the call boundary and the test kit."""

import json
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from covey._utils.disclosure import MIN_GROUP_SIZE
from covey.geometry.arrays import FloatArray
from covey.plugins.encoding import Claim, Descriptor, DescriptorKind, Encoding


def validate_claims(claims: Iterable[Claim], names: Sequence[Hashable]) -> list[Claim]:
    """Return ``claims``, or raise ``ValueError`` unless they are disjoint subsets of ``names``."""
    result = [Claim(str(claim.name), tuple(claim.columns), claim.argument) for claim in claims]
    claimed = [name for claim in result for name in claim.columns]
    if not all(claim.columns for claim in result) or len(set(claimed) & set(names)) < len(claimed):
        raise ValueError("its claims are empty, overlap, or name a column that is not available")
    return result


def validate_encoding(encoding: object) -> Encoding:
    """Return ``encoding``, or raise an exception unless it can be stored without pickle."""
    if not isinstance(encoding, Encoding):
        raise TypeError(f"fit returned {encoding!r:.60} instead of an Encoding")
    count = encoding.dimension_count
    if type(count) is not int or count < 0 or (encoding.levels and count != 1):
        raise ValueError(f"dimension_count is {count!r}; it must be an int, and 1 with levels")
    json.dumps([dict(encoding.state.meta), encoding.levels, encoding.reason, encoding.notes])
    if any(array.dtype.kind not in "biuf" for array in encoding.state.arrays.values()):
        raise TypeError("its state has an array that is not numeric")
    return encoding


def validate_block(values: ArrayLike, shape: tuple[int, int], level_count: int) -> FloatArray:
    """Return ``values`` as floats; they must have ``shape``, and index the levels if any."""
    array = np.asarray(values, dtype=np.float64)
    if array.shape != shape:
        raise ValueError(f"transform returned shape {array.shape} instead of {shape}")
    _check_values(array, level_count)
    return array


def validate_descriptor(descriptor: Descriptor, row_count: int) -> Descriptor:
    """Return ``descriptor`` with float values; it must have one value for each row."""
    values, kind = np.asarray(descriptor.values, dtype=np.float64), descriptor.kind
    if values.shape != (row_count,) or kind not in get_args(DescriptorKind):
        raise ValueError(f"a descriptor has kind {kind!r} and shape {values.shape}")
    if kind in ("category", "ordinal", "indicator") and not descriptor.levels:
        raise ValueError(f"a descriptor of kind {kind!r} has no levels")
    _check_values(values, {"category": len(descriptor.levels), "indicator": 2}.get(kind, 0))
    return descriptor._replace(values=values)


def _check_values(values: FloatArray, level_count: int) -> None:
    if np.isinf(values).any():
        raise ValueError("it returned infinite values")
    if level_count and not np.isin(values[~np.isnan(values)], np.arange(level_count)).all():
        raise ValueError(f"it returned values that are not indices of {level_count} levels")


def find_rare_strings(meta: Mapping[str, object], frame: pd.DataFrame) -> list[str]:
    """Return the strings in ``meta`` that occur in some, but too few, text rows of ``frame``."""
    texts = frame.select_dtypes(exclude="number").astype(str).to_numpy().tolist()
    rows = ["\n".join(map(str, row)).casefold() for row in texts]
    counts = {text: sum(text.casefold() in row for row in rows) for text in _list_strings(meta)}
    return [text for text, count in counts.items() if 0 < count < MIN_GROUP_SIZE and len(text) > 2]


def _list_strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for item in [*value, *value.values()] if isinstance(value, Mapping) else value:
            yield from _list_strings(item)
