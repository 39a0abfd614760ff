"""A table of customers with its model, for the tests of editing, drift and SQL export."""

import copy

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import covey
from covey.cli import main


@pytest.fixture(scope="session")
def generate_customers():
    def generate_customers(row_count, seed):
        rng = np.random.default_rng(seed)
        group = rng.choice(4, row_count, p=[0.4, 0.3, 0.2, 0.1])

        def draw_normal(means, std):
            return rng.normal(np.array(means)[group], std)

        plans = np.array(["basic", "plus", "plus", 'O\'Neil \\ "pro"'])[group]
        days = pd.to_timedelta(draw_normal([200, 900, 200, 900], 60).round(), "D")
        columns = {
            "customer_id": [f"C{seed}-{i:05}" for i in range(row_count)],
            "spend": np.exp(draw_normal([3, 5, 5, 7], 0.2)).round(2),
            "tenure": draw_normal([12, 12, 60, 60], 4).round().clip(1),
            "visits": draw_normal([5, 20, 5, 20], 1.5).round().clip(0),
            "joined": (pd.Timestamp("2020-01-01") + days).strftime("%Y-%m-%d"),
            "plan": np.where(rng.random(row_count) < 0.1, "basic", plans),
            "noise": rng.normal(size=row_count),
            "responded": np.where(rng.random(row_count) < 0.1 + 0.2 * (group == 1), "yes", "no"),
        }
        return pd.DataFrame(columns)

    return generate_customers


@pytest.fixture(scope="session")
def customers(generate_customers):
    return generate_customers(700, 0)


@pytest.fixture(scope="session")
def fitted_model(customers):
    return covey.AutoCluster(k=4, preset="fast", describe="responded").fit(customers)


@pytest.fixture
def model(fitted_model):
    """Return a copy of the fitted estimator that a test may edit."""
    return copy.copy(fitted_model)


@pytest.fixture
def run_covey(tmp_path, monkeypatch, fitted_model, customers):
    """Return a function that runs a command beside m.covey and customers.csv."""
    monkeypatch.chdir(tmp_path)
    fitted_model.save("m.covey")
    customers.to_csv("customers.csv", index=False)
    return lambda *arguments: CliRunner().invoke(main, arguments, catch_exceptions=False)
