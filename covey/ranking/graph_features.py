"""Features of partitions on neighbour graphs, in time linear in the number of rows."""

from collections.abc import Sequence

import numpy as np

from covey.geometry import Partition, Workspace
from covey.geometry.agreement import compute_pairwise_ari
from covey.geometry.arrays import FloatArray
from covey.geometry.communities import contract_graph
from covey.ranking.batch import FeatureColumns

_NEIGHBOURS, _PROBE_ROWS, _AGREEMENT_ROWS = 15, 600, 4000
# Features that are also given as differences from the mean over a table's candidates.
_RELATIVE = ("entropy", "modularity", "silhouette", "consensus", "border_sparsity", "merge_mean")


def compute_graph_features(
    partitions: Sequence[Partition], sample_scores: FloatArray
) -> tuple[FeatureColumns, FloatArray]:
    """Describe the candidates of the graph stage.

    Parameters
    ----------
    partitions : sequence of Partition
        Partitions of the same rows, in one or more views.
    sample_scores : ndarray of shape (n_partitions,)
        The portfolio's score of each partition that stems from the sample, and 0 for the others.

    Returns
    -------
    features : dict of str to ndarray of shape (n_partitions,)
    agreement : ndarray of shape (n_partitions, n_partitions)
        The adjusted Rand index of each pair.
    """
    workspaces = list(dict.fromkeys(partition.workspace for partition in partitions))
    labelings = [partition.labels[:_AGREEMENT_ROWS] for partition in partitions]
    agreement = compute_pairwise_ari(labelings, labelings)
    by_view = [_describe_in_view(partitions, workspace) for workspace in workspaces]
    views, rows = [workspaces.index(p.workspace) for p in partitions], np.arange(len(partitions))
    features = _describe_agreement(agreement, sample_scores, np.array(views))
    for name in by_view[0]:
        values = np.array([columns[name] for columns in by_view])
        features[name] = values[views, rows]
        if name in ("cut_over_chance", "modularity", "silhouette", "excess_cut", "mutual_fraction"):
            features[f"{name}_other_view"] = values[::-1][views, rows] - features[name]
    leader = sample_scores.argmax()
    for name in _RELATIVE:
        features[f"{name}_relative"] = features[name] - features[name].mean()
        features[f"{name}_versus_leader"] = features[name] - features[name][leader]
    for name in ("modularity", "silhouette", "calinski_harabasz", "kink", "merge_gap"):
        features[f"{name}_deficit"] = features[name].max() - features[name]
    return {name: np.nan_to_num(values) for name, values in features.items()}, agreement


def _describe_agreement(
    agreement: FloatArray, scores: FloatArray, views: np.ndarray
) -> FeatureColumns:
    others = agreement - np.eye(len(agreement))
    closest = -np.sort(-np.pad(others, [(0, 0), (0, 8)]), axis=1)
    return {
        "sample_score": scores,
        "leader_score": np.full(len(scores), scores.max()),
        "leader_agreement": agreement[scores.argmax()],
        "sample_agreement": (agreement * scores).max(axis=1),
        "community_agreement": (others * (scores == 0)).max(axis=1),
        "other_view_agreement": (agreement * (views[:, None] != views)).max(axis=1),
        "consensus": others.mean(axis=1),
        "agreement_top_3": closest[:, :3].mean(axis=1),
        "agreement_top_8": closest[:, :8].mean(axis=1),
    }


def _describe_in_view(partitions: Sequence[Partition], workspace: Workspace) -> FeatureColumns:
    graph, distances = workspace.neighbour_graph, workspace.neighbours(_NEIGHBOURS).distances
    radii = distances.mean(axis=1)
    sparsity = np.log(radii + 1e-3 * radii.mean() + 1e-300)
    records = [
        _describe_sizes(partition)
        | _describe_cuts(partition, workspace, sparsity - sparsity.mean())
        | _describe_centroids(partition, workspace)
        for partition in partitions
    ]
    features = {name: np.array([record[name] for record in records]) for name in records[0]}
    features |= _describe_cut_curve(features["entropy"], features["cut"])
    distinct = distances[distances[:, 0] > 0]
    growth = np.log(distinct[:, -1:] / distinct).mean() if len(distinct) else 0.0
    constants = {
        "intrinsic_dimension": -np.log(growth + 0.01),
        "duplicate_fraction": 1 - len(distinct) / len(distances),
        "mutual_fraction": (graph.data > 1).mean(),
        "sparsity_std": sparsity.std(),
        "best_modularity": features["modularity"].max(),
        "locality": np.log(1e-3 + np.median(radii) / np.sqrt(_get_variance(workspace))),
    }
    return features | {name: np.full(len(partitions), value) for name, value in constants.items()}


def _describe_sizes(partition: Partition) -> dict[str, float]:
    fractions = partition.sizes / len(partition.labels)
    entropy = -fractions @ np.log(fractions)
    return {
        "log_k": np.log(partition.k),
        "entropy": entropy,
        "imbalance": np.log(partition.k) - entropy,
        "size_skew": entropy + np.log(fractions @ fractions),
        "largest_fraction": fractions.max(),
        "log_smallest": np.log(partition.sizes.min()),
        "log_typical_size": np.log(len(partition.labels)) - entropy,
    }


def _describe_cuts(
    partition: Partition, workspace: Workspace, sparsity: FloatArray
) -> dict[str, float]:
    """Measure the edges between clusters, and the density where they lie."""
    weights = contract_graph(workspace.neighbour_graph, partition.labels).toarray()
    volumes = weights.sum(axis=1)
    fractions = volumes / volumes.sum()
    np.fill_diagonal(weights, 0)
    conductance = weights.sum(axis=1) / volumes
    cut, chance = conductance @ fractions, 1 - fractions @ fractions
    # The highest resolution at which modularity would merge each cluster with another.
    merge = np.log(0.003 + (weights / np.outer(volumes, fractions)).max(axis=1))
    strongest = np.sqrt((weights / np.minimum.outer(volumes, volumes)).max(axis=1))
    neighbours = workspace.shared("graph rows", lambda: workspace.neighbours(_NEIGHBOURS).rows)
    foreign = (partition.labels[neighbours] != partition.labels[:, None]).mean(axis=1)
    means = np.bincount(partition.labels, sparsity) / partition.sizes
    return {
        "cut": cut,
        "cut_over_chance": np.log(0.001 + cut / max(chance, 1e-9)),
        "modularity": chance - cut,
        "conductance_std": np.sqrt(conductance).std(),
        "conductance_max": conductance.max(),
        "conductance_min": conductance.min(),
        "merge_mean": merge @ fractions,
        "merge_max": merge.max(),
        "strongest_link_mean": strongest @ fractions,
        "strongest_link_max": strongest.max(),
        "link_concentration": strongest**2 @ fractions / (cut + 1e-4),
        "border_fraction": (foreign > 0).mean(),
        "misplaced_fraction": (foreign > 0.5).mean(),
        "border_sparsity": (foreign @ (sparsity - means[partition.labels]))
        / ((foreign.sum() + 1) * (sparsity.std() + 1e-9)),
        "density_explained": means**2 @ fractions / (sparsity.var() + 1e-9),
    }


def _describe_centroids(partition: Partition, workspace: Workspace) -> dict[str, float]:
    """Measure the explained variance, and a silhouette that uses the centroids."""
    if partition.workspace is not workspace:
        partition = Partition(workspace, partition.labels)
    centroids, labels = partition.centroids - workspace.centre, partition.labels[:_PROBE_ROWS]
    probes, norms = workspace.X[:_PROBE_ROWS] - workspace.centre, (centroids**2).sum(axis=1)
    squared = (probes**2).sum(axis=1)[:, None] - 2 * probes @ centroids.T + norms
    distances, rows = np.sqrt(np.maximum(squared, 1e-300)), np.arange(len(probes))
    within = distances[rows, labels]
    distances[rows, labels] = np.inf
    nearest_other = distances.min(axis=1)
    widths = (nearest_other - within) / np.maximum(nearest_other, within)
    explained = norms @ partition.sizes / workspace.n_rows / _get_variance(workspace)
    explained = np.clip(explained, 1e-6, 1 - 1e-6)
    return {
        "explained": explained,
        "calinski_harabasz": np.log(explained / (1 - explained) / (partition.k - 1)),
        "silhouette": widths.mean(),
        "silhouette_ratio": widths.mean() / (widths.std() + 0.01),
        "nonconvex_fraction": (widths < 0).mean(),
    }


def _describe_cut_curve(entropy: FloatArray, cut: FloatArray) -> FeatureColumns:
    """Compare each partition with the lowest cut that the candidates reach at each entropy.

    At a natural level of the data, further splits cost much more than the last ones did.
    """
    order = np.argsort(entropy)
    lowest_cut = np.r_[0, np.minimum.accumulate(cut[order][::-1])[::-1]]

    def compute_slope(step: float) -> FloatArray:
        cuts = np.interp(entropy + step, np.r_[0, entropy[order]], lowest_cut)
        return np.log(0.001 + np.maximum((cuts - cut) / step, 0))

    finer, coarser = compute_slope(0.35), compute_slope(-0.35)
    much_finer, much_coarser = compute_slope(1.0), compute_slope(-1.0)
    return {
        "excess_cut": np.log(
            (cut + 0.002) / (np.interp(entropy, entropy[order], lowest_cut[1:]) + 0.002)
        ),
        "split_cost": finer,
        "distant_split_cost": much_finer,
        "merge_saving": coarser,
        "kink": finer - coarser,
        "merge_gap": much_finer - much_coarser,
        "split_acceleration": much_finer - finer,
    }


def _get_variance(workspace: Workspace) -> float:
    return workspace.shared("variance", lambda: float(workspace.X.var(axis=0).sum()) or 1.0)
