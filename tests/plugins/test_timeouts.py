"""Tests of the timeouts for algorithms that do not declare ``bounded_runtime``."""

import os
import threading
from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_blobs

import covey
from covey.errors import PluginWarning
from covey.orchestrator.online.context import RunContext
from covey.orchestrator.online.extraction import extract_meta_features
from covey.plugins import Algorithm, Bundle, Features, Int, Monitor, Request, Workspace, timeouts
from covey.plugins.boundary import run_algorithm, run_shortlist
from covey.registry import default_registry

X, _ = make_blobs(90, centers=3, cluster_std=0.3, random_state=0)
SPACE = {"n_clusters": Int(2, 4)}
CONFIGURATIONS = [{"n_clusters": k} for k in (2, 3, 4)]
requires_fork = pytest.mark.skipif(not timeouts.CAN_FORK, reason="only a process can be killed")


def make_request(time_limit, **options):
    return Request(monitor=Monitor(time_limit), **options)


def run_configurations(fit, request):
    """Return ``n_clusters`` of each configuration that succeeded."""
    algorithm = Algorithm("third_party", fit, SPACE)
    results = run_algorithm(algorithm, Workspace(X), CONFIGURATIONS, 0, request)
    return [params["n_clusters"] for params, _ in results]


def fit_round_robin(workspace, params, seed):
    return np.arange(workspace.n_rows) % params["n_clusters"]


@pytest.fixture
def block_forever():
    """Return a function that blocks until the test ends."""
    teardown = threading.Event()
    yield lambda *_: teardown.wait()
    teardown.set()


@pytest.mark.parametrize("can_fork", [pytest.param(True, marks=requires_fork), False])
def test_timeout_keeps_completed_results(monkeypatch, block_forever, can_fork):
    def fit_or_block(workspace, params, seed):
        fit = block_forever if params["n_clusters"] == 3 else fit_round_robin
        return fit(workspace, params, seed)

    monkeypatch.setattr(timeouts, "CAN_FORK", can_fork)
    with pytest.warns(PluginWarning, match="TimeoutError"):
        assert run_configurations(fit_or_block, make_request(3)) == [2]


@requires_fork
def test_timeout_kills_child_process(tmp_path):
    def run_busy_loop(workspace, params, seed):
        (tmp_path / "pid").write_text(str(os.getpid()))
        return sum(range(10**15))  # Never releases the GIL.

    with pytest.warns(PluginWarning, match="TimeoutError"):
        assert run_configurations(run_busy_loop, make_request(3)) == []
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


@requires_fork
def test_algorithm_process_exit_warns_and_returns_no_results():
    with pytest.warns(PluginWarning, match="exited unexpectedly"):
        assert run_configurations(lambda *_: os._exit(1), make_request(60)) == []


def test_exception_in_worker_skips_only_its_configuration():
    def fit_or_raise(workspace, params, seed):
        return fit_round_robin(workspace, params, seed) + 0 // (params["n_clusters"] - 3)

    with pytest.warns(PluginWarning, match="ZeroDivisionError"):
        assert run_configurations(fit_or_raise, make_request(60)) == [2, 4]


@pytest.mark.parametrize(("algorithms", "fraction"), [(None, 0.4), (("third_party",), 0.85)])
def test_budget_is_fraction_of_remaining_time(algorithms, fraction):
    request = make_request(1000, algorithms=algorithms)
    run_configurations(fit_round_robin, request)
    budget = request.monitor.algorithm_budgets["third_party"]
    assert budget == pytest.approx(1000 * fraction, abs=30)


def test_budget_exhausted_by_shortlist_applies_to_later_calls(block_forever):
    request = make_request(1)
    algorithm = Algorithm("third_party", fit_round_robin, shortlist=block_forever)
    with pytest.warns(PluginWarning, match="TimeoutError"):
        assert run_shortlist(algorithm, Workspace(X), range(2, 5), request) is None
    with pytest.warns(PluginWarning, match="TimeoutError"):
        assert run_configurations(fit_round_robin, request) == []


def test_apply_timeout_requires_time_limit_and_unbounded_runtime():
    algorithm = Algorithm("third_party", fit_round_robin, SPACE)
    assert timeouts.apply_timeout(algorithm, make_request(9)) is not algorithm
    assert timeouts.apply_timeout(algorithm, Request()) is algorithm
    built_ins = default_registry().algorithms.values()
    for bounded in (replace(algorithm, bounded_runtime=True), *built_ins):
        assert timeouts.apply_timeout(bounded, make_request(9)) is bounded


@pytest.mark.parametrize("strategy", ["portfolio", "automl4clust"])
def test_fit_succeeds_when_one_algorithm_times_out(register_components, block_forever, strategy):
    register_components(algorithms=[Algorithm("third_party", block_forever, SPACE)])
    options = {"k": 3, "preset": "fast", "strategy": strategy}
    expected = covey.AutoCluster(algorithms="kmeans", **options).fit(X).labels_
    model = covey.AutoCluster(algorithms=["kmeans", "third_party"], time_limit=5, **options)
    with pytest.warns(PluginWarning, match="TimeoutError"):
        model.fit(X)
    np.testing.assert_array_equal(model.labels_, expected)


def test_timeout_applies_to_algorithms_run_by_extractor(register_components, block_forever):
    landmarks = default_registry().meta_extractors["landmarks"]

    def count_partitions(sample, context):
        return [len(landmarks.describe(sample, context)["labels"])]

    extractor = replace(landmarks, name="count", describe=count_partitions, fit=None, embed=None)
    register_components(
        algorithms=[Algorithm("third_party", block_forever, SPACE)], meta_extractors=[extractor]
    )
    context = RunContext(knowledge={"datasets": Bundle({"algorithms": ["kmeans", "third_party"]})})
    with pytest.warns(PluginWarning, match="TimeoutError"):
        extract_meta_features(Features.from_numbers(X), context, "count", request=make_request(1))
