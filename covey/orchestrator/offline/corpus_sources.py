"""Addition of generated tables and OpenML data sets to a corpus."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import pandas as pd

from covey._utils.validation import StrPath
from covey.errors import InputError
from covey.orchestrator.offline.corpus import DEFAULT_LABEL_COLUMNS, INDEX_FILE_NAME, read_index
from covey.orchestrator.offline.generators import generate_tables
from covey.tables import make_unique_name, write_table


class NewCorpusTable(NamedTuple):
    """A table to add to a corpus. The labels are in the column "class" of ``frame``."""

    name: str
    kind: str
    family: str
    source: str
    frame: pd.DataFrame

    def to_index_row(self) -> dict[str, str]:
        """Serialize the metadata with the column names of ``index.csv``."""
        return {"name": self.name, "kind": self.kind, "family": self.family, "source": self.source}


def generate_corpus_tables(count: int, seed: int) -> Iterator[NewCorpusTable]:
    """Generate ``count`` tables, skipping those with one class, which cannot rank partitions."""
    tables = generate_tables(10 * count + 100, seed)
    for table in islice((table for table in tables if table.true_labels.max() > 0), count):
        source = "covey corpus generate"
        yield NewCorpusTable(table.name, "synthetic", table.family, source, table.to_frame())


def fetch_openml_table(name: str) -> NewCorpusTable:
    """Download the OpenML data set ``name``, which is a name, "name@version" or a numeric ID."""
    from sklearn.datasets import fetch_openml

    title, _, version = name.partition("@")
    if not title or not (version or "1").isdecimal():
        raise InputError(f"Invalid data set {name!r}; give a name, name@version or a number.")
    name_query = {"name": title, "version": int(version) if version else "active"}
    query = {"data_id": int(title)} if title.isdecimal() else name_query
    try:
        with tempfile.TemporaryDirectory() as data_home:
            dataset = fetch_openml(**query, data_home=data_home, as_frame=True, n_retries=1)
    except (OSError, ValueError) as error:
        cause = str(error).strip().rstrip(".")
        raise InputError(
            f"Cannot fetch {name!r} from OpenML ({cause}); check the name and the connection."
        ) from error
    frame, target, details = dataset.data, dataset.target, dataset.details
    if not isinstance(target, pd.Series) or pd.api.types.is_numeric_dtype(target):
        raise InputError(f"{name!r} has no single categorical target; choose a classification set.")
    label_column = DEFAULT_LABEL_COLUMNS[0]
    conflicts = [column for column in frame if column.lower() == label_column]
    frame = frame.rename(columns={column: make_unique_name(column, frame) for column in conflicts})
    return NewCorpusTable(
        name=quote(f"{details['name']}-{details['id']}", safe="").lstrip("."),
        kind="real",
        family=details["name"],
        source=f"OpenML data set {details['id']}; licence: {details.get('licence', 'not stated')}",
        frame=frame.assign(**{label_column: target}),
    )


def add_tables(
    directory: StrPath, tables: Iterable[NewCorpusTable], progress: Callable[[int], object]
) -> list[Path]:
    """Write ``tables`` as Parquet files, add them to the index, and return their paths.

    An existing file or index row is never overwritten. Before each table, ``progress`` receives the
    number of completed tables.
    """
    root = Path(directory)
    paths: list[Path] = []
    index = read_index(root)
    try:
        for table in tables:
            progress(len(paths))
            root.mkdir(parents=True, exist_ok=True)
            paths.append(path := root / f"{table.name}.parquet")
            if not path.exists():
                write_table(None, table.frame, path)
            index.setdefault(table.name, table.to_index_row())
    finally:  # The tables that were written before an error remain usable.
        if paths:
            write_table(None, pd.DataFrame(index.values()).fillna(""), root / INDEX_FILE_NAME)
    return paths
