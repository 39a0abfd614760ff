"""Reading of a corpus: a directory of labelled tables, with an optional ``index.csv``."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from covey._utils.validation import StrPath
from covey.errors import InputError
from covey.geometry.arrays import IntArray
from covey.orchestrator.online.extraction import compute_canonical_order
from covey.tables import Features, infer_schema, read_table
from covey.tables.names import split_words

INDEX_FILE_NAME = "index.csv"
DEFAULT_LABEL_COLUMNS = ("class", "label", "target")

_NOISE_LABEL = "noise"
_TABLE_SUFFIXES = {".csv", ".tsv", ".xlsx", ".parquet"}
_CLASSIFICATION_TASK_NOTE = "generated classification task"


@dataclass(frozen=True, eq=False)
class CorpusTable:
    """The contents of a labelled table.

    Attributes
    ----------
    features : Features
        The encoded columns, without the label column.
    true_labels : array
        The class of each row, or -1 for a row that is not scored.
    total_rows : int
        The row count before any sampling.
    """

    features: Features
    true_labels: IntArray
    total_rows: int

    def sample_rows(self, max_rows: int | None, seed: int = 0) -> Self:
        """Sample up to ``max_rows`` rows, and order rows and columns by their contents alone."""
        rows, columns = compute_canonical_order(self.features, max_rows, seed)
        features = self.features.take_rows(rows).take_columns(columns)
        return replace(self, features=features, true_labels=self.true_labels[rows])


@dataclass(frozen=True, eq=False)
class CorpusEntry:
    """A reference to one table of a corpus, with its metadata.

    Attributes
    ----------
    name : str
        A name that is unique in the corpus.
    source : Path or CorpusTable
        The table's file, or the table itself if it was generated in memory.
    family : str
        The group of tables that share data or a generator.
    kind : str
        "real" or "synthetic".
    thesis_split : str
        "train" or "test" for a table of the clustering thesis; otherwise empty.
    is_classification_task : bool
        Whether the table is a generated classification task, whose classes are not clusters.
    label_column : str, optional
        The name of the label column. The default is the first match in ``DEFAULT_LABEL_COLUMNS``.
    """

    name: str
    source: Path | CorpusTable
    family: str
    kind: str = "real"
    thesis_split: str = ""
    is_classification_task: bool = False
    label_column: str | None = None

    def load_table(self, max_rows: int | None = None, seed: int = 0) -> CorpusTable:
        """Read the table, and apply ``CorpusTable.sample_rows`` to it."""
        source = self.source
        table = _read_table_file(source, self.label_column) if isinstance(source, Path) else source
        return table.sample_rows(max_rows, seed)

    @property
    def byte_count(self) -> int:
        """The approximate size of the table."""
        source = self.source
        return source.stat().st_size if isinstance(source, Path) else source.features.values.nbytes

    @cached_property
    def content_digest(self) -> str:
        """A hash of the table's contents, independent of its file's name and location."""
        source = self.source
        if isinstance(source, Path):
            try:
                contents = source.read_bytes() + repr((source.suffix, self.label_column)).encode()
            except OSError:  # ``load_table`` reports the cause.
                return "unreadable"
        else:
            arrays = (source.features.values, source.features.levels, source.true_labels)
            contents = b"".join(array.tobytes() for array in arrays)
        return hashlib.sha256(contents).hexdigest()[:32]


def open_corpus(directory: StrPath, label: str | None = None) -> list[CorpusEntry]:
    """List the tables in ``directory`` and its subdirectories, without reading them.

    Parameters
    ----------
    directory : path-like
        The root of the corpus.
    label : str, optional
        The name of the label column. The default is each table's first match in
        ``DEFAULT_LABEL_COLUMNS``.

    Returns
    -------
    list of CorpusEntry
        The entries, sorted by name.
    """
    root = Path(directory)
    if not root.is_dir():
        raise InputError(f"The corpus {root} is not a directory; give one with labelled tables.")
    paths = [
        path
        for path in sorted(root.rglob("*"))
        if path.suffix.lower() in _TABLE_SUFFIXES
        and path.is_file()
        and path != root / INDEX_FILE_NAME
        and not any(part.startswith((".", "~$")) for part in path.relative_to(root).parts)
    ]
    if not paths:
        raise InputError(
            f"The corpus {root} contains no csv, tsv, xlsx or parquet file; "
            "create some with 'covey corpus generate'."
        )
    index, stem_counts = read_index(root), Counter(path.stem for path in paths)
    entries = []
    for path in paths:
        metadata = index.get(path.stem, {})
        entry = CorpusEntry(
            name=path.stem if stem_counts[path.stem] == 1 else path.relative_to(root).as_posix(),
            source=path,
            family=metadata.get("family") or path.stem,
            kind=metadata.get("kind") or "real",
            thesis_split=metadata.get("thesis_split", "").lower(),
            is_classification_task=_CLASSIFICATION_TASK_NOTE in metadata.get("notes", ""),
            label_column=label,
        )
        entries.append(entry)
    return sorted(entries, key=lambda entry: entry.name)


def read_index(root: Path) -> dict[str, dict[str, str]]:
    """Return the rows of the index file as text, by table name; ``{}`` if there is no index."""
    path = root / INDEX_FILE_NAME
    if not path.exists():
        return {}
    frame = read_table(path).frame.astype(object).fillna("").astype(str)
    frame.columns = ["_".join(split_words(column)) for column in frame.columns]
    if "name" not in frame:
        raise InputError(f"{path} has no 'name' column; add one, or rename the file.")
    return {row["name"]: row for row in frame.map(str.strip).to_dict("records")}


def build_metadata_frame(entries: Sequence[CorpusEntry]) -> pd.DataFrame:
    """Tabulate ``family``, ``kind``, ``thesis_split`` and ``is_classification_task`` by name."""
    fields = ("family", "kind", "thesis_split", "is_classification_task")
    columns = {field: [getattr(entry, field) for entry in entries] for field in fields}
    return pd.DataFrame(columns, index=[entry.name for entry in entries])


def encode_class_labels(labels: pd.Series) -> IntArray:
    """Number the classes in sorted order. Missing labels and the label "noise" become -1."""
    text = labels.astype(str).str.normalize("NFC").str.split().str.join(" ")
    is_labelled = np.asarray(labels.notna() & ~text.str.lower().isin(["", _NOISE_LABEL]), bool)
    codes = np.full(len(labels), -1, dtype=np.int64)
    codes[is_labelled] = pd.factorize(text[is_labelled], sort=True)[0]
    return codes


def _read_table_file(path: Path, label: str | None) -> CorpusTable:
    frame = read_table(path).frame
    columns = {str(column).strip().lower(): column for column in frame.columns}
    candidates = [label] if label else DEFAULT_LABEL_COLUMNS
    # An exact match takes precedence over a case-insensitive one.
    matches = [name for name in candidates if name in frame]
    matches += [columns[name.lower()] for name in candidates if name.lower() in columns]
    if not matches:
        raise InputError(
            f"{path.name} has no column {' or '.join(map(repr, candidates))}; "
            "name the label column with --label."
        )
    true_labels = encode_class_labels(frame[matches[0]])
    if true_labels.max(initial=-1) < 1:
        raise InputError(f"{path.name} has fewer than two classes; label it, or remove it.")
    frame = frame.drop(columns=matches[0])
    return CorpusTable(infer_schema(frame).extract_features(frame), true_labels, len(frame))
