"""Every built-in component passes the test kit, and the kit detects each contract violation."""

import numpy as np
import pytest

from covey.errors import MissingExtraError
from covey.orchestrator.online.context import RunContext
from covey.plugins import (
    CVI,
    Algorithm,
    Bundle,
    Int,
    MetaExtractor,
    Optimizer,
    Outcome,
    Selector,
    Strategy,
    TaskLabeller,
    View,
    testing,
)
from covey.registry import default_registry

CONTEXT = RunContext()


def check_extractor(extractor):
    testing.check_meta_extractor(extractor, CONTEXT, {"epochs": 1})


def check_labeller(labeller):
    if "model" in labeller.settings:
        pytest.skip("the labeller requires a pretrained model")
    artifact = CONTEXT.stored(f"labeller.{labeller.name}")
    testing.check_task_labeller(
        labeller, artifact and Bundle(artifact.meta["weights"], artifact.arrays)
    )


CHECKS = {
    "algorithms": testing.check_algorithm,
    "cvis": testing.check_cvi,
    "views": testing.check_view,
    "meta_extractors": check_extractor,
    "optimizers": testing.check_optimizer,
    "selectors": testing.check_selector,
    "strategies": lambda strategy: testing.check_strategy(strategy, CONTEXT),
    "task_labellers": check_labeller,
}


@pytest.mark.parametrize(
    ("kind", "name"),
    # Each encoder needs its own example, so tests/encoders checks them.
    [entry[:2] for entry in default_registry().list_components() if entry.kind != "encoders"],
)
def test_built_in_component_passes_check(kind, name):
    try:
        CHECKS[kind](getattr(default_registry(), kind)[name])
    except MissingExtraError as error:
        pytest.skip(str(error))


STATEFUL_RNG = np.random.default_rng(0)


def split_first_column(workspace, params, seed):
    return workspace.X[:, 0] > 0.5


def centre_in_place(workspace, params, seed):
    workspace.X[:] -= workspace.X.mean(axis=0)
    return np.zeros(workspace.n_rows, int)


INVALID_COMPONENTS = [
    ("algorithms", Algorithm("x", lambda w, p, s: w.X[:, 0]), "one integer per row"),
    ("algorithms", Algorithm("x", lambda w, p, s: STATEFUL_RNG.integers(3, size=90)), "same seed"),
    ("algorithms", Algorithm("x", centre_in_place), "must not be modified"),
    (
        "algorithms",
        Algorithm("x", split_first_column, {"k": Int(2, 3)}, sweep=lambda *_: []),
        "every config",
    ),
    (
        "algorithms",
        Algorithm("x", split_first_column, sweep=lambda w, *_: [w.X[:, 1] > 0.5]),
        "same partition as fit",
    ),
    ("cvis", CVI("x", lambda p: p.X[0, 0]), "row order"),
    ("cvis", CVI("x", lambda p: 1 / (p.k - 1)), "NaN, not raise"),
    ("views", View("x", lambda f: {}, lambda s, f: f.values), "finite"),
    ("views", View("x", lambda f: {}, lambda s, f: f.values * f.n_rows), "independently"),
    ("views", View("x", lambda f: {"names": np.array(f.names)}, None), "numeric arrays"),
    ("meta_extractors", MetaExtractor("x", lambda s, c: s.X.mean(axis=0)), "same meta-features"),
    ("meta_extractors", MetaExtractor("x", lambda s, c: [np.nan]), "finite"),
    ("optimizers", Optimizer("x", lambda p: [{"count": 99, "method": "a"}]), "lie in the space"),
    ("selectors", Selector("x", lambda known, *_: known.ari), "per query and algorithm"),
    ("strategies", Strategy("x", lambda *_: Outcome([])), "must give a candidate"),
    ("task_labellers", TaskLabeller("x", lambda _: lambda table: np.ones((4, 4))), "sum to 1"),
]


@pytest.mark.parametrize(("kind", "component", "message"), INVALID_COMPONENTS)
def test_check_reports_violated_requirement(kind, component, message):
    with pytest.raises(AssertionError, match=message):
        CHECKS[kind](component)
