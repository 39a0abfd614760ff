"""Siamese training of a set network, so that similar tables get nearby embeddings."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

from covey.geometry.arrays import FloatArray, IntArray
from covey.meta_extractors import set_network
from covey.meta_extractors.set_network import PairCounter, SetNetworkInputs, embed_tables
from covey.nn.layers import Tensor, Weights, apply_mlp, relu
from covey.nn.training import OptimizerConfig, import_torch, train_network
from covey.plugins import Bundle, Choice, Context, Example, Float, Int, Params, Space

DEFAULT_SETTINGS: Params = {
    "pooling": "average",
    "loss": "contrastive",
    "margin": 1.0,
    "gamma": 1.0,
    "epochs": 10,
    "optimizer": "adam",
    "rate": 0.003,
}
SEARCH_SPACE: Space = {
    **{f"{level}_width": Choice((8, 16, 32)) for level in "fgh"},
    **{f"{level}_depth": Int(1, 4) for level in "fgh"},
    "rate": Float(3e-4, 3e-2, log=True),
}

_BATCH_SIZE = 100
# The number of pairs of the 65 tables in the clustering thesis. A larger corpus draws this many
# pairs anew in each epoch.
_MAX_PAIRS_PER_EPOCH = 2100
_HEAD_SIZES = (16, 16, 8, 1)


def fit_set_network(
    count_pairs: PairCounter, examples: Sequence[Example], settings: Params, context: Context
) -> Bundle:
    """Train a set network on pairs of tables.

    Parameters
    ----------
    count_pairs : callable
        ``count_pairs(description, halves)`` returns the pair counts of the selected row halves.
    examples : sequence of Example
        The training tables. Two tables are similar if they have the same best algorithm. Under the
        "same-source" loss, the two halves of one table are similar instead.
    settings : mapping
        Overrides of `DEFAULT_SETTINGS`, and the layer sizes in `SEARCH_SPACE`.
    context : Context
        Supplies the random seed.

    Returns
    -------
    Bundle
        The settings and the weights. With no epochs or one example, the weights are untrained.
    """
    settings, rng = DEFAULT_SETTINGS | settings, np.random.default_rng(context.seed)
    encoder = set_network.initialize_weights(settings, rng)
    if not settings["epochs"] or len(examples) < 2:
        return Bundle(settings, encoder)
    torch = import_torch()
    if settings["loss"] == "same-source":
        tables = [
            _subsample_items(count_pairs(example.description, slice(half, half + 1)), rng)
            for example in examples
            for half in range(2)
        ]
        classes = np.arange(len(tables)) // 2
    else:
        count_all_pairs = partial(set_network.count_table_pairs, count_pairs)
        tables = [count_all_pairs(example.description, settings["pooling"]) for example in examples]
        classes = np.array([example.ari.argmax() for example in examples])
    arrays = set_network.build_inputs(tables, settings["pooling"], np.float32)
    inputs = SetNetworkInputs(*map(torch.from_numpy, arrays))
    initial_embeddings = embed_tables(encoder, arrays)
    embedding_size = initial_embeddings.shape[1]
    head = set_network.initialize_level("head", [2 * embedding_size, *_HEAD_SIZES], settings, rng)

    def compute_loss(weights: Weights, batch: tuple[IntArray, IntArray]) -> Tensor:
        embeddings = embed_tables(weights, inputs)
        targets = torch.from_numpy(classes[batch[0]] != classes[batch[1]]).float()
        first, second = embeddings[batch[0]], embeddings[batch[1]]
        return _compute_pair_loss(weights, first, second, targets, settings)

    batches = list(_sample_pair_batches(len(tables), settings, rng))
    if settings["pooling"] == "sum":
        # Raw sums give embeddings of 1e5 and more, and the curvature grows with their square.
        settings["rate"] /= max(float(np.square(initial_embeddings).sum(axis=1).mean()), 1.0)
    config = OptimizerConfig(settings["rate"], algorithm=settings["optimizer"])
    trained_weights = train_network(encoder | head, compute_loss, batches, config)
    return Bundle(settings, {name: trained_weights[name] for name in encoder})


def _subsample_items(pair_counts: FloatArray, rng: Generator) -> FloatArray:
    """Drop a random third of the items."""
    item_count = len(pair_counts)
    return pair_counts[rng.permutation(item_count)[: item_count - item_count // 3]]


def _sample_pair_batches(
    table_count: int, settings: Params, rng: Generator
) -> Iterator[tuple[IntArray, IntArray]]:
    """Yield the table indices of the first and the second members of each batch of pairs."""
    pair_count = min(table_count * (table_count - 1) // 2, _MAX_PAIRS_PER_EPOCH)
    if settings.get("literal"):  # Each epoch shuffles the pairs, and so repeats none.
        for _ in range(settings["epochs"]):
            pairs = rng.permutation(np.column_stack(np.triu_indices(table_count, 1)))[:pair_count]
            for batch in np.split(pairs, range(_BATCH_SIZE, pair_count, _BATCH_SIZE)):
                yield batch[:, 0], batch[:, 1]
        return
    for _ in range(settings["epochs"] * -(-pair_count // _BATCH_SIZE)):
        first = rng.integers(table_count, size=_BATCH_SIZE)
        second = (first + rng.integers(1, table_count, size=_BATCH_SIZE)) % table_count
        if settings["loss"] == "same-source":  # Uniform sampling rarely pairs halves of one table.
            second[::2] = first[::2] ^ 1
        yield first, second


def _compute_pair_loss(
    weights: Weights, first: Tensor, second: Tensor, targets: Tensor, settings: Params
) -> Tensor:
    """Compute ``settings["loss"]`` for pairs of embeddings; ``targets`` is 1 where dissimilar."""
    torch, loss_name = import_torch(), settings["loss"]
    if loss_name == "cross-entropy":
        logits = apply_mlp(weights, "head", torch.cat([first, second], 1), linear_output=True)[:, 0]
        return _average_by_class(torch.nn.functional.softplus(logits) - targets * logits, targets)
    # The epsilon keeps the gradient of the square root finite at zero.
    distances = (((first - second) ** 2).sum(dim=1) + 1e-12).sqrt()
    if loss_name == "contrastive":
        violations = relu(settings["margin"] - distances)
        return ((1 - targets) * distances**2 + targets * violations**2).mean() / 2
    if loss_name == "same-source":
        # Binary cross-entropy, in which exp(-gamma * distance) is the probability of one source.
        similar_loss = settings["gamma"] * distances
        dissimilar_loss = -torch.log(1e-6 - torch.expm1(-similar_loss))
        return _average_by_class((1 - targets) * similar_loss + targets * dissimilar_loss, targets)
    raise ValueError(f"loss={loss_name!r} is not 'contrastive', 'cross-entropy' or 'same-source'.")


def _average_by_class(losses: Tensor, targets: Tensor) -> Tensor:
    """Average ``losses`` so that similar and dissimilar pairs have equal total weight."""
    masks = targets, 1 - targets
    return sum((losses * mask).sum() / mask.sum().clip(min=1) for mask in masks) / 2
