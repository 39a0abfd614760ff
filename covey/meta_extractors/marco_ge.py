"""MARCO-GE: a graph convolutional network over the cosine similarity graph of the rows.

The network is trained to classify the best algorithm, and its mean-pooled last layer is the
embedding. The input features of a node are its leading principal components and its log degree.
"""

from collections.abc import Sequence

import numpy as np

from covey import plugins
from covey.geometry.arrays import FloatArray, IntArray
from covey.nn.initialization import initialize_mlp
from covey.nn.layers import Tensor, Weights, apply_mlp
from covey.nn.training import OptimizerConfig, import_torch, train_network
from covey.plugins import Arrays, Bundle, Context, Example, MetaExtractor, Params, Sample

_MAX_NODES, _MAX_COMPONENTS = 96, 8
_EXPLAINED_VARIANCE, _MIN_SIMILARITY = 0.9, 0.9
_BATCH_SIZE = 32
# The epoch length for the 65 tables of the clustering thesis. It is used for every corpus size.
_STEPS_PER_EPOCH = 2


def describe_sample(sample: Sample, context: Context) -> Arrays:
    """Build the normalized adjacency matrix, the node features and the mean-pooling weights."""
    points = _project_rows(sample.X[:_MAX_NODES])
    node_count, component_count = points.shape
    directions = points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-9)
    similarity = directions @ directions.T
    edges = np.where(similarity > _MIN_SIMILARITY, similarity, 0.0)
    np.fill_diagonal(edges, 1.0)
    degrees = edges.sum(axis=1)

    # Graphs are padded to one size so that they stack. Padding has no edges and no pooling weight.
    graph, nodes = np.zeros((_MAX_NODES, _MAX_NODES)), np.zeros((_MAX_NODES, _MAX_COMPONENTS + 1))
    graph[:node_count, :node_count] = edges / np.sqrt(np.outer(degrees, degrees))
    nodes[:node_count, :component_count], nodes[:node_count, -1] = points, np.log(degrees) / 2
    pooling_weights = (np.arange(_MAX_NODES) < node_count)[None] / node_count
    arrays = {"graph": graph, "nodes": nodes, "shares": pooling_weights}
    return {name: array.astype(np.float32) for name, array in arrays.items()}


def embed_graphs(weights: Weights, graphs: Weights) -> Tensor:
    """Apply the graph convolutions and mean pooling to one description, or to a stacked batch."""
    nodes = graphs["nodes"]
    for index in range(sum(name.startswith("convolution") for name in weights) // 2):
        nodes = apply_mlp(weights, f"convolution{index}", graphs["graph"] @ nodes)
    return (graphs["shares"] @ nodes)[..., 0, :]


def fit_extractor(examples: Sequence[Example], settings: Params, context: Context) -> Bundle:
    """Train the network to classify the best algorithm, and discard the classification head."""
    torch, rng, hidden_size = import_torch(), np.random.default_rng(context.seed), settings["width"]
    encoder: dict[str, np.ndarray] = {}
    for index in range(settings["depth"]):
        input_size = hidden_size if index else _MAX_COMPONENTS + 1
        encoder |= initialize_mlp(f"convolution{index}", [input_size, hidden_size], rng)
    head = initialize_mlp("head", [hidden_size, len(examples[0].ari)], rng)
    graphs = {
        name: torch.from_numpy(np.array([example.description[name] for example in examples]))
        for name in examples[0].description
    }
    best_algorithms = torch.tensor([int(example.ari.argmax()) for example in examples])

    def compute_loss(weights: Weights, batch: IntArray) -> Tensor:
        embeddings = embed_graphs(weights, {name: array[batch] for name, array in graphs.items()})
        logits = apply_mlp(weights, "head", embeddings, linear_output=True)
        return torch.nn.functional.cross_entropy(logits, best_algorithms[batch])

    batches = rng.integers(len(examples), size=(settings["epochs"] * _STEPS_PER_EPOCH, _BATCH_SIZE))
    config = OptimizerConfig(learning_rate=0.01, algorithm="adam")
    trained_weights = train_network(encoder | head, compute_loss, batches, config)
    return Bundle(settings, {name: trained_weights[name] for name in encoder})


def _project_rows(X: FloatArray) -> FloatArray:
    """Project ``X`` onto its leading principal components.

    The projections have unit mean squared norm, and each component is signed to have positive skew.
    """
    left_vectors, singular_values, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    variance = np.cumsum(singular_values**2)
    rank = min(np.searchsorted(variance, _EXPLAINED_VARIANCE * variance[-1]) + 1, _MAX_COMPONENTS)
    scale = np.sqrt(len(X) / max(variance[rank - 1], 1e-12))
    points = left_vectors[:, :rank] * singular_values[:rank] * scale
    return points * np.where((points**3).sum(axis=0) < 0, -1, 1)


EXTRACTOR = MetaExtractor(
    "marco_ge",
    describe_sample,
    fit=fit_extractor,
    embed=lambda description, weights: embed_graphs(weights.arrays, description),
    variants={"default": {"width": 16, "depth": 3, "epochs": 60}},
    space={"width": plugins.Choice((8, 16, 32, 64)), "depth": plugins.Int(2, 5)},
    description="A graph network over rows joined by cosine similarity.",
)
