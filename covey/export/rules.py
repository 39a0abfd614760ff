"""The rules of a model as one CASE expression."""

import re

import numpy as np
from sqlglot import exp

from covey.errors import InputError
from covey.export.encoders import compile_block
from covey.export.expressions import Node, add_line_break, build_case, build_in, build_sql, to_node
from covey.export.parsing import ColumnReader
from covey.model.rule_set import Condition, RuleSet
from covey.tables import Schema
from covey.tables.columns.dates import to_datetimes


def compile_rules(reader: ColumnReader, schema: Schema, rule_set: RuleSet) -> Node:
    """Return a CASE in which every row satisfies exactly one WHEN."""
    conditions: dict[str, list[Condition]] = {}
    for _, rule in rule_set.rules:
        for condition in rule:
            conditions.setdefault(condition.column, []).append(condition)
    variables = {name: _define_column(reader, schema, items) for name, items in conditions.items()}
    dates = {str(column.name) for column in schema if column.kind == "date"}

    def build_rule(rule: tuple[Condition, ...]) -> Node:
        tests = [_build_test(variables[item.column], item, item.column in dates) for item in rule]
        return exp.and_(*tests or [exp.true()], copy=False)

    return build_case((build_rule(rule), add_line_break(to_node(i))) for i, rule in rule_set.rules)


def _define_column(reader: ColumnReader, schema: Schema, conditions: list[Condition]) -> Node:
    """Define the quantity that ``conditions`` test: a number, or the text of a level."""
    name, block_name, cycle = conditions[0].column, conditions[0].block, conditions[0].cycle
    if block_name is None:
        value, levels = reader.read_column(schema[name]), schema[name].levels
    else:
        block = next(block for block in schema.blocks if block.name == block_name)
        value, levels = compile_block(reader, schema, block).descriptors.get(name), block.levels
        if value is None:
            raise InputError(
                f"The rules test '{name}', which the model does not store: export the model itself."
            )
    if cycle:
        template = "_x - _period * FLOOR((_x - _start) * _frequency + 1e-9)"
        value = build_sql(
            template, x=value, start=cycle[0], period=cycle[1], frequency=1 / cycle[1]
        )
    if tested := sorted({level for condition in conditions for level in condition.levels}):
        pairs = ((build_sql("_x = _code", x=value, code=levels.index(x)), x) for x in tested)
        value = build_case(pairs, "(other)" + "_" * max(map(len, tested)) * ("(other)" in tested))
    return reader.program.define(value, "_" + re.sub(r"[^a-z0-9]+", "_", name.lower())[:30])


def _build_test(value: Node, condition: Condition, is_date: bool) -> Node:
    if condition.levels:
        test = build_in(value, condition.levels)
        return exp.not_(test, copy=False) if condition.matches_missing else test
    tests = []
    for template, bound in (("_x >= _bound", condition.low), ("_x < _bound", condition.high)):
        if bound is not None:
            literal = exp.Literal.number(repr(bound).removesuffix(".0"))
            literal.comments = [
                str(to_datetimes(np.array(bound)))[:16].removesuffix("T00:00")
            ] * is_date
            tests.append(build_sql(template, x=value, bound=literal))
    test = exp.and_(*tests, copy=False)
    return test.or_(build_sql("_x IS NULL", x=value)) if condition.matches_missing else test
