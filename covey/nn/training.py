"""The training loop of every network in covey."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from covey._utils.optional import import_optional
from covey.nn.layers import Tensor, Weights


@dataclass(frozen=True)
class OptimizerConfig:
    """The optimizer of `train_network` and its learning rate schedule.

    Parameters
    ----------
    learning_rate : float
        The learning rate before ``schedule`` is applied.
    weight_decay : float, default=0.0
        The weight decay of the optimizer.
    algorithm : {"adamw", "adam", "sgd"}, default="adamw"
        The optimization algorithm.
    schedule : callable, optional
        Maps the progress of training, from 0 to 1, to a factor on ``learning_rate``.
    step_offset : float, default=0.5
        The progress at a step is ``(step + step_offset) / step_count``.
    max_gradient_norm : float, optional
        The norm at which gradients are clipped.
    fused : bool, default=True
        Whether to use torch's fused optimizer, which is faster and rounds differently.
    """

    learning_rate: float
    weight_decay: float = 0.0
    algorithm: str = "adamw"
    schedule: Callable[[float], float] | None = None
    step_offset: float = 0.5
    max_gradient_norm: float | None = None
    fused: bool = True


def import_torch() -> Any:
    """Import torch, or raise `MissingExtraError` if the ``train`` extra is not installed."""
    return import_optional("torch", "Training a network", "train")


@contextmanager
def seed_torch(seed: int) -> Iterator[Any]:
    """Yield torch with its CPU generator set to ``seed``, and restore the generator on exit."""
    torch = import_torch()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield torch


def train_network(
    initial_weights: Weights,
    compute_loss: Callable[[Weights, Any], Tensor],
    batches: Collection[Any],
    config: OptimizerConfig,
) -> dict[str, np.ndarray]:
    """Minimize ``compute_loss`` with one optimizer step for each batch.

    Parameters
    ----------
    initial_weights : mapping of str to array or tensor
        Arrays are copied. Tensors, such as the parameters of a torch module, are updated in place.
    compute_loss : callable
        ``compute_loss(weights, batch)`` returns a scalar tensor; ``weights`` holds tensors.
    batches : collection
        The batches of all epochs, in order.
    config : OptimizerConfig
        The optimizer and the learning rate schedule.

    Returns
    -------
    dict of str to ndarray
        The trained weights, under the keys of ``initial_weights``.
    """
    torch = import_torch()
    weights = {
        name: value if torch.is_tensor(value) else torch.tensor(value, requires_grad=True)
        for name, value in initial_weights.items()
    }
    algorithms = {"adamw": torch.optim.AdamW, "adam": torch.optim.Adam, "sgd": torch.optim.SGD}
    optimizer = algorithms[config.algorithm](
        weights.values(), config.learning_rate, weight_decay=config.weight_decay, fused=config.fused
    )
    for step, batch in enumerate(batches):
        if config.schedule is not None:
            progress = (step + config.step_offset) / len(batches)
            optimizer.param_groups[0]["lr"] = config.learning_rate * config.schedule(progress)
        optimizer.zero_grad()
        compute_loss(weights, batch).backward()
        if config.max_gradient_norm is not None:
            torch.nn.utils.clip_grad_norm_(weights.values(), config.max_gradient_norm)
        optimizer.step()
    return {name: tensor.detach().cpu().numpy() for name, tensor in weights.items()}
