"""Training of frames with AutoGluon."""

import sys

import pytest

import covey
from covey import Frame, InputError
from covey.errors import MissingExtraError

FAST_FIT_OPTIONS = {"hyperparameters": {"GBM": {"num_boost_round": 40, "learning_rate": 0.2}}}


@pytest.fixture(autouse=True)
def empty_working_directory(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def test_fit_classifier_excludes_leak_and_identifier(churn_table, tmp_path):
    pytest.importorskip("autogluon.tabular")
    frame = covey.discover_tasks(churn_table, targets="churn").frames[0]
    result = frame.fit(churn_table, **FAST_FIT_OPTIONS)
    assert result.problem_type == "binary" and result.beats_trivial and result.score < 0.95
    assert set(result.predictor.features()) == {"age", "plan", "tenure"}
    new_rows = churn_table.drop(columns="churn").iloc[:2].assign(tenure=[1, 59])
    assert result.predict(new_rows).tolist() == ["yes", "no"]
    assert not list(tmp_path.iterdir())
    assert list(result.to_dict()) == [
        *("problem_type", "metric", "score", "trivial_score", "trivial", "held_out"),
        *("n_train", "n_test", "features", "auc", "beats_trivial", "path"),
    ]


def test_fit_forecast_is_tested_on_later_weeks(sales_table, tmp_path):
    pytest.importorskip("autogluon.tabular")
    frame = next(frame for frame in covey.discover_tasks(sales_table).frames if frame.time)
    result = frame.fit(sales_table, path=tmp_path / "model", **FAST_FIT_OPTIONS)
    assert (result.held_out, result.trivial) == ("later values of week", "the previous value")
    assert result.n_train + result.n_test == 590 and result.beats_trivial
    forecast, means = result.predict(sales_table), sales_table.groupby("store")["sales"].mean()
    assert forecast.index.equals(means.index) and forecast.corr(means) > 0.9
    with pytest.raises(InputError, match="already in use"):
        frame.fit(sales_table, path=tmp_path / "model")


def test_fit_reports_install_command_without_autogluon(sales_table, monkeypatch):
    monkeypatch.setitem(sys.modules, "autogluon.tabular", None)
    with pytest.raises(MissingExtraError, match=r"pip install.*autogluon"):
        Frame(target="sales", ml_type="regression").fit(sales_table)
