import json
import subprocess
import sys
import warnings

import click
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from covey.cli import main
from covey.cli.command import wrap_command
from covey.errors import CoveyWarning, InputError


def invoke_callback(callback, *arguments):
    return CliRunner().invoke(click.command("test")(wrap_command(callback)), arguments)


def test_json_option_prints_only_valid_json_to_stdout():
    def callback(terminal):
        terminal.print_line("human-readable output")
        print("from a plugin")
        for _ in range(2):
            warnings.warn("Example warning.", CoveyWarning, stacklevel=1)
        return {"a": np.array([1.5, np.nan]), 2: pd.DataFrame({"b": [np.inf]}), "c": np.int64(3)}

    result = invoke_callback(callback, "--json")
    assert json.loads(result.stdout) == {"a": [1.5, None], "2": [{"b": None}], "c": 3}
    assert result.stderr == "from a plugin\nWarning: Example warning.\n"


@pytest.mark.parametrize(
    ("error", "exit_code", "expected_message"),
    [
        (InputError("k is 0; use 2."), 2, "Error: k is 0; use 2."),
        (OSError(28, "No space left on device"), 2, "No space left"),
        (KeyboardInterrupt(), 130, "Interrupted."),
    ],
)
def test_wrap_command_reports_error_in_one_line(error, exit_code, expected_message):
    def callback(terminal):
        raise error

    result = invoke_callback(callback)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (exit_code, "", 1)
    assert expected_message in result.stderr


def test_terminal_escapes_markup_and_control_characters():
    def callback(terminal):
        terminal.print_line("[/bold] :smile: \x1b[2J")
        terminal.print_table(["[red]h"], [["\x1b]0;title\x07"]])

    assert invoke_callback(callback).stdout.split() == [
        "[/bold]",
        ":smile:",
        r"\x1b[2J",
        "[red]h",
        r"\x1b]0;title\x07",
    ]


def test_help_does_not_import_numpy_pandas_or_rich():
    code = "import sys; from covey.cli import main; main(['--help'], standalone_mode=False); "
    code += "assert not {'numpy', 'pandas', 'rich'} & set(sys.modules)"
    process = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert "cluster" in process.stdout


def test_main_loads_every_listed_command():
    for name in main.list_commands(None):
        assert CliRunner().invoke(main, [name, "--help"]).exit_code == 0


def test_plugins_command_lists_component_origin():
    components = json.loads(CliRunner().invoke(main, ["plugins", "--json"]).stdout)
    assert ("algorithms", "kmeans", "covey") in [
        tuple(component.values())[:3] for component in components
    ]
