"""The ``covey edit`` command."""

import shlex
import sys
from pathlib import Path
from typing import Any

import click

from covey.cli.cluster import PATH
from covey.cli.command import wrap_command
from covey.cli.read_options import add_read_options
from covey.cli.terminal import Terminal
from covey.errors import InputError


@click.command("edit")
@click.argument("model", type=PATH)
@click.option("-o", "--out", type=PATH, required=True, help="The edited model; may be MODEL.")
@click.option("--rename", multiple=True, metavar="N=NAME", help="Name a cluster.")
@click.option("--merge", multiple=True, metavar="A,B", help="Merge clusters into the lowest.")
@click.option("--split", multiple=True, metavar="N", help="Divide a cluster in two; needs --data.")
@click.option("--data", type=PATH, metavar="FILE", help="The table, to split and to profile by.")
@click.option("--report", type=PATH, metavar="PAGE", help="Write the new page; needs --data.")
@wrap_command
@add_read_options
def run_edit(
    terminal: Terminal,
    model: Path,
    out: Path,
    rename: tuple[str, ...],
    merge: tuple[str, ...],
    split: tuple[str, ...],
    data: Path | None,
    report: Path | None,
    read_options: Any,
) -> object:
    """Rename, merge and split the clusters of a MODEL from 'covey cluster --save'.

    Merges come first, then splits, then names. Each option may be repeated. The clusters that are
    not edited keep their numbers and their rows.
    """
    if not (rename or merge or split or data):
        raise InputError("There is nothing to edit: give --rename, --merge, --split or --data.")
    with terminal.show_progress("Editing"):
        from covey.api.editing import edit_file

        summary = edit_file(
            model,
            out,
            names=dict(map(_parse_name, rename)),
            merges=[argument.split(",") for argument in merge],
            splits=split,
            data_path=data,
            report_path=report,
            read_options=read_options,
            command=shlex.join(["covey", *sys.argv[1:]]),
        )
    rows = [
        (segment["cluster"], segment["size"], round(100 * segment["share"]), segment["name"])
        for segment in summary["segments"]
    ]
    terminal.print_table(["cluster", "rows", "%", "name"], rows)
    for line in ["", f"Model: {out}", *[f"Report: {report}"] * bool(report)]:
        terminal.print_line(line)
    return summary


def _parse_name(argument: str) -> tuple[str, str]:
    cluster, separator, name = argument.partition("=")
    if not separator:
        raise InputError(f"--rename {argument} gives no name: write it like --rename 0=Loyal.")
    return cluster, name
