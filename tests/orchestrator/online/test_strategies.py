"""Tests of the tuning-based strategies, with a knowledge base built from a few small tables."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import covey
from covey.orchestrator.offline.artifacts import (
    build_recommendation_artifacts,
    build_warm_start_artifacts,
)
from covey.orchestrator.offline.regressor import train_regressors
from covey.orchestrator.online.context import RunContext
from covey.orchestrator.online.recommendation import recommend_algorithms
from covey.orchestrator.online.tuning.warm_starts import select_warm_starts
from covey.plugins import Features, Int, Request

X, TRUE_LABELS = make_blobs(90, centers=[[0, 0], [9, 0], [0, 9]], random_state=50)
FEATURES = Features.from_numbers(X)


@pytest.fixture(scope="module")
def context(corpus_results):
    search_results = corpus_results.get_search_results(with_indices=True)
    extractors = ["distance", "autoclust"]
    artifacts = build_recommendation_artifacts(corpus_results, list(search_results), extractors)
    artifacts |= train_regressors(search_results, corpus_results.context)
    artifacts |= build_warm_start_artifacts(search_results, corpus_results.context)
    return RunContext(knowledge=artifacts)


def run_search(name, context, **options):
    return context.components.strategies[name].search(FEATURES, Request(**options), context)


@pytest.mark.parametrize(
    ("name", "extractor"),
    [("thesis", "distance"), ("autoclust", None), ("marco_ge", "distance"), ("automl4clust", None)],
)
def test_strategy_recovers_clusters_and_respects_k(context, name, extractor):
    candidates = run_search(name, context, extractor=extractor, budget=30).candidates
    assert adjusted_rand_score(candidates[0].partition.labels, TRUE_LABELS) > 0.9
    assert len({candidate.partition.key for candidate in candidates}) == len(candidates)
    assert candidates[0].score == np.nanmax([candidate.score for candidate in candidates])
    candidates = run_search(name, context, extractor=extractor, budget=10, k=range(5, 7)).candidates
    assert {candidate.partition.k for candidate in candidates} <= {5, 6}


def test_request_overrides_strategy_defaults(context):
    outcome = run_search(
        "autoclust",
        context,
        algorithms=("agglomerative",),
        spaces={"agglomerative": {"n_clusters": Int(4, 12)}},
        budget=6,
        objective="dunn",
        optimizer="grid",
        extractor="distance",
        selector="neighbours:1",
    )
    assert {tuple(candidate.params) for candidate in outcome.candidates} == {("n_clusters",)}
    assert "distance" in outcome.notes[0] and "neighbours:1" in outcome.notes[0]
    assert "grid tried 6 configurations of agglomerative, judged by dunn" in outcome.notes[-1]


def test_algorithm_missing_from_knowledge_base_is_tuned(context):
    outcome = run_search("thesis", context, algorithms=("birch",), budget=5)
    assert outcome.candidates[0].algorithm == "birch" and "no record" in outcome.notes[0]


def test_unreachable_k_raises_input_error(context):
    with pytest.raises(covey.InputError, match=r"k=60\.\.60"):
        run_search("autoclust", context, algorithms=("dbscan",), k=range(60, 61), budget=5)


def test_warm_starts_are_distinct_top_configurations(context):
    recommendation = recommend_algorithms(FEATURES, context, extractor="distance")
    starts = [
        params for _, params in select_warm_starts("agglomerative", recommendation, context, 3)
    ]
    assert starts[0]["n_clusters"] == 3 and len(set(map(str, starts))) == 3
    all_starts = str(
        [params for _, params in select_warm_starts("agglomerative", recommendation, context, 50)]
    )
    assert "'l1'" in all_starts and "manhattan" not in all_starts
    restricted = select_warm_starts("agglomerative", recommendation, context, k=range(7, 9))
    assert {params["n_clusters"] for _, params in restricted} <= {7, 8}
    assert select_warm_starts("birch", recommendation, context) == []


@pytest.mark.parametrize("name", ["thesis", "autoclust", "marco_ge", "automl4clust"])
def test_strategy_recovers_clusters_with_embedded_knowledge(name):
    assert adjusted_rand_score(covey.AutoCluster(strategy=name).fit(X).labels_, TRUE_LABELS) > 0.85
