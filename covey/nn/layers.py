"""Layers that run on NumPy arrays and on torch tensors."""

from collections.abc import Callable, Mapping
from typing import Any

Tensor = Any
"""A NumPy array or a torch tensor."""
Weights = Mapping[str, Tensor]
Dropout = Callable[[Tensor, float], Tensor]
"""A function of ``(inputs, rate)``, such as ``torch.nn.functional.dropout``."""


def relu(inputs: Tensor) -> Tensor:
    """Apply the rectified linear unit elementwise."""
    return inputs.clip(min=0)


def softmax(xp: Any, scores: Tensor) -> Tensor:
    """Compute the softmax of ``scores`` along the last axis.

    Parameters
    ----------
    xp : module
        The array library of ``scores``: ``numpy`` or ``torch``.
    scores : array or tensor
        Unnormalized log-probabilities.

    Returns
    -------
    array or tensor
        Probabilities with the shape of ``scores``.
    """
    exponentials = xp.exp(scores - xp.amax(scores, -1)[..., None])
    return exponentials / exponentials.sum(-1)[..., None]


def skip_dropout(inputs: Tensor, rate: float) -> Tensor:
    """Return ``inputs`` unchanged. This is the `Dropout` of inference."""
    return inputs


def apply_linear(weights: Weights, name: str, inputs: Tensor) -> Tensor:
    """Apply one linear layer along the last axis of ``inputs``.

    Parameters
    ----------
    weights : mapping of str to array or tensor
        Holds the bias under ``"<name>.bias"`` and the matrix under ``"<name>.weight"``. Labellers
        store the matrix under ``"<name>"``, which is accepted too.
    name : str
        The name of the layer.
    inputs : array or tensor of shape (..., input_size)
        The input of the layer.

    Returns
    -------
    array or tensor of shape (..., output_size)
        The output of the layer.
    """
    return inputs @ weights[name if name in weights else f"{name}.weight"] + weights[f"{name}.bias"]


def apply_mlp(weights: Weights, name: str, inputs: Tensor, linear_output: bool = False) -> Tensor:
    """Apply a multilayer perceptron with ReLU activations along the last axis of ``inputs``.

    Parameters
    ----------
    weights : mapping of str to array or tensor
        Holds the linear layers ``"<name>.0"``, ``"<name>.1"`` and so on.
    name : str
        The name of the perceptron.
    inputs : array or tensor of shape (..., input_size)
        The input of the first layer.
    linear_output : bool, default=False
        Whether to omit the activation of the last layer.

    Returns
    -------
    array or tensor of shape (..., output_size)
        The output of the last layer.
    """
    layer_count = sum(key.startswith(f"{name}.") for key in weights) // 2
    for index in range(layer_count):
        inputs = apply_linear(weights, f"{name}.{index}", inputs)
        if not (linear_output and index == layer_count - 1):
            inputs = relu(inputs)
    return inputs
