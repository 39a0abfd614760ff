"""The option ``by``: aggregation of a log before a fit, and the advice to use it."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from covey._utils.validation import as_list
from covey.errors import CoveyWarning, InputError
from covey.orchestrator.online.fit_result import FitResult
from covey.tables.aggregation.aggregator import EntityTable
from covey.tables.aggregation.inference import find_log_key, fit_aggregation
from covey.tables.aggregation.rule import AggregationRule
from covey.tables.names import find_column_indices


def aggregate_for_fit(
    log: pd.DataFrame,
    by: Hashable,
    roles: Mapping[Any, str] | None,
    ignore: Any,
    describe: Any,
    read_chunks: Callable[[], Iterable[pd.DataFrame]] | None = None,
) -> tuple[AggregationRule, EntityTable, dict[str, Any]]:
    """Aggregate ``log``, and translate the column options to the aggregated table.

    An option may name a column of either table. A column of ``log`` stands for all its statistics.
    ``read_chunks`` is as for ``fit_aggregation``.

    Returns
    -------
    rule : AggregationRule
    table : EntityTable
    options : dict
        The new "roles", "ignore" and "describe".
    """
    if len(as_list(by)) != 1:
        raise InputError(f"by is {by!r}: name one column, such as the customer's identifier.")

    def resolve_name(name: Hashable) -> Hashable:
        try:
            return log.columns[find_column_indices([name], log.columns.tolist())[0]]
        except InputError:
            return name  # The fit reports it, unless it names a statistic.

    roles = {resolve_name(name): role for name, role in (roles or {}).items()}
    ignore, describe = ([*map(resolve_name, as_list(names))] for names in (ignore, describe))
    rule, table = fit_aggregation(log, as_list(by)[0], roles, ignore, read_chunks)
    outputs = list(rule.get_output_names().values())

    def translate_names(names: Iterable[Hashable]) -> list[Hashable]:
        kept = [name for name in names if name in table.frame or name not in log]
        return kept + [output for source, output in outputs if source in names]

    varying = [name for _, name in outputs if table.frame[name].min() < table.frame[name].max()]
    roles = {name: roles[name] for name in roles if name in table.frame or name not in log}
    options = {
        "roles": {rule.key: "identifier", **dict.fromkeys(varying, "number"), **roles},
        "ignore": translate_names(ignore),
        "describe": translate_names(describe),
    }
    return rule, table, options


def attach_log_details(
    result: FitResult, frame: pd.DataFrame, rule: AggregationRule | None, table: EntityTable | None
) -> FitResult:
    """Add ``rule`` and ``table`` to the ``result`` for ``frame``, or else a likely log key."""
    if rule is None:
        return replace(result, log_key=find_log_key(frame, result.model.schema))
    others = tuple(attach_log_details(other, frame, rule, table) for other in result.other_results)
    reasons = {name: "computed from the log" for _, name in rule.get_output_names().values()}
    reasons[str(rule.key)] = "the log was aggregated by it"
    columns = tuple(
        column
        if column.role == "ignored"
        else replace(column, reason=reasons.get(str(column.name), column.reason))
        for column in result.model.schema
    )
    schema = replace(result.model.schema, columns=columns)
    model = replace(result.model, schema=schema, aggregation=rule)
    return replace(result, model=model, entities=table, other_results=others)


def warn_unaggregated_log(result: FitResult) -> None:
    """Issue a ``CoveyWarning`` if the rows of ``result`` look like the events of a log."""
    if (key := result.log_key) is not None:
        message = f"The table looks like a log: pass by={key!r} to cluster its values of {key!r}, "
        warnings.warn(
            f"{message}or ignore={key!r} to cluster its rows.", CoveyWarning, stacklevel=3
        )
