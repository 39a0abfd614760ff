"""The SQL counterpart of ``ClusterAssigner``."""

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
from covey.export.views import ViewCompiler
from covey.geometry.arrays import BoolArray, FloatArray
from covey.model.assignment import CATEGORY_DEVIATION, MAX_CONTRADICTION, ClusterAssigner


def compile_assigner(
    program: Program, assigner: ClusterAssigner, values: Sequence[Node], is_categorical: BoolArray
) -> Node:
    """Return the cluster ID of a row whose features are the variables ``values``."""
    if assigner.plugin_rule is not None:
        raise InputError(
            f"SQL cannot express the code of the algorithm {assigner.plugin_rule.name!r}, which "
            "labels this model's rows: export its rules, or refit it with other algorithms."
        )
    label = _compile_label(program, assigner, values, is_categorical)
    for edit in assigner.edits:
        target = edit.source_ids[0]
        if edit.assigner:
            target = compile_assigner(program, edit.assigner, values, is_categorical)
        label = program.define(build_case([(build_in(label, edit.source_ids), target)], label))
    return label


def _compile_label(
    program: Program, assigner: ClusterAssigner, values: Sequence[Node], is_categorical: BoolArray
) -> Node:
    view = ViewCompiler(program, assigner.view)
    table = program.add_table(_tabulate_prototypes(assigner))

    def classify_row(features: Sequence[Node]) -> Node:
        program.add_barrier()
        points = view.compile_points(features)
        return program.select_row(
            table,
            lambda cells: (
                build_sql("_a - _b", a=cells[1], b=build_dot_product(cells[2:], points)),
                cells[0],
            ),
        )

    outer, inner = assigner.outlier_bounds.outer.T, assigner.outlier_bounds.inner.T
    if not (bounded := np.flatnonzero(np.isfinite(outer).any(axis=1)).tolist()):
        return program.define(classify_row(values))
    flags = [build_case(_test_bounds(values[i], outer[i], (1, 1)), 0) for i in bounded]
    observed = [build_sql("CASE WHEN _x IS NULL THEN 0 ELSE 1 END", x=value) for value in values]
    is_single = program.compute("_a = 1 AND _b > 1", a=build_sum(flags), b=build_sum(observed))
    replaced, clipped = list(values), list(values)
    for i in bounded:
        clipped[i] = build_case(_test_bounds(values[i], outer[i], inner[i]), values[i].copy())
        results = [build_sql("CASE WHEN NOT _a THEN _b END", a=is_single, b=b) for b in inner[i]]
        replaced[i] = build_case(_test_bounds(values[i], outer[i], results), values[i].copy())
    label = program.define(classify_row(replaced))
    if not assigner.clips_extreme_values:
        return label
    nearest = program.compute("CASE WHEN _a THEN _b END", a=is_single, b=classify_row(clipped))
    medians = program.add_table(np.column_stack([assigner.cluster_ids, assigner.medians]).tolist())

    def compute_cost(cluster_id: Node) -> Node:
        def build_pair(cells: list[Node]) -> tuple[Node, Node]:
            terms = [
                build_sql(
                    "COALESCE(ABS(SIGN(_x - _m)) * _b, 0)"
                    if flag
                    else "COALESCE(ABS(_x - _m) * _b, 0)",
                    x=x,
                    m=median,
                    b=CATEGORY_DEVIATION if flag else 1 / scale,
                )
                for x, median, scale, flag in zip(
                    replaced, cells[1:], assigner.scales, is_categorical, strict=True
                )
            ]
            return build_sql("ABS(_a - _b)", a=cells[0], b=cluster_id), build_sum(terms)

        return program.select_row(medians, build_pair)

    return program.compute(
        "CASE WHEN _nearest IS NULL THEN _label "
        "WHEN _a - _b < _limit THEN _nearest ELSE _label END",
        nearest=nearest,
        label=label,
        limit=MAX_CONTRADICTION,
        a=compute_cost(nearest),
        b=compute_cost(label),
    )


def _test_bounds(
    value: Node, bounds: FloatArray, results: Sequence[object]
) -> list[tuple[Node, object]]:
    """Pair ``results`` with the tests that ``value`` is below and above the finite ``bounds``."""
    return [
        (build_sql(template, x=value, bound=bound), result)
        for template, bound, result in zip(
            ("_x < _bound", "_x > _bound"), bounds, results, strict=True
        )
        if np.isfinite(bound)
    ]


def _tabulate_prototypes(assigner: ClusterAssigner) -> list[list[float]]:
    """Return rows of an ID, a bias and weights. The lowest ``bias - weights · point`` wins."""
    prototypes = assigner.prototypes
    # The shortest decimal form of each single-precision coordinate keeps the query short.
    points = prototypes.points.astype(str).astype(np.float64)
    biases = prototypes.scale * (np.square(points).sum(axis=1) + prototypes.offsets) / 2
    labels = assigner.cluster_ids[prototypes.labels]
    weights = points * assigner.view.state.get("dimension_scales", 1)
    return np.column_stack([labels, biases + points @ prototypes.origin, weights]).tolist()
