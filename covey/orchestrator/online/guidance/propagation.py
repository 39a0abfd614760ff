"""Propagation of the classes of the observed rows to all searched rows."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.partition import compute_cluster_sums
from covey.orchestrator.online.guidance.posterior import ClassPosterior

_HYPOTHESIS_COUNT, _KERNEL_EXPONENT, _MIXTURE_WEIGHT = 60, 0.3, 0.25
_NOISE_VARIANCES, _MAX_KERNEL_ROWS, _MAX_TUNED_CLASSES = (0.1, 0.4, 1.5, 6.0), 400, 12


def propagate_classes(posterior: ClassPosterior, X: FloatArray) -> FloatArray:
    """Return class probabilities of shape (n_rows, n_classes) for the points ``X``.

    The mixture model is averaged with Gaussian process regressions on the class indicators, which
    are weighted by their evidence. Their kernels are the co-assignments of the hypotheses, a linear
    one, and radial ones with equal and with learned dimension weights.
    """
    rows, classes = np.array(posterior.rows), posterior.classes[0]
    class_count = classes.max() + 1
    rows, classes = rows[:_MAX_KERNEL_ROWS], classes[:_MAX_KERNEL_ROWS]
    weights = posterior.compute_hypothesis_weights(_KERNEL_EXPONENT).sum(axis=0)
    coassignments = np.zeros((len(X), len(rows)), dtype=np.float32)
    for index in np.argsort(-weights, kind="stable")[:_HYPOTHESIS_COUNT]:
        labels = posterior.hypotheses.labelings[index]
        coassignments += np.float32(weights[index]) * (labels[:, None] == labels[rows])
    X = X - X.mean(axis=0)
    kernels = [coassignments, X @ X[rows].T]
    for points, sharpness in ((X, 1.5), (X * np.sqrt(compute_relevance(X[rows], classes)), 1.0)):
        distances = cdist(points, points[rows], "sqeuclidean")
        kernels.append(np.exp(-sharpness * distances / (distances.mean() + 1e-300)))
    targets = np.eye(class_count)[classes]
    means, evidences = zip(*(_regress_targets(k, rows, targets) for k in kernels), strict=True)
    regression = np.tensordot(softmax(0.5 * np.array(evidences)), means, 1)
    mixture = posterior.predict_classes(slice(None), 1.0, _HYPOTHESIS_COUNT)[0]
    probabilities = (1 - _MIXTURE_WEIGHT) * regression + _MIXTURE_WEIGHT * mixture
    probabilities = probabilities.clip(0.02 / class_count)
    return probabilities / probabilities.sum(axis=1, keepdims=True)


def compute_relevance(X: FloatArray, labels: IntArray) -> FloatArray:
    """Return the fraction of each dimension's variance that ``labels`` explain beyond chance."""
    X, sizes = X - X.mean(axis=0), np.bincount(labels)
    sums = compute_cluster_sums(X, labels, len(sizes))
    explained = (sums**2 / np.maximum(sizes, 1)[:, None]).sum(axis=0)
    fractions = explained / (np.square(X).sum(axis=0) + 1e-300)
    return np.maximum(fractions - (len(sizes) - 1) / len(X), 0) + 0.01


def _regress_targets(
    kernel: FloatArray, rows: IntArray, targets: FloatArray
) -> tuple[FloatArray, float]:
    """Return the predictions averaged over the noise levels, and the highest log-evidence."""
    prior = (targets.sum(axis=0) + 1) / sum(targets.shape)
    gram = kernel[rows].astype(np.float64)
    scale = max(np.diag(gram).mean() - gram.mean(), 1e-6 * np.diag(gram).mean(), 1e-300)
    eigenvalues, vectors = np.linalg.eigh(gram / scale)
    projections = vectors.T @ (targets - prior)
    variances = eigenvalues.clip(0) + np.array(_NOISE_VARIANCES)[:, None]
    squares = (np.square(projections).sum(axis=1) / variances).sum(axis=1)
    evidences = -0.5 * (len(rows) * np.log(squares + 1e-9) + np.log(variances).sum(axis=1))
    coefficients = vectors @ (projections * (softmax(evidences) @ (1 / variances))[:, None])
    return prior + kernel @ coefficients / scale, float(evidences.max())


def maximize_expected_ari(probabilities: FloatArray) -> IntArray:
    """Label each row, with the class factors that maximize the expected adjusted Rand index.

    The most probable class would rarely be a small one, even where that class is concentrated.
    """
    probe = probabilities[:: 1 + len(probabilities) // 2000]
    row_count, class_count = probe.shape
    class_pairs = np.square(probe.sum(axis=0)).sum()

    def estimate_ari(factors: FloatArray) -> float:
        overlaps = compute_cluster_sums(probe, (probe * factors).argmax(axis=1), class_count)
        cluster_pairs = np.square(overlaps.sum(axis=1)).sum()
        chance = cluster_pairs * class_pairs / row_count**2
        maximum = (cluster_pairs + class_pairs) / 2
        return (np.square(overlaps).sum() - chance) / max(maximum - chance, 1e-9)

    factors: FloatArray = np.ones(class_count)
    for step in (2.0, 1.4, 1.4, 1.15):
        for label in range(min(class_count, _MAX_TUNED_CLASSES)):
            changes = (np.where(np.arange(class_count) == label, f, 1) for f in (1, step, 1 / step))
            factors = max((factors * change for change in changes), key=estimate_ari)
    return (probabilities * factors).argmax(axis=1)
