"""Assembly of the query that labels the rows of a table."""

import numpy as np
from sqlglot import exp

from covey.errors import InputError
from covey.export.assignment import compile_assigner
from covey.export.dialects import get_dialect
from covey.export.encoders import compile_block
from covey.export.expressions import Node, build_case, build_sql, build_sum, generate_sql, to_node
from covey.export.logs import FAILURE_COLUMN, build_entity_query
from covey.export.parsing import ColumnReader
from covey.export.program import Program, prevent_inlining, select_from
from covey.export.rules import compile_rules
from covey.model import FittedModel
from covey.model.output import NAME_SUFFIX, choose_cluster_column_name
from covey.model.storage import get_stored_schema
from covey.tables import Schema


def build_query(model: FittedModel, dialect_name: str, table: str, use_rules: bool = False) -> str:
    """Return a SELECT of the rows of ``table`` with their cluster. See ``AutoCluster.to_sql``."""
    dialect, source, schema = (
        get_dialect(dialect_name),
        _parse_table(table),
        get_stored_schema(model),
    )
    program, comment = Program(dialect, [*schema.names, source.name]), ""
    reader = ColumnReader(program, schema.missing_tokens)
    if rule := model.aggregation:
        attributes = [item.name for item in schema.input_columns if item.name in rule.attributes]
        source = build_entity_query(rule, attributes, dialect, source)
        source = prevent_inlining(source, dialect)
        reader.failures.append(build_sql("_x > 0", x=program.get_column(FAILURE_COLUMN)))
    if not use_rules:
        label = build_sql("CAST(_x AS INT)", x=_compile_model(reader, schema, model))
    elif (rule_set := model.rule_set) is None:
        raise InputError(
            "The model holds no rules: add them with 'covey edit MODEL --data FILE -o MODEL', "
            "where FILE has rows of every cluster."
        )
    else:
        label, bound = (
            compile_rules(reader, schema, rule_set),
            "at least " * rule_set.is_lower_bound,
        )
        percent = f"{bound}{rule_set.agreement:.1%}"
        comment = f"\n/* The rules agree with the model on {percent} of the fitted rows. */"
    if reader.failures:
        count = build_sum([build_case([(failure, 1)], 0) for failure in reader.failures])
        label = build_sql("CASE WHEN _count = 0 THEN _label END", count=count, label=label)
    name = choose_cluster_column_name(schema.names, bool(model.cluster_names))
    query = program.build_select(source, label, name)
    if model.cluster_names:
        names = model.get_display_names().items()
        case = build_case((to_node(cluster_id), text) for cluster_id, text in names)
        case.set("this", program.get_column(name))
        projections = [exp.Star(), case.as_(name + NAME_SUFFIX, quoted=True)]
        query = select_from(prevent_inlining(query, dialect), projections)
    text = generate_sql(query, dialect.name)
    if len(text) > dialect.max_length:
        raise InputError(
            f"The query has {len(text):,} characters, and {dialect.name} allows "
            f"{dialect.max_length:,}: export the rules, or fit on fewer columns."
        )
    return text + comment


def _compile_model(reader: ColumnReader, schema: Schema, model: FittedModel) -> Node:
    blocks = [compile_block(reader, schema, block) for block in schema.blocks]
    values = list(map(reader.read_column, schema.plain_columns))
    values += [output for block in blocks for output in block.outputs]
    is_categorical = np.array([bool(column.levels) for column in schema.feature_columns])
    order = model.column_order
    return compile_assigner(
        reader.program, model.assigner, [values[i] for i in order], is_categorical[order]
    )


def _parse_table(table: object) -> Node:
    parts = table.split(".") if isinstance(table, str) else []
    if not 1 <= len(parts) <= 3 or not all(parts):
        raise InputError(f"table is {table!r}: give a name such as 'customers' or 'crm.customers'.")
    return exp.table_(*parts[::-1], quoted=True)
