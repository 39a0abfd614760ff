"""Lookup of the registered components of one kind."""

import warnings
from collections.abc import Iterator, Mapping
from typing import TypeVar

from covey.errors import InputError, PluginWarning

Component = TypeVar("Component")


class UnknownComponentError(InputError, KeyError):
    """No component has the requested name. ``Mapping.get`` and ``in`` require a ``KeyError``."""

    def __str__(self) -> str:
        # KeyError.__str__ would enclose the message in quotes.
        return str(self.args[0])


class Catalogue(Mapping[str, Component]):
    """A mapping from name to component, in registration order.

    An unknown name raises an ``InputError`` that lists the registered names.

    Parameters
    ----------
    kind : str
        The singular noun for the components in messages, such as "algorithm".
    """

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._components: dict[str, Component] = {}
        self._origins: dict[str, str] = {}

    def add_component(self, name: str, component: Component, origin: str) -> None:
        """Register ``component``, or warn and skip it if ``name`` is already registered."""
        if name in self._components:
            message = (
                f"The {self._kind} name {name!r} is registered twice: the component from "
                f"{self._origins[name]} is used, and the one from {origin} is skipped."
            )
            warnings.warn(message, PluginWarning, stacklevel=2)
        else:
            self._components[name], self._origins[name] = component, origin

    def get_origin(self, name: str) -> str:
        """Return the distribution that provides the component ``name``: "covey" for a built-in."""
        return self._origins[name]

    def __getitem__(self, name: str) -> Component:
        if name not in self._components:
            names = ", ".join(self)
            raise UnknownComponentError(f"There is no {self._kind} {name!r}; choose from {names}.")
        return self._components[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._components)

    def __len__(self) -> int:
        return len(self._components)
