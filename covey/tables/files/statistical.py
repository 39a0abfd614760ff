"""Reading of Stata, SPSS and SAS files."""

from typing import Any

import pandas as pd

from covey.errors import InputError
from covey.tables.files.compression import InputFile
from covey.tables.files.source import TableFile, make_no_rows_error
from covey.tables.limits import check_column_count
from covey.tables.names import format_names

# The name of the pyreadstat function, and of the program that writes the format.
READERS_BY_SUFFIX = {
    ".dta": ("read_dta", "Stata"),
    ".sav": ("read_sav", "SPSS"),
    ".zsav": ("read_sav", "SPSS"),
    ".sas7bdat": ("read_sas7bdat", "SAS"),
    ".xpt": ("read_xport", "SAS"),
}


def read_statistical_file(file: InputFile, encoding: str | None) -> TableFile:
    """Read the variables of ``file``; a variable whose codes all have labels gives its labels."""
    import pyreadstat

    function_name, program = READERS_BY_SUFFIX[file.suffix]
    try:
        with file.open_seekable() as stream:
            frame, metadata = getattr(pyreadstat, function_name)(stream, encoding=encoding)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(
            f"{file.path.name} is not a readable {program} file ({error}): "
            "export it again, or give --encoding."
        ) from error
    check_column_count(frame.shape[1])
    if frame.empty:
        raise make_no_rows_error(file.path)
    labelled_names = []
    for name, labels in metadata.variable_value_labels.items():
        if _has_complete_labels(frame[name], labels):
            levels = [labels[code] for code in sorted(frame[name].dropna().unique())]
            frame[name] = pd.Categorical(frame[name].map(labels), levels)
            labelled_names.append(name)
    note = f"The codes of {format_names(labelled_names)} are read as their value labels."
    frame = frame.infer_objects()
    return TableFile(frame, file.path, tuple(frame.columns), (note,) if labelled_names else ())


def _has_complete_labels(codes: pd.Series, labels: dict[Any, str]) -> bool:
    """Return whether ``labels`` maps each of ``codes`` to a distinct label."""
    used_labels = [labels.get(code) for code in codes.dropna().unique()]
    return None not in used_labels and len(set(used_labels)) == len(used_labels)
