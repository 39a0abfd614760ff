"""Table input and output, schema inference, and conversion of columns to numeric features."""

from covey.tables.columns.column import ROLES, Column, Role
from covey.tables.columns.value_options import declare_formats
from covey.tables.features import Features
from covey.tables.files.options import ReadOptions
from covey.tables.files.reading import read_chunks, read_table
from covey.tables.files.source import TableFile
from covey.tables.files.writing import check_output_path, table_writer, write_table
from covey.tables.frames import to_dataframe
from covey.tables.inference import infer_schema
from covey.tables.names import make_unique_name
from covey.tables.schema import ParseIssues, Schema

__all__ = [
    "ROLES",
    "Column",
    "Features",
    "ParseIssues",
    "ReadOptions",
    "Role",
    "Schema",
    "TableFile",
    "check_output_path",
    "declare_formats",
    "infer_schema",
    "make_unique_name",
    "read_chunks",
    "read_table",
    "table_writer",
    "to_dataframe",
    "write_table",
]
