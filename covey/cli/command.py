"""Behaviour common to all commands: the ``--json`` option, exit codes and warning display."""

import functools
import json
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, NoReturn

import click

from covey._utils.serialization import to_json_value
from covey.cli.terminal import Terminal
from covey.errors import CoveyError, CoveyWarning, DriftError

_EXIT_INVALID_INPUT, _EXIT_DRIFT, _EXIT_INTERRUPTED = 2, 3, 130


def wrap_command(function: Callable[..., object]) -> Callable[..., None]:
    """Decorate the body of a click command with ``--json`` and error handling.

    Parameters
    ----------
    function : callable
        Called as ``function(terminal, **options)``. With ``--json``, its return value is printed
        as JSON and the standard output of ``terminal`` is suppressed.

    Returns
    -------
    callable
        A click callback that exits with status 2 on a ``CoveyError`` or ``OSError``, with status 3
        on a ``DriftError``, and with status 130 on ``KeyboardInterrupt``.
    """

    @click.option("--json", "as_json", is_flag=True, help="Print one JSON value instead of text.")
    @functools.wraps(function)
    def run_command(as_json: bool, **options: Any) -> None:
        terminal = Terminal(None if as_json else sys.stdout)
        try:
            # Redirect the output of plugins and libraries, which would corrupt the result.
            with _display_warnings(terminal), redirect_stdout(sys.stderr):
                result = function(terminal, **options)
        except BrokenPipeError:
            raise  # The consumer closed the pipe; click exits without a message.
        except DriftError as error:
            if as_json:
                click.echo(json.dumps(to_json_value({"drift": error.report}), indent=2))
            _exit_with_message(terminal, str(error), _EXIT_DRIFT)
        except CoveyError as error:
            _exit_with_message(terminal, f"Error: {error}", _EXIT_INVALID_INPUT)
        except OSError as error:
            cause = f"{error.strerror or error}{f' ({error.filename})' if error.filename else ''}"
            message = f"Error: {cause}; check the path, its permissions and the free space."
            _exit_with_message(terminal, message, _EXIT_INVALID_INPUT)
        except KeyboardInterrupt:
            _exit_with_message(terminal, "Interrupted.", _EXIT_INTERRUPTED)
        if as_json:
            click.echo(json.dumps(to_json_value(result), indent=2, allow_nan=False))

    return run_command


def _exit_with_message(terminal: Terminal, message: str, exit_code: int) -> NoReturn:
    terminal.print_note(message)
    sys.exit(exit_code)


@contextmanager
def _display_warnings(terminal: Terminal) -> Iterator[None]:
    """Print each distinct ``CoveyWarning`` once, as a single line on standard error."""
    printed_messages: set[str] = set()

    def print_warning(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in printed_messages:
            printed_messages.add(str(message))
            terminal.print_note(f"Warning: {message}")

    with warnings.catch_warnings():
        # Third-party warnings concern internal candidates and calls that the user cannot change.
        if not sys.warnoptions:
            warnings.simplefilter("ignore")
        warnings.simplefilter("always", CoveyWarning)
        warnings.showwarning = print_warning
        yield
