"""Agglomerative clustering, with one cached tree for each linkage and metric."""

from collections.abc import Sequence

from covey.algorithms._shared import cut_tree, restrict_to_best_preset
from covey.geometry.arrays import IntArray
from covey.plugins import Algorithm, Choice, Int, Params, Workspace

_SCIPY_METRICS = {"l2": "euclidean", "l1": "cityblock", "manhattan": "cityblock"}


def fit_predict(workspace: Workspace, params: Params, seed: int) -> IntArray:
    """Cut the tree for ``linkage`` and ``metric`` into ``n_clusters`` clusters."""
    metric: str = params.get("metric", "euclidean")
    tree = workspace.linkage(params.get("linkage", "ward"), _SCIPY_METRICS.get(metric, metric))
    return cut_tree(tree, params["n_clusters"])


def _build_shortlist(workspace: Workspace, counts: Sequence[int]) -> list[Params]:
    trees = [("complete", "euclidean"), ("average", "manhattan")]
    return [
        {"linkage": linkage, "metric": metric, "n_clusters": k}
        for linkage, metric in trees
        for k in counts
    ]


ALGORITHM = Algorithm(
    "agglomerative",
    fit_predict,
    {
        "linkage": Choice(["ward", "complete", "average", "single"]),
        "metric": Choice(
            ["euclidean", "l1", "l2", "manhattan", "cosine"],
            when={"linkage": ["complete", "average", "single"]},
        ),
        "n_clusters": Int(2, 20),
    },
    shortlist=restrict_to_best_preset(_build_shortlist),
    description="agglomerative clustering: Ward, complete, average or single linkage",
)
