"""Cross-validated gain, and the holdout splits that it uses."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from covey.tasks.checks.gain import measure_gain
from covey.tasks.checks.holdout import Holdout
from covey.tasks.checks.metrics import compute_class_metrics
from covey.tasks.checks.vectors import ColumnVector, vectorize_columns
from covey.tasks.mata.spec import Split

ROW_COUNT = 400
TIMES = np.arange(ROW_COUNT)
TEMPORAL_HOLDOUT = Holdout(Split("time", "t"), TIMES)


def compute_gain(y, X, holdout=None, previous_target=None):
    holdout = holdout or Holdout(None, np.arange(len(y)))
    target = ColumnVector.from_series("y", pd.Series(y))
    return measure_gain(target, vectorize_columns(pd.DataFrame(X)), holdout, previous_target, 0)


def has_gain(y, X, holdout=None, previous_target=None):
    return compute_gain(y, X, holdout, previous_target).shows_gain


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_measure_gain_is_rarely_significant_on_noise(rng):
    assert sum(has_gain(rng.normal(size=80), rng.normal(size=(80, 6))) for _ in range(20)) <= 1


def test_measure_gain_returns_explained_fraction_of_error(rng):
    X = rng.normal(size=(1500, 4))
    check = compute_gain(10 * (X[:, 0] + rng.normal(size=1500)), X)
    assert check.shows_gain and check.gain == pytest.approx(0.5, abs=0.05)
    # The mean absolute value of a standard normal variable is 0.8.
    assert (check.error, check.trivial_error) == pytest.approx((8, 8 * 2**0.5), rel=0.06)
    assert (check.auc, check.trivial_guess, list(check.drivers)) == (None, "the mean", [0])


def test_measure_gain_returns_auc_and_lift_of_rarer_class(rng):
    X = rng.normal(size=(3000, 4))
    is_positive = 2 * X[:, 2] + X[:, 0] + rng.logistic(size=3000) > 2
    check = compute_gain(np.where(is_positive, "yes", "no"), X)
    scores = 2 * X[:, 2] + X[:, 0]
    expected_lift = is_positive[np.argsort(-scores)[:300]].mean() / is_positive.mean()
    assert check.auc == pytest.approx(roc_auc_score(is_positive, scores), abs=0.01)
    assert check.lift == pytest.approx(expected_lift, rel=0.05) and check.lift_class == "yes"
    assert check.accuracy > check.trivial_accuracy == pytest.approx(1 - is_positive.mean())
    assert list(check.drivers) == [2, 0]


def test_compute_class_metrics_prorates_tied_scores():
    y, scores = np.eye(2)[[1, 1, 0, 0, 0] * 4], np.full((20, 2), 0.5)
    metrics = compute_class_metrics(y, scores, scores, [10, 10], positive_class=1)
    assert (metrics["auc"], metrics["lift"]) == pytest.approx((0.5, 1))


def test_measure_gain_selects_features_of_wide_table_without_test_targets(rng):
    X = rng.normal(size=(150, 600))
    assert compute_gain(rng.normal(size=150), X).gain < 0.02
    assert next(iter(compute_gain(X[:, 555] ** 2 + rng.normal(0, 0.3, 150), X).drivers)) == 555


def test_measure_gain_detects_weak_signal_among_noise_columns(rng):
    X = rng.normal(size=(2000, 30))
    assert has_gain(rng.random(2000) < 0.1 + 0.2 * (X[:, 0] > 0), X)


def test_measure_gain_detects_feature_interaction(rng):
    X = rng.normal(size=(800, 3))
    assert has_gain(np.where(X[:, 0] * X[:, 1] > 0, "a", "b"), X)


def test_measure_gain_rejects_memorization_under_entity_split(rng):
    entity_ids = np.repeat(np.arange(40), 10)
    X, y = rng.normal(size=(40, 3))[entity_ids], rng.normal(size=40)[entity_ids]
    assert has_gain(y, X)
    assert not has_gain(y, X, Holdout(Split("entity", "entity_id"), entity_ids))


def test_measure_gain_rejects_forecast_of_random_walk(rng):
    walk = rng.normal(size=ROW_COUNT + 1).cumsum()
    assert not has_gain(walk[1:], {"last": walk[:-1]}, TEMPORAL_HOLDOUT, previous_target=walk[:-1])


def test_measure_gain_distinguishes_trend_from_random_drift(rng):
    walks = rng.normal(size=(20, ROW_COUNT)).cumsum(axis=1)
    assert sum(has_gain(walk, {"t": TIMES}, TEMPORAL_HOLDOUT) for walk in walks) <= 4
    assert has_gain(TIMES / 80 + rng.normal(0, 0.5, ROW_COUNT), {"t": TIMES}, TEMPORAL_HOLDOUT)


def test_temporal_folds_leave_gap_between_train_and_test(rng):
    times = rng.integers(0, 50, ROW_COUNT)
    folds = Holdout(Split("time", "t"), times, gap=2).make_folds(0)
    assert len(folds) == 4
    assert all(times[train].max() + 2 < times[test].min() for train, test in folds)
