"""What the user knows or requires of the clusters."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from covey.geometry.arrays import FloatArray, IntArray

UNKNOWN = -1


@dataclass(frozen=True, kw_only=True, eq=False)
class Guidance:
    """The user's guidance, indexed by the rows and columns of the ``Features`` that it accompanies.

    A strategy may use it to generate better candidates. It need not enforce it: covey does so after
    the search.

    Parameters
    ----------
    known_labels : ndarray of shape (n_rows,), optional
        The class code of each row, or -1 if it is unknown.
    must_link, cannot_link : ndarray of shape (n_pairs, 2), optional
        Pairs of rows that must be in the same cluster, and in different clusters.
    answers : ndarray of shape (n_answers, 3), optional
        Two rows and an answer that may be wrong: 1 (same cluster), 0 (different) or -1 (unknown).
    column_weights : ndarray of shape (n_columns,), optional
        The factor of each column. The views in ``context.components`` already apply it.
    min_cluster_fraction : float, default 0
        The minimum size of a cluster, as a fraction of the rows.
    outcome : ndarray of shape (n_rows, n_outputs), optional
        The values in which clusters should differ: one column for a number, or one indicator per
        level of a category. NaN where missing.
    """

    known_labels: IntArray | None = None
    must_link: IntArray = field(default_factory=lambda: np.empty((0, 2), dtype=np.int64))
    cannot_link: IntArray = field(default_factory=lambda: np.empty((0, 2), dtype=np.int64))
    answers: IntArray = field(default_factory=lambda: np.empty((0, 3), dtype=np.int64))
    column_weights: FloatArray | None = None
    min_cluster_fraction: float = 0.0
    outcome: FloatArray | None = None

    @property
    def labelled_rows(self) -> IntArray:
        """The indices of the rows with a known label."""
        return np.flatnonzero([] if self.known_labels is None else self.known_labels >= 0)

    @property
    def constrained_rows(self) -> IntArray:
        """The sorted indices of the rows with a known label, a must-link or a cannot-link."""
        return np.union1d(self.labelled_rows, np.vstack([self.must_link, self.cannot_link]))

    @property
    def guided_rows(self) -> IntArray:
        """The sorted indices of the rows that are constrained or have a definite answer."""
        return np.union1d(self.constrained_rows, self.answers[self.answers[:, 2] != UNKNOWN, :2])

    def take_rows(self, rows: IntArray) -> Self:
        """Select rows, as ``Features.take_rows`` does.

        Parameters
        ----------
        rows : ndarray of int
            Row indices. A pair refers to the first occurrence of a repeated index.

        Returns
        -------
        Guidance
            The guidance for the selected rows, without the pairs that include another row.
        """

        def select_pairs(pairs: IntArray) -> IntArray:
            positions = find_positions(pairs[:, :2], rows)
            return np.hstack([positions, pairs[:, 2:]])[(positions >= 0).all(axis=1)]

        return replace(
            self,
            known_labels=None if self.known_labels is None else self.known_labels[rows],
            must_link=select_pairs(self.must_link),
            cannot_link=select_pairs(self.cannot_link),
            answers=select_pairs(self.answers),
            outcome=None if self.outcome is None else self.outcome[rows],
        )


def find_positions(values: IntArray, rows: IntArray) -> IntArray:
    """Return the first position in ``rows`` of each element of ``values``, or -1 if absent."""
    if not values.size or not len(rows):
        return np.full(values.shape, -1)
    order = np.argsort(rows, kind="stable")
    positions = order[np.searchsorted(rows, values, sorter=order).clip(max=len(rows) - 1)]
    return np.where(rows[positions] == values, positions, -1)
