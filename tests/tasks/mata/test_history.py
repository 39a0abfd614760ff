"""History features of event logs, and forecasts after the end of a table."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from covey import Frame, InputError
from covey.tables.typed_columns import parse_table
from covey.tasks.mata.interpreter import build_forecast_examples
from covey.tasks.mata.parsing import parse_values

START_DATE = pd.Timestamp("2024-01-01")
event_strategy = st.lists(
    st.tuples(st.integers(0, 3), st.integers(0, 19), st.integers(1, 9), st.sampled_from("ab")),
    max_size=25,
)


def make_frame(aggregation="sum", target="amount", time=(), **fields):
    history = {"lags": ["2 days", "7 days"], "shares": [["kind", ["a"]]]}
    return Frame.from_dict(
        {
            "entity": "user",
            "target": target,
            "column_aggregate_operation": aggregation,
            "ml_type": "classification" if aggregation == "any" else "regression",
            "time": {"column": "time", "window": "3 days", "history": history, **dict(time)},
            **fields,
        }
    )


def make_log(rows):
    """Build a log from ``rows`` and a daily user that fixes the time range and both kinds."""
    rows = [*rows, *((9, day, 1 + day % 2, "ab"[day % 2]) for day in range(20))]
    table = pd.DataFrame(rows, columns=["user", "day", "amount", "kind"])
    return table.assign(time=START_DATE + pd.to_timedelta(table.pop("day"), unit="D"))


@settings(max_examples=15)
@given(event_strategy, st.integers(0, 4))
def test_history_matches_reference_loop(rows, lead):
    table = make_log(rows)
    expected = []
    for cutoff in range(3, 20 - lead - 3 + 1, 3):
        for user, events in table.assign(day=table["time"].dt.day - 1).groupby("user"):
            past = events[events["day"] < cutoff]
            future = events[events["day"].between(cutoff + lead, cutoff + lead + 2)]
            if len(past):
                recent = past[past["day"] >= cutoff - 7]
                expected.append(
                    [
                        *(user, cutoff - past["day"].max(), len(past), past["amount"].mean()),
                        *((past["kind"] == "a").mean(), recent["amount"].sum()),
                        future.loc[future["kind"] == "b", "amount"].sum(),
                    ]
                )
    frame = make_frame(time={"lead": f"{lead}d"}, filter=["kind", "=", "b"])
    columns = ["user", "recency", "frequency", "amount (mean)", "kind: a (share)"]
    actual = frame.apply(table)[[*columns, "amount (total, last 7 days)", "target"]]
    np.testing.assert_allclose(actual.to_numpy(float), expected)


@settings(max_examples=8)
@given(event_strategy, event_strategy, st.sampled_from([3, 9, 12]))
def test_history_features_ignore_events_from_cutoff_on(rows, other_rows, day):
    """Replacing all later events, in the log and in a related log, changes no feature."""
    join = {"kind": "history", "table": "calls", "key": "user", "on": "user", "time": "time"}
    joins = [join | {"columns": ["amount", "kind"]}]
    frame = make_frame("any", "AGG", filter=["kind", "=", "a"], table="orders", joins=joins)
    past = [row for row in rows if row[1] < day]
    cutoff = START_DATE + pd.Timedelta(days=day)

    def compute_features(later_rows):
        log = make_log(past + [row for row in later_rows if row[1] >= day])
        log["shipped"] = log["time"] + pd.Timedelta(days=2)
        examples = frame.apply({"orders": log, "calls": log})
        return examples[examples["time"] <= cutoff].drop(columns="target").to_csv()

    assert compute_features(rows) == compute_features([*other_rows, (0, day, 1000, "c")])


def test_history_window_without_events_is_an_example():
    table = make_log([(0, 1, 5, "a"), (0, 10, 5, "a")])
    examples = make_frame("count", "AGG").apply(table).query("user == 0")
    assert examples["target"].tolist() == [0, 0, 1, 0, 0]
    returns = make_frame("any", "AGG").apply(table).query("user == 0")
    assert returns["target"].tolist() == [False, False, True, False, False]


@pytest.mark.parametrize("history", [{}, None])
@pytest.mark.parametrize(
    ("times", "window", "cutoff_index"),
    [
        (pd.date_range("2024-01-01", periods=40, tz="Europe/Lisbon"), "1 week", 28),
        (pd.date_range("2024-01-01", periods=130), "1 month", 91),
        (pd.date_range("2020-01-01", periods=40, freq="MS"), "1 quarter", 30),
        (pd.Index(range(1980, 2020)), 2, 30),
    ],
)
def test_forecast_features_equal_training_features(times, window, cutoff_index, history):
    table = pd.MultiIndex.from_product([[1, 2], times], names=["user", "time"]).to_frame(False)
    table["amount"] = np.random.default_rng(0).normal(size=len(table))
    frame, cutoff = make_frame(time={"window": window, "history": history}), times[cutoff_index]
    forecast = build_forecast_examples(frame, table[table["time"] < cutoff].reset_index(drop=True))
    expected = frame.apply(table).query("time == @cutoff", local_dict={"cutoff": cutoff})
    assert forecast.keys["time"].tolist() == [cutoff, cutoff]
    np.testing.assert_allclose(forecast.features, expected[list(forecast.features)])


def test_history_frame_round_trips_as_version_2():
    frame = make_frame(time={"history": {"attributes": ["age"]}})
    assert frame.to_dict()["version"] == 2 and Frame.from_json(frame.to_json()) == frame


@pytest.mark.parametrize(
    ("time", "message"),
    [
        ({"history": True}, "'time.history'"),
        ({"history": {"lags": ["1 month"]}}, "'time.history.lags'"),
        ({"history": {"shares": {"kind": ["a"]}}}, "'time.history.shares'"),
        ({"history": {"shares": [["kinds", ["a"]]]}}, "write 'kind'"),
        ({"lag": "3 days"}, "'time.lag'"),
    ],
)
def test_invalid_history_raises_input_error(time, message):
    with pytest.raises(InputError, match=message):
        make_frame(time=time).apply(make_log([]))


def test_parse_values_of_large_table_equals_parse_table():
    rng, row_count = np.random.default_rng(0), 60_000
    table = pd.DataFrame(
        {
            "order": np.char.add("ORD", np.arange(row_count).astype(str)),
            "region": rng.choice(["north", "North ", "south", "n/a"], row_count),
            "price": rng.choice(["$1.50", "$2", ""], row_count),
            "day": 20240101 + rng.integers(0, 28, row_count),
            "rare_day": np.where(np.arange(row_count) == 7, 20240102, 20240101),
            "weight": rng.normal(size=row_count),
        }
    ).set_axis(np.arange(row_count)[::-1])
    table.loc[5, "region"] = "west"
    pd.testing.assert_frame_equal(parse_values(table)[0], parse_table(table).values)
