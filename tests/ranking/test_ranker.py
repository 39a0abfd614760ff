import numpy as np
import pytest
from sklearn.datasets import make_blobs

from covey import InputError
from covey.geometry.agreement import compute_pairwise_ari
from covey.orchestrator.online.context import RunContext
from covey.plugins import Partition, Workspace
from covey.ranking.artifacts import deserialize_network, serialize_ranker
from covey.ranking.consensus import estimate_pairwise_agreement, sample_coassignments
from covey.ranking.ranker import CandidateRanking

POINTS, TRUE_LABELS = make_blobs(200, centers=9 * np.eye(4), random_state=0)
ROW_INDICES = np.arange(200)
# The true labels, a merge of them, a split of them, and unrelated labels.
LABELINGS = [TRUE_LABELS, TRUE_LABELS // 2, 2 * TRUE_LABELS + ROW_INDICES % 2, ROW_INDICES % 4]


def create_partitions(labelings):
    workspace = Workspace(POINTS)
    return [Partition(workspace, labels) for labels in labelings]


def test_pairwise_agreement_approximates_ari_and_detects_refinements():
    coassignments = sample_coassignments(create_partitions(LABELINGS))
    agreement, containment = estimate_pairwise_agreement(coassignments)
    np.testing.assert_allclose(agreement, compute_pairwise_ari(LABELINGS, LABELINGS), atol=0.05)
    refinements = np.argwhere((containment > 0.99) & (agreement < 0.99))
    assert refinements.tolist() == [[0, 1], [2, 0], [2, 1]]


def test_rank_prefers_true_labels_regardless_of_order():
    scores = RunContext().rank(create_partitions([*LABELINGS, ROW_INDICES * 0]))
    assert scores.argmax() == 0 and scores[-1] == 0
    reversed_scores = RunContext().rank(create_partitions(LABELINGS[::-1]))
    np.testing.assert_allclose(reversed_scores[::-1], scores[:-1], atol=1e-3)


def test_compute_order_puts_distinct_solution_before_near_duplicate():
    agreement = np.array([[1, 0.97, 0.2], [0.97, 1, 0.2], [0.2, 0.2, 1]])
    ranking = CandidateRanking(np.array([0.5, 0.3, 0.2]), agreement)
    assert ranking.scores[1] > ranking.scores[2]
    assert ranking.compute_order().tolist() == [0, 2, 1]


def test_rank_without_ranker_artifact_raises_with_remedy():
    with pytest.raises(InputError, match="no ranker; run 'covey learn'"):
        RunContext(knowledge={}).rank(create_partitions(LABELINGS))


def test_serialize_ranker_reproduces_embedded_artifact():
    expected = RunContext().stored("ranker")
    networks = [
        deserialize_network(expected, index) for index in range(expected.meta["ensemble_size"])
    ]
    means, stds = expected.arrays["feature_means"], expected.arrays["feature_stds"]
    actual = serialize_ranker(networks, expected.meta["feature_names"], means, stds)
    assert actual.meta == expected.meta
    np.testing.assert_equal(dict(actual.arrays), dict(expected.arrays))
