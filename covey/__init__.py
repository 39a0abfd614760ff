"""AutoML for tables that have no label."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from covey._utils.version import __version__ as __version__

if TYPE_CHECKING:
    from covey.api.cluster import AutoCluster as AutoCluster
    from covey.api.comparing import compare as compare
    from covey.api.frames import FramePredictor as FramePredictor
    from covey.api.learning import learn as learn
    from covey.api.meta import meta_features as meta_features
    from covey.api.meta import recommend as recommend
    from covey.api.scoring import score as score
    from covey.api.scoring import score_many as score_many
    from covey.api.tasks import Frame as Frame
    from covey.api.tasks import discover_tasks as discover_tasks
    from covey.api.tuning import tune as tune
    from covey.errors import InputError as InputError
    from covey.plugins.hooks import hookimpl as hookimpl


# Public names are imported lazily, which keeps `import covey` and `covey --help` fast.
_MODULES_BY_NAME = {
    "AutoCluster": "covey.api.cluster",
    "Frame": "covey.api.tasks",
    "FramePredictor": "covey.api.frames",
    "InputError": "covey.errors",
    "compare": "covey.api.comparing",
    "discover_tasks": "covey.api.tasks",
    "hookimpl": "covey.plugins.hooks",
    "learn": "covey.api.learning",
    "meta_features": "covey.api.meta",
    "recommend": "covey.api.meta",
    "score": "covey.api.scoring",
    "score_many": "covey.api.scoring",
    "tune": "covey.api.tuning",
}
__all__ = list(_MODULES_BY_NAME)


def __getattr__(name: str) -> Any:
    if name not in _MODULES_BY_NAME:
        raise AttributeError(f"module 'covey' has no attribute {name!r}")
    return getattr(import_module(_MODULES_BY_NAME[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES_BY_NAME})
