"""The columns that are appended to a labelled table."""

from collections.abc import Hashable, Iterable
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from covey.model.assignment import Assignment
from covey.model.fitted_model import FittedModel
from covey.tables.files.writing import escape_formula

NAME_SUFFIX = "_name"
_SUFFIXES = ("", "_strength", "_outlier", "_note")


def choose_cluster_column_name(existing_names: Iterable[Hashable], has_names: bool = False) -> str:
    """Return the first of cluster, cluster_2, ... whose output columns collide with no name."""
    used = {str(name).casefold() for name in existing_names}
    names = (f"cluster_{number}" if number > 1 else "cluster" for number in count(1))
    suffixes = (*_SUFFIXES, NAME_SUFFIX) if has_names else _SUFFIXES
    return next(name for name in names if used.isdisjoint(name + suffix for suffix in suffixes))


def build_output_columns(
    model: FittedModel, assignment: Assignment, prefix: str = "cluster", path: Path | None = None
) -> pd.DataFrame:
    """Return the label, strength, outlier flag and note of each row, named after ``prefix``.

    If the user named a cluster, the name follows the label, escaped for the output file ``path``.
    """
    notes = ["", "borderline", "mostly empty", *(f"extreme {name}" for name in model.feature_names)]
    note_indices = np.select(
        [assignment.is_outlier, assignment.is_mostly_empty, assignment.is_borderline],
        [3 + assignment.outlier_columns, 2, 1],
    )
    columns = (
        assignment.labels,
        assignment.strength.astype(np.float64).round(3),
        assignment.is_outlier,
        pd.array(notes, dtype=pd.StringDtype("pyarrow")).take(note_indices),
    )
    frame = pd.DataFrame(dict(zip((prefix + suffix for suffix in _SUFFIXES), columns, strict=True)))
    if model.cluster_names:
        names = [escape_formula(name, path) for name in model.get_display_names().values()]
        indices = np.searchsorted(list(model.cluster_sizes), assignment.labels)
        frame.insert(1, prefix + NAME_SUFFIX, pd.array(names, pd.StringDtype("pyarrow"))[indices])
    return frame
