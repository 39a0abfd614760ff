"""The ``covey predict`` command."""

from pathlib import Path
from typing import Any

import click

from covey.cli.cluster import PATH
from covey.cli.command import wrap_command
from covey.cli.frame_summary import print_frame_output
from covey.cli.read_options import add_read_options
from covey.cli.summary import print_prediction_summary
from covey.cli.terminal import Terminal
from covey.errors import InputError


@click.command("predict")
@click.argument("model", type=PATH)
@click.argument("file", type=PATH)
@click.argument("related", nargs=-1, type=PATH)
@click.option("-o", "--out", type=PATH, help="The labelled table [default: FILE.covey.csv here].")
@click.option("--fail-on-drift", is_flag=True, help="On drift, write nothing and exit with 3.")
@click.option("--allow-empty-columns", is_flag=True, help="Accept an empty important column.")
@click.option("--ray", metavar="ADDRESS", help="Process a parquet directory on this Ray cluster.")
@click.option("--jobs", "n_jobs", default=-1, metavar="N", help="Threads [default: every core].")
@wrap_command
@add_read_options
def run_predict(
    terminal: Terminal,
    model: Path,
    file: Path,
    related: tuple[Path, ...],
    out: Path | None,
    **options: Any,
) -> object:
    """Label the rows of FILE with a MODEL from 'covey cluster --save'.

    Columns are matched by name. The file is read in chunks, so it need not fit in memory. A
    warning says where its columns or its clusters' shares have drifted from the fitted table.

    MODEL may also be a directory from 'covey tasks --train --save', with the RELATED tables of its
    frame. Such a directory holds pickles, which can run code: use only your own.
    """
    if model.is_dir() and not (model / "predictor.json").exists():
        if options["fail_on_drift"] or options["ray"] is not None:
            name = "--fail-on-drift" if options["fail_on_drift"] else "--ray"
            raise InputError(f"{name} applies to a clustering model only: remove it.")
        return _predict_frame(terminal, model, [file, *related], out, options["read_options"])
    if related:
        raise InputError(f"A clustering model labels one file at a time: remove {related[0]}.")
    with terminal.show_progress("Labelling") as report_progress:
        from covey.api.prediction import get_default_output_path, predict_file

        output_path = out or get_default_output_path(
            file, is_partitioned=options["ray"] is not None
        )
        summary = predict_file(model, file, output_path, report_progress=report_progress, **options)
    print_prediction_summary(terminal, summary)
    return summary


def _predict_frame(
    terminal: Terminal, directory: Path, paths: list[Path], out: Path | None, read_options: Any
) -> object:
    with terminal.show_progress("Predicting"):
        from covey.api.frames import write_predictions
        from covey.api.prediction import get_default_output_path

        output_path = out or get_default_output_path(paths[0])
        result = write_predictions(paths, directory, output_path, read_options)
    print_frame_output(terminal, result)
    return result
