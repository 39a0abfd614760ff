import numpy as np
from sklearn.impute import KNNImputer
from sklearn.preprocessing import minmax_scale

from covey.plugins import Features
from covey.views.thesis import VIEW


def test_thesis_view_drops_columns_then_scales_then_imputes():
    values = np.random.default_rng(0).normal(size=(20, 5))
    values[:, 1] = 7.0
    values[:6, 2] = np.nan
    values[:5, 3] = np.nan
    features = Features.from_numbers(values)
    expected = KNNImputer(n_neighbors=3).fit_transform(minmax_scale(values[:, [0, 3, 4]]))
    state = VIEW.fit(features)
    np.testing.assert_allclose(VIEW.transform(state, features), expected, atol=1e-12)
    np.testing.assert_allclose(VIEW.transform(state, features.take_rows(slice(1))), expected[:1])


def test_thesis_view_declines_table_without_usable_columns():
    assert VIEW.fit(Features.from_numbers(np.array([[1.0, np.nan]] * 4))) is None


def test_thesis_view_imputes_row_with_all_values_missing():
    state = VIEW.fit(Features.from_numbers(np.arange(6000.0).reshape(-1, 2)))
    imputed = VIEW.transform(state, Features.from_numbers(np.full((1, 2), np.nan)))
    np.testing.assert_allclose(imputed, 0.5, atol=0.01)
