import numpy as np
import pandas as pd
import pytest

from covey import AutoCluster

pytestmark = pytest.mark.filterwarnings("ignore::covey.errors.CoveyWarning")

CLASSES = np.arange(300) % 3


def test_extreme_value_in_only_informative_column_gets_nearest_cluster():
    rng = np.random.default_rng(0)
    spend = rng.normal(np.array([100, 500, 1000])[CLASSES], 20)
    table = pd.DataFrame({"spend": spend, "age": rng.integers(18, 80, 300)})
    model = AutoCluster(k=3, preset="fast").fit(table)
    result = model.assign(pd.DataFrame({"spend": [2500, 20_000, -9000], "age": [18, 79, 40]}))
    assert result["cluster"].tolist() == model.labels_[[2, 2, 0]].tolist()
    assert result["cluster_outlier"].all()


def test_extreme_value_contradicted_by_other_columns_is_ignored():
    X = np.random.default_rng(0).normal(20 + 8 * CLASSES[:, None], 1, (300, 3))
    model = AutoCluster(k=3, preset="fast").fit(X)
    result = model.assign(X[:3] * [1000, 1, 1])
    assert result["cluster"].tolist() == model.labels_[:3].tolist()
    assert result["cluster_outlier"].all()
