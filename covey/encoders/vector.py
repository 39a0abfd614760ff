"""Vectors: a column of lists, a block of embedding columns, or a sparse matrix."""

import json
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from covey.encoders.projection import fit_projection, project_rows
from covey.errors import InputError
from covey.geometry.arrays import FloatArray
from covey.geometry.principal import compute_principal_axes
from covey.plugins import Bundle, Claim, Descriptor, EncodedRows, Encoder, Encoding
from covey.tables import Column, Schema
from covey.tables.columns.roles import holds_lists
from covey.tables.sparse import is_sparse_column, to_sparse_matrix

_NUMBERED_NAME = re.compile(r"(.*?[^\W\d_])[\W_]*\d+\W?")
_LIST_TEXT = re.compile(r"\s*\[\s*-?\d[^,\]]*,")
_DESCRIBED_COMPONENTS = 4
_MIN_BLOCK_COLUMNS, _MAX_STD_RATIO, _MAX_NORM_VARIATION, _PROBE_ROWS = 64, 5, 0.2, 2000


def detect_vectors(
    frame: pd.DataFrame, columns: Sequence[Column], schema: Schema
) -> Iterator[Claim]:
    """Claim columns of numeric lists, and numbered columns that look like one embedding."""
    names_by_prefix = defaultdict(list)
    for column in columns:
        if column.kind != "number":
            if _holds_lists(frame[column.name]):
                yield Claim(str(column.name), (column.name,))
        elif match := _NUMBERED_NAME.fullmatch(str(column.name)):
            names_by_prefix[match[1]].append(column)
    for prefix, block in names_by_prefix.items():
        if len(block) >= _MIN_BLOCK_COLUMNS:
            rows = frame.iloc[:: 1 + len(frame) // _PROBE_ROWS]
            if _is_embedding(
                schema.select_sources(block, rows).dropna().to_numpy(dtype=np.float64)
            ):
                yield Claim(prefix, tuple(sorted((column.name for column in block), key=str)))


def _holds_lists(series: pd.Series) -> bool:
    """Return whether ``series`` holds lists, or their JSON text."""
    texts = series.iloc[:20].dropna() if series.dtype.kind in "OU" else ()
    return holds_lists(series) or any(isinstance(t, str) and _LIST_TEXT.match(t) for t in texts)


def _is_embedding(values: FloatArray) -> bool:
    """Return whether the values are signed reals of one scale, in rows of similar length."""
    if not len(values) or not 0.3 < np.mean(values < 0) < 0.7 or not (values % 1).any():
        return False
    low, high = np.quantile(values.std(axis=0), [0.05, 0.95])
    norms = np.linalg.norm(values, axis=1)
    return bool(high < _MAX_STD_RATIO * low and norms.std() < _MAX_NORM_VARIATION * norms.mean())


def group_vectors(frame: pd.DataFrame, names: Sequence[Hashable]) -> Iterator[Claim]:
    """Make one claim of each list column, and one of the other columns of each name prefix."""
    names_by_prefix = defaultdict(list)
    for name in names:
        match = _NUMBERED_NAME.fullmatch(str(name))
        prefix = str(name) if _holds_lists(frame[name]) else match[1] if match else "vector"
        names_by_prefix[prefix].append(name)
    return (
        Claim(prefix, tuple(sorted(group, key=str))) for prefix, group in names_by_prefix.items()
    )


def fit_vectors(frame: pd.DataFrame, claim: Claim) -> Encoding | None:
    """Determine the dimension, or fit the projection of a sparse matrix."""
    if all(dtype.kind in "iuf" for dtype in frame.dtypes):
        return Encoding(frame.shape[1], f"part of a vector of {frame.shape[1]} numbers")
    if is_sparse_column(series := frame.iloc[:, 0]):
        if (arrays := fit_projection(to_sparse_matrix(series), use_idf=False)) is None:
            return None
        return Encoding(arrays["basis"].shape[1], "a sparse matrix", Bundle({}, arrays))
    if frame.shape[1] > 1 or (values := _parse_lists(series)) is None or not values.size:
        return None
    count = values.shape[1]
    return Encoding(count, f"vectors of {count} numbers", Bundle({"length": count}))


def transform_vectors(state: Bundle, frame: pd.DataFrame) -> FloatArray:
    """Return the vectors as rows, with NaN for a missing one."""
    if state.arrays:
        return project_rows(state.arrays, to_sparse_matrix(frame.iloc[:, 0]))
    if (length := state.meta.get("length")) is None:
        return frame.to_numpy(dtype=np.float64)
    if (values := _parse_lists(frame.iloc[:, 0], length)) is None:
        raise InputError(
            f"The column '{frame.columns[0]}' must hold lists of {length} numbers, as it did in "
            "the fit: use the same embedding model."
        )
    return values


def describe_vectors(state: Bundle, rows: EncodedRows) -> list[Descriptor]:
    """Return the leading principal components, as single coordinates mean nothing to a reader."""
    centred = rows.values - np.nanmean(rows.values, axis=0)
    directions = compute_principal_axes(np.nan_to_num(centred[:_PROBE_ROWS])).directions
    components = (centred @ directions[:, :_DESCRIBED_COMPONENTS]).T
    return [Descriptor(f"{rows.name} component {i}", v) for i, v in enumerate(components, 1)]


def _parse_lists(series: pd.Series, length: int | None = None) -> FloatArray | None:
    """Stack lists, or their JSON text; return None unless all have one length and hold numbers."""
    try:
        if not isinstance(series.dtype, pd.ArrowDtype) or series.dtype.kind == "U":
            series = series.astype(object).map(_parse_json, na_action="ignore")
        lists = pa.array(series, from_pandas=True)
        if lists.null_count == len(lists):
            return np.full((len(lists), length or 0), np.nan)
        lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
        numbers = pc.list_flatten(lists)
        if not (pa.types.is_floating(numbers.type) or pa.types.is_integer(numbers.type)):
            return None
    except (ValueError, TypeError, NotImplementedError):
        return None
    length = length or int(lengths.max())
    if not np.isin(lengths, (0, length)).all():
        return None
    values = np.full((len(lists), length), np.nan)
    values[lengths > 0] = numbers.to_numpy(zero_copy_only=False).reshape(-1, length)
    return np.where(np.isfinite(values), values, np.nan)


def _parse_json(value: object) -> object:
    return json.loads(value or "null") if isinstance(value, str) else value


ENCODER = Encoder(
    "vector",
    fit_vectors,
    transform_vectors,
    detect=detect_vectors,
    group=group_vectors,
    describe=describe_vectors,
    parses_numbers=True,
    description="lists of numbers, blocks of embedding columns and sparse matrices",
)
