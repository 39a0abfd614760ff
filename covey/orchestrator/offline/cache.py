"""The on-disk cache of job results, and the digests that form its keys."""

import hashlib
import inspect
import os
import re
from collections.abc import Mapping
from dataclasses import fields
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from covey._utils.validation import StrPath
from covey._utils.version import __version__
from covey.errors import InputError
from covey.knowledge.bundle import load_bundle, save_bundle
from covey.plugins import Bundle
from covey.plugins.catalogue import Catalogue
from covey.registry import BUILT_IN

_FORMAT_KIND, _FORMAT_VERSION = "work", 1
_ARTIFACT_NAMESPACE = "learned"


class JobCache:
    """A store of bundles, with one file per table and job, that lets an interrupted run resume.

    Parameters
    ----------
    directory : path-like, optional
        The default is ``$COVEY_CACHE``, or else ``covey`` in the user's cache directory. Deleting
        it is safe: the results are recomputed.
    """

    def __init__(self, directory: StrPath | None = None) -> None:
        user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        self.directory = Path(directory or os.environ.get("COVEY_CACHE") or user_cache / "covey")

    def load_result(self, namespace: str, key: str) -> Bundle | None:
        """Return the bundle for ``key``, or None if its file is missing or corrupt."""
        path = self._get_path(namespace, key)
        try:
            return load_bundle(path, kind=_FORMAT_KIND, version=_FORMAT_VERSION)
        except InputError:
            return None

    def save_result(self, namespace: str, key: str, bundle: Bundle) -> None:
        """Store ``bundle`` under ``key`` in the subdirectory ``namespace``."""
        path = self._get_path(namespace, key)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            save_bundle(bundle, path, kind=_FORMAT_KIND, version=_FORMAT_VERSION)
        except OSError as error:
            raise InputError(
                f"Cannot write to the cache directory {self.directory} ({error.strerror}); "
                "choose another with --cache."
            ) from error

    def load_artifacts(self, key: str) -> dict[str, Bundle] | None:
        """Return the artifacts that were saved together under ``key``; None if any is missing."""
        if (manifest := self.load_result(_ARTIFACT_NAMESPACE, key)) is None:
            return None
        artifacts = {}
        for name in manifest.meta["parts"]:
            if (bundle := self.load_result(_ARTIFACT_NAMESPACE, key + name)) is None:
                return None
            artifacts[name] = bundle
        return artifacts

    def save_artifacts(self, key: str, artifacts: Mapping[str, Bundle]) -> None:
        """Store ``artifacts``, then the manifest that lists them."""
        for name, bundle in artifacts.items():
            self.save_result(_ARTIFACT_NAMESPACE, key + name, bundle)
        self.save_result(_ARTIFACT_NAMESPACE, key, Bundle({"parts": list(artifacts)}))

    def _get_path(self, namespace: str, key: str) -> Path:
        return self.directory / namespace / f"{_hash_text(f'{__version__} {key}')}.npz"


def compute_fingerprint(catalogue: Catalogue[Any], name: str) -> str:
    """Return a cache key that changes when the component ``name`` of ``catalogue`` is edited."""
    component = catalogue[name]
    if catalogue.get_origin(name) == BUILT_IN:  # Every cache key includes covey's version.
        return f"{name} {getattr(component, 'space', '')}"
    text = " ".join(_format_value(getattr(component, field.name)) for field in fields(component))
    return f"{name} {_hash_text(text)}"


def compute_source_digest(*modules: str) -> str:
    """Hash the source code of ``modules``. A package stands for the files in its directory."""
    files = []
    for module in modules:
        path = Path(inspect.getfile(import_module(module)))
        files += sorted(path.parent.glob("*.py")) if path.stem == "__init__" else [path]
    return _hash_text("".join(file.read_text("utf-8") for file in files))


def _format_value(value: Any, depth: int = 3) -> str:
    """Format ``value`` with its source code and, up to ``depth`` levels, its bound values."""
    bound_values: list[Any] = []
    if isinstance(value, partial):
        bound_values = [value.func, *value.args, *value.keywords.values()]
    elif inspect.isfunction(value):
        bound_values = [cell.cell_contents for cell in value.__closure__ or ()]
    # Memory addresses differ between runs.
    text = re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))
    nested_texts = [_format_value(item, depth - 1) for item in bound_values if depth]
    return " ".join([text, _get_module_source(value), *nested_texts])


def _get_module_source(value: Any) -> str:
    """Return the source of a callable's whole module, since it may call other functions there."""
    if not callable(value):
        return ""
    try:
        return inspect.getsource(inspect.getmodule(value) or value)
    except (OSError, TypeError):  # It was defined interactively, or it is compiled.
        code = getattr(value, "__code__", None)
        return repr((code.co_code, code.co_consts, code.co_names)) if code else ""


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:24]
