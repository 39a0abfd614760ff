"""Speed of aggregating a log to one row per customer."""

import numpy as np
import pandas as pd

from covey.tables import write_table
from covey.tables.aggregation.inference import fit_aggregation

from .harness import Case, create_command

PANDAS_SCRIPT = """
import sys
import pandas as pd

def aggregate(log):
    end_time = log["ordered_at"].max()
    shares = pd.get_dummies(log["channel"])
    table = pd.concat([log, shares], axis=1).groupby("customer_id").agg(
        last=("ordered_at", "max"), first=("ordered_at", "min"), frequency=("amount", "size"),
        **{f"{name}_{how}": (name, how) for name in ("amount", "items") for how in ("sum", "mean")},
        **{name: (name, "mean") for name in shares},
    )
    return table.assign(recency=end_time - table.pop("last"), tenure=end_time - table.pop("first"))

if __name__ == "__main__":
    log = pd.read_csv(sys.argv[1], parse_dates=["ordered_at"], date_format="ISO8601")
    aggregate(log).to_csv("pandas.csv")
"""


def generate_log(row_count):
    """Generate a year of orders, 25 for each customer on average, from three segments."""
    rng = np.random.default_rng(0)
    customers = rng.integers(0, row_count // 25, row_count)
    seconds = np.sort(rng.integers(0, 365 * 86_400, row_count))
    channels = np.array(["web", "shop", "phone", "app"], dtype=object)
    columns = {
        "customer_id": customers,
        "ordered_at": pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s"),
        "amount": rng.lognormal(2 + customers % 3, 0.5).round(2),
        "items": 1 + rng.poisson(1 + 2 * (customers % 3)),
        "channel": channels[rng.integers(0, 4, row_count)],
    }
    return pd.DataFrame(columns)


def _create_aggregation_case(row_count):
    def prepare_workloads(directory):
        log, namespace = generate_log(row_count), {"__name__": "baseline"}
        exec(PANDAS_SCRIPT, namespace)
        return lambda: fit_aggregation(log, "customer_id"), lambda: namespace["aggregate"](log)

    return prepare_workloads


def _create_command_case(row_count, command):
    def prepare_workloads(directory):
        write_table(None, generate_log(row_count), directory / "log.csv")
        arguments = ["cluster", "log.csv", "--by", "customer_id", "--save", "model.covey"]
        run_command = create_command(directory, "covey", *arguments)
        if command == "predict":
            run_command()
            run_command = create_command(directory, "covey", "predict", "model.covey", "log.csv")
        return run_command, create_command(directory, "python", "-c", PANDAS_SCRIPT, "log.csv")

    return prepare_workloads


GROUP_BY, SCRIPT = "the same group-by in pandas", "pandas: read, group by, write"
CASES = [
    *(
        Case(
            f"aggregating a log, {row_count:,} rows",
            GROUP_BY,
            _create_aggregation_case(row_count),
            max_ratio=1.5,
            repeat_count=2,
            max_gibibytes=2,
        )
        for row_count in (100_000, 5_000_000)
    ),
    *(
        Case(
            f"covey {command}, by customer, {row_count:,} rows",
            SCRIPT,
            _create_command_case(row_count, command),
            max_gibibytes=2,
        )
        for command in ("cluster", "predict")
        for row_count in (100_000, 5_000_000)
    ),
]
