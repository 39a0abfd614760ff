"""The rule of each cluster: its leaves in one decision tree, in words and as a ``RuleSet``."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from covey._utils.disclosure import MIN_GROUP_SIZE
from covey.geometry.arrays import IntArray
from covey.model.rule_set import Condition, RuleSet
from covey.report.columns import ReportColumn
from covey.report.descriptors import find_cut
from covey.report.rule_tree import Leaf, Split, fit_rule_tree

_MAX_COLUMNS = 24


class Rule(NamedTuple):
    """The text of a rule, with its precision and recall as a classifier of cluster membership."""

    text: str
    precision: float
    recall: float

    def to_dict(self) -> dict[str, str | float]:
        """Serialize the rule with the keys that the JSON summary documents."""
        return {"text": self.text, "precision": self.precision, "coverage": self.recall}


def find_rules(
    columns: Sequence[ReportColumn], labels: IntArray, cluster_sizes: dict[int, int]
) -> tuple[list[Rule], RuleSet]:
    """Return the rule of each cluster, and all of them as conditions.

    ``columns`` is by descending importance. ``labels`` indexes ``cluster_sizes``, by which a sample
    is weighted to represent all rows.
    """
    columns = columns[:_MAX_COLUMNS]
    is_categorical = [column.kind == "category" and not column.is_binary for column in columns]
    leaves = fit_rule_tree([column.get_raw_values() for column in columns], is_categorical, labels)
    leaves.sort(key=lambda leaf: (leaf.label, -len(leaf.rows)))
    cluster_ids, sizes = list(cluster_sizes), np.array(list(cluster_sizes.values()))
    predicted, pairs = np.empty_like(labels), []
    texts: list[list[str]] = [[] for _ in sizes]
    formatters = list(map(_ConditionFormatter, columns))
    for leaf in leaves:
        predicted[leaf.rows], conditions = leaf.label, _combine_splits(leaf, columns)
        clauses = [formatters[i].format_condition(item) for i, item in conditions.items()]
        texts[leaf.label].append(", and ".join(clauses) or "any row")
        pairs.append((cluster_ids[leaf.label], tuple(conditions.values())))
    weights = (sizes / np.bincount(labels))[labels]
    correct = np.bincount(labels, weights * (predicted == labels))
    matched = np.bincount(predicted, weights, len(sizes))
    rules = [
        Rule("; or ".join(parts), *np.round([hits / total, hits / size], 12).tolist())
        if parts and size >= MIN_GROUP_SIZE
        else Rule(_explain_missing_rule(size), 0.0, 0.0)
        for parts, hits, total, size in zip(texts, correct, matched, sizes, strict=True)
    ]
    return rules, RuleSet(tuple(pairs), round(float(correct.sum() / sizes.sum()), 12))


def _explain_missing_rule(size: int) -> str:
    if size < MIN_GROUP_SIZE:
        return f"withheld for fewer than {MIN_GROUP_SIZE} rows"
    return "no short rule sets these rows apart"


def _combine_splits(leaf: Leaf, columns: Sequence[ReportColumn]) -> dict[int, Condition]:
    """Return one condition for each column index on the path to ``leaf``."""
    paths: dict[int, list[tuple[Split, bool]]] = {}
    for split, outcome in leaf.path:
        paths.setdefault(split.column, []).append((split, outcome))
    conditions = {}
    for index, path in paths.items():
        column = columns[index]
        if path[0][0].codes:
            included = [set(split.codes) for split, outcome in path if outcome]
            excluded = {code for split, outcome in path if not outcome for code in split.codes}
            codes = set.intersection(*included) - excluded if included else excluded
            levels = tuple(column.levels[code] for code in sorted(codes))
            conditions[index] = Condition(str(column.name), None, None, levels, not included)
        else:
            conditions[index] = Condition(
                str(column.name),
                max((split.threshold for split, outcome in path if not outcome), default=None),
                min((split.threshold for split, outcome in path if outcome), default=None),
                matches_missing=all(split.passes_missing == outcome for split, outcome in path),
            )
        conditions[index] = replace(conditions[index], block=column.block_name, cycle=column.cycle)
    return conditions


class _ConditionFormatter:
    """Puts conditions on ``column`` in words, mentioning missing values only if it has some."""

    def __init__(self, column: ReportColumn) -> None:
        self.column, self.has_missing = column, bool(np.isnan(column.get_raw_values()).any())

    def format_condition(self, condition: Condition) -> str:
        column = self.column
        if condition.levels:
            return f"{column.name} is {self._format_levels(condition)}"
        suffix = " (or missing)" if condition.matches_missing and self.has_missing else ""
        if column.descriptor.kind == "indicator":
            verb = "excludes" if condition.low is None else "includes"
            return f"{column.descriptor.name} {verb} {column.descriptor.levels[0]}{suffix}"
        if column.is_binary:
            return f"{column.name} is {column.levels[condition.low is not None]}{suffix}"
        if column.descriptor.kind in ("cyclic", "ordinal"):
            return f"{column.name} is {self._format_range(condition)}{suffix}"
        low, high = (
            None if bound is None else column.format_value(bound, exact=True)
            for bound in (condition.low, condition.high)
        )
        more, under = ("later", "before") if column.kind == "date" else ("more", "under")
        text = f"{under} {high}" if low is None else f"{low} or {more}"
        return f"{column.name} is {f'{low} to {under} {high}' if low and high else text}{suffix}"

    def _format_range(self, condition: Condition) -> str:
        """Give both ends of a range of levels or of an arc, for which "or more" means nothing."""
        descriptor, low, high = self.column.descriptor, condition.low, condition.high
        is_cyclic = descriptor.kind == "cyclic"
        start = descriptor.bounds[0]
        first, last = find_cut(descriptor) if is_cyclic else (start, start + len(descriptor.levels))
        if descriptor.levels:
            low, high = low and math.ceil(low), None if high is None else math.ceil(high) - 1
        bounds = first if low is None else low, last if high is None else high
        return " to ".join(dict.fromkeys(self.column.format_value(x, exact=True) for x in bounds))

    def _format_levels(self, condition: Condition) -> str:
        if not condition.matches_missing:
            return " or ".join(condition.levels)
        levels = self.column.levels
        others = [level for level in levels[:9] if level not in condition.levels]
        if len(levels) <= min(9, 2 * len(condition.levels)) and not self.has_missing:
            counts = np.bincount(self.column.values.astype(np.int64), minlength=len(levels))
            if counts.min() >= MIN_GROUP_SIZE:
                return " or ".join(others)
        return f"not {' or '.join(condition.levels)}"
