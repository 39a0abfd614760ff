"""Application of a saved frame or predictor to files. This imports no search code."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from covey.tables import ReadOptions, check_output_path, make_unique_name, read_table, table_writer
from covey.tasks.frame import Frame
from covey.tasks.mata.interpreter import build_examples
from covey.tasks.mata.joins import load_frame_input
from covey.tasks.mata.sentence import format_task_sentence
from covey.tasks.predictor import FramePredictor

__all__ = ["FramePredictor", "write_predictions", "write_training_table"]


def write_training_table(
    paths: Sequence[Path], frame_path: Path, output_path: Path, read_options: ReadOptions
) -> dict[str, Any]:
    """Apply a saved frame to table files, and write the training table.

    Parameters
    ----------
    paths : sequence of Path
        The input table, or the related tables of a frame with joins.
    frame_path, output_path : Path
        The frame's JSON file and the output table.
    read_options : ReadOptions
        How to read the table files.

    Returns
    -------
    dict
        The JSON object of ``covey frame``: "sentence", "out", "rows", "columns" and "notes".
    """
    check_output_path(output_path, *paths, frame_path)
    frame = Frame.load(frame_path)
    table_files = [read_table(path, **vars(read_options)) for path in paths]
    table, related_logs, _, formats = load_frame_input(frame, table_files)
    training_table = build_examples(frame, table, related_logs).to_table()
    with table_writer(output_path, *paths) as write_chunk:
        write_chunk(None, training_table)
    shape = {"rows": len(training_table), "columns": list(training_table.columns)}
    notes = [note for table_file in table_files for note in table_file.notes]
    notes += [note for schema in formats.values() for note in schema.notes]
    return {"sentence": frame.sentence, "out": output_path, **shape, "notes": notes}


def write_predictions(
    paths: Sequence[Path], directory: Path, output_path: Path, read_options: ReadOptions
) -> dict[str, Any]:
    """Apply the predictor in ``directory`` to table files, and write its predictions.

    The parameters and the result are as for ``write_training_table``. If the frame predicts the
    rows of one file, the output keeps the columns of that file.
    """
    check_output_path(output_path, *paths, directory)
    predictor = FramePredictor.load(directory)
    frame = predictor.frame
    table_files = [read_table(path, **vars(read_options)) for path in paths]
    predictions = predictor.predict_table(table_files if len(paths) > 1 else table_files[0])
    source = None
    if len(paths) == 1 and not frame.is_aggregated:
        source = table_files[0]
        predictions = predictions.drop(columns=list(frame.key_columns), errors="ignore")
        predictions = predictions.rename(columns=lambda name: make_unique_name(name, source.frame))
    with table_writer(output_path, *paths) as write_chunk:
        write_chunk(source, predictions)
    shape = {"rows": len(predictions), "columns": list(predictions.columns)}
    notes = [note for table_file in table_files for note in table_file.notes]
    return {"sentence": format_task_sentence(frame), "out": output_path, **shape, "notes": notes}
