"""Time and peak memory of clustering a parquet file that is streamed."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .harness import Case, create_command

GROUP_ROWS = 1_000_000
PANDAS_SCRIPT = "import pandas as pd; pd.read_parquet('table.parquet').to_parquet('copy.parquet')"


def write_points(path, row_count):
    """Write four clusters in four float32 columns, one row group at a time."""
    rng, schema = np.random.default_rng(0), pa.schema(dict.fromkeys("abcd", pa.float32()))
    with pq.ParquetWriter(path, schema, use_dictionary=False, compression="none") as writer:
        for _ in range(row_count // GROUP_ROWS):
            labels = rng.integers(0, 4, GROUP_ROWS, dtype=np.int8)
            columns = [
                rng.standard_normal(GROUP_ROWS, dtype=np.float32)
                + np.float32(8) * (labels == index)
                for index in range(4)
            ]
            writer.write_table(pa.table(columns, schema=schema))


def _create_case(row_count):
    def prepare_workloads(directory):
        write_points(directory / "table.parquet", row_count)
        return (
            create_command(directory, "covey", "cluster", "table.parquet"),
            create_command(directory, "python", "-c", PANDAS_SCRIPT),
        )

    return prepare_workloads


CASES = [
    Case(
        f"covey cluster, streamed, {row_count:,} × 4",
        "pandas reading and writing it",
        _create_case(row_count),
        max_gibibytes=2,
    )
    for row_count in (5_000_000, 50_000_000)
]
