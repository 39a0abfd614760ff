"""Features of cluster borders, from the nearest-neighbour graph and from spanning trees.

A row's sparsity is the logarithm of its core radius, so it increases as density decreases.
"""

import numpy as np

from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.compiled import compile_kernel
from covey.geometry.density import compute_core_radii, compute_density_merges, estimate_resolution
from covey.ranking.batch import FeatureColumns, PartitionBatch

_NEIGHBOUR_COUNT, _CLOSE_NEIGHBOUR_COUNT = 10, 3


def compute_border_features(batch: PartitionBatch) -> tuple[FeatureColumns, IntArray]:
    """Compute the graph-cut, density and spanning-tree features of ``batch``.

    Returns
    -------
    features : dict of str to ndarray of shape (n_partitions,)
        Feature values by name.
    adjacent : ndarray of shape (n_clusters,)
        For each cluster, the cluster with which it shares the most neighbour-graph edges. If it
        shares none, the cluster at the end of its shortest outgoing spanning-tree edge.
    """
    sparsity = np.log(compute_core_radii(batch.workspace, 8))
    moments = batch.sum_by_cluster(np.column_stack([sparsity, sparsity**2])) / batch.sizes[:, None]
    mean_sparsity = moments[:, 0]
    neighbours = batch.workspace.neighbours(_NEIGHBOUR_COUNT).rows
    links, cut_sums = _count_cut_edges(batch.labels, batch.k.max(), neighbours, sparsity)
    cut_counts, close_cut_counts, sparsity_sums = cut_sums.T
    reachability_tree, _ = _compute_tree_features(batch, 8, mean_sparsity)
    euclidean_tree, tree_adjacent = _compute_tree_features(batch, 1, mean_sparsity)
    max_links = links.max(axis=1)
    graph_adjacent = batch.offsets[batch.partition_indices] + links.argmax(axis=1)
    adjacent = np.where(max_links > 0, graph_adjacent, tree_adjacent)
    cut_fractions = cut_counts / (batch.sizes * neighbours.shape[1])
    border_sparsity = sparsity_sums / np.maximum(cut_counts, 1)
    border_sparsity = np.where(cut_counts > 0, border_sparsity, mean_sparsity + 1)
    cluster_features = {
        "cut": np.sqrt(cut_fractions),
        "close_cut": np.sqrt(close_cut_counts / (batch.sizes * _CLOSE_NEIGHBOUR_COUNT)),
        "rival_links": np.log1p(max_links),
        "rival_width": np.log1p(max_links / np.sqrt(batch.sizes.clip(max=batch.sizes[adjacent]))),
        "border_dip": border_sparsity - mean_sparsity,
        "shared_border_dip": border_sparsity - np.maximum(mean_sparsity, mean_sparsity[adjacent]),
        "density_contrast": np.abs(mean_sparsity - mean_sparsity[adjacent]),
        "density_spread": np.sqrt(np.maximum(moments[:, 1] - mean_sparsity**2, 0)),
    }
    expected_cut = np.maximum(1 - batch.sum_by_partition(batch.fractions**2), 1e-9)
    between_variance = batch.average_by_partition((mean_sparsity - sparsity.mean()) ** 2)
    partition_features = {
        "cut_over_chance": np.log(0.003 + batch.average_by_partition(cut_fractions) / expected_cut),
        "normalised_cut": np.log(0.003 + batch.sum_by_partition(cut_fractions) / batch.k),
        "isolated_share": batch.sum_by_partition((max_links == 0) * 1.0) / batch.k,
        "density_explained": between_variance / (sparsity.var() + 1e-9),
    }
    for prefix, tree_features in [("dense", reachability_tree), ("plain", euclidean_tree)]:
        cluster_features |= {f"{prefix}_{name}": values for name, values in tree_features.items()}
        # The margin is positive if every cluster's best outgoing edge outscores all inner edges.
        for name in ("depth", "mass"):
            min_outer = np.minimum.reduceat(tree_features[f"outer_{name}"], batch.offsets)
            max_inner = np.maximum.reduceat(tree_features[f"inner_{name}"], batch.offsets)
            partition_features[f"{prefix}_{name}_margin"] = min_outer - max_inner
    return batch.aggregate_features(cluster_features) | partition_features, adjacent


def compute_cut_fraction(batch: PartitionBatch, neighbours: IntArray) -> FloatArray:
    """Compute, per partition, the fraction of edges in ``neighbours`` that join two clusters."""
    _, cut_sums = _count_cut_edges(batch.labels, batch.k.max(), neighbours, np.zeros(batch.n_rows))
    return batch.sum_by_partition(cut_sums[:, 0]) / neighbours.size


def _compute_tree_features(
    batch: PartitionBatch, neighbour_count: int, mean_sparsity: FloatArray
) -> tuple[FeatureColumns, IntArray]:
    """Compute per-cluster features of the inner and outgoing edges of a spanning tree.

    ``neighbour_count`` selects the mutual-reachability tree, or the Euclidean tree if it is 1.
    The second result is the cluster at the end of each cluster's shortest outgoing edge.
    """
    merges = compute_density_merges(batch.workspace, neighbour_count)
    sources, targets, lengths = merges.edges
    log_lengths = np.log(np.maximum(lengths, 0.2 * compute_core_radii(batch.workspace, 8).min()))
    is_large_merge, min_log_length = merges.size >= 4, log_lengths.min()
    length_scores = np.where(is_large_merge, log_lengths - min_log_length, 0)
    depth_scores = np.log1p(np.maximum(merges.depth, 0) * np.log1p(merges.size)) * is_large_merge
    scores = np.column_stack([length_scores, depth_scores, np.log1p(np.maximum(merges.mass, 0))])
    edges, clusters = np.column_stack([sources, targets]), np.arange(len(batch.sizes))
    inner_max, outer_max, exit_edges, inner_counts = _scan_tree_edges(batch.labels, edges, scores)
    endpoints = batch.labels[batch.partition_indices[:, None], edges[exit_edges]]
    adjacent = np.where(endpoints[:, 0] == clusters, endpoints[:, 1], endpoints[:, 0])
    exit_length, inner_length = log_lengths[exit_edges], min_log_length + inner_max[:, 0]
    cluster_features = {
        "gap": exit_length - np.maximum(mean_sparsity, mean_sparsity[adjacent]),
        "gap_over_grain": (exit_length - np.log(estimate_resolution(batch.workspace))).clip(-1, 2),
        "gap_over_inner": exit_length - np.maximum(inner_length, mean_sparsity),
        "inner_gap": np.maximum(inner_length - mean_sparsity, 0),
        "inner_depth": inner_max[:, 1],
        "inner_mass": inner_max[:, 2],
        "outer_depth": outer_max[:, 1],
        "outer_mass": outer_max[:, 2],
        "pieces": np.log(batch.sizes - inner_counts),
    }
    return cluster_features, adjacent


@compile_kernel
def _count_cut_edges(
    labels: IntArray, max_k: int, neighbours: IntArray, sparsity: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return ``(links, cut_sums)`` for the neighbour-graph edges that join different clusters.

    ``links[a, j]`` counts the edges between cluster ``a`` and cluster ``j`` of the same partition.
    The columns of ``cut_sums`` are each cluster's number of outgoing edges, the number of those
    that lead to a close neighbour, and the sum of their mean endpoint sparsities.
    """
    cluster_count = labels[-1].max() + 1
    links, cut_sums = np.zeros((cluster_count, max_k)), np.zeros((cluster_count, 3))
    for partition in range(len(labels)):
        # Clusters are numbered by first appearance, so row 0 holds the partition's offset.
        row_labels, offset = labels[partition], labels[partition, 0]
        for row in range(len(neighbours)):
            for rank in range(neighbours.shape[1]):
                source, target = row_labels[row], row_labels[neighbours[row, rank]]
                if source != target:
                    links[source, target - offset] += 1
                    links[target, source - offset] += 1
                    cut_sums[source, 0] += 1
                    cut_sums[source, 1] += rank < _CLOSE_NEIGHBOUR_COUNT
                    cut_sums[source, 2] += 0.5 * (sparsity[row] + sparsity[neighbours[row, rank]])
    return links, cut_sums


@compile_kernel
def _scan_tree_edges(
    labels: IntArray, edges: IntArray, scores: FloatArray
) -> tuple[FloatArray, FloatArray, IntArray, FloatArray]:
    """Aggregate the ``scores`` of tree ``edges``, which are sorted by ascending length.

    Return, per cluster, the maximum scores of its inner edges and of its outgoing edges, the index
    of its shortest outgoing edge, and its number of inner edges.
    """
    cluster_count = labels[-1].max() + 1
    inner_max, outer_max = np.zeros((cluster_count, 3)), np.zeros((cluster_count, 3))
    exit_edges, inner_counts = np.full(cluster_count, -1), np.zeros(cluster_count)
    for partition in range(len(labels)):
        # Descending length, so that the last write to exit_edges is the shortest outgoing edge.
        for edge in range(len(edges) - 1, -1, -1):
            source, target = labels[partition, edges[edge, 0]], labels[partition, edges[edge, 1]]
            if source == target:
                inner_counts[source] += 1
                for column in range(3):
                    inner_max[source, column] = max(inner_max[source, column], scores[edge, column])
            else:
                exit_edges[source] = exit_edges[target] = edge
                for column in range(3):
                    outer_max[source, column] = max(outer_max[source, column], scores[edge, column])
                    outer_max[target, column] = max(outer_max[target, column], scores[edge, column])
    return inner_max, outer_max, exit_edges, inner_counts
