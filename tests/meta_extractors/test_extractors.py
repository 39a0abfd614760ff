from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from scipy.spatial.distance import pdist
from sklearn.datasets import load_wine

import covey
from covey.meta_extractors import ud2v
from covey.meta_extractors.set_network import (
    TYPICAL_ITEM_COUNT,
    TYPICAL_PAIR_COUNT,
    initialize_weights,
)
from covey.nn.layers import apply_mlp
from covey.orchestrator.online.context import RunContext
from covey.orchestrator.online.extraction import extract_meta_features
from covey.plugins import Bundle, Example, Features, Sample, Workspace
from covey.registry import default_registry

EXTRACTOR_NAMES = list(default_registry().meta_extractors)


def compute_reference_ud2v(X, weights, pooling):
    """Evaluate UD2V on every pair of values, without a grid."""
    is_average, items = pooling == "average", []
    for column in X.T:
        pairs = np.array(list(permutations(column, 2)))
        pair_sum = apply_mlp(weights, "f", pairs).sum(axis=0)
        items.append(pair_sum / (len(pairs) if is_average else TYPICAL_PAIR_COUNT))
    item_sum = apply_mlp(weights, "g", np.array(items)).sum(axis=0)
    return apply_mlp(weights, "h", item_sum / (len(items) if is_average else TYPICAL_ITEM_COUNT))


def generate_mixed_table(row_count=60):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(row_count, 3)) + 4 * (np.arange(row_count) % 2)[:, None])
    table = table.add_prefix("x").assign(kind=rng.choice(["a", "b", "c"], row_count))
    table.loc[:3, "x0"] = np.nan
    return table.assign(y=rng.choice(["yes", "no"], row_count))


@pytest.mark.parametrize("pooling", ["average", "cumulative"])
@given(
    arrays(np.int64, st.tuples(st.integers(2, 12), st.integers(1, 3)), elements=st.integers(0, 24))
)
def test_ud2v_matches_reference_on_grid_points(pooling, points):
    X, weights = points / (ud2v.GRID_SIZE - 1), initialize_weights({}, np.random.default_rng(1))
    bundle = Bundle({"pooling": pooling}, weights)
    actual = ud2v.embed_description(ud2v.compute_histograms(X), bundle)
    assert actual == pytest.approx(compute_reference_ud2v(X, weights, pooling), rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("row_count", [3, 80])
def test_ud2v_approximates_reference_between_grid_points(row_count):
    weights = RunContext().stored("extractor.ud2v")
    tables = [np.random.default_rng(0).random((row_count, 4)) ** power for power in (1, 6)]
    actual = np.array([ud2v.embed_description(ud2v.compute_histograms(X), weights) for X in tables])
    expected = np.array([compute_reference_ud2v(X, weights.arrays, "average") for X in tables])
    assert np.abs(actual - expected).max() < 0.03 * np.abs(expected[0] - expected[1]).max()


@pytest.mark.parametrize("name", EXTRACTOR_NAMES)
def test_meta_features_are_invariant_to_row_and_column_order(name):
    table = generate_mixed_table(1100 if name in ("ud2v", "distance") else 60)
    values = covey.meta_features(table, name, target="y")
    shuffled = table.sample(frac=1, random_state=0).iloc[:, ::-1]
    assert values.equals(covey.meta_features(shuffled, name, target="y"))
    assert not values.equals(covey.meta_features(table[:40], name, target="y"))


@pytest.mark.parametrize("name", EXTRACTOR_NAMES)
@settings(max_examples=6)
@given(
    arrays(
        np.float64,
        st.tuples(st.integers(4, 10), st.integers(1, 3)),
        elements=st.sampled_from([0.0, 1.0, -2.5, 1e12, np.nan]),
    )
)
def test_meta_features_are_finite_on_degenerate_tables(name, X):
    X[:, 0] = np.arange(len(X)) % 2
    target = np.arange(len(X)) % 3
    values = extract_meta_features(Features.from_numbers(X), RunContext(), name, target)
    assert np.isfinite(list(values.values())).all()


def test_distance_extractor_matches_scipy():
    X = np.random.default_rng(0).random((50, 3))
    distances = pdist((X - X.min(axis=0)) / np.ptp(X, axis=0))
    scaled = (distances - distances.min()) / np.ptp(distances)
    expected = [scaled.mean(), scaled.var(), scaled.std()]
    expected += [stats.skew(scaled), stats.kurtosis(scaled)]
    expected += [*np.histogram(scaled, 10)[0] / len(scaled)]
    expected += [*np.histogram(np.abs(stats.zscore(scaled)), [0, 1, 2, 3, np.inf])[0] / len(scaled)]
    assert covey.meta_features(X, "distance").tolist() == pytest.approx(expected)


def test_ferrari_extractor_matches_manual_calculation():
    x = np.r_[np.linspace(0, 1.5, 31), 50.5]
    table = pd.DataFrame({"x": x, "y": -2 * x, "two": list("ab") * 16, "four": list("abcd") * 8})
    # Goodman and Kruskal's tau is 1 from "four" to "two", and 1/3 from "two" to "four".
    expected = [5, 2, 0.5, 1 / 32, 1.5, (1 + 1 / 3) / 2, 1, 0, stats.kurtosis(x)]
    assert covey.meta_features(table, "ferrari").tolist() == pytest.approx(expected, abs=1e-9)


def test_meta_features_reject_missing_target_and_unknown_variant():
    with pytest.raises(covey.InputError, match="needs a target"):
        covey.meta_features(generate_mixed_table(), "dataset2vec")
    with pytest.raises(covey.InputError, match="untrained"):
        covey.meta_features(generate_mixed_table(), "ud2v:absent")


@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        ("ud2v", {"margin": 3.0}),
        ("ud2v", {"margin": 3.0, "pooling": "cumulative", "g_width": 32, "g_depth": 2}),
        ("ud2v", {"loss": "cross-entropy"}),
        ("ud2v", {"loss": "same-source"}),
        ("marco_ge", {"width": 8, "depth": 2}),
    ],
)
def test_extractor_training_separates_dissimilar_tables(name, overrides):
    pytest.importorskip("torch")
    extractor, context = default_registry().meta_extractors[name], RunContext()
    rng, examples = np.random.default_rng(0), []
    for index in range(8):
        X = rng.random((400, 3)) ** (1 + 3 * (index % 2))
        description = extractor.describe(Sample(Workspace(X), len(X)), context)
        examples.append(Example(description, np.eye(2)[index % 2], np.zeros(len(X), int), ""))

    def compute_centroid_distance(epochs):
        weights = extractor.fit(examples, overrides | {"epochs": epochs}, context)
        points = np.array([extractor.embed(example.description, weights) for example in examples])
        return np.linalg.norm(points[::2].mean(axis=0) - points[1::2].mean(axis=0))

    assert compute_centroid_distance(60) > 2 * compute_centroid_distance(0)


def test_autoclust_reduces_bandwidth_unless_stored_values_are_of_version_1():
    features = Features.from_numbers(load_wine().data)
    assert all(extract_meta_features(features, RunContext(), "autoclust").values())
    context = RunContext(knowledge={"meta_features.autoclust": Bundle({"tables": []})})
    assert not any(extract_meta_features(features, context, "autoclust").values())


def test_literal_ud2v_sums_over_the_pairs_of_the_unsampled_table():
    X = np.random.default_rng(0).integers(25, size=(12, 3)) / 24
    weights = initialize_weights({"literal": True}, np.random.default_rng(0))
    description = ud2v.describe_sample(Sample(Workspace(X), 1000), RunContext())
    actual = ud2v.embed_description(description, Bundle({"pooling": "sum"}, weights))
    pair_means = [apply_mlp(weights, "f", np.array([*permutations(x, 2)])).mean(0) for x in X.T]
    items = apply_mlp(weights, "g", np.array(pair_means) * 1000 * 999)
    assert actual.any()
    assert actual == pytest.approx(apply_mlp(weights, "h", items.sum(axis=0)))


@pytest.mark.parametrize("variant", ["literal-0.1", "literal-cross-entropy"])
def test_literal_ud2v_training_stays_finite_on_large_tables(variant):
    pytest.importorskip("torch")
    rng, context, extractor = np.random.default_rng(0), RunContext(), ud2v.EXTRACTOR
    samples = [Sample(Workspace(rng.random((20, 5))), 10 ** (2 + i % 3)) for i in range(8)]
    examples = [
        Example(extractor.describe(sample, context), rng.random(2), np.zeros(20, int), "")
        for sample in samples
    ]
    weights = extractor.fit(examples, extractor.variants[variant], context)
    embeddings = np.array([extractor.embed(example.description, weights) for example in examples])
    assert np.isfinite(embeddings).all()
    assert len(np.unique(embeddings, axis=0)) == 8
