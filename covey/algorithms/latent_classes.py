"""Latent class analysis: a mixture whose columns are independent within each component.

Numeric columns are discretized into quantile bins.
"""

from collections.abc import Sequence

import numpy as np

from covey.algorithms import kmeans
from covey.algorithms.cluster_counts import select_counts
from covey.algorithms.mixtures import fit_mixtures
from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.columns import get_column_statistics
from covey.plugins import Algorithm, Int, Params, Workspace


def fit_batch(workspace: Workspace, configurations: Sequence[Params], seed: int) -> list[IntArray]:
    """Return the labels for each configuration, fitting all mixtures in one batch."""
    column_statistics = get_column_statistics(workspace.features)
    indicators = column_statistics.bin_indicators[:, column_statistics.is_usable]
    is_occupied = indicators.any(axis=0)
    statistics = np.hstack([np.ones((len(indicators), 1)), indicators[:, is_occupied]])
    bin_columns = np.nonzero(is_occupied)[0]
    column_offsets = np.flatnonzero(np.diff(bin_columns, prepend=-1))
    # One pseudo-observation with the marginal frequencies keeps every probability positive.
    pseudo_counts = statistics[:, 1:].mean(axis=0)

    def run_m_step(sums: FloatArray, weights: FloatArray, mixture_ids: IntArray) -> FloatArray:
        counts = sums[:, 1:] + pseudo_counts
        totals = np.add.reduceat(counts, column_offsets, axis=1)[:, bin_columns]
        return np.hstack([np.zeros((len(sums), 1)), np.log(counts / totals)])

    initial_labels = [kmeans.fit_predict(workspace, params, seed) for params in configurations]
    return fit_mixtures(statistics, initial_labels, run_m_step, n_iter=20)


def fit_predict(workspace: Workspace, params: Params, seed: int) -> IntArray:
    """Return the labels of one mixture with ``n_clusters`` components."""
    return fit_batch(workspace, [params], seed)[0]


def _build_shortlist(workspace: Workspace, counts: Sequence[int], preset: str) -> list[Params]:
    # The model is fitted to the features, and the view only initializes it, so two views suffice.
    is_enabled = workspace.view in ("standard", "relevant") or preset == "best"
    if not is_enabled or get_column_statistics(workspace.features).is_usable.sum() < 3:
        return []
    return [{"n_clusters": k} for k in select_counts(counts, preset, 6)]


ALGORITHM = Algorithm(
    "latent_classes",
    fit_predict,
    {"n_clusters": Int(2, 20)},
    sweep=fit_batch,
    shortlist=_build_shortlist,
    description="a mixture of independent categorical columns",
)
