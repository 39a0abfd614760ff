"""The guidance options of ``covey cluster``, and the questions that ``--ask`` prints."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from covey.cli.terminal import Terminal
from covey.errors import InputError

if TYPE_CHECKING:
    from covey.api.answer_files import AnswerFile, RowComparison

Command = TypeVar("Command", bound=Callable[..., Any])

_PATH = click.Path(path_type=Path, readable=False)
_OPTIONS = [
    click.option("--known-labels", metavar="COL", help="Labels of some rows, which then hold."),
    click.option("--outcome", metavar="COL", help="Prefer segments that differ in this column."),
    click.option("--weight", multiple=True, metavar="COL=W", help="Count a column W times."),
    click.option("--min-cluster-size", metavar="N|P%", help="The size of the smallest segment."),
    click.option("--ask", type=int, metavar="N", help="Ask N times if two rows belong together."),
    click.option("--answers", type=_PATH, help="Answers to repeat, which --ask adds to."),
]
_REPLIES = {"y": True, "yes": True, "n": False, "no": False}
_UNKNOWN_REPLIES = ("?", "d", "u", "s", "unknown", "skip", "don't know", "dont know")


def add_guidance_options(command: Command) -> Command:
    """Decorate a click command with the options that steer the search."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def parse_weight(argument: str) -> tuple[str, float]:
    """Split the value of ``--weight`` into a column name and a number."""
    column, _, weight = argument.rpartition("=")
    try:
        return column, float(weight if column else "")
    except ValueError:
        raise InputError(f"--weight {argument} is invalid: write it like --weight age=2.") from None


def open_answer_file(
    question_count: int | None,
    path: Path | None,
    output_path: Path,
    hide_progress: Callable[[], None],
) -> "AnswerFile | None":
    """Return the answers file of ``--ask`` and ``--answers``, or None without either."""
    if not (question_count or path):
        return None
    from covey.api.answer_files import AnswerFile, choose_answers_path

    prompt = QuestionPrompt(question_count or 0, hide_progress)
    return AnswerFile(path or choose_answers_path(output_path), question_count or 0, prompt)


class QuestionPrompt:
    """An oracle that prints each pair of rows to standard error and reads standard input.

    ``hide_progress`` is called before each question.
    """

    def __init__(self, question_count: int, hide_progress: Callable[[], None]) -> None:
        self._question_count, self._hide_progress = question_count, hide_progress
        self._terminal, self._number = Terminal(sys.stderr), 0

    def __call__(self, comparison: "RowComparison") -> bool | None:
        self._hide_progress()
        self._number += 1
        self._terminal.print_line()
        heading = f"Question {self._number} of {self._question_count} (* marks a large difference)"
        self._terminal.print_line(heading, "bold")
        self._terminal.print_table(
            ["", "column", f"row {comparison.first}", f"row {comparison.second}"],
            [("*" * c.is_telling, c.name, c.first, c.second) for c in comparison.columns],
        )
        while True:
            click.echo("Same segment? [y]es, [n]o, [?] don't know, [q]uit: ", nl=False, err=True)
            reply = (sys.stdin.readline() or "q").strip().lower()
            if not sys.stdin.isatty():
                click.echo(err=True)
            if reply in ("q", "quit"):
                raise StopIteration
            if reply in _REPLIES or reply in _UNKNOWN_REPLIES:
                return _REPLIES.get(reply)
