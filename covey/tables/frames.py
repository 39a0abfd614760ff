"""Conversion of any supported table type to a pandas DataFrame."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from covey.errors import InputError
from covey.tables.files.parquet import convert_arrow_table
from covey.tables.files.reading import read_table
from covey.tables.files.source import TableFile
from covey.tables.limits import check_column_count
from covey.tables.names import deduplicate_names
from covey.tables.sparse import to_sparse_frame
from covey.tables.text import to_string_array


def to_dataframe(table: Any) -> pd.DataFrame:
    """Convert ``table`` to a DataFrame with unique column names.

    Parameters
    ----------
    table : DataFrame, Series, 2-D array, mapping, list of rows, TableFile or path
        The table. Polars, Arrow and SciPy sparse tables are also accepted. It is never
        modified, and is copied only where the conversion requires it.

    Returns
    -------
    pandas.DataFrame
        The table with its original column names; a repeated name gets a numeric suffix.

    Raises
    ------
    InputError
        If ``table`` is not two-dimensional or has too many columns.
    """
    frame = _convert_table(table)
    check_column_count(frame.shape[1])
    names = frame.columns.tolist()
    if len(set(map(str, names))) < len(names):
        frame = frame.copy(deep=False)
        frame.columns = pd.Index(deduplicate_names(names), tupleize_cols=False)
    return _convert_extension_columns(frame)


def _convert_extension_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Convert Arrow extension types, on which most pandas functions raise an error.

    A tensor becomes a list, and any other value, such as a UUID, becomes its text.
    """
    for index, dtype in enumerate(frame.dtypes):
        if isinstance(getattr(dtype, "pyarrow_dtype", None), pa.BaseExtensionType):
            series, storage_type = frame.iloc[:, index], dtype.pyarrow_dtype.storage_type
            if pa.types.is_fixed_size_list(storage_type):
                array = series.array.__arrow_array__().cast(storage_type)
            else:
                array = to_string_array(series)
            frame = frame.copy(deep=False)
            frame.isetitem(index, pd.arrays.ArrowExtensionArray(array))
    return frame


def _convert_table(table: Any) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, TableFile):
        return table.frame
    if isinstance(table, str | os.PathLike):
        return read_table(table).frame
    if isinstance(table, pd.Series):
        return table.to_frame()
    if hasattr(table, "tocsr"):
        return to_sparse_frame(table)
    try:
        if hasattr(table, "__arrow_c_stream__"):
            return convert_arrow_table(pa.table(table))
        if isinstance(table, Mapping):
            return pd.DataFrame(dict(table))
        if isinstance(table, list | tuple) and table and np.iterable(table[0]):
            return pd.DataFrame(list(table))
        array = np.asanyarray(table)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"The input of type {type(table).__name__} is not a table ({error}): "
            "pass a DataFrame, a 2-D array or a path."
        ) from error
    if array.ndim != (1 if array.dtype.names else 2):
        # scikit-learn's estimator checks require the phrase "Reshape your data".
        raise InputError(
            f"Expected a 2-D table but got a {array.ndim}-D {type(table).__name__}: "
            "Reshape your data to one row per item, with array.reshape(-1, 1) for one column."
        )
    return pd.DataFrame(array, copy=False)
