"""A labelling of a workspace's rows, with the cached statistics that validity indices share."""

import numpy as np
from numpy.typing import ArrayLike

from covey._utils.threads import lazy_property
from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.compiled import compile_kernel
from covey.geometry.workspace import MemoizationMixin, Workspace


class Partition(MemoizationMixin):
    """An assignment of the rows of a workspace to clusters.

    Statistics are computed on first access and cached. Treat all arrays as read-only.

    Parameters
    ----------
    workspace : Workspace
        The points.
    labels : array-like of shape (n_rows,)
        The label of each row. Every distinct label is a cluster, including the noise label -1.

    Attributes
    ----------
    workspace : Workspace
        The points.
    labels : ndarray of shape (n_rows,)
        The labels, renumbered from 0 in order of first appearance.
    sizes : ndarray of shape (k,)
        The row count of each cluster.
    k : int
        The number of clusters.
    """

    def __init__(self, workspace: Workspace, labels: ArrayLike) -> None:
        super().__init__()
        self.workspace = workspace
        self.labels = renumber_labels(labels)
        self.sizes: IntArray = np.bincount(self.labels)
        self.k = len(self.sizes)

    @property
    def X(self) -> FloatArray:
        """The points of the workspace, of shape (n_rows, n_columns)."""
        return self.workspace.X

    @lazy_property
    def key(self) -> bytes:
        """A hashable value that is equal for partitions that differ only in label numbering."""
        return self.labels.astype(np.int32).tobytes()

    @lazy_property
    def centroids(self) -> FloatArray:
        """The mean of each cluster, of shape (k, n_columns)."""
        return compute_cluster_sums(self.X, self.labels, self.k) / self.sizes[:, None]

    @lazy_property
    def squared_residuals(self) -> FloatArray:
        """The squared distance from each row to its cluster's centroid, of shape (n_rows,)."""
        return self._residual_sums[0]

    @lazy_property
    def column_squares(self) -> FloatArray:
        """The within-cluster sum of squares of each column, of shape (k, n_columns)."""
        return self._residual_sums[1]

    @lazy_property
    def _residual_sums(self) -> tuple[FloatArray, FloatArray]:
        squares = self.centroids[self.labels]
        np.square(np.subtract(squares, self.X, out=squares), out=squares)
        return np.einsum("ij->i", squares), compute_cluster_sums(squares, self.labels, self.k)

    @lazy_property
    def distance_sums(self) -> FloatArray:
        """The summed distance from each row to the rows of each cluster, of shape (n_rows, k)."""
        return compute_cluster_sums(self.workspace.distances, self.labels, self.k).T


def renumber_labels(labels: ArrayLike) -> IntArray:
    """Return a copy of ``labels`` renumbered from 0 in order of first appearance."""
    values = np.asarray(labels)
    if values.dtype.kind != "i" or values.min() < -1 or values.max() > 2 * len(values):
        values = np.unique(values, return_inverse=True)[1]
    new_labels = values.astype(np.int64)
    _renumber_in_place(new_labels, np.full(new_labels.max() + 2, -1))
    return new_labels


def compute_cluster_sums(values: FloatArray, labels: IntArray, k: int) -> FloatArray:
    """Sum the rows of ``values`` by ``labels`` into an array of shape (k, n_columns)."""
    sums = np.zeros((k, values.shape[1]))
    accumulate_rows(np.ascontiguousarray(values), labels, sums)
    return sums


@compile_kernel
def accumulate_rows(values: FloatArray, labels: IntArray, sums: FloatArray) -> None:
    """Add each ``values[row]`` to ``sums[labels[row]]`` in place."""
    for row in range(len(labels)):
        source, target = values[row], sums[labels[row]]
        for column in range(len(source)):
            target[column] += source[column]


@compile_kernel
def _renumber_in_place(labels: IntArray, mapping: IntArray) -> None:
    """Renumber ``labels``. ``mapping`` is indexed by ``label + 1`` and must be filled with -1."""
    label_count = 0
    for row in range(len(labels)):
        index = labels[row] + 1
        if mapping[index] < 0:
            mapping[index] = label_count
            label_count += 1
        labels[row] = mapping[index]
