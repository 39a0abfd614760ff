"""Construction of sqlglot expressions from templates. Values never pass through the parser."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import cache
from numbers import Integral, Real
from typing import Any, TypeAlias

import sqlglot
from sqlglot import exp

Node: TypeAlias = Any  # A sqlglot expression.
# sqlglot's indentation gives each term several lines, so line breaks are marked by this comment.
_LINE_BREAK = "\0"


def to_node(value: object) -> Node:
    """Convert a string or a number to a literal, and None or NaN to NULL."""
    if isinstance(value, str):
        return exp.Literal.string(value)
    if isinstance(value, Real):
        if math.isnan(value):
            return exp.cast(exp.Null(), "DOUBLE")
        # With an exponent, every dialect reads a float in double precision and not as a decimal.
        text = str(value) if isinstance(value, Integral) else repr(float(value))
        text += "e0" if "." in text and "e" not in text else ""
        return exp.Literal(this=text, is_string=False)
    return exp.Null() if value is None else value


def add_line_break(node: Node) -> Node:
    """Return ``node``, marked so that ``generate_sql`` starts a new line after it."""
    node.comments = [_LINE_BREAK]
    return node


def generate_sql(query: Node, dialect: str) -> str:
    """Return the text of ``query``."""
    return re.sub(rf" /\* {_LINE_BREAK} \*/ ?", "\n", query.sql(dialect, copy=False))


@cache
def _parse_template(template: str, dialect: str | None) -> Node:
    return sqlglot.parse_one(template, dialect=dialect)


def build_sql(template: str, dialect: str | None = None, /, **values: object) -> Node:
    """Substitute ``values`` for the columns of ``template`` whose names start with "_"."""
    root, used_names = exp.Paren(this=_parse_template(template, dialect).copy()), set()
    for column in [*root.find_all(exp.Column)]:
        if column.name.startswith("_"):
            node = to_node(values[column.name[1:]])
            node = node.copy() if column.name in used_names or node.parent else node
            used_names.add(column.name)
            is_operand = isinstance(column.parent, exp.Binary | exp.Unary | exp.In)
            is_operand &= column.parent is not root
            is_compound = isinstance(node, exp.Binary | exp.Not) or str(node.name).startswith("-")
            column.replace(exp.Paren(this=node) if is_operand and is_compound else node)
    return root.this.pop()


def build_in(value: Node, items: Iterable[object]) -> Node:
    """Return ``value IN (items)``."""
    return exp.In(this=value.copy(), expressions=list(map(to_node, items)))


def build_case(pairs: Iterable[tuple[Node, object]], default: object = None) -> Node:
    """Return the result of the first true condition of ``pairs``, or else ``default``."""
    branches = [exp.If(this=condition, true=to_node(result)) for condition, result in pairs]
    otherwise = None if default is None else to_node(default)
    return exp.Case(ifs=branches, default=otherwise) if branches else to_node(default)


def build_sum(terms: Sequence[Node]) -> Node:
    """Add ``terms`` as a balanced tree, because engines limit the depth of an expression."""
    if len(terms) <= 1:
        return terms[0] if terms else to_node(0)
    if len(terms) <= 8:
        return exp.Add(this=build_sum(terms[:-1]), expression=terms[-1])
    middle = len(terms) // 2
    return exp.Add(
        this=build_sum(terms[:middle]), expression=exp.Paren(this=build_sum(terms[middle:]))
    )


def build_dot_product(factors: Iterable[object], variables: Iterable[Node]) -> Node:
    """Return the sum of products, without those whose factor is the number 0."""
    return build_sum(
        [
            exp.Mul(this=to_node(factor), expression=exp.column(variable.name))
            for factor, variable in zip(factors, variables, strict=True)
            if not (isinstance(factor, Real) and factor == 0)
        ]
    )
