"""Indices based on the ranks of the within-cluster pairs among all pairs, sorted by distance."""

from typing import NamedTuple

import numpy as np

from covey.cvis._shared import count_pairs, nan_if_undefined, sum_within_distances
from covey.geometry.arrays import BoolArray, IntArray
from covey.geometry.compiled import compile_kernel
from covey.geometry.pairs import PackedPairs
from covey.plugins import CVI, Partition


class _PairStatistics(NamedTuple):
    """Statistics of all combinations of one within-cluster pair and one between-cluster pair.

    A combination is ``concordant`` if the within-cluster distance is strictly smaller, and
    ``discordant`` if it is strictly larger.
    """

    concordant: np.float64
    discordant: np.float64
    min_between_distance: np.float64
    max_within_distance: np.float64


@nan_if_undefined
def compute_dunn(partition: Partition) -> float:
    """Compute the minimum between-cluster distance over the maximum within-cluster distance."""
    statistics = _get_pair_statistics(partition)
    return statistics.min_between_distance / statistics.max_within_distance


@nan_if_undefined
def compute_xie_beni(partition: Partition) -> float:
    """Compute the mean squared residual over the squared minimum between-cluster distance."""
    separation = _get_pair_statistics(partition).min_between_distance
    return partition.squared_residuals.mean() / separation**2


@nan_if_undefined
def compute_c_index(partition: Partition) -> float:
    """Compute the within-cluster distance sum, scaled to [0, 1] by its lower and upper bounds."""
    lengths = partition.workspace.sorted_pairs.lengths
    within_count = int(count_pairs(partition)[0])
    if not within_count or lengths[0] == lengths[-1]:
        return np.nan
    min_sum, max_sum = lengths[:within_count].sum(), lengths[-within_count:].sum()
    return np.clip((sum_within_distances(partition) - min_sum) / (max_sum - min_sum), 0, 1)


@nan_if_undefined
def compute_tau(partition: Partition) -> float:
    """Compute Kendall's tau between a pair's distance and its being a between-cluster pair."""
    concordant, discordant, *_ = _get_pair_statistics(partition)
    within_count, between_count = count_pairs(partition)
    denominator = np.sqrt(within_count * between_count * _count_pair_combinations(partition))
    return (concordant - discordant) / denominator


@nan_if_undefined
def compute_gamma(partition: Partition) -> float:
    """Compute the gamma index of Baker and Hubert."""
    concordant, discordant, *_ = _get_pair_statistics(partition)
    return (concordant - discordant) / (concordant + discordant)


@nan_if_undefined
def compute_g_plus(partition: Partition) -> float:
    """Compute the fraction of all combinations of two pairs that are discordant."""
    fraction = _get_pair_statistics(partition).discordant / _count_pair_combinations(partition)
    return fraction if count_pairs(partition)[0] else np.nan


def _count_pair_combinations(partition: Partition) -> np.float64:
    """Count the unordered combinations of two pairs of rows."""
    pair_count = np.sum(count_pairs(partition))
    return pair_count * (pair_count - 1) / 2


def _get_pair_statistics(partition: Partition) -> _PairStatistics:
    def compute_statistics() -> _PairStatistics:
        rows, lengths, is_longer = partition.workspace.sorted_pairs
        concordant, discordant, first, last = _scan_pairs(rows, is_longer, partition.labels)
        max_within = lengths[last] if last >= 0 else 0.0
        return _PairStatistics(*np.array([concordant, discordant, lengths[first], max_within]))

    return partition.shared("pair statistics", compute_statistics)


@compile_kernel
def _is_within_cluster(pair: np.uint32, labels: IntArray) -> bool:
    return labels[np.uint16(pair >> 16)] == labels[np.uint16(pair)]


@compile_kernel
def _scan_pairs(rows: PackedPairs, longer: BoolArray, labels: IntArray) -> tuple[int, ...]:
    """Scan the sorted pairs once.

    Return the concordant count, the discordant count, the index of the first between-cluster
    pair, and the index of the last within-cluster pair (-1 if there is none).
    """
    concordant = discordant = within_count = shorter_count = shorter_within_count = 0
    for index in range(len(rows)):
        if longer[index]:
            shorter_count, shorter_within_count = index, within_count
        # Multiplying by 0 or 1 avoids a branch that the CPU could not predict.
        is_within = int(_is_within_cluster(rows[index], labels))
        concordant += (1 - is_within) * shorter_within_count
        discordant += is_within * (shorter_count - shorter_within_count)
        within_count += is_within
    first_between, last_within = 0, len(rows) - 1
    while _is_within_cluster(rows[first_between], labels):
        first_between += 1
    while last_within >= 0 and not _is_within_cluster(rows[last_within], labels):
        last_within -= 1
    return concordant, discordant, first_between, last_within


INDICES = [
    CVI("dunn", compute_dunn, description="shortest distance between over longest within"),
    CVI("c_index", compute_c_index, False, description="distances within, relative to the minimum"),
    CVI("tau", compute_tau, description="Kendall's correlation of distance with being apart"),
    CVI("gamma", compute_gamma, description="how often a pair within is closer than one between"),
    CVI("g_plus", compute_g_plus, False, description="how often a pair within is the farther one"),
    CVI("xie_beni", compute_xie_beni, False, description="scatter over the squared shortest gap"),
]
