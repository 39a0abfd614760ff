import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from covey.orchestrator.online.hashing import compute_column_order, hash_rows, shuffle_rows
from covey.orchestrator.online.parsing import ParsedTable, parse_features
from covey.orchestrator.online.sampling import draw_sample
from covey.plugins import Monitor, Request
from covey.tables import Features


def sample_values(values, **request):
    table = ParsedTable(None, Features.from_numbers(values), np.arange(values.shape[1]), None)
    return draw_sample(table, Request(**request), seed=0)


def sort_canonically(features):
    values = features.take_columns(compute_column_order(features)).values
    return values[shuffle_rows(hash_rows(values), 0, 12)]


@given(
    arrays(float, (20, 4), elements=st.sampled_from([0.0, -0.0, 1.0, 2.5, np.nan])),
    st.permutations(range(20)),
    st.permutations(range(4)),
)
def test_canonical_order_depends_only_on_content(values, rows, columns):
    features = Features.from_numbers(values)
    permuted = features.take_rows(np.array(rows)).take_columns(np.array(columns))
    np.testing.assert_array_equal(sort_canonically(features), sort_canonically(permuted))


def test_draw_sample_excludes_accidental_duplicates():
    values = np.random.default_rng(0).normal(size=(300, 3))
    sample = sample_values(np.vstack([values, values[[0] * 200], values[:50]]))
    np.testing.assert_array_equal(np.sort(sample.features.values, 0), np.sort(values, 0))
    assert sample.duplicate_count == 250


def test_draw_sample_keeps_survey_patterns_and_zero_rows():
    rng = np.random.default_rng(0)
    ratings = np.vstack([rng.integers(1, 6, (400, 8)), np.full((100, 8), 3)]).astype(float)
    spending = np.vstack([rng.gamma(3, size=(400, 3)), np.zeros((200, 3))])
    ages = rng.normal(40, 10, (900, 1)).round()
    assert [sample_values(values).duplicate_count for values in (ratings, spending, ages)] == [
        0,
        0,
        0,
    ]


def test_draw_sample_oversamples_small_cluster():
    values = np.random.default_rng(0).normal(size=(30_000, 10))
    values[:90] += 4
    sample = sample_values(values)
    assert (sample.features.n_rows, sample.covers_all_rows) == (1500, False)
    assert np.sum(sample.features.values.mean(axis=1) > 2) >= 40


def test_draw_sample_is_uniform_for_single_cluster():
    values = np.random.default_rng(0).lognormal(size=(10_000, 3))
    is_in_tail = sample_values(values).features.values > np.quantile(values, 0.99)
    assert is_in_tail.mean() < 0.016


def test_draw_sample_excludes_outliers_and_mostly_empty_rows():
    values = np.random.default_rng(0).normal(size=(200, 4))
    values[0, 0], values[1:9, 1:] = 1e6, np.nan
    assert sample_values(values).features.n_rows == 191


def test_draw_sample_shrinks_under_time_limit():
    values = np.random.default_rng(0).normal(size=(2000, 2))
    assert sample_values(values, monitor=Monitor(0.01)).features.n_rows == 250


def test_draw_sample_indices_locate_sampled_values_in_input():
    values = np.random.default_rng(0).normal(size=(3000, 4))
    values[1000:1100], values[7, 0], values[20:30, 1:] = values[0], 1e6, np.nan
    sample = draw_sample(parse_features(pd.DataFrame(values)), Request(), seed=0)
    assert sample.features.n_rows == 1500
    expected = values[np.ix_(sample.row_indices, sample.column_indices)]
    np.testing.assert_array_equal(sample.features.values, expected)
