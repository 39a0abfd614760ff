"""Validation of the options that name components, and of their use by the chosen strategy."""

from collections.abc import Mapping
from typing import Any

from covey._utils.validation import as_list
from covey.errors import InputError
from covey.orchestrator.online.extraction import resolve_variant
from covey.plugins.spaces import Dimension, list_member_spaces
from covey.registry import default_registry


def check_component_options(options: Any) -> None:
    """Raise ``InputError`` if a ``ClusterOptions`` names an unknown or an unused component."""
    registry = default_registry()
    for option in ("strategy", "optimizer", "extractor", "selector"):
        value = getattr(options, option)
        if not isinstance(value, str) and (value is not None or option == "strategy"):
            raise InputError(f"{option} is {value!r}; give a name that 'covey plugins' lists.")
    strategy = registry.strategies[options.strategy]
    for name in as_list(options.optimizer):
        registry.optimizers[name]  # Raises InputError for an unknown name.
    for catalogue, value in [
        (registry.meta_extractors, options.extractor),
        (registry.selectors, options.selector),
    ]:
        if value is not None:
            name, _, variant = value.partition(":")
            resolve_variant(catalogue[name], variant)  # type: ignore[index]
    algorithms = [registry.algorithms[str(name)].name for name in as_list(options.algorithms)]
    _check_spaces({} if options.spaces is None else options.spaces, algorithms)
    _check_selection(options, algorithms)
    for option in strategy.unused_options:
        if as_list(getattr(options, option, None)):
            raise InputError(
                f"The strategy {strategy.name!r} does not use {option}: remove that option, or "
                "choose another strategy."
            )


def _check_selection(options: Any, algorithms: list[str]) -> None:
    registry, views = default_registry(), [str(name) for name in as_list(options.views)]
    for name in views:
        registry.views[name]
    for name in map(str, as_list(options.exclude)):
        if name not in registry.algorithms and name not in registry.views:
            raise InputError(
                f"exclude names {name!r}; give algorithms or views that 'covey plugins' lists."
            )
        if name in (*algorithms, *views, *(options.spaces or {})):
            raise InputError(f"{name!r} is both requested and in exclude: remove one of the two.")
    if options.metric is None:
        return
    from covey.views.distance import METRICS

    if not isinstance(options.metric, str) or options.metric not in METRICS:
        raise InputError(f"metric is {options.metric!r}; choose from {', '.join(METRICS)}.")
    if views:
        raise InputError("metric replaces the views: give either metric or views.")
    for name in algorithms:
        if not registry.algorithms[name].uses_view:
            raise InputError(f"The algorithm {name!r} would ignore metric: remove one of the two.")


def _check_spaces(spaces: Any, algorithms: list[str]) -> None:
    example = "give a dict such as {'kmeans': {'n_clusters': covey.plugins.Int(3, 5)}}"
    if not isinstance(spaces, Mapping):
        raise InputError(f"spaces is {spaces!r}; {example}.")
    for name, space in spaces.items():
        default_registry().algorithms[name]
        if algorithms and name not in algorithms:
            raise InputError(f"spaces names {name!r}, but algorithms does not: add it there.")
        if not isinstance(space, Mapping) or not all(
            isinstance(dimension, Dimension)
            for member in list_member_spaces(space)
            for dimension in member.values()
        ):
            raise InputError(f"spaces[{name!r}] is {space!r}; {example}.")
