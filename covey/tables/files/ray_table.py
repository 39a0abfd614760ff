"""A directory of parquet files whose parts are read and written by the workers of a Ray cluster."""

import os
import secrets
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from covey._utils.atomic import remove_stale_files, restrict_permissions
from covey._utils.ray_cluster import connect_to_ray
from covey._utils.thread_limits import limit_threads
from covey.errors import CoveyError, InputError
from covey.tables.files.chunked_table import ChunkedTable, Item, Result, create_scratch_directory
from covey.tables.files.options import ReadOptions
from covey.tables.files.parquet import ParquetDirectory
from covey.tables.files.reading import attach_options
from covey.tables.files.source import ChunkReader, TableFile
from covey.tables.files.writing import ChunkWriter, ColumnData, table_writer

# Parquet readers skip names that start with an underscore. This file lists the parts of an output.
_MANIFEST_NAME = "_covey_parts"
_MAX_RETRIES, _TASKS_PER_CPU = 5, 4


class RayTable(ChunkedTable):
    """A table with one partition for each part file. All nodes must see the same paths."""

    def __init__(self, path: Path, options: ReadOptions, address: str) -> None:
        if not path.is_dir():
            raise InputError(
                f"--ray needs a directory of parquet files, which {path} is not: give one, or omit "
                "--ray."
            )
        self.path, self.options, self.thread_count = path, options, 1
        self._directory = directory = ParquetDirectory(path.absolute())
        self.partitions = [
            partial(attach_options, partial(directory.select_part(part).read_parts, True), options)
            for part in directory.parts
        ]
        self._ray = connect_to_ray(address)

    def map_tasks(
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterator[Result]:
        """Run one Ray task for each of ``items``. Ray repeats the tasks of a lost worker."""
        ray, pending = self._ray, deque[Any]()
        task = ray.remote(max_retries=_MAX_RETRIES, scheduling_strategy="SPREAD")(_run_task)
        function_reference = ray.put(function)
        max_pending = _TASKS_PER_CPU * max(1, int(ray.cluster_resources().get("CPU", 0)))
        try:
            for item in items:
                pending.append(task.remote(function_reference, item))
                if len(pending) > max_pending:
                    yield ray.get(pending.popleft())
            while pending:
                yield ray.get(pending.popleft())
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except ray.exceptions.RayError as error:
            raise CoveyError(
                f"A task on the Ray cluster failed ({type(error).__name__}), and nothing was "
                "written: check the cluster's nodes and their memory, and run again."
            ) from error
        finally:
            for reference in pending:
                ray.cancel(reference)

    @contextmanager
    def write_partitions(
        self,
        output_path: Path,
        function: Callable[[Iterable[TableFile], ChunkWriter, Item], Result],
        items: Sequence[Item],
    ) -> Iterator[list[Result]]:
        """Write a directory with the layout of the input, which appears by one rename."""
        parts = self._directory.parts
        with create_scratch_directory(output_path) as scratch_directory:
            task = partial(_write_part, function, self._directory.path_columns, scratch_directory)
            outputs = list(self.map_tasks(task, list(zip(self.partitions, items, strict=True))))
            staging_directory = scratch_directory / "output"
            for part, (path, _) in zip(parts, outputs, strict=True):
                (staging_directory / part).parent.mkdir(parents=True, exist_ok=True)
                restrict_permissions(path, self.path / part)
                path.rename(staging_directory / part)
            (staging_directory / _MANIFEST_NAME).write_text("\n".join(parts), encoding="utf-8")
            restrict_permissions(staging_directory, self.path, output_path)
            yield [result for _, result in outputs]
            check_output_directory(output_path, self.path)
            previous_directory = scratch_directory / "previous"
            try:
                with suppress(FileNotFoundError):
                    output_path.rename(previous_directory)
                staging_directory.rename(output_path)
            finally:
                if previous_directory.exists() and not output_path.exists():
                    previous_directory.rename(output_path)


def check_output_directory(path: Path, *inputs: Path) -> None:
    """Raise ``InputError`` unless ``path`` is new, empty or an earlier output, and no input."""
    if path.suffix.lower() not in ("", ".parquet"):
        raise InputError(f"--ray writes a directory of parquet files: end {path.name} in .parquet.")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InputError(f"{path.parent} is not a writable directory: choose another.")
    resolved = path.resolve()
    for other in map(Path.resolve, inputs):
        if resolved.is_relative_to(other) or other.is_relative_to(resolved):
            raise InputError(f"{path} overlaps with {other}: choose another output directory.")
    manifest, names = path / _MANIFEST_NAME, {_MANIFEST_NAME}
    if manifest.is_file():
        names.update(manifest.read_text(encoding="utf-8").split("\n"))
    files = (file.relative_to(path).as_posix() for file in path.rglob("*") if not file.is_dir())
    if path.is_file() or path.is_symlink() or not names.issuperset(files):
        raise InputError(
            f"{path} exists and is not only the output of an earlier --ray run: remove it, or "
            "choose another path."
        )
    remove_stale_files(path.parent)


def _run_task(function: Callable[[Item], Result], item: Item) -> Result:
    with limit_threads():
        return function(item)


def _write_part(
    function: Callable[[Iterable[TableFile], ChunkWriter, Item], Result],
    path_columns: list[str],
    directory: Path,
    task_input: tuple[ChunkReader, Item],
) -> tuple[Path, Result]:
    """Write one part. Each attempt has its own file, so that a lost worker cannot corrupt it."""
    read, item = task_input
    path = directory / f"{secrets.token_hex(8)}.parquet"
    with table_writer(path) as write_chunk:

        def write_file_columns(source: TableFile | None, added: ColumnData) -> None:
            assert source is not None
            frame = source.frame.drop(columns=path_columns)
            write_chunk(replace(source, frame=frame, header=tuple(frame.columns)), added)

        result = function(read(), write_file_columns, item)
    return path, result
