"""Tuning objectives: an index, a weighted sum of indices, the predicted ARI, or the ranker."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from numbers import Real

import numpy as np

from covey.errors import InputError
from covey.geometry.lloyd import fit_kmeans
from covey.orchestrator.online.tuning.regressor import ARIRegressor, get_regressor_artifact_name
from covey.plugins import Context, Partition, Workspace
from covey.plugins.boundary import compute_index

Objective = Callable[[Partition, str], float]
ObjectiveSpec = str | Mapping[str, float]

_REFERENCE_CLUSTER_COUNTS = (2, 3, 4, 6, 9, 14)


def make_objective(spec: ObjectiveSpec, workspace: Workspace, context: Context) -> Objective:
    """Create the function that a search maximizes.

    Parameters
    ----------
    spec : str or mapping of str to float
        "regressor", "ranker", the name of a validity index, or weights by index name.
    workspace : Workspace
        The points, from which "ranker" computes its k-means reference partitions.
    context : Context
        The components and the knowledge base.

    Returns
    -------
    callable
        ``objective(partition, algorithm_name)`` returns a score, or NaN where it is undefined.
    """
    if spec == "regressor":
        return _make_regressor_objective(context)
    if spec == "ranker":
        counts = [k for k in _REFERENCE_CLUSTER_COUNTS if k < workspace.n_rows]
        fits = (fit_kmeans(workspace.X, k, context.seed) for k in counts)
        return make_ranker_objective([Partition(workspace, fit.labels) for fit in fits], context)
    if isinstance(spec, str) and spec in context.components.cvis:
        return _make_weighted_objective({spec: 1.0}, context)
    if isinstance(spec, Mapping):
        return _make_weighted_objective(spec, context)
    names = ", ".join(["regressor", "ranker", *context.components.cvis])
    raise InputError(f"There is no objective {spec!r}; give weights of indices, or one of {names}.")


def make_ranker_objective(references: Sequence[Partition], context: Context) -> Objective:
    """Score each partition beside the same ``references``, as the ranker's scores are relative."""
    return lambda partition, _: float(context.rank([*references, partition])[-1])


def _make_weighted_objective(weights: Mapping[str, float], context: Context) -> Objective:
    """Sum the weighted indices without rescaling, negating those for which lower is better."""
    is_finite = all(isinstance(value, Real) and math.isfinite(value) for value in weights.values())
    if not is_finite or not any(weights.values()):
        raise InputError(f"objective is {dict(weights)}; give finite weights, not all zero.")
    cvis = [(context.components.cvis[name], weight) for name, weight in weights.items()]
    terms = [(cvi, weight if cvi.greater_is_better else -weight) for cvi, weight in cvis if weight]
    return lambda partition, _: sum(weight * compute_index(cvi, partition) for cvi, weight in terms)


def _make_regressor_objective(context: Context) -> Objective:
    """Predict the ARI with the algorithm's regressor, or with the general one if it has none."""

    @cache
    def load_regressor(algorithm: str) -> ARIRegressor:
        for name in (algorithm, ""):
            if artifact := context.stored(get_regressor_artifact_name(name)):
                return ARIRegressor(artifact)
        raise InputError(
            "The knowledge base has no ARI regressor; run 'covey learn', or set another objective."
        )

    def predict_ari(partition: Partition, algorithm: str) -> float:
        regressor, cvis = load_regressor(algorithm), context.components.cvis
        values = [compute_index(cvis[name], partition) for name in regressor.index_names]
        return float(regressor.predict(np.array([values]))[0])

    return predict_ari
