"""Terminal output of the commands that apply a frame or its predictor."""

from collections.abc import Mapping
from typing import Any

from covey.cli.terminal import Terminal


def print_frame_output(terminal: Terminal, result: Mapping[str, Any]) -> None:
    """Print the JSON ``result`` of ``covey frame``, or of ``covey predict`` for a predictor."""
    for note in result["notes"]:
        terminal.print_note(note)
    terminal.print_line(result["sentence"])
    shape = f"{result['rows']:,} rows of {len(result['columns'])} columns"
    terminal.print_line(f"Wrote {shape} to {result['out']}.")
