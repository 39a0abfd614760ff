import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import covey
from covey.plugins import Int

X, TRUE_LABELS = make_blobs([60, 40, 20], centers=[[0, 0], [9, 0], [0, 9]], random_state=0)


def test_tune_clusters_table_with_missing_values_and_categories():
    table = pd.DataFrame(X, columns=["a", "b"]).assign(kind=np.array(["x", "y", "z"])[TRUE_LABELS])
    table.loc[0, "a"] = np.nan
    result = covey.tune(table, ["kmeans", "agglomerative"], budget=20, k=(2, 6))
    assert np.array_equal(result.labels, TRUE_LABELS) and result.n_clusters == 3
    assert len(result.history) == 20 and result.score == result.history["score"].max()


def test_tune_accepts_custom_space_objective_and_warm_start():
    result = covey.tune(
        X,
        "agglomerative",
        space={"n_clusters": Int(2, 6)},
        objective=lambda partition: -abs(partition.k - 5),
        warm_starts=[{"n_clusters": 4}],
    )
    assert result.params == {"n_clusters": 5}
    assert result.history.loc[1, "n_clusters"] == 4


def test_tune_samples_large_table_and_labels_all_rows(monkeypatch):
    monkeypatch.setattr("covey.api.tuning._MAX_SAMPLE_ROWS", 40)
    result = covey.tune(X, k=3, budget=2)
    assert result.searched_rows == 40 and adjusted_rand_score(result.labels, TRUE_LABELS) == 1


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "k-means"},
        {"algorithm": []},
        {"space": {"n_clusters": [2, 3]}},
        {"optimizer": "bayes"},
        {"budget": 0},
        {"k": (5, 2)},
        {"k": 500},
        {"warm_starts": {"n_clusters": 3}},
    ],
)
def test_tune_rejects_invalid_options(options):
    with pytest.raises(covey.InputError):
        covey.tune(X, **options)


@pytest.mark.parametrize("objective", ["regressor", "ranker"])
def test_tune_uses_learned_objectives_and_embedded_warm_starts(objective):
    result = covey.tune(X, objective=objective, warm_starts=6, budget=6)
    assert adjusted_rand_score(result.labels, TRUE_LABELS) == 1
