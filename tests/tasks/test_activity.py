"""Discovery of history frames in event logs, and forecasts from them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import covey
from covey.cli import main

FAST_FIT_OPTIONS = {
    "hyperparameters": {"GBM": {"num_boost_round": 30, "learning_rate": 0.2}},
    "num_cpus": 1,
}
LOG_DIRECTORY = Path(__file__).parents[3] / "shared" / "large" / "events"


def discover_history_frames(table):
    frames = covey.discover_tasks(table, clustering=False).frames
    return {
        (frame.target, frame.aggregation, frame.filter and frame.filter.value): frame
        for frame in frames
        if frame.history
    }


@pytest.fixture(scope="module")
def frames(shop_tables):
    return discover_history_frames(shop_tables["orders"])


def test_log_yields_return_count_amount_and_event_type_frames(frames):
    assert {
        *(("AGG", "any", None), ("AGG", "count", None)),
        *(("amount", "sum", None), ("AGG", "any", "refund")),
    } <= frames.keys()
    frame = frames["AGG", "any", None]
    assert frame.sentence.endswith("comes back (or churns) in the next month, from its history.")
    assert frame.check.shows_gain and frame.check.auc > 0.7


def test_window_follows_gaps_between_events(shop_tables):
    orders = shop_tables["orders"]
    start = orders["ordered_at"].min()
    faster = orders.assign(ordered_at=start + (orders["ordered_at"] - start) / 4)
    assert {str(frame.time.window) for frame in discover_history_frames(faster).values()} == {
        "1 week"
    }


def test_unix_times_give_window_in_seconds(shop_tables):
    orders = shop_tables["orders"].rename(columns={"ordered_at": "timestamp"})
    orders["timestamp"] = (orders["timestamp"] - pd.Timestamp(0)).dt.total_seconds().astype(int)
    assert discover_history_frames(orders)["AGG", "any", None].time.window.count == 30 * 86_400


def test_mistyped_year_adds_no_cutoffs(frames, shop_tables):
    orders, frame = shop_tables["orders"], frames["AGG", "any", None]
    mistyped = pd.concat([orders, orders.iloc[:1].assign(ordered_at=pd.Timestamp("2204-01-01"))])
    assert frame.apply(mistyped).equals(frame.apply(orders))


def test_columns_computed_from_whole_log_are_excluded(shop_tables):
    customers = shop_tables["customers"].rename(columns={"id": "customer_id"})
    for frame in discover_history_frames(shop_tables["orders"].merge(customers)).values():
        assert set(frame.exclude) == {"revenue", "seen", "churned"}


@pytest.mark.parametrize("name", ["online-retail", "complete-journey"])
def test_repurchase_is_among_first_three_frames_of_real_log(name):
    if not (path := LOG_DIRECTORY / f"{name}.parquet").exists():
        pytest.skip("needs ../shared")
    frames = covey.discover_tasks(path, clustering=False).frames[:3]
    assert any(frame.aggregation == "any" and not frame.filter for frame in frames)


def test_saved_predictor_forecasts_window_after_log(frames, shop_tables, tmp_path):
    pytest.importorskip("autogluon.tabular")
    orders, frame = shop_tables["orders"], frames["AGG", "any", None]
    result = frame.fit(orders, path=tmp_path / "predictor", **FAST_FIT_OPTIONS)
    forecast = result.predict(orders)
    assert result.auc > 0.7 and forecast.index.tolist() == list(range(1001, 1301))
    has_churned = (shop_tables["customers"]["churned"] == "yes").to_numpy()
    assert forecast[has_churned].mean() < 0.2 < 0.4 < forecast[~has_churned].mean()
    assert len(result.predict(frame.apply(orders).iloc[:7])) == 7
    assert covey.FramePredictor.load(tmp_path / "predictor").predict(orders).equals(forecast)

    orders.to_csv(tmp_path / "orders.csv", index=False)
    paths = [str(tmp_path / name) for name in ("predictor", "orders.csv", "out.csv")]
    output = CliRunner().invoke(main, ["predict", *paths[:2], "-o", paths[2], "--json"])
    assert json.loads(output.stdout)["rows"] == 300
    table = pd.read_csv(paths[2], parse_dates=["ordered_at"])
    assert list(table) == ["customer_id", "ordered_at", "prediction", "probability"]
    assert np.array_equal(table["prediction"], forecast)
    assert (table["ordered_at"] > orders["ordered_at"].max()).all()


def test_predict_command_rejects_directory_without_predictor(tmp_path):
    (tmp_path / "orders.csv").write_text("a\n1\n")
    arguments = [tmp_path, tmp_path / "orders.csv", "-o", tmp_path / "out.csv"]
    output = CliRunner().invoke(main, ["predict", *map(str, arguments)])
    assert output.exit_code == 2 and "no intact predictor" in output.stderr
