"""The ``covey cluster`` command."""

import shlex
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from covey.cli.command import wrap_command
from covey.cli.questions import add_guidance_options, open_answer_file, parse_weight
from covey.cli.read_options import add_read_options
from covey.cli.summary import print_clustering_summary
from covey.cli.terminal import Terminal
from covey.errors import InputError

if TYPE_CHECKING:
    from covey.api.read_options import ReadOptions

PATH = click.Path(path_type=Path, readable=False)


@click.command("cluster")
@click.argument("file", type=PATH)
@click.option("-o", "--out", type=PATH, help="The labelled table [default: FILE.covey.csv here].")
@click.option("--report", type=PATH, metavar="PAGE", help="The page [default: beside the table].")
@click.option("--no-report", is_flag=True, help="Write no page.")
@click.option("--save", type=PATH, metavar="MODEL", help="Save a model for 'covey predict'.")
@click.option("--profiles", type=PATH, help="Write the segments' profiles as a table.")
@click.option("--k", metavar="N|MIN..MAX", help="The number of clusters [default: covey's choice].")
@click.option("--alternative", type=int, metavar="N", help="Take that alternative of a run.")
@click.option("--preset", metavar="fast|default|best", help="How wide a search.")
@click.option("--by", metavar="COL", help="Cluster the customers of a log: one row for each COL.")
@click.option("--ignore", multiple=True, metavar="COL", help="Leave a column out.")
@click.option("--describe", multiple=True, metavar="COL", help="Profile a column, but not use it.")
@click.option("--truth", metavar="COL", help="Known labels, left out and compared with the answer.")
@click.option("--role", multiple=True, metavar="COL=ROLE", help="number, category, date, text...")
@click.option("--keep-numbering", type=PATH, metavar="MODEL", help="Number like an earlier model.")
@click.option("--algorithm", "algorithms", multiple=True, metavar="NAME", help="Try only these.")
@click.option("--view", "views", multiple=True, metavar="NAME", help="Prepare in only these ways.")
@click.option("--exclude", multiple=True, metavar="NAME", help="Skip an algorithm or a view.")
@click.option("--metric", metavar="NAME", help="cosine, manhattan, gower... or precomputed.")
@click.option("--strategy", metavar="NAME", help="See 'covey plugins'.")
@click.option("--knowledge", type=PATH, metavar="DIR", help="What 'covey learn' wrote.")
@click.option("--budget", type=int, metavar="N", help="Configurations that an optimizer may try.")
@click.option("--objective", metavar="NAME", help="An index to optimise, 'regressor' or 'ranker'.")
@click.option("--optimizer", metavar="NAME", help="The optimizer that tunes.")
@click.option("--extractor", metavar="NAME", help="The meta-features that pick an algorithm.")
@click.option("--selector", metavar="NAME", help="How they pick it.")
@click.option("--time-limit", type=float, metavar="SECONDS", help="Then give the best so far.")
@click.option("--seed", type=int, metavar="N", help="Equal seeds give equal labels.")
@click.option("--ray", metavar="ADDRESS", help="Process a parquet directory on this Ray cluster.")
@click.option("--jobs", "n_jobs", default=-1, metavar="N", help="Threads [default: every core].")
@add_guidance_options
@wrap_command
@add_read_options
def run_cluster_command(terminal: Terminal, **arguments: Any) -> object:
    """Find the groups in FILE (csv, tsv, xlsx or parquet).

    Writes the table with each row's cluster, and a page that describes them. --ignore, --describe,
    --role, --weight, --algorithm, --view and --exclude may be repeated.
    """
    return run_cluster(terminal, _format_command(click.get_current_context()), **arguments)


def run_cluster(
    terminal: Terminal,
    command: str,
    *,
    file: Path,
    out: Path | None = None,
    report: Path | None = None,
    no_report: bool = False,
    save: Path | None = None,
    profiles: Path | None = None,
    truth: str | None = None,
    role: tuple[str, ...] = (),
    weight: tuple[str, ...] = (),
    known_labels: str | None = None,
    ask: int | None = None,
    answers: Path | None = None,
    ray: str | None = None,
    read_options: "ReadOptions | None" = None,
    **options: Any,
) -> object:
    """Cluster ``file`` and print the summary. An option that is None takes its default value."""
    start_time = time.monotonic()
    if report and no_report:
        raise InputError("--report and --no-report contradict each other: give one of them.")
    with ExitStack() as stack:
        report_progress = stack.enter_context(terminal.show_progress("Starting"))
        from covey.api.cluster_files import OutputPaths, cluster_file
        from covey.api.options import ClusterOptions
        from covey.api.prediction import get_default_output_path
        from covey.api.read_options import ReadOptions

        out = out or get_default_output_path(file, is_partitioned=ray is not None)
        report = report or out.parent / f"{out.stem.removesuffix('.covey')}.covey.html"
        options = {name: value for name, value in options.items() if value is not None}
        options["column_weights"] = dict(map(parse_weight, weight)) or None
        answer_file = open_answer_file(ask, answers, out, hide_progress=stack.close)
        if answer_file and not answers:
            command += f" --answers {shlex.quote(str(answer_file.path))}"
        summary = cluster_file(
            file,
            ClusterOptions(roles=dict(map(_parse_role, role)), **options),
            OutputPaths(out, None if no_report else report, save, profiles),
            read_options=read_options or ReadOptions(),
            label_column=truth,
            command=command,
            start_time=start_time,
            report_progress=report_progress,
            known_labels=known_labels,
            answer_file=answer_file,
            ray=ray,
        )
    print_clustering_summary(terminal, summary, command)
    return summary


def _parse_role(argument: str) -> tuple[str, str]:
    column, separator, role = argument.rpartition("=")
    if not separator:
        raise InputError(f"--role {argument} names no role: write it like --role zip=category.")
    return column, role


def _format_command(context: click.Context) -> str:
    """Reconstruct the command line from the options that were given explicitly.

    ``--ask`` is omitted, because its answers file repeats the run.
    """
    tokens = ["covey", "cluster", str(context.params["file"])]
    for option in (option for option in context.command.params if option.name != "ask"):
        value, source = (
            context.params[str(option.name)],
            context.get_parameter_source(str(option.name)),
        )
        if source is click.core.ParameterSource.COMMANDLINE and isinstance(option, click.Option):
            for item in value if option.multiple else [value]:
                tokens += [option.opts[0]] if option.is_flag else [option.opts[0], str(item)]
    return shlex.join(tokens)
