import json
import logging

import numpy as np
import pytest

pytest.importorskip("autogluon.core")
from autogluon.common import space

from covey.autogluon import ClusterPredictor
from covey.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::covey.errors.CoveyWarning")


@pytest.fixture(scope="module")
def predictor(blob_table, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved")
    return ClusterPredictor(label="kind", path=path, verbosity=0).fit(blob_table, presets="fast")


def test_fit_recovers_clusters_and_excludes_label(predictor, blob_table):
    assert predictor.features() == ["spend", "visits"]
    scores = predictor.evaluate(blob_table)
    assert scores["adjusted_rand"] > 0.95
    assert scores["silhouette"] > 0.5 > 0 > scores["davies_bouldin"]
    assert "adjusted_rand" not in predictor.evaluate(blob_table.drop(columns="kind"))


def test_predict_preserves_index(predictor, blob_table):
    rows = blob_table.iloc[::-7]
    labels, probabilities = predictor.predict(rows), predictor.predict_proba(rows)
    assert labels.index.equals(rows.index)
    assert probabilities.idxmax(axis=1).tolist() == labels.tolist()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_load_reproduces_saved_predictor(predictor, blob_table):
    loaded_predictor = ClusterPredictor.load(predictor.path)
    assert loaded_predictor.predict(blob_table).equals(predictor.predict(blob_table))
    assert loaded_predictor.evaluate(blob_table) == predictor.evaluate(blob_table)
    summary = loaded_predictor.fit_summary()
    assert summary["n_clusters"] == 3
    assert summary["model_best"] == predictor.leaderboard()["model"][0]


def test_load_validates_settings_version(predictor, tmp_path):
    predictor.clusterer.save(tmp_path / "model.covey")
    settings = {"version": 1, "label": "kind", "eval_metric": None, "verbosity": 0, "fit_time": 1.5}
    (tmp_path / "predictor.json").write_text(json.dumps(settings))
    assert ClusterPredictor.load(tmp_path).label == "kind"
    for text, message in [('{"version": 3}', "newer"), ("{", "no valid predictor.json")]:
        (tmp_path / "predictor.json").write_text(text)
        with pytest.raises(InputError, match=message):
            ClusterPredictor.load(tmp_path)


def test_feature_importance_is_low_for_noise_column(blob_table):
    data = blob_table.drop(columns="kind").assign(
        noise=np.random.default_rng(1).normal(size=len(blob_table))
    )
    predictor = ClusterPredictor(verbosity=0).fit(
        data, hyperparameters={"kmeans": {"n_clusters": 3}}
    )
    importance = predictor.feature_importance()["importance"]
    assert importance["noise"] < 0.05 < 0.2 < importance["spend"]


def test_fit_respects_autogluon_search_spaces(blob_table):
    hyperparameters = {
        "KMeans": {"n_clusters": space.Int(4, 5)},
        "agglomerative": {"n_clusters": 6, "linkage": space.Categorical("ward", "average")},
    }
    predictor = ClusterPredictor("kind", verbosity=0).fit(
        blob_table, 60, "medium_quality", hyperparameters
    )
    leaderboard = predictor.leaderboard()
    evaluated = set(zip(leaderboard["algorithm"], leaderboard["n_clusters"], strict=True))
    assert evaluated == {("kmeans", 4), ("kmeans", 5), ("agglomerative", 6)}
    assert leaderboard["model"].is_unique


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"presets": "finest"}, "no preset"),
        ({"hyperparameters": {"GBM": {}}}, "no algorithm"),
        ({"hyperparameters": {"kmeans": {"k": 3}}}, "it has n_clusters"),
        ({"hyperparameters": ["kmeans"]}, "one dict"),
        ({"hyperparameters": {"kmeans": {"n_clusters": 3}}, "k": 4}, "k would override"),
        ({"hyperparameters": {"kmeans": {"n_clusters": 2.5}}}, "whole number"),
        ({"hyperparameters": {"spectral": {"assign_labels": "qr"}}}, "one of kmeans"),
        ({"hyperparameters": {"agglomerative": {"linkage": "ward", "metric": "l1"}}}, "only if"),
        ({"hyperparameters": {"kmeans": {}}, "excluded_model_types": ["KMeans"]}, "exclude"),
        ({"num_gpus": 1}, "no option"),
    ],
)
def test_fit_rejects_invalid_arguments_without_creating_directory(
    blob_table, tmp_path, arguments, message
):
    with pytest.raises(InputError, match=message):
        ClusterPredictor(verbosity=0).fit(blob_table, **arguments)
    assert not list(tmp_path.iterdir())


def test_every_model_predicts_and_can_become_best(predictor, blob_table, tmp_path):
    leaderboard = predictor.leaderboard().set_index("model")
    assert (
        predictor.model_names() == list(leaderboard.index) == list(predictor.info()["model_info"])
    )
    loaded_predictor = ClusterPredictor.load(predictor.path)
    for name in predictor.model_names():
        labels = predictor.predict(blob_table, model=name)
        assert labels.nunique() == leaderboard["n_clusters"][name]
        assert loaded_predictor.predict(blob_table, model=name).equals(labels)
    loaded_predictor.path = str(tmp_path)
    loaded_predictor.set_model_best(name, save_trainer=True)
    reloaded_predictor = ClusterPredictor.load(tmp_path)
    assert reloaded_predictor.model_best == name != predictor.model_best
    assert reloaded_predictor.predict(blob_table).equals(labels)
    assert reloaded_predictor.leaderboard().equals(predictor.leaderboard())
    with pytest.raises(InputError, match="no model"):
        predictor.predict(blob_table, model="GBM")


def test_leaderboard_scores_given_rows(predictor, blob_table):
    leaderboard = predictor.leaderboard(blob_table)
    assert leaderboard["score_test"].is_monotonic_decreasing
    worst = leaderboard.iloc[-1]
    assert worst.score_test == predictor.evaluate(blob_table, model=worst.model)["adjusted_rand"]
    assert predictor.leaderboard(blob_table.drop(columns="kind"))["test_metric"][0] == "silhouette"


@pytest.mark.parametrize("options", [{}, {"budget": 6}, {"strategy": "automl4clust"}])
def test_fit_obeys_each_configuration_of_a_list(blob_table, options):
    configurations = [{"n_clusters": 4, "metric": "l1"}, {"n_clusters": 6, "linkage": "ward"}]
    predictor = ClusterPredictor("kind", verbosity=0).fit(
        train_data=blob_table, hyperparameters={"agglomerative": configurations}, **options
    )
    rows = predictor.leaderboard().itertuples()
    assert {(row.n_clusters, row.params.get("metric")) for row in rows} == {(4, "l1"), (6, None)}


def test_fit_applies_exclusions_threads_and_weights(predictor, blob_table):
    excluded = predictor.leaderboard()["algorithm"].unique().tolist()[:2]
    data = blob_table.assign(weight=(blob_table["kind"] != "a") * 1.0)
    fitted = ClusterPredictor("kind", verbosity=0, sample_weight="weight").fit(
        data, presets="fast", num_cpus=2, excluded_model_types=excluded
    )
    assert not fitted.leaderboard()["algorithm"].isin(excluded).any()
    assert (fitted.clusterer.n_jobs, fitted.clusterer.n_clusters_) == (2, 2)


def test_verbosity_applies_per_predictor(predictor, monkeypatch):
    records = []
    handler = logging.Handler()
    handler.emit = records.append
    monkeypatch.setattr(logging.getLogger("autogluon.covey"), "handlers", [handler])
    predictor.save()
    assert not records
    ClusterPredictor.load(predictor.path, verbosity=2).save()
    assert "ClusterPredictor.load" in records[0].getMessage()
