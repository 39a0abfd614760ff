"""Files that covey 0.1.0 wrote, in version 1 of each format, still give the same results.

Never regenerate the stored files in ``fixtures/v1``: they represent the files that users hold.
All were written by covey 0.1.0 from generated data:

- ``models``: ``AutoCluster.save`` after a fit on one mixed table. The portfolio was restricted to
  one view for each file, and ``thesis.covey`` is from ``strategy="thesis"``.
- ``knowledge``: ``covey.learn`` on eight tables, with regressors of two layers of 8 units and no
  part copied from the embedded knowledge base. The ranker (two networks of width 8) and the
  verdict (20 trees a forest) were trained on 30 further tables, 10 of them structureless. The
  labellers were trained on 12 tables, with random word vectors of width 16.
- ``frames``: ``Frame.save``, beside the training table that ``Frame.apply`` returned.
- ``predictor``: ``ClusterPredictor.fit``.

``expected/GROUP.json`` holds the value of the ``compute_GROUP_result`` function for each case.
``tuning.json`` also depends on the optimizer, so an intended change to it may change that file. The
other expected results depend only on the stored files.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import covey
from covey.geometry import Partition, Workspace
from covey.knowledge.store import open_knowledge_base
from covey.orchestrator.online.context import RunContext
from covey.ranking.verdict import compute_verdict

FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures" / "v1"
KNOWLEDGE_DIRECTORY = FIXTURE_DIRECTORY / "knowledge"
NEW_ROWS_PATH = FIXTURE_DIRECTORY / "inputs" / "new_rows.csv"
POINTS_PATH = FIXTURE_DIRECTORY / "inputs" / "points.csv"
SALES_PATH = FIXTURE_DIRECTORY / "inputs" / "sales.csv"

VIEWS = ["standard", "raw", "log", "min_max", "ranks", "relevant", "components", "thesis"]
EXTRACTORS = [
    "ud2v",
    "ud2v:cumulative",
    "ud2v_pairs",
    "distance",
    "ferrari",
    "autoclust",
    "marco_ge",
    "dataset2vec",
    "landmarks",
    "landmarks:plain",
]
LABELLERS = ["embedded", "sato"]
FRAMES = ["classification", "regression", "filtered", "nested_filter", "aggregated", "forecast"]
# "birch" has no regressor of its own, and so uses the general one.
OBJECTIVE_CASES = [
    "regressor:kmeans",
    "regressor:agglomerative",
    "regressor:birch",
    "ranker:kmeans",
]
WARM_START_ALGORITHMS = ["kmeans", "agglomerative", "dbscan", "spectral"]
# The spectral embedding of a disconnected graph depends on the BLAS kernel.
TUNED_ALGORITHMS = ["kmeans", "agglomerative", "dbscan"]

pytestmark = pytest.mark.filterwarnings("ignore::covey.errors.CoveyWarning")


def load_expected(group):
    return json.loads((FIXTURE_DIRECTORY / "expected" / f"{group}.json").read_text("utf-8"))


def serialize_table(table):
    """Convert a DataFrame to a dict of JSON values by column name."""
    records = json.loads(table.to_json(orient="records", double_precision=12, date_format="iso"))
    return {str(name): [record[str(name)] for record in records] for name in table.columns}


def read_points():
    return pd.read_csv(POINTS_PATH).drop(columns="class")


def compute_model_result(view):
    model = covey.AutoCluster.load(FIXTURE_DIRECTORY / "models" / f"{view}.covey")
    return {
        "view": model.view_,
        "algorithm": model.algorithm_,
        "params": model.params_,
        "verdict": model.verdict_,
        "evidence": model.evidence_,
        "clusters": model.clusters_.tolist(),
        "roles": model.roles_,
        "predict": model.predict(NEW_ROWS_PATH).tolist(),
        "assign": serialize_table(model.assign(NEW_ROWS_PATH)),
        "predict_proba": model.predict_proba(NEW_ROWS_PATH).tolist(),
        "profiles": serialize_table(model.profiles()),
        "leaderboard": serialize_table(model.leaderboard()),
    }


def compute_extractor_result(extractor):
    table = pd.read_csv(POINTS_PATH)
    options = {"target": "class", "knowledge": KNOWLEDGE_DIRECTORY}
    recommendation = covey.recommend(table, extractor, **options)
    return {
        "meta_features": covey.meta_features(table, extractor, **options).tolist(),
        "ranking": recommendation.ranking,
        "best_params": [dict(neighbour.best_params) for neighbour in recommendation.neighbours],
    }


def compute_labeller_result(labeller):
    discovery = covey.discover_tasks(
        SALES_PATH,
        "weekly store sales",
        labeller=labeller,
        knowledge=KNOWLEDGE_DIRECTORY,
        clustering=False,
    )
    return {"labels": discovery.labels, "probabilities": serialize_table(discovery.probabilities)}


def compute_objective_result(case_name):
    """Score fixed configurations: the warm starts use the whole budget."""
    objective, algorithm = case_name.split(":")
    result = covey.tune(
        read_points(),
        algorithm,
        objective=objective,
        budget=4,
        warm_starts=[{"n_clusters": count} for count in (2, 3, 4, 7)],
        knowledge=KNOWLEDGE_DIRECTORY,
    )
    return serialize_table(result.history[["n_clusters", "score"]])


def compute_warm_start_result(algorithm):
    result = covey.tune(
        read_points(), algorithm, budget=3, warm_starts=3, knowledge=KNOWLEDGE_DIRECTORY
    )
    return serialize_table(result.history[["params"]])


def compute_tuning_result(algorithm):
    result = covey.tune(
        read_points(),
        algorithm,
        objective="regressor",
        budget=8,
        warm_starts=3,
        knowledge=KNOWLEDGE_DIRECTORY,
    )
    return {"history": serialize_table(result.history)}


def compute_ranking_result(case_name):
    """Score fixed partitions, into quantile bins of each column and by class."""
    table = pd.read_csv(POINTS_PATH)
    X, classes = read_points().to_numpy(), pd.factorize(table["class"])[0]
    if case_name == "uniform":
        X = np.random.RandomState(0).rand(*X.shape)
    workspace = Workspace((X - X.mean(axis=0)) / X.std(axis=0), view="standard")
    ranks = X.argsort(axis=0, kind="stable").argsort(axis=0)
    labelings = [column * count // len(X) for column in ranks.T for count in (2, 3, 5)]
    partitions = [Partition(workspace, labels) for labels in [classes, classes > 0, *labelings]]
    context = RunContext(knowledge=open_knowledge_base(KNOWLEDGE_DIRECTORY))
    return {
        "scores": context.rank(partitions).tolist(),
        "verdicts": [list(compute_verdict(partition, context)) for partition in partitions],
    }


def compute_frame_result(frame_name):
    frame = covey.Frame.load(FIXTURE_DIRECTORY / "frames" / f"{frame_name}.json")
    training_table = frame.apply(SALES_PATH)
    return {
        "document": frame.to_dict(),
        "columns": training_table.columns.tolist(),
        "index": training_table.index.tolist(),
        "training_table": serialize_table(training_table),
    }


def compute_predictor_result(directory_name):
    from covey.autogluon import ClusterPredictor

    predictor = ClusterPredictor.load(FIXTURE_DIRECTORY / directory_name)
    table = pd.read_csv(POINTS_PATH)
    return {
        "label": predictor.label,
        "eval_metric": predictor.eval_metric,
        "predict": predictor.predict(table).tolist(),
        "predict_proba": serialize_table(predictor.predict_proba(table)),
        "leaderboard": serialize_table(predictor.leaderboard()),
        "evaluate": predictor.evaluate(table),
    }


@pytest.mark.parametrize("view", VIEWS)
def test_model_gives_recorded_results(view, assert_matches):
    assert_matches(compute_model_result(view), load_expected("model")[view])


@pytest.mark.parametrize("view", VIEWS)
def test_model_keeps_predictions_when_saved_again(view, tmp_path):
    covey.AutoCluster.load(FIXTURE_DIRECTORY / "models" / f"{view}.covey").save(
        tmp_path / "m.covey"
    )
    actual = covey.AutoCluster.load(tmp_path / "m.covey").predict_proba(NEW_ROWS_PATH)
    expected = load_expected("model")[view]["predict_proba"]
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("extractor", EXTRACTORS)
def test_extractor_gives_recorded_meta_features_and_recommendation(extractor, assert_matches):
    assert_matches(compute_extractor_result(extractor), load_expected("extractor")[extractor])


@pytest.mark.parametrize("labeller", LABELLERS)
def test_labeller_gives_recorded_probabilities(labeller, assert_matches):
    assert_matches(compute_labeller_result(labeller), load_expected("labeller")[labeller])


@pytest.mark.parametrize("case_name", OBJECTIVE_CASES)
def test_learned_objective_gives_recorded_scores(case_name, assert_matches):
    assert_matches(compute_objective_result(case_name), load_expected("objective")[case_name])


@pytest.mark.parametrize("algorithm", WARM_START_ALGORITHMS)
def test_warm_starts_give_recorded_configurations(algorithm, assert_matches):
    assert_matches(compute_warm_start_result(algorithm), load_expected("warm_start")[algorithm])


@pytest.mark.parametrize("algorithm", TUNED_ALGORITHMS)
def test_tune_with_knowledge_base_gives_recorded_history(algorithm, assert_matches):
    expected = load_expected("tuning")[algorithm]["history"]
    assert_matches(compute_tuning_result(algorithm)["history"], expected)


@pytest.mark.parametrize("case_name", ["clustered", "uniform"])
def test_ranker_and_verdict_give_recorded_scores(case_name, assert_matches):
    assert_matches(compute_ranking_result(case_name), load_expected("ranking")[case_name])


@pytest.mark.parametrize("frame_name", FRAMES)
def test_frame_gives_recorded_training_table(frame_name, assert_matches):
    assert_matches(compute_frame_result(frame_name), load_expected("frame")[frame_name])


def test_predictor_gives_recorded_predictions(assert_matches):
    pytest.importorskip("autogluon.core")
    assert_matches(compute_predictor_result("predictor"), load_expected("predictor")["predictor"])
