"""Removal of individual values from the state of a built-in view, before it enters a model."""

import numpy as np

from covey._utils.disclosure import (
    MIN_GROUP_SIZE,
    create_private_rng,
    microaggregate_values,
    round_geometrically,
    split_at_medians,
)
from covey.plugins import Arrays, Features
from covey.views.encoding import get_knot_columns
from covey.views.thesis import scale_and_impute


def anonymize_view_state(name: str, state: Arrays, features: Features) -> Arrays:
    """Return a similar ``state`` without order statistics or rows of the fitted ``features``.

    The state of a third-party view is returned unchanged.
    """
    if name == "thesis":
        return _anonymize_thesis_state(state, features)
    if not {"number_columns", "category_shares", "weights"} <= set(state):
        return state
    result = dict(state)
    if name == "min_max":
        result["weights"] = round_geometrically(state["weights"])
    if "log_unit" in state:
        result["log_unit"] = round_geometrically(state["log_unit"], 4)
        steps = np.where(result["log_unit"] > 0, result["log_unit"] / 4, 1)
        result["log_origin"] = np.round(state["log_origin"] / steps) * steps
    if "knots" in state:
        knots, columns = [], state["number_columns"][get_knot_columns(state)]
        for column, exact_knots in zip(columns, state["knots"], strict=True):
            values = np.sort(features.values[:, column])
            values = values[~np.isnan(values)]
            starts, ends = (np.searchsorted(values, exact_knots, s) for s in ("left", "right"))
            means = microaggregate_values(values)[starts.clip(max=len(values) - 1)]
            knots.append(np.sort(np.where(ends - starts >= MIN_GROUP_SIZE, exact_knots, means)))
        result["knots"] = np.array(knots)
    return result


def _anonymize_thesis_state(state: Arrays, features: Features) -> Arrays:
    span = round_geometrically(state["span"])
    low = (np.floor(8 * state["low"] / span) - 0.5) * span / 8
    points = (scale_and_impute(state, features) * state["span"] + state["low"] - low) / span
    points = points[:: -(-len(points) // len(state["donors"]))]
    # Private weights prevent differencing between a donor and a prototype of overlapping rows.
    rng = create_private_rng(points)
    donors = [
        np.average(group, axis=0, weights=rng.uniform(0.5, 1.5, len(group)))
        for group in split_at_medians(points)
    ]
    scaling = {"columns": state["columns"], "low": low, "span": span}
    return scaling | {"donors": np.array(donors), "neighbour_count": np.array([1])}
