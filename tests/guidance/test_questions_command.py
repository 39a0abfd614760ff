"""The guidance options of ``covey cluster``."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from covey.cli import main


def run_command(options, replies=None):
    arguments = shlex.split(f"cluster t.csv --preset fast --no-report {options}")
    return CliRunner().invoke(main, arguments, input=replies, catch_exceptions=False)


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, group = np.random.default_rng(0), np.arange(90) % 3
    table = pd.DataFrame({"id": [f"C{i:04d}" for i in range(90)], "age": 20 * group + 20})
    table["age"] += rng.integers(0, 6, 90)
    table["spend"] = (300 * (group == 1) + rng.normal(100, 10, 90)).round(2)
    table["churn"] = np.where(group == 2, "yes", "no")
    table["kind"] = ["a", "a", "b", "b"] + [""] * 86
    table.to_csv("t.csv", index=False)
    return table


def test_ask_shows_both_rows_and_its_answers_file_repeats_the_run(table):
    result = run_command("--ask 9 --json", "y\nmaybe\nn\n?\nn\nq\n")
    answers = pd.read_csv(json.loads(result.stdout)["answers"])
    assert answers["answer"].tolist() == ["yes", "no", "unknown", "no"]
    assert all(table["id"][row] in result.stderr for row in answers.iloc[:, :2].to_numpy().flat)
    assert run_command("--answers t.answers.csv -o again.csv").exit_code == 0
    assert Path("again.csv").read_bytes() == Path("t.covey.csv").read_bytes()

    run_command("--ask 1", "n\n")
    run_command("--ask 1 --answers t.answers.csv", "n\n")
    assert [len(pd.read_csv(f"t.answers{suffix}.csv")) for suffix in ("", "-2")] == [5, 1]

    table[::-1].to_csv("t.csv", index=False)
    result = run_command("--answers t.answers.csv -o other.csv")
    assert result.exit_code == 2 and "use the original table" in result.stderr


def test_guidance_options_hold_in_the_output_file():
    options = "--known-labels kind --outcome churn --weight age=2 --min-cluster-size 20%"
    assert run_command(options).exit_code == 0
    labels = pd.read_csv("t.covey.csv")["cluster"]
    assert labels[0] == labels[1] != labels[2] == labels[3]
    assert labels.value_counts().min() >= 18


@pytest.mark.parametrize(
    "options",
    ["--weight age", "--weight id=2", "--ask -1", "--answers none.csv", "--ask 1 --answers t.csv"],
)
def test_invalid_guidance_option_exits_without_output(options):
    assert run_command(options).exit_code == 2
    assert [path.name for path in Path().iterdir()] == ["t.csv"]
