import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.model_selection import GridSearchCV

from covey import AutoCluster, InputError
from covey.plugins import Int

FAST_OPTIONS = {"preset": "fast", "algorithms": "kmeans"}
X, CLASSES = make_blobs(300, centers=[[0, 0], [12, 0], [12, 12]], random_state=0)


def test_score_is_standardized_silhouette_and_selects_k():
    search = GridSearchCV(AutoCluster(**FAST_OPTIONS), {"k": [2, 3, 6]}, cv=2).fit(X)
    model = search.best_estimator_
    assert model.k == 3
    assert model.score(X) == pytest.approx(silhouette_score(X / X.std(0), model.labels_), abs=0.01)
    assert model.score(X, sample_weight=CLASSES == 0) == 0


def test_random_state_is_the_seed():
    points = np.random.default_rng(0).random((200, 3))
    labels = [
        AutoCluster(k=7, **FAST_OPTIONS, **options).fit(points).labels_.tolist()
        for options in ({"seed": 5}, {"random_state": 5}, {})
    ]
    assert labels[0] == labels[1] != labels[2]


@pytest.mark.parametrize("light_weight", [0, 0.01])
@pytest.mark.parametrize("light_class", [0, 2])
def test_sample_weight_decides_which_clusters_are_separated(light_class, light_weight):
    weights = np.where(light_class == CLASSES, light_weight, 1.0)
    model = AutoCluster(k=2, **FAST_OPTIONS).fit(X, sample_weight=weights)
    is_heavy = weights == 1
    assert adjusted_rand_score(CLASSES[is_heavy], model.labels_[is_heavy]) == 1
    order = np.random.default_rng(0).permutation(len(X))
    shuffled = AutoCluster(k=2, **FAST_OPTIONS).fit(X[order], sample_weight=weights[order])
    assert (shuffled.labels_ == model.labels_[order]).all()


def test_sample_weight_does_not_create_structure():
    rng = np.random.default_rng(0)
    model = AutoCluster(preset="fast").fit(
        rng.random((300, 3)), sample_weight=rng.integers(1, 9, 300)
    )
    assert model.verdict_ == "none"


@pytest.mark.parametrize("weights", [[1, 2], -np.ones(300), np.full(300, np.nan), "heavy"])
def test_fit_rejects_invalid_sample_weight(weights):
    with pytest.raises(InputError, match="sample_weight"):
        AutoCluster().fit(X, sample_weight=weights)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"extractor": "ud2v"}, "does not use extractor"),
        ({"strategy": "automl4clust", "selector": "unknown"}, "no selector"),
        ({"strategy": "thesis", "extractor": "ud2v:unknown"}, "no variant"),
        ({"strategy": "thesis", "extractor": 3}, "give a name"),
        ({"spaces": {"kmeans": {"n_clusters": "many"}}}, "give a dict"),
        ({"spaces": {"kmeans": {"n_clusters": Int(2, 3)}}, "algorithms": "dbscan"}, "add it"),
        ({"seed": 1, "random_state": 2}, "one of them"),
    ],
)
def test_fit_rejects_invalid_or_unused_option(options, message):
    with pytest.raises(InputError, match=message):
        AutoCluster(**options).fit(X)
