"""What differs between the SQL dialects beyond the spelling that sqlglot translates."""

import math
from typing import NamedTuple

from covey.errors import InputError


class Dialect(NamedTuple):
    """The templates and limits of one engine. Templates are written in that dialect.

    Attributes
    ----------
    name : str
        sqlglot's name of the dialect.
    select_row : str
        ``_value`` in the row ``p`` of the constant ``_table`` that has the lowest ``_score``.
    cell : str
        A cell of ``p``, formatted with its index from 0 and from 1.
    is_text : str
        Whether the column ``_x`` has a text type.
    to_number : str
        The text ``_x`` as a double, or NULL.
    has_digit : str
    is_correlated : bool
        Whether the steps form a correlated subquery, as there is no ``SELECT * EXCEPT``.
    max_columns, max_length : float
        The engine's limits on the columns of a SELECT and on the characters of a query.
    """

    name: str
    select_row: str
    cell: str
    is_text: str
    to_number: str = "TRY_CAST(_x AS DOUBLE)"
    has_digit: str = "REGEXP_LIKE(_x, '.*[0-9].*')"
    is_correlated: bool = False
    max_columns: float = 10_000
    max_length: float = math.inf


_DIALECTS = (
    Dialect(
        "sqlite",
        "(SELECT v FROM (SELECT _value AS v, MIN(_score) FROM _table AS p))",
        "p.column{1}",
        "TYPEOF(_x) = 'text'",
        "CASE WHEN _x GLOB '*[0-9]*' AND NOT (_x GLOB '*[^0-9.e+-]*' OR _x GLOB '*[0-9][+-]*') "
        "THEN CAST(_x AS REAL) END",
        "_x GLOB '*[0-9]*'",
        is_correlated=True,
        max_columns=2000,
    ),
    Dialect(
        "duckdb",
        "LIST_MIN([(_score, _value) FOR p IN _table])[2]",
        "p[{1}]",
        "TYPEOF(_x) = 'VARCHAR'",
    ),
    Dialect(
        "postgres",
        "(SELECT _value FROM _table AS p ORDER BY _score LIMIT 1)",
        "p.column{1}",
        "CAST(PG_TYPEOF(_x) AS TEXT) IN ('text', 'character varying', 'character')",
        "CASE WHEN _x ~ '^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-9][0-9]?)?$' "
        "THEN CAST(_x AS DOUBLE PRECISION) END",
        is_correlated=True,
        max_columns=1600,
    ),
    Dialect(
        "spark",
        "ARRAY_MIN(TRANSFORM(_table, p -> ARRAY(_score, _value)))[1]",
        "p[{0}]",
        "TYPEOF(_x) = 'string'",
    ),
    Dialect(
        "bigquery",
        "(SELECT _value FROM UNNEST(_table) AS p ORDER BY _score LIMIT 1)",
        "p.column{1}",
        "TYPEOF(_x) = 'STRING'",
        max_length=1_024_000,
    ),
    Dialect(
        "snowflake",
        "CAST(ARRAY_MIN(TRANSFORM(_table, p -> [_score, _value]))[1] AS DOUBLE)",
        "CAST(p[{0}] AS DOUBLE)",
        "SYSTEM$TYPEOF(_x) LIKE 'VARCHAR%'",
    ),
)
_ALIASES = {"postgresql": "postgres", "databricks": "spark"}


def get_dialect(name: object) -> Dialect:
    """Return the dialect called ``name``, or raise ``InputError``."""
    dialects, key = {dialect.name: dialect for dialect in _DIALECTS}, str(name).lower()
    if (dialect := dialects.get(_ALIASES.get(key, key))) is None:
        raise InputError(f"The SQL dialect is {name!r}: choose from {', '.join(dialects)}.")
    return dialect
