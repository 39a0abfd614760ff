"""The knowledge base: a directory with one bundle per learned artifact."""

from functools import cache
from pathlib import Path
from urllib.parse import quote, unquote

from covey._utils.validation import StrPath
from covey.errors import InputError
from covey.knowledge.bundle import load_bundle, save_bundle
from covey.knowledge.migrations import migrate_artifact
from covey.plugins import Bundle

EMBEDDED_DIRECTORY = Path(__file__).with_name("embedded")
_KIND, _VERSION, _SUFFIX = "knowledge", 2, ".npz"


class KnowledgeBase:
    """Artifacts by name, such as "ranker" or "extractor.ud2v", each loaded on first access.

    Parameters
    ----------
    directory : path
        The directory of the bundles. It is created by the first ``save_artifact``.
    """

    def __init__(self, directory: StrPath) -> None:
        self.directory = Path(directory)
        self._loaded: dict[str, Bundle] = {}

    def list_artifacts(self) -> list[str]:
        """Return the sorted names of the stored artifacts."""
        return sorted(unquote(path.stem) for path in self.directory.glob(f"[!.]*{_SUFFIX}"))

    def get(self, name: str) -> Bundle | None:
        """Return the artifact ``name``, or None if it is absent, like ``Mapping.get``."""
        if name not in self._loaded and self._get_path(name).exists():
            bundle = load_bundle(self._get_path(name), kind=_KIND, version=_VERSION)
            self._loaded[name] = migrate_artifact(name, bundle)
        return self._loaded.get(name)

    def save_artifact(self, name: str, bundle: Bundle) -> None:
        """Store ``bundle`` as the artifact ``name``, replacing any previous one."""
        self.directory.mkdir(parents=True, exist_ok=True)
        save_bundle(bundle, self._get_path(name), kind=_KIND, version=_VERSION)
        self._loaded.pop(name, None)

    def _get_path(self, name: str) -> Path:
        # Artifact names include plugin names, which may contain any character.
        return self.directory / f"{quote(name, safe='')}{_SUFFIX}"


def open_knowledge_base(directory: StrPath | None = None) -> KnowledgeBase:
    """Open the knowledge base in ``directory``, or the embedded one if it is None."""
    if directory is None:
        return _open_embedded()
    knowledge = KnowledgeBase(directory)
    if not knowledge.list_artifacts():
        raise InputError(f"{directory} holds no knowledge base; create one with 'covey learn'.")
    return knowledge


@cache
def _open_embedded() -> KnowledgeBase:
    return KnowledgeBase(EMBEDDED_DIRECTORY)
