"""Detection of target leakage: columns that are related to the target exactly, up to rounding.

A column that predicts the target with any noise beyond rounding is a feature, however strong.
"""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from covey.geometry.arrays import FloatArray, IntArray
from covey.tables.names import split_words
from covey.tasks.checks.formulas import find_formula
from covey.tasks.checks.vectors import ColumnVector
from covey.tasks.mata.operations import ColumnName

_MIN_ROWS = 12
_EQUIVALENT_SPEARMAN = 0.99999
# The tolerated fractions of the errors of a trivial guess, which allow for mistyped rows.
_MAX_ERROR = 0.015
_MAX_MISSINGNESS_ERROR = 0.06
_MAX_BINS = 20
_MAX_NUMERIC_CODES = 12
# Classes are separate groups if the density between them is lower than within them by this factor.
_MIN_DENSITY_RATIO = 2.5
_MAX_FORMULAS = 3
_RATIO_WORDS = {"per", "ratio", "density", "share", "pct", "percent"}


class TargetLeaks(NamedTuple):
    """The columns that leak a target.

    Attributes
    ----------
    reasons : dict
        A user-facing reason for each leaking column.
    equivalents : list
        The columns that are one-to-one transformations of the target.
    formula_terms : list
        The columns from which a formula computes the target.
    """

    reasons: dict[ColumnName, str]
    equivalents: list[ColumnName]
    formula_terms: list[ColumnName]


def find_leaks(
    target: ColumnVector, features: Sequence[ColumnVector], keys: Sequence[ColumnVector] = ()
) -> TargetLeaks:
    """Find the ``features`` that leak ``target``.

    ``keys`` identify rows, so they are tested only as terms of a formula of several columns.
    """
    leaks = TargetLeaks({}, [], [])
    if len(target.values) < _MIN_ROWS or target.level_count < 2:
        return leaks
    for feature in features:
        if _is_equivalent(feature, target):
            leaks.equivalents.append(feature.name)
            leaks.reasons[feature.name] = "restates the target"
        elif reason := _find_leak_reason(feature, target):
            leaks.reasons[feature.name] = reason
    if target.is_discrete:
        return leaks
    candidates = [column for column in (*features, *keys) if not column.is_categorical]
    # A leaking column may be the dominant term of a formula, but an equivalent one hides the rest.
    removed = set(leaks.equivalents)
    for _ in range(_MAX_FORMULAS):
        candidates = [column for column in candidates if column.name not in removed]
        if (formula := find_formula(target, candidates)) is None:
            break
        columns, kind = formula
        removed = {column.name for column in columns}
        if len(columns) == 1:
            if columns[0] not in keys:
                leaks.reasons.setdefault(columns[0].name, "gives the target by a formula")
        elif derived := _find_derived_term(columns, kind):
            leaks.reasons[derived.name] = "follows from the target and one other column"
            removed = {derived.name}
        else:
            for column in columns:
                leaks.formula_terms.append(column.name)
                leaks.reasons[column.name] = f"is part of a {kind} that gives the target"
    return leaks


def _find_derived_term(terms: Sequence[ColumnVector], formula: str) -> ColumnVector | None:
    """Return the one of two ``terms`` that is derived from the target. The other is not a leak.

    For example, a price per square foot is derived from the price, and an end date from a duration.
    """
    if len(terms) != 2:
        return None
    if all(term.is_date for term in terms):
        return max(terms, key=lambda term: np.nanmean(term.values))
    ratios = [term for term in terms if _is_ratio_name(str(term.name))]
    return ratios[0] if formula == "product" and len(ratios) == 1 else None


def _is_ratio_name(name: str) -> bool:
    return "/" in name or "%" in name or not _RATIO_WORDS.isdisjoint(split_words(name))


def _is_equivalent(feature: ColumnVector, target: ColumnVector) -> bool:
    """Return whether ``feature`` is a relabelling or a monotonic transformation of ``target``."""
    if feature.level_count != target.level_count:
        return False
    if feature.is_categorical or target.is_discrete:
        pair_count = len(np.unique(feature.level_codes * target.level_count + target.level_codes))
        return pair_count == target.level_count <= len(target.values) / 3
    correlation = abs(_compute_correlation(feature.quantile_ranks, target.quantile_ranks))
    is_complete = feature.is_observed.all()
    return bool(
        is_complete and correlation > _EQUIVALENT_SPEARMAN and _is_monotonic(feature, target)
    )


def _find_leak_reason(feature: ColumnVector, target: ColumnVector) -> str | None:
    """Return a user-facing reason if ``feature`` alone leaks ``target``, or else None."""
    classes, is_code = target.level_codes, feature.level_count <= _MAX_NUMERIC_CODES
    if target.is_discrete and not feature.is_observed.all():
        missingness = feature.is_observed.astype(np.int64)
        if _determines_classes(missingness, classes, _MAX_MISSINGNESS_ERROR):
            return "is filled in only for some values of the target"
    if (feature.is_categorical or is_code) and _determines_classes(feature.level_codes, classes):
        return "determines the target"
    if target.is_discrete:
        is_source = not feature.is_categorical and _is_binning(target, feature)
        return "is what the target's classes are cut from" if is_source else None
    if feature.is_categorical or feature.level_count <= min(_MAX_BINS, target.level_count / 2):
        return "is a band of the target" if _is_binning(feature, target) else None
    return "is the target, rounded or rescaled" if _is_monotonic(feature, target) else None


def _compute_correlation(x: FloatArray, y: FloatArray) -> float:
    """Return the Pearson correlation, which is 0 if either array is constant."""
    x, y = x - x.mean(), y - y.mean()
    return float(x @ y / max(np.sqrt((x @ x) * (y @ y)), 1e-300))


def _is_monotonic(feature: ColumnVector, target: ColumnVector) -> bool:
    """Return whether ``feature`` and ``target`` order the rows alike, or in reverse, up to ties.

    Rounding either side of a monotonic transformation creates ties, but never an inversion.
    """
    if feature.is_date:
        return False  # A steadily growing series is not a transformation of its dates.
    is_observed = feature.is_observed
    correlation = _compute_correlation(
        feature.quantile_ranks[is_observed], target.quantile_ranks[is_observed]
    )
    if abs(correlation) < 0.8 or is_observed.sum() < _MIN_ROWS:
        return False
    x, y = np.sign(correlation) * feature.values[is_observed], target.level_codes[is_observed]
    return _count_unordered_rows(x, y) <= _MAX_ERROR * (len(y) - np.bincount(y).max())


def _count_unordered_rows(x: FloatArray, y: IntArray) -> int:
    """Return the minimum number of rows to remove so that ``y`` is non-decreasing in ``x``."""
    tails: list[int] = []  # The smallest last value of a non-decreasing subsequence, by length.
    for value in y[np.lexsort((y, x))].tolist():
        index = bisect_right(tails, value)
        tails[index : index + 1] = [value]
    return len(y) - len(tails)


def _determines_classes(codes: IntArray, classes: IntArray, max_error: float = _MAX_ERROR) -> bool:
    """Return whether the majority class of each code predicts ``classes`` almost without error."""
    class_count = classes.max() + 1
    pairs, pair_sizes = np.unique(codes * class_count + classes, return_counts=True)
    majority_sizes = np.zeros(codes.max() + 1, dtype=np.int64)
    np.maximum.at(majority_sizes, pairs // class_count, pair_sizes)
    # The first row of each code matches by construction, so it is no evidence.
    code_count = np.count_nonzero(majority_sizes)
    is_repeated = np.bincount(codes)[codes] > 1
    baseline_errors = is_repeated.sum() - np.bincount(classes[is_repeated]).max(initial=0)
    is_accurate = len(codes) - majority_sizes.sum() <= max_error * baseline_errors
    return bool(code_count <= len(codes) / 3 and baseline_errors >= 4 and is_accurate)


def _is_binning(bins: ColumnVector, column: ColumnVector) -> bool:
    """Return whether the levels of ``bins`` are intervals that were cut from ``column``.

    Separate groups, such as species of different sizes, also occupy disjoint intervals. They differ
    in that few values lie near their boundaries, whereas a cut leaves the density unchanged.
    """
    if bins.level_count > min(50, bins.is_observed.sum() / 3):
        return False
    is_observed = column.is_observed & bins.is_observed
    codes, ranks = bins.level_codes[is_observed], column.quantile_ranks[is_observed]
    sizes = np.bincount(codes)
    baseline_errors = len(codes) - sizes.max(initial=0)
    if baseline_errors < _MIN_ROWS / 2:
        return False
    mean_ranks = np.bincount(codes, ranks) / sizes.clip(1)
    # For disjoint intervals, this is the fraction of the rank variance that lies between the bins.
    max_explained = 1 - ((sizes / len(codes)) ** 3).sum()
    if mean_ranks[codes].var() < 0.8 * max_explained * ranks.var():
        return False
    order, values = np.argsort(mean_ranks), column.values[is_observed]
    if _count_unordered_rows(values, order.argsort()[codes]) > _MAX_ERROR * baseline_errors:
        return False
    return not _has_density_gaps(np.sort(values), sizes[order][sizes[order] > 0], column.resolution)


def _has_density_gaps(values: FloatArray, sizes: IntArray, resolution: float) -> bool:
    """Return whether most boundaries between consecutive groups of sorted ``values`` are sparse."""

    def compute_span(center: int, radius: int) -> float:
        return float(values[center + radius - 1] - values[center - radius])

    is_gap = []
    for boundary, left_size, right_size in zip(np.cumsum(sizes), sizes, sizes[1:], strict=False):
        smaller_size = min(left_size, right_size)
        if radius := min(max(3, smaller_size // 8), smaller_size // 2):
            centers = boundary - (left_size + 1) // 2, boundary + right_size // 2
            inner_span = max(resolution, *(compute_span(center, radius) for center in centers))
            is_gap.append(compute_span(boundary, radius) > _MIN_DENSITY_RATIO * inner_span)
    return 2 * sum(is_gap) >= max(len(is_gap), 1)
