"""Detection of the keys that relate tables, from their names and their values."""

from collections.abc import Iterator, Mapping
from itertools import permutations
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype

from covey.tables.aggregation.hints import KEY_WORDS, is_actor_name, is_key_name
from covey.tables.names import split_words
from covey.tables.typed_columns import sample_row_indices
from covey.tasks.mata.dtypes import get_kind, to_float_array
from covey.tasks.mata.events import match_keys
from covey.tasks.mata.operations import ColumnName

_SAMPLE_ROWS = 2000
_MIN_UNIQUE_FRACTION = 0.99
# The fraction of a foreign key's values that must match, with and without evidence from names.
_MIN_NAMED_INCLUSION, _MIN_INCLUSION = 0.3, 0.9


class Relation(NamedTuple):
    """``child[foreign_key]`` refers to ``parent[key]``, which is a primary key if ``is_unique``."""

    child: str
    foreign_key: ColumnName
    parent: str
    key: ColumnName
    is_unique: bool


def find_relations(tables: Mapping[str, pd.DataFrame]) -> Iterator[Relation]:
    """Yield the best supported relation, if any, for each ordered pair of parsed ``tables``."""
    keys = {name: _find_key_columns(table) for name, table in tables.items()}
    for child, parent in permutations(tables, 2):
        scores = {}
        for foreign_key, is_child_unique in keys[child].items():
            for key, is_unique in keys[parent].items():
                relation = Relation(child, foreign_key, parent, key, is_unique)
                if is_unique or not is_child_unique:
                    scores[relation] = _score_relation(relation, is_child_unique, tables)
        if scores and max(scores.values()) > 0:
            yield max(scores, key=scores.__getitem__)


def _find_key_columns(table: pd.DataFrame) -> dict[ColumnName, bool]:
    """Return whether each column that may be a key, of text or of integers, is unique."""
    keys = {}
    for index, (name, column) in enumerate(table.items()):
        if get_kind(column) == "numbers" and not is_bool_dtype(column):
            is_named = index == 0 or is_key_name(name) or is_actor_name(name)
            if not is_named or np.any(to_float_array(column) % 1 > 0):
                continue
        elif get_kind(column) != "text":
            continue
        if (distinct_count := column.nunique()) > 1:
            keys[name] = distinct_count >= _MIN_UNIQUE_FRACTION * len(column)
    return keys


def _score_relation(
    relation: Relation, is_child_unique: bool, tables: Mapping[str, pd.DataFrame]
) -> float:
    """Return the evidence for ``relation``, or 0 if it is insufficient."""
    child, foreign_key, parent, key, is_unique = relation
    values, keys = tables[child][foreign_key].dropna(), tables[parent][key]
    stems = _get_stem(foreign_key, child), _get_stem(key, parent)
    shorter, longer = sorted(stems, key=len)
    is_named = bool(shorter) and (shorter == longer or (len(shorter) > 3 and shorter in longer))
    if not is_unique and not (is_named and (is_key_name(key) or is_actor_name(key))):
        return 0
    if not is_named and get_kind(keys) != "text":
        # Any two counters overlap. A bare "id" is matched by a foreign key or by an equal table.
        is_reference = is_key_name(foreign_key) and not is_child_unique and not stems[1]
        is_same_id = foreign_key == key and len(values) == len(keys)
        if not (is_reference or is_same_id):
            return 0
    rows = match_keys(values.take(sample_row_indices(len(values), _SAMPLE_ROWS)), keys)
    if (inclusion := np.mean(rows >= 0)) < (_MIN_NAMED_INCLUSION if is_named else _MIN_INCLUSION):
        return 0
    coverage = len(np.unique(rows)) / min(len(keys), _SAMPLE_ROWS)
    return float(4 * is_unique + 2 * is_named + is_key_name(key) + inclusion + coverage)


def _get_stem(column: ColumnName, table: str) -> str:
    """Return what ``column`` identifies: "customer" for "CustomerID", and for "id" in customers."""
    stem = "".join(word for word in split_words(column) if word not in KEY_WORDS)
    if not stem and not table.startswith("table_"):
        stem = "".join(split_words(table)).removesuffix("s")
    return stem.removesuffix("id")
