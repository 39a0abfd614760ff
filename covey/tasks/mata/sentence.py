"""Rendering of a frame as an English sentence, in the template of the task-discovery thesis."""

from covey.tasks.mata.operations import AGGREGATIONS, COMPARISON_OPERATORS, ROW_OPERATORS
from covey.tasks.mata.spec import Condition, Constant, Duration, FilterNode, FrameSpec, TimeWindow

_PERIOD_NAMES = ("year", "season", "quarter", "month", "week", "day", "hour", "period")


def format_task_sentence(frame: FrameSpec) -> str:
    """Describe the target, entity, time window and filter of ``frame`` in one sentence."""
    sentence = f"The task is to build a {frame.ml_type} model to predict "
    if frame.time and frame.history:
        return sentence + _format_history_task(frame, frame.time) + _format_tables(frame) + "."
    sentence += _format_target(frame)
    if frame.entity_columns or not frame.time:
        sentence += f" for each {' and '.join(map(str, frame.entity_columns)) or 'row'}"
    if frame.time:
        sentence += f" over {_format_horizon(frame.time)}, from the previous "
        sentence += _format_duration(frame.time.lag, frame.time)
    if frame.filter:
        sentence += f", among rows where {_format_filter(frame.filter)}"
    return sentence + _format_tables(frame) + "."


def _format_history_task(frame: FrameSpec, time: TimeWindow) -> str:
    entity, horizon = " and ".join(map(str, frame.entity_columns)), _format_horizon(time)
    condition = f" where {_format_filter(frame.filter)}" if frame.filter else ""
    if frame.aggregation == "any" and not frame.target_columns and entity:
        outcome = f"has an event{condition}" if condition else "comes back (or churns)"
        return f"whether each {entity} {outcome} in {horizon}, from its history"
    target = _format_target(frame)
    if not frame.target_columns:
        target = "the number of events" if frame.aggregation == "count" else "any event"
    elif condition:
        target += " of events"
    scope = f" for each {entity}" if entity else ""
    return f"{target}{condition}{scope} over {horizon}, from its history"


def _format_tables(frame: FrameSpec) -> str:
    names = " and ".join(dict.fromkeys(join.table for join in frame.joins))
    return "" if frame.table is None else f" (table {frame.table}{names and f', with {names}'})"


def _format_target(frame: FrameSpec) -> str:
    text, is_predicate = str(frame.target), False
    if operation := frame.row_operation:
        phrase = ROW_OPERATORS[operation.operator].phrase
        text = f"{_format_operand(operation.left)} {phrase} {_format_operand(operation.right)}"
        is_predicate = operation.operator in COMPARISON_OPERATORS
    if not frame.is_aggregated:
        return f"whether {text}" if is_predicate else text

    aggregation = AGGREGATIONS[frame.aggregation]
    if aggregation.input_kind == "yes/no values":
        return "whether " + aggregation.template.format(text if is_predicate else f"{text} holds")
    if frame.aggregation == "count":
        text = f"rows with a value for {text}" if frame.target_columns else "rows"
    elif is_predicate and frame.aggregation in ("sum", "mean"):
        return f"the {'number' if frame.aggregation == 'sum' else 'share'} of rows where {text}"
    elif operation:
        text = f"value of {'whether ' if is_predicate else ''}{text}"
    elif frame.aggregation == "sum" and text.lower().startswith("total"):
        return f"the sum of {text}"
    return aggregation.template.format(text)


def _format_operand(operand: object) -> str:
    return _format_literal(operand.value) if isinstance(operand, Constant) else str(operand)


def _format_literal(value: object) -> str:
    return f'"{value}"' if isinstance(value, str) else str(value)


def _format_filter(node: FilterNode, is_nested: bool = False) -> str:
    if isinstance(node, Condition):
        return f"{node.column} {ROW_OPERATORS[node.operator].phrase} {_format_literal(node.value)}"
    if node.operator == "not":
        return f"not ({_format_filter(node.operands[0])})"
    text = f" {node.operator} ".join(_format_filter(item, is_nested=True) for item in node.operands)
    return f"({text})" if is_nested else text


def _format_duration(duration: Duration, time: TimeWindow) -> str:
    if duration.count == 1:
        return duration.unit or str(time.column)
    if duration.unit is None and str(time.column).lower() in _PERIOD_NAMES:
        return f"{duration} {str(time.column).lower()}s"
    return str(duration) if duration.unit else f"{duration} units of {time.column}"


def _format_horizon(time: TimeWindow) -> str:
    window = _format_duration(time.window, time)
    if not time.lead.count:
        return f"the next {window}"
    lead = f"{'1 ' if time.lead.count == 1 else ''}{_format_duration(time.lead, time)}"
    return f"the {window} starting {lead} ahead"
