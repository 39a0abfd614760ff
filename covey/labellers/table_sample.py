"""Conversion of a parsed table to the input type of column labellers."""

import numpy as np
import pandas as pd
from pandas.api import types

from covey.plugins.labelling import TableSample
from covey.tables.typed_columns import sample_row_indices


def build_table_sample(values: pd.DataFrame, context: str, row_count: int) -> TableSample:
    """Build a labeller's input from at most ``row_count`` rows of the parsed table ``values``."""
    rows = values.take(sample_row_indices(len(values), row_count))
    columns = tuple(_convert_column(column) for _, column in rows.items())
    return TableSample(tuple(map(str, values.columns)), columns, context)


def _convert_column(column: pd.Series) -> np.ndarray:
    """Convert ``column`` to datetime64[s], float64, or strings of at most 200 characters."""
    if types.is_datetime64_any_dtype(column):
        return column.dt.tz_localize(None).to_numpy().astype("datetime64[s]")
    if types.is_numeric_dtype(column) and not types.is_bool_dtype(column):
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    texts = [str(value)[:200] for value in column.to_numpy(dtype=object, na_value="")]
    return np.array(texts, dtype=object)
