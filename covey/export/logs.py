"""The SQL counterpart of ``tables.aggregation``: one row for each entity of a log."""

from collections.abc import Hashable, Iterable

from sqlglot import exp

from covey.export.dialects import Dialect
from covey.export.expressions import Node, build_case, build_in, build_sql, build_sum
from covey.export.parsing import ColumnReader
from covey.export.program import Program, select_from
from covey.tables.aggregation.rule import AggregationRule, get_share_levels
from covey.tables.aggregation.statistics import FREQUENCY, RECENCY, TENURE
from covey.tables.columns.raw_column import MISSING_TOKENS

# The output column that counts an entity's values in a format that SQL does not read.
FAILURE_COLUMN = "unreadable values"
_LATEST_VALUE = (
    "FIRST_VALUE(_x) OVER (PARTITION BY _key ORDER BY CASE WHEN _x <> '' THEN 0 ELSE 1 END, "
    "COALESCE(_time, -1e300) DESC)"
)
_PERCENT_RANK = "PERCENT_RANK() OVER (PARTITION BY CASE WHEN _x IS NULL THEN 0 END ORDER BY _x)"


def build_entity_query(
    rule: AggregationRule, attributes: Iterable[Hashable], dialect: Dialect, log: Node
) -> Node:
    """Return a SELECT of the key, the statistics and ``attributes`` of each entity of ``log``."""
    names = [rule.key, rule.order_key, *rule.schema.names, *rule.attributes, log.name]
    program = Program(dialect, names, "covey_log")
    reader, key = ColumnReader(program, rule.schema.missing_tokens), program.get_column(rule.key)
    values = {column.name: reader.read_column(column) for column in rule.schema}
    time = values.pop(rule.time) if rule.time is not None else program.compute("0e0")
    if rule.factors:
        quantity, price = (values[name] for name in rule.factors)
        values[rule.product_name] = program.compute("_a * _b", a=quantity, b=price)
    aggregates = {FREQUENCY: build_sql("COUNT(*)")}
    if rule.order_key is not None:
        template = "COUNT(DISTINCT _x) + MAX(CASE WHEN _x IS NULL THEN 1 ELSE 0 END)"
        aggregates[FREQUENCY] = build_sql(template, x=program.get_column(rule.order_key))
    for name, value in values.items():
        aggregates[f"{name} (total)"] = build_sql("COALESCE(SUM(_x), 0)", x=value)
        aggregates[f"{name} (mean)"] = build_sql("AVG(_x)", x=value)
    for column in rule.schema:
        for level in get_share_levels(column.levels):
            aggregates[f"{column.name}: {level} (share)"] = build_sql(
                "AVG(CASE WHEN _x = _code THEN 1e0 ELSE 0e0 END)",
                x=values[column.name],
                code=column.levels.index(level),
            )
    output_names = rule.get_output_names()
    outputs = {name: aggregates.get(statistic) for statistic, (_, name) in output_names.items()}
    for name in attributes:
        text = program.define(reader.read_text(name, "_x"))
        latest = program.compute(_LATEST_VALUE, x=text, key=key, time=time)
        outputs[str(name)] = build_sql("MAX(_x)", x=latest)
    failures = build_sum([build_case([(failure, 1)], 0) for failure in reader.failures])
    outputs[FAILURE_COLUMN] = build_sql("SUM(_x)", x=failures)

    columns = [key, build_sql("MIN(_x)", x=time), build_sql("MAX(_x)", x=time)]
    columns += [node for node in outputs.values() if node is not None]
    projections = [node.as_(f"c{index}") for index, node in enumerate(columns)]
    has_key = exp.not_(build_in(reader.read_text(rule.key), sorted(MISSING_TOKENS)))
    entities = program.build_chain(log, projections, False).where(has_key, copy=False)
    entities = entities.group_by(key.copy(), copy=False)

    results, indices = {str(rule.key): exp.column("c0")}, iter(range(3, len(columns)))
    results |= {x: node and exp.column(f"c{next(indices)}") for x, node in outputs.items()}
    if rule.time is not None:
        entities = _add_reference_time(entities, rule)
        for statistic, alias in ((RECENCY, "c2"), (TENURE, "c1")):
            template = f"CASE WHEN {alias} > reference THEN 0 ELSE reference - {alias} END"
            results[output_names[statistic][1]] = build_sql(template)
    return select_from(entities, [node.as_(name, quoted=True) for name, node in results.items()])


def _add_reference_time(entities: Node, rule: AggregationRule) -> Node:
    """Add the column "reference" to ``entities``, whose first and last times are c1 and c2."""
    steps = [
        {
            "first_rank": build_sql(_PERCENT_RANK, x=build_sql("-c1")),
            "last_rank": build_sql(_PERCENT_RANK, x=build_sql("c2")),
        },
        {
            "low": build_sql("MIN(CASE WHEN first_rank <= 0.98 THEN c1 END) OVER ()"),
            "high": build_sql("MAX(CASE WHEN last_rank <= 0.98 THEN c2 END) OVER ()"),
            "entity_count": build_sql("COUNT(*) OVER ()"),
        },
        {
            # An isolated time, such as a mistyped year, does not end the log.
            "log_end": build_sql(
                "MAX(CASE WHEN entity_count < 20 OR high <= low OR c2 <= 1.5 * high - 0.5 * low "
                "THEN c2 END) OVER ()"
            )
        },
        {
            "reference": build_sql(
                "CASE WHEN log_end BETWEEN _start AND _end THEN _end ELSE log_end END",
                start=rule.start_time,
                end=rule.end_time,
            )
        },
    ]
    for step in steps:
        entities = select_from(entities, [exp.Star(), *(x.as_(name) for name, x in step.items())])
    return entities
