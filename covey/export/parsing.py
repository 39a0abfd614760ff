"""The SQL counterpart of ``tables.columns.parsing``.

Each column is read through its text, so it may be typed or hold the text of the fitted file.
"""

import re
import string
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from covey.export.expressions import Node, build_case, build_in, build_sql
from covey.export.program import Program
from covey.geometry.arrays import FloatArray
from covey.tables import Column
from covey.tables.columns.categories import BOOLEAN_TOKENS
from covey.tables.columns.parsing import parse_column
from covey.tables.columns.raw_column import MISSING_TOKENS, NUMERIC_MISSING_TOKENS, RawColumn
from covey.tables.columns.units import CURRENCY_SYMBOLS, MULTIPLIERS

_ASCII_LOWERCASE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_MONTH_NAMES = "jan feb mar apr may jun jul aug sep oct nov dec"
_POINT_DECIMAL = (
    "CASE WHEN _x LIKE '%,___' OR _x LIKE '%,___.%' THEN REPLACE(_x, ',', '') "
    "ELSE REPLACE(_x, ',', '.') END"
)
_COMMA_DECIMAL = (
    "CASE WHEN _x LIKE '%,%' OR (_is_text AND _x LIKE '%.___' AND NOT _x LIKE '0.%') "
    "THEN REPLACE(REPLACE(_x, '.', ''), ',', '.') ELSE _x END"
)
# The year starts in March, so that the leap day is its last.
_CIVIL_DAYS = (
    "365 * _y + FLOOR(_y * 0.25) - FLOOR((_y + 0.5) * 0.01) + FLOOR((_y + 0.5) * 0.0025) "
    "+ FLOOR(30.6 * _m + 0.5) + _d - 719469"
)


class ColumnReader:
    """Defines the parsed value of each column as a variable of ``program``.

    Attributes
    ----------
    failures : list
        Conditions under which a value has a format that ``predict`` may read, but SQL does not.
    """

    def __init__(self, program: Program, missing_tokens: Sequence[str]) -> None:
        self.program, self.failures = program, list[Node]()
        self._missing_tokens = sorted({x.lower() for t in missing_tokens for x in _add_variants(t)})

    def read_column(self, column: Column) -> Node:
        """Return the number, the days since 1970 or the level code; NULL if missing."""
        if column.kind == "category":
            return self.map_text(
                column.name, column.levels, lambda texts: parse_column(column, RawColumn(texts))[0]
            )
        value = self._read_date(column) if column.kind == "date" else self._read_number(column)
        for sentinel in column.sentinels:
            value = self.program.compute("NULLIF(_x, _sentinel)", x=value, sentinel=sentinel)
        return value

    def read_text(self, name: Hashable, template: str = "LOWER(_x)") -> Node:
        """Return ``template`` of a column's trimmed text, which is NULL if declared missing."""
        text = build_sql("TRIM(CAST(_x AS TEXT))", x=self.program.get_column(name))
        if self._missing_tokens:
            is_missing = build_in(build_sql("LOWER(_x)", x=text.copy()), self._missing_tokens)
            text = build_sql("CASE WHEN NOT _test THEN _x END", test=is_missing, x=text)
        return build_sql(template, x=text)

    def map_text(
        self, name: Hashable, levels: Iterable[str], encode: Callable[[pd.Series], FloatArray]
    ) -> Node:
        """Tabulate ``encode`` on the likely spellings of ``levels``. Any other text is NULL."""
        levels = [level for level in levels if not level.startswith("(rare value ")]
        texts = [*sorted(MISSING_TOKENS | BOOLEAN_TOKENS | {"none"}), *levels]
        texts += [
            f(level) for level in levels if not level.isascii() for f in (str.upper, str.title)
        ]
        values = {
            variant: value
            for text, value in zip(texts, encode(pd.Series(texts)).tolist(), strict=True)
            for variant in _add_variants(text)
            if not np.isnan(value)
        }
        folded = [
            (key.rstrip("."), value)
            for text, value in values.items()
            for key in get_lowercase_forms(text)
        ]
        template = "COALESCE(_x, '')"
        if len(set(folded)) == len(dict(folded)):
            values, template = dict(folded), "COALESCE(RTRIM(LOWER(_x), '.'), '')"
        key, keys_by_value = self.program.define(self.read_text(name, template)), {}  # type: ignore[var-annotated]
        for text, value in values.items():
            keys_by_value.setdefault(int(value) if value % 1 == 0 else value, []).append(text)
        case = build_case((build_in(key, keys), value) for value, keys in keys_by_value.items())
        return self.program.compute("CAST(_x AS DOUBLE)", x=case)

    def _read_number(self, column: Column) -> Node:
        program, unit = self.program, column.unit.lower()
        source = self.read_text(column.name)
        source = program.define(source) if unit or column.has_multipliers else source
        text = source.copy()
        symbols = [code.lower() for code, symbol in CURRENCY_SYMBOLS.items() if symbol == unit]
        for affix in [*symbols, *dict.fromkeys([unit, unit.removesuffix("s")])]:
            text = build_sql("REPLACE(_x, _affix, '')", x=text, affix=affix) if affix else text
        suffixes = {key.lower(): x for key, x in MULTIPLIERS.items() if column.has_multipliers}
        trimmed = "<>~= )" + "".join(suffixes) + "s" * unit.isalpha()
        text = build_sql("REPLACE(REPLACE(TRIM(_x, _set), '(', '-'), ' ', '')", x=text, set=trimmed)
        is_text = program.apply_template("is_text", program.get_column(column.name))
        template = _COMMA_DECIMAL if column.decimal_mark == "," else _POINT_DECIMAL
        value = self._to_number(program.compute(template, x=program.define(text), is_text=is_text))
        if not program.dialect.is_correlated:
            # TRY_CAST accepts "nan" and "inf".
            value = build_sql("CASE WHEN ABS(_x) < 1e300 THEN _x END", x=value)
        if suffixes:
            tests = {
                build_sql("_x LIKE _end", x=source, end=f"%{x}"): suffixes[x] for x in suffixes
            }
            value = build_sql("_x * _factor", x=value, factor=build_case(tests.items(), 1))
        if column.has_fractions:
            template = "_x * CASE WHEN STR_POSITION(_text, '%') > 0 THEN 1 ELSE 100 END"
            value = build_sql(template, x=value, text=source)
        if unit == "h":
            time = self._read_time(source, self._split_fields(source, 3))
            value = build_sql("COALESCE(_x, _time)", x=value, time=time)
        value = program.define(value)
        if unit or column.has_multipliers:
            self._add_failure(source, value)
        return value

    def _read_date(self, column: Column) -> Node:
        compute, source = self.program.compute, self.program.define(self.read_text(column.name))
        text = compute(
            "CASE WHEN _x LIKE '____-__-__t%' THEN REPLACE(_x, 't', ' ') "
            "WHEN _n >= 19e6 AND _n < 21e6 THEN SUBSTRING(_x, 1, 4) || ' ' || SUBSTRING(_x, 5, 2) "
            "|| ' ' || SUBSTRING(_x, 7, 2) ELSE _x END",
            x=source,
            n=(number := self._to_number(source)),
        )
        fields = self._split_fields(text, 6)
        a, b, c = (self._to_number(field) for field in fields[:3])
        name = "NULLIF(STR_POSITION(_names, SUBSTRING(_x || '___', 1, 3)), 0) * 0.25 + 0.75"
        a_name, b_name = (compute(name, names=_MONTH_NAMES, x=field) for field in fields[:2])
        terms = {"a": a, "b": b, "c": c, "a_name": a_name, "b_name": b_name, "third": fields[2]}
        is_year_first = "_a > 31" + " OR _c <= 31" * (column.date_order == "ymd")
        is_month_first = "_a_name > 0 OR _third = '' OR " + (
            "_a <= 12 AND _b_name IS NULL" if column.date_order == "mdy" else "_b > 12"
        )
        cases = f"CASE WHEN {is_year_first} THEN {{}} WHEN {is_month_first} THEN {{}} ELSE {{}} END"
        year, month, day = (
            compute(cases.format(*results), **terms)
            for results in (
                ("_a", "COALESCE(_c, _b)", "_c"),
                ("COALESCE(_b, _b_name)", "COALESCE(_a, _a_name)", "COALESCE(_b, _b_name)"),
                ("COALESCE(_c, 1)", "CASE WHEN _third = '' THEN 1 ELSE _b END", "_a"),
            )
        )
        year = compute(
            "_y + CASE WHEN _y < 50 THEN 2000 WHEN _y < 100 THEN 1900 ELSE 0 END", y=year
        )
        days = compute(
            _CIVIL_DAYS,
            y=compute("CASE WHEN _m <= 2 THEN _y - 1 ELSE _y END", y=year, m=month),
            m=compute("CASE WHEN _m <= 2 THEN _m + 9 ELSE _m - 3 END", m=month),
            d=day,
        )
        serial = compute("CASE WHEN _n >= 3000 AND _n < 80000 THEN _n - 25569 END", n=number)
        self._add_failure(source, build_sql("COALESCE(_a, _b)", a=days, b=serial))
        return compute(
            "COALESCE(_serial, CASE WHEN _y BETWEEN 1000 AND 2999 AND _m BETWEEN 1 AND 12 AND _d "
            "BETWEEN 1 AND 31 AND NOT _x LIKE '0001%' THEN _days + (COALESCE(_time, 0) - _zone) "
            "* _scale END)",
            serial=serial,
            y=year,
            m=month,
            d=day,
            x=source,
            days=days,
            time=self._read_time(source, fields[3:]),
            zone=self._read_zone(source),
            scale=1 / 24,
        )

    def _split_fields(self, text: Node, field_count: int) -> list[Node]:
        """Return the first fields of ``text`` between punctuation; absent ones are empty."""
        for separator in (", ", "/", ".", "-", ":", "  "):
            text = build_sql("REPLACE(_x, _separator, ' ')", x=text, separator=separator)
        rest, fields = self.program.compute("_x || _pad", x=text, pad=" " * field_count), []
        for _ in range(field_count):
            fields.append(
                self.program.compute("SUBSTRING(_x, 1, STR_POSITION(_x, ' ') - 1)", x=rest)
            )
            rest = self.program.compute("SUBSTRING(_x, STR_POSITION(_x, ' ') + 1)", x=rest)
        return fields

    def _read_time(self, text: Node, fields: Sequence[Node]) -> Node:
        """Return the hours of a time with the ``fields`` hour, minute and second."""
        minutes, seconds = (
            self._to_number(build_sql("SUBSTRING(_x, 1, 2)", x=x)) for x in fields[1:]
        )
        return self.program.compute(
            "_h + CASE WHEN _x LIKE '%pm%' AND _h < 12 THEN 12 WHEN _x LIKE '%am%' AND _h = 12 "
            "THEN -12 ELSE 0 END + (_m * 60 + COALESCE(_s, 0)) * _scale",
            x=text,
            h=self._to_number(fields[0]),
            m=minutes,
            s=seconds,
            scale=1 / 3600,
        )

    def _read_zone(self, text: Node) -> Node:
        """Return the hours of a trailing UTC offset such as "+05:30" or "-08", or else 0."""
        zone = self.program.compute(
            "CASE WHEN _x LIKE '%:%+__:__' OR _x LIKE '%:%-__:__' "
            "THEN REPLACE(SUBSTRING(_x, LENGTH(_x) - 5), ':', '.') "
            "WHEN _x LIKE '%:%+__' OR _x LIKE '%:%-__' THEN SUBSTRING(_x, LENGTH(_x) - 2) END",
            x=text,
        )
        template = "COALESCE(_z + (_z - SIGN(_z) * FLOOR(ABS(_z))) * _scale, 0)"
        return self.program.compute(template, z=self._to_number(zone), scale=2 / 3)

    def _to_number(self, text: Node) -> Node:
        return self.program.define(self.program.apply_template("to_number", text))

    def _add_failure(self, text: Node, value: Node) -> None:
        tokens = sorted(token for token in NUMERIC_MISSING_TOKENS if re.search(r"\d", token))
        tests = {"a": self.program.apply_template("has_digit", text), "b": build_in(text, tokens)}
        self.failures.append(self.program.compute("_x IS NULL AND _a AND NOT _b", x=value, **tests))


def get_lowercase_forms(text: str) -> list[str]:
    """Return the results of LOWER, which changes only ASCII letters in SQLite."""
    return list(dict.fromkeys([text.lower(), text.translate(_ASCII_LOWERCASE)]))


def _add_variants(text: str) -> list[str]:
    """Return ``text``, and the text that engines give the same value in a typed column."""
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        return [text, f"{text} 00:00:00"]
    with suppress(ValueError):
        if re.fullmatch(r"[-\d.e]+", text):
            return list(dict.fromkeys([text, f"{float(text):.15g}", repr(float(text))]))
    return [text]
