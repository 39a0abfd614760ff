"""Scoring of the cluster labels in a file, for ``covey score``."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from covey.api.points import extract_labelled_points
from covey.api.scoring import score
from covey.tables import ReadOptions, read_table


def score_file(
    path: Path,
    *,
    labels: str,
    indices: Sequence[str],
    ignore: Sequence[str],
    view: str | None,
    read_options: ReadOptions,
    report_progress: Callable[[str, int, int], None],
    **score_options: Any,
) -> tuple[dict[str, float], list[str]]:
    """Compute validity indices of a label column.

    Parameters
    ----------
    path : Path
        The table to read.
    labels : str
        The name of the column of cluster labels.
    indices : sequence of str
        The validity indices to compute; all of them if empty.
    ignore : sequence of str
        The columns to exclude from the distances.
    view : str or None
        The view in which to measure distances; None uses the unscaled number columns.
    read_options : ReadOptions
        How to read the table file.
    report_progress : callable
        Called as ``report_progress(stage, done, total)``.
    **score_options
        The ``noise`` and ``seed`` arguments of ``covey.score``.

    Returns
    -------
    scores : dict
        The value of each index by name.
    notes : list of str
        The assumptions that were made in reading the table.
    """
    table = read_table(path, **vars(read_options))
    points, cluster_labels, notes = extract_labelled_points(table.frame, labels, ignore, view)
    report_progress("Scoring", 0, 0)
    return score(points, cluster_labels, indices or None, **score_options), [*table.notes, *notes]
