"""Task discovery over related tables."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import covey
from covey import Frame, InputError
from covey.cli import main
from covey.tasks.keys import find_relations


@pytest.fixture(scope="module")
def discovery(shop_tables):
    return covey.discover_tasks(shop_tables)


def get_return_frame(discovery):
    return next(f for f in discovery.frames if f.aggregation == "any" and not f.filter)


def test_history_frame_joins_attributes_and_other_log(discovery, shop_tables):
    assert "orders.customer_id refers to customers.id." in discovery.notes
    frame = get_return_frame(discovery)
    assert frame.table == "orders" and Frame.from_json(frame.to_json()) == frame
    table = frame.apply(shop_tables)
    joined = [name for name in table if name.startswith("customers.")]
    assert joined == ["customers.tier (last)", "customers.age (last)"]
    example, tickets = table.iloc[-1], shop_tables["tickets"]
    is_earlier = tickets["opened_at"] < example["ordered_at"]
    expected = tickets["minutes"][is_earlier & (tickets["customer_id"] == example["customer_id"])]
    assert example["tickets.minutes (total)"] == pytest.approx(expected.sum())


def test_frame_finds_renamed_and_reordered_tables(discovery, shop_tables):
    frame = get_return_frame(discovery)
    assert frame.apply(list(shop_tables.values())[::-1]).equals(frame.apply(shop_tables))
    with pytest.raises(InputError, match="reads the tables 'orders', 'customers', 'tickets'"):
        frame.apply(shop_tables["orders"])


def test_parent_frame_aggregates_only_events_before_its_date(shop_tables):
    orders, rng = shop_tables["orders"], np.random.default_rng(0)
    applied_at = pd.Timestamp("2024-04-01") + pd.to_timedelta(rng.integers(0, 200, 300), "D")
    loans = pd.DataFrame({"customer_id": np.arange(1001, 1301), "applied_at": applied_at})
    earlier = orders.merge(loans).query("ordered_at < applied_at").groupby("customer_id")["amount"]
    totals = earlier.sum().reindex(loans["customer_id"], fill_value=0).to_numpy()
    loans["approved"] = totals * rng.lognormal(0, 0.5, 300) > np.median(totals)
    frame = covey.discover_tasks([loans, orders], targets="approved").frames[0]
    assert frame.check.auc > 0.8
    np.testing.assert_allclose(frame.apply([loans, orders])["table_2.amount (total)"], totals)


def test_find_relations_prefers_named_key_to_overlapping_counter():
    rng = np.random.default_rng(0)
    tables = {
        "users": pd.DataFrame({"id": np.arange(50)}),
        "products": pd.DataFrame({"ProductID": [f"{index:03}" for index in range(20)]}),
        "sales": pd.DataFrame(
            {
                "id": np.arange(400),
                "product_id": rng.integers(0, 20, 400),
                "user_id": rng.integers(0, 50, 400),
            }
        ),
    }
    assert {relation[:4] for relation in find_relations(tables)} == {
        ("sales", "user_id", "users", "id"),
        ("sales", "product_id", "products", "ProductID"),
    }


def test_unrelated_tables_raise_input_error(churn_table, sales_table):
    with pytest.raises(InputError, match="No key links 'churn', 'sales'"):
        covey.discover_tasks({"churn": churn_table, "sales": sales_table})


def test_commands_accept_several_files(shop_tables, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("customers", "orders"):
        shop_tables[name].to_csv(f"{name}.csv", index=False)
    arguments = "tasks customers.csv orders.csv --target customers.tier --save-frame frame.json"
    assert "table customers, with orders" in CliRunner().invoke(main, arguments).stdout
    result = CliRunner().invoke(main, "frame orders.csv customers.csv frame.json -o out.csv --json")
    assert "orders.type: refund (share)" in json.loads(result.stdout)["columns"]
