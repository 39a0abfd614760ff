"""Conversion of the column dtypes that AutoGluon's feature generators would drop."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from covey.api.integration import to_dataframe


def with_numpy_dtypes(table: Any) -> pd.DataFrame:
    """Convert nullable and Arrow columns to the NumPy dtypes that AutoGluon supports.

    A ``TabularPredictor`` and its built-in models need this conversion; covey's classes do not.

    Parameters
    ----------
    table : DataFrame, array, Polars or Arrow table, or path
        The input, which is not modified.

    Returns
    -------
    DataFrame
        The same columns, with nullable numbers and booleans as ``float64``.
    """
    frame = to_dataframe(table).copy(deep=False)
    for index, dtype in enumerate(frame.dtypes):
        if not isinstance(dtype, np.dtype | pd.CategoricalDtype | pd.DatetimeTZDtype):
            frame.isetitem(index, _convert_column(frame.iloc[:, index]))
    return frame


def _convert_column(series: pd.Series) -> Any:
    arrow_type = getattr(series.dtype, "pyarrow_dtype", pa.null())
    # Use floats even without missing values: AutoGluon imputes 0 for them in integer columns.
    if series.dtype.kind in "iufb" or pa.types.is_decimal(arrow_type):
        return series.to_numpy(dtype=np.float64, na_value=np.nan)
    if series.dtype.kind == "M":
        timestamps = pa.array(series)
        return timestamps.to_pandas(date_as_object=False, coerce_temporal_nanoseconds=True).array
    return series.to_numpy(dtype=object, na_value=None)
