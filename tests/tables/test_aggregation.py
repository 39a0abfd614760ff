"""Aggregation of a log to one row per entity."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from covey import InputError
from covey.tables import infer_schema
from covey.tables.aggregation import aggregator
from covey.tables.aggregation.inference import find_log_key, fit_aggregation
from covey.tables.aggregation.rule import AggregationRule


@pytest.fixture(scope="module")
def lines():
    """Order lines, with missing prices and a country that is missing in some rows."""
    rng = np.random.default_rng(0)
    orders = np.repeat(np.arange(300), rng.integers(1, 5, 300))
    customers, row_count = rng.integers(0, 60, 300)[orders], len(orders)
    days = rng.integers(0, 360, 300)[orders]
    return pd.DataFrame(
        {
            "InvoiceNo": orders + 5000,
            "CustomerID": customers.astype(str),
            "date": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
            "quantity": rng.integers(1, 9, row_count),
            "price": np.where(
                rng.random(row_count) < 0.1, np.nan, rng.uniform(1, 9, row_count).round(2)
            ),
            "category": rng.choice(["food", "toys", "books"], row_count),
            "country": np.where(
                rng.random(row_count) < 0.2, None, np.array(["FR", "DE"])[customers % 2]
            ),
        }
    )


def test_fit_aggregation_matches_pandas(lines):
    grouped = lines.assign(revenue=lines["quantity"] * lines["price"]).groupby(
        lines["CustomerID"].astype(int)
    )
    expected = {
        "recency (days)": (lines["date"].max() - grouped["date"].max()).dt.days,
        "frequency": grouped["InvoiceNo"].nunique(),
        "tenure (days)": (lines["date"].max() - grouped["date"].min()).dt.days,
        "quantity × price (total)": grouped["revenue"].sum(),
        "quantity (total)": grouped["quantity"].sum(),
        "price (mean)": grouped["price"].mean(),
        "category: toys (share)": grouped["category"].agg(lambda values: (values == "toys").mean()),
    }
    table = fit_aggregation(lines, "CustomerID")[1].frame
    np.testing.assert_allclose(table[list(expected)], pd.DataFrame(expected))
    assert table["country"].fillna("").tolist() == grouped["country"].last().fillna("").tolist()
    assert "price (total)" not in table


@settings(max_examples=6)
@given(seed=st.integers(0, 99), chunk_count=st.integers(2, 5))
def test_chunks_in_any_order_give_identical_table(lines, seed, chunk_count):
    rule, expected = fit_aggregation(lines, "CustomerID")
    rule = AggregationRule.from_json(json.loads(json.dumps(rule.to_json())))
    shuffled, merged = lines.sample(frac=1, random_state=seed), aggregator.LogAggregator(rule)
    for index in range(chunk_count):
        merged.add_chunk(
            shuffled.iloc[index::chunk_count] if index else shuffled.iloc[::chunk_count][:9]
        )
    merged.add_chunk(shuffled.iloc[::chunk_count][9:])
    assert merged.build_table().frame.to_csv() == expected.frame.to_csv()


def test_other_date_order_in_later_chunk_applies_to_all_chunks(lines, monkeypatch):
    monkeypatch.setattr(aggregator, "_BATCH_ROWS", 10)
    lines = lines.iloc[np.argsort(lines["date"].dt.day, kind="stable")]
    day_first, month_first = (
        lines.assign(date=lines["date"].dt.strftime(form)) for form in ("%d/%m/%Y", "%m/%d/%Y")
    )
    rule, expected = fit_aggregation(day_first, "CustomerID")
    actual = aggregator.aggregate_log(rule, lambda: [month_first[:100], month_first[100:]])
    assert actual.frame.to_csv() == expected.frame.to_csv()


def test_missing_keys_and_mistyped_year_change_no_other_row(lines):
    extra = lines.iloc[:3].assign(CustomerID=["", "N/A", " 99 "], date=pd.Timestamp("2204-01-01"))
    table = fit_aggregation(pd.concat([lines, extra]), "CustomerID")[1]
    assert table.frame[:-1].to_csv() == fit_aggregation(lines, "CustomerID")[1].frame.to_csv()
    assert table.frame["CustomerID"].iloc[-1] == "99"
    assert "Rows without a 'CustomerID' are left out: 2." in table.notes


def test_log_without_time_has_no_recency(lines):
    table = fit_aggregation(lines[["CustomerID", "price"]], "CustomerID")[1]
    assert list(table.frame) == ["CustomerID", "frequency", "price (mean)"]


@pytest.mark.parametrize(
    ("by", "message"),
    [("row", "never repeats"), ("one", "fewer than two"), ("Customer", "no column")],
)
def test_unusable_key_raises_input_error(lines, by, message):
    with pytest.raises(InputError, match=message):
        fit_aggregation(lines.assign(row=range(len(lines)), one=1), by)


def test_find_log_key_ignores_table_of_one_row_per_customer(lines):
    assert find_log_key(lines, infer_schema(lines)) == "CustomerID"
    customers = lines.assign(CustomerID=range(len(lines)), store_id=np.arange(len(lines)) % 30)
    assert find_log_key(customers, infer_schema(customers)) is None
