"""Expectation–maximization (EM) for a batch of mixture models.

A component's log-density is linear in a row's sufficient statistics, so one matrix product
computes the E step for all components of all mixtures, and another computes the M step.
"""

from collections.abc import Callable, Sequence

import numpy as np

from covey.geometry.arrays import FloatArray, IntArray

MStep = Callable[[FloatArray, FloatArray, IntArray], FloatArray]


def fit_mixtures(
    statistics: FloatArray, initial_labels: Sequence[IntArray], m_step: MStep, n_iter: int
) -> list[IntArray]:
    """Fit one mixture for each initial labelling.

    Parameters
    ----------
    statistics : ndarray of shape (n_rows, n_statistics)
        The sufficient statistics of each row. The first column must be all ones.
    initial_labels : sequence of ndarray of shape (n_rows,)
        The initial component of each row, for each mixture.
    m_step : callable
        ``m_step(sums, weights, mixture_ids)`` receives each component's weighted sum of
        ``statistics``, total weight and mixture index. It returns the coefficients of the
        log-densities, of shape (n_components, n_statistics).
    n_iter : int
        The number of iterations, at least 1.

    Returns
    -------
    list of ndarray of shape (n_rows,)
        The most probable component of each row, for each mixture.
    """
    one_hot = [np.arange(labels.max() + 1)[:, None] == labels for labels in initial_labels]
    sizes = [len(block) for block in one_hot]
    slices = [slice(end - size, end) for end, size in zip(np.cumsum(sizes), sizes, strict=True)]
    mixture_ids = np.repeat(np.arange(len(sizes)), sizes)
    posteriors = np.vstack(one_hot) * 1.0
    transposed = np.ascontiguousarray(statistics.T)
    for _ in range(n_iter):
        sums = posteriors @ statistics
        weights = sums[:, 0] + 1e-9
        coefficients = m_step(sums, weights, mixture_ids)
        coefficients[:, 0] += np.log(weights)
        # The log-posteriors reuse the name so that the previous array is freed.
        posteriors = coefficients @ transposed
        for mixture in slices:
            posteriors[mixture] -= posteriors[mixture].max(axis=0)
        # Single precision halves the cost of the exponential, which dominates an iteration.
        posteriors = np.exp(np.maximum(posteriors, -50, dtype=np.float32)).astype(np.float64)
        for mixture in slices:
            posteriors[mixture] /= posteriors[mixture].sum(axis=0)
    return [posteriors[mixture].argmax(axis=0) for mixture in slices]
