"""Speed of reading, schema inference and writing, compared with pandas."""

import numpy as np
import pandas as pd

from covey.tables import infer_schema, read_table, write_table

from .harness import Case


def _generate_numeric_table(row_count, column_count):
    values = np.random.default_rng(5).normal(100, 30, (row_count, column_count))
    return pd.DataFrame(values.round(3)).add_prefix("m")


def _generate_mixed_table(row_count):
    rng = np.random.default_rng(6)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1500, size=row_count), "D")
    return _generate_numeric_table(row_count, 6).assign(
        customer=[f"C{index:07d}" for index in range(row_count)],
        joined=days.strftime("%d.%m.%Y"),
        city=rng.choice(["Köln", "Zürich", "Wien", "Graz"], row_count),
    )


def _create_round_trip(generate_table, file_name, read_file, write_file):
    """Read, encode and write a labelled file. The pandas baseline only reads and writes."""

    def prepare_workloads(directory):
        input_path, output_path = directory / file_name, directory / f"out-{file_name}"
        write_file(generate_table(), input_path)

        def run_covey():
            table = read_table(input_path)
            features = infer_schema(table.frame).extract_features(table.frame)
            write_table(table, {"cluster": np.zeros(features.n_rows, int)}, output_path)

        return run_covey, lambda: write_file(read_file(input_path), output_path)

    return prepare_workloads


def _create_csv_round_trip(generate_table, **csv_options):
    return _create_round_trip(
        generate_table,
        "table.csv",
        lambda path: pd.read_csv(path, **csv_options),
        lambda frame, path: frame.to_csv(path, index=False, **csv_options),
    )


def _prepare_compressed_read(directory):
    """Read a million rows, all of which covey also checks for totals and dialect errors."""
    path = directory / "table.csv.gz"
    compression = {"method": "gzip", "compresslevel": 1}
    _generate_mixed_table(1_000_000).to_csv(path, index=False, compression=compression)
    return lambda: read_table(path), lambda: pd.read_csv(path)


CASES = [
    Case("csv.gz in, 1,000,000 × 9, mixed", "pandas read_csv", _prepare_compressed_read),
    Case(
        "csv in and out, 300,000 × 20 numbers",
        "pandas read_csv, to_csv",
        _create_csv_round_trip(lambda: _generate_numeric_table(300_000, 20)),
        max_ratio=0.5,
    ),
    Case(
        "csv in and out, 200,000 × 9, mixed, decimal commas",
        "pandas read_csv, to_csv, told the format",
        _create_csv_round_trip(
            lambda: _generate_mixed_table(200_000), sep=";", decimal=",", encoding="cp1252"
        ),
    ),
    Case(
        "csv in and out, 200 × 5,000",
        "pandas read_csv, to_csv",
        _create_csv_round_trip(lambda: _generate_numeric_table(200, 5000)),
    ),
    Case(
        "xlsx in and out, 20,000 × 9",
        "pandas read_excel (calamine), to_excel (XlsxWriter)",
        _create_round_trip(
            lambda: _generate_mixed_table(20_000),
            "table.xlsx",
            lambda path: pd.read_excel(path, engine="calamine"),
            lambda frame, path: frame.to_excel(path, index=False, engine="xlsxwriter"),
        ),
    ),
]
