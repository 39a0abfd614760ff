"""Terminal output: lines of text, tables and progress indicators."""

import math
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Number
from typing import TextIO

import click
from rich.console import Console
from rich.table import Table
from rich.text import Text

ProgressReporter = Callable[[str, int, int], None]
# The function that makes a progress indicator visible, and the function that updates it.
_ProgressCallbacks = tuple[Callable[[], None], ProgressReporter]

# C0 and C1 control characters, and Unicode bidirectional formatting characters.
_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_PROGRESS_DELAY_SECONDS, _REDIRECTED_OUTPUT_WIDTH = 1.0, 160


class Terminal:
    """The output channel of a command.

    Strings are never interpreted as markup, and their control characters are escaped.

    Parameters
    ----------
    stream : text stream or None
        The destination of results; None discards them. Notes and progress go to standard error.
    """

    def __init__(self, stream: TextIO | None) -> None:
        width = None if stream is not None and stream.isatty() else _REDIRECTED_OUTPUT_WIDTH
        self._stdout = Console(file=stream, quiet=stream is None, width=width)
        self._stderr = Console(file=sys.stderr)

    def print_line(self, line: str = "", style: str = "") -> None:
        """Print one line of the result in a rich ``style``, such as "bold green"."""
        self._stdout.print(_escape_text(line, self._stdout, style), soft_wrap=True)

    def print_verbatim(self, text: str) -> None:
        """Print ``text``, such as a query, in UTF-8 with every character unchanged."""
        if not self._stdout.quiet:
            click.echo(text.encode(), self._stdout.file)

    def print_note(self, line: str) -> None:
        """Print one line to standard error."""
        self._stderr.print(_escape_text(line, self._stderr), soft_wrap=True)

    def print_table(self, headers: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
        """Print ``rows`` under ``headers``, right-aligning numbers and rounding floats."""
        rows = list(rows)
        table = Table(box=None, pad_edge=False, header_style="bold")
        for index, header in enumerate(headers):
            is_numeric = any(isinstance(row[index], Number) for row in rows)
            title = _escape_text(str(header), self._stdout)
            table.add_column(title, justify="right" if is_numeric else "left", overflow="fold")
        for row in rows:
            table.add_row(*(_escape_text(_format_cell(value), self._stdout) for value in row))
        self._stdout.print(table)

    @contextmanager
    def show_progress(self, stage: str) -> Iterator[ProgressReporter]:
        """Show a progress indicator if the block runs for longer than one second.

        Parameters
        ----------
        stage : str
            The name of the initial stage.

        Yields
        ------
        callable
            ``report_progress(stage, done, total)``, where a ``total`` of 0 means unknown.
        """
        open_indicator = self._open_bar if self._stderr.is_terminal else self._open_log
        with open_indicator(stage) as (start_display, report_progress):
            timer = threading.Timer(_PROGRESS_DELAY_SECONDS, start_display)
            timer.start()
            try:
                yield report_progress
            finally:
                timer.cancel()
                timer.join()

    @contextmanager
    def _open_bar(self, initial_stage: str) -> Iterator[_ProgressCallbacks]:
        from rich import progress

        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=self._stderr,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        task_id = bar.add_task(initial_stage, total=None)

        def report_progress(stage: str, done: int, total: int) -> None:
            bar.tasks[0].total = total or None
            bar.update(task_id, description=_escape_text(stage, self._stderr).plain, completed=done)

        try:
            yield bar.start, report_progress
        finally:
            bar.live.stop()

    @contextmanager
    def _open_log(self, initial_stage: str) -> Iterator[_ProgressCallbacks]:
        """Report progress as one line per stage, for a redirected standard error."""
        current_stage, is_started = initial_stage, False

        def start_display() -> None:
            nonlocal is_started
            is_started = True
            self.print_note(f"{current_stage}...")

        def report_progress(stage: str, done: int, total: int) -> None:
            nonlocal current_stage
            has_changed, current_stage = stage != current_stage, stage
            if has_changed and is_started:
                self.print_note(f"{stage}...")

        yield start_display, report_progress


def _escape_text(line: str, console: Console, style: str = "") -> Text:
    """Escape control characters, and replace the characters that ``console`` cannot encode."""
    line = _CONTROL_CHARACTERS.sub(lambda match: match[0].encode("unicode_escape").decode(), line)
    return Text(line.encode(console.encoding, "replace").decode(console.encoding), style=style)


def _format_cell(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    if isinstance(value, float):
        return f"{value:.3f}" if value == 0 or 1e-3 <= abs(value) < 1e6 else f"{value:.3g}"
    return str(value)
