"""The search for an arithmetic formula that gives the target exactly, up to rounding.

A formula is exact if its residuals are no larger than the rounding of the target and of its inputs
explains. The explained variance is not the criterion: a strong, noisy relation is not a formula.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, combinations_with_replacement, permutations
from typing import NamedTuple

import numpy as np

from covey.geometry.arrays import FloatArray, IntArray
from covey.tables.typed_columns import sample_row_indices
from covey.tasks.checks.models import select_columns
from covey.tasks.checks.vectors import ColumnVector

_MAX_ROWS = 240
_MIN_RESIDUAL_DOF = 10
_MAX_LINEAR_TERMS = 60
_MAX_FACTORS = 9
_MAX_GREEDY_TERMS = 10
_MIN_EXACT_FRACTION = 0.9
_MAX_MODE_FRACTION = 0.6
# A formula is searched in full only if least squares leaves at most this fraction of the variance.
_MAX_UNEXPLAINED = 0.02
# The upper limit of the rounding error, in standard deviations of the target.
_MAX_TOLERANCE = 0.15
# A column with fewer levels is a count or a rate, whose values are exact.
_MIN_ROUNDED_LEVELS = 20
# An integer input counts as rounded if one unit of it is at most this many units of the target.
_MAX_INTEGER_EFFECT = 10

# A product of factors, each a column index and an exponent.
_Term = tuple[tuple[int, int], ...]


class Formula(NamedTuple):
    """The input columns of an exact formula, and its kind: "sum", "product" or "formula"."""

    columns: list[ColumnVector]
    kind: str


def find_formula(target: ColumnVector, candidates: Sequence[ColumnVector]) -> Formula | None:
    """Find a weighted sum, a product of powers, or a sum of products that equals ``target``."""
    # The commonest value is often a floor or a cap, such as 0, at which no formula holds.
    sizes = np.bincount(target.level_codes)
    is_modal = (target.level_codes == sizes.argmax()) & (sizes.max() > 0.2 * len(target.values))
    rows = np.flatnonzero(~is_modal)
    rows = rows[sample_row_indices(len(rows), _MAX_ROWS)]
    candidates = [column for column in candidates if column.is_observed[rows].mean() > 0.5]
    if not candidates or len(rows) <= _MIN_RESIDUAL_DOF:
        return None
    if np.bincount(target.level_codes[rows]).max() > _MAX_MODE_FRACTION * len(rows):
        return None  # A constant would pass as a formula.
    X, y = np.array([column.values[rows] for column in candidates]).T, target.values[rows]
    # Missing inputs count as 0 in a sum. Other formulas are undefined there, like their targets.
    with np.errstate(all="ignore"):
        search = _FormulaSearch(np.nan_to_num(X), y, target, candidates)
        return search.find_sum() or search.find_product() or search.find_polynomial()


class _FormulaSearch:
    """Formula fitting on the sampled values ``X`` of ``columns`` and ``y`` of ``target``."""

    def __init__(
        self, X: FloatArray, y: FloatArray, target: ColumnVector, columns: Sequence[ColumnVector]
    ) -> None:
        self.X, self.y, self.columns = X, y, columns
        # Six significant digits are the default of many number formats.
        self.target_error = np.maximum(
            target.resolution / 2, np.minimum(5e-6 * np.abs(y), 1e-4 * y.std())
        ).clip(1e-9 * y.std())
        self.max_term_count = min(_MAX_LINEAR_TERMS, len(y) // 2, len(y) - _MIN_RESIDUAL_DOF)

    def find_sum(self) -> Formula | None:
        indices = select_columns(_standardize(self.X), self.y[:, None], self.max_term_count)
        return self._reduce_terms([((index, 1),) for index in indices], "sum")

    def find_product(self) -> Formula | None:
        """Fit a sum of logarithms, in which a rate may also enter as 1 - rate or 1 + rate."""
        is_positive = self.y > 0
        if is_positive.mean() < 0.5:
            return None
        X, log_y = self.X[is_positive], np.log(self.y[is_positive])
        factors = [(i, X[:, i], 1.0) for i in np.flatnonzero((X > 0).mean(axis=0) > 0.95).tolist()]
        for index in np.flatnonzero((X.min(axis=0) >= 0) & (X.max(axis=0) < 100)).tolist():
            scale = 1.0 if X[:, index].max() < 1 else 0.01
            if scale == 1 or self.columns[int(index)].level_count <= _MIN_ROUNDED_LEVELS:
                factors += [(index, 1 + slope * X[:, index], slope) for slope in (-scale, scale)]
        factors = [factor for factor in factors if not self.columns[int(factor[0])].is_date]
        if not factors:
            return None
        indices, values, slopes = map(np.array, zip(*factors, strict=True))
        is_valid = (values > 0).all(axis=0)
        values, log_y, y = values[:, is_valid].T, log_y[is_valid], self.y[is_positive][is_valid]
        logs, target_error = np.log(values), self.target_error[is_positive][is_valid]
        step_count = min(_MAX_GREEDY_TERMS, len(y) // 2, len(y) - _MIN_RESIDUAL_DOF)

        def is_exact(selected: list[int]) -> bool:
            weights, fitted = _fit_trimmed(logs[:, selected], log_y, y / y.mean())
            gradients = y[:, None] * weights * slopes[selected] / values[:, selected]
            return self._is_rounding(y - np.exp(fitted), gradients, indices[selected], target_error)

        selected = _eliminate_terms(_select_greedily(logs, log_y, step_count), is_exact)
        return self._build_formula(indices[selected], "product")

    def find_polynomial(self) -> Formula | None:
        """Select terms greedily from all columns, and from the products and ratios of a few."""
        step_count = min(_MAX_GREEDY_TERMS, self.max_term_count // 2)
        ranks = np.argsort(np.argsort(self.y)).astype(np.float64)
        numeric = np.flatnonzero([not column.is_date for column in self.columns])
        scaled = _standardize(self.X[:, numeric])
        factors = numeric[select_columns(scaled, ranks[:, None], _MAX_FACTORS)].tolist()
        terms: list[_Term] = [((index, 1),) for index in range(len(self.columns))]
        terms += _generate_products(factors)
        products = _evaluate_terms(self.X, terms[len(self.columns) :])
        selected = _select_greedily(np.hstack([self.X, products]), self.y, step_count)
        return self._reduce_terms([terms[index] for index in selected], "formula")

    def _reduce_terms(self, terms: list[_Term], kind: str) -> Formula | None:
        """Return the formula of the fewest of ``terms`` whose weighted sum is exact, if any."""
        design = _evaluate_terms(self.X, terms)

        def is_exact(selected: list[int]) -> bool:
            weights, fitted = _fit_trimmed(design[:, selected], self.y, np.ones(len(self.y)))
            if np.median(np.abs(self.y - fitted)) > _MAX_TOLERANCE * self.y.std():
                return False
            gradients: dict[int, FloatArray] = {}
            for weight, term in zip(weights, (terms[i] for i in selected), strict=True):
                for position, (index, exponent) in enumerate(term):
                    rest = (*term[:position], (index, exponent - 1), *term[position + 1 :])
                    gradient = weight * exponent * _evaluate_terms(self.X, [rest])[:, 0]
                    gradients[index] = gradients.get(index, 0) + gradient
            matrix, indices = np.column_stack(list(gradients.values())), np.array(list(gradients))
            return self._is_rounding(self.y - fitted, matrix, indices, self.target_error)

        selected = _eliminate_terms(list(range(len(terms))), is_exact)
        return self._build_formula([index for i in selected for index, _ in terms[i]], kind)

    def _is_rounding(
        self, residuals: FloatArray, gradients: FloatArray, indices: IntArray, error: FloatArray
    ) -> bool:
        """Return whether rounding explains ``residuals``.

        ``error`` is the rounding error of the target. That of the columns at ``indices`` is
        propagated through ``gradients``, since a target may be computed from unrounded inputs.
        """
        columns = [self.columns[index] for index in indices]
        resolutions = np.array(
            [c.resolution if c.level_count > _MIN_ROUNDED_LEVELS else 0 for c in columns]
        )
        effects = np.abs(gradients) * resolutions / 2
        is_count = np.median(effects, axis=0) > _MAX_INTEGER_EFFECT * np.median(error)
        effects[:, is_count & (resolutions >= 1)] = 0
        tolerances = 1.2 * np.sqrt(error**2 + (effects**2).sum(axis=1))
        tolerances = tolerances.clip(max=_MAX_TOLERANCE * self.y.std())
        # Fitting shrinks the residuals by the fraction of the degrees of freedom that it uses.
        tolerances *= np.sqrt(1 - len(indices) / len(residuals))
        return bool(np.mean(np.abs(residuals) <= tolerances) >= _MIN_EXACT_FRACTION)

    def _build_formula(self, indices: Sequence[int] | IntArray, kind: str) -> Formula | None:
        columns = [self.columns[index] for index in sorted(set(indices))]
        return Formula(columns, kind) if columns else None


def _generate_products(indices: list[int]) -> Iterator[_Term]:
    """Yield the products and ratios of two or three of the columns at ``indices``."""
    for first, second in combinations_with_replacement(indices, 2):
        yield (first, 1), (second, 1)
    for first, second in permutations(indices, 2):
        yield (first, 1), (second, -1)
        yield (first, 1), (second, 2)
        yield (first, 1), (second, -2)
    for triple in combinations(indices, 3):
        for exponents in ((1, 1, 1), (1, 1, -1), (1, -1, 1), (-1, 1, 1)):
            yield tuple(zip(triple, exponents, strict=True))


def _evaluate_terms(X: FloatArray, terms: Sequence[_Term]) -> FloatArray:
    """Return one column for each of ``terms``. A division by zero gives 0."""
    powers = {factor: X[:, factor[0]] ** factor[1] for factor in set().union(*terms)}
    design = np.ones((len(terms), len(X)))
    for values, term in zip(design, terms, strict=True):
        for factor in term:
            values *= powers[factor]
    return np.where(np.abs(design) < 1e150, design, 0).T


def _standardize(X: FloatArray) -> FloatArray:
    return (X - X.mean(axis=0)) / X.std(axis=0).clip(1e-300)


def _select_greedily(X: FloatArray, y: FloatArray, step_count: int) -> list[int]:
    """Run orthogonal least squares. Return no indices unless the fit is close on most rows."""
    X, residuals = _standardize(X), y - y.mean()
    squared_norms, axes, selected = np.full(X.shape[1], float(len(X))), np.empty((0, len(X))), []
    for _ in range(min(step_count, X.shape[1])):
        scores = (residuals @ X) ** 2 / np.where(squared_norms > 1e-9, squared_norms, np.inf)
        if not scores.max() > 1e-20 * y.var():
            break
        # Of nearly equal candidates, the first is the simplest.
        selected.append(int(np.argmax(scores >= 0.9999 * scores.max())))
        axis = X[:, selected[-1]] - (axes @ X[:, selected[-1]]) @ axes
        axes = np.vstack([axes, axis / np.linalg.norm(axis)])
        residuals = residuals - axes[-1] * (axes[-1] @ residuals)
        squared_norms -= (axes[-1] @ X) ** 2
    return selected if selected and np.median(residuals**2) < _MAX_UNEXPLAINED * y.var() else []


def _fit_trimmed(
    X: FloatArray, y: FloatArray, row_weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Fit weighted least squares, ignoring outlying rows. Return coefficients and fitted values."""
    design = np.column_stack([_standardize(X), np.ones(len(X))])
    is_inlier = np.ones(len(y), dtype=bool)
    for _ in range(4):
        weights = row_weights * is_inlier
        coefficients = np.linalg.lstsq(design * weights[:, None], y * weights, rcond=1e-10)[0]
        errors = np.abs(y - design @ coefficients) * row_weights
        threshold = max(5 * np.median(errors), np.quantile(errors, 0.92), 1e-12 * y.std())
        if (is_inlier == (errors <= threshold)).all():
            break
        is_inlier = errors <= threshold
    return coefficients[:-1] / X.std(axis=0).clip(1e-300), design @ coefficients


def _eliminate_terms(terms: list[int], is_exact: Callable[[list[int]], bool]) -> list[int]:
    """Return a minimal exact subset of ``terms``, removing later ones first, or an empty list."""
    if not terms or not is_exact(terms):
        return []
    for term in terms[::-1]:
        remaining = [other for other in terms if other != term]
        if remaining and is_exact(remaining):
            terms = remaining
    return terms
