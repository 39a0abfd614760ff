"""The ``covey export`` command."""

from pathlib import Path

import click

from covey.cli.cluster import PATH
from covey.cli.command import wrap_command
from covey.cli.terminal import Terminal


@click.command("export")
@click.argument("model", type=PATH)
@click.option("--sql", "dialect", required=True, metavar="DIALECT", help="See the list above.")
@click.option("--table", default="input", metavar="NAME", help="The table [default: input].")
@click.option("--rules", is_flag=True, help="Export the short rules, which approximate the model.")
@click.option("-o", "--out", type=PATH, help="The SQL file [default: standard output].")
@wrap_command
def run_export(
    terminal: Terminal, model: Path, dialect: str, table: str, rules: bool, out: Path | None
) -> object:
    """Write a MODEL from 'covey cluster --save' as one SELECT that adds each row's cluster.

    The dialects are sqlite, duckdb, postgres, spark, bigquery and snowflake.
    """
    with terminal.show_progress("Exporting"):
        from covey.api.exporting import export_file

        summary = export_file(model, out, dialect, table, rules)
    if out:
        terminal.print_line(f"Query: {out}")
    else:
        terminal.print_verbatim(summary["sql"])
    if rules:
        terminal.print_note(
            f"The rules agree with the model on {summary['agreement']:.1%} of rows."
        )
    return summary
