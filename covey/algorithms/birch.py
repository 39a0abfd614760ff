"""BIRCH, with cached subclusters for each threshold and one Ward tree over their centres."""

from collections.abc import Sequence

import numpy as np

from covey.algorithms._shared import assign_to_centres, cut_tree, restrict_to_best_preset
from covey.geometry.arrays import FloatArray, IntArray
from covey.plugins import Algorithm, Float, Int, Params, Workspace


def fit_predict(workspace: Workspace, params: Params, seed: int) -> IntArray:
    """Merge the subclusters of radius ``threshold`` into ``n_clusters`` clusters."""
    from sklearn.cluster import Birch

    threshold, branching_factor = params.get("threshold", 0.5), params.get("branching_factor", 50)

    def fit_subclusters() -> tuple[IntArray, FloatArray]:
        model = Birch(
            threshold=threshold,
            branching_factor=branching_factor,
            n_clusters=None,
            compute_labels=False,
        )
        centres = model.fit(workspace.X).subcluster_centers_
        tree = Workspace(centres).linkage("ward") if len(centres) > 1 else np.empty((0, 4))
        return assign_to_centres(workspace.X, centres), tree

    subclusters, tree = workspace.shared(("birch", threshold, branching_factor), fit_subclusters)
    return cut_tree(tree, params["n_clusters"])[subclusters]


def _build_shortlist(workspace: Workspace, counts: Sequence[int]) -> list[Params]:
    threshold = float(f"{0.2 * np.sqrt(workspace.X.var(axis=0).sum()):.3g}")
    return [{"threshold": threshold, "n_clusters": k} for k in counts if threshold > 0]


ALGORITHM = Algorithm(
    "birch",
    fit_predict,
    {"threshold": Float(0.05, 0.5, log=True, steps=3), "n_clusters": Int(2, 20)},
    shortlist=restrict_to_best_preset(_build_shortlist),
    description="BIRCH: small subclusters, merged by Ward's linkage",
)
