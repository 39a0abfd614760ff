"""Helper functions that several algorithms use."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.spatial.distance import cdist

from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.compiled import compile_kernel
from covey.plugins import Params, Workspace

Shortlist = Callable[[Workspace, Sequence[int], str], Sequence[Params]]


def restrict_to_best_preset(
    propose: Callable[[Workspace, Sequence[int]], list[Params]],
) -> Shortlist:
    """Return a shortlist function that calls ``propose`` for the preset "best" only."""
    return lambda workspace, counts, preset: propose(workspace, counts) if preset == "best" else []


def compute_core_distances(workspace: Workspace, min_samples: int) -> FloatArray:
    """Compute each row's distance to its ``min_samples``-th nearest row, counting itself."""
    if min(min_samples, workspace.n_rows) < 2:
        return np.zeros(workspace.n_rows)
    return workspace.neighbours(min_samples - 1).distances[:, -1].copy()


def assign_to_centres(X: FloatArray, centres: FloatArray) -> IntArray:
    """Return the index of the nearest row of ``centres`` for each row of ``X``."""
    return cdist(X, centres, "sqeuclidean").argmin(axis=1)


def round_up(value: int, block_size: int) -> int:
    """Round ``value`` up to a multiple of ``block_size``."""
    return -(-value // block_size) * block_size


def cut_tree(linkage: FloatArray, k: int) -> IntArray:
    """Label the leaves of the SciPy ``linkage`` matrix after undoing its last ``k - 1`` merges."""
    labels = np.zeros(2 * len(linkage) + 1, dtype=np.int64)
    _propagate_labels(linkage, k, labels)
    return labels[: len(linkage) + 1]


def merge_greedily(
    weights: FloatArray, sizes: FloatArray, scale: Callable[[FloatArray, FloatArray], FloatArray]
) -> FloatArray:
    """Repeatedly merge the two nodes with the highest ``weights[a, b] / scale(size_a, size_b)``.

    Return SciPy's linkage matrix. The symmetric matrix ``weights`` and ``sizes`` are overwritten.
    """
    nodes, linkage = np.arange(len(sizes)), np.zeros((len(sizes) - 1, 4))
    np.fill_diagonal(weights, 0)
    affinity = weights / scale(sizes[:, None], sizes)
    for step in range(len(linkage)):
        target, source = divmod(int(affinity.argmax()), len(sizes))
        sizes[target] += sizes[source]
        linkage[step] = nodes[target], nodes[source], 1 / affinity[target, source], sizes[target]
        nodes[target] = len(sizes) + step
        weights[:, target] = weights[target] = weights[target] + weights[source]
        weights[:, source] = weights[source] = weights[target, target] = 0
        affinity[:, source] = affinity[source] = 0
        affinity[:, target] = affinity[target] = weights[target] / scale(sizes[[target]], sizes)
    return linkage


@compile_kernel
def _propagate_labels(linkage: FloatArray, k: int, labels: IntArray) -> None:
    """Fill ``labels`` from the root down. Each of the top ``k - 1`` merges adds a new label."""
    leaf_count = len(linkage) + 1
    for rank in range(1, leaf_count):
        merge = leaf_count - 1 - rank
        label = labels[leaf_count + merge]
        labels[int(linkage[merge, 0])] = label
        labels[int(linkage[merge, 1])] = rank if rank < k else label
