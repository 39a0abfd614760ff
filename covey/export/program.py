"""A sequence of variable definitions for one row, and its translation to nested SELECTs.

A variable is computed once, in the first step after those that it uses. Inlining it instead would
make the query exponential in its depth.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import count
from typing import NamedTuple

from sqlglot import exp

from covey.errors import InputError
from covey.export.dialects import Dialect
from covey.export.expressions import Node, add_line_break, build_sql, to_node

_ROW = "t"
# A correlated step passes on all its columns with "*" unless this many are no longer needed.
_MAX_UNUSED_COLUMNS = 60


class _Variable(NamedTuple):
    definition: Node
    step: int
    inputs: set[str]


class Table(NamedTuple):
    """A constant table. ``name`` is that of a variable or of a common table expression."""

    name: str
    column_count: int


class Program:
    """Collects variables over the rows of a table whose columns include ``column_names``."""

    def __init__(
        self, dialect: Dialect, column_names: Iterable[Hashable], stem: str = "covey"
    ) -> None:
        names = [str(name).lower() for name in column_names]
        prefixes = (stem + "_" * length for length in count(1))
        self._prefix = next(x for x in prefixes if not any(name.startswith(x) for name in names))
        self.dialect, self._first_step = dialect, 0
        self._variables: dict[str, _Variable] = {}
        self._tables: list[Node] = []

    def get_column(self, name: Hashable) -> Node:
        """Return a reference to a column of the input table."""
        # Without the table's alias, SQLite would read the name of an absent column as a string.
        return exp.Column(this=exp.to_identifier(str(name), True), table=exp.to_identifier(_ROW))

    def define(self, definition: Node, label: str = "") -> Node:
        """Add a variable, and return a reference to it. ``label`` is a readable suffix."""
        inputs = self._find_variables(definition)
        if isinstance(definition, exp.Column) and inputs and not label:
            return definition
        name = f"{self._prefix}{len(self._variables)}{label}"
        step = max([self._first_step, *(self._variables[item].step + 1 for item in inputs)])
        self._variables[name] = _Variable(definition, step, inputs)
        return exp.column(name)

    def compute(self, template: str, /, **values: object) -> Node:
        """Define a variable as ``build_sql(template, **values)``."""
        return self.define(build_sql(template, **values))

    def apply_template(self, attribute: str, value: Node) -> Node:
        """Apply the template of the dialect that is called ``attribute`` to ``value``."""
        return build_sql(getattr(self.dialect, attribute), self.dialect.name, x=value)

    def add_barrier(self) -> None:
        """Compute later variables after all earlier ones, so that fewer exist at the same time."""
        self._first_step = 1 + max((item.step for item in self._variables.values()), default=-1)

    def add_table(self, rows: Sequence[Sequence[float]]) -> Table:
        """Define a constant table. Unlike an expression or a UNION, it may have any length."""
        cells, column_count = [list(map(to_node, row)) for row in rows], len(rows[0])
        self._check_column_count(column_count)
        if self.dialect.is_correlated:
            cells[0] = [build_sql("CAST(_x AS DOUBLE)", x=cell) for cell in cells[0]]
            name = f"{self._prefix}table{len(self._tables)}"
            values = exp.Values(expressions=[exp.Tuple(expressions=row) for row in cells])
            self._tables.append(_build_cte(name, values))
            return Table(name, column_count)
        row_type = exp.Array if self.dialect.name in ("spark", "snowflake") else exp.Tuple
        elements: list[Node] = [row_type(expressions=row) for row in cells]
        if self.dialect.name == "bigquery":
            fields = [cell.as_(f"column{index}") for index, cell in enumerate(cells[0], start=1)]
            elements[0] = exp.Struct(expressions=fields)
        return Table(self.define(exp.Array(expressions=elements)).name, column_count)

    def select_row(self, table: Table, build_pair: Callable[[list[Node]], Sequence[Node]]) -> Node:
        """Return a value of the row with the lowest score. ``build_pair(cells)`` gives both."""
        dialect, cell = self.dialect, self.dialect.cell
        cells = [build_sql(cell.format(i, i + 1), dialect.name) for i in range(table.column_count)]
        score, value = build_pair(cells)
        template = dialect.select_row.replace("_table", table.name)
        return build_sql(template, dialect.name, score=score, value=value)

    def build_select(self, source: Node, output: Node, name: str) -> Node:
        """Return the columns of ``source``, and ``output`` as the column ``name``."""
        if not self.dialect.is_correlated:
            return self.build_chain(source, [output.as_(name, quoted=True, copy=False)], True)
        subquery = self._build_subquery(self._schedule_steps([output]), output)
        projections = [exp.Star(), subquery.as_(name, quoted=True, copy=False)]
        return _add_ctes(select_from(source, projections), self._tables)

    def build_chain(self, source: Node, projections: list[Node], keeps_source: bool) -> Node:
        """Select ``projections`` from steps that each add variables to the rows of ``source``."""
        ctes = []
        defined: list[Node] = []
        for index, (names, _) in enumerate(self._schedule_steps(projections)):
            select = select_from(source, [exp.Star(), *self._get_projections(names)])
            source = exp.table_(f"{self._prefix}step{index}")
            ctes.append(_build_cte(source.name, prevent_inlining(select, self.dialect)))
            defined += map(exp.column, names)
        self._check_column_count(len(defined))
        star = [add_line_break(exp.Star(except_=defined or None))] * keeps_source
        return _add_ctes(select_from(source, star + projections), ctes)

    def _build_subquery(self, steps: list[tuple[list[str], set[str]]], output: Node) -> Node:
        ctes, columns, previous = list[Node](), list[str](), None
        for index, (names, live_names) in enumerate(steps):
            kept = [item for item in columns if item in live_names]
            passed: list[Node] = [exp.column(item) for item in kept]
            if kept and len(columns) - len(kept) < _MAX_UNUSED_COLUMNS:
                kept, passed = columns, [exp.Star()]
            self._check_column_count(len(columns := kept + names))
            select = select_from(previous, passed + self._get_projections(names), "s")
            previous = exp.table_(f"{self._prefix}step{index}")
            ctes.append(_build_cte(previous.name, prevent_inlining(select, self.dialect)))
        return exp.Subquery(this=_add_ctes(select_from(previous, [output], "s"), ctes))

    def _schedule_steps(self, outputs: list[Node]) -> list[tuple[list[str], set[str]]]:
        """Return the variables that each step defines for ``outputs``, and those used after it."""
        live_names, steps = set[str]().union(*map(self._find_variables, outputs)), []
        for step in sorted({item.step for item in self._variables.values()}, reverse=True):
            if names := [
                x for x, v in self._variables.items() if v.step == step and x in live_names
            ]:
                steps.append((names, set(live_names)))
                live_names = live_names.union(*(self._variables[name].inputs for name in names))
        return steps[::-1]

    def _get_projections(self, names: Iterable[str]) -> list[Node]:
        return [self._variables[name].definition.as_(name, copy=False) for name in names]

    def _find_variables(self, node: Node) -> set[str]:
        names = {column.name for column in node.find_all(exp.Column) if not column.table}
        return names & self._variables.keys()

    def _check_column_count(self, column_count: int) -> None:
        if column_count > self.dialect.max_columns:
            raise InputError(
                f"The query needs {column_count:,} columns at once, and {self.dialect.name} allows "
                f"{self.dialect.max_columns:,}: export the rules, or fit on fewer columns."
            )


def select_from(source: Node | None, projections: list[Node], alias: str = _ROW) -> Node:
    """Return ``SELECT projections FROM source AS alias``."""
    select = exp.Select(expressions=projections)
    add_line_break(projections[-1])
    if source is None:
        return select
    source = source if isinstance(source, exp.Table) else exp.Subquery(this=source)
    source.set("alias", exp.TableAlias(this=exp.to_identifier(alias)))
    return select.from_(source, copy=False)


def prevent_inlining(select: Node, dialect: Dialect) -> Node:
    """Add the OFFSET that stops SQLite and PostgreSQL from merging ``select`` into its parent."""
    return select.offset(0, copy=False) if dialect.is_correlated else select


def _build_cte(name: str, query: Node) -> Node:
    return exp.CTE(this=query, alias=exp.TableAlias(this=exp.to_identifier(name)))


def _add_ctes(select: Node, ctes: list[Node]) -> Node:
    select.set("with_", exp.With(expressions=ctes) if ctes else None)
    return select
