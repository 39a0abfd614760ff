"""Fixtures and process-wide settings for all tests."""

import os
import sys
from pathlib import Path

# The tests run in parallel processes, so each process is limited to one thread.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

# Ray accesses the network on start-up, so neither AutoGluon nor an example may import it.
sys.modules["ray"] = None

import pytest  # noqa: E402
from hypothesis import HealthCheck, Phase, settings  # noqa: E402

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    phases=[Phase.explicit, Phase.generate],  # Shrinking a failed fit takes minutes.
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_directory():
    """Return the directory of reference data beside the repository, or skip if it is absent."""
    directory = Path(__file__).resolve().parents[2] / "shared"
    if not directory.is_dir():
        pytest.skip("the shared reference directory does not exist")
    return directory


@pytest.fixture
def register_components():
    """Register components for one test: ``register_components(algorithms=[...], cvis=[...])``."""
    from types import SimpleNamespace

    from covey.plugins import hookimpl
    from covey.registry import default_registry

    plugin_names = []

    def make_hook(components):
        return hookimpl(lambda: components)

    def register_components(**components_by_kind):
        hooks = {
            f"covey_{kind}": make_hook(components)
            for kind, components in components_by_kind.items()
        }
        name = f"test-plugin-{len(plugin_names)}"
        default_registry().register(type("Plugin", (SimpleNamespace,), hooks), name)
        plugin_names.append(name)

    yield register_components
    for name in plugin_names:
        default_registry().unregister(name)


@pytest.fixture(scope="module")
def corpus_results(tmp_path_factory):
    """Return the results of two algorithms on six tables of blobs and two of moons."""
    from sklearn.datasets import make_blobs, make_moons

    from covey.orchestrator.offline.cache import JobCache
    from covey.orchestrator.offline.corpus import CorpusEntry, CorpusTable
    from covey.orchestrator.offline.executor import JobExecutor
    from covey.orchestrator.offline.results import CorpusResults
    from covey.orchestrator.online.context import RunContext
    from covey.plugins import Features

    tables = [make_blobs(80, cluster_std=0.5, random_state=seed) for seed in range(3, 9)]
    tables += [make_moons(80, noise=0.03, random_state=seed) for seed in range(2)]
    entries = [
        CorpusEntry(f"t{index}", CorpusTable(Features.from_numbers(X), y, 80), f"f{index}")
        for index, (X, y) in enumerate(tables)
    ]
    executor = JobExecutor(RunContext(knowledge={}), JobCache(tmp_path_factory.mktemp("cache")))
    return CorpusResults(executor, entries, ("agglomerative", "dbscan"))
