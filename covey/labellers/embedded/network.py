"""The network of the embedded labeller: one self-attention layer over the columns of a table."""

from collections.abc import Callable
from functools import partial

import numpy as np

from covey.geometry.arrays import FloatArray, IntArray
from covey.nn.initialization import initialize_layers
from covey.nn.layers import Dropout, Tensor, Weights, apply_linear, relu, skip_dropout, softmax
from covey.plugins.labelling import LABELS

_HIDDEN_SIZE, _HEAD_COUNT, _MAX_OFFSET = 64, 4, 2
_numpy_softmax = partial(softmax, np)


def initialize_weights(input_size: int, seed: int) -> dict[str, np.ndarray]:
    """Draw the linear layers, and set the relative position bias of each attention head."""
    shapes = {"in": (input_size, _HIDDEN_SIZE), "attend": (_HIDDEN_SIZE, 3 * _HIDDEN_SIZE)}
    shapes["labels"] = (_HIDDEN_SIZE, len(LABELS))
    shapes |= dict.fromkeys(("own", "others", "both", "mixed"), (_HIDDEN_SIZE, _HIDDEN_SIZE))
    weights = initialize_layers(shapes, np.random.default_rng(seed), "uniform", weight_suffix="")
    # The heads initially attend to all columns, to the left, to the right, and to other columns.
    position_bias = [[0, 0, 0, 0, 0], [0, 2, -2, 0, 0], [0, 0, -2, 2, 0], [0, 0, -2, 0, 0]]
    return weights | {"nearness": np.array(position_bias, dtype=np.float32)}


def build_attention_inputs(table_indices: IntArray) -> tuple[IntArray, FloatArray]:
    """Build the relative position indices and the additive attention mask of concatenated tables.

    ``table_indices`` is the table of each column. The mask blocks attention between tables.
    """
    positions = np.arange(len(table_indices))
    offsets = (positions - positions[:, None]).clip(-_MAX_OFFSET, _MAX_OFFSET) + _MAX_OFFSET
    return offsets, np.where(table_indices[:, None] == table_indices, 0.0, -1e4)


def compute_logits(
    weights: Weights,
    inputs: Tensor,
    offsets: Tensor,
    mask: Tensor,
    dropout: Dropout = skip_dropout,
    normalize: Callable[[Tensor], Tensor] = _numpy_softmax,
) -> Tensor:
    """Compute the label logits of each column.

    ``offsets`` and ``mask`` come from `build_attention_inputs`. The defaults of ``dropout`` and of
    ``normalize``, the softmax of the attention, are for inference. Training passes torch's.
    """
    apply_layer = partial(apply_linear, weights)
    residual = relu(apply_layer("in", dropout(inputs, 0.2)))
    hidden = dropout(residual, 0.2)
    heads = apply_layer("attend", hidden).reshape(len(hidden), 3 * _HEAD_COUNT, -1).swapaxes(0, 1)
    queries, keys, values = (heads[i * _HEAD_COUNT : (i + 1) * _HEAD_COUNT] for i in range(3))
    scores = queries @ keys.swapaxes(1, 2) / 4 + weights["nearness"][:, offsets] + mask
    attended = (normalize(scores) @ values).swapaxes(0, 1).reshape(len(hidden), -1)
    branches = {"own": hidden, "others": attended, "both": hidden * attended}
    mixed = relu(sum(apply_layer(name, branch) for name, branch in branches.items()) / 1.7)
    return apply_layer("labels", dropout(residual + apply_layer("mixed", dropout(mixed, 0.2)), 0.2))
