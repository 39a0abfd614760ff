"""A failing component is named in a ``PluginWarning`` or, if it is required, a ``PluginError``."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import covey
from covey.errors import InputError, PluginError, PluginWarning
from covey.plugins import (
    CVI,
    Algorithm,
    Bundle,
    Candidate,
    MetaExtractor,
    Optimizer,
    Outcome,
    Partition,
    Selector,
    Strategy,
    View,
    Workspace,
)
from covey.plugins.boundary import embed_description, guard_plugin, run_algorithm

POINTS, TRUE_LABELS = make_blobs(90, centers=[[0, 0], [12, 0], [0, 12]], random_state=0)


def raise_error(*arguments):
    raise RuntimeError("simulated failure")


def fit_constant(workspace, params, seed):
    return np.full(workspace.n_rows, params["label"])


def make_outcome(points, view="standard", **changes):
    partition = Partition(Workspace(points, view=view), np.arange(len(points)) % 2)
    return Outcome([replace(Candidate(partition, {}, "kmeans", {}), **changes)])


SKIPPED_COMPONENTS = {
    "fit raises": Algorithm("faulty", raise_error),
    "too few labels": Algorithm("faulty", lambda *_: [0, 1]),
    "float labels": Algorithm("faulty", lambda workspace, *_: workspace.X[:, 0]),
    "no labels": Algorithm("faulty", lambda *_: None),
    "shortlist raises": Algorithm("faulty", fit_constant, shortlist=raise_error),
    "shortlist of integers": Algorithm("faulty", fit_constant, shortlist=lambda *_: [2, 3]),
    "view raises": View("faulty", raise_error, raise_error),
    "view drops rows": View("faulty", lambda _: {}, lambda _, table: table.values[1:]),
    "view returns NaN": View("faulty", lambda _: {}, lambda _, table: table.values * np.nan),
}


@pytest.mark.parametrize("case", SKIPPED_COMPONENTS)
def test_fit_skips_faulty_component_with_warning(register_components, case):
    component = SKIPPED_COMPONENTS[case]
    register_components(**{"views" if isinstance(component, View) else "algorithms": [component]})
    with pytest.warns(PluginWarning, match="'faulty' was skipped"):
        model = covey.AutoCluster(preset="fast").fit(POINTS)
    assert adjusted_rand_score(TRUE_LABELS, model.labels_) == 1


def test_failing_index_is_nan_and_others_are_computed(register_components):
    register_components(cvis=[CVI("faulty", raise_error)])
    with pytest.warns(PluginWarning, match="'faulty'.*simulated failure"):
        scores = covey.score(POINTS, TRUE_LABELS, ["faulty", "silhouette"])
    assert np.isnan(scores["faulty"]) and scores["silhouette"] > 0.7


def test_run_algorithm_falls_back_to_fit_after_sweep_failure():
    def sweep_then_fail(workspace, configurations, seed):
        yield fit_constant(workspace, configurations[0], seed)
        raise_error()

    configurations = [{"label": label} for label in range(3)]
    algorithm = Algorithm("faulty", fit_constant, sweep=sweep_then_fail)
    with pytest.warns(PluginWarning, match="simulated failure"):
        results = list(run_algorithm(algorithm, Workspace(POINTS), configurations, 0))
    assert [(params["label"], labels[0]) for params, labels in results] == [(0, 0), (1, 1), (2, 2)]


@pytest.mark.parametrize("proposals", [None, [3], [{"n_clusters": "three"}]])
def test_invalid_proposal_warns_and_tuning_continues(register_components, proposals):
    register_components(optimizers=[Optimizer("faulty", lambda problem: proposals)])
    with pytest.warns(PluginWarning, match="optimizer 'faulty' was skipped"):
        assert len(covey.tune(POINTS, optimizer="faulty", budget=3).history) == 3


@pytest.mark.parametrize(
    ("search", "cause"),
    [
        (raise_error, "simulated failure"),
        (lambda *_: None, "None instead of an Outcome"),
        (lambda *_: Outcome(None), "TypeError"),
        (lambda *_: Outcome([TRUE_LABELS]), "is not a Candidate"),
        (lambda *_: make_outcome(POINTS, partition=TRUE_LABELS), "with a Partition"),
        (lambda *_: make_outcome(POINTS[:10]), "each of 90 rows"),
        (lambda *_: make_outcome(POINTS, view="unknown"), "view 'unknown'"),
        (lambda *_: make_outcome(POINTS, score="high"), "invalid type"),
        (lambda *_: make_outcome(POINTS, params=None), "invalid type"),
    ],
)
def test_faulty_strategy_raises_plugin_error(register_components, search, cause):
    register_components(strategies=[Strategy("faulty", search)])
    with pytest.raises(PluginError, match=f"(?s)strategy 'faulty' failed.*{cause}"):
        covey.AutoCluster(strategy="faulty").fit(POINTS)


@pytest.mark.parametrize(
    "score",
    [
        raise_error,
        lambda *_: None,
        lambda *_: "kmeans",
        lambda known, *_: known.ari,
        lambda known, *_: known.ari[:1] * np.nan,
    ],
)
def test_faulty_selector_raises_plugin_error(register_components, score):
    register_components(selectors=[Selector("faulty", score)])
    with pytest.raises(PluginError, match=r"^The selector 'faulty' failed"):
        covey.AutoCluster(strategy="thesis", selector="faulty").fit(POINTS)


@pytest.mark.parametrize("result", [None, [], [np.nan], ["high"], {"vector": [1, 2]}])
def test_invalid_meta_features_raise_plugin_error(register_components, result):
    register_components(meta_extractors=[MetaExtractor("faulty", lambda *_: result)])
    with pytest.raises(PluginError, match="extractor 'faulty' failed"):
        covey.meta_features(POINTS, "faulty")


def test_exception_in_describe_or_embed_raises_plugin_error(register_components):
    register_components(meta_extractors=[MetaExtractor("faulty", raise_error)])
    with pytest.raises(PluginError, match=r"extractor 'faulty'.*simulated failure"):
        covey.meta_features(POINTS, "faulty")
    trainable = MetaExtractor("faulty", raise_error, fit=raise_error, embed=raise_error)
    with pytest.raises(PluginError, match=r"extractor 'faulty'.*simulated failure"):
        embed_description(trainable, {}, Bundle())


def test_callback_exception_is_not_attributed_to_strategy():
    with pytest.raises(RuntimeError, match=r"^simulated failure$"):
        covey.AutoCluster(preset="fast", callback=raise_error).fit(POINTS)


@pytest.mark.parametrize("error", [InputError("invalid"), PluginWarning("skipped"), MemoryError()])
def test_guard_plugin_propagates_errors_unrelated_to_component(error):
    with pytest.raises(type(error)) as raised, guard_plugin("strategy", "portfolio"):
        raise error
    assert raised.value is error
