import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from covey import AutoCluster
from covey.orchestrator.offline.generators import generate_table


def generate_blobs(centres, sizes, seed=0):
    labels = np.repeat(np.arange(len(centres)), sizes)
    noise = np.random.default_rng(seed).normal(size=(len(labels), np.shape(centres)[1]))
    return np.asarray(centres)[labels] + noise, labels


def test_fit_finds_hundreds_of_clusters():
    X, labels = generate_blobs(np.random.default_rng(1).uniform(0, 50, (220, 12)), 25)
    model = AutoCluster().fit(X)
    assert (model.n_clusters_, model.verdict_) == (220, "clear")
    assert adjusted_rand_score(labels, model.labels_) > 0.99


def test_fit_respects_k_in_graph_stage():
    X, _ = generate_blobs(np.random.default_rng(1).uniform(0, 50, (12, 6)), 150)
    assert AutoCluster(k=5, preset="fast").fit(X).n_clusters_ == 5


@pytest.mark.parametrize("common_centres", [[[0, 0, 0]], [[0, 0, 0], [9, 9, 0]]])
def test_fit_adds_rare_cluster_that_sample_misses(common_centres):
    sizes = [60_000 // len(common_centres)] * len(common_centres) + [14]
    X, labels = generate_blobs([*common_centres, [-25, 0, 30]], sizes)
    model = AutoCluster(preset="fast").fit(X)
    assert (model.n_clusters_, model.verdict_) == (len(sizes), "clear")
    assert np.flatnonzero(model.labels_ == len(sizes) - 1).tolist() == list(range(60_000, 60_014))
    assert adjusted_rand_score(labels, model.labels_) > 0.999
    assert not model.outliers_[-14:].any() and model.stability_[-1] > 0.6


@pytest.mark.parametrize("seed", [0, 1])
def test_graph_stage_keeps_rare_cluster_near_large_one(seed):
    X, labels = generate_blobs([[0, 0, 0, 0], [9, 9, 9, 9], [4, -4, 4, -4]], [7000, 5000, 60], seed)
    model = AutoCluster().fit(X)
    assert model.n_clusters_ == 3
    assert np.mean(model.labels_[labels == 2] == 2) > 0.9


def test_fit_keeps_entry_errors_out_of_rare_clusters():
    X, _ = generate_blobs([[50, 50, 50], [62, 62, 50]], 3000)
    X[:15, 0] *= 100
    X[15:30, 2] = 7777
    model = AutoCluster(preset="fast").fit(X)
    assert model.n_clusters_ == 2 and model.outliers_[:15].all()


def test_fit_finds_no_structure_in_large_skewed_table():
    X = np.random.default_rng(0).lognormal(size=(6000, 5))
    assert AutoCluster(preset="fast").fit(X).verdict_ == "none"


@pytest.mark.parametrize("sizes", [(10, 10), (600, 12)])
def test_verdict_is_clear_for_distant_clusters_of_any_size(sizes):
    X, labels = generate_blobs([[0, 0, 0], [60, 60, 60]], sizes, seed=3)
    model = AutoCluster().fit(X)
    assert (model.verdict_, adjusted_rand_score(labels, model.labels_)) == ("clear", 1)


def test_verdict_is_not_clear_while_cluster_holds_several():
    X, _ = generate_blobs([[0, 0], [12, 0], [0, 12], [70, 70], [82, 70], [70, 82]], 60)
    assert AutoCluster(k=2).fit(X).verdict_ == "weak"


@pytest.mark.parametrize("level_count", [12, 24])
def test_fit_finds_categories_in_exact_agreement(level_count):
    labels = np.arange(720) % level_count
    table = pd.DataFrame({name: [f"{name} {chr(97 + i)}" for i in labels] for name in "pqr"})
    model = AutoCluster().fit(table)
    assert (model.verdict_, adjusted_rand_score(labels, model.labels_)) == ("clear", 1)


def test_fit_finds_no_structure_in_independent_categories():
    codes = np.random.default_rng(0).integers(24, size=(3, 720))
    table = pd.DataFrame(
        {name: [chr(97 + i) for i in row] for name, row in zip("pqr", codes, strict=True)}
    )
    assert AutoCluster().fit(table).verdict_ == "none"


def test_fit_keeps_chains_of_dense_cores_whole():
    table = generate_table(1, seed=9, family_name="chains")
    labels = AutoCluster().fit(table.features.values).labels_
    assert adjusted_rand_score(table.true_labels, labels) > 0.9


def test_levels_include_both_levels_of_hierarchy():
    coarse = np.repeat(60 * np.eye(3, 5), 4, axis=0)
    X, labels = generate_blobs(coarse + np.tile(10 * np.eye(4, 5, 1), (3, 1)), 35)
    model = AutoCluster().fit(X)
    counts = [len(set(level)) for level in model.levels_]
    assert counts == sorted(counts) and model.n_clusters_ in counts
    for expected in (labels // 4, labels):
        assert max(adjusted_rand_score(expected, level) for level in model.levels_) > 0.99


def test_levels_omit_cuts_through_separated_clusters():
    model = AutoCluster().fit(generate_blobs(14 * np.eye(3), 100)[0])
    assert max(len(set(level)) for level in model.levels_) == 3


def test_stability_is_high_for_separated_clusters_and_low_for_arbitrary_cuts():
    assert AutoCluster().fit(generate_blobs(14 * np.eye(3), 100)[0]).stability_.min() > 0.95
    cut = AutoCluster(k=6, algorithms="kmeans").fit(generate_blobs([[0] * 8], 300)[0])
    assert cut.stability_.mean() < 0.7
