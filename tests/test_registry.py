"""Plugins are discovered by entry point, and a faulty one is skipped with a warning."""

import sys
import textwrap

import pluggy
import pytest

from covey import InputError, hookimpl
from covey.errors import PluginWarning
from covey.plugins import CVI, Algorithm
from covey.registry import Registry

PLUGIN_SOURCE = """
    import covey
    from covey.plugins import CVI

    @covey.hookimpl
    def covey_cvis():
        return [CVI({name!r}, lambda partition: 7.0)]
"""


@pytest.fixture
def install_plugin(tmp_path, monkeypatch):
    """Return a function that adds a one-module plugin and its metadata to ``sys.path``."""
    module_names = []

    def write_distribution(name, source):
        (tmp_path / f"{name}.py").write_text(textwrap.dedent(source))
        metadata_directory = tmp_path / f"{name}-1.dist-info"
        metadata_directory.mkdir()
        (metadata_directory / "METADATA").write_text(
            f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n"
        )
        (metadata_directory / "entry_points.txt").write_text(f"[covey]\nmain = {name}\n")
        monkeypatch.syspath_prepend(tmp_path)
        module_names.append(name)

    yield write_distribution
    for name in module_names:
        sys.modules.pop(name, None)


def make_plugin(**hooks):
    return type("Plugin", (), {name: hookimpl(hook) for name, hook in hooks.items()})


def test_registry_lists_installed_plugin_with_origin(install_plugin):
    install_plugin("seven", PLUGIN_SOURCE.format(name="seven"))
    origins = {entry[:2]: entry.origin for entry in Registry().list_components()}
    assert origins["cvis", "seven"] == "seven"
    assert origins["algorithms", "kmeans"] == "covey"
    assert len({kind for kind, _ in origins}) == 9


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import missing_module", "ModuleNotFoundError"),
        ("def broken(:", "SyntaxError"),
        ("raise SystemExit('no licence')", "no licence"),
        (PLUGIN_SOURCE.format(name="x").replace("covey_cvis", "covey_cvi"), "unknown hook"),
        (PLUGIN_SOURCE.format(name="x").replace("covey_cvis()", "covey_cvis(extra)"), "extra"),
    ],
)
def test_registry_skips_plugin_that_fails_to_load(install_plugin, source, cause):
    install_plugin("a_broken", source)
    install_plugin("b_valid", PLUGIN_SOURCE.format(name="seven"))
    with pytest.warns(PluginWarning, match=f"(?s)a_broken.*{cause}"):
        registry = Registry()
    assert "seven" in registry.cvis and "x" not in registry.cvis


@pytest.mark.parametrize(
    "hook",
    [
        lambda: 1 / 0,
        lambda: 42,
        lambda: ["silhouette"],
        lambda: [CVI("", len)],
        lambda: [Algorithm("wrong_kind", len)],
    ],
)
def test_registry_skips_invalid_hook_with_warning(hook):
    valid = make_plugin(covey_cvis=lambda: [CVI("seven", lambda partition: 7)])
    registry = Registry({"faulty": make_plugin(covey_cvis=hook), "valid": valid})
    with pytest.warns(PluginWarning, match="faulty"):
        assert set(registry.cvis) == {*Registry().cvis, "seven"}


def test_duplicate_name_keeps_built_in_component(install_plugin):
    install_plugin("a_duplicate", PLUGIN_SOURCE.format(name="silhouette"))
    with pytest.warns(PluginWarning, match="'silhouette' is registered twice.*covey.*a_duplicate"):
        assert Registry().cvis.get_origin("silhouette") == "covey"


def test_unknown_name_error_lists_registered_names():
    with pytest.raises(InputError, match=r"^There is no algorithm 'kmens'; choose from .*kmeans"):
        Registry().algorithms["kmens"]


def test_register_rejects_unknown_hook_without_side_effects():
    registry = Registry()
    with pytest.raises(pluggy.PluginValidationError, match="covey_cvi"):
        registry.register(make_plugin(covey_cvi=lambda: None), "custom")
    registry.register(make_plugin(covey_cvis=lambda: [CVI("seven", lambda partition: 7)]), "custom")
    assert registry.cvis["seven"].compute(None) == 7
    registry.unregister("custom")
    assert "seven" not in registry.cvis


def test_register_replaces_plugin_of_same_name():
    registry, plugin = Registry(), make_plugin()
    for name in ("first_version", "second_version"):
        plugin.covey_cvis = hookimpl(lambda name=name: [CVI(name, len)])
        registry.register(plugin, "custom")
        assert [n for n in registry.cvis if registry.cvis.get_origin(n) == "custom"] == [name]
