"""The adjusted Rand index (ARI), computed for many labellings in one call."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.compiled import compile_kernel
from covey.geometry.partition import renumber_labels

Labelings = Sequence[ArrayLike] | IntArray


def compute_pairwise_ari(first: Labelings, second: Labelings) -> FloatArray:
    """Compute the ARI of every labelling in ``first`` with every labelling in ``second``.

    Parameters
    ----------
    first : array-like of shape (n_first, n_rows)
        Labellings. Every distinct label is a cluster, including -1.
    second : array-like of shape (n_second, n_rows)
        Labellings of the same rows.

    Returns
    -------
    ndarray of shape (n_first, n_second)
        The ARI of each pair of labellings.
    """
    left, right = (np.array(list(map(renumber_labels, side))) for side in (first, second))
    pair_counts = np.zeros((len(left), len(right)))
    contingency = np.zeros((left.max() + 1) * (right.max() + 1), dtype=np.int32)
    left_k, right_k = left.max(axis=1) + 1, right.max(axis=1) + 1
    _count_common_pairs(left, right, right_k, left_k, contingency, pair_counts)
    left_pairs, right_pairs = _count_within_pairs(left)[:, None], _count_within_pairs(right)[None]
    row_count = left.shape[1]
    expected = left_pairs * right_pairs / max(row_count * (row_count - 1) / 2, 1)
    denominator = (left_pairs + right_pairs) / 2 - expected
    # The denominator is 0 if both labellings are one cluster or both are all singletons.
    ari = np.ones_like(pair_counts)
    return np.divide(pair_counts - expected, denominator, out=ari, where=denominator > 0)


def compute_ari_with_true_labels(labelings: Labelings, true_labels: IntArray) -> FloatArray:
    """Compute the ARI of each labelling with ``true_labels``.

    Parameters
    ----------
    labelings : array-like of shape (n_labelings, n_rows)
        The labellings to evaluate.
    true_labels : ndarray of shape (n_rows,)
        The reference classes. Rows with a negative value are excluded.

    Returns
    -------
    ndarray of shape (n_labelings,)
        The ARI of each labelling.
    """
    mask = true_labels >= 0
    return compute_pairwise_ari(np.asarray(labelings)[:, mask], [true_labels[mask]])[:, 0]


def _count_within_pairs(labelings: IntArray) -> FloatArray:
    """Count the pairs of rows that are in the same cluster, for each labelling."""
    return np.array([sizes @ (sizes - 1) / 2 for sizes in map(np.bincount, labelings)])


@compile_kernel
def _count_common_pairs(
    left: IntArray,
    right: IntArray,
    right_k: IntArray,
    left_k: IntArray,
    contingency: IntArray,
    pair_counts: FloatArray,
) -> None:
    """Count in ``pair_counts[i, j]`` the pairs that both ``left[i]`` and ``right[j]`` co-cluster.

    ``left_k`` and ``right_k`` hold the cluster counts. ``contingency`` is a buffer for one
    flattened contingency table.
    """
    for i in range(len(left)):
        for j in range(len(right)):
            stride, pair_count = right_k[j], 0
            for cell in range(left_k[i] * stride):
                contingency[cell] = 0
            for row in range(left.shape[1]):
                cell = left[i, row] * stride + right[j, row]
                pair_count += contingency[cell]
                contingency[cell] += 1
            pair_counts[i, j] = pair_count
