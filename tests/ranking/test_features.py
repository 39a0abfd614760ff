"""Batched candidate features, checked against direct per-cluster computations."""

import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn import metrics
from sklearn.datasets import make_blobs

from covey.geometry.density import compute_core_radii, compute_density_merges
from covey.orchestrator.online.context import RunContext
from covey.plugins import Partition, Workspace
from covey.ranking import shapes
from covey.ranking.batch import PartitionBatch
from covey.ranking.borders import compute_border_features
from covey.ranking.features import compute_candidate_features, share_feature_store
from covey.ranking.indices import compute_distance_features
from covey.ranking.verdict import compute_verdict

POINTS, LABELS = make_blobs(90, n_features=3, centers=4, cluster_std=2.5, random_state=0)
WORKSPACE = Workspace(POINTS)
LABELINGS = [LABELS, LABELS // 2, np.arange(90) % 3, np.where(np.arange(90) == 7, 9, LABELS)]
PARTITIONS = [Partition(WORKSPACE, labels) for labels in LABELINGS]
BATCH = PartitionBatch(PARTITIONS)
CLUSTER_MASKS = [
    partition.labels == cluster for partition in PARTITIONS for cluster in range(partition.k)
]


def assert_aggregates_match(features, name, compute_cluster_value):
    for index, partition in enumerate(PARTITIONS):
        values = [compute_cluster_value(partition.labels == label) for label in range(partition.k)]
        expected = min(values), np.average(values, weights=partition.sizes), max(values)
        actual = [features[f"{name}_{statistic}"][index] for statistic in ("min", "mean", "max")]
        assert actual == pytest.approx(expected), name


def compute_features(points, labelings, view=""):
    workspace = Workspace(points, view=view)
    partitions = [Partition(workspace, labels) for labels in labelings]
    return compute_candidate_features(partitions, RunContext())


def create_view_partitions():
    """Return one list of partitions for each of two views that share a feature store."""
    workspaces = [Workspace(POINTS, view="first"), Workspace(POINTS * [1, 3, 9], view="second")]
    share_feature_store(workspaces)
    return [[Partition(workspace, labels) for labels in LABELINGS] for workspace in workspaces]


def test_partition_batch_groups_and_sums_rows_by_cluster():
    rows, indptr = BATCH.cluster_rows
    for cluster_rows, sums, mask in zip(
        np.split(rows, indptr[1:-1]), BATCH.sum_by_cluster(POINTS), CLUSTER_MASKS, strict=True
    ):
        np.testing.assert_array_equal(cluster_rows, np.flatnonzero(mask))
        np.testing.assert_allclose(sums, POINTS[mask].sum(axis=0))


def test_distance_features_match_scikit_learn():
    features = compute_distance_features(BATCH, WORKSPACE)
    for index, partition in enumerate(PARTITIONS):
        silhouettes = metrics.silhouette_samples(POINTS, partition.labels)
        ratio = metrics.calinski_harabasz_score(POINTS, partition.labels) / (90 - partition.k)
        assert features["silhouette"][index] == pytest.approx(silhouettes.mean())
        assert features["silhouette_spread"][index] == pytest.approx(silhouettes.std())
        assert features["calinski_harabasz"][index] == pytest.approx(np.log(ratio))


def test_border_features_count_cut_neighbour_edges():
    features, adjacent = compute_border_features(BATCH)
    neighbours, sparsity = WORKSPACE.neighbours(10).rows, np.log(compute_core_radii(WORKSPACE, 8))

    def compute_border_dip(mask):
        is_cut = mask[:, None] & ~mask[neighbours]
        edge_sparsity = (sparsity[:, None] + sparsity[neighbours]) / 2
        return edge_sparsity[is_cut].mean() - sparsity[mask].mean()

    def compute_cut(mask, neighbour_count=10):
        return np.mean(~mask[neighbours[mask, :neighbour_count]]) ** 0.5

    def count_links(mask, other_mask):
        return other_mask[neighbours[mask]].sum() + mask[neighbours[other_mask]].sum()

    assert_aggregates_match(features, "cut", compute_cut)
    assert_aggregates_match(features, "close_cut", lambda mask: compute_cut(mask, 3))
    assert_aggregates_match(features, "border_dip", compute_border_dip)
    for cluster, mask in enumerate(CLUSTER_MASKS):
        siblings = np.flatnonzero(BATCH.partition_indices == BATCH.partition_indices[cluster])
        links = {j: count_links(mask, CLUSTER_MASKS[j]) for j in siblings if j != cluster}
        assert adjacent[cluster] == max(links, key=links.get)


@pytest.mark.parametrize(("prefix", "neighbour_count"), [("plain", 1), ("dense", 8)])
def test_tree_features_aggregate_inner_and_outgoing_edges(prefix, neighbour_count):
    features, _ = compute_border_features(BATCH)
    merges = compute_density_merges(WORKSPACE, neighbour_count)
    sources, targets, lengths = merges.edges
    mass, sparsity = np.log1p(merges.mass.clip(0)), np.log(compute_core_radii(WORKSPACE, 8))
    graph = coo_array((lengths, (sources, targets)), (90, 90)).tocsr()
    reference_functions = {
        "pieces": lambda mask: np.log(connected_components(graph[mask][:, mask], False)[0]),
        "inner_mass": lambda mask: (mass * mask[sources] * mask[targets]).max(),
        "outer_mass": lambda mask: mass[mask[sources] != mask[targets]].max(),
    }
    for name, compute_cluster_value in reference_functions.items():
        assert_aggregates_match(features, f"{prefix}_{name}", compute_cluster_value)
    mask = PARTITIONS[1].labels == 0
    min_length = lengths[mask[sources] != mask[targets]].min()
    max_sparsity = max(sparsity[mask].mean(), sparsity[~mask].mean())
    assert features[f"{prefix}_gap_mean"][1] == pytest.approx(np.log(min_length) - max_sparsity)


def test_projection_kernels_match_numpy_histograms_and_moments():
    clusters, bin_count = np.arange(len(CLUSTER_MASKS)), shapes._BIN_COUNT
    directions, means = np.random.default_rng(0).normal(size=(2, len(clusters), 3))
    partners = np.where(clusters % 2, BATCH.offsets[BATCH.partition_indices], clusters)
    low, scales = np.full(len(clusters), -6.0), np.full(len(clusters), bin_count / 12)
    counts = shapes._compute_histograms(
        POINTS, BATCH.cluster_rows, directions, low, scales, partners
    )
    moments = shapes._compute_moments(POINTS, *BATCH.cluster_rows, means, directions)
    for cluster, mask in enumerate(CLUSTER_MASKS):
        pair_projections = POINTS[mask | CLUSTER_MASKS[partners[cluster]]] @ directions[cluster]
        expected_counts, _ = np.histogram(pair_projections, bin_count, (-6, 6))
        np.testing.assert_array_equal(counts[cluster], expected_counts)
        offsets = POINTS[mask] - means[cluster]
        squared_radii, projections = (offsets**2).sum(axis=1), offsets @ directions[cluster]
        power_sums = np.sum(squared_radii**2), np.sum(projections**3), np.sum(projections**4)
        assert moments[cluster] == pytest.approx((squared_radii.min(), *power_sums))


def test_candidate_features_are_invariant_to_batch_label_values_and_view_name():
    batched = compute_features(POINTS, LABELINGS)
    for index, labels in enumerate(LABELINGS):
        for name, values in compute_features(POINTS, [20 - labels], view="another").items():
            assert values[0] == pytest.approx(batched[name][index], abs=1e-6), name


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(st.integers(0, 10**6), st.integers(4, 30), st.integers(1, 5), st.sampled_from([2, 5, 1000]))
def test_candidate_features_are_bounded_on_small_tables(seed, row_count, column_count, level_count):
    rng = np.random.default_rng(seed)
    points = rng.integers(level_count, size=(row_count - 1, column_count))
    points = np.vstack([points, np.full(column_count, level_count)])
    labelings = [np.arange(row_count), np.arange(row_count) == 0, rng.permutation(row_count) % 3]
    for name, values in compute_features(points, labelings).items():
        assert np.abs(values).max() < 1e3, name


def test_feature_store_computes_each_partition_once(monkeypatch):
    batch_sizes, context, views = [], RunContext(), create_view_partitions()

    def record_batch(partitions):
        batch_sizes.append(len(partitions))
        return PartitionBatch(partitions)

    monkeypatch.setattr("covey.ranking.features.PartitionBatch", record_batch)
    with ThreadPoolExecutor(2) as executor:
        list(executor.map(compute_candidate_features, views, [context] * 2))
    context.rank([*views[0], *views[1]])
    compute_verdict(views[1][0], context)
    # The verdict measures its partition once more, in the reference view.
    assert batch_sizes == [len(LABELINGS), len(LABELINGS), 1]


def test_feature_store_measures_later_partitions_in_the_same_reference():
    reference_partitions, other_partitions = create_view_partitions()
    expected = compute_candidate_features(reference_partitions, RunContext())
    actual = compute_candidate_features(other_partitions, RunContext())
    np.testing.assert_array_equal(actual["reference_silhouette"], expected["silhouette"])
    assert not np.allclose(actual["silhouette"], expected["silhouette"])


def test_feature_store_releases_workspaces_without_garbage_collection():
    views = create_view_partitions()
    compute_candidate_features([*views[0], *views[1]], RunContext())
    references = [weakref.ref(partitions[0].workspace) for partitions in views]
    del views
    assert [reference() for reference in references] == [None, None]
