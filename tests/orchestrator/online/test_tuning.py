"""Tests of the tuning loop, the optimizers and the objectives."""

import math
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_blobs

import covey
from covey.errors import MissingExtraError, PluginWarning
from covey.orchestrator.online.context import RunContext
from covey.orchestrator.online.tuning import make_objective, tune_algorithms
from covey.orchestrator.online.tuning.joint_space import JointSpace
from covey.plugins import Algorithm, Choice, Float, Int, Monitor, Optimizer, Partition, Workspace
from covey.plugins.spaces import grid

X, TRUE_LABELS = make_blobs(90, 2, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
CONTEXT = RunContext(knowledge={})
OPTIMIZERS = ["tpe", "random", "grid", *(["gp"] if find_spec("torch") else [])]


def run_tuning(spaces, objective="silhouette", **options):
    workspace = Workspace(X)
    if not isinstance(spaces, dict):
        spaces = {name: CONTEXT.components.algorithms[name].space for name in spaces}
    if not callable(objective):
        objective = make_objective(objective, workspace, CONTEXT)
    return tune_algorithms(workspace, spaces, objective, CONTEXT, **options)


def list_configurations(steps):
    return [(step.algorithm, *step.params.items()) for step in steps]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_budget_counts_distinct_valid_configurations(optimizer):
    steps = run_tuning(["agglomerative", "dbscan"], optimizer=optimizer, budget=13)
    assert len(set(list_configurations(steps))) == len(steps) == 13
    assert {step.algorithm for step in steps} == {"agglomerative", "dbscan"}
    for step in steps:
        assert ("p" in step.params) == (step.params.get("metric") == "minkowski")
        assert step.params.get("linkage") != "ward" or "metric" not in step.params


@pytest.mark.parametrize("optimizer", ["tpe", "random", "grid"])
def test_small_space_is_exhausted_reproducibly(optimizer):
    first, second = (
        run_tuning({"kmeans": {"n_clusters": Int(2, 15)}}, optimizer=optimizer) for _ in range(2)
    )
    assert sorted(step.params["n_clusters"] for step in first) == list(range(2, 16))
    assert list_configurations(first) == list_configurations(second)
    assert max(first, key=lambda step: step.score).partition.k == 3


def test_tpe_improves_on_startup_trials():
    steps = run_tuning(
        {"agglomerative": {"n_clusters": Int(2, 90)}}, lambda p, _: -abs(p.k - 70), budget=25
    )
    errors = [-step.score for step in steps]
    assert np.median(errors[10:]) < np.median(errors[:10]) / 2


def test_warm_starts_are_clipped_and_evaluated_first():
    starts = [
        ("agglomerative", {"n_clusters": 500, "linkage": "ward", "metric": "cosine"}),
        ("kmeans", {"n_clusters": 3}),
        ("agglomerative", {"linkage": "unknown", "n_clusters": 4.2}),
    ]
    steps = run_tuning(["agglomerative"], warm_starts=starts, budget=4, k=range(3, 7))
    assert [step.params for step in steps[:2]] == [
        {"linkage": "ward", "n_clusters": 6},
        {"linkage": "ward", "n_clusters": 4},
    ]
    assert len(steps) == 4


@given(st.floats(-1e6, 1e6), st.floats(-1e6, 1e6), st.sampled_from(["x", "y", None]))
def test_clip_params_returns_configuration_in_space(integer, real, choice):
    space = {"c": Choice(["x", "y"]), "i": Int(1, 10, 4, when={"c": ["y"]}), "f": Float(0.1, 1.0)}
    joint = JointSpace({"a.b": space, "other": {}})
    encoded = joint.encode_params("a.b", {"c": choice, "i": integer, "f": real})
    name, params = joint.decode_params(joint.clip_params(encoded))
    assert name == "a.b" and 0.1 <= params["f"] <= 1
    assert params | {"f": 0.1} in grid(space)


def test_partitions_outside_k_score_negative_infinity():
    steps = run_tuning(["dbscan"], k=range(3, 4), optimizer="grid", budget=120)
    assert {step.partition.k for step in steps if step.score > -math.inf} == {3}
    assert len({step.partition.k for step in steps}) > 1


def test_monitor_stops_search():
    monitor = Monitor(callback=lambda progress: progress.done == 3)
    assert len(run_tuning(["kmeans"], monitor=monitor)) == 3
    assert len(run_tuning(["kmeans"], monitor=Monitor(time_limit=0))) == 1


def test_optimizer_receives_trials_and_failure_falls_back_to_random(register_components):
    def propose_then_fail(problem):
        yield {"n_clusters": 2}
        yield {"n_clusters": 3 if problem.trials[0].score > 0 else 9}
        raise RuntimeError("proposal failed")

    register_components(optimizers=[Optimizer("failing", propose_then_fail)])
    with pytest.warns(PluginWarning, match="proposal failed"):
        steps = run_tuning(["kmeans"], optimizer="failing", budget=5)
    assert [step.partition.k for step in steps[:2]] == [2, 3] and len(steps) == 5


def test_failing_configuration_skips_only_its_step(register_components):
    space = {"n": Int(0, 3)}
    register_components(
        algorithms=[Algorithm("unstable", lambda w, p, _: TRUE_LABELS * (6 // p["n"]), space)]
    )
    with pytest.warns(PluginWarning, match="unstable"):
        assert len(run_tuning({"unstable": space})) == 3


def test_weighted_objective_applies_weights_and_directions():
    partition, values = Partition(Workspace(X), TRUE_LABELS), covey.score(X, TRUE_LABELS)
    objective = make_objective({"silhouette": 2, "davies_bouldin": 1}, partition.workspace, CONTEXT)
    expected = 2 * values["silhouette"] - values["davies_bouldin"]
    assert objective(partition, "kmeans") == pytest.approx(expected)


def test_ranker_objective_prefers_true_labels():
    workspace = Workspace(X)
    objective = make_objective("ranker", workspace, RunContext())
    true_score, random_score = (
        objective(Partition(workspace, y), "") for y in (TRUE_LABELS, np.arange(90) % 3)
    )
    assert true_score > random_score


@pytest.mark.parametrize("objective", ["ari", {}, {"dunn": "high"}, {"unknown": 1}, "regressor"])
def test_invalid_objective_raises_input_error(objective):
    with pytest.raises(covey.InputError):
        run_tuning(["kmeans"], objective)


def test_gp_optimizer_without_torch_names_extra(monkeypatch):
    monkeypatch.setattr("covey._utils.optional.find_spec", lambda name: None)
    with pytest.raises(MissingExtraError, match="train"):
        run_tuning(["kmeans"], optimizer="gp")


def test_tuning_is_silent_and_restores_optuna_logging():
    script = (
        "import covey, numpy, optuna;"
        "X = numpy.random.default_rng(0).random((30, 2));"
        f"[covey.tune(X, budget=12, optimizer=name) for name in {OPTIMIZERS}];"
        "optuna.create_study(study_name='covey')"
    )
    process = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert not process.stdout and len(process.stderr.splitlines()) == 1
