"""The ``covey learn`` command."""

from typing import Any

import click

from covey.cli.command import wrap_command
from covey.cli.terminal import Terminal
from covey.cli.workers import add_worker_options

_MAX_PRINTED_FAILURES = 10


@click.command("learn")
@click.argument("corpus")
@click.option("-o", "--output", required=True, metavar="DIR", help="The knowledge base to write.")
@click.option(
    "--part",
    "parts",
    multiple=True,
    metavar="NAME",
    help="Rebuild only this part: extractors, regressors, ranker or graph_ranker.",
)
@click.option("--warm-start", metavar="DIR", help="Train this knowledge base's ranker further.")
@click.option("--extractor", "extractors", multiple=True, metavar="NAME", help="Train only this.")
@click.option(
    "--search-layers", default=0, metavar="N", help="Try N settings of each network with Optuna."
)
@click.option(
    "--indexed", default=24, metavar="N", help="Partitions per search that get indices; 0 is all."
)
@add_worker_options
@wrap_command
def run_learn_command(terminal: Terminal, **options: Any) -> object:
    """Learn a knowledge base from CORPUS, a directory of tables with a label column.

    Run it again to resume, or after adding a table or a plugin: only uncached jobs are computed.
    """
    with terminal.show_progress("Starting") as report_progress:
        from covey.api.learning import FAILURES_FILE_NAME, learn

        result = learn(**options, progress=lambda progress: report_progress(*progress))
    terminal.print_line(
        f"Learned {len(result.parts)} parts from {result.tables:,} tables: "
        f"{result.computed:,} jobs computed, {result.reused:,} reused."
    )
    for note in result.notes:
        terminal.print_note(note)
    for table, job, message in result.failures[:_MAX_PRINTED_FAILURES]:
        terminal.print_note(f"Failed on {table} ({job}): {message}")
    if len(result.failures) > _MAX_PRINTED_FAILURES:
        failures_path = result.folder / FAILURES_FILE_NAME
        terminal.print_note(f"All {len(result.failures):,} failures are in {failures_path}.")
    terminal.print_line(f"Use it with: covey cluster FILE --knowledge {result.folder}")
    return result.to_dict()
