"""Format detection and reading of table files."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from covey._utils.validation import StrPath
from covey.errors import InputError
from covey.tables.files.compression import InputFile
from covey.tables.files.delimited import open_delimited
from covey.tables.files.json_records import read_json_records
from covey.tables.files.options import READ_OPTIONS_KEY, ReadOptions
from covey.tables.files.parquet import ParquetDirectory, read_parquet
from covey.tables.files.source import ChunkReader, TableFile
from covey.tables.files.statistical import READERS_BY_SUFFIX, read_statistical_file

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # zip and OLE containers
_REJECTED_SUFFIXES = {".xml", ".html", ".pdf", ".docx", ".covey", ".tar", ".tgz"}
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_JSON_PATTERN = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"[^"]*"\s*:')
_FORMAT_NAMES = "csv, tsv, xlsx or parquet"


def read_table(path: StrPath, *, n_jobs: int = 1, **options: Any) -> TableFile:
    """Read delimited text, a workbook, parquet, JSON Lines, or a Stata, SPSS or SAS file.

    The format, dialect and header are detected from the content. The file may be compressed.
    A row is excluded only if the table proves that it is a title, a total or a footnote.

    Parameters
    ----------
    path : str or path-like
        The file to read.
    n_jobs : int, default=1
        Number of threads that parse a delimited file.
    **options
        The fields of ``ReadOptions``, such as ``sheet``, ``delimiter`` and ``encoding``.

    Returns
    -------
    TableFile
        The data rows in ``frame``, and the assumptions made in ``notes``.

    Raises
    ------
    InputError
        If the file is missing, malformed, empty, too large or in an unsupported format.
    """
    (table,) = open_table(Path(path), ReadOptions(**options), n_jobs, streaming=False)()
    return table


def read_chunks(path: StrPath, *, n_jobs: int = 1, **options: Any) -> Iterator[TableFile]:
    """Read the same rows as ``read_table`` in chunks of a few megabytes.

    Parameters
    ----------
    path : str or path-like
        The file to read. Only delimited text and parquet are split into several chunks.
    n_jobs : int, default=1
        Number of threads that parse a delimited file.
    **options
        The fields of ``ReadOptions``, such as ``sheet``, ``delimiter`` and ``encoding``.

    Returns
    -------
    iterator of TableFile
        The chunks in file order. Each note appears in exactly one chunk.
    """
    yield from open_table(Path(path), ReadOptions(**options), n_jobs)()


def open_table(
    path: Path, options: ReadOptions, n_jobs: int, streaming: bool = True
) -> ChunkReader:
    """Return a reader of ``path`` that detects the format once, however often it is called."""
    return partial(attach_options, _dispatch_reader(path, options, n_jobs, streaming), options)


def attach_options(read: ChunkReader, options: ReadOptions) -> Iterator[TableFile]:
    """Yield the chunks of ``read``, with the options that apply to values in ``frame.attrs``."""
    for chunk in read():
        resolved = replace(options, delimiter=chunk.dialect.delimiter if chunk.dialect else None)
        chunk.frame.attrs[READ_OPTIONS_KEY] = {k: v for k, v in vars(resolved).items() if v}
        yield chunk


def _dispatch_reader(path: Path, options: ReadOptions, n_jobs: int, streaming: bool) -> ChunkReader:
    """Dispatch on the file signature, because exports often have the wrong suffix."""
    if not path.is_file() and not path.is_dir():
        cause = "is not a regular file" if path.exists() else "does not exist"
        raise InputError(f"{path} {cause}: give the path of a {_FORMAT_NAMES} file.")
    file = InputFile(path) if path.is_dir() else InputFile.from_path(path)
    if suffix := next((s for s in (file.suffix, path.suffix) if s in _REJECTED_SUFFIXES), None):
        raise InputError(f"{path.name} is a {suffix} file: give the table as {_FORMAT_NAMES}.")
    head = b"PAR1" if path.is_dir() else file.read_bytes(256)
    if head.startswith(_WORKBOOK_SIGNATURES):
        from covey.tables.files.workbook import read_workbook

        table = read_workbook(file, options)
    elif (sheet := options.sheet) is not None:
        raise InputError(f"{path.name} is not a workbook and has no sheets: omit sheet={sheet!r}.")
    elif path.is_dir():
        return partial(ParquetDirectory(path).read_parts, streaming)
    elif head.startswith(b"PAR1"):
        return partial(read_parquet, file, streaming)
    elif file.suffix in READERS_BY_SUFFIX:
        table = read_statistical_file(file, options.encoding)
    elif file.suffix in _JSON_SUFFIXES or (not options.delimiter and _JSON_PATTERN.match(head)):
        table = read_json_records(file, options.encoding)
    else:
        return open_delimited(file, options, n_jobs, streaming)
    return lambda: [table]
