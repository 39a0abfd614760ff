"""The options that ``covey learn`` and ``covey compare`` share."""

from collections.abc import Callable
from typing import Any

import click

_OPTIONS = [
    click.option(
        "--algorithm",
        "algorithms",
        multiple=True,
        metavar="NAME",
        help="Search this algorithm, or 'all'. Default: the clustering thesis's four and plugins'.",
    ),
    click.option("--generated", default=0, metavar="N", help="Generated tables for the ranker."),
    click.option("--label", metavar="COL", help="The label column. Default: class, label, target."),
    click.option("--max-rows", default=1000, metavar="N", help="Sample larger tables to N rows."),
    click.option("--seed", default=0, metavar="N", help="The random seed."),
    click.option("--jobs", "n_jobs", default=-1, metavar="N", help="Process count. Default: all."),
    click.option("--ray", metavar="ADDRESS", help="Run the per-table jobs on this Ray cluster."),
    click.option("--cache", metavar="DIR", help="The job cache. Default: ~/.cache/covey."),
]


def add_worker_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate ``command`` with the shared options."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
