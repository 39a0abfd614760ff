"""Imports of dependencies that only an extra installs."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from covey._utils.thread_limits import refresh_thread_limits
from covey.errors import MissingExtraError


def import_optional(module: str, feature: str, extra: str) -> Any:
    """Import ``module``, or raise a ``MissingExtraError`` that names ``feature`` and ``extra``."""
    try:
        imported = import_module(module)
    except ImportError as error:
        raise MissingExtraError(feature, extra) from error
    refresh_thread_limits()
    return imported


def require_optional(module: str, feature: str, extra: str) -> None:
    """Raise ``MissingExtraError`` unless the top-level ``module`` is installed. Import nothing."""
    if find_spec(module) is None:
        raise MissingExtraError(feature, extra)
