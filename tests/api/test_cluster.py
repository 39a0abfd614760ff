import logging
import time
import warnings
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_info

from covey import AutoCluster, InputError
from covey.errors import CoveyWarning
from covey.knowledge.bundle import load_bundle, save_bundle
from covey.plugins import Algorithm, Bundle
from covey.registry import default_registry

FIXTURES = Path(__file__).with_name("fixtures")


def generate_customers(sizes=(110, 80, 50), seed=0):
    rng = np.random.default_rng(seed)
    true_labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    noise = rng.normal(size=(3, len(true_labels)))
    table = pd.DataFrame(
        {
            "customer_id": [f"SECRET{number:05d}" for number in rng.permutation(len(true_labels))],
            "spend": (np.array([300, 900, 600])[true_labels] + 30 * noise[0]).round(2),
            "visits": (np.array([20, 24, 50])[true_labels] + 2 * noise[1]).round(1),
            "basket": (np.array([30, 12, 14])[true_labels] + 1.5 * noise[2]).round(1),
            "channel": np.array(["web", "store", "app"])[true_labels],
        }
    )
    return table, true_labels


@pytest.fixture(scope="module")
def table():
    return generate_customers()[0]


@pytest.fixture(scope="module")
def model(table):
    return AutoCluster().fit(table)


def test_fit_numbers_clusters_by_descending_size(model):
    assert (model.verdict_, model.n_clusters_) == ("clear", 3)
    assert (model.labels_ == generate_customers()[1]).all()
    assert model.roles_["customer_id"] == "identifier"
    assert model.leaderboard().loc[0, "agreement"] == 1
    assert next(iter(model.summary())) == "verdict"


@pytest.mark.parametrize("as_array", [False, True])
def test_fit_is_invariant_to_input_order_and_thread_count(as_array):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(52_000, 6) if as_array else (150, 4)).round(1)
    values[-20:] = values[0]
    rows, columns = rng.permutation(len(values)), rng.permutation(values.shape[1])
    ordered = pd.DataFrame(values).add_prefix("x")
    permuted = values[rows][:, columns] if as_array else ordered.iloc[rows, columns]
    expected = AutoCluster(preset="fast").fit(ordered).labels_
    assert (AutoCluster(preset="fast", n_jobs=3).fit(permuted).labels_ == expected[rows]).all()
    assert len({expected[0], *expected[-20:]}) == 1


def test_fit_does_not_modify_input_array():
    X = np.random.default_rng(0).normal(size=(60, 5))
    original = X.copy()
    AutoCluster(preset="fast").fit(X).predict_proba(X)
    assert (original == X).all()


def test_fit_flags_outlier_value_and_assigns_row_by_other_columns():
    table, true_labels = generate_customers()
    table.loc[:3, "spend"] *= 1000
    table.loc[5, ["spend", "visits", "basket"]] = np.nan
    model = AutoCluster().fit(table)
    assert np.flatnonzero(model.outliers_).tolist() == [0, 1, 2, 3]
    assert (np.delete(model.labels_, 5) == np.delete(true_labels, 5)).all()
    with pytest.warns(CoveyWarning, match="4 of 240 rows are far"):
        output = model.assign(table)
    assert output["cluster_note"][:6].tolist() == ["extreme spend"] * 4 + ["", "mostly empty"]
    assert output["cluster_strength"][5] < 0.6 < output["cluster_strength"][4]


@pytest.mark.parametrize(("k", "allowed"), [(7, [7]), ((4, 5), [4, 5]), ("2..2", [2]), (45, [45])])
def test_fit_respects_k(table, k, allowed):
    model = AutoCluster(k=k, preset="fast").fit(table)
    assert model.n_clusters_ == len(set(model.labels_))
    assert model.n_clusters_ in allowed


def test_alternatives_are_distinct_and_selectable(model, table):
    solutions = [model.labels_, *model.alternatives_]
    assert len(solutions) > 2
    for index, labels in enumerate(solutions):
        assert all(adjusted_rand_score(labels, other) < 0.9 for other in solutions[:index])
    selected = AutoCluster(alternative=2).fit(table)
    assert (selected.labels_ == solutions[2]).all()
    assert (selected.alternatives_[0] == model.labels_).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 1}, "from 2"),
        ({"k": (5, 3)}, "5..3"),
        ({"k": 2.5}, "2.5"),
        ({"k": 500}, "240 different"),
        ({"preset": "slow"}, "fast, default, best"),
        ({"algorithms": "kmeanz"}, "kmeans"),
        ({"strategy": "x"}, "portfolio"),
        ({"ignore": "spent"}, "'spend'"),
        ({"describe": "customer_id"}, "identifiers"),
        ({"time_limit": float("nan")}, "above 0"),
        ({"seed": -1}, "whole number"),
        ({"n_jobs": 0}, "threads"),
        ({"alternative": 9}, "0 to 3"),
    ],
)
def test_fit_rejects_invalid_options(table, options, message):
    with pytest.raises(InputError, match=message):
        AutoCluster(**options).fit(table)


def test_predict_matches_columns_by_name_and_counts_unseen_categories(model):
    new_rows, true_labels = generate_customers(seed=1)
    new_rows = new_rows.iloc[:, :0:-1].assign(extra=1)
    assert (model.predict(new_rows) == true_labels).all()
    assert (model.predict_proba(new_rows).argmax(axis=1) == true_labels).all()
    assert model.predict(new_rows[:0]).shape == (0,)
    with pytest.raises(InputError, match="'visits'"):
        model.predict(new_rows.drop(columns="visits"))
    new_rows.loc[:1, "channel"] = "fax"
    with pytest.warns(CoveyWarning, match=r"2 (cells|values) hold a category not seen"):
        assert (model.predict(new_rows) == true_labels).all()


def test_assign_flags_multivariate_outlier():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3)) + 30 * (np.arange(200) % 2)[:, None]
    with pytest.warns(CoveyWarning, match="1 of 2 rows is far"):
        output = AutoCluster(k=2).fit(X).assign([[0, 30, 0], [0, 0, 0]])
    assert output["cluster_note"].tolist() == ["extreme 1", ""]


@pytest.mark.parametrize("name", [*default_registry().algorithms, "plugin"])
def test_saved_model_reproduces_labels_for_every_algorithm(name, register_components, tmp_path):
    register_components(
        algorithms=[Algorithm("plugin", lambda workspace, *_: np.arange(workspace.n_rows) % 3)]
    )
    table, _ = generate_customers((30, 25, 20))
    model = AutoCluster(algorithms=name, preset="fast").fit(table)
    model.save(tmp_path / "m.covey")
    loaded = AutoCluster.load(tmp_path / "m.covey")
    assert loaded.algorithm_ == name
    with warnings.catch_warnings(action="ignore"):
        assert (loaded.predict(table) == model.labels_).all()
    pd.testing.assert_frame_equal(loaded.profiles(), model.profiles())


def test_saved_model_contains_no_identifier_or_pickle(model, tmp_path):
    model.save(tmp_path / "m.covey")
    with zipfile.ZipFile(tmp_path / "m.covey") as archive:
        assert {Path(name).suffix for name in archive.namelist()} == {".json", ".npy"}
        assert not any(b"SECRET" in archive.read(name) for name in archive.namelist())
    with pytest.raises(NotFittedError, match="fitted rows"):
        AutoCluster.load(tmp_path / "m.covey").report(tmp_path / "page.html")


def test_load_reads_version_1_model():
    loaded = AutoCluster.load(FIXTURES / "model-1.covey")
    new_rows = pd.DataFrame(
        {"spend": [300, 900, 600], "visits": [20, 24, None], "basket": [30, 12, 14]}
    ).assign(channel=["web", "store", "app"])
    assert loaded.predict(new_rows).tolist() == [0, 1, 2]
    assert loaded.profiles()["size"].unique().tolist() == [110, 80, 50]


def test_load_rejects_corrupt_and_newer_models(tmp_path):
    path, content = tmp_path / "m.covey", (FIXTURES / "model-1.covey").read_bytes()
    valid = load_bundle(FIXTURES / "model-1.covey", kind="model", version=1)
    path.write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match="damaged"):
        AutoCluster.load(path)
    inconsistent_arrays = {**valid.arrays, "anchor_clusters": valid.arrays["anchor_clusters"] + 5}
    for bundle, version, message in [
        (Bundle(valid.meta, inconsistent_arrays), 1, "damaged"),
        (Bundle({}, valid.arrays), 1, "damaged"),
        (valid, 3, "newer"),
    ]:
        save_bundle(bundle, path, kind="model", version=version)
        with pytest.raises(InputError, match=message):
            AutoCluster.load(path)


def test_keep_numbering_preserves_ids_when_sizes_swap(model):
    new_table, true_labels = generate_customers((50, 80, 120), seed=2)
    refit = AutoCluster(keep_numbering=model).fit(new_table)
    assert (refit.labels_ == true_labels).all()
    assert refit.moved_ == 0
    merged = AutoCluster(keep_numbering=model, k=2).fit(new_table)
    assert merged.moved_ == np.sum(merged.labels_ != true_labels) > 0
    assert (
        merged.clusters_[merged.predict_proba(new_table).argmax(axis=1)] == merged.labels_
    ).all()


def test_callback_receives_progress_and_stops_search(model, table):
    stages = []
    stopped = AutoCluster(callback=lambda progress: stages.append(progress.stage) or True).fit(
        table
    )
    assert stages and stopped.stopped_early_ and not model.stopped_early_
    assert stopped.summary()["n_candidates"] < model.summary()["n_candidates"]
    assert "stopped early" in stopped.summary()["remarks"][0]


def test_fit_returns_result_after_time_limit_expires(table, monkeypatch):
    timestamps = iter(range(0, 10**9, 100))
    monkeypatch.setattr(time, "monotonic", lambda: next(timestamps))
    model = AutoCluster(time_limit=1).fit(table)
    assert model.stopped_early_ and len(model.labels_) == len(table)


def test_fit_prints_nothing_and_preserves_global_state(table, capfd):
    def get_global_state():
        threads = [pool["num_threads"] for pool in threadpool_info()]
        return np.random.get_state()[1].tolist(), threads, np.geterr(), logging.root.handlers[:]

    original, initial_state = table.copy(), get_global_state()
    with warnings.catch_warnings(action="error"):
        AutoCluster(n_jobs=2).fit(table).profiles()
    assert get_global_state() == initial_state
    assert tuple(capfd.readouterr()) == ("", "")
    pd.testing.assert_frame_equal(table, original)


@pytest.mark.filterwarnings("ignore")
def test_estimator_passes_scikit_learn_checks():
    check_estimator(AutoCluster(preset="fast", algorithms="kmeans"))


def test_estimator_supports_pipelines_pickle_and_feature_names(model, table, tmp_path):
    step = clone(model).set_output(transform="pandas")
    pipeline = make_pipeline(step, LogisticRegression()).fit(table, model.labels_)
    joblib.dump(pipeline, tmp_path / "p.joblib")
    pipeline = joblib.load(tmp_path / "p.joblib")
    assert pipeline.score(table, model.labels_) == 1
    assert pipeline[-1].feature_names_in_.tolist() == ["cluster_0", "cluster_1", "cluster_2"]
    assert step.feature_names_in_.tolist() == table.columns.tolist()


def test_fit_accepts_polars_and_arrow_tables(model, table):
    polars = pytest.importorskip("polars")
    assert (model.predict(pa.table(table)) == model.labels_).all()
    assert (AutoCluster().fit_predict(polars.from_pandas(table)) == model.labels_).all()


def test_html_repr_shows_report_after_fit(model):
    assert "Clear structure: 3 segments" in model._repr_mimebundle_()["text/html"]
    assert "AutoCluster" in AutoCluster()._repr_html_()


_COLUMN_STRATEGIES = [
    (st.floats(), "float64"),
    (st.floats(-5, 5, width=32), "float32"),
    (st.integers(-(2**63), 2**63 - 1), "int64"),
    (st.none() | st.integers(0, 3), "Int8"),
    (st.none() | st.booleans(), "boolean"),
    (st.sampled_from(["a", "b", "", "<b>"]), "category"),
    (st.none() | st.text(max_size=4) | st.integers(0, 9), "object"),
    (st.none() | st.datetimes(pd.Timestamp("1700"), pd.Timestamp("2200")), "datetime64[us]"),
    (st.just(7.0), "float64"),
    (st.none(), "object"),
]


@st.composite
def generate_arbitrary_tables(draw):
    rows = draw(st.sampled_from([0, 1, 2, 3, 4, 9, 30]))
    kinds = draw(st.lists(st.sampled_from(_COLUMN_STRATEGIES), min_size=1, max_size=4))
    return pd.DataFrame(
        {
            f"c{index}": pd.Series(
                draw(st.lists(values, min_size=rows, max_size=rows)), dtype=dtype
            )
            for index, (values, dtype) in enumerate(kinds)
        }
    )


@pytest.mark.filterwarnings("ignore::covey.errors.CoveyWarning")
@pytest.mark.filterwarnings("error::covey.errors.PluginWarning")
@settings(max_examples=80)
@given(generate_arbitrary_tables())
def test_fit_returns_valid_result_or_input_error_for_any_table(table):
    try:
        model = AutoCluster(preset="fast").fit(table)
    except InputError as error:
        assert "\n" not in str(error)
        return
    assert (model.predict(table) == model.labels_).all()
    assert sorted(set(model.labels_)) == list(range(model.n_clusters_))
    assert np.isfinite(model.predict_proba(table)).all()
    assert "nan%" not in model._repr_html_()
