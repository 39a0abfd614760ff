"""Classification and conversion of the data types of parsed columns."""

import numpy as np
import pandas as pd
from pandas.api import types

BOOLEAN_TOKENS = dict.fromkeys(("true", "yes", "y", "t", "1"), True)
BOOLEAN_TOKENS |= dict.fromkeys(("false", "no", "n", "f", "0"), False)


def get_kind(values: pd.Series) -> str:
    """Return the kind of ``values``: "numbers" (including booleans), "dates" or "text"."""
    if types.is_numeric_dtype(values):
        return "numbers"
    return "dates" if types.is_datetime64_any_dtype(values) else "text"


def to_float_array(values: pd.Series | pd.DataFrame) -> np.ndarray:
    """Convert ``values`` to a float64 array in which missing and infinite values are NaN."""
    numbers = values.to_numpy(dtype=np.float64, na_value=np.nan)
    return np.where(np.isinf(numbers), np.nan, numbers)


def to_floats(values: pd.Series) -> pd.Series:
    """Convert ``values`` to a float64 Series, to avoid integer overflow and boolean addition."""
    return pd.Series(to_float_array(values), index=values.index)


def parse_booleans(values: pd.Series) -> pd.Series | None:
    """Convert ``values`` to nullable booleans, or return None if any is not a boolean token."""
    if types.is_bool_dtype(values):
        return values.astype("boolean")
    codes, levels = pd.factorize(values)
    if len(levels) > len(BOOLEAN_TOKENS):
        return None
    flags = [BOOLEAN_TOKENS.get(str(level).strip().lower().removesuffix(".0")) for level in levels]
    if None in flags:
        return None
    return pd.Series(pd.array([*flags, None], dtype="boolean")[codes], index=values.index)
