"""Clustering of the entities of a log, with the option ``by``."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import adjusted_rand_score

import covey
from covey.cli import main
from covey.errors import CoveyWarning

TRUE_LABELS = np.arange(240) % 3


@pytest.fixture(scope="module")
def log():
    """Orders of frequent small buyers, rare large buyers and lapsed customers."""
    rng = np.random.default_rng(0)
    customers = np.repeat(np.arange(240), 3 + rng.poisson(np.array([40, 5, 12])[TRUE_LABELS]))
    labels = TRUE_LABELS[customers]
    hours = (rng.random(len(labels)) * np.array([365, 365, 120])[labels] * 24).round()
    return pd.DataFrame(
        {
            "customer_id": [f"C{index:04}" for index in customers],
            "ordered_at": pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h"),
            "amount": rng.lognormal(np.array([2.5, 5.5, 4])[labels], 0.3).round(2),
            "channel": np.where(
                rng.random(len(labels)) < np.array([0.9, 0.2, 0.5])[labels], "app", "shop"
            ),
            "persona": np.array(["frequent", "large", "lapsed"])[labels],
        }
    ).sample(frac=1, random_state=0)


@pytest.fixture(scope="module")
def model(log):
    return covey.AutoCluster(by="customer_id", describe="persona", preset="fast").fit(log)


def test_by_finds_segments_of_entities(model):
    assert model.entities_["customer_id"].tolist() == [f"C{index:04}" for index in range(240)]
    assert adjusted_rand_score(TRUE_LABELS, model.labels_) > 0.95
    assert {"recency (days)", "amount (total)", "persona"} <= set(model.profiles()["column"])


def test_saved_model_labels_entity_regardless_of_others(model, log, tmp_path):
    model.save(tmp_path / "model.covey")
    loaded = covey.AutoCluster.load(tmp_path / "model.covey")
    assert loaded.by == "customer_id" and np.array_equal(loaded.predict(log), model.labels_)
    assert np.array_equal(loaded.predict(model.entities_), model.labels_)
    lapsed = loaded.assign(log[log["customer_id"] == "C0002"].drop(columns="persona"))
    assert lapsed.equals(loaded.assign(log).loc[["C0002"]])


def test_later_log_moves_reference_time(model, log):
    later = log.assign(ordered_at=log["ordered_at"] + pd.Timedelta(days=400))
    assert np.array_equal(model.predict(later), model.labels_)
    with pytest.warns(CoveyWarning) as warnings:
        model.predict(later[later["ordered_at"] < "2025-04-01"])
    assert any("period of similar length" in str(warning.message) for warning in warnings)


def test_log_without_by_warns(log):
    with pytest.warns(CoveyWarning, match="by='customer_id'"):
        covey.AutoCluster(preset="fast", algorithms="kmeans", k=2).fit(log.iloc[:600])


def test_commands_write_one_row_for_each_entity(log, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log.to_csv("orders.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")
    options = "--preset fast --algorithm kmeans --k 3"
    arguments = f"cluster orders.csv --by customer_id --truth persona --save m.covey {options}"
    summary = json.loads(CliRunner().invoke(main, f"{arguments} --json").stdout)
    assert summary["n_rows"] == 240 and summary["ari"] > 0.95
    page = (tmp_path / "orders.covey.html").read_text()
    assert "one for each of 240" in page and "C0002" not in page
    CliRunner().invoke(main, "predict m.covey orders.csv -o again.csv")
    assert (tmp_path / "again.csv").read_text() == (tmp_path / "orders.covey.csv").read_text()
    assert list(pd.read_csv("again.csv", sep=";"))[:3] == [
        "customer_id",
        "recency (days)",
        "frequency",
    ]

    output = CliRunner().invoke(main, f"cluster orders.csv --no-report {options}").stdout
    assert output.startswith("This looks like a log") and "--by customer_id" in output
