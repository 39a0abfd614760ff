"""Train/test splits of a frame's examples: by time or by entity if the rows are dependent."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from covey.geometry.arrays import IntArray
from covey.tasks.mata.dtypes import get_kind
from covey.tasks.mata.interpreter import ExampleSet
from covey.tasks.mata.operations import ColumnName
from covey.tasks.mata.spec import FrameSpec, Split

_MIN_DISTINCT_ROWS = 40


@dataclass(frozen=True, eq=False)
class Holdout:
    """A grouped cross-validation splitter.

    Attributes
    ----------
    split : Split or None
        The split rule, or None for random rows.
    group_ids : array
        The group of each example. A group is never divided between training and test sets. In a
        temporal split, the IDs ascend with time.
    gap : int
        The number of groups before each test set that are left out of its training set, because
        their targets are not yet observed when the test set starts.
    """

    split: Split | None
    group_ids: IntArray
    gap: int = 0

    def take_rows(self, rows: IntArray) -> Self:
        """Restrict the splitter to the examples at the indices ``rows``."""
        return replace(self, group_ids=self.group_ids[rows])

    @property
    def is_temporal(self) -> bool:
        """Whether test examples must be later than training examples."""
        return self.split is not None and self.split.kind == "time"

    @property
    def test_description(self) -> str:
        """A user-facing description of the test examples."""
        if self.split is None:
            return "random rows"
        return f"{'later' if self.is_temporal else 'unseen'} values of {self.split.column}"

    def select_recent_rows(self, rows: IntArray) -> IntArray:
        """Return the most recent 10% of ``rows``. The split must be temporal."""
        times = self.group_ids[rows]
        return rows[times >= np.quantile(times, 0.9, method="lower")]

    def make_folds(self, seed: int, fold_count: int = 4) -> list[tuple[IntArray, IntArray]]:
        """Return up to ``fold_count`` pairs of training and test indices.

        A temporal split uses an expanding window: each test block follows its training set.
        """
        _, codes, sizes = np.unique(self.group_ids, return_inverse=True, return_counts=True)
        order = np.arange(len(sizes))
        if not self.is_temporal:
            order = np.random.default_rng(seed).permutation(order)
        midpoints = np.empty(len(sizes))
        midpoints[order] = (np.cumsum(sizes[order]) - sizes[order] / 2) / len(codes)
        block_ids = (midpoints * (fold_count + self.is_temporal)).astype(np.int64)[codes]
        folds = []
        for block_id in np.unique(block_ids):
            is_test = block_ids == block_id
            train_end = self.group_ids[is_test].min() - self.gap
            is_train = self.group_ids < train_end if self.is_temporal else ~is_test
            if is_train.any():
                folds.append((np.flatnonzero(is_train), np.flatnonzero(is_test)))
        return folds


def build_holdout(frame: FrameSpec, examples: ExampleSet, table: pd.DataFrame) -> Holdout:
    """Use the split of ``frame``, or else the split that its keys imply, or else random rows."""
    if time := frame.time:
        gap = int(np.ceil(time.lead.tick_count / time.window.tick_count))
        return Holdout(Split("time", time.column), _encode_groups(examples.keys[time.column]), gap)
    if split := frame.split or _infer_split(examples.keys):
        group_ids = _encode_groups(table[split.column].take(examples.target.index))
        if group_ids.max() > 0:
            if split.kind == "entity":
                group_ids = _merge_groups(group_ids, _group_copies(examples, split.column))
            return Holdout(split, group_ids)
    return Holdout(None, _group_duplicates(examples))


def _infer_split(keys: pd.DataFrame) -> Split | None:
    """Split by the first date key, or else by the first key with repeated values."""
    for name, column in keys.items():
        if get_kind(column) == "dates":
            return Split("time", name)
    return next((Split("entity", name) for name, key in keys.items() if not key.is_unique), None)


def _encode_groups(column: pd.Series) -> IntArray:
    return pd.factorize(column, sort=get_kind(column) != "text")[0]


def _group_duplicates(examples: ExampleSet) -> IntArray:
    """Give duplicate examples one group ID, so that no test example is also a training example."""
    group_ids = _group_rows(examples.features)
    group_count = group_ids.max() + 1
    if _MIN_DISTINCT_ROWS <= group_count < len(group_ids):
        # Testing on unseen combinations of features is fair if each category has several of them.
        columns = (column for _, column in examples.features.items() if get_kind(column) == "text")
        if all(3 * column.nunique() <= group_count for column in columns):
            return group_ids
    return group_ids if group_count == len(group_ids) else _group_copies(examples)


def _group_copies(examples: ExampleSet, ignored_column: ColumnName | None = None) -> IntArray:
    """Group the examples with equal features and targets, unless they could match by chance."""
    features = examples.features.drop(columns=[ignored_column], errors="ignore")
    rows = pd.concat([features, examples.target], axis="columns", ignore_index=True)
    group_ids = _group_rows(rows)
    if group_ids.max() + 1 == len(rows):
        return group_ids
    match_probability = np.prod([_estimate_match_probability(column) for _, column in rows.items()])
    return group_ids if match_probability * len(rows) < 0.1 else np.arange(len(rows))


def _group_rows(table: pd.DataFrame) -> IntArray:
    """Give equal rows of ``table`` equal IDs. Later columns are read only while rows coincide."""
    group_ids = np.zeros(len(table), dtype=np.int64)
    for _, column in table.items():
        codes, levels = pd.factorize(column, use_na_sentinel=False)
        group_ids, groups = pd.factorize(group_ids * len(levels) + codes)
        if len(groups) == len(table):
            break
    return group_ids


def _merge_groups(entity_ids: IntArray, copy_ids: IntArray) -> IntArray:
    """Merge the entities that share a copied example, unless that leaves too few groups."""
    offset = entity_ids.max() + 2  # A missing entity has the ID -1.
    size, edges = offset + copy_ids.max() + 1, (entity_ids + 1, copy_ids + offset)
    graph = coo_array((np.ones(len(copy_ids)), edges), shape=(size, size))
    merged_ids = connected_components(graph, directed=False)[1][entity_ids + 1].astype(np.int64)
    return merged_ids if np.bincount(merged_ids).max() <= len(merged_ids) / 4 else entity_ids


def _estimate_match_probability(column: pd.Series) -> float:
    """Estimate the probability that two random rows have the same value in ``column``."""
    fractions = column.iloc[:2000].value_counts(normalize=True, dropna=False).to_numpy(dtype=float)
    return float(fractions @ fractions)
