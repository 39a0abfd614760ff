"""Task discovery through ``covey.discover_tasks``."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import covey
from covey import Frame, InputError


def discover_frames(table, context="", **options):
    """Run task discovery without the clustering search."""
    return covey.discover_tasks(table, context, clustering=False, **options)


def test_panel_yields_one_frame_for_each_set_of_examples(sales_table):
    discovery = discover_frames(sales_table, "weekly store sales")
    assert discovery.labels == {
        "store": "entity",
        "week": "entity",
        "promo": "other",
        "temperature": "other",
        "sales": "target_regression",
    }
    top_frame = discovery.frames[0]
    assert top_frame.sentence.endswith("regression model to predict sales for each store and week.")
    assert top_frame.check.shows_gain and top_frame.check.held_out == "later values of week"
    assert {
        (frame.entity, frame.aggregation, frame.time and str(frame.time.window))
        for frame in discovery.frames
    } == {
        (("store", "week"), "identity", None),
        ("store", "sum", None),
        ("week", "sum", None),
        ("store", "sum", "1 week"),
    }
    for frame in discovery.frames:
        assert Frame.from_json(frame.to_json()) == frame
        assert frame.apply(sales_table)["target"].notna().all()
    has_gain = [frame.check.shows_gain for frame in discovery.frames]
    assert has_gain == sorted(has_gain, reverse=True) and not has_gain[-1]


def test_frames_exclude_leaks_and_identifiers(churn_table):
    discovery = discover_frames(churn_table)
    frames = [frame for frame in discovery.frames if frame.target == "churn"]
    assert discovery.labels["churn"] == "target_classification"
    assert [list(frame.check.leaks) for frame in frames] == [["exit_reason"]]
    assert [list(frame.apply(churn_table)) for frame in frames] == [
        ["customer_id", "age", "plan", "tenure", "target"],
    ]
    assert 0.2 < frames[0].check.gain < 0.7


def test_noise_yields_frames_but_is_not_worth_predicting():
    discovery = covey.discover_tasks(np.random.default_rng(0).normal(size=(300, 4)))
    assert list(discovery.labels) == [0, 1, 2, 3]
    assert discovery.frames and not discovery.worth_predicting
    assert "clustering" not in [frame.ml_type for frame in discovery.frames]


def test_unpredictable_formula_target_is_dropped_unless_explicit():
    rng = np.random.default_rng(0)
    orders = pd.DataFrame(
        {"quantity": rng.integers(1, 9, 300), "unit_price": rng.uniform(1, 50, 300).round(2)}
    )
    orders["revenue"] = orders.prod(axis=1)
    assert "formula of quantity, unit_price" in discover_frames(orders).dropped["revenue"]
    [frame] = discover_frames(orders, targets="revenue").frames
    assert list(frame.check.leaks) == ["quantity", "unit_price"] and not frame.check.shows_gain


def test_end_date_of_duration_is_neither_feature_nor_entity():
    rng = np.random.default_rng(0)
    is_urgent = rng.random(300) < 0.3
    hours = rng.integers(1, 9, 300) * np.where(is_urgent, 1, 5)
    created_at = pd.date_range("2024-01-01", periods=300, freq="437min")
    closed_at = created_at + pd.to_timedelta(hours, "h")
    tickets = pd.DataFrame({"created_at": created_at, "closed_at": closed_at, "urgent": is_urgent})
    tickets["hours"] = hours
    frames = [frame for frame in discover_frames(tickets, targets="hours").frames if not frame.time]
    assert frames and all("closed_at" not in frame.apply(tickets) for frame in frames)
    assert all("created_at" in frame.apply(tickets) for frame in frames)


@pytest.mark.parametrize("target", ["sales", "profit"])
def test_target_mentioned_in_context_ranks_first(sales_table, target):
    table = sales_table.assign(
        profit=sales_table["promo"] * 50 + np.random.default_rng(0).normal(0, 20, 600)
    )
    discovery = discover_frames(table, f"weekly {target}", targets=["sales", "profit"])
    assert discovery.frames[0].target == target


def test_forecast_omits_weekdays_without_rows():
    days = pd.bdate_range("2023-01-02", periods=200)
    table = pd.DataFrame({"date": days, "volume": np.random.default_rng(0).uniform(5, 9, 200)})
    [forecast] = [frame for frame in discover_frames(table, targets="volume").frames if frame.time]
    assert forecast.apply(table)["target"].min() >= 5


def test_static_target_is_tested_on_unseen_units(sales_table):
    floor_space = np.random.default_rng(0).normal(size=11)[sales_table["store"]]
    discovery = discover_frames(sales_table.assign(floor_space=floor_space), targets="floor_space")
    frames_by_entity = {frame.entity: frame for frame in discovery.frames}
    assert frames_by_entity["store"].aggregation == "first"
    assert frames_by_entity["store", "week"].check.held_out == "unseen values of store"
    assert not frames_by_entity["store", "week"].check.shows_gain


def test_clear_clusters_yield_clustering_task():
    rng = np.random.default_rng(0)
    true_labels = np.repeat([0, 1, 2], 60)
    table = pd.DataFrame(
        12 * np.eye(3)[true_labels] + rng.normal(size=(180, 3)), columns=list("abc")
    )
    [task] = [task for task in covey.discover_tasks(table).frames if task.ml_type == "clustering"]
    assert "3 clear groups" in task.sentence
    assert len(set(zip(task.apply(table)["target"], true_labels, strict=True))) == 3


def test_mark_reranks_similar_frames(sales_table):
    table = sales_table.assign(
        profit=sales_table["promo"] * 50 + np.random.default_rng(0).normal(0, 20, 600)
    )
    discovery = discover_frames(table, targets=["sales", "profit"])
    top_frame = discovery.frames[0]
    useful_frame = next(
        frame for frame in reversed(discovery.frames) if frame.target != top_frame.target
    )
    assert discovery.mark(useful_frame)[0] == useful_frame
    assert discovery.frames[1].target == useful_frame.target
    assert discovery.mark(top_frame, useful=False)[-1] == top_frame
    with pytest.raises(InputError, match="not one of"):
        discovery.mark(99)


@pytest.mark.parametrize("target", ["customer_id", "zip", "constant", "joined"])
def test_explicit_target_is_always_framed(churn_table, target):
    joined = pd.date_range("2024-01-01", periods=500)
    table = churn_table.assign(zip=np.arange(500) % 7 + 10_000, constant=1, joined=joined)
    frame = discover_frames(table, targets=target).frames[0]
    assert frame.target == target and not frame.check.shows_gain


def test_unknown_target_raises_input_error(churn_table):
    with pytest.raises(InputError, match="whether it is 'churn'"):
        discover_frames(churn_table, targets="chrun")


def test_empty_table_raises_input_error():
    with pytest.raises(InputError, match="empty"):
        discover_frames(pd.DataFrame({"a": []}))


VALUE_STRATEGIES = [
    st.floats(),
    st.integers(-(2**62), 2**62),
    st.integers(1990, 1999),
    st.sampled_from(["a", "b", "", None, "12", "ü"]),
    st.booleans(),
    st.dates(pd.Timestamp("2020-01-01").date(), pd.Timestamp("2020-02-01").date()),
]
COLUMN_NAMES = ["date", "id", "price", "class", "year", "target", "", 0, "AGG", "root"]


@settings(max_examples=25)
@given(st.data(), st.sampled_from([1, 2, 14, 30]))
def test_arbitrary_table_yields_executable_frames(data, row_count):
    names = data.draw(st.lists(st.sampled_from(COLUMN_NAMES), min_size=1, max_size=4, unique=True))
    strategies = (data.draw(st.sampled_from(VALUE_STRATEGIES)) for _ in names)
    columns = (
        data.draw(st.lists(strategy, min_size=row_count, max_size=row_count))
        for strategy in strategies
    )
    table = pd.DataFrame(dict(zip(names, columns, strict=True)))
    discovery = discover_frames(table)
    assert list(discovery.labels) == names
    json.dumps(discovery.to_dict())
    for frame in discovery.frames:
        assert len(frame.apply(table))
