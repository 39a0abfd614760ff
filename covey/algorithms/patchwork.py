"""Split-and-merge clustering of patches, which are small k-means clusters.

Patches are merged in descending order of their connectivity in the neighbour graph.
"""

from collections.abc import Sequence

import numpy as np

from covey.algorithms import kmeans
from covey.algorithms._shared import cut_tree, merge_greedily
from covey.algorithms.cluster_counts import MAX_LOW_DIMENSION, find_gap_counts, select_counts
from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.partition import renumber_labels
from covey.plugins import Algorithm, Choice, Int, Params, Workspace

_NEIGHBOUR_COUNT = 10
_PATCH_COUNTS = [24, 60]


def fit_predict(workspace: Workspace, params: Params, seed: int) -> IntArray:
    """Split the rows into ``patches`` patches, and merge them into ``n_clusters`` clusters."""
    patches, tree = _get_patch_tree(workspace, max(params["patches"], params["n_clusters"]))
    return cut_tree(tree, params["n_clusters"])[patches]


def _build_shortlist(workspace: Workspace, counts: Sequence[int], preset: str) -> list[Params]:
    defaults = [24] if preset == "default" and workspace.n_columns <= MAX_LOW_DIMENSION else []
    return [
        {"n_clusters": k, "patches": patch_count}
        for patch_count in (_PATCH_COUNTS if preset == "best" else defaults)
        if patch_count * 4 <= workspace.n_rows
        for heights in [_get_patch_tree(workspace, patch_count)[1][::-1, 2]]
        for k in select_counts(counts, preset, 7, find_gap_counts(heights, counts, 1))
    ]


def _get_patch_tree(workspace: Workspace, patch_count: int) -> tuple[IntArray, FloatArray]:
    """Return the patch of each row and the linkage matrix of the patches, both cached."""

    def build_tree() -> tuple[IntArray, FloatArray]:
        patches = renumber_labels(kmeans.fit_predict(workspace, kmeans.get_params(patch_count), 0))
        neighbour_rows, tree = workspace.neighbours(_NEIGHBOUR_COUNT).rows, workspace.spanning_tree
        weights = np.zeros((patches.max() + 1,) * 2)
        np.add.at(weights, (patches[:, None], patches[neighbour_rows]), 1.0)
        # One-directional edges get a low weight: they come from outliers, whose nearest
        # neighbours may be in any patch.
        weights = np.sqrt(weights * weights.T) + 0.1 * (weights + weights.T)
        tree_weights = 0.1 / (1 + tree.length / max(tree.length.mean(), 1e-300))
        np.add.at(weights, (patches[tree.first], patches[tree.second]), tree_weights)
        # In two dimensions, a patch's perimeter is proportional to the square root of its size.
        return patches, merge_greedily(
            weights + weights.T, np.bincount(patches) * 1.0, lambda a, b: np.sqrt(np.minimum(a, b))
        )

    return workspace.shared(("patchwork", patch_count), build_tree)


ALGORITHM = Algorithm(
    "patchwork",
    fit_predict,
    {"n_clusters": Int(2, 20), "patches": Choice(_PATCH_COUNTS)},
    shortlist=_build_shortlist,
    description="small k-means patches, merged along their widest borders",
)
