"""Training of the "ranker" and "verdict" artifacts from pools.

Each network is pretrained on generated tables, then fine-tuned on a mixture of corpus and generated
tables. Pretraining uses no corpus table, so all folds of a cross-validation can share it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from covey.errors import InputError
from covey.orchestrator.offline.ranker import optimization
from covey.orchestrator.offline.ranker.optimization import RankingExample, StageConfig, Weights
from covey.orchestrator.offline.ranker.pools import (
    GENERATED_KIND,
    SYNTHETIC_KINDS,
    compute_relevance,
)
from covey.orchestrator.offline.ranker.verdict_training import train_verdict
from covey.plugins import Bundle
from covey.ranking.artifacts import deserialize_network, serialize_ranker
from covey.ranking.network import normalize_features
from covey.ranking.ranker import RANKER_ARTIFACT
from covey.ranking.verdict import VERDICT_ARTIFACT

# Sampling probability of each source of pools; "augmented" pools are derived from real tables.
_SOURCE_WEIGHTS = {GENERATED_KIND: 0.45, "augmented": 0.25, "real": 0.2, "synthetic": 0.1}


@dataclass(frozen=True)
class TrainingConfig:
    """Hyperparameters of ranker training.

    Parameters
    ----------
    ensemble_size : int, default=4
        Number of networks.
    pretraining, fine_tuning : StageConfig
        Optimizer settings. ``step_count`` is an upper bound; fewer pools get fewer steps.
    """

    ensemble_size: int = 4
    pretraining: StageConfig = field(default=StageConfig(3000, learning_rate=2e-3, dropout=0.1))
    # The corpus has few families, which a network would overfit without more dropout.
    fine_tuning: StageConfig = field(default=StageConfig(400, learning_rate=1e-3, dropout=0.25))


class PretrainedRanker:
    """An ensemble pretrained on generated tables, which can be fine-tuned repeatedly.

    Parameters
    ----------
    pools : sequence of Bundle
        Training pools. Only generated ones are used for pretraining; if there are none,
        ``fine_tune`` starts from random weights and uses the pretraining settings.
    seed : int
        Seed for initialization, batch sampling and dropout.
    config : TrainingConfig, optional
        Hyperparameters; the defaults if None.
    initial : Bundle, optional
        A ranker artifact with the same features, whose networks replace the random initial weights.
    """

    def __init__(
        self,
        pools: Sequence[Bundle],
        seed: int,
        config: TrainingConfig | None = None,
        initial: Bundle | None = None,
    ) -> None:
        self._config, self._seed = config or TrainingConfig(), seed
        self._feature_names = pools[0].meta["traits"]
        if not (clustered := _select_clustered_pools(pools)):
            raise InputError(f"None of {len(pools)} pools has two classes; add labelled tables.")
        generated = [pool for pool in clustered if pool.meta["kind"] == GENERATED_KIND]
        sample = np.vstack([pool.arrays["traits"][::16] for pool in generated or clustered])
        self._means = sample.mean(axis=0, dtype=np.float64).astype(np.float32)
        self._stds = sample.std(axis=0, dtype=np.float64).astype(np.float32) + 0.01
        self._examples: dict[Bundle, RankingExample] = {}
        networks: list[Weights | None] = [None] * self._config.ensemble_size
        if initial is not None:
            if list(initial.meta["feature_names"]) != list(self._feature_names):
                raise InputError("The warm_start ranker has other features; train without it.")
            self._means, self._stds = (
                initial.arrays["feature_means"],
                initial.arrays["feature_stds"],
            )
            networks = [
                dict(deserialize_network(initial, i)) for i in range(initial.meta["ensemble_size"])
            ]
        self._pretrained_weights = [
            self._fit_member(generated, index, weights, True) if generated else weights
            for index, weights in enumerate(networks)
        ]

    def fine_tune(self, pools: Sequence[Bundle]) -> Bundle:
        """Return the ranker artifact after fine-tuning on ``pools``, generated ones included."""
        networks = [
            self._fit_member(_select_clustered_pools(pools), index, weights, weights is None)
            for index, weights in enumerate(self._pretrained_weights)
        ]
        return serialize_ranker(networks, self._feature_names, self._means, self._stds)

    def _fit_member(
        self, pools: Sequence[Bundle], index: int, weights: Weights | None, is_pretraining: bool
    ) -> Weights:
        """Train ensemble member ``index`` from ``weights``, or from random ones if None."""
        if is_pretraining:
            stage, max_steps = self._config.pretraining, 30 + len(pools) // 2
            if weights is not None:
                stage = replace(stage, learning_rate=stage.learning_rate / 3)
        else:
            corpus_count = sum(pool.meta["kind"] != GENERATED_KIND for pool in pools)
            stage, max_steps = self._config.fine_tuning, 5 + corpus_count // 3
        stage = replace(stage, step_count=min(stage.step_count, max_steps))
        examples, seed = [self._get_example(pool) for pool in pools], self._seed * 100 + index
        probabilities = _compute_sampling_weights(pools)
        return optimization.fit_ranking_network(examples, probabilities, stage, seed, weights)

    def _get_example(self, pool: Bundle) -> RankingExample:
        """Convert ``pool`` to a training example, memoized across members and folds."""
        if pool not in self._examples:
            marks, relevance = pool.arrays["marks"], compute_relevance(pool)
            inputs = normalize_features(pool.arrays["traits"], self._means, self._stds)
            self._examples[pool] = RankingExample(inputs.astype(np.float16), marks, relevance)
        return self._examples[pool]


def train_ranker(
    pools: Sequence[Bundle], seed: int, initial: Bundle | None = None
) -> dict[str, Bundle]:
    """Train the ranker and, if ``pools`` has enough unclustered tables, the verdict."""
    artifacts = {RANKER_ARTIFACT: PretrainedRanker(pools, seed, initial=initial).fine_tune(pools)}
    verdict = train_verdict(pools, seed)
    return artifacts if verdict is None else artifacts | {VERDICT_ARTIFACT: verdict}


def _select_clustered_pools(pools: Sequence[Bundle]) -> list[Bundle]:
    return [pool for pool in pools if pool.meta["classes"] > 1]


def _get_source(pool: Bundle) -> str:
    """Return the key of ``pool`` in ``_SOURCE_WEIGHTS``."""
    if pool.meta["kind"] in SYNTHETIC_KINDS:
        return pool.meta["kind"]
    return "real" if pool.meta["own"] else "augmented"


def _compute_sampling_weights(pools: Sequence[Bundle]) -> np.ndarray:
    """Divide each source's weight equally among its families, then among each family's pools.

    All generated tables count as one family.
    """
    source = pd.Series([_get_source(pool) for pool in pools])
    family = pd.Series([pool.meta["family"] for pool in pools]).where(source != GENERATED_KIND, "")
    fractions = 1 / source.groupby([source, family]).transform("size")
    fractions /= fractions.groupby(source).transform("sum")
    return (fractions * source.map(_SOURCE_WEIGHTS)).to_numpy()
