"""Speed of the drift check and of exported SQL, compared with predict."""

import duckdb
import numpy as np
import pandas as pd

import covey

from .harness import Case


def _create_case(row_count, operation):
    def prepare_workloads(directory):
        rng = np.random.default_rng(0)
        centres = 4 * rng.normal(size=(6, 10))
        values = centres[rng.integers(6, size=row_count)] + rng.normal(size=(row_count, 10))
        table = pd.DataFrame(values).add_prefix("m")
        model = covey.AutoCluster(k=6, preset="fast").fit(table[:2000])
        connection = duckdb.connect()
        connection.register("input", table)
        workloads = {
            "check_drift": lambda: model.check_drift(table),
            "to_sql and DuckDB": lambda: connection.execute(model.to_sql("duckdb")).df(),
        }
        return workloads[operation], lambda: model.predict(table)

    return prepare_workloads


CASES = [
    Case(f"{operation}, {row_count:,} × 10", "predict", _create_case(row_count, operation))
    for operation in ("check_drift", "to_sql and DuckDB")
    for row_count in (1000, 1_000_000)
]
