import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import pdist
from sklearn.metrics import silhouette_score

from covey.plugins import Features
from covey.registry import default_registry

VIEWS = default_registry().views
LABELS = np.arange(300) % 2
NOISE = np.random.default_rng(0).normal(size=(300, 23))
CLUSTERED_VALUES = NOISE[:, :3] + 4 * LABELS[:, None]


def apply_view(name, values, new_values=None):
    """Fit the view ``name`` to ``values``, then transform ``new_values`` or else ``values``."""
    state = VIEWS[name].fit(Features.from_numbers(values))
    features = Features.from_numbers(values if new_values is None else new_values)
    return VIEWS[name].transform(state, features)


@pytest.mark.parametrize(
    ("name", "scale_columns"),
    [
        ("standard", stats.zscore),
        ("min_max", lambda values: values / np.ptp(values, axis=0)),
        ("raw", lambda values: values),
        ("ranks", lambda values: stats.rankdata(values, axis=0)),
    ],
)
def test_scaled_view_distances_match_reference_scaling(name, scale_columns):
    values = CLUSTERED_VALUES * [1, 3, 9]
    assert np.corrcoef(pdist(apply_view(name, values)), pdist(scale_columns(values)))[0, 1] > 0.999


def test_log_view_removes_skew_and_accepts_values_below_training_range():
    values = np.exp(2 * NOISE[:, :2])
    assert np.corrcoef(apply_view("log", values)[:, 0], NOISE[:, 0])[0, 1] > 0.99
    assert np.isfinite(apply_view("log", values, new_values=np.array([[0, -50.0]]))).all()


def test_inapplicable_view_fit_returns_none():
    assert VIEWS["log"].fit(Features.from_numbers(NOISE)) is None
    assert VIEWS["raw"].fit(Features.from_numbers(CLUSTERED_VALUES * [1, 1, 1e4])) is None


@pytest.mark.parametrize("name", ["relevant", "components"])
def test_reduced_view_separates_clusters_despite_noise_columns(name):
    values = np.hstack([CLUSTERED_VALUES, NOISE[:, 3:]])
    baseline = silhouette_score(apply_view("standard", values), LABELS)
    assert silhouette_score(apply_view(name, values), LABELS) > 1.5 * baseline


def test_standard_view_imputes_from_other_columns():
    incomplete_values = CLUSTERED_VALUES.copy()
    incomplete_values[:, 0] = np.nan
    imputed = apply_view("standard", CLUSTERED_VALUES, new_values=incomplete_values)[:, 0]
    assert np.mean((imputed > 0) == LABELS) > 0.97


def test_standard_view_makes_categories_equidistant():
    codes = np.arange(300) % 3
    features = Features(np.column_stack([codes, codes]) * 1.0, ("a", "b"), np.array([3, 3]))
    view = VIEWS["standard"]
    distances = pdist(view.transform(view.fit(features), features)[:3])
    assert distances[0] > 0 and distances == pytest.approx(distances[0])


@given(st.lists(st.floats(1e-3, 1e6), min_size=3, max_size=3), st.floats(-1e4, 1e4))
def test_views_are_invariant_to_column_scale_and_offset(scales, offset):
    for name in ("standard", "min_max", "ranks", "relevant"):
        actual = apply_view(name, (CLUSTERED_VALUES + offset) * scales)
        np.testing.assert_allclose(actual, apply_view(name, CLUSTERED_VALUES), atol=1e-6)


@given(st.integers(0, 10**6), st.integers(2, 40), st.integers(1, 6), st.sampled_from([0, 0.3, 0.9]))
def test_views_return_finite_points_or_decline(seed, row_count, column_count, missing_fraction):
    rng, shape = np.random.default_rng(seed), (row_count, column_count)
    levels = rng.choice([0, 0, 3], column_count)
    numbers = np.exp(rng.normal(0, 3, shape)).round()
    values = np.where(levels, rng.integers(3, size=shape), numbers)
    values[rng.random(shape) < missing_fraction] = np.nan
    features = Features(values, tuple("abcdef"[:column_count]), levels)
    for view in VIEWS.values():
        if (state := view.fit(features)) is not None:
            assert np.isfinite(view.transform(state, features)).all(), view.name
