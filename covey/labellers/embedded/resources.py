"""Packaged training data: a lexicon, and synthetic headers that a language model labelled."""

from collections.abc import Iterator
from importlib.resources import files
from typing import NamedTuple

from covey.labellers.statistics import COLUMN_KINDS
from covey.plugins.labelling import LABELS

_LABEL_BY_PREFIX = dict(zip("#?*", LABELS, strict=False))
_KIND_BY_SUFFIX = dict(zip(("", *"icbdyunt"), COLUMN_KINDS, strict=True))


class SyntheticHeader(NamedTuple):
    """A labelled table without rows: its context, and each column's name, kind and label."""

    context: str
    names: tuple[str, ...]
    kinds: tuple[str, ...]
    labels: tuple[str, ...]


def read_lexicon() -> dict[str, list[str]]:
    """Read the words of each concept from ``lexicon.txt``."""
    entries = (line.partition(":") for line in _read_lines("lexicon.txt"))
    return {concept: words.split() for concept, _, words in entries}


def read_synthetic_headers() -> Iterator[SyntheticHeader]:
    """Parse ``invented.txt``, whose leading comments define its syntax."""
    for line in _read_lines("invented.txt"):
        context, _, header = line.partition(" | ")
        columns = [column.partition("/") for column in header.split()]
        yield SyntheticHeader(
            context,
            tuple(name.lstrip("".join(_LABEL_BY_PREFIX)) for name, _, _ in columns),
            tuple(_KIND_BY_SUFFIX[suffix] for _, _, suffix in columns),
            tuple(_LABEL_BY_PREFIX.get(name[0], "other") for name, _, _ in columns),
        )


def _read_lines(file_name: str) -> list[str]:
    """Read a resource of this package, without its comment lines."""
    text = files(__package__).joinpath(file_name).read_text(encoding="utf-8")
    return [line for line in text.splitlines() if not line.startswith(";")]
