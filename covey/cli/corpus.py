"""The ``covey corpus`` commands."""

from pathlib import Path

import click

from covey.cli.command import wrap_command
from covey.cli.terminal import Terminal

_STAGE = "Adding tables"


@click.group("corpus")
def corpus_group() -> None:
    """Make or download labelled tables to learn from."""


@corpus_group.command("generate")
@click.option("-o", "--output", required=True, metavar="DIR", help="The corpus to make or extend.")
@click.option("-n", "--count", default=100, type=click.IntRange(1, 100_000), help="Default: 100.")
@click.option("--seed", default=0, type=click.IntRange(0), help="Another seed gives other tables.")
@wrap_command
def run_generate_command(terminal: Terminal, output: str, count: int, seed: int) -> object:
    """Generate tables whose clusters are known."""
    from covey.api.corpus import generate_corpus

    with terminal.show_progress(_STAGE) as report_progress:
        paths = generate_corpus(
            output, count, seed, lambda done: report_progress(_STAGE, done, count)
        )
    return _report_added_tables(terminal, output, paths)


@corpus_group.command("fetch")
@click.argument("names", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="DIR", help="The corpus to make or extend.")
@wrap_command
def run_fetch_command(terminal: Terminal, names: tuple[str, ...], output: str) -> object:
    """Download data sets from OpenML, each by name, name@version or number."""
    from covey.api.corpus import fetch_corpus

    with terminal.show_progress(_STAGE) as report_progress:
        paths = fetch_corpus(output, names, lambda done: report_progress(_STAGE, done, len(names)))
    return _report_added_tables(terminal, output, paths)


def _report_added_tables(terminal: Terminal, directory: str, paths: list[Path]) -> object:
    """Print the summary line, and return the JSON output."""
    next_command = f"covey learn {directory} -o knowledge"
    terminal.print_line(f"{len(paths):,} tables are in {directory}. Next: {next_command}")
    return {"folder": directory, "tables": paths}
