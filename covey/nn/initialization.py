"""Random initial weights for linear layers."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Literal

import numpy as np


def initialize_layers(
    shapes: Mapping[str, tuple[int, int]],
    rng: np.random.Generator,
    scheme: Literal["he", "lecun", "uniform"],
    weight_suffix: str = ".weight",
) -> dict[str, np.ndarray]:
    """Draw the initial weights of linear layers.

    Parameters
    ----------
    shapes : mapping of str to (int, int)
        The fan-in and fan-out of each layer, in the order in which the layers are drawn.
    rng : numpy.random.Generator
        The random number generator.
    scheme : {"he", "lecun", "uniform"}
        ``"he"`` is normal with variance 2 / fan-in, with a small positive bias so that few ReLU
        units of a narrow layer start inactive. ``"lecun"`` is normal with variance 1 / fan-in, and
        ``"uniform"`` is uniform within ±1 / sqrt(fan-in); both have zero bias.
    weight_suffix : str, default=".weight"
        Appended to the name of a layer to give the key of its matrix.

    Returns
    -------
    dict of str to ndarray of float32
        The matrix and the bias of each layer.
    """
    weights: dict[str, np.ndarray] = {}
    for name, (fan_in, fan_out) in shapes.items():
        if scheme == "uniform":
            matrix = rng.uniform(-1, 1, (fan_in, fan_out)) / np.sqrt(fan_in)
        else:
            std = (2 / fan_in) ** 0.5 if scheme == "he" else fan_in**-0.5
            matrix = rng.normal(0, std, (fan_in, fan_out))
        bias = rng.uniform(0, 0.2, fan_out) if scheme == "he" else np.zeros(fan_out)
        weights |= {name + weight_suffix: matrix, f"{name}.bias": bias}
    return {key: array.astype(np.float32) for key, array in weights.items()}


def initialize_mlp(
    name: str, sizes: Sequence[int], rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Draw He initial weights for `covey.nn.layers.apply_mlp`.

    Parameters
    ----------
    name : str
        The name of the perceptron.
    sizes : sequence of int
        The input size, then the output size of each layer.
    rng : numpy.random.Generator
        The random number generator.

    Returns
    -------
    dict of str to ndarray of float32
        The weights of the layers ``"<name>.0"``, ``"<name>.1"`` and so on.
    """
    shapes = {f"{name}.{index}": shape for index, shape in enumerate(pairwise(sizes))}
    return initialize_layers(shapes, rng, "he")
