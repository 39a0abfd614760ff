"""Induction of a small decision tree that approximates the clusters.

scikit-learn's tree is not used: it takes longer to import than a small fit, tests no sets of
levels, and puts thresholds between the values of two individuals.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from covey._utils.disclosure import MIN_GROUP_SIZE
from covey.geometry.arrays import BoolArray, FloatArray, IntArray

_TARGET_ROW_COUNT, _MIN_ROWS_PER_CLUSTER, _MAX_LEVELS = 3000, 40, 4
_MIN_LEAF_LIMIT, _MAX_LEAVES_PER_CLUSTER, _EXTRA_DEPTH = 8, 3, 4
# The weighted error that another leaf must remove: of all rows, or else of one cluster's.
_LEAF_COST, _LEAF_COST_PER_CLUSTER = 0.006, 0.04
# The fraction of the information gain that rounding a threshold may cost.
_MAX_ROUNDING_LOSS = 0.015


class Split(NamedTuple):
    """A test of ``column``: a value passes if it is in ``codes``, or else under ``threshold``."""

    column: int
    threshold: float = math.nan
    codes: tuple[int, ...] = ()
    passes_missing: bool = False

    def match_values(self, values: FloatArray) -> BoolArray:
        if self.codes:
            return np.isin(values, self.codes)
        return ~(values >= self.threshold) if self.passes_missing else values < self.threshold


class Leaf(NamedTuple):
    """The cluster index of a leaf, the splits above it with their outcomes, and its rows."""

    label: int
    path: tuple[tuple[Split, bool], ...]
    rows: IntArray


@dataclass
class _Node:
    label: int
    error: float
    split: Split | None = None
    children: list["_Node"] = field(default_factory=list)

    def prune(self, leaf_cost: float) -> tuple[float, int]:
        """Remove the subtrees that do not repay ``leaf_cost``; return the error and leaf count."""
        if self.children:
            (error, count), (other_error, other_count) = (c.prune(leaf_cost) for c in self.children)
            if self.error - error - other_error > leaf_cost * (count + other_count - 1):
                return error + other_error, count + other_count
        self.split, self.children = None, []
        return self.error, 1


def fit_rule_tree(
    columns: Sequence[FloatArray], is_categorical: Sequence[bool], labels: IntArray
) -> list[Leaf]:
    """Grow and prune a tree for ``labels``. Every leaf has at least ``MIN_GROUP_SIZE`` rows."""
    sizes = np.bincount(labels)
    ranks = np.empty_like(labels)
    ranks[np.argsort(labels, kind="stable")] = _rank_within_groups(sizes)
    limits = np.maximum(_MIN_ROWS_PER_CLUSTER, _TARGET_ROW_COUNT * sizes / len(labels))
    rows = np.flatnonzero(ranks < limits[labels])
    builder = _TreeBuilder([values[rows] for values in columns], is_categorical, labels[rows])
    root = builder.grow_node(np.arange(len(rows)), math.ceil(math.log2(len(sizes))) + _EXTRA_DEPTH)
    leaf_cost = builder.leaf_cost
    while root.prune(leaf_cost)[1] > max(_MIN_LEAF_LIMIT, _MAX_LEAVES_PER_CLUSTER * len(sizes)):
        leaf_cost *= 1.2

    def route_rows(node: _Node, path: tuple, indices: IntArray) -> Iterator[Leaf]:
        if (split := node.split) is None:
            yield Leaf(node.label, path, indices)
            return
        is_passed = split.match_values(columns[split.column][indices])
        for child, outcome in zip(node.children, (True, False), strict=True):
            yield from route_rows(child, (*path, (split, outcome)), indices[is_passed == outcome])

    return list(route_rows(root, (), np.arange(len(labels))))


class _TreeBuilder:
    """Greedy splitting by information gain."""

    def __init__(
        self, columns: Sequence[FloatArray], is_categorical: Sequence[bool], labels: IntArray
    ) -> None:
        self.columns, self.labels, sizes = columns, labels.astype(np.int16), np.bincount(labels)
        self.leaf_cost = min(_LEAF_COST, _LEAF_COST_PER_CLUSTER / len(sizes))
        # Half of the weight is shared equally between clusters, so that a small one gets a leaf.
        self.weights = (0.5 / len(labels) + 0.5 / len(sizes) / sizes) * (sizes >= MIN_GROUP_SIZE)
        self.n_log_n = np.arange(len(labels) + 1) * np.log(np.arange(len(labels) + 1).clip(1))
        self.category_columns = [i for i, flag in enumerate(is_categorical) if flag]
        # A column with missing values is searched twice, with these sorted last and first.
        self.variants = [
            (i, fill)
            for i, values in enumerate(columns)
            for fill in [np.inf, -np.inf][: 1 + np.isnan(values).any()]
            if not is_categorical[i]
        ]
        self.matrix = np.array(
            [np.where(np.isnan(columns[i]), fill, columns[i]) for i, fill in self.variants]
        )

    def grow_node(self, rows: IntArray, depth: int) -> _Node:
        counts = np.bincount(self.labels[rows], minlength=len(self.weights))
        label = int(np.argmax(np.where(self.weights > 0, counts, -1)))
        node = _Node(label, float(counts @ self.weights - counts[label] * self.weights[label]))
        if not depth or node.error <= self.leaf_cost or len(rows) < 2 * MIN_GROUP_SIZE:
            return node
        candidates = [*self._split_numbers(rows, counts)]
        for column in self.category_columns:
            candidates += self._split_categories(column, rows)
        gain, split = max(candidates, key=lambda item: round(item[0], 6), default=(0, None))
        if split is not None and gain > 1e-6:
            is_passed = split.match_values(self.columns[split.column][rows])
            children = [self.grow_node(rows[mask], depth - 1) for mask in (is_passed, ~is_passed)]
            node.split, node.children = split, children
        return node

    def _split_numbers(self, rows: IntArray, counts: IntArray) -> Iterator[tuple[float, Split]]:
        if not self.variants:
            return
        values, size, table = self.matrix[:, rows], len(rows), self.n_log_n
        order = np.argsort(values, axis=1)
        values, labels = np.take_along_axis(values, order, 1), self.labels[rows][order]
        ranks = np.empty_like(order)
        positions = np.argsort(labels, axis=1, kind="stable")
        np.put_along_axis(ranks, positions, _rank_within_groups(counts)[None], 1)
        # Moving a row to the left side changes only the counts of its own cluster.
        increments = np.diff(table[: size + 1])
        gains = np.cumsum(increments[ranks] - increments[counts[labels] - 1 - ranks], axis=1)
        gains = gains[:, :-1] + table[size] - table[1:size] - table[size - 1 : 0 : -1]
        is_valid = (values[:, :-1] < values[:, 1:]) & (values[:, :-1] > -np.inf)
        is_valid &= values[:, 1:] < np.inf
        is_valid[:, : MIN_GROUP_SIZE - 1] = is_valid[:, size - MIN_GROUP_SIZE :] = False
        gains[~is_valid] = 0
        best = int(gains.max(axis=1).round(6).argmax())
        if (gain := float(gains[best].max())) > 0:
            threshold, (column, fill) = (
                _round_threshold(values[best], gains[best]),
                self.variants[best],
            )
            if np.isfinite(values[best, [0, -1]]).all():
                # Without examples, missing values go with the majority.
                fill = -np.inf if threshold > values[best, size // 2] else np.inf
            yield gain, Split(column, threshold, passes_missing=bool(fill < 0))

    def _split_categories(self, column: int, rows: IntArray) -> Iterator[tuple[float, Split]]:
        """Yield sets of levels, each adding the best level to the one before."""
        codes, table = self.columns[column][rows], self.n_log_n
        levels, indices = np.unique(codes, return_inverse=True)
        clusters, labels = np.unique(self.labels[rows], return_inverse=True)
        counts = np.bincount(indices * len(clusters) + labels, None, len(levels) * len(clusters))
        counts = counts.reshape(len(levels), len(clusters))
        totals, is_common = counts.sum(axis=0), counts.sum(axis=1) >= MIN_GROUP_SIZE
        levels, counts = levels[is_common & (levels >= 0)], counts[is_common & (levels >= 0)]

        def compute_entropy(parts: IntArray) -> FloatArray:
            return table[parts.sum(axis=-1)] - table[parts].sum(axis=-1)

        selected, selected_counts = [], np.zeros_like(totals)
        for _ in range(min(_MAX_LEVELS, len(levels))):
            left = selected_counts + counts
            gains = compute_entropy(totals) - compute_entropy(left) - compute_entropy(totals - left)
            gains[len(rows) - left.sum(axis=1) < MIN_GROUP_SIZE] = 0
            best = int(gains.round(6).argmax())
            selected.append(int(levels[best]))
            yield float(gains[best]), Split(column, codes=tuple(sorted(selected)))
            selected_counts = left[best]
            levels, counts = np.delete(levels, best), np.delete(counts, best, axis=0)


def _rank_within_groups(sizes: IntArray) -> IntArray:
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)


def _round_threshold(values: FloatArray, gains: FloatArray) -> float:
    """Return the near-optimal threshold with the fewest digits.

    ``gains[i]`` is the gain of a split after the ascending ``values[i]``. A value that few rows
    have is not used, unless it has one significant digit.
    """
    best, min_gain = int(gains.argmax()), (1 - _MAX_ROUNDING_LOSS) * gains.max()
    lower, upper = values[best : best + 2].tolist()
    min_decimal_places = -math.floor(math.log10(max(abs(lower), abs(upper))))
    for decimal_places in range(min_decimal_places, min_decimal_places + 10):
        for unrounded in (lower / 2 + upper / 2, upper):
            threshold = round(unrounded, decimal_places) + 0.0
            start, stop = values.searchsorted(threshold), values.searchsorted(threshold, "right")
            is_safe = decimal_places == min_decimal_places or not 0 < stop - start < MIN_GROUP_SIZE
            if is_safe and 0 < start <= len(gains) and gains[start - 1] >= min_gain:
                return threshold
    return lower / 2 + upper / 2
