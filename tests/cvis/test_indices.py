"""Compare the validity indices with reference values, scikit-learn and brute force."""

import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from scipy.stats import pearsonr
from sklearn import metrics

import covey
from covey.plugins import Workspace

SEEDS = st.integers(0, 10_000)


def generate_clusters(seed, is_rounded=False):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(36) % rng.integers(2, 5))
    X = rng.normal(size=(36, rng.integers(2, 5))) + labels[:, None]
    return (X.round() if is_rounded else X), labels


def test_indices_match_reference_values(shared_directory):
    cases = json.loads((shared_directory / "cvi" / "cases.json").read_text())
    assert len({name for case in cases for name in case["expected"]}) == 17
    for case in cases:
        values = covey.score(case["X"], case["labels"], list(case["expected"]))
        assert values == pytest.approx(case["expected"], rel=1e-6, abs=1e-12), case["name"]


@given(SEEDS)
def test_indices_match_sklearn(seed):
    X, labels = generate_clusters(seed)
    for name in ("silhouette", "calinski_harabasz", "davies_bouldin"):
        expected = getattr(metrics, f"{name}_score")(X, labels)
        assert covey.score(X, labels, name)[name] == pytest.approx(expected)


@given(SEEDS, st.booleans())
def test_pair_indices_match_brute_force(seed, is_rounded):
    X, labels = generate_clusters(seed, is_rounded)
    distances, is_between = pdist(X), pdist(labels[:, None]) > 0
    within, between, sorted_distances = (
        distances[~is_between],
        distances[is_between],
        np.sort(distances),
    )
    concordant, discordant = (within[:, None] < between).sum(), (within[:, None] > between).sum()
    combination_count = math.comb(len(distances), 2)
    min_sum, max_sum = sorted_distances[: len(within)].sum(), sorted_distances[-len(within) :].sum()
    expected = {
        "gamma": (concordant - discordant) / (concordant + discordant),
        "g_plus": discordant / combination_count,
        "tau": (concordant - discordant)
        / math.sqrt(len(within) * len(between) * combination_count),
        "dunn": between.min() / within.max(),
        "c_index": (within.sum() - min_sum) / (max_sum - min_sum),
        "mcclain_rao": within.mean() / between.mean(),
        "point_biserial": pearsonr(distances, is_between.astype(float))[0],
    }
    assert covey.score(X, labels, list(expected)) == pytest.approx(expected)


@given(SEEDS, st.sampled_from([0.0, 1e12]))
def test_sorted_pairs_is_exact_when_quantized_distances_collide(seed, outlier):
    X = generate_clusters(seed)[0].round(1)
    X[0] += outlier
    workspace = Workspace(X)
    rows, lengths, _ = workspace.sorted_pairs
    assert np.array_equal(lengths, np.sort(pdist(X)))
    assert np.array_equal(lengths, workspace.distances[rows >> 16, rows & 0xFFFF])
    assert len(set(rows)) == len(rows)


@given(SEEDS, st.booleans())
def test_indices_are_invariant_to_row_order_and_label_names(seed, is_rounded):
    X, labels = generate_clusters(seed, is_rounded)
    order = np.random.default_rng(seed).permutation(len(X))
    string_labels = np.array(list("zyxw"))[labels[order]]
    assert covey.score(X[order], string_labels) == pytest.approx(
        covey.score(X, labels), nan_ok=True
    )


def test_density_indices_prefer_true_labels_to_shuffled_labels():
    X, labels = generate_clusters(0)
    X += 6 * labels[:, None]
    true_scores, shuffled_scores = covey.score(X, labels), covey.score(X, np.roll(labels, 1))
    assert true_scores["dbcv"] > 0.5 > 0 > shuffled_scores["dbcv"]
    assert true_scores["cdbw"] > shuffled_scores["cdbw"]
    assert true_scores["s_dbw"] < shuffled_scores["s_dbw"]


def get_defined_indices(X, labels):
    return {name for name, value in covey.score(X, labels).items() if not math.isnan(value)}


@pytest.mark.filterwarnings("error")
def test_indices_are_nan_where_undefined():
    X = generate_clusters(1)[0]
    assert get_defined_indices(X, np.zeros(36)) == {"ball_hall"}
    assert get_defined_indices(X, np.arange(36)).isdisjoint(
        {"dunn", "gamma", "calinski_harabasz", "dbcv"}
    )
    assert get_defined_indices(np.full((36, 2), 0.1), np.arange(36) % 3) == {"ball_hall"}
    two_points = np.repeat([[0.1], [0.7]], 18, axis=0)
    assert "calinski_harabasz" not in get_defined_indices(two_points, np.arange(36) // 18)


@pytest.mark.filterwarnings("error")
def test_indices_are_defined_on_wide_table_with_singleton_and_duplicates():
    rng = np.random.default_rng(0)
    labels = np.append(np.arange(40) % 2, 2)
    X = rng.normal(size=(41, 400)) * 1e-3 + labels[:, None]
    X[:, 0], X[2] = 0.1, X[0]
    assert len(get_defined_indices(X, labels)) == 17
