"""Tests of ARI regressor training."""

import numpy as np
import pandas as pd
import pytest

from covey.knowledge.store import KnowledgeBase
from covey.orchestrator.offline.grid_search import GridSearchResult
from covey.orchestrator.offline.regressor import (
    INDEX_NAMES,
    train_regressor,
    train_regressors,
)
from covey.orchestrator.online.context import RunContext
from covey.orchestrator.online.tuning.regressor import ARIRegressor


def generate_result(best_ari, sign, seed):
    """Generate partitions whose ARI is linear in ``sign * silhouette``. Other indices are noise."""
    rng = np.random.default_rng(seed)
    partitions = pd.DataFrame(rng.lognormal(0, 3, (200, len(INDEX_NAMES))), columns=INDEX_NAMES)
    partitions["silhouette"], partitions["cdbw"] = rng.uniform(-1, 1, 200), np.nan
    partitions["ari"], partitions["n_clusters"] = 0.4 + 0.4 * sign * partitions["silhouette"], 3
    return GridSearchResult(best_ari, {}, 0.0, np.empty(0), partitions)


def test_regressors_predict_each_algorithm_after_save_and_load(tmp_path):
    search_results = {
        f"t{seed}": {"up": generate_result(0.9, 1, seed), "down": generate_result(0.1, -1, seed)}
        for seed in range(4)
    }
    artifacts, knowledge = train_regressors(search_results, RunContext()), KnowledgeBase(tmp_path)
    assert set(artifacts) == {"regressor.up", "regressor.down", "regressor"}
    for name, sign in (("up", 1), ("down", -1)):
        knowledge.save_artifact(name, artifacts[f"regressor.{name}"])
        regressor = ARIRegressor(knowledge.get(name))
        test_partitions = generate_result(0, sign, 99).sampled_partitions
        predicted = regressor.predict(test_partitions[regressor.index_names].to_numpy())
        assert np.abs(predicted - test_partitions["ari"]).mean() < 0.08


def test_regressor_predicts_median_of_skewed_ari():
    partitions = generate_result(0, 1, 0).sampled_partitions
    partitions[INDEX_NAMES], partitions["ari"] = 1.0, np.where(np.arange(200) % 4, 0.05, 0.9)
    regressor = ARIRegressor(train_regressor([partitions], 0))
    assert regressor.predict(np.ones((1, len(INDEX_NAMES)))) == pytest.approx(0.05, abs=0.03)
