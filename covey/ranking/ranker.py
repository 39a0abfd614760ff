"""Joint scoring of the partitions of one table with the learned ranker."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from covey.geometry import Partition
from covey.geometry.arrays import FloatArray, IntArray
from covey.nn.layers import softmax
from covey.plugins import Bundle, Context
from covey.plugins.boundary import warn_skipped
from covey.ranking import consensus, network
from covey.ranking.artifacts import deserialize_network, require_artifact
from covey.ranking.features import INDEX_PREFIX, compute_candidate_features, compute_index_features

RANKER_ARTIFACT = "ranker"
# Partitions with a higher ARI differ in only a few rows and count as the same solution.
DUPLICATE_ARI_THRESHOLD = 0.85

_DISTINCT_SOLUTION_COUNT = 4


class CandidateRanking(NamedTuple):
    """The ranker's output for the candidates of one table.

    Attributes
    ----------
    probabilities : ndarray of shape (n_candidates,)
        Probability that each candidate is the correct partition; sums to 1.
    agreement : ndarray of shape (n_candidates, n_candidates)
        Estimated adjusted Rand index (ARI) between candidates.
    """

    probabilities: FloatArray
    agreement: FloatArray

    @property
    def scores(self) -> FloatArray:
        """Each candidate's expected squared ARI with the correct partition, in [0, 1]."""
        # Without the square, a compromise between two likely solutions could outscore both.
        return np.maximum(self.agreement, 0).astype(np.float64) ** 2 @ self.probabilities

    def compute_order(self) -> IntArray:
        """Return the indices of the best candidate, its alternatives, and the rest by score.

        Alternatives are selected greedily to maximize the expected best ARI among the selected
        candidates. Each has an ARI below ``DUPLICATE_ARI_THRESHOLD`` with all earlier ones.
        """
        utility, by_score = np.maximum(self.agreement, 0), np.argsort(-self.scores, kind="stable")
        # Alternatives matter only when the probabilities are wrong, so temper the probabilities.
        tempered_probabilities, selected = np.cbrt(self.probabilities), [by_score[0]]
        while len(selected) < _DISTINCT_SOLUTION_COUNT:
            is_distinct = self.agreement[selected].max(axis=0) < DUPLICATE_ARI_THRESHOLD
            eligible = by_score[is_distinct[by_score] & ~np.isin(by_score, selected)]
            if not len(eligible):
                break
            best_utility = np.maximum(utility[eligible], utility[selected].max(axis=0))
            selected.append(eligible[(best_utility @ tempered_probabilities).argmax()])
        return np.concatenate([selected, by_score[~np.isin(by_score, selected)]])


def score_partitions(partitions: Sequence[Partition], context: Context) -> FloatArray:
    """Return the ranker's score for each of ``partitions``; one with a single cluster scores 0."""
    is_nontrivial = np.array([partition.k > 1 for partition in partitions], dtype=bool)
    scores = np.zeros(len(partitions))
    if nontrivial := [partition for partition in partitions if partition.k > 1]:
        scores[is_nontrivial] = rank_partitions(nontrivial, context).scores
    return scores


def rank_partitions(partitions: Sequence[Partition], context: Context) -> CandidateRanking:
    """Rank partitions of one table against each other.

    Parameters
    ----------
    partitions : sequence of Partition
        Candidates in any views, each with at least two clusters.
    context : Context
        Supplies the ranker artifact and any third-party indices that it was trained on. An index
        that is not installed is replaced by its training mean, with a warning.

    Returns
    -------
    CandidateRanking
        Probabilities and agreement, in the order of ``partitions``.
    """
    ranker = require_artifact(RANKER_ARTIFACT, context)
    pairwise = consensus.estimate_pairwise_agreement(consensus.sample_coassignments(partitions))
    features = compute_candidate_features(partitions, context)
    features |= consensus.compute_consensus_features(partitions, *pairwise)
    for name, mean in zip(
        ranker.meta["feature_names"], ranker.arrays["feature_means"], strict=True
    ):
        if not name.startswith(INDEX_PREFIX):
            continue
        if (index_name := name.removeprefix(INDEX_PREFIX)) in context.components.cvis:
            features |= compute_index_features(partitions, [index_name], context)
        else:
            warn_skipped("index", index_name, "the ranker learned from it, but it is not installed")
            features[name] = np.full(len(partitions), mean)
    matrix = np.column_stack([features[name] for name in ranker.meta["feature_names"]])
    return rank_feature_matrix(ranker, matrix, *pairwise)


def rank_feature_matrix(
    ranker: Bundle, features: FloatArray, agreement: FloatArray, containment: FloatArray
) -> CandidateRanking:
    """Rank candidates from precomputed inputs, averaging probabilities over the ensemble.

    Parameters
    ----------
    ranker : Bundle
        The ranker artifact.
    features : ndarray of shape (n_candidates, n_features)
        Feature matrix, with columns in the order of ``ranker.meta["feature_names"]``.
    agreement, containment : ndarray of shape (n_candidates, n_candidates)
        Output of ``estimate_pairwise_agreement``.

    Returns
    -------
    CandidateRanking
        A candidate outside every member's top ``RERANK_COUNT`` has probability 0.
    """
    inputs = network.normalize_features(
        features, ranker.arrays["feature_means"], ranker.arrays["feature_stds"]
    )
    probabilities, ensemble_size = np.zeros(len(features)), ranker.meta["ensemble_size"]
    for member_index in range(ensemble_size):
        weights = deserialize_network(ranker, member_index)
        embeddings, scores = network.score_candidates(weights, inputs)
        top = np.argsort(-scores, kind="stable")[: network.RERANK_COUNT]
        pairwise = agreement[np.ix_(top, top)], containment[np.ix_(top, top)]
        logits = network.rerank_candidates(np, weights, embeddings[top], scores[top], *pairwise)
        probabilities[top] += softmax(np, logits) / ensemble_size
    return CandidateRanking(probabilities, agreement)
