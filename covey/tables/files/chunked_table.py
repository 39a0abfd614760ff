"""A table that is read in several passes, none of which holds all of its rows."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import pandas as pd
import pyarrow as pa

from covey._utils.atomic import make_temporary_path
from covey._utils.threads import map_in_threads
from covey.tables.files.compression import InputFile
from covey.tables.files.options import ReadOptions
from covey.tables.files.parquet import ParquetDirectory
from covey.tables.files.reading import open_table
from covey.tables.files.source import ChunkReader, TableFile
from covey.tables.files.writing import ChunkWriter, table_writer

Item = TypeVar("Item")
Result = TypeVar("Result")

_HEAD_BYTES = 1 << 20
_ASSUMED_COMPRESSION_RATIO = 8


class ChunkedTable:
    """A table file as one partition, processed by the threads of this process.

    Attributes
    ----------
    partitions : list of ChunkReader
        The parts of the table that can be read independently, in row order.
    thread_count : int
        The number of threads that the task of one partition may use.
    """

    def __init__(self, path: Path, options: ReadOptions, thread_count: int) -> None:
        self.path, self.options, self.thread_count = path, options, thread_count
        self.partitions: list[ChunkReader] = [open_table(path, options, thread_count)]

    def read_chunks(self) -> Iterator[TableFile]:
        """Yield the chunks of all partitions in this process."""
        for read in self.partitions:
            yield from read()

    def read_frames(self) -> Iterator[pd.DataFrame]:
        """Yield the rows of each chunk."""
        return (chunk.frame for chunk in self.read_chunks())

    def map_tasks(
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterator[Result]:
        """Apply ``function`` to ``items`` in order. A task may be run more than once."""
        return map_in_threads(function, items, min(self.thread_count, len(items)))

    @contextmanager
    def write_partitions(
        self,
        output_path: Path,
        function: Callable[[Iterable[TableFile], ChunkWriter, Item], Result],
        items: Sequence[Item],
    ) -> Iterator[list[Result]]:
        """Call ``function(chunks, write_chunk, item)`` for each partition, and yield the results.

        The output appears only if the ``with`` block exits without an exception.
        """
        (item,) = items
        with table_writer(output_path, n_jobs=self.thread_count) as write_chunk:
            yield [function(self.read_chunks(), write_chunk, item)]


@contextmanager
def create_scratch_directory(output_path: Path) -> Iterator[Path]:
    """Yield a private directory next to ``output_path``, and delete it afterwards.

    The system's temporary directory may be held in memory, and other machines cannot read it.
    """
    directory = make_temporary_path(output_path.absolute())
    directory.mkdir(0o700)
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def estimate_shape(path: Path) -> tuple[int, int]:
    """Estimate the row and column counts of a parquet or delimited table without parsing it."""
    if path.is_dir():
        return ParquetDirectory(path).shape
    if not path.is_file():
        return 0, 0
    file = InputFile.from_path(path)
    head = file.read_bytes(_HEAD_BYTES)
    if head.startswith(b"PAR1") and not file.compression:
        import pyarrow.parquet as pq

        try:
            metadata = pq.read_metadata(path)
        except (pa.ArrowException, OSError):
            return 0, 0  # The reader reports the damage.
        return metadata.num_rows, metadata.num_columns
    line_count = max(1, *map(head.count, b"\r\n"))
    column_count = 1 + round(max(map(head.count, b",;|\t ")) / line_count)
    size = path.stat().st_size * (_ASSUMED_COMPRESSION_RATIO if file.compression else 1)
    return line_count * size // len(head) if len(head) == _HEAD_BYTES else line_count, column_count
