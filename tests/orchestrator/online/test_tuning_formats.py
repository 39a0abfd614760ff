"""Version 1 artifacts of the ARI regressor and the warm starts must remain loadable."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np

from covey.knowledge.store import KnowledgeBase
from covey.orchestrator.online.context import RunContext
from covey.orchestrator.online.recommendation import Recommendation
from covey.orchestrator.online.tuning.regressor import ARIRegressor
from covey.orchestrator.online.tuning.warm_starts import select_warm_starts

KNOWLEDGE = KnowledgeBase(Path(__file__).with_name("tuning_v1"))


def test_version_1_regressor_predicts_recorded_values():
    values = np.array([[0.5, 10.0], [-1.0, np.nan]])
    assert ARIRegressor(KNOWLEDGE.get("regressor")).predict(values).tolist() == [1.125, 0.125]


def test_version_1_warm_starts_cover_both_tables():
    recommendation = Recommendation("", "", {}, [SimpleNamespace(name=name) for name in "ab"])
    starts = select_warm_starts("kmeans", recommendation, RunContext(knowledge=KNOWLEDGE), 2)
    assert starts == [("kmeans", {"n_clusters": 2}), ("kmeans", {"n_clusters": 4})]
