"""Output sinks: one context manager per file format, which yields a function to append rows."""

import codecs
import re
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from covey._utils.threads import map_in_threads
from covey.errors import CoveyWarning
from covey.tables.files.compression import strip_compression_suffix
from covey.tables.files.dialect import TextDialect
from covey.tables.files.source import TableFile
from covey.tables.files.workbook_sink import open_workbook_sink
from covey.tables.text import concat_bytes, join_strings, to_string_array

Sink = Callable[[pd.DataFrame, int], None]  # called as sink(frame, n_jobs)

_FIELDS_PER_BATCH = 1_000_000


@contextmanager
def _open_delimited_sink(path: Path, header: list[str], source: TableFile | None) -> Iterator[Sink]:
    """Write in the dialect of ``source``, but with the delimiter that the suffix implies."""
    dialect = (source and source.dialect) or TextDialect()
    if path.suffix.lower() == ".tsv":
        dialect = replace(dialect, delimiter="\t", preamble="")
    elif source and (
        dialect.delimiter == " "
        or strip_compression_suffix(source.path).suffix.lower() in (".tsv", ".tab")
    ):
        dialect = replace(dialect, delimiter=",", preamble="")
    with path.open("w+b") as stream:
        output = _EncodedOutput(stream, dialect.encoding)

        def write_rows(frame: pd.DataFrame, n_jobs: int) -> None:
            size = max(1, _FIELDS_PER_BATCH // max(1, frame.shape[1]))
            batches = (frame.iloc[start : start + size] for start in range(0, len(frame), size))
            for data in map_in_threads(partial(_format_rows, dialect=dialect), batches, n_jobs):
                output.write(data)

        names = _quote_fields(pa.array(header, pa.large_string()), dialect.delimiter).to_pylist()
        output.write((dialect.preamble + dialect.delimiter.join(names) + dialect.newline).encode())
        yield write_rows


class _EncodedOutput:
    """Writes UTF-8 text in ``encoding``, and converts the file if that lacks a character."""

    def __init__(self, stream: BinaryIO, encoding: str) -> None:
        self._stream, self._encoding = stream, encoding
        self._encoder = codecs.getincrementalencoder(encoding)()

    def write(self, data: bytes) -> None:
        """Append the UTF-8 text ``data``."""
        if self._encoding != "utf-8":
            try:
                data = self._encoder.encode(data.decode())
            except UnicodeEncodeError as error:
                character = error.object[error.start]
                message = f"The output is UTF-8, because {self._encoding} has no '{character}'."
                warnings.warn(message, CoveyWarning, stacklevel=2)
                self._convert_to_utf8()
        self._stream.write(data)

    def _convert_to_utf8(self) -> None:
        """Convert what is written so far. The byte order mark tells Excel the encoding."""
        with tempfile.TemporaryFile(dir=Path(self._stream.name).parent) as copy:
            self._stream.seek(0)
            shutil.copyfileobj(self._stream, copy)
            copy.seek(0)
            self._stream.seek(0)
            self._stream.truncate()
            self._stream.write(codecs.BOM_UTF8)
            self._stream.writelines(map(str.encode, codecs.iterdecode(copy, self._encoding)))
        self._encoding = "utf-8"


def _format_rows(frame: pd.DataFrame, dialect: TextDialect) -> bytes:
    """Serialize the rows of ``frame`` as UTF-8 lines in ``dialect``."""
    columns = []
    for _, series in frame.items():
        fields = to_string_array(series)
        fields = fields.fill_null("") if fields.null_count else fields
        if dialect.decimal_mark != "." and series.dtype.kind == "f":
            fields = pc.replace_substring(fields, ".", dialect.decimal_mark)
        columns.append(_quote_fields(fields, dialect.delimiter))
    if len(columns) == 1:  # Quote an empty field, because readers skip an empty line.
        empty_field = pa.scalar('""', pa.large_string())
        columns[0] = pc.if_else(pc.equal(columns[0], ""), empty_field, columns[0])
    columns[-1] = join_strings(columns[-1], dialect.newline)
    return concat_bytes(join_strings(*columns, separator=dialect.delimiter))


def _quote_fields(fields: pa.Array, delimiter: str) -> pa.Array:
    """Quote the ``fields`` that contain ``delimiter``, a quotation mark or a line break."""
    data = concat_bytes(fields)
    special_characters = "".join(char for char in f'{delimiter}"\r\n' if char.encode() in data)
    if not special_characters:
        return fields
    quoted = join_strings('"', pc.replace_substring(fields, '"', '""'), '"')
    return pc.if_else(
        pc.match_substring_regex(fields, f"[{re.escape(special_characters)}]"), quoted, fields
    )


@contextmanager
def _open_parquet_sink(path: Path, header: list[str], source: TableFile | None) -> Iterator[Sink]:
    """Write with the Arrow schema of the first chunk."""
    import pyarrow.parquet as pq

    writer: pq.ParquetWriter | None = None
    with ExitStack() as stack:

        def write_rows(frame: pd.DataFrame, n_jobs: int) -> None:
            nonlocal writer
            arrays = [_to_arrow_array(series) for _, series in frame.items()]
            table = pa.table(arrays, names=list(map(str, frame.columns)))
            if writer is None:
                writer = stack.enter_context(pq.ParquetWriter(path, table.schema))
            writer.write_table(table.cast(writer.schema))

        yield write_rows


def _to_arrow_array(series: pd.Series) -> pa.Array:
    """Convert ``series`` to an Arrow type to which later chunks can be cast."""
    try:
        array = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return to_string_array(series)
    if pa.types.is_dictionary(array.type):
        return array.cast(pa.dictionary(pa.int32(), array.type.value_type, array.type.ordered))
    return array.cast(pa.string()) if pa.types.is_null(array.type) else array


WRITERS_BY_SUFFIX = {
    ".csv": _open_delimited_sink,
    ".tsv": _open_delimited_sink,
    ".xlsx": open_workbook_sink,
    ".parquet": _open_parquet_sink,
}
