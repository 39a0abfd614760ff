import json
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from covey import InputError
from covey.knowledge.bundle import load_bundle, save_bundle
from covey.plugins import Bundle

FORMAT = {"kind": "model", "version": 2}
BUNDLE = Bundle({"name": "größe"}, {"weights": np.arange(600.0).reshape(3, -1) % 7})

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)
ARRAYS = arrays.arrays(
    st.sampled_from(["?", "u1", "i8", "f2", "f8"]), arrays.array_shapes(min_dims=0, min_side=0)
)


@pytest.fixture
def path(tmp_path):
    save_bundle(BUNDLE, tmp_path / "saved", **FORMAT)
    return tmp_path / "saved"


@given(meta=JSON, named_arrays=st.dictionaries(st.text("ab./ é", min_size=1), ARRAYS, max_size=3))
def test_bundle_round_trips(path, meta, named_arrays):
    save_bundle(Bundle({"value": meta}, named_arrays), path, **FORMAT)
    loaded = load_bundle(path, **FORMAT)
    assert loaded.meta == {"value": meta} and list(loaded.arrays) == list(named_arrays)
    for name, array in named_arrays.items():
        np.testing.assert_array_equal(loaded.arrays[name], array, strict=True)


def test_bundle_matches_documented_format_without_timestamps(path):
    with np.load(path) as archive:
        header = json.loads(archive["covey.json"])
        np.testing.assert_array_equal(archive["weights"], BUNDLE.arrays["weights"])
        assert {entry.date_time[0] for entry in archive.zip.infolist()} == {1980}
    assert header == {"format": "model", "version": 2, "meta": BUNDLE.meta}


def test_load_bundle_accepts_older_version_and_rejects_others(path):
    assert load_bundle(path, kind="model", version=3).meta == BUNDLE.meta
    with pytest.raises(InputError, match="newer covey"):
        load_bundle(path, kind="model", version=1)
    with pytest.raises(InputError, match="holds a covey model; give a covey knowledge"):
        load_bundle(path, kind="knowledge", version=2)
    with pytest.raises(InputError, match="check the path"):
        load_bundle(path.with_name("absent"), **FORMAT)


def test_load_bundle_rejects_or_tolerates_corruption_at_any_offset(path):
    content = path.read_bytes()
    for offset in range(len(content)):
        for corrupt in (content[:offset], content[:offset] + b"\xa5" + content[offset + 1 :]):
            path.write_bytes(corrupt)
            try:
                loaded = load_bundle(path, **FORMAT)
            except InputError as error:
                assert "damaged" in str(error)
            else:
                assert loaded.meta == BUNDLE.meta
                np.testing.assert_equal(loaded.arrays, BUNDLE.arrays)


def test_bundle_neither_writes_nor_reads_pickle(path):
    objects = np.array([{}], dtype=object)
    with pytest.raises(ValueError, match="allow_pickle"):
        save_bundle(Bundle({}, {"objects": objects}), path, **FORMAT)
    assert load_bundle(path, **FORMAT).meta == BUNDLE.meta
    assert list(path.parent.iterdir()) == [path]

    with zipfile.ZipFile(path, "a") as archive, archive.open("objects.npy", "w") as stream:
        np.save(stream, objects, allow_pickle=True)
    with pytest.raises(InputError, match="damaged"):
        load_bundle(path, **FORMAT)
