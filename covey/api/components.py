"""Read access to the registered components, for the adapters."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral, Real

from covey.errors import InputError
from covey.plugins import CVI, Choice, Float, Int, Space
from covey.plugins.spaces import Dimension
from covey.registry import ComponentInfo, default_registry


def list_components() -> list[ComponentInfo]:
    """Return the kind, name, origin and description of every registered component."""
    return default_registry().list_components()


def get_cvi(name: str) -> CVI:
    """Return the registered validity index ``name``, or raise ``InputError``."""
    return default_registry().cvis[name]


def get_algorithm_name(name: str) -> str:
    """Return ``name`` if it is a registered algorithm, else its lower-case form if that is one."""
    algorithms = default_registry().algorithms
    return algorithms[name if name in algorithms else str(name).lower()].name


def override_search_space(name: str, overrides: Mapping[str, Dimension]) -> tuple[str, Space]:
    """Replace some dimensions of an algorithm's search space.

    Parameters
    ----------
    name : str
        The name of the algorithm. If it is not registered, its lower-case form is used.
    overrides : mapping of str to Int, Float or Choice
        The new range of each parameter. The parameters that activate it are narrowed to do so.

    Returns
    -------
    name : str
        The registered name.
    space : Space
        The complete search space.
    """
    algorithm = default_registry().algorithms[get_algorithm_name(name)]
    if unknown_names := [key for key in overrides if key not in algorithm.space]:
        raise InputError(
            f"The algorithm {algorithm.name!r} has no parameter {unknown_names[0]!r}; "
            f"it has {', '.join(algorithm.space) or 'none'}."
        )
    space = {**algorithm.space}
    for key, dimension in overrides.items():
        _check_values(algorithm.name, key, dimension, space[key])
        space[key] = replace(dimension, when=space[key].when)
    # A conditional parameter is obeyed only if the preceding parameters activate it.
    required_keys = set(overrides)
    for key in reversed(space):
        for parent, allowed in space[key].when.items() if key in required_keys else ():
            values = [value for value in space[parent].values if value in allowed]
            if not values:
                raise InputError(
                    f"The parameter {key!r} of {algorithm.name!r} has an effect only if {parent} "
                    f"is one of {', '.join(map(str, allowed))}: change {parent}, or remove {key}."
                )
            if parent not in overrides:
                space[parent] = Choice(values, when=space[parent].when)
                required_keys.add(parent)
            elif len(values) < len(space[parent].values):
                raise InputError(
                    f"The parameter {key!r} of {algorithm.name!r} has no effect with some values "
                    f"of {parent}: give those in a separate configuration of a list."
                )
    return algorithm.name, space


def _check_values(algorithm: str, key: str, dimension: Dimension, default: Dimension) -> None:
    """Raise ``InputError`` for a value of the wrong type, which ``algorithm`` might ignore."""
    values = dimension.values if isinstance(dimension, Choice) else [dimension.low, dimension.high]
    for value in values:
        if isinstance(default, Choice):
            is_valid = value in default.values or all(
                isinstance(item, Real) for item in [value, *default.values]
            )
            expected = f"one of {', '.join(map(str, default.values))}"
        elif isinstance(default, Int):
            is_valid = isinstance(value, Integral) and not isinstance(dimension, Float)
            is_valid = is_valid and (key != "n_clusters" or value >= 2)
            expected = "a whole number" + (" of 2 or more" if key == "n_clusters" else "")
        else:
            is_valid, expected = isinstance(value, Real), "a number"
        if not is_valid:
            raise InputError(
                f"The parameter {key!r} of {algorithm!r} is {value!r}; give {expected}."
            )
