"""Gaussian mixtures with full, tied or diagonal covariances, initialized by k-means."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from covey.algorithms import kmeans
from covey.algorithms.cluster_counts import select_counts, suggest_counts
from covey.algorithms.mixtures import fit_mixtures
from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.principal import project_onto_principal_axes
from covey.plugins import Algorithm, Choice, Int, Params, Workspace

# With more principal axes than this, a covariance matrix has too many entries to estimate.
_MAX_AXES = 8
# Each covariance is shrunk toward a spherical one, with the weight of this many rows.
_PRIOR_WEIGHT = 0.5


def fit_batch(workspace: Workspace, configurations: Sequence[Params], seed: int) -> list[IntArray]:
    """Return the labels for each configuration, fitting each ``covariance`` type in one batch."""
    results: dict[str, dict[int, IntArray]] = {}
    for covariance in {params["covariance"] for params in configurations}:
        batch = [params for params in configurations if params["covariance"] == covariance]
        counts = [params["n_clusters"] for params in batch]
        initial_labels = [kmeans.fit_predict(workspace, kmeans.get_params(k), seed) for k in counts]
        labelings = _fit_gaussians(workspace, covariance, initial_labels)
        results[covariance] = dict(zip(counts, labelings, strict=True))
    return [results[params["covariance"]][params["n_clusters"]] for params in configurations]


def fit_predict(workspace: Workspace, params: Params, seed: int) -> IntArray:
    """Return the labels of one mixture with ``n_clusters`` components."""
    return fit_batch(workspace, [params], seed)[0]


def _build_shortlist(workspace: Workspace, counts: Sequence[int], preset: str) -> list[Params]:
    if workspace.n_columns <= 3:
        full_counts = select_counts(counts, preset, 8, suggest_counts(workspace, counts)[:1])
    else:
        full_counts = select_counts(counts, preset, 5)
    constrained = {"fast": [], "default": ["tied"], "best": ["tied", "diag"]}[preset]
    grid = {"full": full_counts} | dict.fromkeys(constrained, select_counts(counts, preset, 4))
    return [{"n_clusters": k, "covariance": name} for name in grid for k in grid[name]]


def _fit_gaussians(
    workspace: Workspace, covariance: str, labelings: list[IntArray]
) -> list[IntArray]:
    """Refine each of ``labelings`` by EM, with the covariance type ``covariance``."""
    ones = np.ones((workspace.n_rows, 1))
    if covariance == "diag":
        X: FloatArray = workspace.X - workspace.centre
        X /= np.maximum(X.std(axis=0), 1e-12)
        return fit_mixtures(np.hstack([ones, X, X * X]), labelings, _estimate_diagonal, n_iter=12)
    X = project_onto_principal_axes(workspace, _MAX_AXES)
    i, j = np.triu_indices(X.shape[1])
    statistics = np.hstack([ones, X, X[:, i] * X[:, j]])
    m_step = partial(_estimate_full, i, j, covariance == "tied")
    return fit_mixtures(statistics, labelings, m_step, n_iter=30 if X.shape[1] <= 3 else 14)


def _estimate_diagonal(sums: FloatArray, weights: FloatArray, mixture_ids: IntArray) -> FloatArray:
    """Perform the M step for diagonal covariances."""
    means, squares = np.hsplit(sums[:, 1:] / weights[:, None], 2)
    # The added terms prevent a component from collapsing onto a repeated value.
    variances = np.maximum(squares - means**2, 0) + 0.01 + _PRIOR_WEIGHT / (1 + weights[:, None])
    constant = -0.5 * (means**2 / variances + np.log(variances)).sum(axis=1, keepdims=True)
    return np.hstack([constant, means / variances, -0.5 / variances])


def _estimate_full(
    i: IntArray,
    j: IntArray,
    tied: bool,
    sums: FloatArray,
    weights: FloatArray,
    mixture_ids: IntArray,
) -> FloatArray:
    """Perform the M step for full covariances, pooled within each mixture if ``tied``.

    ``i`` and ``j`` are the row and column indices of the upper triangle of a covariance matrix.
    """
    axis_count = i[-1] + 1
    means = sums[:, 1 : 1 + axis_count] / weights[:, None]
    scatter = sums[:, 1 + axis_count :] - weights[:, None] * means[:, i] * means[:, j]
    if tied:
        same_mixture = (mixture_ids[:, None] == mixture_ids).astype(np.float64)
        scatter, weights = same_mixture @ scatter, same_mixture @ weights
    is_diagonal = i == j
    mean_variances = np.maximum(scatter[:, is_diagonal].mean(axis=1), 0) / weights
    scatter[:, is_diagonal] += (_PRIOR_WEIGHT * mean_variances + 1e-4 * (1 + weights))[:, None]
    covariances = np.empty((len(sums), axis_count, axis_count))
    covariances[:, i, j] = covariances[:, j, i] = scatter / (1 + weights[:, None])
    precisions = np.linalg.inv(covariances)
    linear = (precisions @ means[:, :, None])[:, :, 0]
    constant = -0.5 * ((linear * means).sum(axis=1) + np.linalg.slogdet(covariances)[1])
    quadratic = precisions[:, i, j] * np.where(is_diagonal, -0.5, -1.0)
    return np.hstack([constant[:, None], linear, quadratic])


ALGORITHM = Algorithm(
    "gaussian_mixture",
    fit_predict,
    {"n_clusters": Int(2, 20), "covariance": Choice(["full", "tied", "diag"])},
    sweep=fit_batch,
    shortlist=_build_shortlist,
    description="a mixture of Gaussians, fitted by expectation–maximisation",
)
