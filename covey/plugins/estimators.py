"""The adapter from scikit-learn clusterers to ``Algorithm.fit``."""

from collections.abc import Callable
from typing import Any, Literal

from numpy.typing import ArrayLike

from covey.geometry import Workspace
from covey.plugins.spaces import Params

AlgorithmInput = Literal["points", "columns", "metric", "distances"]


def fit_estimator(
    estimator: Callable[..., Any],
    fixed: Params,
    takes: AlgorithmInput,
    workspace: Workspace,
    params: Params,
    seed: int,
) -> ArrayLike:
    """Construct ``estimator``, and return its ``fit_predict`` of the input that it ``takes``."""
    if takes == "metric":
        fixed, data = fixed | {"metric": workspace.metric}, workspace.metric_input
    elif takes == "distances":
        data = workspace.distances
    else:
        data = workspace.features.values if takes == "columns" else workspace.X
    model = estimator(**fixed | params)
    if getattr(model, "random_state", 0) is None:
        model.random_state = seed
    # Some estimators centre their input in place, and the arrays are shared between components.
    return model.fit_predict(data.copy())
