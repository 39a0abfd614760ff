"""Mean shift with a flat kernel, vectorized over the seeds."""

import numpy as np

from covey.algorithms._shared import assign_to_centres, restrict_to_best_preset
from covey.geometry.arrays import FloatArray, IntArray
from covey.plugins import Algorithm, Float, Params, Workspace

_MAX_ITERATIONS = 300
_MAX_SEEDS = 1000


def fit_predict(workspace: Workspace, params: Params, seed: int) -> IntArray:
    """Assign each row to the nearest mode of the kernel density estimate.

    Unless ``bandwidth`` is given, it is estimated for ``quantile``, which defaults to 0.3 as in
    scikit-learn.
    """
    quantile = params.get("quantile", 0.3)
    bandwidth = params.get("bandwidth") or _estimate_bandwidth(workspace, quantile)
    # Distances computed from dot products lose precision far from the origin, so centre the rows.
    X = workspace.X - workspace.centre
    if bandwidth <= 1e-7 * np.abs(X).max():
        return np.unique(X, axis=0, return_inverse=True)[1].ravel()
    seeds = X[np.random.default_rng(seed).permutation(len(X))[:_MAX_SEEDS]]
    return assign_to_centres(X, _deduplicate_modes(*_find_modes(X, seeds, bandwidth), bandwidth))


def _estimate_bandwidth(workspace: Workspace, quantile: float) -> float:
    """Return the mean radius around a row that contains the fraction ``quantile`` of the rows."""
    radii = workspace.shared("mean radii", lambda: np.sort(workspace.distances).mean(axis=0))
    return float(radii[max(int(workspace.n_rows * quantile), 1) - 1])


def _find_modes(
    X: FloatArray, seeds: FloatArray, bandwidth: float
) -> tuple[FloatArray, FloatArray]:
    """Return the modes that ``seeds`` converge to, and the row count within ``bandwidth``."""
    thresholds = (np.einsum("ij,ij->i", X, X) - bandwidth**2) / 2
    augmented = np.column_stack([X, np.ones(len(X))])
    modes, row_counts = [], []
    for iteration in range(_MAX_ITERATIONS + 1):
        # |x - s|² <= bandwidth² is rearranged so that it takes a single matrix product.
        products = np.column_stack([seeds, np.einsum("ij,ij->i", seeds, seeds) / -2]) @ augmented.T
        sums = np.greater_equal(products, thresholds, out=products) @ augmented
        shifted = sums[:, :-1] / np.maximum(sums[:, -1:], 1)
        has_converged = np.linalg.norm(shifted - seeds, axis=1) <= 1e-3 * bandwidth
        has_converged |= iteration == _MAX_ITERATIONS
        modes.append(shifted[has_converged])
        row_counts.append(sums[has_converged, -1])
        seeds = shifted[~has_converged]
        if not len(seeds):
            break
        # Equal seeds follow the same path from here on, so drop the duplicates.
        seeds = seeds[np.lexsort(seeds.T)]
        seeds = seeds[np.append(True, (seeds[1:] != seeds[:-1]).any(axis=1))]
    return np.concatenate(modes), np.concatenate(row_counts)


def _deduplicate_modes(modes: FloatArray, row_counts: FloatArray, bandwidth: float) -> FloatArray:
    """Drop each mode that is within ``bandwidth`` of a retained mode with a higher row count."""
    modes, centres = modes[np.lexsort([*modes.T[::-1], row_counts])[::-1]], []
    while len(modes):
        centres.append(modes[0].copy())
        modes = modes[np.linalg.norm(modes - modes[0], axis=1) > bandwidth]
    return np.array(centres)


ALGORITHM = Algorithm(
    "mean_shift",
    fit_predict,
    {"quantile": Float(0.04, 0.3, log=True, steps=4)},
    shortlist=restrict_to_best_preset(lambda *_: [{"quantile": 0.1}, {"quantile": 0.2}]),
    description="mean shift: each row goes to the nearest peak of density",
)
