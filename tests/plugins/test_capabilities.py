"""Declared capabilities, user metrics, transformer views and the challenge of the winner."""

import warnings
from dataclasses import replace

import joblib
import numpy as np
import pytest
from click.testing import CliRunner
from scipy.spatial.distance import cdist
from sklearn.cluster import AgglomerativeClustering
from sklearn.datasets import load_iris, load_wine, make_blobs, make_moons, make_swiss_roll
from sklearn.decomposition import PCA
from sklearn.manifold import Isomap
from sklearn.metrics import adjusted_rand_score

from covey import AutoCluster, InputError
from covey.cli import main
from covey.plugins import Algorithm, Features, Int, View, testing
from covey.registry import default_registry
from covey.views.transformer import make_transformer_view

pytestmark = pytest.mark.filterwarnings("error::covey.errors.PluginWarning")
BLOBS, CLASSES = make_blobs(150, centers=[[0, 0], [12, 0], [12, 12]], random_state=0)


def fit_random_cut(workspace, params, seed):
    direction = np.random.default_rng(params["direction"]).normal(size=workspace.n_columns)
    return np.sin(3 * workspace.X @ direction) > 0


def transform_to_gaps(state, features):
    """Create wide gaps in any table, by moving apart the quadrants of two columns."""
    offsets = np.nan_to_num(features.values[:, :2] - state["centre"])
    return 30 * np.sign(offsets) + offsets / state["scale"]


GAP_VIEW = View(
    "gaps",
    lambda features: {
        "centre": features.values[:, :2].mean(0),
        "scale": features.values[:, :2].std(0),
    },
    transform_to_gaps,
)


@pytest.mark.parametrize("table", [load_wine().data, load_iris().data], ids=["wine", "iris"])
def test_losing_plugins_change_nothing(register_components, table):
    expected = AutoCluster(preset="fast").fit(table)
    algorithm = Algorithm("random_cut", fit_random_cut, {"direction": Int(0, 9)})
    register_components(algorithms=[algorithm], views=[GAP_VIEW])
    model = AutoCluster(preset="fast").fit(table)
    assert model.summary()["n_candidates"] > expected.summary()["n_candidates"]
    assert (model.labels_ == expected.labels_).all() and model.evidence_ == expected.evidence_
    assert np.array_equal(model.alternatives_, expected.alternatives_)


@pytest.mark.parametrize("objective", [None, "dbcv"])
def test_better_plugin_beats_built_in_winner(register_components, objective):
    points, classes = make_moons(200, noise=0.04, random_state=0)
    space = {"n_clusters": Int(2, 3)}
    algorithm = Algorithm.from_estimator("single", AgglomerativeClustering, space, linkage="single")
    register_components(algorithms=[algorithm])
    model = AutoCluster(algorithms=["kmeans", "single"], objective=objective, preset="fast").fit(
        points
    )
    assert model.algorithm_ == "single" and adjusted_rand_score(classes, model.labels_) == 1


def test_manufactured_gaps_are_no_evidence_of_structure(register_components):
    register_components(views=[GAP_VIEW])
    model = AutoCluster(views="gaps", preset="fast").fit(np.random.default_rng(0).random((300, 2)))
    assert (model.view_, model.verdict_) == ("gaps", "none")


def test_column_algorithm_runs_in_one_view_and_uses_own_predict(register_components, tmp_path):
    views = set()

    def learn(workspace, params, seed):
        views.add(workspace.view)
        return {"threshold": np.array(0.3)}

    def predict(state, workspace):
        return workspace.features.values.max(axis=1) ** 3 > state["threshold"]

    def fit(workspace, params, seed):
        return predict(learn(workspace, params, seed), workspace)

    algorithm = Algorithm("corner", fit, takes="columns", learn=learn, predict=predict)
    register_components(algorithms=[algorithm])
    points = np.random.default_rng(0).random((1200, 4))
    AutoCluster(algorithms="corner").fit(points[:200]).save(tmp_path / "model.covey")
    model = AutoCluster.load(tmp_path / "model.covey")
    labels = model.predict(points)
    assert views == {"standard"} and adjusted_rand_score(points.max(axis=1) ** 3 > 0.3, labels) == 1
    assert (model.predict_proba(points).argmax(axis=1) == labels).all()
    with pytest.raises(InputError, match="would ignore metric"):
        AutoCluster(algorithms="corner", metric="cosine").fit(points)


def test_check_algorithm_rejects_state_that_contains_row():
    algorithm = Algorithm(
        "medoid",
        lambda workspace, *_: workspace.X[:, 0] > 0,
        learn=lambda workspace, *_: {"medoid": workspace.X[0]},
        predict=lambda state, workspace: workspace.X[:, 0] > 0,
    )
    with pytest.raises(AssertionError, match="contain a row"):
        testing.check_algorithm(algorithm)


@pytest.mark.filterwarnings("ignore::covey.errors.CoveyWarning")
@pytest.mark.parametrize("metric", ["cosine", "precomputed"])
def test_metric_defines_clusters_and_labels_new_rows(metric, tmp_path):
    rng, classes = np.random.default_rng(0), np.arange(300) % 3
    rows = (np.eye(3)[classes] + rng.normal(0, 0.08, (300, 3))) * rng.uniform(0.02, 9, (300, 1))
    table = cdist(rows, rows[:200], "cosine") if metric == "precomputed" else rows
    AutoCluster(metric=metric, preset="fast").fit(table[:200]).save(tmp_path / "model.covey")
    assert (
        adjusted_rand_score(classes, AutoCluster.load(tmp_path / "model.covey").predict(table)) == 1
    )


@pytest.mark.parametrize("takes", ["metric", "distances"])
@pytest.mark.parametrize("metric", ["manhattan", "precomputed"])
def test_algorithm_receives_exact_user_distances(register_components, takes, metric):
    totals = []

    class Recorder:
        def __init__(self, metric="precomputed"):
            self.metric = metric

        def fit_predict(self, X):
            distances = X if self.metric == "precomputed" else cdist(X, X, self.metric)
            totals.append(distances.sum())
            return distances[0] < 8

    register_components(algorithms=[Algorithm.from_estimator("recorder", Recorder, takes=takes)])
    distances = cdist(BLOBS, BLOBS, "cityblock")
    AutoCluster(algorithms="recorder", metric=metric).fit(
        distances if metric == "precomputed" else BLOBS
    )
    assert totals[0] == pytest.approx(distances.sum())


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.ones((5, 4)), "square"),
        (np.ones((5, 5)), "diagonal"),
        (np.tri(5, k=-1), "symmetric"),
        (-np.eye(5), "negative"),
    ],
)
def test_precomputed_metric_rejects_invalid_matrix(matrix, message):
    with pytest.raises(InputError, match=message):
        AutoCluster(metric="precomputed").fit(matrix)


@pytest.mark.parametrize("transformer", [PCA, Isomap])
def test_transformer_view_follows_transformer_and_stores_no_row(transformer):
    points = make_swiss_roll(600, random_state=0)[0]
    standardized = (points - points.mean(axis=0)) / points.std(axis=0)
    view, features = (
        make_transformer_view("embedding", transformer, n_components=2),
        Features.from_numbers(points),
    )
    state = view.fit(features)
    embedded, expected = (
        view.transform(state, features),
        transformer(n_components=2).fit_transform(standardized),
    )
    assert (
        np.corrcoef(cdist(embedded, embedded).ravel(), cdist(expected, expected).ravel())[0, 1]
        > 0.97
    )
    assert cdist(state["landmarks"], standardized).min() > 1e-3
    with warnings.catch_warnings(action="ignore"):
        testing.check_view(view)


def test_views_and_exclude_restrict_search(tmp_path):
    np.savetxt(path := tmp_path / "blobs.csv", BLOBS, delimiter=",", header="x,y", comments="")
    options = "--preset fast --no-report --view raw --view min_max --exclude kmeans"
    arguments = [
        "cluster",
        str(path),
        "-o",
        str(tmp_path / "out.csv"),
        "--save",
        str(tmp_path / "model"),
    ]
    assert CliRunner().invoke(main, arguments + options.split()).exit_code == 0
    leaderboard = AutoCluster.load(tmp_path / "model").leaderboard()
    assert set(leaderboard["view"]) <= {"raw", "min_max"} and "kmeans" not in set(
        leaderboard["algorithm"]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"views": "unknown"}, "no view"),
        ({"views": "ranks"}, "applies to this table"),
        ({"exclude": "unknown"}, "exclude names"),
        ({"views": "raw", "exclude": "raw"}, "both"),
        ({"views": "raw", "metric": "cosine"}, "either"),
        ({"metric": len}, "choose from"),
        ({"strategy": "thesis", "metric": "cosine"}, "does not use metric"),
    ],
)
def test_fit_rejects_invalid_selection(options, message):
    with pytest.raises(InputError, match=message):
        AutoCluster(**options).fit(BLOBS)


def test_registered_plugin_reaches_worker_process(register_components):
    kmeans = default_registry().algorithms["kmeans"]
    register_components(algorithms=[replace(kmeans, name="notebook")])
    estimator = AutoCluster(algorithms="notebook", k=3, views="raw")
    (model,) = joblib.Parallel(2)([joblib.delayed(estimator.fit)(BLOBS)])
    assert model.algorithm_ == "notebook" and adjusted_rand_score(CLASSES, model.labels_) == 1
