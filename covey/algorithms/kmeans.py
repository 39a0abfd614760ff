"""k-means, initialized by k-means++ or from the Ward tree."""

from collections.abc import Sequence

from covey.algorithms._shared import cut_tree
from covey.algorithms.cluster_counts import MAX_LOW_DIMENSION, select_counts, suggest_counts
from covey.geometry.arrays import IntArray
from covey.geometry.lloyd import run_lloyd, select_kmeans_plusplus_seeds
from covey.plugins import Algorithm, Choice, Float, Int, Params, Partition, Workspace

_N_INIT = 3
# The seeds for k are a prefix of those for any larger k, so this many are computed and cached.
_MIN_SEED_COUNT = 40
# Above this k, random initialization nearly always merges two clusters and splits another.
_MAX_RANDOM_INIT_K = 10
_LARGE_COUNTS = [12, 16, 24, 40]


def fit_predict(workspace: Workspace, params: Params, seed: int) -> IntArray:
    """Return cached k-means labels, initialized from the Ward tree if ``start`` is "ward"."""
    # ``algorithm`` is ignored: Elkan's variant gives the same result as Lloyd's.
    k, tol = min(params["n_clusters"], workspace.n_rows), params.get("tol", 1e-3)
    if params.get("start") == "ward":
        return workspace.shared(("kmeans", k, tol), lambda: _fit_from_ward(workspace, k, tol))
    key = ("kmeans", k, tol, seed)
    return workspace.shared(key, lambda: _fit_from_seeds(workspace, k, tol, seed))


def get_params(k: int) -> Params:
    """Return the default parameters for ``k`` clusters, with Ward initialization if k is large."""
    return {"n_clusters": k, "start": "ward"} if k > _MAX_RANDOM_INIT_K else {"n_clusters": k}


def _build_shortlist(workspace: Workspace, counts: Sequence[int], preset: str) -> list[Params]:
    suggested = suggest_counts(workspace, counts)
    if workspace.n_columns <= MAX_LOW_DIMENSION and preset != "fast":
        # With many adjacent clusters, the Ward tree's estimate of k is often off by one or two.
        if suggested and suggested[-1] > _MAX_RANDOM_INIT_K:
            suggested += [suggested[-1] + offset for offset in (-2, -1, 1, 2)]
        suggested += _LARGE_COUNTS
    return [get_params(k) for k in select_counts(counts, preset, 9, suggested)]


def _fit_from_ward(workspace: Workspace, k: int, tol: float) -> IntArray:
    initial_partition = Partition(workspace, cut_tree(workspace.linkage("ward"), k))
    return run_lloyd(workspace.X, initial_partition.centroids, tol).labels


def _fit_from_seeds(workspace: Workspace, k: int, tol: float, seed: int) -> IntArray:
    """Return the labels of the run with the lowest inertia among ``_N_INIT`` k-means++ runs."""
    X, seed_count = workspace.X, max(k, min(_MIN_SEED_COUNT, workspace.n_rows))
    run_seeds = range(seed * _N_INIT, (seed + 1) * _N_INIT)
    seed_rows = workspace.shared(
        ("kmeans seeds", seed_count, seed),
        lambda: [select_kmeans_plusplus_seeds(X, seed_count, run_seed) for run_seed in run_seeds],
    )
    runs = (run_lloyd(X, X[rows[:k]], tol) for rows in seed_rows)
    return min(runs, key=lambda run: run.inertia).labels


ALGORITHM = Algorithm(
    "kmeans",
    fit_predict,
    {
        "n_clusters": Int(2, 20),
        "tol": Float(1e-5, 2e-4, steps=3),
        "algorithm": Choice(["lloyd", "elkan"]),
    },
    shortlist=_build_shortlist,
    description="k-means, the best of three starts",
)
