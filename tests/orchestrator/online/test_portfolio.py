"""Tests of the portfolio strategy with the embedded ranker, on well-separated clusters."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

from covey import AutoCluster
from covey.orchestrator.online.context import RunContext
from covey.orchestrator.online.portfolio.candidates import fit_distinct_views
from covey.orchestrator.online.portfolio.search import (
    generate_candidates,
    rank_candidates,
    search_portfolio,
)
from covey.plugins import Features, Monitor, Request
from covey.plugins.search import PRESETS


def generate_spirals(rng):
    true_labels, radius = np.arange(600) % 2, 1.5 + 8 * np.sqrt(rng.random(600))
    angle = radius + np.pi * true_labels
    points = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    return points + rng.normal(0, 0.12, points.shape), true_labels


def generate_thirty_clusters(rng):
    centres = 10 * np.indices((6, 5)).reshape(2, -1).T + rng.normal(size=(30, 2))
    return make_blobs(750, centers=centres, cluster_std=0.7, random_state=0)


def generate_with_noise_columns(rng):
    true_labels = np.arange(300) % 3
    centres = np.hstack([6 * np.eye(3)[true_labels], np.zeros((300, 20))])
    return centres + rng.normal(size=(300, 23)), true_labels


def generate_skewed_columns(rng):
    true_labels = np.arange(300) % 3
    return np.exp(3 * np.eye(3)[true_labels] + rng.normal(0, 0.5, (300, 3))) * [
        1,
        1e2,
        1e4,
    ], true_labels


GENERATORS = {
    "rings": lambda rng: make_circles(400, noise=0.04, factor=0.45, random_state=0),
    "moons": lambda rng: make_moons(300, noise=0.06, random_state=0),
    "spirals": generate_spirals,
    "thirty clusters": generate_thirty_clusters,
    "uneven sizes": lambda rng: make_blobs([300, 40, 15], centers=9 * np.eye(3), random_state=0),
    "noise columns": generate_with_noise_columns,
    "skewed columns": generate_skewed_columns,
}
POINTS, TRUE_LABELS = make_blobs(120, centers=8 * np.eye(4), random_state=0)


def search_candidates(points=POINTS, **options):
    return search_portfolio(
        Features.from_numbers(points), Request(**options), RunContext()
    ).candidates


@pytest.mark.parametrize("name", GENERATORS)
def test_default_options_recover_true_clusters(name):
    points, true_labels = GENERATORS[name](np.random.default_rng(0))
    model = AutoCluster().fit(points)
    assert model.n_clusters_ == len(set(true_labels))
    assert adjusted_rand_score(true_labels, model.labels_) > 0.95
    assert model.verdict_ != "none"


def test_presets_recover_clusters_with_increasing_candidate_counts():
    results = [search_candidates(preset=preset) for preset in PRESETS]
    assert [
        adjusted_rand_score(TRUE_LABELS, candidates[0].partition.labels) for candidates in results
    ] == [1, 1, 1]
    assert len(results[0]) < len(results[1]) < len(results[2])


@pytest.mark.parametrize("k", [range(2, 3), range(3, 7), range(9, 12), range(50, 51)], ids=str)
def test_candidates_respect_range_of_k(k):
    candidates = search_candidates(k=k, budget=4)
    assert {candidate.partition.k for candidate in candidates} == set(k)
    assert 4 not in k or candidates[0].partition.k == 4


def test_candidates_are_distinct_and_best_is_first():
    candidates = search_candidates()
    assert len({candidate.partition.key for candidate in candidates}) == len(candidates)
    assert candidates[0].score == max(candidate.score for candidate in candidates)


def test_outcome_is_independent_of_n_jobs():
    points, _ = make_blobs(620, n_features=4, cluster_std=3, random_state=0)
    serial, parallel = (
        [
            (c.partition.key, c.score)
            for c in search_candidates(points, preset="fast", n_jobs=n_jobs)
        ]
        for n_jobs in (1, 2)
    )
    assert serial == parallel


def test_search_stopped_immediately_returns_candidates():
    monitor = Monitor(callback=lambda progress: True)
    assert 0 < len(search_candidates(monitor=monitor)) < len(search_candidates(preset="fast"))
    assert monitor.stopped_early


def test_generate_candidates_leaves_scoring_to_rank_candidates():
    request, context = Request(preset="fast"), RunContext()
    views = list(fit_distinct_views(Features.from_numbers(POINTS), request, context))
    candidates = generate_candidates(views, request, context)
    assert candidates and np.isnan([candidate.score for candidate in candidates]).all()
    ranked = rank_candidates(candidates, request, context).candidates
    assert {c.partition.key for c in ranked} == {c.partition.key for c in candidates}
    assert np.isfinite([candidate.score for candidate in ranked]).all()
    assert not rank_candidates([], request, context).candidates
