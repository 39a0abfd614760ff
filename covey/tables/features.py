"""The numeric representation of a table, which views, extractors and strategies receive."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray


class FeatureBlock(NamedTuple):
    """The indices of number ``columns`` that are the coordinates of one variable.

    If ``is_constrained``, they are functions of each other, as a sine and a cosine are.
    """

    columns: NDArray[np.int64]
    is_constrained: bool

    @property
    def is_planar(self) -> bool:
        """Whether the block is a point on a plane, whose coordinates are ordinary measurements."""
        return len(self.columns) == 2 and not self.is_constrained


@dataclass(frozen=True, eq=False)
class Features:
    """The unscaled number, date and category columns of a table.

    Attributes
    ----------
    values : ndarray of float64, shape (n_rows, n_columns)
        Finite values, or NaN for a missing value or a category not seen in fitting. Dates are
        days since 1970. A category column holds codes from 0 to its ``levels`` minus 1.
    names : tuple of str
        The name of each column.
    levels : ndarray of int64, shape (n_columns,)
        The number of levels of each category column; 0 for numbers and dates.
    blocks : tuple of FeatureBlock
        The sets of columns that a view should scale together, to preserve their distances.
    """

    values: NDArray[np.float64]
    names: tuple[str, ...]
    levels: NDArray[np.int64]
    blocks: tuple[FeatureBlock, ...] = ()

    @classmethod
    def from_numbers(cls, values: NDArray[np.floating]) -> Self:
        """Create features from a numeric matrix.

        Parameters
        ----------
        values : ndarray of shape (n_rows, n_columns)
            Finite numbers or NaN.

        Returns
        -------
        Features
            Number columns named ``"0"``, ``"1"`` and so on.
        """
        names = tuple(map(str, range(values.shape[1])))
        return cls(np.asarray(values, dtype=np.float64), names, np.zeros(len(names), np.int64))

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return len(self.values)

    @property
    def categorical(self) -> NDArray[np.bool_]:
        """A mask of the category columns."""
        return self.levels > 0

    @property
    def block_sizes(self) -> NDArray[np.int64]:
        """The number of columns of the variable to which each column belongs."""
        sizes = np.ones(len(self.names), dtype=np.int64)
        for block in self.blocks:
            sizes[block.columns] = len(block.columns)
        return sizes

    def take_rows(self, rows: NDArray[np.integer] | NDArray[np.bool_] | slice) -> Self:
        """Select rows.

        Parameters
        ----------
        rows : ndarray of int, ndarray of bool, or slice
            Row indices, a row mask or a slice.

        Returns
        -------
        Features
            The selected rows, with all columns.
        """
        return replace(self, values=self.values[rows])

    def take_columns(self, columns: NDArray[np.integer]) -> "Features":
        """Select columns.

        Parameters
        ----------
        columns : ndarray of int
            Column indices, in the order of the result.

        Returns
        -------
        Features
            The selected columns, with all rows.
        """
        names = tuple(self.names[index] for index in columns)
        blocks = tuple(
            block._replace(columns=indices)
            for block in self.blocks
            if len(indices := np.flatnonzero(np.isin(columns, block.columns))) > 1
        )
        return Features(self.values[:, columns], names, self.levels[columns], blocks)
