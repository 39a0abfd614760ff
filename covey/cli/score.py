"""The ``covey score`` command."""

from pathlib import Path
from typing import Any

import click

from covey.cli.command import wrap_command
from covey.cli.read_options import add_read_options
from covey.cli.terminal import Terminal


@click.command("score")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--labels", required=True, metavar="COL", help="The column that holds the clusters.")
@click.option("--index", "indices", multiple=True, metavar="NAME", help="Only this index.")
@click.option("--ignore", multiple=True, metavar="COL", help="Leave this column out.")
@click.option("--view", metavar="NAME", help="Score in a view, such as 'thesis', not as given.")
@click.option(
    "--noise",
    type=click.Choice(["cluster", "drop"]),
    default="cluster",
    help="Whether rows labelled -1 or 'noise' are one more cluster (default) or left out.",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, help="For a large table's sample.")
@wrap_command
@add_read_options
def run_score(terminal: Terminal, file: Path, **options: Any) -> object:
    """Score the clusters in a column of FILE with every validity index.

    Distances are taken over the number columns as they are, unscaled, unless --view is given.
    """
    from covey.api.components import get_cvi
    from covey.api.score_files import score_file

    with terminal.show_progress("Reading") as report_progress:
        scores, notes = score_file(file, report_progress=report_progress, **options)
    for note in notes:
        terminal.print_note(note)
    rows = [
        (cvi.name, value, "higher" if cvi.greater_is_better else "lower", cvi.description)
        for cvi, value in zip(map(get_cvi, scores), scores.values(), strict=True)
    ]
    terminal.print_table(["index", "value", "better", ""], rows)
    return scores
