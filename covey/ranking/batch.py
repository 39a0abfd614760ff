"""Vectorized aggregation over many partitions of one workspace."""

from collections.abc import Sequence

import numpy as np

from covey._utils.threads import lazy_property
from covey.geometry import Partition
from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.compiled import compile_kernel

# Maps a feature name to one value per partition, or to one value per cluster before aggregation.
FeatureColumns = dict[str, FloatArray]


class PartitionBatch:
    """Partitions of one workspace, with their clusters numbered consecutively across the batch.

    Parameters
    ----------
    partitions : sequence of Partition
        Non-empty sequence of partitions that have the same workspace.

    Attributes
    ----------
    k : ndarray of shape (n_partitions,)
        Number of clusters in each partition.
    offsets : ndarray of shape (n_partitions,)
        Batch-wide index of each partition's first cluster.
    partition_indices : ndarray of shape (n_clusters,)
        Index of the partition that each cluster belongs to.
    labels : ndarray of shape (n_partitions, n_rows)
        Batch-wide cluster index of each row.
    sizes, fractions : ndarray of shape (n_clusters,)
        Number and fraction of rows in each cluster.
    entropy : ndarray of shape (n_partitions,)
        Entropy of each partition's cluster sizes, in nats.
    """

    def __init__(self, partitions: Sequence[Partition]) -> None:
        self.workspace = partitions[0].workspace
        self.n_rows = self.workspace.n_rows
        self.k = np.array([partition.k for partition in partitions])
        self.offsets = np.cumsum(self.k) - self.k
        self.partition_indices = np.repeat(np.arange(len(partitions)), self.k)
        labels = np.array([partition.labels for partition in partitions])
        self.labels = labels + self.offsets[:, None]
        self.sizes: FloatArray = np.concatenate([partition.sizes for partition in partitions]) * 1.0
        self.fractions = self.sizes / self.n_rows
        self.entropy = -self.average_by_partition(np.log(self.fractions))

    @lazy_property
    def cluster_rows(self) -> tuple[IntArray, IntArray]:
        """Row indices in CSR layout: cluster ``c`` has ``rows[indptr[c]:indptr[c + 1]]``."""
        indptr = np.concatenate([[0], np.cumsum(self.sizes)]).astype(np.int64)
        rows = np.empty(self.labels.size, dtype=np.int64)
        _sort_rows_by_cluster(self.labels, indptr.copy(), rows)
        return rows, indptr

    def sum_by_cluster(self, row_values: FloatArray) -> FloatArray:
        """Sum the rows of the matrix ``row_values`` within each cluster."""
        sums = np.zeros((len(self.sizes), row_values.shape[1]), dtype=row_values.dtype)
        _accumulate_rows(self.labels, np.ascontiguousarray(row_values), sums)
        return sums

    def sum_by_partition(self, cluster_values: FloatArray) -> FloatArray:
        """Sum ``cluster_values`` over the clusters of each partition."""
        return np.add.reduceat(cluster_values, self.offsets)

    def average_by_partition(self, cluster_values: FloatArray) -> FloatArray:
        """Average ``cluster_values`` within each partition, weighted by cluster size."""
        return self.sum_by_partition((cluster_values.T * self.fractions).T)

    def aggregate_features(self, cluster_features: FeatureColumns) -> FeatureColumns:
        """Reduce each of ``cluster_features`` to a mean, a minimum and a maximum per partition."""
        values = np.column_stack(list(cluster_features.values()))
        aggregates = {
            "mean": self.average_by_partition(values),
            "min": np.minimum.reduceat(values, self.offsets),
            "max": np.maximum.reduceat(values, self.offsets),
        }
        return {
            f"{name}_{statistic}": matrix[:, column]
            for column, name in enumerate(cluster_features)
            for statistic, matrix in aggregates.items()
        }


@compile_kernel
def _sort_rows_by_cluster(labels: IntArray, write_positions: IntArray, rows: IntArray) -> None:
    """Fill ``rows`` by counting sort; ``write_positions`` starts at each cluster's offset."""
    for partition in range(len(labels)):
        for row in range(labels.shape[1]):
            cluster = labels[partition, row]
            rows[write_positions[cluster]] = row
            write_positions[cluster] += 1


@compile_kernel
def _accumulate_rows(labels: IntArray, row_values: FloatArray, sums: FloatArray) -> None:
    """Add each row of ``row_values`` to its cluster's row of ``sums``, for every partition."""
    for partition in range(len(labels)):
        for row in range(labels.shape[1]):
            source, target = row_values[row], sums[labels[partition, row]]
            for column in range(len(source)):
                target[column] += source[column]
