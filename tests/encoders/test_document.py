import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from covey import AutoCluster, InputError
from covey.encoders import document
from covey.plugins import testing

pytestmark = pytest.mark.filterwarnings("ignore::covey.errors.CoveyWarning")

TOPICS = [
    ["refund", "invoice", "payment", "charged", "billing", "receipt"],
    ["password", "login", "account", "locked", "reset", "username"],
    ["parcel", "delivery", "courier", "late", "tracking", "address"],
]
FILLERS = ["please", "urgent", "today", "help", "thanks", "problem", "again", "question"]


def generate_tickets(row_count=210, seed=0):
    rng, labels = np.random.default_rng(seed), np.arange(row_count) % 3
    words = [[*rng.choice(TOPICS[i], 4, replace=False), *rng.choice(FILLERS, 2)] for i in labels]
    return pd.DataFrame({"ticket": [" ".join(rng.permutation(row)) for row in words]}), labels


@pytest.fixture
def base_install(monkeypatch):
    monkeypatch.setattr(document, "find_spec", lambda name: None)


@pytest.fixture(scope="module")
def sentence_model_directory(tmp_path_factory):
    """Link the default model's files into a directory; skip if they cannot be downloaded."""
    hub = pytest.importorskip("huggingface_hub")
    pytest.importorskip("onnxruntime")
    directory = tmp_path_factory.mktemp("model")
    for name in ("tokenizer.json", "onnx/model.onnx"):
        try:
            path = hub.hf_hub_download(document.DEFAULT_MODEL, name)
        except OSError:
            pytest.skip("the sentence model cannot be downloaded")
        (directory / name.removeprefix("onnx/")).symlink_to(path)
    return directory


def test_document_encoder_satisfies_contract():
    testing.check_encoder(document.ENCODER, generate_tickets()[0], "tfidf")


def test_text_only_table_is_clustered_named_and_saved(base_install, tmp_path):
    table, labels = generate_tickets()
    table.loc[0, "ticket"] += " Zbigniew zbigniew@example.com"
    model = AutoCluster(preset="fast").fit(table)
    assert adjusted_rand_score(labels, model.labels_) > 0.95
    assert "'text' extra" in " ".join(model.summary()["guesses"])
    for segment in model.summary()["segments"]:
        topic = TOPICS[labels[model.labels_ == segment["cluster"]][0]]
        assert any(word in segment["name"] for word in topic)
    model.save(tmp_path / "model.covey")
    with zipfile.ZipFile(tmp_path / "model.covey") as archive:
        assert b"zbigniew" not in archive.read("covey.json").lower()
    assert "zbigniew" not in model.report(tmp_path / "page.html").read_text().lower()
    new_table, new_labels = generate_tickets(30, seed=1)
    predicted = AutoCluster.load(tmp_path / "model.covey").predict(new_table)
    assert adjusted_rand_score(new_labels, predicted) == 1


def test_text_beside_numbers_is_only_described_on_request():
    table, labels = generate_tickets()
    table[["x", "y"]] = np.random.default_rng(0).normal(size=(210, 2)) + 15 * np.eye(3, 2)[labels]
    model = AutoCluster(preset="fast", describe="ticket").fit(table)
    assert model.roles_["ticket"] == "ignored"
    terms = {name.removeprefix("ticket: ") for name in model.profiles()["column"]} - {"x", "y"}
    assert len(terms) >= 3 and terms <= {word for topic in TOPICS for word in topic}


def test_sentence_model_matches_meaning_and_is_recorded(sentence_model_directory, tmp_path):
    table, labels = generate_tickets(90)
    roles = {"ticket": f"document:{sentence_model_directory}"}
    model = AutoCluster(preset="fast", roles=roles, k=3).fit(table)
    assert adjusted_rand_score(labels, model.labels_) > 0.95
    paraphrases = ["I want my money back", "cannot sign in", "my shipment never arrived"]
    assert (model.predict(pd.DataFrame({"ticket": paraphrases})) == model.labels_[:3]).all()
    model.save(tmp_path / "model.covey")
    header = json.loads(np.load(tmp_path / "model.covey")["covey.json"])
    assert str(sentence_model_directory) in json.dumps(header)


def test_incomplete_model_directory_is_refused(tmp_path):
    pytest.importorskip("onnxruntime")
    with pytest.raises(InputError, match=r"tokenizer\.json"):
        AutoCluster(roles={"ticket": f"document:{tmp_path}"}).fit(generate_tickets()[0])
