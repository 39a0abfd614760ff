"""A SciPy sparse matrix as one column of a DataFrame, without densifying it."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from covey.errors import InputError

# A narrower matrix is better clustered by its own columns, and is cheap to densify. scikit-learn's
# checks, which assume that a predict_proba on sparse input is a classifier's, use such a matrix.
_MIN_COLUMNS = 8
_WIDTH_PREFIX = "index_below_"


def to_sparse_frame(table: Any) -> pd.DataFrame:
    """Return a frame whose one column holds each row's (index, value) pairs."""
    if table.ndim != 2 or table.shape[1] < _MIN_COLUMNS:
        raise InputError(
            f"A sparse matrix needs {_MIN_COLUMNS} or more columns, but has the shape "
            f"{table.shape}: pass table.toarray() instead."
        )
    matrix = table.tocsr().astype(np.float64)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if not np.isfinite(matrix.data).all():
        raise InputError("The sparse matrix holds NaN or infinite values: replace them.")
    names = [f"{_WIDTH_PREFIX}{matrix.shape[1]}", "value"]
    pairs = pa.StructArray.from_arrays([matrix.indices, matrix.data], names)
    rows = pa.LargeListArray.from_arrays(matrix.indptr.astype(np.int64), pairs)
    return pd.DataFrame(
        {f"sparse matrix of {matrix.shape[1]} columns": pd.arrays.ArrowExtensionArray(rows)}
    )


def is_sparse_column(series: pd.Series) -> bool:
    """Return whether ``series`` was made by ``to_sparse_frame``."""
    return f"struct<{_WIDTH_PREFIX}" in str(series.dtype)


def to_sparse_matrix(series: pd.Series) -> Any:
    """Invert ``to_sparse_frame`` for any of its rows, giving a ``csr_array``."""
    from scipy import sparse

    rows = pa.chunked_array(pa.array(series)).combine_chunks() if len(series) else pa.array(series)
    indices, values = (field.to_numpy() for field in rows.flatten().flatten())
    width = int(rows.type.value_type[0].name.removeprefix(_WIDTH_PREFIX))
    offsets = np.r_[0, np.cumsum(rows.value_lengths().to_numpy())]
    return sparse.csr_array((values, indices, offsets), shape=(len(series), width))
