"""The DataFrame that ``covey.compare`` returns, with further tables in its ``attrs``."""

import copy
from collections.abc import Mapping
from typing import Any

import pandas as pd


class _ResultAttributes(dict[str, Any]):
    """Attributes whose DataFrame values are neither propagated nor compared.

    pandas deep-copies ``attrs`` in every operation and compares them in ``concat``, on which
    printing and merging rely. That comparison raises an error for a DataFrame value.
    """

    def __deepcopy__(self, memo: dict[int, Any]) -> dict[str, Any]:
        return copy.deepcopy(_drop_frames(self), memo)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, dict) and _drop_frames(self) == _drop_frames(other)


class ComparisonFrame(pd.DataFrame):
    """A DataFrame with DataFrames in ``attrs``. Frames derived from it keep the other values."""

    def __init__(self, table: pd.DataFrame, attributes: Mapping[str, Any]) -> None:
        super().__init__(table)
        # The ``attrs`` setter would convert the value to a plain dict.
        self._attrs = _ResultAttributes(attributes)

    def to_parquet(self, *args: Any, **kwargs: Any) -> Any:
        """Write the table as ``DataFrame.to_parquet`` does, which stores ``attrs`` as JSON."""
        table = pd.DataFrame(self)
        table.attrs = _drop_frames(self.attrs)
        return table.to_parquet(*args, **kwargs)


def _drop_frames(attributes: Mapping[Any, Any]) -> dict[Any, Any]:
    return {key: value for key, value in attributes.items() if not isinstance(value, pd.DataFrame)}
