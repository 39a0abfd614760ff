"""Terminal output of ``covey tasks``."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from covey.cli.terminal import Terminal

if TYPE_CHECKING:
    from covey.api.tasks import Discovery

_MAX_COLUMNS = 8
_MARK_SUFFIXES = {True: " [useful]", False: " [not useful]", None: ""}


def print_discovery(terminal: Terminal, discovery: "Discovery", top: int) -> None:
    """Print the ``top`` frames, the column labels, the dropped targets and the parsing notes."""
    if not discovery.worth_predicting:
        reason = "no column makes a task"
        if discovery.has_targets:
            reason = "no likely target beats a trivial guess"
        terminal.print_line(f"Nothing in this table looks worth predicting: {reason}.", "bold")
        terminal.print_line("To check a column of your own choice, name it with --target.")
    print_frames(terminal, discovery, top)
    for label in ("entity", "target_regression", "target_classification"):
        if names := [str(name) for name, value in discovery.labels.items() if value == label]:
            suffix = f" and {len(names) - _MAX_COLUMNS} more" if len(names) > _MAX_COLUMNS else ""
            terminal.print_line(f"{label}: {', '.join(names[:_MAX_COLUMNS])}{suffix}", "dim")
    for name, reason in list(discovery.dropped.items())[:_MAX_COLUMNS]:
        terminal.print_line(f"No frame for {name}, which {reason}.", "dim")
    for note in discovery.notes:
        terminal.print_line(note, "dim")


def print_frames(terminal: Terminal, discovery: "Discovery", top: int) -> None:
    """Print the ``top`` frames, and the clustering task regardless of its rank."""
    from covey.api.task_report import format_check_sentences

    frames, hidden_count = discovery.frames, 0
    for rank, frame in enumerate(frames, 1):
        if rank > top and frame.ml_type != "clustering":
            hidden_count += 1
            continue
        suffix = _MARK_SUFFIXES[discovery.marks.get(frame)]
        terminal.print_line(f"{rank}. {frame.sentence}{suffix}", "bold")
        if frame.check is None:
            terminal.print_line("   Run 'covey cluster' to get the groups.")
        else:
            for line in format_check_sentences(frame.check):
                terminal.print_line(f"   {line}")
            for name, reason in list(frame.check.leaks.items())[:_MAX_COLUMNS]:
                terminal.print_line(f"   Left out: {name}, which {reason}.")
    if hidden_count:
        terminal.print_line(f"{hidden_count} more: see them with --top {len(frames)}.")
    terminal.print_line()


def print_training_result(terminal: Terminal, result: Mapping[str, Any]) -> None:
    """Print ``result``, the "trained" object of the JSON output."""
    terminal.print_line(f"Trained: {result['sentence']}", "bold")
    terminal.print_line(
        f"AutoGluon's {result['metric']} is {result['score']:.4g}; that of the trivial guess, "
        f"{result['trivial']}, is {result['trivial_score']:.4g} "
        f"({result['n_test']:,} examples, held out as {result['held_out']})."
    )
    if result["path"]:
        terminal.print_line(f"The predictor is in {result['path']}.")
