"""A labeller modelled on Sato: a per-column network with topic features, and a linear-chain CRF.

As in the task-discovery thesis, the column name and the table context are added to Sato's inputs.
"""

import string
import zlib
from collections.abc import Sequence

import numpy as np
from scipy.special import digamma

from covey.geometry.arrays import FloatArray, IntArray
from covey.labellers.distillation import load_word_vectors
from covey.labellers.optimization import train_with_one_cycle
from covey.labellers.statistics import FactorizedColumn, compute_value_statistics
from covey.labellers.word_vectors import WordVectors, split_words
from covey.nn.initialization import initialize_layers
from covey.nn.layers import Dropout, Tensor, Weights, apply_linear, relu, skip_dropout, softmax
from covey.nn.training import import_torch
from covey.plugins import Bundle
from covey.plugins.labelling import LABELS, ColumnScorer, LabelledTable, Settings, TableSample

_CHARACTERS = np.frombuffer((string.ascii_lowercase + string.digits + " .,-/:%$_(").encode(), "u1")
_VALUES_PER_COLUMN, _HASH_BUCKET_COUNT = 24, 1024
_GROUP_SIZE, _HIDDEN_SIZE = 32, 96
_FEATURE_GROUPS = ("characters", "cell_words", "statistics", "name", "context", "topic")
_CRF_ITERATIONS = 12


def _join_column_values(sample: TableSample) -> list[str]:
    """Join evenly spaced values of each column into one text."""
    step = max(1, sample.n_rows // _VALUES_PER_COLUMN)
    return [" ".join(str(value)[:40] for value in column[::step]) for column in sample.columns]


def _count_words(sample: TableSample) -> FloatArray:
    """Compute the table's hashed, log-scaled bag of words. Numbers of one length are one word."""
    words = [word for text in _join_column_values(sample) for word in set(split_words(text))]
    keys = ("0" * len(word) if word.isdigit() else word for word in words)
    buckets = [zlib.crc32(key.encode()) % _HASH_BUCKET_COUNT for key in keys]
    return np.log1p(np.bincount(np.array(buckets, dtype=np.int64), minlength=_HASH_BUCKET_COUNT))


def _infer_topic_proportions(topics: FloatArray, counts: FloatArray) -> FloatArray:
    """Run LDA's variational inference on one document; ``topics`` is exp E[log p(word | topic)]."""
    gamma = np.ones(len(topics))
    for _ in range(30):
        expected = np.exp(digamma(gamma) - digamma(gamma.sum()))
        gamma = 1 / len(topics) + expected * (topics @ (counts / (expected @ topics + 1e-100)))
    return gamma / gamma.sum()


def _extract_features(
    vectors: WordVectors, topics: FloatArray, sample: TableSample
) -> list[FloatArray]:
    """Return one matrix for each of `_FEATURE_GROUPS`, with a row for each column."""
    texts = _join_column_values(sample)
    encoded = (np.frombuffer(text.lower().encode(errors="replace"), "u1") for text in texts)
    frequencies = [np.bincount(t, minlength=256)[_CHARACTERS] / max(len(t), 1) for t in encoded]
    scale = np.sqrt(vectors.dimension_count) / 2
    return [
        3 * np.sqrt(frequencies),
        scale * np.array([vectors.embed_text(text) for text in texts]),
        2 * np.array([compute_value_statistics(FactorizedColumn(c)) for c in sample.columns]),
        scale * np.array([vectors.embed_text(name) for name in sample.names]),
        np.tile(scale * vectors.embed_text(sample.context), (len(texts), 1)),
        np.tile(3 * _infer_topic_proportions(topics, _count_words(sample)), (len(texts), 1)),
    ]


def _compute_logits(weights: Weights, features: Sequence[Tensor], dropout: Dropout) -> Tensor:
    """Apply Sherlock's architecture: a subnetwork for each feature group, then a joint layer."""
    hidden = sum(
        apply_linear(weights, f"{name}.out", relu(apply_linear(weights, name, dropout(X, 0.25))))
        for name, X in zip(_FEATURE_GROUPS, features, strict=True)
    )
    return apply_linear(weights, "labels", dropout(relu(hidden), 0.3))


def compute_crf_marginals(unary: FloatArray, pairwise: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Run the forward-backward algorithm on the log-potentials ``unary`` and ``pairwise``.

    Return the label probabilities of each column, and the expected counts of adjacent label pairs.
    """
    emission, transition = softmax(np, unary) + 1e-12, np.exp(pairwise)
    forward, backward = emission.copy(), np.ones_like(emission)
    for i in range(1, len(emission)):
        forward[i] *= forward[i - 1] @ transition / forward[i - 1].sum()
        backward[-i - 1] = transition @ (emission[-i] * backward[-i]) / backward[-i].sum()
    marginals = forward * backward
    pair_marginals = forward[:-1, :, None] * transition * (emission * backward)[1:, None, :]
    pair_marginals /= pair_marginals.sum(axis=(1, 2), keepdims=True)
    return marginals / marginals.sum(axis=1, keepdims=True), pair_marginals.sum(axis=0)


def _fit_transitions(logits: Sequence[FloatArray], labels: Sequence[IntArray]) -> FloatArray:
    """Fit the pairwise log-potentials by iterative scaling to the counts of adjacent labels."""
    observed = np.ones((len(LABELS), len(LABELS)))
    for table_labels in labels:
        np.add.at(observed, (table_labels[:-1], table_labels[1:]), 1)
    pairwise = np.zeros_like(observed)
    for _ in range(_CRF_ITERATIONS):
        expected = 1 + sum(compute_crf_marginals(unary, pairwise)[1] for unary in logits)
        pairwise += 0.7 * np.log(observed / expected)
    return pairwise


def _compute_loss(weights: Weights, batch: list[tuple[list[FloatArray], IntArray]]) -> Tensor:
    torch = import_torch()
    features, labels = zip(*batch, strict=True)
    groups = [torch.tensor(np.vstack(group)).float() for group in zip(*features, strict=True)]
    logits = _compute_logits(weights, groups, torch.nn.functional.dropout)
    return torch.nn.functional.cross_entropy(logits, torch.tensor(np.concatenate(labels)))


def fit_weights(tables: Sequence[LabelledTable], settings: Settings) -> Bundle:
    """Fit the topic model, the network and the CRF, in that order."""
    from sklearn.decomposition import LatentDirichletAllocation

    vectors, seed = load_word_vectors(), settings["seed"]
    documents = np.array([_count_words(table.sample) for table in tables])
    lda = LatentDirichletAllocation(max(settings["topics"], 1), max_iter=5, random_state=seed)
    topics = lda.fit(documents + 1e-9 * (not documents.any())).exp_dirichlet_component_
    examples = [(_extract_features(vectors, topics, t.sample), t.label_indices) for t in tables]

    shapes = {"labels": (_HIDDEN_SIZE, len(LABELS))}
    for name, group in zip(_FEATURE_GROUPS, examples[0][0], strict=True):
        shapes |= {name: (group.shape[1], _GROUP_SIZE), f"{name}.out": (_GROUP_SIZE, _HIDDEN_SIZE)}
    weights = initialize_layers(shapes, np.random.default_rng(seed), "uniform", weight_suffix="")
    weights = train_with_one_cycle(weights, _compute_loss, examples, settings, seed)
    logits = [_compute_logits(weights, features, skip_dropout) for features, _ in examples]
    pairwise = _fit_transitions(logits, [labels for _, labels in examples])
    return vectors.add_to_bundle(Bundle({}, {**weights, "topics": topics, "pairwise": pairwise}))


def load_scorer(weights: Bundle) -> ColumnScorer:
    """Return a function that computes the CRF marginals of each column of a table."""
    vectors, arrays = WordVectors.from_bundle(weights), weights.arrays

    def score_columns(sample: TableSample) -> FloatArray:
        features = _extract_features(vectors, arrays["topics"], sample)
        logits = _compute_logits(arrays, features, skip_dropout)
        return compute_crf_marginals(logits, arrays["pairwise"])[0]

    return score_columns
