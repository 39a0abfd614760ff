"""The commands ``covey tasks``, ``covey frame`` and ``covey labeller``."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from covey._utils.atomic import restrict_permissions, write_atomically
from covey.cli.cluster import PATH
from covey.cli.command import wrap_command
from covey.cli.frame_summary import print_frame_output
from covey.cli.read_options import add_read_options
from covey.cli.task_summary import print_discovery, print_frames, print_training_result
from covey.cli.terminal import Terminal
from covey.errors import InputError

if TYPE_CHECKING:
    from covey.api.tasks import Discovery


@click.command("tasks")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=PATH)
@click.option("--context", default="", metavar="TEXT", help="A line on what the table is about.")
@click.option("--target", "targets", multiple=True, metavar="COL", help="Frame only these columns.")
@click.option("--top", default=5, type=click.IntRange(1), metavar="N", help="Show N frames.")
@click.option("--ask", is_flag=True, help="Mark frames as useful or not, and rank them again.")
@click.option("--pick", type=click.IntRange(1), metavar="N", help="The frame to train or save.")
@click.option("--save-frame", type=PATH, metavar="FRAME.json", help="Write the frame as MATA.")
@click.option("--report", type=PATH, metavar="PAGE", help="The page [default: STEM.tasks.html].")
@click.option("--no-report", is_flag=True, help="Write no page.")
@click.option("--train", is_flag=True, help="Train the first frame with AutoGluon.")
@click.option("--time-limit", default=60.0, metavar="SECONDS", help="For training [default: 60].")
@click.option("--save", type=PATH, metavar="DIR", help="Save the trained predictor in DIR.")
@click.option("--labeller", default="embedded", metavar="NAME", help="See 'covey plugins'.")
@click.option("--knowledge", type=PATH, metavar="DIR", help="The output of 'covey labeller'.")
@click.option("--no-clustering", is_flag=True, help="Do not search for clusters.")
@click.option("--seed", default=0, metavar="N", help="The random seed.")
@wrap_command
@add_read_options
def run_tasks_command(
    terminal: Terminal,
    *,
    files: tuple[Path, ...],
    top: int,
    ask: bool,
    pick: int | None,
    save_frame: Path | None,
    report: Path | None,
    no_report: bool,
    train: bool,
    time_limit: float,
    save: Path | None,
    **options: Any,
) -> object:
    """Find what FILE (csv, tsv, xlsx or parquet) could be used to predict.

    Several files are related tables, such as customers and their orders.
    """
    if save and not train:
        raise InputError(f"--save {save} needs a predictor: add --train, or use --save-frame.")
    if report and no_report:
        raise InputError("--report and --no-report contradict each other: give one of them.")
    # A read-only working directory must not prevent listing the tasks.
    if not (report or no_report) and os.access(".", os.W_OK):
        report = Path(f"{files[0].stem}.tasks.html")
    output_paths = [path for path in (save_frame, report) if path]
    options["clustering"] = not options.pop("no_clustering")
    with terminal.show_progress("Finding tasks"):
        from covey.api.tasks import discover_tasks_in_file, prepare_training

        if train:
            prepare_training(time_limit, save)
        table, discovery = discover_tasks_in_file(files, output_paths=output_paths, **options)
    print_discovery(terminal, discovery, top)
    if ask:
        _prompt_for_marks(terminal, discovery, top)
    result = discovery.to_dict()
    if train or save_frame:
        frame = discovery.get_prediction_frame(None if pick is None else pick - 1)
        if train:
            with terminal.show_progress("Training"):
                predictor = frame.fit(table, time_limit=time_limit, path=save, seed=options["seed"])
            if save:
                restrict_permissions(save, *files)
            result["trained"] = {"sentence": frame.sentence, **predictor.to_dict()}
            print_training_result(terminal, result["trained"])
        if save_frame:
            with write_atomically(save_frame, *files) as temporary_path:
                frame.save(temporary_path)
            terminal.print_line(f"Wrote the frame to {save_frame}.")
    if report:
        title = ", ".join(file.name for file in files)
        with write_atomically(report, *files) as temporary_path:
            discovery.report(temporary_path, title)
        terminal.print_line(f"Wrote the page to {report}.")
    return result | {"report": report}


def _prompt_for_marks(terminal: Terminal, discovery: "Discovery", top: int) -> None:
    """Read marks and print the new ranking, until the input is empty or ends."""
    prompt = "Mark frames, such as +2 (useful) or -1 (not); Enter ends"
    while frames := discovery.frames:
        try:
            line = click.prompt(prompt, default="", show_default=False, err=True)
        except click.Abort:
            return
        if not (marks := line.replace(",", " ").split()):
            return
        ranks = range(1, len(frames) + 1)
        choices = {f"{sign}{rank}": frames[rank - 1] for rank in ranks for sign in ("+", "-", "")}
        if invalid_marks := [mark for mark in marks if mark not in choices]:
            remedy = f"give + or - and a number up to {len(frames)}"
            terminal.print_note(f"{invalid_marks[0]} is not a valid mark: {remedy}.")
            continue
        for mark in marks:
            discovery.mark(choices[mark], useful=not mark.startswith("-"))
        print_frames(terminal, discovery, top)


@click.command("frame")
@click.argument("paths", metavar="FILE...", nargs=-1, required=True, type=PATH)
@click.argument("frame_path", metavar="FRAME.json", type=PATH)
@click.option("-o", "--out", "output_path", type=PATH, required=True, help="The training table.")
@wrap_command
@add_read_options
def run_frame_command(terminal: Terminal, **options: Any) -> object:
    """Make the training table of a MATA frame. Its label column is `target`."""
    with terminal.show_progress("Applying the frame"):
        from covey.api.frames import write_training_table

        result = write_training_table(**options)
    print_frame_output(terminal, result)
    return result


@click.command("labeller")
@click.argument("corpus", type=PATH)
@click.option("-o", "--out", type=PATH, metavar="DIR", required=True, help="For --knowledge.")
@click.option("--labeller", default="embedded", metavar="NAME", help="The labeller to train.")
@click.option("--set", "overrides", multiple=True, metavar="NAME=VALUE", help="Change a setting.")
@click.option("--folds", type=click.IntRange(2), metavar="N", help="Also cross-validate by family.")
@wrap_command
def run_labeller_command(
    terminal: Terminal, corpus: Path, out: Path, overrides: tuple[str, ...], **options: Any
) -> object:
    """Train a column labeller on CORPUS, a directory with labels.jsonl and tables/."""
    with terminal.show_progress("Training"):
        from covey.api.labellers import train_labeller

        settings = dict(map(_parse_setting, overrides))
        result = train_labeller(corpus, out, settings=settings, **options)
    summary = f"Trained {options['labeller']} on {result['tables']} tables"
    terminal.print_line(f"{summary}; use it with --knowledge {out}.")
    if options["folds"]:
        terminal.print_line(
            f"Cross-validated by family: macro-F1 {result['macro_f1']:.3f}; the first target is "
            f"a labelled one in {result['first_target']:.0%} of tables."
        )
    return result


def _parse_setting(assignment: str) -> tuple[str, object]:
    """Split NAME=VALUE. VALUE is parsed as JSON, or else kept as a string."""
    name, _, value = assignment.partition("=")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value
