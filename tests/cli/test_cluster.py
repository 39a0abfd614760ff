import html
import json
import re
import shlex
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from covey.api import cluster_files, prediction
from covey.cli import main

OUTPUT_COLUMNS = ["cluster", "cluster_strength", "cluster_outlier", "cluster_note"]


def run_command(line):
    return CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)


def run_json_command(line):
    result = run_command(f"{line} --json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def read_files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    kind = np.repeat([0, 1, 2], [60, 40, 25])
    table = pd.DataFrame(
        {
            "code": [f"{number:05d}" for number in rng.permutation(125)],
            "spend": [f"${value:,.2f}" for value in rng.normal(1000 + 900 * kind, 60)],
            "visits": rng.normal(20 + 15 * (kind == 1), 1.3).round(1),
            "kind": np.array(["a", "b", "c"])[kind],
        }
    )
    table.to_csv("data.csv", index=False)
    return table


def test_cluster_writes_table_and_report_by_default():
    result = run_command("cluster data.csv")
    assert result.stdout.startswith("Clear structure: 3 segments")
    assert sorted(read_files()) == ["data.covey.csv", "data.covey.html", "data.csv"]
    before, after = (Path(name).read_text().splitlines() for name in ("data.csv", "data.covey.csv"))
    assert [line.rsplit(",", len(OUTPUT_COLUMNS))[0] for line in after] == before
    assert after[0].split(",")[4:] == OUTPUT_COLUMNS


def test_cluster_json_has_documented_keys():
    summary = run_json_command(
        "cluster data.csv --truth kind --no-report -o out.parquet --profiles p.xlsx"
    )
    assert next(iter(summary)) == "verdict"
    assert (summary["n_clusters"], summary["cluster_column"], summary["ari"]) == (3, "cluster", 1)
    assert list(summary["columns"].values()) == ["identifier", "number", "number", "ignored"]
    assert {"algorithm", "params", "alternatives"} <= set(summary)
    assert sorted(read_files()) == ["data.csv", "out.parquet", "p.xlsx"]
    assert len(pd.read_excel("p.xlsx", engine="calamine")) == 3 * 2


def test_report_command_reproduces_run():
    run_command(
        "cluster data.csv --k 4..5 --seed 3 --describe kind --role visits=number -o 'my out.csv'"
    )
    first = read_files()
    command = html.unescape(re.search("<pre>(.*)</pre>", first["my out.covey.html"].decode())[1])
    Path("my out.csv").unlink()
    run_command(command.removeprefix("covey "))
    assert read_files() == first


def test_cluster_preserves_and_ignores_previous_output_columns():
    run_command("cluster data.csv --k 5 --preset fast")
    summary = run_json_command("cluster data.covey.csv -o again.csv")
    assert (summary["cluster_column"], summary["n_clusters"]) == ("cluster_2", 3)
    assert {summary["columns"][name] for name in OUTPUT_COLUMNS} == {"ignored"}
    assert pd.read_csv("again.csv")["cluster"].nunique() == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("missing.csv", "missing.csv"),
        ("data.csv -o data.csv", "never overwritten"),
        ("data.csv --save data.csv", "never overwritten"),
        ("data.csv -o out.csv --report out.csv", "same file"),
        ("data.csv -o out.txt2", "no format"),
        ("data.csv --report nowhere/page.html", "does not exist"),
        ("data.csv --report p.html --no-report", "contradict"),
        ("data.csv --k many", "3..8"),
        ("data.csv --k 200", "125 different"),
        ("data.csv --role spend", "zip=category"),
        ("data.csv --truth kinds", "'kind'"),
        ("data.csv --keep-numbering data.csv", "not a covey model"),
    ],
)
def test_cluster_error_exits_2_and_writes_nothing(options, message):
    before = read_files()
    result = run_command(f"cluster {options}")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr.splitlines()[-1]
    assert read_files() == before


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_failed_write_preserves_existing_files(error, monkeypatch):
    run_command("cluster data.csv --save m.covey --preset fast")
    before = read_files()

    def raise_error(*_):
        raise error

    monkeypatch.setattr(cluster_files, "build_output_columns", raise_error)
    assert run_command("cluster data.csv --save m.covey --k 2 --preset fast").exit_code in (2, 130)
    assert read_files() == before


def test_predict_reproduces_fit_and_refit_keeps_cluster_ids(table):
    run_command("cluster data.csv --save m.covey")
    assert run_command("predict m.covey data.csv -o again.csv").stdout.startswith("Clear structure")
    assert read_files()["again.csv"] == read_files()["data.covey.csv"]
    table[45:].to_csv("later.csv", index=False)
    summary = run_json_command("cluster later.csv --keep-numbering m.covey")
    assert ([segment["size"] for segment in summary["segments"]], summary["moved"]) == (
        [15, 40, 25],
        0,
    )


def test_predict_streams_and_counts_unseen_values(table, monkeypatch):
    run_command("cluster data.csv --save m.covey --no-report")
    table.loc[0, "kind"], table.loc[1, "visits"] = "z", 1e7
    header, rows = table.assign(padding="x" * 500).to_csv(index=False).split("\n", 1)
    Path("long.csv").write_text(f"{header}\n{rows * 300}")
    lengths, original = [], prediction.build_output_columns
    monkeypatch.setattr(
        prediction,
        "build_output_columns",
        lambda *a: lengths.append(len(a[1].labels)) or original(*a),
    )
    result = run_command("predict m.covey long.csv -o long.parquet --json")
    assert len(lengths) > 1 and sum(lengths) == 37_500
    assert json.loads(result.stdout)["unseen_categories"] == {"kind": 300}
    assert "300 of 37,500 rows are far" in result.stderr
    assert pd.read_parquet("long.parquet")["cluster"].value_counts().tolist() == [
        18000,
        12000,
        7500,
    ]


def test_predict_error_names_missing_column(table):
    run_command("cluster data.csv --save m.covey --no-report --preset fast")
    table.drop(columns="visits").to_csv("new.csv", index=False)
    result = run_command("predict m.covey new.csv -o out.csv")
    assert result.exit_code == 2 and "'visits'" in result.stderr
    assert "out.csv" not in read_files()


def test_demo_recovers_wine_cultivars(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    summary = run_json_command("demo")
    assert summary["ari"] > 0.8
    assert Path(summary["report"]).is_file()
