"""A table read from a file, with the metadata needed to write it back in the same format."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from covey.errors import InputError
from covey.tables.files.dialect import TextDialect


@dataclass(frozen=True, eq=False)
class TableFile:
    """The data rows of a file, or one chunk of them.

    Attributes
    ----------
    frame : pandas.DataFrame
        The data rows. The values of a delimited file are unparsed strings.
    path : pathlib.Path
        The file that was read.
    header : tuple of str
        The column names as written in the file. The names in ``frame`` differ only where these
        are empty or repeated.
    notes : tuple of str
        One sentence for each assumption made while reading.
    dialect : TextDialect, optional
        The dialect of a delimited file.
    sheet : str, optional
        The name of the sheet that was read from a workbook.
    excluded_lines : dict of str to list of int
        The 1-based line numbers, or sheet rows, of the non-blank rows that are not data. The keys
        are "title", "subheader", "repeated_header", "total" and "footnote".
    """

    frame: pd.DataFrame
    path: Path
    header: tuple[str, ...]
    notes: tuple[str, ...] = ()
    dialect: TextDialect | None = None
    sheet: str | None = None
    excluded_lines: dict[str, list[int]] = field(default_factory=dict)


# Each call yields the same chunks.
ChunkReader = Callable[[], Iterable[TableFile]]


def make_no_rows_error(path: Path) -> InputError:
    """Return the error for a file at ``path`` that has no data rows."""
    return InputError(f"{path.name} has no data rows: give a table with rows below its header.")
