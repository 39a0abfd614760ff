"""The JSON format of frames, from the task-discovery thesis. covey's extensions are optional."""

from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, cast

from covey.errors import InputError
from covey.tasks.mata import spec
from covey.tasks.mata.operations import COMPUTED_TARGET, IDENTITY, ROOT_ENTITY, ColumnName, Scalar
from covey.tasks.mata.spec import Condition, Constant, FilterNode, LogicalFilter, raise_invalid

FORMAT_VERSION = 2
_FRAME_KEYS = (
    *("entity", "target", "filter_by", "filter_operation", "column_aggregate_by"),
    *("column_aggregate_operation", "row_aggregate_by", "row_operation", "ml_type"),
    *("filter", "time", "exclude", "split_by", "table", "joins", "version"),
)
_OPERATOR_ALIASES = {"\u2264": "<=", "\u2265": ">=", "\u00d7": "*", "\u00f7": "/", "==": "="}
_JOIN_COLUMN_KEYS = ("key", "on", "time", "cutoff")
_MAX_FILTER_DEPTH = 32


def parse_frame_fields(document: object) -> dict[str, Any]:
    """Convert the JSON object ``document`` to keyword arguments of ``FrameSpec``."""
    if not isinstance(document, Mapping):
        raise InputError(f"The frame has type {type(document).__name__}: give one JSON object.")
    fields = {key: value for key, value in document.items() if value not in (None, "", [], {})}
    if (version := fields.get("version", 1)) not in range(1, FORMAT_VERSION + 1):
        raise_invalid(
            "version", f"is {version!r}, and the latest is {FORMAT_VERSION}: upgrade covey"
        )
    _check_keys(document, _FRAME_KEYS, "")
    for key in ("target", "ml_type"):
        if key not in fields:
            raise_invalid(key, "is missing: every frame needs a target and an ml_type")
    return {
        "entity": _parse_entity(fields),
        "ml_type": _normalize_keyword(fields["ml_type"]),
        "filter": _parse_filter(fields),
        "aggregation": _normalize_keyword(fields.get("column_aggregate_operation")) or IDENTITY,
        "time": _parse_time_window(fields["time"]) if "time" in fields else None,
        "exclude": _parse_column_names("exclude", fields.get("exclude", [])),
        "split": _parse_split(fields["split_by"]) if "split_by" in fields else None,
        "table": str(fields["table"]) if "table" in fields else None,
        "joins": tuple(map(_parse_join, _to_list(fields.get("joins", [])))),
        **_parse_target(fields),
    }


def serialize_frame(frame: spec.FrameSpec) -> dict[str, Any]:
    """Convert ``frame`` to a JSON object that omits the unused optional keys."""
    entity: object = frame.entity
    if isinstance(entity, tuple) or _is_root_entity(entity):
        # The list distinguishes a column named "root" from the root entity.
        entity = list(frame.entity_columns) or None
    document: dict[str, Any] = {"entity": entity, "target": frame.target}
    if frame.filter:
        document |= _serialize_filter(frame.filter)
    if frame.is_aggregated:
        document |= {"column_aggregate_by": entity, "column_aggregate_operation": frame.aggregation}
    if operation := frame.row_operation:
        document["row_aggregate_by"] = [*map(_serialize_operand, (operation.left, operation.right))]
        document["row_operation"] = operation.operator
    document["ml_type"] = frame.ml_type
    if time := frame.time:
        document["time"] = {"column": time.column}
        for key, duration in (("window", time.window), ("lead", time.lead), ("lag", time.lag)):
            document["time"][key] = _serialize_duration(duration)
        if history := time.history:
            del document["time"]["lag"]
            lags = [*map(_serialize_duration, history.lags)]
            document["time"]["history"] = {"lags": lags, **_serialize_shares(history.shares)}
            if history.attributes:
                document["time"]["history"]["attributes"] = list(history.attributes)
    if frame.exclude:
        document["exclude"] = list(frame.exclude)
    if frame.split:
        document["split_by"] = {frame.split.kind: frame.split.column}
    if frame.table is not None:
        document |= {"table": frame.table, "joins": [*map(_serialize_join, frame.joins)]}
    if frame.history or frame.table is not None:  # Any other frame is valid in version 1.
        document["version"] = FORMAT_VERSION
    return document


def _serialize_duration(duration: spec.Duration) -> object:
    return str(duration) if duration.unit else duration.count


def _to_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _check_keys(fields: Mapping[Any, Any], valid_keys: tuple[str, ...], prefix: str) -> None:
    for key in fields:
        if key not in valid_keys:
            matches = get_close_matches(str(key), valid_keys, n=1)
            remedy = f"write '{matches[0]}'" if matches else "remove it"
            raise_invalid(f"{prefix}{key}", f"is not a field of a frame: {remedy}")


def _normalize_keyword(value: object) -> Any:
    """Accept the notation of the task-discovery thesis: uppercase, Unicode operators and NONE."""
    if not isinstance(value, str):
        return value
    keyword = value.strip().lower()
    return None if keyword == "none" else _OPERATOR_ALIASES.get(keyword, keyword)


def _parse_column_name(field: str, value: object) -> ColumnName:
    if not isinstance(value, str | int):
        raise_invalid(field, f"contains {value!r}: give a column name")
    return value


def _parse_column_names(field: str, value: object) -> tuple[ColumnName, ...]:
    return tuple(_parse_column_name(field, name) for name in _to_list(value))


def _is_root_entity(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.lower() in (ROOT_ENTITY, "none"))


def _parse_entity(fields: Mapping[str, Any]) -> ColumnName | tuple[ColumnName, ...] | None:
    entity, group_by = (
        () if _is_root_entity(fields.get(key)) else _parse_column_names(key, fields[key])
        for key in ("entity", "column_aggregate_by")
    )
    if entity and group_by and set(entity) != set(group_by):
        raise_invalid("column_aggregate_by", f"is {list(group_by)}: give the entity {list(entity)}")
    columns = entity or group_by
    return columns[0] if len(columns) == 1 else columns or None


def _parse_target(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return the ``target`` argument and, if the target is computed, ``row_operation``."""
    target = _parse_column_name("target", fields["target"])
    operands = fields.get("row_aggregate_by")
    if (operator := _normalize_keyword(fields.get("row_operation"))) is not None:
        if not isinstance(operands, list) or len(operands) != 2:
            raise_invalid("row_aggregate_by", f"is {operands!r}: list two operands")
        left, right = map(_parse_operand, operands)
        return {"target": target, "row_operation": spec.RowOperation(left, operator, right)}
    if _normalize_keyword(operands) is not None:
        columns = _parse_column_names("row_aggregate_by", operands)
        if len(columns) > 1 or target not in (COMPUTED_TARGET, columns[0]):
            raise_invalid("row_operation", f"is missing: give an operator for {operands!r}")
        target = columns[0]
    return {"target": target}


def _parse_operand(operand: object) -> ColumnName | Constant:
    match operand:
        case int() | float():
            return Constant(operand)
        case {"value": value} if isinstance(value, Scalar):
            return Constant(value)
        case {"column": column}:
            return _parse_column_name("row_aggregate_by", column)
    return _parse_column_name("row_aggregate_by", operand)


def _serialize_operand(operand: ColumnName | Constant) -> object:
    if isinstance(operand, Constant):
        return {"value": operand.value} if isinstance(operand.value, str) else operand.value
    return operand if isinstance(operand, str) else {"column": operand}


def _parse_filter(fields: Mapping[str, Any]) -> FilterNode | None:
    """Return the conjunction of the flat ``filter_by`` conditions and the nested ``filter``."""
    values, operators = (
        cast(Any, {} if _normalize_keyword(fields.get(key)) is None else fields[key])
        for key in ("filter_by", "filter_operation")
    )
    for key, entries in (("filter_by", values), ("filter_operation", operators)):
        if not isinstance(entries, Mapping):
            raise_invalid(key, f"is {entries!r}: give an object with one entry for each column")
    for column in values.keys() ^ operators.keys():
        incomplete_key = "filter_operation" if column in values else "filter_by"
        raise_invalid(incomplete_key, f"has no entry for {column!r}: add one")
    nodes: list[FilterNode] = [
        Condition(name, _normalize_keyword(operators[name]), values[name]) for name in values
    ]
    if "filter" in fields:
        nodes.append(_parse_filter_node(fields["filter"], 0))
    return LogicalFilter("and", tuple(nodes)) if len(nodes) > 1 else next(iter(nodes), None)


def _parse_filter_node(node: Any, depth: int) -> FilterNode:
    if depth == _MAX_FILTER_DEPTH:
        raise_invalid("filter", f"is nested more than {_MAX_FILTER_DEPTH} deep: flatten it")
    match node:
        case [name, operator, value]:
            column = _parse_column_name("filter", name)
            return Condition(column, _normalize_keyword(operator), value)
        case {"not": operand, **other_keys} if not other_keys:
            return LogicalFilter("not", (_parse_filter_node(operand, depth + 1),))
        case dict() if len(node) == 1 and isinstance(operands := next(iter(node.values())), list):
            children = tuple(_parse_filter_node(operand, depth + 1) for operand in operands)
            return LogicalFilter(next(iter(node)), children)
    raise_invalid("filter", f"has {node!r:.60}: use [column, operation, value], and, or, not")


def _serialize_filter(node: FilterNode) -> dict[str, Any]:
    """Use the flat keys for a conjunction over distinct columns, and ``filter`` otherwise."""
    conditions = tuple(node.iter_conditions())
    columns = {condition.column for condition in conditions if isinstance(condition.column, str)}
    is_conjunction = node == LogicalFilter("and", conditions) and len(columns) > 1
    if not (isinstance(node, Condition) or is_conjunction) or len(columns) < len(conditions):
        return {"filter": _serialize_filter_node(node)}
    return {
        "filter_by": {condition.column: condition.value for condition in conditions},
        "filter_operation": {condition.column: condition.operator for condition in conditions},
    }


def _serialize_filter_node(node: FilterNode) -> object:
    if isinstance(node, Condition):
        return [node.column, node.operator, node.value]
    operands = [_serialize_filter_node(operand) for operand in node.operands]
    return {node.operator: operands[0] if node.operator == "not" else operands}


def _parse_time_window(fields: object) -> spec.TimeWindow:
    if not isinstance(fields, Mapping) or not {"column", "window"} <= fields.keys():
        raise_invalid("time", f'is {fields!r}: write {{"column": COLUMN, "window": "7 days"}}')
    _check_keys(fields, ("column", "window", "lead", "lag", "history"), "time.")
    keys = [key for key in ("window", "lead", "lag") if key in fields]
    durations = {key: spec.Duration.from_json_value(f"time.{key}", fields[key]) for key in keys}
    window = durations["window"]
    lead = durations.get("lead", replace(window, count=0))
    lag = durations.get("lag", replace(window, count=spec.DEFAULT_LAG_WINDOWS * window.count))
    history = None
    if fields.get("history") is not None:
        if "lag" in fields:
            raise_invalid("time.lag", "does not apply to a history: list it in history.lags")
        history = _parse_history(fields["history"], window)
    column = _parse_column_name("time.column", fields["column"])
    return spec.TimeWindow(column, window, lead, lag, history)


def _parse_history(fields: object, window: spec.Duration) -> spec.History:
    if not isinstance(fields, Mapping):
        raise_invalid("time.history", f'is {fields!r}: write {{}} or {{"lags": ["7 days"]}}')
    _check_keys(fields, ("lags", "shares", "attributes"), "time.history.")
    lags = spec.get_default_lags(window)
    if "lags" in fields:
        values = _to_list(fields["lags"])
        lags = tuple(spec.Duration.from_json_value("time.history.lags", lag) for lag in values)
    shares = _parse_shares("time.history.shares", fields.get("shares", []))
    attributes = _parse_column_names("time.history.attributes", fields.get("attributes", []))
    return spec.History(lags, shares, attributes)


def _parse_shares(field: str, entries: object) -> spec.ShareLevels:
    def parse_entry(entry: object) -> tuple[ColumnName, tuple[Scalar, ...]]:
        match entry:
            case [name, list(levels)] if all(isinstance(level, Scalar) for level in levels):
                return _parse_column_name(field, name), tuple(dict.fromkeys(levels))
        raise_invalid(field, f"has {entry!r:.60}: list pairs such as [COLUMN, [VALUE, VALUE]]")

    return tuple(map(parse_entry, _to_list(entries)))


def _serialize_shares(shares: spec.ShareLevels) -> dict[str, Any]:
    return {"shares": [[name, list(levels)] for name, levels in shares]} if shares else {}


def _parse_join(fields: object) -> spec.Join:
    if not isinstance(fields, Mapping) or not {"kind", "table", "key", "on"} <= fields.keys():
        raise_invalid("joins", f"has {fields!r:.60}: give objects with kind, table, key and on")
    _check_keys(fields, ("kind", "table", "columns", "shares", *_JOIN_COLUMN_KEYS), "joins.")
    keys = [key for key in _JOIN_COLUMN_KEYS if key in fields]
    return spec.Join(
        kind=fields["kind"],
        table=str(fields["table"]),
        columns=_parse_column_names("joins.columns", fields.get("columns", [])),
        shares=_parse_shares("joins.shares", fields.get("shares", [])),
        **{key: _parse_column_name(f"joins.{key}", fields[key]) for key in keys},
    )


def _serialize_join(join: spec.Join) -> dict[str, Any]:
    names = {key: name for key in _JOIN_COLUMN_KEYS if (name := getattr(join, key)) is not None}
    features = {"columns": list(join.columns), **_serialize_shares(join.shares)}
    return {"kind": join.kind, "table": join.table, **names, **features}


def _parse_split(fields: object) -> spec.Split:
    if not isinstance(fields, Mapping) or len(fields) != 1:
        raise_invalid("split_by", f'is {fields!r}: write {{"time": NAME}} or {{"entity": NAME}}')
    [(kind, column)] = fields.items()
    return spec.Split(kind, _parse_column_name("split_by", column))
