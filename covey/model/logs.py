"""Aggregation of a new log by the rule of a model that was fitted with ``by``."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain

import pandas as pd

from covey.errors import CoveyWarning
from covey.model.fitted_model import FittedModel
from covey.tables import TableFile
from covey.tables.aggregation.aggregator import EntityTable, aggregate_log
from covey.tables.aggregation.rule import AggregationRule


def aggregate_for_prediction(model: FittedModel, frame: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that ``model`` labels: ``frame``, or its entities with the key as index."""
    if (rule := model.aggregation) is None or _is_aggregated(rule, frame):
        return frame
    return _aggregate_and_warn(rule, lambda: [frame]).frame.set_index(rule.key, drop=False)


def aggregate_file_chunks(
    model: FittedModel, read_chunks: Callable[[], Iterable[TableFile]]
) -> Callable[[], Iterable[TableFile]]:
    """Return a function that gives the chunks that ``model`` labels, aggregating a log once."""
    if (rule := model.aggregation) is None:
        return read_chunks
    first_chunk, notes = next(iter(read_chunks())), dict[str, None]()
    if _is_aggregated(rule, first_chunk.frame):
        return read_chunks

    def read_frames() -> Iterator[pd.DataFrame]:
        for chunk in read_chunks():
            notes.update(dict.fromkeys(chunk.notes))
            yield chunk.frame

    table = _aggregate_and_warn(rule, read_frames)
    source = replace(replace_rows(first_chunk, table), notes=tuple(chain(notes, table.notes)))
    return lambda: [source]


def replace_rows(source: TableFile, table: EntityTable) -> TableFile:
    """Return ``source`` with the rows of ``table``, so that they are written in its format."""
    return replace(source, frame=table.frame, header=tuple(map(str, table.frame.columns)))


def _is_aggregated(rule: AggregationRule, frame: pd.DataFrame) -> bool:
    names = [name for _, name in rule.get_output_names().values()]
    return len(names) > 1 and all(name in frame for name in names)


def _aggregate_and_warn(
    rule: AggregationRule, read_frames: Callable[[], Iterable[pd.DataFrame]]
) -> EntityTable:
    table = aggregate_log(rule, read_frames)
    for message in table.warnings:
        warnings.warn(message, CoveyWarning, stacklevel=5)
    return table
