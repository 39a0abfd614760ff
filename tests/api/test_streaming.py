"""A streamed ``covey cluster`` gives the labels and the summary of a run in memory."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner

from covey import AutoCluster
from covey.api import cluster_files
from covey.cli import main
from covey.orchestrator.online import hashing, rare_clusters, sampling, schema_sample
from covey.orchestrator.online.streaming import selection, shards, store
from covey.tables import infer_schema, read_table
from covey.tables.aggregation import aggregator, inference
from covey.tables.files import delimited, parquet

ROW_COUNT = 9000


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    """Scale the limits down, so that a small table takes every path of a large one."""
    for module, limits in {
        schema_sample: {"MAX_UNSAMPLED_VALUES": 10_000, "_MAX_SAMPLE_ROWS": 1000},
        sampling: {"_MAX_SAMPLE_SIZE": 400, "MAX_POOL_ROWS": 400},
        store: {"_MAX_REPORT_ROWS": 600},
        selection: {"_ROWS_PER_RANGE": 2000},
        rare_clusters: {"_MAX_OUTLIERS": 60},
        delimited: {"_BLOCK_BYTES": 50_000},
        parquet: {"_VALUES_PER_CHUNK": 7000},
        aggregator: {"_BATCH_ROWS": 2500},
    }.items():
        for name, value in limits.items():
            monkeypatch.setattr(module, name, value)


@pytest.fixture(scope="module")
def customers():
    """Three clusters and a rare one, with copies, gaps, a rare level and a profiled column."""
    rng = np.random.default_rng(0)
    groups = rng.integers(0, 3, ROW_COUNT)
    points = rng.normal(size=(ROW_COUNT, 3)) + 8 * np.eye(3)[groups] + 20
    points[rng.choice(ROW_COUNT, 25, replace=False)] = rng.normal(90, 0.5, (25, 3))
    points[::50, 0] = np.nan
    frame = pd.DataFrame(points.round(3), columns=["x", "y", "revenue"])
    frame["plan"] = np.array(["basic", "plus", "team"])[groups]
    frame.loc[7777, "plan"] = "legacy"
    frame["profit"] = rng.gamma(2, 10 + 10 * groups).round(2)
    frame.iloc[8000:8500] = frame.iloc[:500].to_numpy()
    return frame.assign(customer_id=np.arange(ROW_COUNT))


def run_cluster(*arguments):
    result = CliRunner().invoke(main, ["cluster", *map(str, arguments), "--json", "--preset=fast"])
    assert result.exit_code == 0, result.stderr or result.exception
    return json.loads(result.stdout)


def run_both_ways(monkeypatch, path, *options):
    """Return the summary and the output of a streamed run, then those of a run in memory."""
    output_path, results = path.parent / f"output{path.suffix or '.parquet'}", []
    for name in ("read_table", "open_stream"):
        with monkeypatch.context() as patch:
            patch.setattr(cluster_files, name, lambda *arguments, **options: None)
            results.append(run_cluster(path, "-o", output_path, *options))
        results.append(read_table(output_path).frame)
    assert not list(path.parent.glob(".*"))
    return results


@pytest.mark.parametrize("name", ["table.csv", "table.parquet", "table"])
def test_cluster_streams_with_same_result(customers, tmp_path, monkeypatch, name):
    if (path := tmp_path / name).suffix == ".csv":
        customers.astype({"y": str}).replace({"y": str(customers.y[4321])}, "oops").to_csv(
            path, index=False
        )
    else:
        categorical = customers.astype({"plan": "category"})
        categorical.to_parquet(path, partition_cols=None if path.suffix else ["plan"])
    options = ["--describe", "profit", "--seed", len(name), "--save", tmp_path / "model.covey"]
    summary, table, expected_summary, expected = run_both_ways(monkeypatch, path, *options)
    pd.testing.assert_frame_equal(table, expected, check_categorical=False)
    assert summary["segments"][-1]["size"] < 30
    for key in ("n_rows", "n_outliers", "n_borderline", "n_copies", "columns", "guesses"):
        assert summary[key] == expected_summary[key]
    for key in ("size", "stability", "shares_of_totals"):
        actual, reference = ([x[key] for x in s["segments"]] for s in (summary, expected_summary))
        assert actual == reference
    if name == "table.parquet":
        model = AutoCluster(describe="profit", seed=len(name), preset="fast")
        assert model.fit(pd.read_parquet(path)).labels_.tolist() == table["cluster"].tolist()


@pytest.mark.parametrize("max_sample_rows", [10**6, 2000])
def test_cluster_streams_log_with_same_result(tmp_path, monkeypatch, max_sample_rows):
    monkeypatch.setattr(inference, "_MAX_SAMPLE_ROWS", max_sample_rows)
    rng = np.random.default_rng(0)
    keys = rng.integers(0, 150, ROW_COUNT)
    log = pd.DataFrame({"customer": [f"C{key}" for key in keys], "tier": keys % 3})
    log["amount"] = rng.gamma(9, 1 + 4 * (keys % 3))
    log["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 99, ROW_COUNT), "D")
    log.loc[[5000, 8000], "customer"] = " C7", "N/A"
    log.to_csv(path := tmp_path / "log.csv", index=False)
    summary, table, expected_summary, expected = run_both_ways(monkeypatch, path, "--by=customer")
    assert len(table) == 150
    pd.testing.assert_frame_equal(table, expected)
    assert summary == expected_summary


def test_cluster_reads_large_table_into_memory_for_truth(customers, tmp_path):
    customers.to_parquet(path := tmp_path / "table.parquet")
    arguments = ["cluster", str(path), "--truth=plan", "--k=3", "--algorithm=kmeans", "--json"]
    result = CliRunner().invoke(main, [*arguments, "-o", str(tmp_path / "output.csv")])
    assert "--truth needs all rows at once" in result.stderr
    assert json.loads(result.stdout)["ari"] > 0.9


@pytest.mark.parametrize("seed", range(5))
def test_select_in_range_matches_shuffle_rows(tmp_path, seed):
    rng = np.random.default_rng(seed)
    values = rng.zipf(1.1 + seed / 2, (5000, 2)).astype(float)
    starts, files = np.r_[0, np.sort(rng.choice(4999, 6, replace=False)) + 1], []
    for start, chunk in zip(starts, np.split(values, starts[1:]), strict=True):
        np.save(path := tmp_path / f"{start}.npy", chunk)
        paths = shards.hash_shard(np.arange(2), shards.Shard(len(chunk), path, None))
        files.append(selection.HashFiles(*paths, start))
    parts = (
        selection.select_in_range(files, seed, 99, x) for x in selection.split_hash_range(5000)
    )
    expected = hashing.shuffle_rows(hashing.hash_rows(values), seed, 99)
    assert selection.merge_selections(parts, 99).positions.tolist() == expected.tolist()


@pytest.mark.parametrize("chunk_size", [700, 4001])
def test_schema_sample_ignores_order_and_chunks(customers, chunk_size):
    frame = customers.assign(
        flag=customers.index == 5, sparse=np.maximum(customers.index - 8980, 0)
    )
    frame["vector"] = pd.array([[x, 1.0] for x in frame.y], pd.ArrowDtype(pa.list_(pa.float64())))
    shuffled = frame.sample(frac=1, random_state=0).iloc[:, ::-1]
    sketches = [
        schema_sample.sketch_chunks([shuffled.iloc[start : start + chunk_size]], 1)
        for start in range(0, ROW_COUNT, chunk_size)
    ]
    sample = schema_sample.build_schema_sample(schema_sample.merge_sketches(sketches))
    pd.testing.assert_frame_equal(sample.iloc[:, ::-1], schema_sample.sample_frame(frame, 2))
    assert len(sample) < 1020
    assert infer_schema(sample).roles == infer_schema(frame).roles
    assert "legacy" in infer_schema(sample)["plan"].levels


def test_schema_sample_keeps_copies_of_discrete_rows():
    frame = pd.DataFrame({"answer": list("abcdefghijkl") * 1000})
    assert infer_schema(schema_sample.sample_frame(frame, 1))["answer"].role == "category"


def test_hash_byte_ranges_matches_fnv_reference_values():
    data, offsets = np.frombuffer(b"afoobar", np.uint8), np.array([0, 0, 1, 7])
    expected = [0xCBF29CE484222325, 0xAF63DC4C8601EC8C, 0x85944171F73967E8]
    assert schema_sample._hash_byte_ranges(data, offsets).tolist() == expected
