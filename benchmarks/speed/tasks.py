"""Speed of task discovery and frames. There is no peer library, so the baselines use pandas."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import covey
from covey.knowledge.store import open_knowledge_base
from covey.labellers import DEFAULT_LABELLER
from covey.labellers.runtime import load_labeller
from covey.registry import default_registry
from covey.tables.typed_columns import parse_table
from covey.tasks.labels import label_columns

from .harness import Case, create_command

MEAN_PRICE_FRAME = {
    "entity": "order_date",
    "target": "AGG",
    "filter_by": {"region": "north"},
    "filter_operation": {"region": "="},
    "column_aggregate_operation": "mean",
    "row_aggregate_by": ["revenue", "quantity"],
    "row_operation": "/",
    "ml_type": "regression",
}


def generate_orders(row_count, measure_count=10):
    """Generate an Arrow table of ten sales columns and ``measure_count`` Gaussian columns."""
    rng = np.random.default_rng(5)
    measures = rng.normal(size=(row_count, measure_count)).round(4)
    quantity, price = rng.integers(1, 9, row_count), rng.uniform(1, 90, row_count).round(2)
    columns = {
        "order_id": np.char.add("ORD", np.arange(row_count).astype(str)),
        "order_date": np.datetime64("2021-01-01") + np.sort(rng.integers(0, 900, row_count)),
        "customer_id": rng.integers(0, row_count // 20, row_count),
        "region": rng.choice(["north", "south", "east", "west"], row_count),
        "channel": rng.choice(["web", "shop", "phone"], row_count),
        "quantity": quantity,
        "unit_price": price,
        **{f"measure_{index}": column for index, column in enumerate(measures.T)},
        "revenue": (quantity * price).round(2),
        "profit": (quantity * price / 5 + 20 * measures[:, 0] + rng.normal(0, 9, row_count)).round(
            2
        ),
        "returned": np.where(rng.random(row_count) < 0.1 + 0.2 * (measures[:, 1] > 0), "yes", "no"),
    }
    return pa.table(columns)


def _convert_to_pandas(table):
    return table.to_pandas(date_as_object=False)


def _create_command_case(row_count, name, *arguments):
    def prepare_workloads(directory):
        path = directory / "orders.csv"
        pyarrow.csv.write_csv(
            generate_orders(row_count), path, pyarrow.csv.WriteOptions(quoting_style="none")
        )
        (directory / "frame.json").write_text(json.dumps(MEAN_PRICE_FRAME))
        baseline = create_command(
            directory, "python", "-c", f"import pandas; pandas.read_csv({path.name!r})"
        )
        return create_command(directory, "covey", name, path.name, *arguments), baseline

    return prepare_workloads


def _prepare_labelling(directory):
    table = _convert_to_pandas(generate_orders(1000))
    labeller = load_labeller(
        default_registry().task_labellers[DEFAULT_LABELLER], open_knowledge_base()
    )
    return (
        lambda: label_columns(parse_table(table), "orders of a web shop", labeller),
        lambda: table.describe(include="all"),
    )


def _create_discovery_case(row_count, measure_count):
    def prepare_workloads(directory):
        table = _convert_to_pandas(generate_orders(row_count, measure_count))
        return lambda: covey.discover_tasks(table), lambda: table.describe(include="all")

    return prepare_workloads


def _prepare_frame(directory):
    table, frame = (
        _convert_to_pandas(generate_orders(1_000_000)),
        covey.Frame.from_dict(MEAN_PRICE_FRAME),
    )

    def aggregate_with_pandas():
        rows = table[table["region"] == "north"]
        rows = rows.assign(target=rows["revenue"] / rows["quantity"])
        rows = rows.drop(columns=["revenue", "quantity"]).set_index("order_date")
        is_number = rows.dtypes.map(pd.api.types.is_numeric_dtype)
        return rows.groupby(level=0).agg(dict(is_number.map({True: "mean", False: "first"})))

    return lambda: frame.apply(table), aggregate_with_pandas


READ_BASELINE, DESCRIBE_BASELINE = "pandas reading the file", "DataFrame.describe"
CASES = [
    Case(
        "labelling 20 columns",
        DESCRIBE_BASELINE,
        _prepare_labelling,
        repeat_count=5,
        warm_up=True,
        max_seconds=0.2,
    ),
    Case(
        "discover_tasks, 1,000 × 20",
        DESCRIBE_BASELINE,
        _create_discovery_case(1000, 10),
        warm_up=True,
    ),
    Case(
        "discover_tasks, 2,000 × 500",
        DESCRIBE_BASELINE,
        _create_discovery_case(2000, 490),
        warm_up=True,
    ),
    Case(
        "covey tasks, 1,000 × 20", READ_BASELINE, _create_command_case(1000, "tasks"), warm_up=True
    ),
    Case(
        "covey tasks, 1,000,000 × 20",
        READ_BASELINE,
        _create_command_case(1_000_000, "tasks"),
        max_seconds=10,
    ),
    Case("Frame.apply, 1,000,000 × 20", "the same steps in pandas", _prepare_frame),
    Case(
        "covey frame, 1,000,000 × 20",
        READ_BASELINE,
        _create_command_case(1_000_000, "frame", "frame.json", "-o", "out.csv"),
    ),
]
