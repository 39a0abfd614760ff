"""Training of the two classifiers of a verdict, for the sample and for the graph stage."""

from collections.abc import Sequence

import lightgbm
import numpy as np
import pandas as pd

from covey.geometry.arrays import FloatArray, IntArray
from covey.nn.forest import convert_booster_to_arrays
from covey.orchestrator.offline.ranker.pools import GENERATED_KIND
from covey.plugins import Bundle
from covey.ranking.verdict import CLASSIFIER_PREFIXES, MERGED_PREFIX

# ARI with the true labels: below the first a solution is unrelated to them, from the second its
# clusters are real, and from the third it is exact.
_UNRELATED_ARI, _REAL_ARI, _EXACT_ARI = 0.1, 0.35, 0.85
# ARI hardly notices a missed small cluster, so exactness also needs this mean Jaccard index.
_EXACT_JACCARD = 0.75
# The fraction of unclustered tables that may be classified as "weak" or "clear".
_FALSE_POSITIVE_RATE = 0.02
# That rate cannot be estimated from fewer unclustered tables than this.
_MIN_NULL_TABLES = 20
LIGHTGBM_PARAMS = {
    "num_leaves": 20,
    "learning_rate": 0.08,
    "feature_fraction": 0.2,
    "lambda_l2": 5.0,
    "max_bin": 63,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}


def train_verdict(pools: Sequence[Bundle], seed: int) -> Bundle | None:
    """Train the verdict artifact on the cross-view features that ``pools`` hold."""
    features = np.vstack([pool.arrays["verdict_features"] for pool in pools]).astype(np.float32)
    rows = [pool.arrays["verdict_rows"] for pool in pools]
    model = fit_structure_classifiers(pools, rows, features, seed)
    if model is None:
        return None
    names = pools[0].meta["verdict_feature_names"]
    is_inner = ["inner_" in name and "over_inner" not in name for name in names]
    booster = _fit_merge_classifier(pools, features * is_inner, seed)
    arrays = {**model.arrays, **convert_booster_to_arrays(booster, MERGED_PREFIX)}
    return Bundle({**model.meta, "feature_names": names, "is_cross_view": True}, arrays)


def _fit_merge_classifier(
    pools: Sequence[Bundle], features: FloatArray, seed: int
) -> lightgbm.Booster:
    """Separate exact partitions from those that merge clusters, by the gaps inside clusters.

    ``features`` has only those, so that a wide gap between clusters cannot outweigh them.
    """
    is_exact, is_merged = [], []
    for pool in pools:
        ari, jaccard, k = (
            pool.arrays[n][pool.arrays["verdict_rows"]] for n in ("ari", "matched", "k")
        )
        is_recoverable = pool.meta["kind"] == GENERATED_KIND and pool.arrays["ari"].max() > 0.95
        is_exact.append(is_recoverable & (ari > 0.95) & (jaccard > 0.9))
        is_merged.append(is_recoverable & (k < pool.meta["classes"]) & (jaccard < _EXACT_JACCARD))
    target = np.concatenate(is_merged)
    mask = target | np.concatenate(is_exact)
    params = LIGHTGBM_PARAMS | {
        "objective": "binary",
        "seed": seed,
        "feature_fraction": 0.5,
        "num_leaves": 8,
    }
    params["monotone_constraints"] = [1] * features.shape[1]
    return lightgbm.train(params, lightgbm.Dataset(features[mask], target[mask]), 100)


def fit_structure_classifiers(
    pools: Sequence[Bundle], rows: Sequence[IntArray], features: FloatArray, seed: int
) -> Bundle | None:
    """Fit the classifiers "real" and "exact", and calibrate the threshold of the first.

    Parameters
    ----------
    pools : sequence of Bundle
        Training pools.
    rows : sequence of ndarray
        The candidates of each pool to learn from, a ranker's selection first.
    features : ndarray of shape (n_examples, n_features)
        The features of those candidates, concatenated.
    seed : int

    Returns
    -------
    Bundle or None
        None if there are too few unclustered tables for 3-fold calibration.
    """
    if sum(pool.meta["classes"] < 2 for pool in pools) < _MIN_NULL_TABLES:
        return None
    examples = pd.DataFrame(
        [
            (index, rank == 0, pool.arrays["ari"][row], pool.arrays["matched"][row], *kind)
            for index, pool in enumerate(pools)
            for kind in [(pool.meta["classes"] < 2, pool.meta["kind"] == GENERATED_KIND)]
            for rank, row in enumerate(rows[index])
        ],
        columns=["pool_index", "is_best", "ari", "jaccard", "is_null", "is_generated"],
    )
    is_real = ~examples.is_null & (examples.ari >= _REAL_ARI)
    # Clusters that miss a real table's classes may still be real, so those examples are excluded.
    is_spurious = examples.is_null | (examples.is_generated & (examples.ari < _UNRELATED_ARI))
    is_labelled, weights = is_real | is_spurious, np.where(examples.is_best, 2.0, 1.0)

    def fit_classifier(mask: pd.Series, target: pd.Series) -> lightgbm.Booster:
        dataset = lightgbm.Dataset(features[mask], target[mask], weight=weights[mask])
        params = LIGHTGBM_PARAMS | {"objective": "binary", "seed": seed}
        return lightgbm.train(params, dataset, num_boost_round=220)

    null_scores = []
    for fold in range(3):
        is_held_out = examples.pool_index % 3 == fold
        if (test_mask := is_held_out & examples.is_null & examples.is_best).any():
            booster = fit_classifier(is_labelled & ~is_held_out, is_real)
            null_scores.append(booster.predict(features[test_mask]))
    is_related = examples.is_generated & ~examples.is_null & (examples.ari >= _UNRELATED_ARI)
    is_exact = (examples.ari >= _EXACT_ARI) & (examples.jaccard >= _EXACT_JACCARD)
    boosters = fit_classifier(is_labelled, is_real), fit_classifier(is_related, is_exact)
    arrays: dict[str, np.ndarray] = {}
    for prefix, booster in zip(CLASSIFIER_PREFIXES, boosters, strict=True):
        arrays |= convert_booster_to_arrays(booster, prefix)
    threshold = max(0.5, float(np.quantile(np.concatenate(null_scores), 1 - _FALSE_POSITIVE_RATE)))
    return Bundle({"min_evidence": threshold}, arrays)
