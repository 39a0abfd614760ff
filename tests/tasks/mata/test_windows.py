"""Time windows of forecast frames."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from covey import Frame, InputError

START_DATE = pd.Timestamp("2024-01-01")
event_strategy = st.lists(
    st.tuples(st.integers(0, 2), st.integers(0, 19), st.integers(1, 9)), max_size=25
)


def make_forecast_frame(aggregation="sum", entity="entity_id", **time):
    return Frame.from_dict(
        {
            "entity": entity,
            "target": "amount",
            "column_aggregate_operation": aggregation,
            "ml_type": "regression",
            "time": {"column": "time", **time},
        }
    )


def make_event_table(rows):
    """Build a table from ``rows`` and a daily entity that fixes the time range and interval."""
    table = pd.DataFrame(
        [*rows, *((9, day, 1) for day in range(20))], columns=["entity_id", "day", "amount"]
    )
    return table.assign(time=START_DATE + pd.to_timedelta(table.pop("day"), unit="D"))


@given(event_strategy, st.sampled_from(["sum", "max"]), *(st.integers(low, 5) for low in (1, 0, 1)))
def test_windows_match_reference_loop(rows, aggregation, window, lead, lag):
    table = make_event_table(rows)
    frame = make_forecast_frame(aggregation, window=f"{window}d", lead=f"{lead}d", lag=f"{lag}d")
    day = (table["time"] - START_DATE).dt.days
    expected = []
    for entity_id, amounts in table.groupby("entity_id")["amount"]:
        for cutoff in range(window, 20 - lead - window + 1, window):
            past = amounts[(day >= cutoff - lag) & (day < cutoff)]
            future = amounts[(day >= cutoff + lead) & (day < cutoff + lead + window)]
            if (day[amounts.index] < cutoff).any() and (aggregation == "sum" or len(future)):
                expected.append(
                    (entity_id, cutoff, len(past), past.mean(), future.agg(aggregation))
                )
    actual = frame.apply(table)
    actual["time"] = (actual["time"] - START_DATE).dt.days
    columns = ["entity_id", "time", "rows (count)", "amount (mean)", "target"]
    np.testing.assert_allclose(actual[columns].to_numpy(float), expected)


@given(event_strategy, st.sampled_from([3, 9, 12]))
def test_window_features_ignore_rows_after_cutoff(rows, day):
    table = make_event_table(rows)
    table["kind"] = table["amount"].map(lambda amount: "ab"[amount % 2])
    cutoff = START_DATE + pd.Timedelta(days=day)
    modified_table = table.copy()
    modified_table.loc[table["time"] >= cutoff, ["amount", "kind"]] = [1000, "z"]
    frame = make_forecast_frame(window="3 days", lead="1 day", lag="7 days")
    before, after = (
        frame.apply(source).query("time <= @cutoff", local_dict={"cutoff": cutoff})
        for source in (table, modified_table)
    )
    assert not before["target"].equals(after["target"])
    feature_texts = [result.drop(columns="target").to_csv() for result in (before, after)]
    assert feature_texts[0] == feature_texts[1]


def test_monthly_windows_follow_calendar_and_omit_incomplete_month():
    table = pd.DataFrame(
        {"time": pd.date_range("2024-01-01", "2024-04-10", tz="Europe/Lisbon"), "amount": 1}
    )
    actual = make_forecast_frame(entity=None, window="1 month").apply(table)
    assert actual["time"].dt.month.tolist() == [2, 3]
    assert actual["target"].tolist() == [29, 31]


def test_windows_support_numeric_time_axis():
    table = pd.DataFrame({"time": [2003, 2001, 2002, 2004], "amount": [3, 1, 2, 4]})
    actual = make_forecast_frame(entity=None, window=1, lag=2).apply(table)
    assert actual[["time", "amount (last)", "target"]].to_numpy().tolist() == [
        [2002, 1, 2],
        [2003, 2, 3],
        [2004, 3, 4],
    ]


@pytest.mark.parametrize(
    ("window", "message"), [("1 year", "no full window"), (7, "holds dates"), ("1 second", "limit")]
)
def test_invalid_window_raises_input_error(window, message):
    with pytest.raises(InputError, match=message):
        make_forecast_frame(window=window).apply(
            make_event_table([(entity_id, 0, 1) for entity_id in range(30)])
        )
