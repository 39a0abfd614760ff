"""The SQL counterparts of the built-in views."""

from collections.abc import Sequence

import numpy as np

from covey.errors import InputError
from covey.export.expressions import (
    Node,
    build_case,
    build_dot_product,
    build_in,
    build_sql,
    build_sum,
)
from covey.export.program import Program
from covey.geometry.arrays import FloatArray
from covey.model.fitted_view import FittedView
from covey.registry import default_registry
from covey.views import cosine, encoding, proportions, thesis

_ENCODING_KEYS = {"number_columns", "centre", "spread", "log_origin", "log_unit", "knots", "fill"}
_ENCODING_KEYS |= {"knot_columns", "category_columns", "category_codes", "category_shares"}
_ENCODING_KEYS |= {"weights", "projection", "dimension_scales"}
# Exact imputation takes one step for each column and sweep, which engines plan slowly.
_MAX_REIMPUTED_COLUMNS, _MAX_EXACT_COLUMNS, _BLOCK_COUNT = 20, 40, 10


class ViewCompiler:
    """Defines the coordinates of ``view`` as variables of ``program``."""

    def __init__(self, program: Program, view: FittedView) -> None:
        self._program, self._view, self._state = program, view, view.state
        self._imputed_scores: list[Node] = []
        compilers = {
            encoding.transform_features: self._compile_encoding,
            cosine.transform_to_unit_length: self._compile_cosine,
        }
        if not set(view.state) <= _ENCODING_KEYS:
            compilers = {}
        compilers[proportions.transform_counts] = self._compile_proportions
        if "neighbour_count" in view.state:
            compilers[thesis.scale_and_impute] = self._compile_thesis
        component = view.component or default_registry().views.get(view.name)
        if component is None or component.transform not in compilers:
            raise InputError(
                f"SQL cannot express the view {view.name!r} of this model: export its rules, or "
                "use 'covey predict'."
            )
        self._compile_points = compilers[component.transform]

    def compile_points(self, values: Sequence[Node]) -> list[Node]:
        """Return the coordinates of a row's features, ``values``, before any "dimension_scales"."""
        values, (columns, codes) = list(values), self._view.masked_levels.T
        for column in np.unique(columns):
            is_masked = build_in(values[column], codes[columns == column])
            template = "CASE WHEN NOT _test THEN _x END"
            values[column] = self._program.compute(template, test=is_masked, x=values[column])
        return self._compile_points(values)

    def _compile_encoding(self, values: Sequence[Node]) -> list[Node]:
        state, program = self._state, self._program
        scores = self._impute_scores(self._standardize_numbers(values))
        weights, count = state["weights"], len(scores)
        matrix = (
            weights[:, None] * state["projection"] if "projection" in state else np.diag(weights)
        )
        if "projection" in state:
            scores = list(map(program.define, scores))
        points = []
        for factors in matrix.T:
            terms = [
                build_sql("_factor * _x", factor=factors[i], x=scores[i].copy())
                for i in np.flatnonzero(factors[:count])
            ]
            for column in np.unique(state["category_columns"][factors[count:] != 0]):
                terms.append(self._sum_indicators(values[column], column, factors[count:]))
            points.append(program.compute("CAST(_x AS DOUBLE)", x=build_sum(terms)))
        return points

    def _sum_indicators(self, code: Node, column: int, factors: FloatArray) -> Node:
        """Return the weighted sum of the centred one-hot indicators of a category ``column``."""
        indices = np.flatnonzero((self._state["category_columns"] == column) & (factors != 0))
        base = -float(factors[indices] @ self._state["category_shares"][indices])
        pairs = [
            (
                build_sql("_x = _code", x=code, code=int(self._state["category_codes"][i])),
                base + factors[i],
            )
            for i in indices
        ]
        return build_case([(build_sql("_x IS NULL", x=code), 0), *pairs], base)

    def _standardize_numbers(self, values: Sequence[Node]) -> list[Node]:
        state = self._state
        numbers = [values[column] for column in state["number_columns"]]
        for i in np.flatnonzero(state.get("log_unit", ())):
            shift, factor = state["log_origin"][i], 1 / state["log_unit"][i]
            numbers[i] = build_sql("ASINH((_x - _a) * _b)", x=numbers[i], a=shift, b=factor)
        for i, knots in zip(encoding.get_knot_columns(state), state.get("knots", ()), strict=True):
            numbers[i] = _interpolate_ranks(self._program.define(numbers[i]), knots)
        return [
            build_sql("(_x - _a) * _b", x=number, a=centre, b=1 / spread)
            for number, centre, spread in zip(
                numbers, state["centre"], state["spread"], strict=True
            )
        ]

    def _impute_scores(self, scores: list[Node]) -> list[Node]:
        """Repeat the regression sweeps. A wide table reuses the first result for outliers."""
        if "fill" not in self._state:
            return [build_sql("COALESCE(_x, 0)", x=score) for score in scores]
        compute = self._program.compute
        if self._imputed_scores and len(scores) > _MAX_REIMPUTED_COLUMNS:
            pairs = zip(scores, self._imputed_scores, strict=True)
            return [compute("COALESCE(_x, _y)", x=x, y=y) for x, y in pairs]
        scores = list(map(self._program.define, scores))
        current = self._imputed_scores = [compute("COALESCE(_x, 0)", x=x) for x in scores]
        coefficients, count = self._state["fill"].T.round(6), len(scores)
        # The columns of one block are estimated in the same step, from the values before it.
        blocks = np.array_split(
            range(count), count if count <= _MAX_EXACT_COLUMNS else _BLOCK_COUNT
        )
        for block in blocks * encoding.IMPUTATION_SWEEPS:
            estimates = [build_dot_product(coefficients[i], current) for i in block]
            for i, estimate in zip(block, estimates, strict=True):
                current[i] = compute("COALESCE(_x, _y)", x=scores[i], y=estimate)
        return current

    def _compile_cosine(self, values: Sequence[Node]) -> list[Node]:
        points, compute = self._compile_encoding(values), self._program.compute
        squares = build_dot_product([point.copy() for point in points], points)
        factor = compute("POWER(_x + 1e-100, -0.5)", x=squares)
        return [compute("_x * _factor", x=point, factor=factor) for point in points]

    def _compile_proportions(self, values: Sequence[Node]) -> list[Node]:
        state, compute = self._state, self._program.compute
        counts = [self._program.define(values[column]) for column in state["count_columns"]]
        pairs = list(zip(counts, state["mean_proportions"], strict=True))
        observed = [
            build_sql("CASE WHEN _x IS NULL THEN 0 ELSE _m END", x=x, m=m) for x, m in pairs
        ]
        positive = [build_sql("CASE WHEN _x > 0 THEN _x ELSE 0 END", x=x) for x in counts]
        factor = compute("_a / NULLIF(_b, 0)", a=build_sum(observed), b=build_sum(positive))
        template = "SQRT(COALESCE(CASE WHEN _x < 0 THEN 0 ELSE _x END * _factor, _m))"
        roots = [compute(template, x=x, factor=factor, m=m) for x, m in pairs]
        return [
            self._program.define(build_dot_product(axis, roots)) for axis in state["projection"].T
        ]

    def _compile_thesis(self, values: Sequence[Node]) -> list[Node]:
        state, program = self._state, self._program
        points = [
            program.compute("(_x - _a) * _b", x=values[column], a=low, b=1 / span)
            for column, low, span in zip(state["columns"], state["low"], state["span"], strict=True)
        ]
        table = program.add_table(state["donors"].tolist())

        def impute_value(index: int) -> Node:
            def build_pair(cells: list[Node]) -> tuple[Node, Node]:
                template = "COALESCE(POWER(_x - _y, 2), 0)"
                terms = [build_sql(template, x=x, y=y) for x, y in zip(points, cells, strict=True)]
                return build_sum(terms), cells[index]

            donor = program.select_row(table, build_pair)
            return program.compute("COALESCE(_x, _y)", x=points[index], y=donor)

        return list(map(impute_value, range(len(points))))


def _interpolate_ranks(value: Node, knots: FloatArray) -> Node:
    positions, ranks = encoding.get_knot_ranks(knots)
    slopes = np.diff(ranks) / np.diff(positions)
    pairs = [(build_sql("_x <= _a", x=value, a=positions[0]), ranks[0])]
    for i, slope in enumerate(slopes):
        line = build_sql("(_x - _a) * _b + _c", x=value, a=positions[i], b=slope, c=ranks[i])
        pairs.append((build_sql("_x <= _a", x=value, a=positions[i + 1]), line))
    return build_case([*pairs, (build_sql("_x > _a", x=value, a=positions[-1]), ranks[-1])])
