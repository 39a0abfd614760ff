"""k-means for small tables, on which scikit-learn's overhead exceeds the cost of the fit."""

from typing import NamedTuple

import numpy as np

from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.compiled import compile_kernel
from covey.geometry.partition import accumulate_rows


class KMeansResult(NamedTuple):
    """The labels, the cluster centres and the within-cluster sum of squares of a k-means run."""

    labels: IntArray
    centres: FloatArray
    inertia: float


def fit_kmeans(
    X: FloatArray, k: int, seed: int, n_init: int = 1, tol: float = 1e-4
) -> KMeansResult:
    """Run k-means with greedy k-means++ initialization.

    Parameters
    ----------
    X : ndarray of shape (n_rows, n_columns)
        The points.
    k : int
        The number of clusters.
    seed : int
        The random seed of the first run. Run ``i`` uses ``seed + i``.
    n_init : int, default=1
        The number of runs.
    tol : float, default=1e-4
        The relative decrease in inertia at which a run stops.

    Returns
    -------
    KMeansResult
        The run with the lowest inertia. A cluster may be empty.
    """
    seed_rows = (select_kmeans_plusplus_seeds(X, k, seed + run) for run in range(n_init))
    return min((run_lloyd(X, X[rows], tol) for rows in seed_rows), key=lambda run: run.inertia)


def select_kmeans_plusplus_seeds(X: FloatArray, k: int, seed: int) -> IntArray:
    """Select initial centres by greedy k-means++, with four trials for each centre.

    Parameters
    ----------
    X : ndarray of shape (n_rows, n_columns)
        The points.
    k : int
        The number of centres.
    seed : int
        The random seed.

    Returns
    -------
    ndarray of shape (k,)
        Row indices. The first ``j`` of them equal the result for ``k=j``.
    """
    draws = np.random.default_rng(seed).random((k, 4))
    seed_rows = np.zeros(k, dtype=np.int64)
    _select_seeds(np.ascontiguousarray(X.T), draws, seed_rows, np.empty((3, len(X))))
    return seed_rows


def run_lloyd(X: FloatArray, centres: FloatArray, tol: float = 1e-4) -> KMeansResult:
    """Run Lloyd's algorithm for at most 100 iterations.

    Parameters
    ----------
    X : ndarray of shape (n_rows, n_columns)
        The points.
    centres : ndarray of shape (k, n_columns)
        The initial centres. The array is not modified.
    tol : float, default=1e-4
        Stop once an iteration decreases the inertia by at most this fraction.

    Returns
    -------
    KMeansResult
        The final labels, centres and inertia.
    """
    X, centres = np.ascontiguousarray(X), np.array(centres, order="C")
    labels = np.zeros(len(X), dtype=np.int64)
    columns, buffer = np.ascontiguousarray(X.T), np.empty((2, len(X)))
    sums, sizes = np.empty_like(centres), np.empty(len(centres))
    inertia = _iterate_lloyd(X, columns, centres, labels, buffer, sums, sizes, float(tol), 100)
    return KMeansResult(labels, centres, inertia)


@compile_kernel
def _compute_squared_distances(columns: FloatArray, point: FloatArray, out: FloatArray) -> None:
    """Write the squared distance from each row to ``point`` to ``out``; ``columns`` is ``X.T``."""
    # With the rows in the inner loop, the code vectorizes for any column count.
    for row in range(len(out)):
        out[row] = 0.0
    for column in range(len(point)):
        values, value = columns[column], point[column]
        for row in range(len(out)):
            out[row] += (values[row] - value) ** 2


@compile_kernel
def _select_seeds(
    columns: FloatArray, draws: FloatArray, seed_rows: IntArray, buffer: FloatArray
) -> None:
    """Fill ``seed_rows``, using one uniform variate of ``draws`` for each centre and trial."""
    min_distances, trial_distances, best_distances = buffer[0], buffer[1], buffer[2]
    row_count, point = len(min_distances), np.empty(len(columns))
    total = float(row_count)
    for row in range(row_count):
        min_distances[row] = 1.0
    for centre in range(len(seed_rows)):
        best_potential = np.inf
        for trial in range(draws.shape[1] if centre else 1):
            candidate, remainder = 0, draws[centre, trial] * total - min_distances[0]
            while remainder > 0 and candidate < row_count - 1:
                candidate += 1
                remainder -= min_distances[candidate]
            for column in range(len(point)):
                point[column] = columns[column, candidate]
            _compute_squared_distances(columns, point, trial_distances)
            potential = 0.0
            for row in range(row_count):
                if centre:
                    trial_distances[row] = min(trial_distances[row], min_distances[row])
                potential += trial_distances[row]
            if potential < best_potential:
                best_potential, seed_rows[centre] = potential, candidate
                trial_distances, best_distances = best_distances, trial_distances
        min_distances, best_distances, total = best_distances, min_distances, best_potential


@compile_kernel
def _iterate_lloyd(
    X: FloatArray,
    columns: FloatArray,
    centres: FloatArray,
    labels: IntArray,
    buffer: FloatArray,
    sums: FloatArray,
    sizes: FloatArray,
    tol: float,
    max_iter: int,
) -> float:
    """Update ``centres`` and ``labels`` in place, and return the inertia."""
    min_distances, distances = buffer[0], buffer[1]
    previous_inertia = inertia = np.inf
    for _ in range(max_iter):
        for row in range(len(X)):
            min_distances[row] = np.inf
        for centre in range(len(centres)):
            _compute_squared_distances(columns, centres[centre], distances)
            for row in range(len(X)):
                is_closer = distances[row] < min_distances[row]
                labels[row] = centre if is_closer else labels[row]
                min_distances[row] = distances[row] if is_closer else min_distances[row]
            sizes[centre] = 0.0
            for column in range(X.shape[1]):
                sums[centre, column] = 0.0
        inertia = 0.0
        for row in range(len(X)):
            inertia += min_distances[row]
            sizes[labels[row]] += 1.0
        accumulate_rows(X, labels, sums)
        for centre in range(len(centres)):
            if sizes[centre]:
                for column in range(X.shape[1]):
                    centres[centre, column] = sums[centre, column] / sizes[centre]
        if previous_inertia - inertia <= tol * inertia:
            break
        previous_inertia = inertia
    return inertia
