"""The loss and the optimizer settings with which one ranking network is trained."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from covey.nn import layers
from covey.nn.initialization import initialize_layers
from covey.nn.training import OptimizerConfig, train_network
from covey.orchestrator.offline.ranker.pools import estimate_stored_agreement
from covey.ranking.network import (
    RERANK_COUNT,
    get_layer_shapes,
    rerank_candidates,
    score_candidates,
)

Weights = dict[str, np.ndarray]

_BATCH_SIZE = 16
_PADDING_SCORE = -1e4


class RankingExample(NamedTuple):
    """The candidates of one training table.

    Attributes
    ----------
    inputs : ndarray of shape (candidate_count, input_size)
        The normalized features.
    pair_signatures : ndarray of shape (candidate_count, byte_count)
        Packed bits: whether each sampled pair of rows shares a cluster.
    relevance : ndarray of shape (candidate_count,)
        The training target, which is derived from the ARI.
    """

    inputs: np.ndarray
    pair_signatures: np.ndarray
    relevance: np.ndarray


@dataclass(frozen=True)
class StageConfig:
    """The hyperparameters of one training stage.

    Parameters
    ----------
    step_count : int
        The number of optimizer steps.
    learning_rate : float
        The peak learning rate.
    dropout : float
        The probability of masking an input feature.
    hidden_size : int, default=96
        The size of the widest hidden layers.
    weight_decay : float, default=0.1
        The weight decay of AdamW.
    temperature : float, default=0.06
        The softmax temperature that converts relevance to the target distribution.
    expected_relevance_weight : float, default=3.0
        The weight of the expected relevance in the loss, relative to the cross-entropy.
    """

    step_count: int
    learning_rate: float
    dropout: float
    hidden_size: int = 96
    weight_decay: float = 0.1
    temperature: float = 0.06
    expected_relevance_weight: float = 3.0


def fit_ranking_network(
    examples: Sequence[RankingExample],
    sample_weights: np.ndarray,
    config: StageConfig,
    seed: int,
    initial_weights: Weights | None = None,
) -> Weights:
    """Train one network to assign high probability to candidates of high relevance.

    Parameters
    ----------
    examples : sequence of RankingExample
        The training tables.
    sample_weights : ndarray of shape (len(examples),)
        The relative probability of drawing each table into a batch.
    config : StageConfig
        The hyperparameters.
    seed : int
        Seeds the initialization, the batches and the dropout masks.
    initial_weights : dict of str to ndarray, optional
        The weights to fine-tune. By default they are drawn at random.

    Returns
    -------
    dict of str to ndarray
        The trained weights.
    """
    rng = np.random.default_rng(seed)
    shapes = get_layer_shapes(examples[0].inputs.shape[1], config.hidden_size)
    initial_weights = initial_weights or initialize_layers(shapes, rng, "lecun")
    probabilities = sample_weights / sample_weights.sum()
    indices = rng.choice(len(examples), (config.step_count, _BATCH_SIZE), p=probabilities)
    optimizer = OptimizerConfig(
        config.learning_rate,
        config.weight_decay,
        schedule=lambda progress: min(0.05 + 15 * progress, 1 - progress),
        step_offset=0,
        max_gradient_norm=2.0,
        fused=False,
    )

    def compute_batch_loss(weights: layers.Weights, batch: np.ndarray) -> torch.Tensor:
        return _compute_loss(weights, [examples[index] for index in batch], config, rng)

    return train_network(initial_weights, compute_batch_loss, indices, optimizer)


def _compute_loss(
    weights: layers.Weights,
    batch: Sequence[RankingExample],
    config: StageConfig,
    rng: np.random.Generator,
) -> torch.Tensor:
    """Sum the listwise losses of the first-pass scores and of the reranked top candidates."""
    counts = np.array([len(example.relevance) for example in batch])
    is_valid = np.arange(counts.max()) < counts[:, None]
    # The candidates of all tables are concatenated; ``indices`` gathers one padded row per table.
    indices = torch.from_numpy(
        np.where(is_valid, np.cumsum(is_valid).reshape(len(batch), -1) - 1, 0)
    )
    inputs = torch.cat([torch.from_numpy(example.inputs) for example in batch]).float()
    # All candidates of a table share one dropout mask, so that their scores stay comparable.
    keep_masks = rng.random((len(batch), inputs.shape[1])) >= config.dropout
    for table_inputs, keep_mask in zip(inputs.split(counts.tolist()), keep_masks, strict=True):
        table_inputs *= torch.from_numpy(keep_mask.astype(np.float32) / (1 - config.dropout))
    embeddings, flat_scores = score_candidates(weights, inputs)
    padding = torch.from_numpy(np.where(is_valid, 0, _PADDING_SCORE).astype(np.float32))
    scores = flat_scores[indices] + padding
    relevance = torch.from_numpy(np.concatenate([e.relevance for e in batch])).float()[indices]

    top_indices = scores.topk(min(RERANK_COUNT, scores.shape[1])).indices
    pairwise = [
        estimate_stored_agreement(example.pair_signatures[np.minimum(top, count - 1)])
        for example, top, count in zip(batch, top_indices.numpy(), counts, strict=True)
    ]
    agreement, containment = torch.from_numpy(np.array(pairwise)).unbind(1)
    top_inputs = embeddings[indices.gather(1, top_indices)], scores.gather(1, top_indices)
    reranked_scores = rerank_candidates(torch, weights, *top_inputs, agreement, containment)
    return _compute_listwise_loss(scores, relevance, padding, config) + _compute_listwise_loss(
        reranked_scores, relevance.gather(1, top_indices), padding.gather(1, top_indices), config
    )


def _compute_listwise_loss(
    scores: torch.Tensor, relevance: torch.Tensor, padding: torch.Tensor, config: StageConfig
) -> torch.Tensor:
    """Compute the cross-entropy against a softmax of ``relevance``, minus the expected relevance.

    The cross-entropy of a table is weighted by its highest relevance. A table on which no candidate
    matches the labels has a flat target, and so contributes little.
    """
    log_probabilities = scores.log_softmax(1)
    target = (relevance / config.temperature + padding).softmax(1)
    max_relevance = (relevance + padding).amax(1).clamp(min=0)
    cross_entropy = -(target * log_probabilities).sum(1) * max_relevance
    expected_relevance = (log_probabilities.exp() * relevance).sum(1)
    return (cross_entropy - config.expected_relevance_weight * expected_relevance).mean()
