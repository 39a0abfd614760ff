import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.tree import DecisionTreeClassifier

from covey.geometry.columns import DIP_SIGNIFICANCE_THRESHOLD, get_column_statistics
from covey.orchestrator.offline.generators import generate_table, generate_tables
from covey.orchestrator.offline.generators.augmentation import generate_null_table, subsample_table
from covey.plugins import Features


@given(st.integers(0, 10**4), st.integers(0, 99))
def test_generate_table_is_valid_and_deterministic(index, seed):
    table = generate_table(index, seed)
    values, levels = table.features.values, table.features.levels
    assert values.shape == (len(table.true_labels), len(levels)) and not np.isinf(values).any()
    for codes, level_count in zip(values.T[levels > 0], levels[levels > 0], strict=True):
        assert set(codes[~np.isnan(codes)]) <= set(range(level_count))
    is_unclustered = len(set(table.true_labels) - {-1}) == 1
    assert table.family == "tiny" or is_unclustered == (table.family == "structureless")
    pd.testing.assert_frame_equal(table.to_frame(), generate_table(index, seed).to_frame())
    assert not table.to_frame().equals(generate_table(index, seed + 1).to_frame())


def test_generated_labels_are_predictable_in_every_family():
    scores = []
    for table in generate_tables(80):
        if table.family != "structureless":
            labels, classifier = table.true_labels, DecisionTreeClassifier(random_state=0)
            folds = PredefinedSplit(np.arange(len(labels)) % 2)
            predictions = cross_val_predict(classifier, table.features.values, labels, cv=folds)
            scores.append((table.family, adjusted_rand_score(labels, predictions)))
    family_ari = pd.DataFrame(scores, columns=["family", "ari"]).groupby("family")["ari"].mean()
    assert len(family_ari) >= 5 and family_ari.min() > 0.2, family_ari


@given(st.integers(0, 10**6))
def test_subsample_table_keeps_rows_aligned_with_labels(seed):
    true_labels = np.arange(300) % 5
    values = np.arange(300)[:, None] + np.arange(6) / 10
    features, labels = subsample_table(Features.from_numbers(values), true_labels, seed)
    rows, columns = features.values[:, 0].astype(int), [int(name) for name in features.names]
    np.testing.assert_array_equal(features.values, values[np.ix_(rows, columns)])
    np.testing.assert_array_equal(labels, true_labels[rows])
    assert len(set(rows)) == len(rows) and len(set(labels)) > 1


def test_null_table_preserves_correlation_and_skewness_but_removes_dips():
    points, true_labels = make_blobs(600, centers=[[0, 0], [12, 12]], random_state=0)
    values = np.column_stack([points, np.random.default_rng(0).exponential(size=600)])
    features = Features.from_numbers(values)
    null_table, labels = generate_null_table(features, 0)
    assert get_column_statistics(features).dip_depths.max() > DIP_SIGNIFICANCE_THRESHOLD
    assert get_column_statistics(null_table).dip_depths.max() < DIP_SIGNIFICANCE_THRESHOLD
    expected_correlations = stats.spearmanr(values).statistic
    correlations = stats.spearmanr(null_table.values).statistic
    assert correlations == pytest.approx(expected_correlations, abs=0.15)
    assert stats.skew(null_table.values[:, 2]) > 1
    assert labels.shape == true_labels.shape and not labels.any()
