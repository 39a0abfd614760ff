import pytest

from covey import InputError
from covey.knowledge.store import EMBEDDED_DIRECTORY, KnowledgeBase, open_knowledge_base
from covey.plugins import Bundle


def test_save_artifact_escapes_any_name(tmp_path):
    names = ["extractor.a/b", "extractor.größe 100%", "meta_features.../x", "ranker"]
    for name in names:
        KnowledgeBase(tmp_path / "new").save_artifact(name, Bundle({"name": name}))
    knowledge = open_knowledge_base(tmp_path / "new")
    assert knowledge.list_artifacts() == [knowledge.get(name).meta["name"] for name in names]
    assert knowledge.get("absent") is None
    assert {path.parent for path in tmp_path.rglob("*.npz")} == {tmp_path / "new"}


def test_save_artifact_invalidates_cached_bundle(tmp_path):
    knowledge = KnowledgeBase(tmp_path)
    for revision in range(2):
        knowledge.save_artifact("artifact", Bundle({"revision": revision}))
        assert knowledge.get("artifact").meta == {"revision": revision}


@pytest.mark.parametrize("directory", [".", "absent"])
def test_open_knowledge_base_rejects_directory_without_artifacts(tmp_path, directory):
    with pytest.raises(InputError, match="covey learn"):
        open_knowledge_base(tmp_path / directory)


def test_embedded_artifacts_load_and_total_at_most_15_megabytes():
    knowledge = KnowledgeBase(EMBEDDED_DIRECTORY)
    assert {"ranker", "verdict", "datasets"} <= set(knowledge.list_artifacts())
    assert all(knowledge.get(artifact).arrays for artifact in knowledge.list_artifacts())
    assert sum(path.stat().st_size for path in EMBEDDED_DIRECTORY.iterdir()) <= 15e6
