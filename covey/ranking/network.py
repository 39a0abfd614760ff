"""The ranking network, written in operations common to NumPy (inference) and torch (training).

An encoder scores each candidate independently. A reranker then adjusts the top scores by attention
over the candidates that agree with, contain, refine or disagree with each one. The reranker mainly
determines the number of clusters.
"""

from typing import Any

import numpy as np

from covey.geometry.arrays import FloatArray
from covey.nn.layers import Tensor, Weights, apply_linear, relu, softmax

# Number of top-scoring candidates that the reranker receives.
RERANK_COUNT = 40


def normalize_features(features: FloatArray, means: FloatArray, stds: FloatArray) -> np.ndarray:
    """Standardize each feature twice: over the training tables and over this table's candidates.

    Parameters
    ----------
    features : ndarray of shape (n_candidates, n_features)
        Feature matrix of one table.
    means, stds : ndarray of shape (n_features,)
        Statistics of the training set.

    Returns
    -------
    ndarray of shape (n_candidates, 2 * n_features)
        Both sets of z-scores as float32, each clipped to [-5, 5].
    """
    clipped = np.clip(features, means - 5 * stds, means + 5 * stds).astype(np.float32)
    global_z = (clipped - means) / stds
    table_z = (global_z - global_z.mean(axis=0)) / (global_z.std(axis=0) + 0.15)
    return np.hstack([global_z, np.clip(table_z, -5, 5)]).astype(np.float32)


def get_layer_shapes(input_size: int, hidden_size: int) -> dict[str, tuple[int, int]]:
    """Return the weight shape ``(fan_in, fan_out)`` of each linear layer, by layer name."""
    embedding_size = hidden_size // 2
    return {
        "encoder_1": (input_size, hidden_size),
        "encoder_2": (hidden_size, embedding_size),
        "score_head": (embedding_size, 1),
        "reranker_1": (5 * embedding_size + 4, hidden_size),
        "reranker_2": (hidden_size, embedding_size),
        "rerank_head": (embedding_size, 1),
    }


def score_candidates(weights: Weights, inputs: Tensor) -> tuple[Tensor, Tensor]:
    """Return the embedding and the initial score of each row of the normalized ``inputs``."""
    hidden = relu(apply_linear(weights, "encoder_1", inputs))
    embeddings = relu(apply_linear(weights, "encoder_2", hidden))
    return embeddings, apply_linear(weights, "score_head", embeddings)[..., 0]


def rerank_candidates(
    xp: Any,
    weights: Weights,
    embeddings: Tensor,
    scores: Tensor,
    agreement: Tensor,
    containment: Tensor,
) -> Tensor:
    """Compute the final scores of the top candidates.

    Parameters
    ----------
    xp : module
        ``numpy`` or ``torch``.
    weights : mapping of str to tensor
        Parameters of one network.
    embeddings, scores : tensor of shape (..., n, embedding_size) and (..., n)
        Output of ``score_candidates`` for the top ``n`` candidates.
    agreement, containment : tensor of shape (..., n, n)
        Output of ``estimate_pairwise_agreement`` for the same candidates.

    Returns
    -------
    tensor of shape (..., n)
        ``scores`` plus the reranker's correction.
    """
    probabilities = softmax(xp, scores)[..., None, :]
    refines, similarity = containment.clip(0, 1) ** 2, agreement.clip(0, 1)
    contains = refines.swapaxes(-1, -2)
    relations = similarity**4, refines * (1 - contains), contains * (1 - refines), 1 - similarity
    messages, attention_sums = [], []
    for relation in relations:
        attention = relation * probabilities
        attention_sums.append(attention.sum(-1)[..., None])
        messages.append(attention @ embeddings / (attention_sums[-1] + 0.05))
    hidden = xp.concatenate([embeddings, *messages, *attention_sums], -1)
    for layer in ("reranker_1", "reranker_2"):
        hidden = relu(apply_linear(weights, layer, hidden))
    return scores + apply_linear(weights, "rerank_head", hidden)[..., 0]
