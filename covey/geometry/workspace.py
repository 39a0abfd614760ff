"""The points of one view, with cached distances, neighbours and trees."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

from covey._utils.threads import lazy_property
from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.neighbour_search import find_neighbours
from covey.geometry.pairs import SortedPairs, sort_pairs
from covey.geometry.spanning import TreeEdges, compute_spanning_tree
from covey.tables.features import Features

Value = TypeVar("Value")

# Most callers request at most this many neighbours, so one cached search serves all of them.
_MIN_SEARCH_NEIGHBOURS = 24
# Above this row count, neighbours are found without the distance matrix, unless it exists already.
_MAX_MATRIX_SEARCH_ROWS = 1500
_GRAPH_NEIGHBOURS, _MUTUAL_EDGE_WEIGHT = 15, 4.0


class MemoizationMixin:
    """A per-instance cache for results that several algorithms or indices need."""

    def __init__(self) -> None:
        self._cache: dict[Hashable, Any] = {}

    def shared(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Return the value cached under ``key``, computing it on the first request.

        Parameters
        ----------
        key : hashable
            The cache key. All components share the cache, so the key should include a name and
            every parameter that the value depends on.
        compute : callable
            A function without arguments that returns the value.

        Returns
        -------
        object
            The cached value, which must not be modified.
        """
        if key not in self._cache:
            self._cache[key] = compute()
        return self._cache[key]


class Neighbours(NamedTuple):
    """The nearest neighbours of each row, in ascending order of distance, excluding the row.

    Attributes
    ----------
    rows : ndarray of shape (n_rows, n_neighbours)
        The row indices of the neighbours.
    distances : ndarray of shape (n_rows, n_neighbours)
        The Euclidean distances to the neighbours.
    """

    rows: IntArray
    distances: FloatArray


class Workspace(MemoizationMixin):
    """Points with their distances, neighbours and trees, computed on first access and cached.

    Treat all arrays as read-only. The distances take time and memory quadratic in ``n_rows``, so
    large tables are sampled first.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_columns)
        The points.
    view : str, default=""
        The name of the view that produced ``X``.
    features : Features, optional
        The table from which the view produced ``X``. By default, the columns of ``X``.

    Attributes
    ----------
    X : ndarray of shape (n_rows, n_columns)
        The points, as a C-contiguous float64 array.
    n_rows, n_columns : int
        The shape of ``X``.
    view : str
        The name of the view.
    features : Features
        The table from which the view produced ``X``.
    metric : str
        "euclidean", or SciPy's name of the user's metric, which may be "precomputed". In that case
        the distances, neighbours and trees follow that metric, and ``X`` approximates it.
    metric_input : ndarray
        The rows to which ``metric`` applies, or the precomputed matrix. By default, ``X``.
    """

    def __init__(self, X: ArrayLike, *, view: str = "", features: Features | None = None) -> None:
        super().__init__()
        self.X: FloatArray = np.require(X, np.float64, ["C", "W", "E"])
        self.n_rows, self.n_columns = self.X.shape
        self.view = view
        self.features = features or Features.from_numbers(self.X)
        self.metric, self.metric_input = "euclidean", self.X

    @lazy_property
    def centre(self) -> FloatArray:
        """The mean of the rows, of shape (n_columns,)."""
        return self.X.mean(axis=0)

    @lazy_property
    def condensed(self) -> FloatArray:
        """The Euclidean distances of all pairs of rows, in SciPy's condensed form."""
        return pdist(self.X)

    @lazy_property
    def distances(self) -> FloatArray:
        """The Euclidean distance matrix, of shape (n_rows, n_rows)."""
        return squareform(self.condensed, checks=False)

    @lazy_property
    def sorted_pairs(self) -> SortedPairs:
        """All pairs of rows, in ascending order of Euclidean distance."""
        return sort_pairs(self.distances)

    @lazy_property
    def sorted_distances(self) -> FloatArray:
        """The values of ``condensed`` in ascending order."""
        return np.sort(self.condensed)

    @lazy_property
    def spanning_tree(self) -> TreeEdges:
        """The Euclidean minimum spanning tree."""
        return compute_spanning_tree(self.distances)

    @lazy_property
    def neighbour_graph(self) -> sparse.csr_array:
        """The symmetric adjacency matrix of the 15-nearest-neighbour graph.

        An edge has weight 4 if the rows are mutual neighbours, and otherwise 1. Unlike
        ``distances``, the graph takes linear memory, and is approximate above 10,000 rows.
        """
        rows = self.neighbours(_GRAPH_NEIGHBOURS).rows
        offsets = np.arange(self.n_rows + 1) * rows.shape[1]
        directed = sparse.csr_array((np.ones(rows.size), rows.ravel(), offsets), (self.n_rows,) * 2)
        graph = directed + directed.T
        graph.data[graph.data > 1] = _MUTUAL_EDGE_WEIGHT
        return graph

    def take_rows(self, rows: IntArray, keep_graph: bool = False) -> "Workspace":
        """Return the workspace of ``rows``, which reuses the distances if they were computed.

        With ``keep_graph``, its ``neighbour_graph`` is the subgraph that ``rows`` induce.
        """
        subset = Workspace(self.X[rows], view=self.view, features=self.features.take_rows(rows))
        if self.metric_input is not self.X:
            subset.metric, subset.metric_input = self.metric, self.metric_input[rows]
            if self.metric == "precomputed":
                subset.metric_input = subset.metric_input[:, rows]
        if keep_graph:
            vars(subset)["neighbour_graph"] = self.neighbour_graph[rows][:, rows]
        elif "distances" in vars(self):
            distances = self.distances[rows].take(rows, axis=1)
            vars(subset).update(distances=distances, condensed=squareform(distances, checks=False))
        return subset

    def condensed_in(self, metric: str) -> FloatArray:
        """Return the condensed distance matrix for ``metric``.

        Parameters
        ----------
        metric : str
            The name of a metric that ``scipy.spatial.distance.pdist`` accepts.

        Returns
        -------
        ndarray of shape (n_rows * (n_rows - 1) // 2,)
            The distances. An undefined distance, such as the cosine distance to a zero vector, is
            replaced with 1.
        """
        if metric == "euclidean":
            return self.condensed
        key = ("condensed", metric)
        return self.shared(key, lambda: np.nan_to_num(pdist(self.X, metric), nan=1.0))

    def neighbours(self, count: int) -> Neighbours:
        """Return the nearest neighbours of each row, excluding the row itself.

        Parameters
        ----------
        count : int
            The number of neighbours. At most ``n_rows - 1`` are returned.

        Returns
        -------
        Neighbours
            The row indices and Euclidean distances, in ascending order of distance.
        """
        limit = min(max(count, _MIN_SEARCH_NEIGHBOURS), self.n_rows - 1)
        rows, distances = self.shared(("neighbours", limit), lambda: self._find_neighbours(limit))
        return Neighbours(rows[:, :count].copy(), distances[:, :count].copy())

    def linkage(self, method: str, metric: str = "euclidean") -> FloatArray:
        """Return the agglomerative clustering tree, which can be cut at any cluster count.

        Parameters
        ----------
        method : str
            A method of ``scipy.cluster.hierarchy.linkage``, such as "ward" or "average".
        metric : str, default="euclidean"
            The name of a metric that ``scipy.spatial.distance.pdist`` accepts.

        Returns
        -------
        ndarray of shape (n_rows - 1, 4)
            SciPy's linkage matrix.
        """
        from scipy.cluster.hierarchy import linkage

        key = ("linkage", method, metric)
        return self.shared(key, lambda: linkage(self.condensed_in(metric), method))

    def _find_neighbours(self, count: int) -> Neighbours:
        if self.n_rows > _MAX_MATRIX_SEARCH_ROWS and "condensed" not in vars(self):
            return Neighbours(*find_neighbours(self.X, count))
        matrix = self.distances.copy()
        np.fill_diagonal(matrix, np.inf)
        rows = np.sort(np.argpartition(matrix, count - 1, axis=1)[:, :count], axis=1)
        order = np.argsort(np.take_along_axis(matrix, rows, axis=1), axis=1, kind="stable")
        rows = np.take_along_axis(rows, order, axis=1)
        return Neighbours(rows, np.take_along_axis(matrix, rows, axis=1))
