"""Reading of parquet files and directories, preserving the Arrow type of each column."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pandas.core.arrays.arrow.extension_types  # registers the Period and Interval types
import pyarrow as pa

from covey.errors import InputError
from covey.tables.files.compression import InputFile
from covey.tables.files.source import TableFile, make_no_rows_error
from covey.tables.limits import check_column_count
from covey.tables.names import deduplicate_names, make_unique_name

_VALUES_PER_CHUNK, _BUFFER_BYTES = 2_000_000, 1 << 16
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(file: InputFile, streaming: bool) -> Iterator[TableFile]:
    """Yield the rows of ``file``, in one chunk unless ``streaming``."""
    try:
        source = file.open_seekable() if file.compression else file.path
        with _open_file(source, streaming) as parquet:
            schema, row_count = parquet.schema_arrow, parquet.metadata.num_rows
            check_column_count(len(schema))
            if not row_count or not len(schema):
                raise make_no_rows_error(file.path)
            index_range, start = _get_index_range(schema, row_count), 0
            for table in _iterate_batches(parquet) if streaming else [parquet.read()]:
                if index_range:
                    name, values = index_range[0], index_range[1][start : start + len(table)]
                    index = pa.array(np.arange(values.start, values.stop, values.step))
                    table, start = table.append_column(name, index), start + len(table)
                yield _build_chunk(table, file.path)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file.path.name} is a damaged parquet file: export it again.") from error


def _open_file(source: Any, streaming: bool) -> Any:
    import pyarrow.parquet as pq

    # Without a buffer size, Arrow reads a whole row group before it decodes the first batch.
    return pq.ParquetFile(source, buffer_size=_BUFFER_BYTES * streaming, pre_buffer=False)


def _iterate_batches(parquet: Any) -> Iterator[pa.RecordBatch]:
    """Yield batches of about ``_VALUES_PER_CHUNK`` values, counting each element of a list."""
    values_per_row = _count_values(parquet.metadata) / max(1, parquet.metadata.num_rows)
    batch_size = max(1, int(_VALUES_PER_CHUNK / max(1, values_per_row)))
    return iter(parquet.iter_batches(batch_size, use_threads=False))


def _count_values(metadata: Any) -> int:
    """Return the number of values in the parquet file that ``metadata`` describes."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return sum(group.column(i).num_values for group in groups for i in range(group.num_columns))


class ParquetDirectory:
    """The part files below ``path`` as one table, with a column per ``key=value`` level.

    Attributes
    ----------
    parts : list of str
        The relative paths of the files that have rows, in natural order.
    path_columns : list of str
        The columns whose values are in those paths only.
    shape : (int, int)
        The numbers of rows and columns.
    """

    def __init__(self, path: Path) -> None:
        import pyarrow.parquet as pq

        self.path, self.parts, row_count = path, list[str](), 0
        with self._translate_errors():
            schemas = []
            for part in _list_part_files(path):
                with pq.ParquetFile(path / part) as parquet:
                    schemas.append(parquet.schema_arrow)
                    self.parts += [part] if parquet.metadata.num_rows else []
                    row_count += parquet.metadata.num_rows
            schema = pa.unify_schemas(schemas, promote_options="permissive")
        check_column_count(len(schema))
        if not self.parts:
            raise make_no_rows_error(path)
        # Partition values stay text, because Arrow's inference would turn "007" into 7.
        keys = dict.fromkeys(key for part in self.parts for key in _parse_partition_values(part))
        self.path_columns = [key for key in keys if key not in schema.names]
        self._schema = pa.schema([*schema, *(pa.field(k, pa.string()) for k in self.path_columns)])
        self.shape = row_count, len(self._schema)

    def read_parts(self, streaming: bool) -> Iterator[TableFile]:
        """Yield the rows of all parts, in one chunk unless ``streaming``."""
        with self._translate_errors():
            tables = (t for part in self.parts for t in self._read_tables(part, streaming))
            for table in tables if streaming else [pa.concat_tables(tables)]:
                yield _build_chunk(table, self.path)

    def select_part(self, part: str) -> "ParquetDirectory":
        """Return a copy that reads only ``part``, with the columns of the whole table."""
        selection = copy(self)
        selection.parts = [part]
        return selection

    def _read_tables(self, part: str, streaming: bool) -> Iterator[pa.Table]:
        partition_values = _parse_partition_values(part)
        with _open_file(self.path / part, streaming) as parquet:
            for table in _iterate_batches(parquet) if streaming else [parquet.read()]:
                columns = dict(zip(table.schema.names, table.columns, strict=True))
                for name in set(self._schema.names) - set(columns):
                    columns[name] = pa.repeat(pa.scalar(partition_values.get(name)), len(table))
                arrays = [columns[field.name].cast(field.type) for field in self._schema]
                yield pa.table(arrays, names=self._schema.names)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(
                f"The parquet files in {self.path} do not form one table ({cause}): give one file."
            ) from error


def _parse_partition_values(part: str) -> dict[str, str | None]:
    return {
        unquote(key): None if value == _NULL_PARTITION else unquote(value)
        for key, value in re.findall("([^/=]+)=([^/]*)/", part)
    }


def _list_part_files(path: Path) -> list[str]:
    """Return the relative paths of the parquet files below ``path``, in natural order."""
    if (path / "_delta_log").exists() or any(path.glob("metadata/*.metadata.json")):
        raise InputError(
            f"{path} is a versioned table, whose files include deleted rows: export it as parquet."
        )
    names = (part.relative_to(path).as_posix() for part in path.rglob("*") if part.is_file())
    names = (name for name in names if not re.search(r"(^|/)[._][^/=]*(/|$)", name))
    parts = [
        name
        for name in names
        if name.endswith(".parquet") or InputFile(path / name).read_bytes(4) == b"PAR1"
    ]
    if not parts:
        raise InputError(f"{path} is not a regular file and has no parquet files: give a table.")
    return sorted(parts, key=lambda name: re.sub(r"\d+", lambda match: match[0].zfill(20), name))


def _get_index_range(schema: pa.Schema, row_count: int) -> tuple[str, range] | None:
    """Return the name and values of a non-default pandas RangeIndex, which is only metadata."""
    for index in (schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict):
            values = range(index["start"], index["stop"], index["step"])
            is_default = index["name"] is None and values == range(row_count)
            if len(values) == row_count and not is_default and index["name"] not in schema.names:
                return str(index["name"] or "__index_level_0__"), values
    return None


def _build_chunk(table: pa.Table | pa.RecordBatch, path: Path) -> TableFile:
    """Convert ``table``. An unnamed pandas index comes first, with the name "index"."""
    names = table.schema.names
    is_index = [name.startswith("__index_level_") for name in names]
    table = table.select(sorted(range(len(names)), key=lambda position: not is_index[position]))
    header = table.schema.names
    for position in range(sum(is_index)):
        header[position] = make_unique_name("index", header)
    frame = convert_arrow_table(table.rename_columns(deduplicate_names(header)))
    return TableFile(frame, path, tuple(header))


def convert_arrow_table(table: pa.Table | pa.RecordBatch) -> pd.DataFrame:
    """Convert ``table`` to Arrow-backed columns, so that integers with nulls stay integers."""
    for index, field in enumerate(table.schema):
        if (arrow_type := _replace_view_types(field.type)) != field.type:
            table = table.set_column(index, field.name, table.column(index).cast(arrow_type))
    return table.to_pandas(types_mapper=_map_arrow_type, ignore_metadata=True)


def _replace_view_types(arrow_type: Any) -> pa.DataType:
    """Replace the view types of Polars, which most Arrow kernels reject, at any depth."""

    def replace_field(field: pa.Field) -> pa.Field:
        return field.with_type(_replace_view_types(field.type))

    if pa.types.is_string_view(arrow_type):
        return pa.large_string()
    if pa.types.is_binary_view(arrow_type):
        return pa.large_binary()
    if pa.types.is_large_list(arrow_type):
        return pa.large_list(replace_field(arrow_type.value_field))
    if pa.types.is_list(arrow_type):
        return pa.list_(replace_field(arrow_type.value_field))
    if pa.types.is_fixed_size_list(arrow_type):
        return pa.list_(replace_field(arrow_type.value_field), arrow_type.list_size)
    if pa.types.is_struct(arrow_type):
        return pa.struct(list(map(replace_field, arrow_type)))
    if pa.types.is_dictionary(arrow_type) and pa.types.is_string_view(arrow_type.value_type):
        return pa.dictionary(pa.int32(), pa.large_string(), arrow_type.ordered)
    return arrow_type


def _map_arrow_type(arrow_type: pa.DataType) -> pd.ArrowDtype | None:
    """Return None for the types whose default conversion is a Categorical, Period or Interval."""
    is_pandas_type = getattr(arrow_type, "extension_name", "").startswith("pandas.")
    if pa.types.is_dictionary(arrow_type) or is_pandas_type:
        return None
    return pd.ArrowDtype(arrow_type)
