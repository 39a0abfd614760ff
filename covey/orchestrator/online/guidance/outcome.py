"""Preference for candidates whose clusters differ in an outcome, judged on held-out rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from covey.geometry.arrays import BoolArray, FloatArray, IntArray
from covey.geometry.lloyd import fit_kmeans
from covey.geometry.partition import compute_cluster_sums
from covey.orchestrator.online.guidance.column_weights import rescale_candidate
from covey.orchestrator.online.guidance.sizes import enforce_min_size
from covey.plugins import Candidate

_MIN_TRAINING_ROWS, _MIN_LEAF_FRACTION, _MAX_NEW_CLUSTERS = 10, 0.05, 6
# The significance, among many candidates, of the covariance of predicted and held-out outcomes.
_MIN_Z_SCORE = 3.2
# The utility of the strategy's best score, and the cost of doubling the number of clusters, as
# fractions of the best held-out gain.
_SCORE_UTILITY, _DOUBLING_COST = 0.3, 0.1


def rank_by_outcome(
    candidates: Sequence[Candidate],
    base: Candidate,
    outcome: FloatArray,
    min_fraction: float,
    cluster_counts: range,
    seed: int,
) -> tuple[list[Candidate], str]:
    """Add candidates learned from half of the rows, and rank all of them on the other half.

    The new candidates are in the view of ``base``.

    Returns
    -------
    candidates : list of Candidate
        The input, if no candidate predicts ``outcome`` significantly.
    note : str
        A sentence for the report.
    """
    is_observed = ~np.isnan(outcome).any(axis=1)
    is_training = is_observed & (np.random.default_rng(seed).permutation(len(outcome)) % 2 == 0)
    is_held_out = is_observed & ~is_training
    note = "No segments differ reliably in the outcome on held-out rows, so it had no effect."
    if min(is_training.sum(), is_held_out.sum()) < _MIN_TRAINING_ROWS:
        return list(candidates), note
    outcome = outcome - outcome[is_training].mean(axis=0)
    learned = _generate_candidates(base, outcome, is_training, cluster_counts, seed)
    pool = [*candidates, *enforce_min_size(learned, min_fraction, cluster_counts[0])]
    squares = np.square(outcome[is_held_out]).sum(axis=1)
    products, row_gains = np.zeros((2, len(pool), len(squares)))
    for index, candidate in enumerate(pool):
        labels, k = candidate.partition.labels, candidate.partition.k
        sums = compute_cluster_sums(outcome[is_training], labels[is_training], k)
        means = sums / (np.bincount(labels[is_training], minlength=k)[:, None] + 1)
        products[index] = (outcome * means[labels])[is_held_out].sum(axis=1)
        row_gains[index] = squares - np.square(outcome - means[labels])[is_held_out].sum(axis=1)
    gains = row_gains.mean(axis=1)
    z_scores = products.sum(axis=1) / (np.linalg.norm(products, axis=1) + 1e-300)
    if not ((z_scores > _MIN_Z_SCORE) & (gains > 0)).any():
        return list(candidates), note
    scores, counts = np.array([(c.score, c.partition.k) for c in pool]).T
    # A gain within one standard error of the best counts as equal to it.
    tolerances = (row_gains - row_gains[gains.argmax()]).std(axis=1) / np.sqrt(len(squares))
    utilities = np.minimum((gains + tolerances) / gains.max(), 1)
    utilities += _SCORE_UTILITY * scores / max(scores.max(), 1e-9)
    utilities -= _DOUBLING_COST * np.log2(counts)
    order = np.argsort(-utilities, kind="stable")
    scores = np.exp(3 * (utilities - utilities.max())) * max(scores.max(), 0.1)
    fraction = max(gains[order[0]], 0) / squares.mean()
    note = f"On held-out rows, the best segments explain {fraction:.0%} of the outcome's variation."
    return [replace(pool[index], score=float(scores[index])) for index in order], note


def _generate_candidates(
    base: Candidate,
    outcome: FloatArray,
    is_training: BoolArray,
    cluster_counts: range,
    seed: int,
) -> list[Candidate]:
    """Run k-means and regression trees on the dimensions that predict the training outcome."""
    from sklearn.tree import DecisionTreeRegressor

    X, targets = base.partition.X, outcome[is_training]
    results = []

    def add_candidate(labels: IntArray, scales: FloatArray, algorithm: str, k: int) -> None:
        source = Candidate(base.partition, base.view_state, algorithm, {"n_clusters": k}, 0.0)
        if len(np.unique(labels)) in cluster_counts:
            results.append(rescale_candidate(source, scales, labels))

    for k in cluster_counts[: _MAX_NEW_CLUSTERS - 1]:
        tree = DecisionTreeRegressor(
            max_leaf_nodes=k, min_samples_leaf=_MIN_LEAF_FRACTION, random_state=seed
        ).fit(X[is_training], targets)
        if not tree.feature_importances_.any():
            break
        scales = (tree.feature_importances_ / tree.feature_importances_.max()) ** 0.25 + 0.02
        scales /= np.maximum(X.std(axis=0), 0.3 * X.std(axis=0).max())
        add_candidate(fit_kmeans(X * scales, k, seed)[0], scales, "kmeans", k)
        add_candidate(tree.apply(X), scales, "outcome_tree", k)
    return results
