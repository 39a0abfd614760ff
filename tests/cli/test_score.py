import json

import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.datasets import make_blobs
from sklearn.preprocessing import minmax_scale

import covey
from covey.cli import main

X, LABELS = make_blobs(60, 2, random_state=0)
TABLE = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "group": LABELS})


@pytest.fixture
def run_score(tmp_path):
    def invoke_command(table, *options):
        table.to_csv(tmp_path / "t.csv", index=False)
        return CliRunner().invoke(main, ["score", str(tmp_path / "t.csv"), *options])

    return invoke_command


def test_score_uses_unscaled_numbers_and_reports_unused_columns(run_score):
    result = run_score(
        TABLE.assign(id=range(60), town=["x", "y"] * 30), "--labels", "group", "--json"
    )
    assert json.loads(result.stdout) == pytest.approx(covey.score(X, LABELS))
    assert "'id', 'town'" in result.stderr


def test_score_applies_view_and_index_options(run_score):
    result = run_score(TABLE, "--labels", "group", "--view", "thesis", "--index", "dunn", "--json")
    assert json.loads(result.stdout) == pytest.approx(covey.score(minmax_scale(X), LABELS, "dunn"))


def test_score_drops_noise_and_missing_labels(run_score):
    table = TABLE.assign(group=["-1"] * 4 + [""] * 2 + list(LABELS[6:]))
    result = run_score(table, "--labels", "group", "--noise", "drop", "--json")
    assert json.loads(result.stdout) == pytest.approx(covey.score(X[6:], LABELS[6:]))
    assert "no label: 2" in result.stderr


def test_score_imputes_missing_values_and_prints_table(run_score):
    result = run_score(TABLE.assign(a=TABLE["a"].mask(TABLE.index < 3)), "--labels", "group")
    assert "davies_bouldin" in result.stdout and "lower" in result.stdout
    assert "mean: 3" in result.stderr


@pytest.mark.parametrize(
    ("table", "column", "expected_message"),
    [
        (TABLE, "grup", "'group'"),
        (TABLE.assign(group=1), "group", "under two labels"),
        (TABLE[["group"]].assign(town=["x", "y"] * 30), "group", "--view"),
    ],
)
def test_score_exits_2_on_invalid_input(run_score, table, column, expected_message):
    result = run_score(table, "--labels", column)
    assert result.exit_code == 2 and expected_message in result.stderr
