"""Tests of reading, generating and fetching a corpus."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from covey.cli import main
from covey.errors import InputError
from covey.orchestrator.offline.corpus import open_corpus


def test_open_corpus_reads_nested_tables_without_index(tmp_path, make_table):
    frame = make_table(1)
    (tmp_path / "nested").mkdir()
    frame.to_parquet(tmp_path / "nested" / "a.parquet")
    renamed = frame.rename(columns={"class": "Label"})
    renamed.to_csv(tmp_path / "b.csv", index=False, sep=";", decimal=",", encoding="utf-8-sig")
    (tmp_path / "notes.md").write_text("not a table")
    entries = open_corpus(tmp_path)
    assert [(entry.name, entry.family) for entry in entries] == [("a", "a"), ("b", "b")]
    values = [np.sort(entry.load_table().features.values, axis=None) for entry in entries]
    assert np.allclose(*values)


def test_load_table_encodes_noise_and_missing_labels_as_minus_one(tmp_path, make_table):
    frame = make_table(1)
    frame.loc[:2, "class"] = ["noise", None, "Noise"]
    frame.to_csv(tmp_path / "a.csv", index=False)
    true_labels = open_corpus(tmp_path)[0].load_table().true_labels
    assert np.bincount(true_labels + 1).tolist() == [3, 15, 15, 15]


def test_open_corpus_normalizes_index_and_label_text(tmp_path, make_table):
    frame = make_table(0).assign(**{"class": ["Red wine", "White", "Red\u00a0wine ", "White"] * 12})
    frame.to_csv(tmp_path / "007.csv", index=False)
    (tmp_path / "index.csv").write_text("Name;Family;Thesis Split\n007;NA;Test\nother;b;train\n")
    [entry] = open_corpus(tmp_path)
    assert (entry.family, entry.thesis_split) == ("NA", "test")
    assert entry.load_table().true_labels.max() == 1


def test_load_table_sample_is_order_invariant_and_keeps_labels_aligned(tmp_path, make_table):
    frame = make_table(0)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.iloc[::-1, ::-1].to_parquet(tmp_path / "b.parquet")
    table, reversed_table = (entry.load_table(30) for entry in open_corpus(tmp_path))
    assert (table.total_rows, table.features.n_rows) == (48, 30)
    assert np.array_equal(table.features.values, reversed_table.features.values)
    assert np.array_equal(np.linalg.norm(table.features.values, axis=1) > 2, table.true_labels == 1)


def test_open_corpus_rejects_missing_directory_tables_or_label(tmp_path, make_table):
    with pytest.raises(InputError, match="not a directory"):
        open_corpus(tmp_path / "absent")
    with pytest.raises(InputError, match="contains no"):
        open_corpus(tmp_path)
    make_table(0).rename(columns={"class": "species"}).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(InputError, match="--label"):
        open_corpus(tmp_path)[0].load_table()
    assert open_corpus(tmp_path, label="species")[0].load_table().true_labels.max() == 1


def test_corpus_generate_extends_existing_corpus(tmp_path):
    for seed in ("0", "1"):
        arguments = ["corpus", "generate", "-o", str(tmp_path), "-n", "3", "--seed", seed]
        assert CliRunner().invoke(main, arguments).exit_code == 0
    entries = open_corpus(tmp_path)
    assert len(entries) == len(pd.read_csv(tmp_path / "index.csv")) == 6
    assert all(entry.name.startswith(entry.family + "-") for entry in entries)
    assert all(entry.load_table().true_labels.max() > 0 for entry in entries)


@pytest.fixture
def mock_openml(monkeypatch):
    """Serve one data set on the loopback interface, and redirect scikit-learn's requests to it."""
    rows = "".join(f"{row / 7},{row % 5 / 3},{'ab'[row % 2]}\n" for row in range(30))
    header = "@relation r\n@attribute x numeric\n@attribute Class numeric\n@attribute kind {a,b}\n"
    arff = f"{header}@data\n{rows}".encode()
    flags = {"is_ignore": "false", "is_row_identifier": "false", "number_of_missing_values": "0"}
    columns = [
        ("x", "numeric", "false"),
        ("Class", "numeric", "false"),
        ("kind", "nominal", "true"),
    ]
    features = [
        {"index": str(index), "name": name, "data_type": data_type, "is_target": is_target, **flags}
        for index, (name, data_type, is_target) in enumerate(columns)
    ]
    details = {"id": "7", "name": "petals", "version": "1", "status": "active", "format": "ARFF"}
    details |= {"description": "", "file_id": "7", "url": "http://127.0.0.1/download/7"}
    details |= {"md5_checksum": hashlib.md5(arff).hexdigest()}
    qualities = [{"name": "NumberOfInstances", "value": "30"}]
    payloads = {
        "data_name/petals": {"data": {"dataset": [{"did": 7, "name": "petals", "version": 1}]}},
        "json/data/7": {"data_set_description": details},
        "features/7": {"data_features": {"feature": features}},
        "qualities/7": {"data_qualities": {"quality": qualities}},
    }
    responses = {route: json.dumps(payload).encode() for route, payload in payloads.items()}
    responses["download/7"] = arff

    class RequestHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            bodies = [body for route, body in responses.items() if route in self.path]
            self.send_response(200 if bodies else 412)
            self.end_headers()
            self.wfile.write(b"".join(bodies))

    server, opener = HTTPServer(("127.0.0.1", 0), RequestHandler), build_opener(ProxyHandler({}))
    monkeypatch.setattr(
        "sklearn.datasets._openml.urlopen",
        lambda request: opener.open(f"http://127.0.0.1:{server.server_port}{request.selector}"),
    )
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield
    server.shutdown()
    server.server_close()


def test_corpus_fetch_keeps_tables_downloaded_before_error(tmp_path, mock_openml):
    result = CliRunner().invoke(main, ["corpus", "fetch", "petals", "absent", "-o", str(tmp_path)])
    assert result.exit_code == 2
    assert "Cannot fetch 'absent'" in result.stderr
    [entry] = open_corpus(tmp_path)
    table = entry.load_table()
    assert (entry.family, table.features.values.shape) == ("petals", (30, 2))
    assert np.bincount(table.true_labels).tolist() == [15, 15]
