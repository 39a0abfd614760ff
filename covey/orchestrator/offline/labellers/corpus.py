"""Reading of a corpus of labelled tables: ``labels.jsonl``, and the files under ``tables/``."""

import json
from pathlib import Path

from covey._utils.validation import StrPath
from covey.errors import InputError
from covey.labellers.table_sample import build_table_sample
from covey.plugins.labelling import LABELS, LabelledTable
from covey.tables import read_table
from covey.tables.names import find_column_indices
from covey.tables.typed_columns import parse_table

_MAX_ROWS = 2000
_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")


def read_labelled_tables(directory: StrPath) -> list[LabelledTable]:
    """Read the tables that ``labels.jsonl`` lists.

    Parameters
    ----------
    directory : str or path-like
        The corpus. Each line of its ``labels.jsonl`` is a JSON object with the keys ``id`` (the
        stem of a file in ``tables/``) and ``labels``, and optionally ``family`` and ``context``.

    Returns
    -------
    list of LabelledTable
        A sample of at most 2,000 rows of each table. Unlisted columns are labelled "other".

    Raises
    ------
    InputError
        If ``labels.jsonl`` is missing or empty, or a line of it is invalid.
    """
    path = Path(directory) / "labels.jsonl"
    if not path.is_file():
        raise InputError(f"{directory} has no labels.jsonl; pass a directory of labelled tables.")
    tables = []
    for line_number, line in enumerate(path.read_bytes().splitlines(), start=1):
        if line.strip():
            try:
                tables.append(_read_record(line, path.with_name("tables")))
            except InputError as error:
                raise InputError(f"Line {line_number} of {path}: {error}") from error
    if not tables:
        raise InputError(f"{path} is empty; add a line for each labelled table.")
    return tables


def _read_record(line: bytes, table_directory: Path) -> LabelledTable:
    try:
        record = json.loads(line)
        table_id, labels = str(record["id"]), dict(record["labels"])
    except (ValueError, KeyError, TypeError) as error:
        example = '{"id": "sales", "labels": {"week": "entity", "units": "target_regression"}}'
        raise InputError(f"the record cannot be read; use UTF-8 JSON such as {example}.") from error
    for label in labels.values():
        if label not in LABELS:
            raise InputError(f"{label!r} is not a label; use one of {', '.join(LABELS)}.")
    paths = [table_directory / f"{table_id}{suffix}" for suffix in _SUFFIXES]
    table = parse_table(read_table(next(filter(Path.exists, paths), paths[0]))).values
    column_indices = find_column_indices(list(labels), list(table.columns))
    label_by_index = dict(zip(column_indices, labels.values(), strict=True))
    return LabelledTable(
        build_table_sample(table, str(record.get("context") or ""), _MAX_ROWS),
        tuple(label_by_index.get(index, "other") for index in range(table.shape[1])),
        str(record.get("family") or table_id),
        table_id,
    )
