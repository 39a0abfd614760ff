"""The options of every command that reads a table file."""

import functools
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click

_OPTIONS = (
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--delimiter", metavar="CHAR", help="The field separator, 'tab' or 'space'."),
    click.option("--encoding", metavar="NAME", help="The text encoding, such as cp1252."),
    click.option("--header-rows", type=int, metavar="N", help="Rows in the header; 0 if none."),
    click.option("--decimal", metavar="MARK", help="The decimal mark: . or ,"),
    click.option("--date-order", metavar="ORDER", help="The order in dates: dmy, mdy or ymd."),
    click.option("--na", metavar="VALUE", multiple=True, help="A value that means missing."),
)


def add_read_options(function: Callable[..., object]) -> Callable[..., object]:
    """Add one option per field of ``ReadOptions``, and pass them as ``read_options``.

    Apply this decorator below ``wrap_command``, which reports invalid values.
    """

    @functools.wraps(function)
    def run_with_read_options(*arguments: Any, **options: Any) -> object:
        from covey.api.read_options import ReadOptions

        values = {field.name: options.pop(field.name) for field in fields(ReadOptions)}
        return function(*arguments, read_options=ReadOptions(**values), **options)

    for add_option in reversed(_OPTIONS):
        add_option(run_with_read_options)
    return run_with_read_options
