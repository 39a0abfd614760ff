"""The three-level set network of Dataset2Vec and UD2V, evaluated on a grid.

    phi(table) = h(pool over items of g(pool over the item's pairs (a, b) of f(a, b)))

Both members of a pair lie in [0, 1]. Linear binning of the pairs onto a grid reduces an item to a
matrix of *pair counts*. The inner pooling is then one product of those counts with f on the grid.

A description holds statistics for each half of the rows, because the same-source loss trains the
network to recognize two halves as one table.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from covey.geometry.arrays import FloatArray
from covey.nn.initialization import initialize_mlp
from covey.nn.layers import Tensor, Weights, apply_mlp, relu
from covey.plugins import Arrays, Bundle, Params

# The architecture of the clustering thesis.
DEFAULT_LAYER_SIZES = {"f": (8, 8, 8), "g": (16, 16, 8), "h": (8, 8, 8)}

# Cumulative pooling divides its sums by those of a typical table. This only rescales the weights of
# the next layer, and lets one learning rate suit both kinds of pooling. "sum" pooling does not.
TYPICAL_PAIR_COUNT, TYPICAL_ITEM_COUNT = 250_000, 10

PairCounter = Callable[[Arrays, slice], FloatArray]
"""Maps a description and a slice of its two halves to counts, items by grid rows by columns."""


class SetNetworkInputs(NamedTuple):
    """A batch of tables, as the grid and the two pooling matrices.

    Attributes
    ----------
    grid : array or tensor of shape (point_count, 2)
        The coordinates of the grid points.
    pair_pooling : array or tensor of shape (item_count, point_count)
        The weight of each grid point in each item.
    item_pooling : array or tensor of shape (table_count, item_count)
        The weight of each item in each table.
    """

    grid: Tensor
    pair_pooling: Tensor
    item_pooling: Tensor


def embed_tables(weights: Weights, inputs: SetNetworkInputs) -> Tensor:
    """Run the forward pass, and return one embedding for each table of ``inputs``."""
    items = apply_mlp(weights, "g", inputs.pair_pooling @ apply_mlp(weights, "f", inputs.grid))
    return apply_mlp(weights, "h", inputs.item_pooling @ items)


def embed_pair_counts(count_pairs: PairCounter, description: Arrays, weights: Bundle) -> FloatArray:
    """Embed one table from the pair counts of all its rows, in double precision."""
    pooling = weights.meta["pooling"]
    inputs = build_inputs([count_table_pairs(count_pairs, description, pooling)], pooling, float)
    return embed_tables(weights.arrays, inputs)[0]


def count_table_pairs(count_pairs: PairCounter, description: Arrays, pooling: str) -> FloatArray:
    """Count the pairs of both halves. "sum" pooling extrapolates them to the unsampled table."""
    scale = description["pair_scale"] if pooling == "sum" else 1
    return count_pairs(description, slice(None)) * scale


def build_inputs(tables: Sequence[FloatArray], pooling: str, dtype: type) -> SetNetworkInputs:
    """Batch the pair counts of ``tables``, for "average", "cumulative" or "sum" pooling."""
    axes = np.meshgrid(*(np.linspace(0, 1, size) for size in tables[0].shape[1:]), indexing="ij")
    grid: FloatArray = np.stack(axes, axis=-1).reshape(-1, 2).astype(dtype)
    pair_pooling: FloatArray = np.concatenate(tables, dtype=dtype).reshape(-1, len(grid))
    item_counts = np.array([len(table) for table in tables])
    item_pooling: FloatArray = np.repeat(np.eye(len(tables), dtype=dtype), item_counts, axis=1)
    if pooling == "average":
        pair_pooling /= np.maximum(pair_pooling.sum(axis=1, keepdims=True), 1)
        item_pooling /= item_counts[:, None]
    elif pooling == "cumulative":
        pair_pooling /= TYPICAL_PAIR_COUNT
        item_pooling /= TYPICAL_ITEM_COUNT
    return SetNetworkInputs(grid, pair_pooling, item_pooling)


def initialize_weights(settings: Params, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Draw the initial weights of f, g and h.

    A level has `DEFAULT_LAYER_SIZES`, unless ``settings`` has ``<level>_width``. It then has
    ``<level>_depth`` layers of that size.
    """
    weights: dict[str, np.ndarray] = {}
    activations, input_size = rng.random((256, 2), dtype=np.float32), 2
    for level, default_sizes in DEFAULT_LAYER_SIZES.items():
        hidden_size = settings.get(f"{level}_width")
        depth = settings.get(f"{level}_depth", len(default_sizes))
        sizes = [hidden_size] * depth if hidden_size else default_sizes
        weights |= initialize_level(level, [input_size, *sizes], settings, rng)
        input_size = sizes[-1]
        if settings.get("literal"):
            continue
        # Half the units of such narrow layers would start inactive, so each bias is shifted to
        # centre its unit on a table of uniform noise.
        for index in range(len(sizes)):
            outputs = activations @ weights[f"{level}.{index}.weight"]
            weights[f"{level}.{index}.bias"] -= outputs.mean(axis=0)
            activations = relu(outputs + weights[f"{level}.{index}.bias"])
        activations = activations.mean(axis=0, keepdims=True)
    return weights


def initialize_level(
    name: str, sizes: Sequence[int], settings: Params, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Draw one perceptron: He weights, or PyTorch's default if ``settings["literal"]`` is true."""
    if not settings.get("literal"):
        return initialize_mlp(name, sizes, rng)
    return {
        f"{name}.{index}.{kind}": (rng.uniform(-1, 1, shape) / fan_in**0.5).astype(np.float32)
        for index, (fan_in, fan_out) in enumerate(pairwise(sizes))
        for kind, shape in (("weight", (fan_in, fan_out)), ("bias", (fan_out,)))
    }


def compute_bin_weights(values: FloatArray, grid_size: int) -> FloatArray:
    """Bin ``values`` linearly: add an axis with each value's weight on each of the grid points."""
    positions = np.clip(values, 0, 1)[..., None] * (grid_size - 1)
    return np.maximum(1 - np.abs(positions - np.arange(grid_size)), 0)
