"""Encoding of columns as float arrays, for leak detection and gain estimation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from covey.geometry.arrays import BoolArray, FloatArray, IntArray
from covey.tasks.mata.dtypes import get_kind, to_float_array
from covey.tasks.mata.operations import ColumnName

_EPOCH = pd.Timestamp(0, unit="s")
_MAX_LEVELS = 120
_MIN_ROUNDED_LEVELS = 12


@dataclass(frozen=True, eq=False)
class ColumnVector:
    """A column encoded as floats, with NaN for missing values.

    Dates are days since the Unix epoch. Categories are numbered by descending frequency, and
    ``levels`` lists them in that order.
    """

    name: ColumnName
    values: FloatArray
    is_categorical: bool
    is_date: bool = False
    levels: Sequence[object] = ()

    @classmethod
    def from_series(cls, name: ColumnName, column: pd.Series, is_categorical: bool = False) -> Self:
        """Encode ``column``. Text is categorical regardless of ``is_categorical``."""
        if is_categorical or get_kind(column) == "text":
            codes, levels = pd.factorize(column)
            order = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")
            values = np.append(order.argsort(), np.nan)[codes]
            return cls(name, values, True, levels=levels[order].tolist())
        if get_kind(column) == "dates":
            days = (column.dt.tz_localize(None) - _EPOCH) / pd.Timedelta(days=1)
            return cls(name, to_float_array(days), False, is_date=True)
        return cls(name, to_float_array(column).clip(-1e100, 1e100), False)

    @cached_property
    def is_observed(self) -> BoolArray:
        """The mask of non-missing values."""
        return ~np.isnan(self.values)

    @cached_property
    def mean(self) -> float:
        """The mean of the non-missing values."""
        return float(self.values[self.is_observed].mean())

    @cached_property
    def level_codes(self) -> IntArray:
        """The index of each value among the sorted distinct values. NaN is the last level."""
        return np.unique(self.values, return_inverse=True)[1]

    @cached_property
    def level_count(self) -> int:
        """The number of distinct values, including NaN."""
        return int(self.level_codes.max()) + 1

    @cached_property
    def quantile_ranks(self) -> FloatArray:
        """The midrank of each value, scaled to [0, 1]. Missing values have rank 0.5."""
        counts = np.bincount(self.level_codes)
        midranks = (np.cumsum(counts) - counts / 2) / max(self.is_observed.sum(), 1)
        return np.where(self.is_observed, midranks[self.level_codes], 0.5)

    @property
    def is_discrete(self) -> bool:
        """Whether the column is categorical or binary."""
        return self.is_categorical or self.level_count == 2

    @property
    def ordinal_values(self) -> FloatArray:
        """The input of a tree: the level codes of a category, or else the quantile ranks."""
        return self.level_codes.astype(np.float64) if self.is_categorical else self.quantile_ranks

    @cached_property
    def basis(self) -> FloatArray:
        """The inputs of a linear model, of shape (function_count, row_count).

        They are indicators of the levels of a discrete column. Other columns give their winsorized
        values, and a piecewise linear basis of their ranks with two knots.
        """
        if self.is_discrete:
            level_count = np.clip(np.count_nonzero(np.bincount(self.level_codes) > 1), 1, None)
            levels = np.argsort(-np.bincount(self.level_codes), kind="stable")[:level_count]
            return (self.level_codes == levels[:_MAX_LEVELS, None]).astype(np.float64)
        sorted_values = np.sort(self.values[self.is_observed])
        positions = np.array([0.002, 0.5, 0.998]) * (len(sorted_values) - 1)
        # np.interp avoids the per-call overhead of np.quantile, which is large for a wide table.
        low, median, high = np.interp(positions, np.arange(len(sorted_values)), sorted_values)
        values = np.where(self.is_observed, self.values, median).clip(low, high) - median
        hinges = [np.abs(self.quantile_ranks - knot) for knot in (0, 0.3, 0.7)]
        functions = [values / (values.std() or 1), *hinges]
        return np.array(functions if self.is_observed.all() else [*functions, self.is_observed])

    @cached_property
    def resolution(self) -> float:
        """The largest power of ten that divides all values, or 0 if they are not rounded."""
        values = np.unique(self.values[self.is_observed][:500])
        # A larger unit is evidence of rounding only if there are many values.
        for exponent in range(6 if len(values) > _MIN_ROUNDED_LEVELS else 0, -7, -1):
            units = values / 10.0**exponent
            tolerance = np.clip(2e-7 * np.abs(units), 1e-9, 0.01)
            if (np.abs(units - units.round()) <= tolerance).all() and np.abs(units).max() > 0.5:
                return 10.0**exponent
        return 0.0


def build_screening_basis(features: Sequence[ColumnVector]) -> tuple[FloatArray, IntArray]:
    """Return unit-norm float32 rows for feature selection, and the feature index of each row.

    Unlike ``ColumnVector.basis``, this needs no sorting, and processes all numbers as one block.
    """
    indices = [index for index, feature in enumerate(features) if not feature.is_categorical]
    numbers = np.array([features[index].values for index in indices])
    numbers = numbers.reshape(len(indices), len(features[0].values))
    numbers -= np.array([features[index].mean for index in indices])[:, None]
    centered = numbers.clip(-1e30, 1e30, out=numbers).astype(np.float32)
    centered[np.isnan(centered)] = 0
    # The square root limits the influence of outliers, and its magnitude detects a U shape.
    magnitudes = np.sqrt(np.abs(centered))
    blocks, owners = [np.copysign(magnitudes, centered), magnitudes], indices * 2
    for index, feature in enumerate(features):
        if feature.is_categorical:
            blocks.append(feature.basis)
            owners += [index] * len(feature.basis)
    basis = np.vstack(blocks, dtype=np.float32)
    basis -= basis.mean(axis=1, keepdims=True)
    basis /= np.sqrt(np.einsum("ij,ij->i", basis, basis))[:, None] + np.float32(1e-30)
    return basis, np.array(owners)


def compute_midranks(values: FloatArray) -> FloatArray:
    """Return ranks from 0.5 to ``len(values) - 0.5``. Tied ``values`` share their mean rank."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[codes]


def vectorize_columns(table: pd.DataFrame) -> list[ColumnVector]:
    """Encode the non-constant columns of ``table``."""
    # One conversion of all numeric columns avoids the cost of a Series for each.
    is_numeric = np.array([is_numeric_dtype(dtype) for dtype in table.dtypes], dtype=bool)
    numbers = np.ascontiguousarray(to_float_array(table.loc[:, is_numeric]).T).clip(-1e100, 1e100)
    rows = zip(numbers, _find_varying_rows(numbers), strict=True)
    vectors = []
    for index, name in enumerate(table.columns.tolist()):
        if is_numeric[index]:
            values, is_varying = next(rows)
            vector = ColumnVector(name, values, False)
        else:
            vector = ColumnVector.from_series(name, table.iloc[:, index])
            [is_varying] = _find_varying_rows(vector.values[None])
        if is_varying:
            vectors.append(vector)
    return vectors


def _find_varying_rows(matrix: FloatArray) -> BoolArray:
    """Return whether each row of ``matrix`` has several values, counting NaN as one value."""
    return (matrix != matrix[:, :1]).any(axis=1) & ~np.isnan(matrix).all(axis=1)
