import numpy as np
import pytest
from sklearn.datasets import make_blobs

from covey import AutoCluster
from covey.orchestrator.online.context import RunContext
from covey.plugins import Partition, Workspace
from covey.ranking.verdict import compute_verdict

UNCLUSTERED_SAMPLERS = {
    "uniform": lambda rng, shape: rng.random(shape),
    "gaussian": lambda rng, shape: rng.normal(size=shape) @ rng.normal(size=2 * shape[1:]),
    "lognormal": lambda rng, shape: np.exp(rng.normal(size=shape)),
}
POINTS, TRUE_LABELS = make_blobs(240, centers=9 * np.eye(3), random_state=0)


@pytest.mark.parametrize("shape", [(300, 2), (200, 8)], ids=str)
@pytest.mark.parametrize("distribution", UNCLUSTERED_SAMPLERS)
def test_verdict_is_none_for_unclustered_table(distribution, shape):
    points = UNCLUSTERED_SAMPLERS[distribution](np.random.default_rng(0), shape)
    assert AutoCluster().fit(points).verdict_ == "none"


def test_verdict_is_none_for_unclustered_table_with_fixed_k():
    points = np.random.default_rng(0).random((300, 3))
    assert AutoCluster(k=4, algorithms="kmeans").fit(points).verdict_ == "none"


def test_compute_verdict_depends_on_partition_labels():
    def classify_labels(labels):
        return compute_verdict(Partition(Workspace(POINTS), labels), RunContext())

    correct = classify_labels(TRUE_LABELS)
    shuffled = classify_labels(np.random.default_rng(0).permutation(TRUE_LABELS))
    assert correct.level == "clear" and correct.evidence > shuffled.evidence
    assert shuffled.level != "clear"
    assert classify_labels(TRUE_LABELS * 0) == ("none", 0)
