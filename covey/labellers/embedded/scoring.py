"""Inference for the embedded labeller: its networks, its boosted trees and its target ranker."""

import numpy as np

from covey.geometry.arrays import FloatArray
from covey.labellers.embedded.features import ColumnFeaturizer, LabellerFeatures
from covey.labellers.embedded.network import build_attention_inputs, compute_logits
from covey.labellers.runtime import TARGET_CODES
from covey.labellers.word_vectors import WordVectors
from covey.nn.forest import compute_forest_scores
from covey.nn.layers import softmax
from covey.plugins import Arrays, Bundle
from covey.plugins.labelling import ColumnScorer, TableSample

TREE_PREFIX, RANKER_PREFIX = "trees.", "ranker."
_EMBEDDING_SCALE = 4.0
_TREE_EMBEDDING_SIZE = 48
_MISSING_VALUE = -9.0
_TREE_WEIGHT = 0.3
_RANKER_WEIGHT = 0.6


def build_network_inputs(features: LabellerFeatures, scaling: Arrays) -> FloatArray:
    """Standardize ``features`` by ``scaling``, and append an indicator that values are present.

    Absent value features are zero.
    """
    values = np.zeros((len(features.header), len(scaling["cells.mean"]) + 1))
    if features.values is not None:
        values[:, :-1] = (features.values - scaling["cells.mean"]) / scaling["cells.spread"]
        values[:, -1] = 1
    header = (features.header - scaling["header.mean"]) / scaling["header.spread"]
    return np.hstack([_EMBEDDING_SCALE * features.name_embeddings, header, values]).clip(-8, 8)


def build_tree_inputs(features: LabellerFeatures, scaling: Arrays) -> FloatArray:
    """Concatenate the unscaled ``features``. Absent value features are `_MISSING_VALUE`."""
    values = features.values
    if values is None:
        values = np.full((len(features.header), len(scaling["cells.mean"])), _MISSING_VALUE)
    return np.hstack([features.header, values, features.name_embeddings[:, :_TREE_EMBEDDING_SIZE]])


def load_scorer(weights: Bundle) -> ColumnScorer:
    """Return a function that computes the label probabilities of each column of a table."""
    arrays = weights.arrays
    featurizer = ColumnFeaturizer(WordVectors.from_bundle(weights), weights.meta["lexicon"])
    networks = [
        {k.removeprefix(prefix): v.astype(float) for k, v in arrays.items() if k.startswith(prefix)}
        for prefix in weights.meta["networks"]
    ]

    def score_columns(sample: TableSample) -> FloatArray:
        features = featurizer.featurize_table(sample)
        assert features.values is not None
        features = features._replace(values=features.values[:, : len(arrays["cells.mean"])])
        inputs = build_network_inputs(features, arrays)
        offsets, mask = build_attention_inputs(np.zeros(len(inputs), dtype=np.int64))
        logits = [compute_logits(network, inputs, offsets, mask) for network in networks]
        network_probabilities = softmax(np, np.array(logits)).mean(axis=0)
        X = build_tree_inputs(features, arrays)
        tree_probabilities = softmax(np, compute_forest_scores(arrays, X, TREE_PREFIX))
        mean = (1 - _TREE_WEIGHT) * network_probabilities + _TREE_WEIGHT * tree_probabilities
        if f"{RANKER_PREFIX}roots" not in arrays:  # Version 1 weights have no ranker.
            return mean
        return _rerank_targets(mean, compute_forest_scores(arrays, X, RANKER_PREFIX)[:, 0])

    return score_columns


def _rerank_targets(probabilities: FloatArray, ranker_scores: FloatArray) -> FloatArray:
    """Add ``ranker_scores`` to the log-odds of being a target.

    The scores only order the columns of a table, so the sum is rescaled to the mean and the
    standard deviation of the original log-odds.
    """
    totals = probabilities[:, TARGET_CODES].sum(axis=1).clip(1e-9, 1 - 1e-9)
    log_odds = np.log(totals / (1 - totals))
    blended = log_odds + _RANKER_WEIGHT * ranker_scores
    blended = log_odds.mean() + (blended - blended.mean()) * log_odds.std() / (blended.std() or 1)
    weighted = probabilities.copy()
    weighted[:, TARGET_CODES] *= np.exp(blended - log_odds)[:, None]
    return weighted / weighted.sum(axis=1, keepdims=True)
