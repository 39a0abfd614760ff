"""The software versions on which the figures of a comparison depend."""

import platform
import re
from importlib.metadata import distributions

from covey._utils.version import __version__
from covey.registry import BUILT_IN, Registry

_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "numba", "optuna", "torch", "lightgbm")


def collect_versions(components: Registry) -> dict[str, str]:
    """Return the versions of Python, covey, its numerical libraries and the installed plugins.

    The packages that a plugin's distribution requires directly, such as the library that it wraps,
    are included.
    """
    installed = {_normalize_name(entry.name): entry for entry in distributions() if entry.name}
    origins = {_normalize_name(origin) for _, _, origin, _ in components.list_components()}
    plugins = sorted(origins & installed.keys() - {BUILT_IN})
    requirements = [line for name in plugins for line in installed[name].requires or ()]
    names = [*_LIBRARIES, *plugins, *map(_normalize_name, requirements)]
    versions = {name: installed[name].version for name in names if name in installed}
    return {"python": platform.python_version()} | versions | {"covey": __version__}


def _normalize_name(requirement: str) -> str:
    """Return the canonical distribution name at the start of ``requirement``."""
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()
