"""Landmarking meta-features: each algorithm's best predicted ARI, and its expected rank.

A small forest predicts the ARI of each partition of a short sweep from its features. A kernel
regression on those predictions and on statistics of the sweep then ranks the algorithms; a training
table keeps its observed ranks. The nearest neighbours of a new table are therefore the most similar
of the training tables whose ranks match the prediction.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from covey.geometry.agreement import compute_ari_with_true_labels
from covey.geometry.arrays import FloatArray
from covey.meta_extractors.landmark_sweep import PARTITION_COUNT_PREFIX, describe_sample
from covey.nn.forest import compute_forest_scores
from covey.nn.layers import softmax
from covey.plugins import Arrays, Bundle, Context, Example, MetaExtractor, Params
from covey.plugins.extraction import compute_ranks

_TREE_COUNT, _MAX_DEPTH, _MAX_TRAINING_PARTITIONS = 24, 9, 12_000
# The ARI difference at which a pairwise win saturates.
_WIN_SCALE = 0.03
# The softmax temperature that converts predicted ARI to the probability of being the true labels.
_TEMPERATURE = 0.05
# The squared distance below which a table is taken to be a training table.
_DUPLICATE_TOLERANCE = 1e-9


def fit_extractor(examples: Sequence[Example], settings: Params, context: Context) -> Bundle:
    """Fit the forest and, if ``settings["places"]`` is true, the kernel regression of ranks."""
    forest = _fit_forest(examples, context.seed)
    meta = {"algorithms": _get_algorithm_names(examples[0].description), **settings}
    if not settings["places"]:
        return Bundle(meta, forest)
    summaries = np.array(
        [_summarize_sweep(e.description, _predict_ari(e.description, forest)) for e in examples]
    )
    arrays = {"centre": summaries.mean(axis=0), "scale": summaries.std(axis=0) + 1e-6}
    points = _standardize_summaries(summaries, arrays)
    ari = np.array([example.ari for example in examples])
    wins = np.tanh((ari[:, :, None] - ari[:, None, :]) / _WIN_SCALE).sum(axis=2)
    family_counts = Counter(example.family for example in examples)
    family_sizes = np.array([family_counts[example.family] for example in examples])
    mean_wins = np.average(wins, axis=0, weights=1 / family_sizes)
    # Tables of one family are near duplicates, so the noise variance grows with the family size.
    covariance = np.exp(-cdist(points, points, "sqeuclidean") / 2) + np.diag(np.sqrt(family_sizes))
    arrays |= {"known": points.astype(np.float32), "places": compute_ranks(ari), "usual": mean_wins}
    return Bundle(meta, forest | arrays | {"dual": np.linalg.solve(covariance, wins - mean_wins)})


def embed_description(description: Arrays, weights: Bundle) -> dict[str, float]:
    """Predict ``ari_<algorithm>`` and, if it was fitted, the rank ``place_<algorithm>``."""
    names, arrays = _get_algorithm_names(description), weights.arrays
    if names != (fitted_names := weights.meta["algorithms"]):
        raise ValueError(f"The landmarks were fitted for other algorithms: {fitted_names}.")
    predicted_ari = _predict_ari(description, arrays)
    best_ari = _compute_algorithm_maxima(description, predicted_ari)
    values = {f"ari_{name}": ari for name, ari in zip(names, best_ari, strict=True)}
    if not weights.meta["places"]:
        return values
    point = _standardize_summaries(_summarize_sweep(description, predicted_ari), arrays)
    squared_distances = cdist([point], arrays["known"], "sqeuclidean")[0]
    if squared_distances.min() < _DUPLICATE_TOLERANCE:
        ranks = arrays["places"][squared_distances.argmin()]
    else:
        ranks = compute_ranks(arrays["usual"] + np.exp(-squared_distances / 2) @ arrays["dual"])
    return values | {f"place_{name}": rank for name, rank in zip(names, ranks, strict=True)}


def _get_algorithm_names(description: Arrays) -> list[str]:
    prefix = PARTITION_COUNT_PREFIX
    return [key.removeprefix(prefix) for key in description if key.startswith(prefix)]


def _predict_ari(description: Arrays, forest: Arrays) -> FloatArray:
    return compute_forest_scores(forest, description["traits"])[:, 0]


def _compute_algorithm_maxima(description: Arrays, values: FloatArray) -> FloatArray:
    """Reduce ``values``, which has one entry per partition, to the maximum of each algorithm."""
    return np.maximum.reduceat(values, np.unique(description["makers"], return_index=True)[1])


def _summarize_sweep(description: Arrays, predicted_ari: FloatArray) -> FloatArray:
    """Build the input vector of the kernel regression."""
    best_ari, coverage = _compute_algorithm_maxima(description, predicted_ari), description["cover"]
    advantage = coverage - coverage.mean(axis=1, keepdims=True)
    probabilities = softmax(np, (predicted_ari - predicted_ari.max()) / _TEMPERATURE)
    names = _get_algorithm_names(description)
    return np.r_[
        best_ari - best_ari.mean(),
        best_ari.mean(),
        _compute_algorithm_maxima(description, description["traits"][:, 0]),
        np.log1p([description[PARTITION_COUNT_PREFIX + name] for name in names]),
        probabilities @ advantage,
        probabilities @ compute_ranks(coverage),
        advantage.mean(axis=0),
        description["overall"],
    ]


def _standardize_summaries(summaries: FloatArray, arrays: Arrays) -> FloatArray:
    z_scores = ((summaries - arrays["centre"]) / arrays["scale"]).clip(-3, 3)
    return z_scores / np.sqrt(z_scores.shape[-1])


def _fit_forest(examples: Sequence[Example], seed: int) -> dict[str, np.ndarray]:
    """Fit extremely randomized trees, and return them in the format of `covey.nn.forest`."""
    from sklearn.ensemble import ExtraTreesRegressor

    features = np.vstack([example.description["traits"] for example in examples])
    ari = np.concatenate([_compute_true_ari(example) for example in examples])
    rows = np.random.default_rng(seed).permutation(len(ari))[:_MAX_TRAINING_PARTITIONS]
    model = ExtraTreesRegressor(
        _TREE_COUNT, max_depth=_MAX_DEPTH, min_samples_leaf=10, max_features=0.5, random_state=seed
    )
    # scikit-learn also stores nodes depth first, with each left child directly after its parent.
    trees = [estimator.tree_ for estimator in model.fit(features[rows], ari[rows]).estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    right = [tree.children_right + root for tree, root in zip(trees, roots, strict=True)]
    values = [np.where(t.feature >= 0, t.threshold, t.value.ravel() / _TREE_COUNT) for t in trees]
    return {
        "roots": roots[:, None].astype(np.int32),
        "feature": np.concatenate([tree.feature for tree in trees]).astype(np.int32),
        "value": np.concatenate(values),
        "right": np.concatenate(right).astype(np.int32),
    }


def _compute_true_ari(example: Example) -> FloatArray:
    labels = example.description["labels"]
    true_labels = example.truth[: labels.shape[1]]
    if true_labels.max() < 0:
        return np.zeros(len(labels))
    return compute_ari_with_true_labels(labels, true_labels)


EXTRACTOR = MetaExtractor(
    "landmarks",
    describe_sample,
    fit=fit_extractor,
    embed=embed_description,
    variants={"placed": {"places": True}, "plain": {"places": False}},
    description="Each algorithm's best predicted ARI over a quick sweep, and its expected rank.",
)
