"""Plugin discovery with pluggy, and lookup of components by kind and name."""

import pickle
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import cache
from importlib.machinery import PathFinder
from importlib.metadata import entry_points
from typing import Any, Generic, NamedTuple

import pluggy

from covey import plugins
from covey.plugins.boundary import skip_on_error, warn_skipped
from covey.plugins.catalogue import Catalogue, Component
from covey.plugins.hooks import HookSpecs

BUILT_IN = "covey"
_IMPORTED_PLUGIN = "the calling process"

PickledComponents = Mapping[tuple[str, str], bytes]
"""Pickled components by kind and name."""


class ComponentInfo(NamedTuple):
    """One row of ``covey plugins``. ``origin`` is the distribution that provides the component."""

    kind: str
    name: str
    origin: str
    description: str


class _LazyCatalogue(Generic[Component]):
    """A descriptor that builds a ``Catalogue`` from the hook "covey_ATTRIBUTE" on first access."""

    def __init__(self, component_class: type[Component], kind: str) -> None:
        self._component_class, self._kind = component_class, kind

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, registry: "Registry", owner: type | None = None) -> Catalogue[Component]:
        if registry is None:
            return self
        if self._name not in registry._catalogues:
            catalogue: Catalogue[Component] = Catalogue(self._kind)
            # Each implementation is called separately, because pluggy stops at the first exception.
            for hook in getattr(registry._manager.hook, f"covey_{self._name}").get_hookimpls():
                origin = registry._origins[hook.plugin_name]
                for component in _load_components(hook, self._component_class):
                    catalogue.add_component(component.name, component, origin)
            registry._catalogues[self._name] = catalogue
        return registry._catalogues[self._name]


class Registry:
    """The components of all plugins in the entry-point group "covey".

    Parameters
    ----------
    extra : mapping of str to object, optional
        Additional plugins by name: modules or objects with hooks.

    Attributes
    ----------
    algorithms, cvis, meta_extractors, optimizers, selectors, encoders, views, strategies, \
    task_labellers
        One ``Catalogue`` each, which maps names to components.
    """

    algorithms = _LazyCatalogue(plugins.Algorithm, "algorithm")
    cvis = _LazyCatalogue(plugins.CVI, "index")
    meta_extractors = _LazyCatalogue(plugins.MetaExtractor, "extractor")
    optimizers = _LazyCatalogue(plugins.Optimizer, "optimizer")
    selectors = _LazyCatalogue(plugins.Selector, "selector")
    encoders = _LazyCatalogue(plugins.Encoder, "encoder")
    views = _LazyCatalogue(plugins.View, "view")
    strategies = _LazyCatalogue(plugins.Strategy, "strategy")
    task_labellers = _LazyCatalogue(plugins.TaskLabeller, "labeller")

    def __init__(self, extra: Mapping[str, object] | None = None) -> None:
        self._manager = pluggy.PluginManager("covey")
        self._manager.add_hookspecs(HookSpecs)
        self._origins: dict[str, str] = {}
        self._catalogues: dict[str, Catalogue[Any]] = {}
        entries = [(e.dist.name if e.dist else "?", e) for e in entry_points(group="covey")]
        # Built-ins are registered first, so that an installed plugin cannot replace one.
        for origin, entry in sorted(entries, key=lambda pair: (pair[0] != BUILT_IN, pair[0])):
            try:
                self.register(entry.load(), f"{origin}:{entry.name}", origin)
            except (Exception, SystemExit) as error:
                warn_skipped("plugin", f"{origin}:{entry.name}", error)
        self._installed_names = set(self._origins)
        self._imported: PickledComponents = {}
        for name, plugin in (extra or {}).items():
            self.register(plugin, name)

    def register(self, plugin: object, name: str, origin: str | None = None) -> None:
        """Register a plugin, replacing any plugin of the same name.

        Parameters
        ----------
        plugin : object
            A module or object with hooks.
        name : str
            The name of the plugin.
        origin : str, default ``name``
            The origin that ``covey plugins`` shows for its components.

        Raises
        ------
        pluggy.PluginValidationError
            If a hook has an unknown name or an invalid signature.
        """
        self.unregister(name)
        try:
            self._manager.register(plugin, name)
            self._manager.check_pending()
        except pluggy.PluginValidationError:
            self._manager.unregister(plugin, name)
            raise
        self._origins[name] = origin or name

    def unregister(self, name: str) -> None:
        """Remove the plugin ``name``, if it is registered."""
        self._manager.unregister(name=name)
        self._catalogues.clear()

    def list_components(self) -> list[ComponentInfo]:
        """List the components of every kind, in registration order."""
        return [
            ComponentInfo(kind, name, getattr(self, kind).get_origin(name), component.description)
            for kind, attribute in vars(Registry).items()
            if isinstance(attribute, _LazyCatalogue)
            for name, component in getattr(self, kind).items()
        ]

    def export_components(self, include_installed: bool = False) -> PickledComponents:
        """Pickle the components that ``register`` added, for ``import_components`` in a worker.

        With ``include_installed``, also pickle those of installed third-party plugins.
        """
        plugins_by_name = dict(self._manager.list_name_plugin())
        added_names = plugins_by_name.keys() - self._installed_names
        if not added_names and not include_installed:
            return {}
        import cloudpickle

        added_origins, pickled = {self._origins[name] for name in added_names}, {}
        with ExitStack() as stack:
            for module in {
                plugins_by_name[name]
                for name in added_names
                if _is_local_module(plugins_by_name[name])
            }:
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
            for kind, name, origin, _ in self.list_components():
                if origin in added_origins:
                    with skip_on_error("export to worker processes of", name):
                        pickled[kind, name] = cloudpickle.dumps(getattr(self, kind)[name])
                elif include_installed and origin != BUILT_IN:
                    # An unpicklable component still works on workers where it is installed.
                    with suppress(pickle.PicklingError, TypeError):
                        pickled[kind, name] = cloudpickle.dumps(getattr(self, kind)[name])
        return pickled

    def import_components(self, pickled: PickledComponents) -> None:
        """Register those of ``pickled`` that are missing, replacing any imported earlier."""
        if pickled == self._imported:
            return
        self.unregister(_IMPORTED_PLUGIN)
        missing: dict[str, list[Any]] = {}
        for (kind, name), data in pickled.items():
            if name not in getattr(self, kind):
                with skip_on_error("component", name):
                    missing.setdefault(f"covey_{kind}", []).append(pickle.loads(data))
        hooks = {
            name: plugins.hookimpl(lambda items=items: items) for name, items in missing.items()
        }
        self.register(type("Plugin", (), hooks), _IMPORTED_PLUGIN)
        self._imported = pickled


@cache
def default_registry() -> Registry:
    """Return the registry that covey's commands and functions use, created once per process."""
    return Registry()


def _is_local_module(plugin: object) -> bool:
    """Return whether ``plugin`` is a loaded module that another process may fail to import."""
    name = getattr(plugin, "__name__", "")
    return sys.modules.get(name) is plugin and not PathFinder.find_spec(name.partition(".")[0])


def _load_components(hook: pluggy.HookImpl, component_class: type) -> Iterator[Any]:
    """Call ``hook`` and yield its valid components, warning of each invalid one."""
    components = []
    with skip_on_error("plugin", hook.plugin_name):
        result: Any = hook.function()
        components = [] if result is None else list(result)
    for component in components:
        name = getattr(component, "name", None)
        if isinstance(component, component_class) and isinstance(name, str) and name:
            yield component
        else:
            cause = f"{component!r:.60} is not a named {component_class.__name__}"
            warn_skipped("component from plugin", hook.plugin_name, cause)
