"""Compare ways of selecting a candidate from the same pools, cross-validated by table family.

Usage: python benchmarks/quality/ablation.py CORPUS

Each row is the mean ARI of the top candidate, and of the best of the top three distinct ones.
"""

import re
from dataclasses import replace
from functools import partial

import folds
import lightgbm
import numpy as np
import pandas as pd
from scipy.special import softmax

from covey.orchestrator.offline.ranker.pools import (
    GENERATED_KIND,
    estimate_stored_agreement,
    rank_pool,
)
from covey.orchestrator.offline.ranker.training import PretrainedRanker, TrainingConfig
from covey.ranking.ranker import CandidateRanking

SINGLE_NETWORK = TrainingConfig(ensemble_size=1)
DENSITY_FEATURE_PATTERN = re.compile(r"dip|dense_|plain_|density_")
TREE_SAMPLES_PER_POOL = 24


def select_by_feature(name, pool):
    return [pool.arrays["traits"][:, pool.meta["traits"].index(name)].argmax()]


def select_by_true_labels(pool):
    return [pool.arrays["ari"].argmax()]


def select_by_models(models, pool):
    """Order the candidates by the mean of the probabilities that ``models`` predict."""
    agreement, _ = estimate_stored_agreement(pool.arrays["marks"])
    probabilities = np.mean([model(pool) for model in models], axis=0)
    return CandidateRanking(probabilities, agreement).compute_order()


def train_networks(pretrained, pools, preprocess_pool=lambda pool: pool):
    """Fine-tune ``pretrained`` on ``pools``; return a function from a pool to probabilities."""
    ranker = pretrained.fine_tune(pools)
    return lambda pool: rank_pool(preprocess_pool(pool), ranker).probabilities


def mask_density_features(pool):
    keep_mask = np.array([not DENSITY_FEATURE_PATTERN.search(name) for name in pool.meta["traits"]])
    return replace(pool, arrays=pool.arrays | {"traits": pool.arrays["traits"] * keep_mask})


def build_tree_inputs(pool):
    features = pool.arrays["traits"].astype(np.float32)
    return np.hstack([features, (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-3)])


def train_trees(pools):
    """Train boosted trees to predict the squared ratio of a candidate's ARI to the pool's best."""
    rng, inputs, targets, weights = np.random.default_rng(0), [], [], []
    for pool in pools:
        ari = pool.arrays["ari"].clip(0)
        if pool.meta["classes"] > 1 and ari.max() > 0:
            indices = rng.choice(len(ari), TREE_SAMPLES_PER_POOL)
            inputs.append(build_tree_inputs(pool)[indices])
            targets.append((ari[indices] / ari.max()) ** 2)
            weights.append(np.full(len(indices), ari.max()))
    dataset = lightgbm.Dataset(np.vstack(inputs), np.hstack(targets), weight=np.hstack(weights))
    params = {"num_leaves": 63, "feature_fraction": 0.15, "max_bin": 63, "verbose": -1}
    booster = lightgbm.train(params | {"num_threads": 1}, dataset, num_boost_round=250)
    return lambda pool: softmax(booster.predict(build_tree_inputs(pool), num_threads=1) / 0.05)


def train_selectors(pools, family_folds):
    """Yield, for each fold, the selection methods trained without the families of that fold."""
    generated_pools = [pool for pool in pools if pool.meta["kind"] == GENERATED_KIND]
    masked_pools = [mask_density_features(pool) for pool in pools]
    ensemble_ranker = PretrainedRanker(pools, 0)
    single_ranker = PretrainedRanker(pools, 0, SINGLE_NETWORK)
    masked_ranker = PretrainedRanker(masked_pools, 0, SINGLE_NETWORK)
    generated_only = train_networks(single_ranker, generated_pools)
    for fold in range(folds.FOLD_COUNT):
        training_pools = folds.select_training_pools(pools, family_folds, fold)
        masked_training_pools = folds.select_training_pools(masked_pools, family_folds, fold)
        primary_pools = [pool for pool in training_pools if pool.meta["own"]]
        corpus_pools = [pool for pool in primary_pools if pool.meta["kind"] != GENERATED_KIND]
        ensemble = train_networks(ensemble_ranker, training_pools)
        trees = train_trees(training_pools)
        corpus_ranker = PretrainedRanker(corpus_pools, 0, SINGLE_NETWORK)
        models_by_name = {
            "one network, corpus only": [train_networks(corpus_ranker, corpus_pools)],
            "one network, generated tables only": [generated_only],
            "one network, both": [train_networks(single_ranker, primary_pools)],
            "one network, both and subsamples": [train_networks(single_ranker, training_pools)],
            "the same without density features": [
                train_networks(masked_ranker, masked_training_pools, mask_density_features)
            ],
            "boosted trees": [trees],
            "networks and trees": [ensemble, trees],
            "the ranker: several networks": [ensemble],
        }
        yield {
            "best silhouette": partial(select_by_feature, "silhouette"),
            "agrees most with the pool": partial(select_by_feature, "agreement"),
            **{name: partial(select_by_models, models) for name, models in models_by_name.items()},
            "best in the pool": select_by_true_labels,
        }


def main():
    entries, pools = folds.load_entries_and_pools(folds.create_parser(__doc__).parse_args())
    family_folds, records = folds.assign_family_folds(entries), []
    test_pools = [
        pool for pool in pools if pool.meta["own"] and pool.meta["kind"] != GENERATED_KIND
    ]
    for fold, selectors in enumerate(train_selectors(pools, family_folds)):
        for pool in (pool for pool in test_pools if family_folds[pool.meta["family"]] == fold):
            metadata = {key: pool.meta[key] for key in ("kind", "family")}
            for name, select_candidates in selectors.items():
                ari = pool.arrays["ari"][select_candidates(pool)[:3]]
                records.append(metadata | {"method": name, "top_1": ari[0], "top_3": ari.max()})
    results = pd.DataFrame(records)
    top_1 = folds.average_over_families(results, "method", "top_1")
    top_3 = folds.average_over_families(results, "method", "top_3")
    print(top_1.join(top_3, rsuffix=", best of three").round(3).to_string())


if __name__ == "__main__":
    main()
