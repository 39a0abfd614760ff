import numpy as np
import pytest
from scipy import special

from covey.nn.initialization import initialize_layers, initialize_mlp
from covey.nn.layers import apply_mlp, softmax
from covey.nn.training import OptimizerConfig, train_network


def compute_linear_loss(weights, gradient):
    return gradient * weights["w"].sum()


def test_softmax_matches_scipy_on_large_scores():
    scores = np.random.default_rng(0).normal(1000, 3, (2, 3, 4))
    np.testing.assert_allclose(softmax(np, scores), special.softmax(scores, axis=-1))


def test_mlp_gives_equal_outputs_in_numpy_and_torch():
    torch, rng = pytest.importorskip("torch"), np.random.default_rng(0)
    weights, X = initialize_mlp("net", [3, 8, 2], rng), rng.normal(size=(20, 3)).astype(np.float32)
    tensors = {name: torch.tensor(array) for name, array in weights.items()}
    expected = apply_mlp(weights, "net", X, linear_output=True)
    actual = apply_mlp(tensors, "net", torch.tensor(X), linear_output=True)
    assert expected.min() < 0
    np.testing.assert_allclose(actual.numpy(), expected, atol=1e-5)


@pytest.mark.parametrize(("scheme", "gain"), [("he", 2), ("lecun", 1), ("uniform", 1 / 3)])
def test_initialize_layers_scales_variance_by_fan_in(scheme, gain):
    weights = initialize_layers({"layer": (200, 100)}, np.random.default_rng(0), scheme)
    assert weights["layer.weight"].var() == pytest.approx(gain / 200, rel=0.05)
    assert weights["layer.bias"].any() == (scheme == "he")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, -8),
        ({"max_gradient_norm": 1.0}, -2),
        ({"schedule": lambda progress: progress}, -(3 * 0.25 + 5 * 0.75)),
        ({"schedule": lambda progress: progress, "step_offset": 0}, -5 * 0.5),
    ],
)
def test_train_network_applies_schedule_and_clipping(options, expected):
    pytest.importorskip("torch")
    initial_weights = {"w": np.zeros(1, np.float32)}
    config = OptimizerConfig(learning_rate=1.0, algorithm="sgd", **options)
    weights = train_network(initial_weights, compute_linear_loss, [3, 5], config)
    assert weights["w"][0] == pytest.approx(expected)
    assert initial_weights["w"][0] == 0
