import numpy as np
import pytest

from covey.nn.forest import compute_forest_scores, convert_booster_to_arrays

lightgbm = pytest.importorskip("lightgbm")

X = np.random.default_rng(0).normal(size=(400, 4)).round(1)
TARGETS = {
    "regression": X[:, 0] * X[:, 3],
    "binary": X[:, 1] > X[:, 2],
    "multiclass": X[:, :3].argmax(axis=1),
}


def train_booster(objective, target):
    class_count = 3 if objective == "multiclass" else 1
    params = {"objective": objective, "num_class": class_count, "num_threads": 1, "verbose": -1}
    return lightgbm.train(params, lightgbm.Dataset(X, target), num_boost_round=15)


@pytest.mark.parametrize("objective", TARGETS)
def test_forest_scores_match_lightgbm(objective):
    booster = train_booster(objective, TARGETS[objective])
    arrays = convert_booster_to_arrays(booster, "trees.")
    thresholds = arrays["trees.value"][arrays["trees.feature"] >= 0]
    # LightGBM splits at zero with a threshold of 1e-35, and reads any smaller value as zero.
    thresholds = thresholds[np.abs(thresholds) > 1e-30]
    rows = np.vstack([X, 5 * X, np.repeat(thresholds[:, None], 4, axis=1)])
    expected = booster.predict(rows, raw_score=True).reshape(len(rows), -1)
    np.testing.assert_allclose(compute_forest_scores(arrays, rows, "trees."), expected, atol=1e-12)


def test_forest_without_splits_returns_constant():
    arrays = convert_booster_to_arrays(train_booster("regression", np.full(len(X), 2.5)))
    np.testing.assert_allclose(compute_forest_scores(arrays, X), 2.5)


@pytest.mark.parametrize(
    ("name", "value"), [("feature", 4), ("right", 0), ("right", 10**6), ("roots", -1)]
)
def test_forest_scores_reject_cycles_and_out_of_range_indices(name, value):
    arrays = convert_booster_to_arrays(train_booster("regression", TARGETS["regression"]))
    arrays[name].flat[0] = value
    with pytest.raises(ValueError, match="do not fit"):
        compute_forest_scores(arrays, X)
