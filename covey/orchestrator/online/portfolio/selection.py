"""Selection of the algorithms and views of a search, and their division by origin."""

from typing import Any, NamedTuple

from covey.errors import InputError
from covey.plugins import Context, Request
from covey.plugins.catalogue import Catalogue
from covey.registry import BUILT_IN


class Selection(NamedTuple):
    """The names of the selected components of one kind.

    Attributes
    ----------
    base : list of str
        The built-in ones or, if none is selected, all.
    challengers : list of str
        The others.
    """

    base: list[str]
    challengers: list[str]


def select_algorithms(request: Request, context: Context) -> Selection:
    """Apply ``request.algorithms``, ``request.exclude`` and ``request.metric``."""
    catalogue = context.components.algorithms
    names = [
        name
        for name in request.algorithms or catalogue
        if catalogue[name].uses_view or not request.metric
    ]
    return _split_by_origin(names, catalogue, request, "algorithm")


def select_views(request: Request, context: Context) -> Selection:
    """Apply ``request.views`` or else the preset, ``request.exclude`` and ``request.metric``."""
    catalogue = context.components.views
    defaults = [name for name, view in catalogue.items() if request.preset in view.presets]
    names = ["distance"] if request.metric else list(request.views or defaults)
    return _split_by_origin(names, catalogue, request, "view")


def _split_by_origin(
    names: list[str], catalogue: Catalogue[Any], request: Request, kind: str
) -> Selection:
    if not (names := [name for name in dict.fromkeys(names) if name not in request.exclude]):
        raise InputError(f"exclude leaves no {kind} to search: remove a name from it.")
    base = [name for name in names if catalogue.get_origin(name) == BUILT_IN] or names
    return Selection(base, [name for name in names if name not in base])
