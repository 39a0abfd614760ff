"""Training of the "graph_ranker" artifact: the graph stage's ranker and its verdict."""

from collections.abc import Sequence

import lightgbm
import numpy as np

from covey.errors import InputError
from covey.nn.forest import convert_booster_to_arrays
from covey.orchestrator.offline.ranker.graph_pools import EMBEDDING_KIND, WHOLE_JOB
from covey.orchestrator.offline.ranker.pools import compute_relevance
from covey.orchestrator.offline.ranker.verdict_training import (
    LIGHTGBM_PARAMS,
    fit_structure_classifiers,
)
from covey.plugins import Bundle
from covey.ranking.graph_ranker import MAX_DUPLICATE_FRACTION, QUALITY_PREFIX, rank_graph_features

# There are few real tables, so the trees are randomized, and the temperature is high enough for the
# selection to favour a compromise between uncertain levels.
_PARAMS = {"objective": "l2", "extra_trees": True, "min_data_in_leaf": 40, "feature_fraction": 0.3}
_ROUND_COUNT, _LEARNING_RATE, _TEMPERATURE = 400, 0.04, 0.15
# The weight of a whole table of embeddings, relative to one of its subsets or to any other table.
_WHOLE_EMBEDDING_WEIGHT = 5.0


def train_graph_ranker(pools: Sequence[Bundle], seed: int) -> Bundle:
    """Train trees that predict each candidate's squared relevance relative to its pool's best.

    Raises
    ------
    InputError
        If ``pools`` has too few unclustered tables to calibrate the verdict.
    """
    clustered = [
        pool for pool in pools if pool.meta["classes"] > 1 and pool.arrays["ari"].max() > 0
    ]
    targets, weights = [], []
    for pool in clustered:
        relevance = compute_relevance(pool).clip(0)
        targets.append((relevance / relevance.max()) ** 2)
        is_whole = (pool.meta["kind"], pool.meta["job"]) == (EMBEDDING_KIND, WHOLE_JOB)
        weight = pool.arrays["ari"].max() * (_WHOLE_EMBEDDING_WEIGHT if is_whole else 1)
        weights.append(np.full(len(relevance), weight))
    features = np.vstack([pool.arrays["features"] for pool in clustered])
    dataset = lightgbm.Dataset(features, np.concatenate(targets), weight=np.concatenate(weights))
    params = LIGHTGBM_PARAMS | _PARAMS | {"learning_rate": _LEARNING_RATE, "seed": seed}
    booster = lightgbm.train(params, dataset, _ROUND_COUNT)
    meta = {"feature_names": pools[0].meta["feature_names"], "temperature": _TEMPERATURE}
    ranker = Bundle(meta, convert_booster_to_arrays(booster, QUALITY_PREFIX))

    column = meta["feature_names"].index("duplicate_fraction")
    pools = [p for p in pools if p.arrays["features"][:, column].max() <= MAX_DUPLICATE_FRACTION]
    rows, rng = [], np.random.default_rng(seed)
    for pool in pools:
        ranking = rank_graph_features(ranker, pool.arrays["features"], pool.arrays["agreement"])
        order = ranking.compute_order()
        rows.append(np.r_[order[:4], pool.arrays["ari"].argmax(), rng.choice(order, 5)])
    examples = np.vstack([pool.arrays["features"][r] for pool, r in zip(pools, rows, strict=True)])
    if (verdict := fit_structure_classifiers(pools, rows, examples, seed)) is None:
        raise InputError(
            "The graph ranker needs more unclustered tables; set generated to 200 or more."
        )
    return Bundle({**meta, **verdict.meta}, {**ranker.arrays, **verdict.arrays})
