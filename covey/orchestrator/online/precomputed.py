"""Validation of a precomputed distance matrix, and selection of the columns that a model reads."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from covey.errors import InputError
from covey.geometry.arrays import FloatArray
from covey.orchestrator.online.parsing import ParsedTable, parse_features
from covey.tables.names import find_column_indices


def parse_distance_matrix(
    frame: pd.DataFrame, ignore: Sequence[Hashable], describe: Sequence[Hashable], n_jobs: int
) -> tuple[ParsedTable, FloatArray]:
    """Return the table of the distances to some landmark rows, and the complete matrix.

    Not counting ``ignore`` and ``describe``, column ``i`` holds the distances to row ``i``.
    """
    from covey.views.distance import MAX_LANDMARKS

    other_columns = find_column_indices([*ignore, *describe], frame.columns.tolist())
    columns = np.setdiff1d(np.arange(frame.shape[1]), other_columns)
    if len(columns) != len(frame):
        raise InputError(
            f"metric is 'precomputed', but the table has {len(frame):,} rows and {len(columns):,} "
            "columns: give a square matrix of distances, and name any other column in ignore."
        )
    message = "metric is 'precomputed', but the matrix {}: give a matrix of distances."
    try:
        distances = frame.iloc[:, columns].to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(message.format("has values that are not numbers")) from error
    if not ((distances >= 0) & (distances < 1e100)).all():
        raise InputError(message.format("has missing, negative or infinite values"))
    tolerance = 1e-3 * distances.max(initial=0)
    if (distances.diagonal() > tolerance).any():
        raise InputError(message.format("has a diagonal that is not zero"))
    if (np.abs(distances - distances.T) > tolerance).any():
        raise InputError(message.format("is not symmetric"))
    # Sorting by total distance spreads the landmarks, and does not depend on the row order.
    order = np.argsort(distances.sum(axis=0), kind="stable")
    landmarks = order[:: -(-len(order) // MAX_LANDMARKS) or 1]
    roles = dict.fromkeys(frame.columns[columns[landmarks]], "number")
    unused = frame.columns[np.delete(columns, landmarks)]
    table = parse_features(frame, roles, [*ignore, *unused], describe, n_jobs, {})
    return table._replace(is_distance_matrix=True), distances
