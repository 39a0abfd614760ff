"""``covey.tune``: hyperparameter search for given algorithms."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

import pandas as pd

from covey._utils.validation import StrPath, as_list
from covey.api.options import ClusterOptions, parse_cluster_counts, validate_options
from covey.api.points import compute_view_points
from covey.errors import InputError
from covey.geometry.arrays import IntArray
from covey.knowledge.store import open_knowledge_base
from covey.model.encoding import encode_block
from covey.model.numbering import rank_clusters_by_size
from covey.model.prototypes import fit_prototypes
from covey.orchestrator.online.context import RunContext
from covey.orchestrator.online.encoding import fit_schema
from covey.orchestrator.online.extraction import THESIS_VIEW, compute_canonical_order
from covey.orchestrator.online.recommendation import recommend_algorithms
from covey.orchestrator.online.tuning import make_objective, tune_algorithms
from covey.orchestrator.online.tuning.warm_starts import select_warm_starts
from covey.plugins import Features, Monitor, Params, Partition, Space, Workspace
from covey.plugins.spaces import Dimension
from covey.tables import to_dataframe

_MAX_SAMPLE_ROWS = 3000


@dataclass(frozen=True, eq=False)
class TuningResult:
    """The result of ``covey.tune``.

    Attributes
    ----------
    algorithm, params
        The best configuration.
    score : float
        Its objective value. An index is negated if lower is better.
    n_clusters : int
    searched_rows : int
        The number of rows that the search used.
    labels : ndarray
        The cluster of every row, numbered by descending size.
    history : DataFrame
        The algorithm, params, n_clusters and score of each evaluated configuration.
    """

    algorithm: str
    params: Params
    score: float
    n_clusters: int
    searched_rows: int
    labels: IntArray = field(repr=False)
    history: pd.DataFrame = field(repr=False)


def tune(
    table: Any,
    algorithm: str | Sequence[str] | Mapping[str, Space] = "kmeans",
    *,
    space: Space | None = None,
    objective: str | Mapping[str, float] | Callable[[Partition], float] = "silhouette",
    optimizer: str = "tpe",
    budget: int = 50,
    warm_starts: int | Sequence[Params] | Mapping[str, Sequence[Params]] = 0,
    k: int | tuple[int, int] | range | None = None,
    view: str = THESIS_VIEW,
    time_limit: float | None = None,
    knowledge: StrPath | None = None,
    seed: int = 0,
) -> TuningResult:
    """Search the hyperparameters of one or more algorithms.

    A table of more than 3,000 rows is searched on a sample. As in ``AutoCluster``, each row is
    then assigned to the cluster of its nearest prototype.

    Parameters
    ----------
    table : table
        A DataFrame, an array, a Polars or Arrow table, or a path.
    algorithm : str, list of str or dict
        One name, several names, or search spaces by name.
    space : dict, optional
        The search space, if ``algorithm`` is a single name.
    objective : str, dict or callable
        An index name, weights by index name, "regressor", "ranker", or a function of a
        ``Partition`` to maximize.
    optimizer : str
        The name of a registered optimizer.
    budget : int
        The number of distinct configurations to evaluate, including the warm starts.
    warm_starts : int, list or dict
        The configurations to evaluate first, by algorithm name if there are several; or the
        number to take from the nearest tables of the knowledge base.
    view : str
        The name of the view that converts the table to points.
    k, time_limit, knowledge, seed
        See ``AutoCluster``.

    Returns
    -------
    TuningResult
    """
    validate_options(
        ClusterOptions(budget=budget, time_limit=time_limit, seed=seed, optimizer=optimizer)
    )
    cluster_counts, monitor = parse_cluster_counts(k), Monitor(time_limit)
    context = RunContext(knowledge=open_knowledge_base(knowledge), seed=seed)
    spaces, frame = _resolve_spaces(algorithm, space, context), to_dataframe(table)
    schema = fit_schema(frame, context.components.encoders)
    features = schema.extract_features(frame, None, encode_block)
    points = compute_view_points(features, view)
    rows, _ = compute_canonical_order(features, _MAX_SAMPLE_ROWS, seed)
    workspace = Workspace(points[rows], view=view, features=features.take_rows(rows))
    steps = tune_algorithms(
        workspace,
        spaces,
        (lambda partition, _: float(objective(partition)))
        if callable(objective)
        else make_objective(objective, workspace, context),
        context,
        optimizer=optimizer,
        budget=budget,
        warm_starts=_resolve_warm_starts(warm_starts, [*spaces], features, context, cluster_counts),
        k=cluster_counts,
        monitor=monitor,
    )
    best = max(steps, key=lambda step: step.score, default=None)
    if best is None or not math.isfinite(best.score):
        raise InputError(
            "The objective is undefined for every evaluated configuration; "
            "widen space or k, or increase budget."
        )
    history = pd.DataFrame(
        [(step.algorithm, step.params, step.partition.k, step.score) for step in steps],
        index=pd.RangeIndex(1, len(steps) + 1, name="step"),
        columns=["algorithm", "params", "n_clusters", "score"],
    ).replace({"score": {-math.inf: math.nan}})
    labels = fit_prototypes(best.partition).classify_points(points).labels
    labels = rank_clusters_by_size(labels, best.partition.k)[labels]
    return TuningResult(
        best.algorithm, best.params, best.score, int(labels.max()) + 1, len(rows), labels, history
    )


def _resolve_spaces(
    algorithm: str | Sequence[str] | Mapping[str, Space], space: Space | None, context: RunContext
) -> dict[str, Space]:
    names = as_list(algorithm)
    if not names or (space is not None and len(names) > 1):
        raise InputError(
            f"algorithm is {algorithm!r}; give one name with space, or spaces by algorithm name."
        )
    spaces = {name: context.components.algorithms[name].space for name in names}
    spaces |= algorithm if isinstance(algorithm, Mapping) else {}
    spaces |= {} if space is None else {names[0]: space}
    for name, dimension in (item for dimensions in spaces.values() for item in dimensions.items()):
        if not isinstance(dimension, Dimension):
            raise InputError(f"The space of {name!r} is {dimension!r}; use Int, Float or Choice.")
    return spaces


def _resolve_warm_starts(
    warm_starts: int | Sequence[Params] | Mapping[str, Sequence[Params]],
    algorithms: list[str],
    features: Features,
    context: RunContext,
    k: range | None,
) -> list[tuple[str, Params]]:
    if not warm_starts:
        return []
    if isinstance(warm_starts, int):
        recommendation = recommend_algorithms(features, context, algorithms=algorithms)
        by_algorithm = [
            select_warm_starts(name, recommendation, context, warm_starts, k)
            for name in recommendation.ranking
        ]
        return [item for row in zip_longest(*by_algorithm) for item in row if item][:warm_starts]
    by_name = warm_starts if isinstance(warm_starts, Mapping) else {algorithms[0]: warm_starts}
    if not set(by_name) <= set(algorithms):
        raise InputError(
            f"warm_starts is {warm_starts!r}; give a list, or lists by algorithm name."
        )
    return [(name, params) for name, items in by_name.items() for params in items]
