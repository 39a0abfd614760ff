"""Agglomerative clustering that ignores small branches, so that outliers form no cluster."""

from collections.abc import Sequence

import numpy as np

from covey.algorithms.cluster_counts import select_counts, suggest_counts
from covey.geometry.arrays import IntArray
from covey.geometry.compiled import compile_kernel
from covey.geometry.density import assign_noise_rows
from covey.plugins import Algorithm, Choice, Int, Params, Workspace

# The states of a tree node. Any node that is neither split nor above a split has the state 0.
_ABOVE_SPLIT, _SPLIT = 1, 2


def fit_predict(workspace: Workspace, params: Params, seed: int) -> IntArray:
    """Undo the top ``n_clusters - 1`` merges whose branches both have a minimum size.

    The rows of a smaller branch above these merges take the label of the nearest labelled row.
    """
    row_count, k = workspace.n_rows, params["n_clusters"]
    tree = workspace.linkage(params["linkage"])
    children = np.ascontiguousarray(tree[:, :2], dtype=np.int64)
    smaller_sizes = np.concatenate([np.ones(row_count), tree[:, 3]])[children].min(axis=1)
    min_branch_size = max(2, min(0.015 * row_count, 0.2 * row_count / k))
    eligible_merges = np.flatnonzero(smaller_sizes >= min_branch_size)
    if len(eligible_merges) < k - 1:
        eligible_merges = np.arange(row_count - 1)
    states, labels = np.zeros(2 * row_count - 1, dtype=np.int64), np.full(2 * row_count - 1, -1)
    states[row_count + eligible_merges[::-1][: k - 1]] = _SPLIT
    _label_branches(children, states, labels)
    return assign_noise_rows(labels[:row_count], workspace)


def _build_shortlist(workspace: Workspace, counts: Sequence[int], preset: str) -> list[Params]:
    suggested = suggest_counts(workspace, counts)
    return [
        {"n_clusters": k, "linkage": linkage}
        for linkage, base_size in [("ward", 8), ("average", 6)]
        for k in select_counts(counts, preset, base_size, suggested)
    ]


@compile_kernel
def _label_branches(children: IntArray, states: IntArray, labels: IntArray) -> None:
    """Mark the ancestors of split nodes in ``states``, then fill ``labels`` from the root down."""
    row_count = len(children) + 1
    for merge in range(row_count - 1):
        if states[children[merge, 0]] or states[children[merge, 1]]:
            states[row_count + merge] = max(states[row_count + merge], _ABOVE_SPLIT)
    for merge in range(row_count - 2, -1, -1):
        for side in range(2):
            child = children[merge, side]
            if states[row_count + merge] == _SPLIT and not states[child]:
                labels[child] = child
            else:
                labels[child] = labels[row_count + merge]


ALGORITHM = Algorithm(
    "pruned_tree",
    fit_predict,
    {"n_clusters": Int(2, 20), "linkage": Choice(["ward", "average"])},
    shortlist=_build_shortlist,
    description="a Ward or average-linkage tree, cut without counting outliers",
)
