"""The batching and the optimizer settings that labellers pass to `covey.nn.training`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from covey.nn.layers import Tensor, Weights
from covey.nn.training import OptimizerConfig, seed_torch, train_network
from covey.plugins.labelling import Settings

_BATCH_SIZE = 12


def create_batches(examples: Sequence[Any], size: int, epochs: int, seed: int) -> list[list[Any]]:
    """Shuffle ``examples`` once per epoch, and split them into even batches of at most ``size``."""
    rng, batch_count = np.random.default_rng(seed), -(-len(examples) // size)
    splits = (np.array_split(rng.permutation(len(examples)), batch_count) for _ in range(epochs))
    return [[examples[index] for index in batch] for split in splits for batch in split]


def train_with_one_cycle(
    initial_weights: Weights,
    compute_loss: Callable[[Weights, list[Any]], Tensor],
    examples: Sequence[Any],
    settings: Settings,
    seed: int,
) -> dict[str, np.ndarray]:
    """Minimize ``compute_loss(weights, batch)`` with AdamW and a one-cycle learning rate schedule.

    ``settings`` supplies ``epochs``, ``learning_rate`` and ``weight_decay``. ``seed`` determines
    the order of ``examples`` and the dropout masks.
    """
    batches = create_batches(examples, _BATCH_SIZE, settings["epochs"], seed)
    learning_rate, weight_decay = settings["learning_rate"], settings["weight_decay"]
    config = OptimizerConfig(learning_rate, weight_decay, schedule=_compute_one_cycle_factor)
    with seed_torch(seed):
        return train_network(initial_weights, compute_loss, batches, config)


def _compute_one_cycle_factor(progress: float) -> float:
    """Warm up linearly over the first 15% of the steps, then apply cosine decay."""
    return min(progress / 0.15, (1 + np.cos(np.pi * max(progress - 0.15, 0) / 0.85)) / 2)
