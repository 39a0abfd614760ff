"""The commands ``covey tasks`` and ``covey frame``."""

import json
import subprocess
import sys

import pandas as pd
import pytest
from click.testing import CliRunner

from covey.cli import main


@pytest.fixture(autouse=True)
def working_directory(sales_table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sales_table.to_csv("sales.csv", index=False)


def run_command(arguments, **options):
    return CliRunner().invoke(main, arguments, **options)


def list_frames(path):
    return json.loads(run_command(f"tasks {path} --json --no-clustering").stdout)["frames"]


def test_tasks_command_prints_sentences_and_saves_executable_frame(sales_table):
    result = run_command(
        "tasks sales.csv --context 'weekly store sales' --save-frame frame.json --no-clustering"
    )
    assert result.stdout.startswith("1. The task is to build a regression model to predict sales")
    result = run_command("frame sales.csv frame.json -o out.csv --json")
    assert json.loads(result.stdout)["rows"] == 600
    assert pd.read_csv("out.csv")["target"].tolist() == sales_table["sales"].tolist()


def test_tasks_command_json_has_stable_frame_keys():
    task_keys = ["sentence", "entity", "target", "ml_type"]
    check_keys = ["gain", "shows_gain", "n_examples", "held_out", "leaks", "trivial_guess"]
    check_keys += ["auc", "lift", "lift_class", "accuracy", "trivial_accuracy"]
    check_keys += ["error", "trivial_error", "drivers"]
    assert list(list_frames("sales.csv")[0]) == [*task_keys, *check_keys, "frame"]


def test_tasks_command_is_invariant_to_european_csv_format(sales_table):
    sales_table.to_csv("european.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    assert list_frames("sales.csv") == list_frames("european.csv")


def test_tasks_command_reranks_frames_after_prompted_marks():
    before = list_frames("sales.csv")
    result = run_command("tasks sales.csv --json --no-clustering --ask", input="maybe\n+3 -1\n\n")
    after = json.loads(result.stdout)["frames"]
    assert (after[0], after[-1]) == (before[2], before[0])
    assert "maybe is not a valid mark" in result.stderr


def test_frame_command_exits_2_without_output_for_invalid_frame(tmp_path):
    (tmp_path / "frame.json").write_text('{"target": "sails", "ml_type": "regression"}')
    result = run_command("frame sales.csv frame.json -o out.csv")
    assert result.exit_code == 2 and "write 'sales'" in result.stderr
    assert not (tmp_path / "out.csv").exists()


def test_train_option_reports_install_command_without_autogluon(monkeypatch):
    monkeypatch.setitem(sys.modules, "autogluon.tabular", None)
    result = run_command("tasks sales.csv --train")
    assert result.exit_code == 2 and "pip install" in result.stderr


def test_discover_tasks_imports_no_training_library():
    training_libraries = "{'torch', 'transformers', 'lightgbm', 'autogluon', 'ray'}"
    script = (
        "import sys, covey; assert covey.discover_tasks('sales.csv', clustering=False).frames;"
        f"assert not {training_libraries} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_tasks_command_prints_metrics_and_writes_page(tmp_path):
    assert run_command("tasks sales.csv --no-clustering --no-report").exit_code == 0
    assert not list(tmp_path.glob("*.html"))
    result = run_command("tasks sales.csv --no-clustering")
    assert "Off by" in result.stdout and "Main drivers: store" in result.stdout
    assert "predict sales" in (tmp_path / "sales.tasks.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("options", ["sales.csv", "a.html --no-report", "a --save-frame a"])
def test_tasks_command_rejects_conflicting_report_path(tmp_path, options):
    assert run_command(f"tasks sales.csv --report {options}").exit_code == 2
    assert [path.name for path in tmp_path.iterdir()] == ["sales.csv"]
