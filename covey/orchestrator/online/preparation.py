"""Pipeline stage: all that the search needs from the raw table."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from covey.geometry.arrays import FloatArray, IntArray
from covey.model import FittedModel
from covey.orchestrator.online.context import RunContext
from covey.orchestrator.online.parsing import ParsedTable, parse_features
from covey.orchestrator.online.precomputed import parse_distance_matrix
from covey.orchestrator.online.weighting import apply_sample_weight, validate_sample_weight
from covey.plugins import Request


class PreparedTable(NamedTuple):
    """A parsed table, without its identifiers and free text.

    Attributes
    ----------
    table, search_table : ParsedTable
        All rows, and the rows to search, which differ if there are sample weights.
    distances : array or None
        The precomputed distance matrix.
    previous : (array, FittedModel) or None
        The labels that a previous model gives the rows, and that model.
    """

    table: ParsedTable
    search_table: ParsedTable
    distances: FloatArray | None
    previous: tuple[IntArray, FittedModel] | None


def prepare_table(
    frame: pd.DataFrame,
    request: Request,
    context: RunContext,
    *,
    roles: Mapping[Any, str] | None = None,
    ignore: Sequence[Hashable] = (),
    describe: Sequence[Hashable] = (),
    previous_model: FittedModel | None = None,
    sample_weight: Any = None,
) -> PreparedTable:
    """Parse and resample ``frame``, and label it with the model whose IDs are to be matched."""
    encoders, distances = context.components.encoders, None
    if request.metric == "precomputed":
        table, distances = parse_distance_matrix(frame, ignore, describe, request.n_jobs)
    else:
        table = parse_features(frame, roles, ignore, describe, request.n_jobs, encoders)
    weights = validate_sample_weight(sample_weight, len(frame))
    table, search_table = apply_sample_weight(table, weights, context.seed)
    previous = None
    if previous_model is not None:
        assigner, features = previous_model.assigner, previous_model.parse_features(frame)
        previous = assigner.assign_clusters(features, request.n_jobs).labels, previous_model
    return PreparedTable(table, search_table, distances, previous)
