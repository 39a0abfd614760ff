"""Atomic writing of a table with added columns. The source file is never overwritten."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from covey._utils.atomic import remove_stale_files, restrict_permissions, write_atomically
from covey._utils.validation import StrPath
from covey.errors import InputError
from covey.tables.files.sinks import WRITERS_BY_SUFFIX, Sink
from covey.tables.files.source import TableFile

_FORMULA_PATTERN = re.compile(r"(?![-+][\d.,]*(?:[eE][-+]?\d+)?%?\Z)\s*[-+=@＝＋－＠]|[\t\r]")

ColumnData: TypeAlias = pd.DataFrame | Mapping[str, Any]
ChunkWriter: TypeAlias = Callable[[TableFile | None, ColumnData], None]


def check_output_path(path: StrPath, *inputs: StrPath | None, is_table: bool = True) -> None:
    """Validate an output path before any work is done, and delete a killed run's temporary files.

    Parameters
    ----------
    path : str or path-like
        The file to be written.
    *inputs : str, path-like or None
        Input files and directories, which ``path`` must not refer to or be inside, even through
        a link.
    is_table : bool, default=True
        Whether ``path`` must have the suffix of a table format. Pass False for a report or a
        model.

    Raises
    ------
    InputError
        If ``path`` has an unsupported suffix, is not writable, is locked or is one of ``inputs``.
    """
    path = Path(path)
    if is_table and path.suffix.lower() not in WRITERS_BY_SUFFIX:
        raise InputError(f"{path.name} names no format: end it in {', '.join(WRITERS_BY_SUFFIX)}.")
    if not os.path.isdir(path.parent):
        raise InputError(f"Directory {path.parent} does not exist: create it, or choose another.")
    if (exists := os.path.exists(path)) and not path.is_file():
        raise InputError(f"{path} is a directory or a device: give the path of a file.")
    for other in (Path(other) for other in inputs if other and os.path.exists(other)):
        if exists and path.samefile(other):
            raise InputError(f"{path} is an input and is never overwritten: choose another path.")
        if other.is_dir() and _is_part_of(path, other):
            raise InputError(f"{path} is inside the input {other}: choose another directory.")
    if not os.access(path.parent, os.W_OK) or (exists and not os.access(path, os.W_OK)):
        raise InputError(f"{path} is not writable: choose another path.")
    if exists and (lock := _find_lock(path)):
        raise InputError(
            f"{path} is open in another program ({lock}): close it, or choose another path."
        )
    remove_stale_files(path.parent)


def _is_part_of(path: Path, directory: Path) -> bool:
    """Return whether writing ``path`` would change the table or artifacts in ``directory``."""
    is_data_file = path.exists() or path.suffix.lower() == ".parquet"
    return is_data_file and path.resolve().is_relative_to(directory.resolve())


def _find_lock(path: Path) -> str | None:
    """Describe the lock that another program holds on the existing file ``path``, if any."""
    # Excel and LibreOffice mark an open document with a file next to it.
    for name in (f"~${path.name}", f".~lock.{path.name}#"):
        if os.path.exists(path.with_name(name)):
            return f"its lock file {name} exists"
    try:
        with path.open("ab") as stream:  # Windows refuses this while the file is open elsewhere.
            if sys.platform != "win32":
                import fcntl

                fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # Other errors mean that the file system has no locks.
        return "it is locked" if isinstance(error, PermissionError | BlockingIOError) else None
    return None


def write_table(
    source: TableFile | None, added: ColumnData, path: StrPath, *, n_jobs: int = 1
) -> None:
    """Write the columns of ``source``, followed by the ``added`` columns, atomically.

    Parameters
    ----------
    source : TableFile or None
        The result of ``read_table``, whose values and dialect are preserved. If None, only
        ``added`` is written.
    added : pandas.DataFrame, or mapping of str to array-like
        New columns, with one value per row of ``source``.
    path : str or path-like
        The output file. Its suffix selects the format: .csv, .tsv, .xlsx or .parquet.
    n_jobs : int, default=1
        Number of threads that format a delimited file.

    Raises
    ------
    InputError
        If ``path`` is invalid or is the source file, or the table exceeds an xlsx limit.
    ValueError
        If ``added`` has the wrong length or repeats a column name of ``source``.
    """
    with table_writer(path, n_jobs=n_jobs) as write_chunk:
        write_chunk(source, added)


@contextmanager
def table_writer(path: StrPath, *inputs: StrPath | None, n_jobs: int = 1) -> Iterator[ChunkWriter]:
    """Open a table file for writing in chunks.

    The file appears at ``path`` only if the ``with`` block exits without an exception.

    Parameters
    ----------
    path : str or path-like
        The output file. Its suffix selects the format: .csv, .tsv, .xlsx or .parquet.
    *inputs : str, path-like or None
        Other files from which the output derives. Like the source of the chunks, they are never
        replaced, and the output is no more readable than they are.
    n_jobs : int, default=1
        Number of threads that format a delimited file.

    Yields
    ------
    callable
        ``write(source, added)``, which appends one chunk. See ``write_table`` for its arguments.
    """
    output_path = Path(path)
    check_output_path(output_path, *inputs)
    sink: Sink | None = None
    with write_atomically(output_path, *inputs) as temporary_path, ExitStack() as stack:

        def write_chunk(source: TableFile | None, added: ColumnData) -> None:
            nonlocal sink
            frame, header = _append_columns(source, added)
            if sink is None:
                check_output_path(output_path, source.path if source else None)
                restrict_permissions(temporary_path, source.path if source else None)
                open_sink = WRITERS_BY_SUFFIX[output_path.suffix.lower()]
                sink = stack.enter_context(open_sink(temporary_path, header, source))
            sink(frame, n_jobs)

        yield write_chunk
        if sink is None:
            raise InputError(f"There are no rows to write to {output_path.name}: check the input.")


def escape_formula(value: Any, path: Path | None) -> Any:
    """Prefix an apostrophe to text that a spreadsheet would run, if ``path`` is delimited text.

    The other formats mark such a cell as text.
    """
    is_formula = isinstance(value, str) and _FORMULA_PATTERN.match(value)
    return f"'{value}" if is_formula and path and path.suffix.lower() in (".csv", ".tsv") else value


def write_summary_table(frame: pd.DataFrame, path: Path) -> None:
    """Write a table that covey composed, with no cell that a spreadsheet would run as a formula."""
    columns = {
        escape_formula(name, path): series
        if series.dtype.kind in "iufb"
        else series.map(lambda value: escape_formula(value, path))
        for name, series in frame.items()
    }
    write_table(None, pd.DataFrame(columns), path)


def _append_columns(source: TableFile | None, added: ColumnData) -> tuple[pd.DataFrame, list[str]]:
    """Return the columns of ``source`` and ``added`` as one frame, and its header."""
    added_frame = pd.DataFrame(added).reset_index(drop=True)
    added_names = list(map(str, added_frame.columns))
    if source is None:
        return added_frame, added_names
    if added_names and len(added_frame) != len(source.frame):
        raise ValueError(f"added has {len(added_frame)} rows, but source has {len(source.frame)}.")
    if duplicates := sorted(set(added_names) & set(source.frame.columns)):
        raise ValueError(f"added repeats the source columns {duplicates}: use make_unique_name.")
    frame = pd.concat([source.frame.reset_index(drop=True), added_frame], axis=1)
    return frame, [*source.header, *added_names]
