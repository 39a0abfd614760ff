"""Tables shared by the task discovery tests."""

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def sales_table():
    """A panel of 10 stores and 60 weeks, in which sales depend on the store and on promo."""
    rng = np.random.default_rng(0)
    weeks = pd.date_range("2022-01-02", periods=60, freq="W")
    keys = [(store, week) for store in range(1, 11) for week in weeks]
    table = pd.DataFrame(keys, columns=["store", "week"])
    table["promo"] = rng.integers(0, 2, len(table))
    table["temperature"] = rng.normal(15, 5, len(table)).round(1)
    mean_sales = 1000 + 100 * (table["store"] * 7 % 11) + 300 * table["promo"]
    return table.assign(sales=(mean_sales + rng.normal(0, 80, len(table))).round(2))


@pytest.fixture(scope="session")
def churn_table():
    """500 customers, in which churn depends on tenure and is leaked by exit_reason."""
    rng = np.random.default_rng(1)
    tenure = rng.integers(1, 60, 500)
    has_churned = rng.random(500) < 1 / (1 + np.exp((tenure - 20) / 8))
    return pd.DataFrame(
        {
            "customer_id": [f"C{index:05}" for index in range(500)],
            "age": pd.array(rng.integers(18, 80, 500), dtype="Int64"),
            "plan": rng.choice(["basic", "plus", "family"], 500),
            "tenure": pd.array(tenure, dtype="Int64"),
            "exit_reason": np.where(has_churned, rng.choice(["price", "moved"], 500), None),
            "churn": np.where(has_churned, "yes", "no"),
        }
    )


@pytest.fixture(scope="session")
def shop_tables():
    """A year of orders and tickets of 300 customers, whose order rate depends on their tier."""
    rng = np.random.default_rng(2)
    is_gold = rng.random(300) < 0.3
    rates = rng.gamma(3, 1, 300) * np.where(is_gold, 8, 2)
    customer_ids = np.repeat(np.arange(300), 1 + rng.poisson(rates))
    end_days = np.where(rng.random(300) < 0.3, rng.uniform(60, 300, 300), 365)
    seconds = (rng.random(len(customer_ids)) * end_days[customer_ids] * 86_400).round()
    orders = pd.DataFrame(
        {
            "customer_id": customer_ids + 1001,
            "ordered_at": pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s"),
            "type": rng.choice(["purchase", "refund"], len(seconds), p=[0.85, 0.15]),
            "amount": rng.lognormal(3 + is_gold[customer_ids], 0.5).round(2),
        }
    ).sort_values("ordered_at", ignore_index=True)
    by_customer = orders.groupby("customer_id")
    customers = pd.DataFrame(
        {
            "id": np.arange(300) + 1001,
            "tier": np.where(is_gold, "gold", "basic"),
            "age": rng.integers(18, 80, 300),
            "revenue": by_customer["amount"].sum().round(2).to_numpy(),
            "seen": by_customer["ordered_at"].max().dt.normalize().to_numpy(),
            "churned": np.where(end_days < 365, "yes", "no"),
        }
    )
    tickets = pd.DataFrame(
        {
            "customer_id": rng.integers(1001, 1301, 500),
            "opened_at": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.integers(0, 365, 500), "D"),
            "minutes": rng.exponential(20, 500).round(1),
        }
    )
    return {"customers": customers, "orders": orders, "tickets": tickets}
