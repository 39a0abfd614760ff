"""Functions that create or extend a corpus."""

from collections.abc import Callable, Sequence
from pathlib import Path

from covey._utils.validation import StrPath
from covey.orchestrator.offline import corpus_sources

_Callback = Callable[[int], object]


def generate_corpus(directory: StrPath, count: int, seed: int, progress: _Callback) -> list[Path]:
    """Add ``count`` generated tables to the corpus in ``directory``, and return their paths.

    ``progress`` receives the number of completed tables.
    """
    tables = corpus_sources.generate_corpus_tables(count, seed)
    return corpus_sources.add_tables(directory, tables, progress)


def fetch_corpus(directory: StrPath, names: Sequence[str], progress: _Callback) -> list[Path]:
    """Add the OpenML data sets ``names`` to the corpus in ``directory``, and return their paths.

    ``progress`` receives the number of completed tables.
    """
    tables = map(corpus_sources.fetch_openml_table, names)
    return corpus_sources.add_tables(directory, tables, progress)
