"""Conversion of AutoGluon's presets and search spaces to options of ``AutoCluster``."""

from collections.abc import Mapping, Sequence
from typing import Any

from autogluon.common import space

from covey._utils.validation import as_list
from covey.api.cluster import AutoCluster
from covey.api.components import override_search_space
from covey.api.integration import Choice, Float, Int, Space, SpaceUnion
from covey.errors import InputError

Hyperparameters = Mapping[str, Mapping[str, Any] | Sequence[Mapping[str, Any]]]

_PRESETS = {
    "fast": "fast",
    **dict.fromkeys(["default", "medium", "good"], "default"),
    **dict.fromkeys(["high", "best", "extreme"], "best"),
}


def convert_presets(presets: str | Sequence[str] | None) -> dict[str, Any]:
    """Return the ``preset`` option, if any. As in AutoGluon, the last of ``presets`` applies."""
    options = {}
    for name in as_list(presets):
        if (level := str(name).removesuffix("_quality")) not in _PRESETS:
            raise InputError(
                f"There is no preset {name!r}; set presets to fast, medium_quality or best_quality."
            )
        options["preset"] = _PRESETS[level]
    return options


def check_option_names(options: Mapping[str, Any]) -> None:
    """Raise ``InputError`` unless every key of ``options`` is a parameter of ``AutoCluster``."""
    names = AutoCluster().get_params()
    if unknown_names := [name for name in options if name not in names]:
        raise InputError(
            f"There is no option {unknown_names[0]!r}; choose from {', '.join(names)}."
        )


def convert_hyperparameters(
    hyperparameters: Hyperparameters | str | None, options: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the ``algorithms`` and ``spaces`` options that ``hyperparameters`` specifies.

    Only the named algorithms are searched. A parameter that is not named keeps its default range.
    Any of the other ``options`` that would override a hyperparameter raises ``InputError``.
    """
    if hyperparameters is None or hyperparameters == "default":
        return {}
    error = InputError(
        f"hyperparameters is {hyperparameters!r}; give one dict or a list of dicts for each "
        "algorithm, such as {'kmeans': {'n_clusters': space.Int(2, 8)}}."
    )
    if not isinstance(hyperparameters, Mapping) or not hyperparameters:
        raise error
    members: dict[str, list[Space]] = {}
    overridden, overriding_options = set(), {"algorithms", "spaces"}
    for name, value in hyperparameters.items():
        configurations = [value] if isinstance(value, Mapping) else as_list(value)
        if not configurations or not all(isinstance(item, Mapping) for item in configurations):
            raise error
        for params in configurations:
            overrides = {key: _convert_dimension(value) for key, value in params.items()}
            registered_name, search_space = override_search_space(name, overrides)
            members.setdefault(registered_name, []).append(search_space)
            if overrides:
                overridden.add(registered_name)
            if "n_clusters" in params and params["n_clusters"] != options.get("k"):
                overriding_options.add("k")
    for option in sorted(overriding_options):
        if options.get(option) is not None:
            raise InputError(f"{option} would override hyperparameters: give one of them.")
    spaces = {name: SpaceUnion(items) for name, items in members.items() if name in overridden}
    return {"algorithms": list(members), "spaces": spaces}


def _convert_dimension(value: Any) -> Int | Float | Choice:
    match value:
        case Int() | Float() | Choice():
            return value
        case space.Bool():
            return Choice([False, True])
        case space.Int():
            return Int(value.lower, value.upper)
        case space.Real():
            return Float(value.lower, value.upper, log=value.log)
        case space.Categorical():
            return Choice(list(value.data))
    return Choice([value])
