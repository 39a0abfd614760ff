"""Selection of warm starts from the grid-search results on similar tables of the knowledge base."""

import numpy as np

from covey.orchestrator.online.recommendation import Recommendation
from covey.plugins import Context, Params

# The weight of a configuration's own ARI, relative to its gain over those already selected.
_MEAN_ARI_WEIGHT = 0.5
# In percentage points. Configurations with a smaller mean absolute difference in ARI, such as two
# aliases of one metric, would spend the budget on the same partition.
_MIN_ARI_DIFFERENCE = 0.5


def get_warm_start_artifact_name(algorithm: str) -> str:
    """Return the name of the artifact that holds the grid-search results of ``algorithm``."""
    return f"warm_starts.{algorithm}"


def select_warm_starts(
    algorithm: str,
    recommendation: Recommendation,
    context: Context,
    count: int = 8,
    k: range | None = None,
) -> list[tuple[str, Params]]:
    """Greedily select complementary configurations that performed well on the nearest tables.

    The best configuration of a single table is the maximum of hundreds of noisy scores, and
    transfers little better than a random one.

    Parameters
    ----------
    algorithm : str
        The name of the algorithm.
    recommendation : Recommendation
        Provides the nearest tables.
    context : Context
        Provides the knowledge base.
    count : int, default 8
        The maximum number of configurations.
    k : range, optional
        The allowed values of ``n_clusters``. Ignored if no stored configuration has one of them.

    Returns
    -------
    list of (str, dict)
        Pairs of ``algorithm`` and a configuration; empty if the knowledge base has no results.
    """
    if (artifact := context.stored(get_warm_start_artifact_name(algorithm))) is None:
        return []
    configurations = artifact.meta["configurations"]
    tables = [neighbour.name for neighbour in recommendation.neighbours]
    ari = artifact.arrays["percent"][np.isin(artifact.meta["tables"], tables)].astype(np.float64)
    indices = list(range(len(configurations)))
    indices = [i for i in indices if k and configurations[i].get("n_clusters") in k] or indices
    best_ari, selected = np.zeros((len(ari), 1)), list[int]()
    while len(ari) and indices and len(selected) < count:
        utility = np.maximum(ari[:, indices], best_ari) + _MEAN_ARI_WEIGHT * ari[:, indices]
        selected.append(indices[utility.sum(axis=0).argmax()])
        best_ari = np.maximum(best_ari, ari[:, selected[-1:]])
        differences = np.abs(ari - ari[:, selected[-1:]]).mean(axis=0)
        indices = [index for index in indices if differences[index] > _MIN_ARI_DIFFERENCE]
    return [(algorithm, configurations[index]) for index in selected]
