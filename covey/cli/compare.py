"""The ``covey compare`` command."""

from typing import Any

import click

from covey.cli.command import wrap_command
from covey.cli.terminal import Terminal
from covey.cli.workers import add_worker_options


@click.command("compare")
@click.argument("kind")
@click.argument("corpus", required=False)
@click.option("--split", default="family", metavar="family|thesis", help="Default: family.")
@click.option("--folds", default=5, metavar="N", help="Folds of a split by family. Default: 5.")
@click.option("--leave-one-out", is_flag=True, help="Test each family, or thesis table, in turn.")
@click.option("--seeds", default=1, metavar="N", help="Repeat N times, each with new folds.")
@click.option("--only", multiple=True, metavar="NAME[:VARIANT]", help="Compare only these.")
@click.option("--max-tables", type=int, metavar="N", help="Use a seeded sample of N tables.")
@click.option("--thorough", is_flag=True, help="For labellers: every fold and variant.")
@click.option("--report", metavar="PAGE", help="Write an HTML page with the plots.")
@click.option("--export", metavar="DIR", help="Write csv files, LaTeX tables and the rank plot.")
@click.option("--scale/--no-scale", default=True, help="Scale meta-features. Default: yes.")
@click.option("--extractor", metavar="NAME", help="For optimizers: recommends. Default: ud2v.")
@click.option("--knowledge", metavar="DIR", help="Without a corpus, use this knowledge base.")
@add_worker_options
@wrap_command
def run_compare_command(terminal: Terminal, **options: Any) -> object:
    """Compare components on CORPUS, or without one on the embedded knowledge base.

    KIND is extractors, selectors, optimizers, algorithms, cvis, strategies or labellers.
    """
    with terminal.show_progress("Starting") as report_progress:
        from covey.api.comparing import run_comparison

        comparison = run_comparison(**options, progress=lambda progress: report_progress(*progress))
    summary = comparison.summary
    terminal.print_table(list(summary.columns), summary.itertuples(index=False))
    terminal.print_line()
    for note in comparison.notes:
        terminal.print_note(note)
    if options["report"]:
        terminal.print_line(f"Page: {options['report']}")
    if options["export"]:
        terminal.print_line(f"Tables: {options['export']}")
    return comparison.table
