import numpy as np
import pandas as pd
import pytest


@pytest.fixture(autouse=True)
def use_temporary_directory(monkeypatch, tmp_path):
    """Change the working directory, because AutoGluon saves its models there."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def blob_table():
    """Return three clusters that are separated by one nullable column and one Arrow column."""
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=180)
    spend = pd.array((np.array([100, 400, 100])[labels] + rng.normal(0, 15, 180)).round(), "Int64")
    spend[0] = pd.NA
    visits = pd.array(np.array([5, 5, 30])[labels] + rng.normal(size=180), "double[pyarrow]")
    columns = {"spend": spend, "visits": visits, "kind": np.array(["a", "b", "c"])[labels]}
    return pd.DataFrame(columns, index=range(1000, 1180))
