"""Tests of the selection metrics and their statistics."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import friedmanchisquare, spearmanr

from covey.evaluation.comparisons import statistics
from covey.evaluation.comparisons.metrics import (
    compute_correlation_p,
    compute_rank_correlation,
    compute_reciprocal_mean_rank,
    compute_selection_metrics,
)
from covey.evaluation.comparisons.statistics import estimate_gain, estimate_mean
from covey.orchestrator.online.scaling import preprocess_meta_features
from covey.plugins import Known
from covey.report.comparison_ranks import find_rank_cliques


@given(arrays(np.float64, (2, 4), elements=st.sampled_from([0.0, 0.2, 0.5, 1.0])))
def test_rank_correlation_matches_scipy_spearmanr(rows):
    assume(np.ptp(rows, axis=1).all())
    expected = spearmanr(*rows).statistic
    assert compute_rank_correlation(rows[:1], rows[1:])[0] == pytest.approx(expected)


def test_selection_metrics_match_manual_calculation():
    scores, ari = -np.array([[1.5, 2.0, 2.5]] * 2), np.array([[0.2, 0.6, 0.1], [0.4, 0.0, 0.4]])
    metrics = compute_selection_metrics(scores, ari, Known(ari, ari))
    assert (metrics["top1"].tolist(), metrics["top2"].tolist()) == ([0, 1], [1, 1])
    assert metrics["regret"] == pytest.approx([0.4, 0])
    assert compute_reciprocal_mean_rank(scores, metrics["best"]) == pytest.approx([1 / 2, 1 / 1.5])


def test_statistics_weight_groups_equally():
    values, baseline = pd.Series([1.0] * 19 + [0.0]), pd.Series([0.0] * 20)
    singleton_groups, two_groups = pd.Series(range(20)), pd.Series([0] * 19 + [1])
    assert estimate_mean("v", values, two_groups) == {"v": 0.5, "v_low": 0.0, "v_high": 1.0}
    assert estimate_gain(values, baseline, singleton_groups)["p"] < 0.01
    assert estimate_gain(values, baseline, two_groups)["p"] > 0.01


def test_estimate_mean_of_one_group_has_zero_width_interval():
    estimate = estimate_mean("v", pd.Series([0.0, 1.0]), pd.Series([0, 0]))
    assert estimate == {"v": 0.5, "v_low": 0.5, "v_high": 0.5}


def test_correlation_p_matches_scipy_spearmanr():
    expected = spearmanr([1, 2, 3, 4], [2, 1, 3, 4])
    assert compute_correlation_p(np.array([expected.statistic]), 4) == pytest.approx(
        expected.pvalue
    )


def test_holm_adjustment_matches_manual_calculation():
    adjusted = statistics.adjust_by_holm(np.array([0.04, 0.01, 0.03, 0.6, 0.7]))
    assert adjusted == pytest.approx([0.12, 0.05, 0.12, 1, 1])


def test_all_pairs_find_the_only_real_difference_among_many_components():
    scores = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 35)))
    scores[7] += 2
    pairs = statistics.compare_all_pairs(scores)
    assert (pairs["p"] < 0.05).sum() > 34
    assert pairs.loc[pairs["p_holm"] < 0.05, "first"].tolist() == [7] * 34
    pair = pairs.iloc[-1]
    expected = estimate_gain(scores[pair["first"]], scores[pair["second"]], pd.Series(range(80)))
    assert pair[list(expected)].to_dict() == pytest.approx(expected)


def test_friedman_test_matches_scipy_and_tabulated_critical_value():
    scores = np.random.default_rng(0).integers(5, size=(14, 4)) + np.arange(4)
    result = statistics.run_friedman_test(pd.DataFrame(scores))
    assert result[:2] == pytest.approx(tuple(friedmanchisquare(*scores.T)))
    assert result.critical_difference == pytest.approx(2.569 * np.sqrt(4 * 5 / (6 * 14)), abs=1e-3)
    assert next(iter(result.mean_ranks)) == 3
    assert statistics.run_friedman_test(pd.DataFrame(np.ones((5, 3)))).p == 1


def test_rank_cliques_are_maximal():
    assert find_rank_cliques([1.0, 1.5, 1.9, 2.6, 4.0], 1.0) == [(0, 2), (2, 3)]


def test_preprocessing_uses_only_known_tables():
    known = np.array([[1, np.nan], [np.inf, np.nan], [10, np.nan], [1000, np.nan]])
    queries = np.array([[np.nan, 5], [1e9, np.nan]])
    assert preprocess_meta_features(known, queries, False)[1].tolist() == [[10, 5], [1e9, 0]]
    scaled_known, scaled_queries = preprocess_meta_features(known, queries, True)
    assert scaled_queries[:, 0].tolist() == scaled_known[[2, 3], 0].tolist()
    assert np.array_equal(scaled_known, preprocess_meta_features(known, queries[:1], True)[0])
