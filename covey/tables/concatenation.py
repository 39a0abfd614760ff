"""Concatenation of the chunks of one table."""

from collections.abc import Sequence

import pandas as pd
from pandas.api.types import union_categoricals


def concatenate_frames(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate ``frames``, keeping the first one's ``attrs`` and its categorical columns."""
    if len(frames) == 1:
        return frames[0]
    result = pd.concat(frames, ignore_index=True)
    for index, dtype in enumerate(frames[0].dtypes):
        if isinstance(dtype, pd.CategoricalDtype):
            values = union_categoricals([x.iloc[:, index] for x in frames], ignore_order=True)
            result.isetitem(index, values.as_ordered() if dtype.ordered else values)
    result.attrs = frames[0].attrs
    return result
