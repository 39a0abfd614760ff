"""Test the column statistics on a table with known column types."""

from itertools import compress

import numpy as np
import pytest
from scipy import stats

from covey.geometry.columns import (
    DIP_SIGNIFICANCE_THRESHOLD,
    get_column_statistics,
    standardize_columns,
)
from covey.plugins import Features

ROW_COUNT = 600


@pytest.fixture(scope="module")
def select_columns():
    """Return a function that maps a predicate on the statistics to the matching column names."""
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=ROW_COUNT)
    bimodal = 7 * labels + rng.normal(size=ROW_COUNT)
    columns = {
        "bimodal": bimodal,
        "duplicate": 100 * bimodal + rng.normal(size=ROW_COUNT),
        "shifted": np.where(
            rng.random(ROW_COUNT) < 0.2, np.nan, 2 * labels + rng.normal(size=ROW_COUNT)
        ),
        "noise": rng.normal(size=ROW_COUNT),
        "skewed": rng.exponential(size=ROW_COUNT),
        "rounded": rng.normal(0, 4, ROW_COUNT).round(),
        "constant": np.ones(ROW_COUNT),
        "empty": np.full(ROW_COUNT, np.nan),
        "category": np.where(rng.random(ROW_COUNT) < 0.9, labels, 2),
        "independent": rng.integers(2, size=ROW_COUNT),
    }
    category_counts = np.array([0] * 8 + [3, 2])
    statistics = get_column_statistics(
        Features(np.column_stack(list(columns.values())), tuple(columns), category_counts)
    )
    return lambda predicate: set(compress(columns, predicate(statistics)))


def test_is_associated_selects_columns_that_depend_on_clusters(select_columns):
    selected = select_columns(lambda statistics: statistics.is_associated)
    assert selected == {"bimodal", "duplicate", "shifted", "category"}


def test_dip_depths_exceed_threshold_only_for_bimodal_columns(select_columns):
    selected = select_columns(lambda statistics: statistics.dip_depths > DIP_SIGNIFICANCE_THRESHOLD)
    assert selected == {"bimodal", "duplicate"}


def test_duplicate_counts_detect_correlated_columns(select_columns):
    selected = select_columns(lambda statistics: statistics.duplicate_counts > 1.9)
    assert selected == {"bimodal", "duplicate"}


def test_is_usable_excludes_constant_and_independent_discrete_columns(select_columns):
    selected = select_columns(lambda statistics: ~statistics.is_usable)
    assert selected == {"constant", "empty", "independent"}


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_standardize_columns_ignores_missing_values_at_any_magnitude(scale):
    values = np.array([[1, 5], [2, np.nan], [4, 7], [np.nan, 12]])
    z_scores, means, scales = standardize_columns(values * scale)
    np.testing.assert_allclose(z_scores, np.nan_to_num(stats.zscore(values, nan_policy="omit")))
    np.testing.assert_allclose(means, np.nanmean(values, axis=0) * scale)
    np.testing.assert_allclose(scales, np.nanstd(values, axis=0) * scale)
