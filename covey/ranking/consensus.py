"""Pairwise agreement and containment between the candidates of one table."""

from collections.abc import Sequence

import numpy as np

from covey.geometry import Partition
from covey.geometry.arrays import BoolArray, FloatArray
from covey.ranking.batch import FeatureColumns

# Agreement is estimated on a sample of row pairs: exact values would cost more than the search.
_PAIR_COUNT = 2048


def sample_coassignments(partitions: Sequence[Partition]) -> BoolArray:
    """Test, for a fixed sample of row pairs, whether each partition puts the pair in one cluster.

    Returns
    -------
    ndarray of shape (n_partitions, n_pairs)
        True where the two rows have the same label.
    """
    row_count = partitions[0].workspace.n_rows
    rows, offsets = np.random.default_rng(0).integers([[0], [1]], row_count, (2, _PAIR_COUNT))
    labels = np.array([partition.labels for partition in partitions], dtype=np.int16)
    return labels[:, rows] == labels[:, (rows + offsets) % row_count]


def estimate_pairwise_agreement(coassignments: np.ndarray) -> tuple[FloatArray, FloatArray]:
    """Estimate the adjusted Rand index and the containment of every pair of partitions.

    Parameters
    ----------
    coassignments : ndarray of shape (n_partitions, n_pairs)
        Output of ``sample_coassignments``.

    Returns
    -------
    agreement : ndarray of shape (n_partitions, n_partitions)
        Adjusted Rand index.
    containment : ndarray of shape (n_partitions, n_partitions)
        Adjusted Wallace coefficient: entry ``[i, j]`` is 1 if partition ``i`` refines partition
        ``j``, and 0 at chance level.
    """
    indicators = coassignments.astype(np.float32)
    joint = indicators @ indicators.T / coassignments.shape[1]
    marginal = np.diag(joint)[:, None]
    expected = marginal * marginal.T
    agreement = (joint - expected) / np.maximum((marginal + marginal.T) / 2 - expected, 1e-6)
    return agreement, (joint - expected) / np.maximum(marginal * (1 - marginal.T), 1e-6)


def compute_consensus_features(
    partitions: Sequence[Partition], agreement: FloatArray, containment: FloatArray
) -> FeatureColumns:
    """Summarize each partition's ``agreement`` and ``containment`` with the other partitions.

    These measure stability: a stable solution is also found by other algorithms and in other views.
    """
    k = np.array([partition.k for partition in partitions])
    _, views = np.unique([id(partition.workspace) for partition in partitions], return_inverse=True)
    off_diagonal = ~np.eye(len(k), dtype=bool)
    same_view, same_k = views[:, None] == views, k[:, None] == k
    top_agreement = -np.sort(-np.pad(agreement * off_diagonal, [(0, 0), (0, 10)]), axis=1)[:, :10]

    def average_masked(values: FloatArray, mask: BoolArray) -> FloatArray:
        return (values * mask).sum(axis=1) / np.maximum(mask.sum(axis=1), 1)

    return {
        "agreement": average_masked(agreement, off_diagonal),
        "agreement_close": average_masked(np.maximum(agreement, 0) ** 4, off_diagonal) ** 0.5,
        "agreement_same_k": average_masked(agreement, off_diagonal & same_k),
        "agreement_same_k_and_view": average_masked(agreement, off_diagonal & same_k & same_view),
        "agreement_same_view": average_masked(agreement, off_diagonal & same_view),
        "agreement_best": top_agreement[:, 0],
        "agreement_ten_best": top_agreement.mean(axis=1),
        "agreement_other_view": (agreement * ~same_view).max(axis=1),
        "respected_by_finer": average_masked(containment.T, k[:, None] < k),
        "respects_coarser": average_masked(containment, k[:, None] > k),
        "views": np.full(len(k), np.log(views.max() + 1)),
    }
