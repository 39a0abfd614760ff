"""Ranker training on a few small tables."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.datasets import make_blobs

from covey import AutoCluster
from covey.cli import main
from covey.errors import PluginWarning
from covey.knowledge.store import open_knowledge_base
from covey.orchestrator.offline.ranker.pools import build_training_pool, rank_pool
from covey.orchestrator.online.context import RunContext
from covey.orchestrator.online.portfolio.search import search_portfolio
from covey.plugins import CVI, Bundle, Features, Partition, Request, Workspace
from covey.registry import Registry

pytest.importorskip("lightgbm")
pytest.importorskip("torch")


def has_three_clusters(partition):
    return float(partition.k == 3)


def test_learn_trains_ranker_on_plugin_index(corpus, tmp_path, register_components, make_table):
    register_components(cvis=[CVI("three_clusters", has_three_clusters)])
    options = ["--part", "ranker", "--generated", "2", "--jobs", "1", "--cache", tmp_path / "work"]
    arguments = ["learn", corpus, "-o", tmp_path / "learned", *options, "--json"]
    result = CliRunner().invoke(main, map(str, arguments), catch_exceptions=False)
    assert json.loads(result.stdout)["failures"] == []
    knowledge = open_knowledge_base(tmp_path / "learned")
    assert "index:three_clusters" in knowledge.get("ranker").meta["feature_names"]

    table = make_table(100)
    model = AutoCluster(knowledge=tmp_path / "learned").fit(table.drop(columns="class"))
    assert table["class"].groupby(model.labels_).nunique().max() == 1

    workspace = Workspace(table.drop(columns="class"))
    partitions = [Partition(workspace, np.arange(48) % k) for k in (2, 3, 4)]
    scores_with_index = RunContext(knowledge=knowledge).rank(partitions)
    with pytest.warns(PluginWarning, match="'three_clusters'.*not installed"):
        scores_without_index = RunContext(Registry(), knowledge).rank(partitions)
    assert (
        np.isfinite(scores_without_index).all()
        and (scores_with_index != scores_without_index).any()
    )


def test_rank_pool_matches_portfolio_search_score():
    points, true_labels = make_blobs(100, cluster_std=2, random_state=1)
    features, context = Features.from_numbers(points), RunContext()
    pool, outcome = (
        build_training_pool(features, true_labels, context),
        search_portfolio(features, Request(), context),
    )
    ranking = rank_pool(pool, context.stored("ranker"))
    assert ranking.scores.max() == pytest.approx(outcome.candidates[0].score, abs=0.02)


def test_train_ranker_learns_cluster_count_from_labels():
    from covey.orchestrator.offline.ranker.training import train_ranker

    def build_pool(seed):
        """Build the pool of four blobs that are labelled as two classes, left and right."""
        centres = [[0, 0], [0, 8], [14, 0], [14, 8]]
        points, blob_labels = make_blobs(60, centers=centres, cluster_std=0.6, random_state=seed)
        pool = build_training_pool(Features.from_numbers(points), blob_labels // 2, RunContext())
        source = {"name": seed, "family": seed, "kind": "real", "own": True}
        return Bundle({**pool.meta, **source}, pool.arrays)

    def select_cluster_count(ranker):
        return test_pool.arrays["k"][rank_pool(test_pool, ranker).compute_order()[0]]

    *training_pools, test_pool = map(build_pool, range(7))
    assert select_cluster_count(train_ranker(training_pools, 0)["ranker"]) == 2
    assert select_cluster_count(RunContext().stored("ranker")) == 4
