"""Validity indices for any number of rows, on a sample where an index needs pairwise distances."""

import math
from collections.abc import Sequence

import numpy as np

from covey._utils.threads import lazy_property
from covey.errors import InputError
from covey.geometry.arrays import FloatArray, IntArray
from covey.plugins import CVI, Partition, Workspace
from covey.plugins.boundary import compute_index

# The pairwise distances of this many rows and their sort order take about 0.6 GB.
MAX_PAIRWISE_ROWS = 5000
# A sample includes two rows of every cluster, so that no cluster becomes empty or a singleton.
_MIN_ROWS_PER_CLUSTER = 2


class _PairwiseDistancesRequired(BaseException):
    """Derived from ``BaseException`` so that the call boundary does not catch it."""


class _LargeWorkspace(Workspace):
    """A workspace that raises on access to pairwise distances, so indices need not declare it."""

    @lazy_property
    def condensed(self) -> FloatArray:
        raise _PairwiseDistancesRequired

    def condensed_in(self, metric: str) -> FloatArray:
        raise _PairwiseDistancesRequired


class IndexScorer:
    """Compute validity indices for several labellings of the same points.

    Parameters
    ----------
    X : ndarray of shape (n_rows, n_columns)
        The points.
    indices : sequence of CVI
        The indices to compute.
    seed : int, default 0
        The seed of the row sample.

    Attributes
    ----------
    sampled_indices : dict of str to None
        An ordered set of the names of the indices that were computed on a sample.
    """

    def __init__(self, X: FloatArray, indices: Sequence[CVI], seed: int = 0) -> None:
        self._X, self._indices, self._seed = X, indices, seed
        self._workspaces: dict[str, tuple[IntArray, Workspace]] = {}
        self.sampled_indices: dict[str, None] = {}

    def score_labels(self, labels: IntArray) -> dict[str, float]:
        """Compute every index of ``labels``, excluding the rows with a negative label."""
        rows = np.flatnonzero(labels >= 0)
        if len(rows) < 2:
            return {index.name: math.nan for index in self._indices}
        partition = Partition(self._get_workspace("full", rows), labels[rows])
        max_clusters = MAX_PAIRWISE_ROWS // _MIN_ROWS_PER_CLUSTER
        if len(rows) > MAX_PAIRWISE_ROWS and partition.k > max_clusters:
            raise InputError(
                f"labels has {partition.k:,} clusters, but at most {max_clusters:,} can be scored "
                f"for {len(rows):,} rows; check that the labels are not identifiers."
            )
        scores, sample = {}, None
        for index in self._indices:
            try:
                scores[index.name] = compute_index(index, partition)
            except _PairwiseDistancesRequired:
                self.sampled_indices[index.name] = None
                sample = sample or self._sample_partition(partition, rows)
                scores[index.name] = compute_index(index, sample)
        return scores

    def _sample_partition(self, partition: Partition, rows: IntArray) -> Partition:
        """Sample ``MAX_PAIRWISE_ROWS`` rows. ``rows`` maps those of ``partition`` to ``X``."""
        workspace, sizes = partition.workspace, partition.sizes
        order = workspace.shared("sampling order", lambda: _permute_rows(workspace.X, self._seed))
        by_cluster = np.argsort(partition.labels[order], kind="stable")
        rank_in_cluster = np.arange(len(order)) - np.repeat(sizes.cumsum() - sizes, sizes)
        priority = np.arange(len(order))
        priority[by_cluster[rank_in_cluster < _MIN_ROWS_PER_CLUSTER]] = -1
        selected = np.sort(order[np.argsort(priority, kind="stable")[:MAX_PAIRWISE_ROWS]])
        return Partition(self._get_workspace("sample", rows[selected]), partition.labels[selected])

    def _get_workspace(self, key: str, rows: IntArray) -> Workspace:
        """Return a workspace of ``rows``, reusing the last one for ``key`` if its rows match."""
        if key not in self._workspaces or not np.array_equal(self._workspaces[key][0], rows):
            workspace_class = _LargeWorkspace if len(rows) > MAX_PAIRWISE_ROWS else Workspace
            points = self._X if len(rows) == len(self._X) else self._X[rows]
            self._workspaces[key] = rows, workspace_class(points)
        return self._workspaces[key][1]


def _permute_rows(X: FloatArray, seed: int) -> IntArray:
    """Return row indices in a random order that does not depend on the row order of ``X``."""
    rng = np.random.default_rng(seed)
    projection = np.einsum("ij,j->i", X, rng.standard_normal(X.shape[1]))
    return np.argsort(projection, kind="stable")[rng.permutation(len(X))]
