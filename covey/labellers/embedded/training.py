"""Training of the embedded labeller, on labelled tables and on the packaged synthetic headers."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from covey._utils.optional import import_optional
from covey.geometry.arrays import FloatArray, IntArray
from covey.labellers.distillation import load_word_vectors
from covey.labellers.embedded import network
from covey.labellers.embedded.features import ColumnFeaturizer
from covey.labellers.embedded.resources import read_lexicon, read_synthetic_headers
from covey.labellers.embedded.scoring import (
    RANKER_PREFIX,
    TREE_PREFIX,
    build_network_inputs,
    build_tree_inputs,
)
from covey.labellers.optimization import train_with_one_cycle
from covey.labellers.runtime import OTHER, TARGET_CODES
from covey.nn.forest import convert_booster_to_arrays
from covey.nn.layers import Tensor, Weights
from covey.nn.training import import_torch
from covey.plugins import Arrays, Bundle
from covey.plugins.labelling import LABELS, LabelledTable, Settings

# Data augmentation: the probability of dropping a column labelled "other", and that of masking all
# the value features of a table.
_COLUMN_DROP_RATE, _VALUE_MASK_RATE = 0.15, 0.2
_BOOSTER_PARAMS = {
    "num_leaves": 24,
    "feature_fraction": 0.3,
    "min_data_in_leaf": 10,
    "lambda_l2": 3,
    "max_bin": 31,
    "extra_trees": True,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}
_CLASSIFIER_PARAMS = {"objective": "multiclass", "num_class": len(LABELS)}
_RANKER_PARAMS = {"objective": "lambdarank", "lambdarank_truncation_level": 3}
# The learning rate of the booster multiplied by its number of iterations.
_CUMULATIVE_LEARNING_RATE = 15.0


def fit_weights(tables: Sequence[LabelledTable], settings: Settings) -> Bundle:
    """Fit the boosted trees, the target ranker and ``settings["networks"]`` networks."""
    vectors, lexicon = load_word_vectors(settings["distil_from"]), read_lexicon()
    featurizer = ColumnFeaturizer(vectors, lexicon)
    features = [featurizer.featurize_table(table.sample) for table in tables]
    labels = [table.label_indices for table in tables]
    scaling = _fit_scaling("header", [f.header for f in features])
    scaling |= _fit_scaling("cells", [f.values for f in features if f.values is not None])
    for header in read_synthetic_headers() if settings["invented"] else ():
        features.append(featurizer.featurize_header(header.names, header.kinds, header.context))
        labels.append(np.array([LABELS.index(label) for label in header.labels]))

    tree_inputs = np.vstack([build_tree_inputs(f, scaling) for f in features])
    arrays = {**scaling, **_fit_trees(tree_inputs, labels, settings)}
    examples = list(zip((build_network_inputs(f, scaling) for f in features), labels, strict=True))
    prefixes = [f"network{index}." for index in range(settings["networks"])]
    for seed, prefix in enumerate(prefixes, start=settings["seed"] * len(prefixes)):
        loss = partial(_compute_loss, np.random.default_rng(seed), len(scaling["cells.mean"]) + 1)
        weights = network.initialize_weights(examples[0][0].shape[1], seed)
        weights = train_with_one_cycle(weights, loss, examples, settings, seed)
        arrays |= {prefix + name: array.astype(np.float16) for name, array in weights.items()}
    return vectors.add_to_bundle(Bundle({"lexicon": lexicon, "networks": prefixes}, arrays))


def _fit_scaling(name: str, matrices: Sequence[FloatArray]) -> dict[str, np.ndarray]:
    """Compute the mean and the regularized standard deviation of the feature group ``name``."""
    X = np.vstack(matrices)
    return {f"{name}.mean": X.mean(axis=0), f"{name}.spread": X.std(axis=0) + 0.1}


def _fit_trees(X: FloatArray, labels: Sequence[IntArray], settings: Settings) -> Arrays:
    """Fit a classifier of the columns, and a ranker of the targets within each table."""
    lightgbm = import_optional("lightgbm", "Training a labeller", "train")
    learning_rate = min(_CUMULATIVE_LEARNING_RATE / settings["trees"], 0.2)
    params = _BOOSTER_PARAMS | {"learning_rate": learning_rate, "seed": settings["seed"]}
    y, tree_count = np.concatenate(labels), settings["trees"]
    classifier = lightgbm.train(params | _CLASSIFIER_PARAMS, lightgbm.Dataset(X, y), tree_count)
    targets = lightgbm.Dataset(X, np.isin(y, TARGET_CODES), group=list(map(len, labels)))
    ranker = lightgbm.train(params | _RANKER_PARAMS, targets, tree_count)
    arrays = convert_booster_to_arrays(classifier, TREE_PREFIX)
    return arrays | convert_booster_to_arrays(ranker, RANKER_PREFIX)


def _compute_loss(
    rng: np.random.Generator,
    value_input_count: int,
    weights: Weights,
    batch: list[tuple[FloatArray, IntArray]],
) -> Tensor:
    """Compute the cross-entropy of an augmented ``batch``.

    Dropping columns, and masking the last ``value_input_count`` inputs of some tables, keeps the
    network from depending on a single kind of feature.
    """
    torch = import_torch()
    inputs, labels = (np.concatenate(arrays) for arrays in zip(*batch, strict=True))
    table_indices = np.repeat(np.arange(len(batch)), [len(y) for _, y in batch])
    inputs[(rng.random(len(batch)) < _VALUE_MASK_RATE)[table_indices], -value_input_count:] = 0
    keep_mask = (labels != OTHER) | (rng.random(len(labels)) > _COLUMN_DROP_RATE)
    keep_mask[0] = True
    offsets, mask = map(torch.tensor, network.build_attention_inputs(table_indices[keep_mask]))
    X, y = torch.tensor(inputs[keep_mask]).float(), torch.tensor(labels[keep_mask])
    dropout, softmax = torch.nn.functional.dropout, torch.nn.Softmax(dim=-1)
    logits = network.compute_logits(weights, X, offsets, mask.float(), dropout, softmax)
    return torch.nn.functional.cross_entropy(logits, y, label_smoothing=0.02)
