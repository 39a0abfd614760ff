"""Column weights for any view: a scale for each dimension of its output."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from covey.geometry import Partition, Workspace
from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.partition import compute_cluster_sums, renumber_labels
from covey.orchestrator.online.context import RunContext
from covey.plugins import Arrays, Candidate, Features, View
from covey.plugins.boundary import DIMENSION_SCALES, transform_view
from covey.plugins.catalogue import Catalogue

_PROBE_ROWS, _SILHOUETTE_ROWS, _SILHOUETTE_FACTOR = 300, 2000, 20.0


def apply_column_weights(context: RunContext, weights: FloatArray | None) -> RunContext:
    """Return ``context`` with views that multiply each feature column by its weight."""
    if weights is None:
        return context
    views, components = Catalogue[View]("view"), copy(context.components)
    for name, view in context.components.views.items():
        weighted = replace(view, fit=partial(_fit_weighted_view, view, weights))
        views.add_component(name, weighted, context.components.views.get_origin(name))
    # An instance attribute takes precedence over the registry's lazy catalogue.
    vars(components)["views"] = views
    return replace(context, components=components)


def _fit_weighted_view(view: View, weights: FloatArray, features: Features) -> Arrays | None:
    """Scale each dimension by the weights of the columns that it responds to.

    The response is measured by permuting the columns of each weight. The result is exact if every
    dimension depends on one column. A view that ignores the heaviest columns is declined.
    """
    if (state := view.fit(features)) is None:
        return None
    probe = features.take_rows(slice(None, None, -(-features.n_rows // _PROBE_ROWS)))
    points, levels = transform_view(view, state, probe), np.unique(weights)
    responses = []
    for level in levels:
        values = np.where(weights == level, np.roll(probe.values, 1, axis=0), probe.values)
        changes = transform_view(view, state, replace(probe, values=values)) - points
        responses.append(np.square(changes).sum(axis=0))
    totals = np.sum(responses, axis=0)
    if view.name != "standard" and not responses[-1].any():
        return None
    squares = np.divide(levels**2 @ responses, totals, out=np.ones(len(totals)), where=totals > 0)
    return {**state, DIMENSION_SCALES: np.sqrt(squares)}


def rank_by_column_weights(candidates: Sequence[Candidate], base: Candidate) -> list[Candidate]:
    """Favour the candidates with a high silhouette in the weighted view of ``base``.

    The ranker's features barely depend on the scale of a column, so it would ignore the weights.
    The preference grows with the fraction of the variance that the weights redistribute.
    """
    X = base.partition.X[:_SILHOUETTE_ROWS]
    weighted = X.var(axis=0) + 1e-300
    unweighted = weighted / base.view_state[DIMENSION_SCALES] ** 2
    strength = np.abs(weighted / weighted.sum() - unweighted / unweighted.sum()).sum() / 2
    labelings = (renumber_labels(item.partition.labels[: len(X)]) for item in candidates)
    silhouettes = np.array([_compute_silhouette(X, labels) for labels in labelings])
    scores = np.array([candidate.score for candidate in candidates])
    products = (scores + 0.01) * np.exp(_SILHOUETTE_FACTOR * strength * silhouettes)
    scores = products * scores.max() / products.max()
    order = np.argsort(-products, kind="stable")
    return [replace(candidates[index], score=float(scores[index])) for index in order]


def _compute_silhouette(X: FloatArray, labels: IntArray) -> float:
    """Return the simplified silhouette, which measures distances to the centroids."""
    sizes, rows = np.bincount(labels), np.arange(len(X))
    distances = cdist(X, compute_cluster_sums(X, labels, len(sizes)) / sizes[:, None])
    within = distances[rows, labels]
    distances[rows, labels] = distances.max()
    nearest = distances.min(axis=1)
    return float(np.mean((nearest - within) / (np.maximum(nearest, within) + 1e-300)))


def rescale_candidate(candidate: Candidate, scales: FloatArray, labels: IntArray) -> Candidate:
    """Return ``candidate`` with ``labels``, and the dimensions of its view times ``scales``."""
    workspace, state = candidate.partition.workspace, candidate.view_state
    scaled = Workspace(workspace.X * scales, view=workspace.view, features=workspace.features)
    state = {**state, DIMENSION_SCALES: scales * state.get(DIMENSION_SCALES, 1.0)}
    return replace(candidate, partition=Partition(scaled, labels), view_state=state)
