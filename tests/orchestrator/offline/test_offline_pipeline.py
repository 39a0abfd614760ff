"""Tests of the off-line phase through ``covey.learn`` and ``covey learn``."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import covey
from covey.cli import main
from covey.knowledge.store import KnowledgeBase, open_knowledge_base
from covey.orchestrator.offline.corpus import open_corpus
from covey.orchestrator.offline.executor import JobExecutor
from covey.orchestrator.offline.results import CorpusResults
from covey.orchestrator.online.extraction import get_extractor_artifact_name
from covey.plugins import Bundle, Float, MetaExtractor

pytestmark = pytest.mark.usefixtures("shared_job_cache")

FAST_OPTIONS = {"parts": "extractors", "extractors": "distance"}


def test_learn_output_supports_recommendation_and_clustering(corpus, tmp_path, make_table):
    arguments = ["learn", str(corpus), "-o", str(tmp_path), "--jobs", "1", "--json"]
    arguments += ["--part", "extractors", "--extractor", "distance"]
    output = json.loads(CliRunner().invoke(main, arguments).stdout)
    assert (output["tables"], output["failures"]) == (8, [])
    assert output["parts"] == ["datasets", "meta_features.distance"]
    assert {path.suffix for path in tmp_path.iterdir()} == {".npz"}

    rings = make_table(100).drop(columns="class")
    recommendation = covey.recommend(rings, "distance", knowledge=tmp_path)
    neighbours = recommendation.neighbours
    assert {neighbour.name for neighbour in neighbours[:4]} == {"t0", "t2", "t4", "t6"}
    assert recommendation.ranking[-1] == "kmeans"
    assert f"{neighbours[0].name} (distance" in str(recommendation)
    assert "eps" in neighbours[0].best_params["dbscan"]
    restricted = covey.recommend(rings, "distance", algorithms="kmeans", knowledge=tmp_path)
    assert restricted.ranking == ["kmeans"]
    model = covey.AutoCluster(strategy="thesis", extractor="distance", knowledge=tmp_path, budget=5)
    assert model.fit(rings).algorithm_ == recommendation.algorithm


def test_learn_resumes_after_interrupt_with_identical_artifacts(corpus, tmp_path):
    def raise_interrupt(progress):
        if progress.done == 3:
            raise KeyboardInterrupt

    options = FAST_OPTIONS | {"algorithms": ["dbscan", "kmeans"]}
    resumed, expected, cache = tmp_path / "resumed", tmp_path / "expected", tmp_path / "cache"
    with pytest.raises(KeyboardInterrupt):
        covey.learn(corpus, resumed, cache=cache, progress=raise_interrupt, **options)
    assert not resumed.exists()
    result = covey.learn(corpus, resumed, cache=cache, **options)
    assert (result.reused, result.computed) == (6, 18)
    covey.learn(corpus, expected, **options)
    for file_name in ("datasets.npz", "meta_features.distance.npz"):
        assert (resumed / file_name).read_bytes() == (expected / file_name).read_bytes()


def test_learn_writes_failures_file_only_while_a_table_fails(tmp_path, make_table):
    make_table(0).to_parquet(tmp_path / "good.parquet")
    make_table(1).drop(columns="class").to_parquet(tmp_path / "bad.parquet")
    failures_path = tmp_path / "output" / "learn-failures.json"
    assert covey.learn(tmp_path, failures_path.parent, **FAST_OPTIONS).tables == 1
    [failure] = json.loads(failures_path.read_text())
    assert list(failure) == ["table", "job", "problem"]
    assert (failure["table"], failure["job"]) == ("bad", "reading")
    make_table(1).to_parquet(tmp_path / "bad.parquet")
    assert covey.learn(tmp_path, failures_path.parent, **FAST_OPTIONS).tables == 2
    assert not failures_path.exists()


@pytest.mark.parametrize(
    "extractor", ["distance", "ud2v", "ud2v_pairs", "marco_ge", "dataset2vec", "landmarks"]
)
def test_recommend_reads_version_1_knowledge_base(make_table, extractor):
    directory = Path(__file__).with_name("knowledge-v1")
    recommendation = covey.recommend(make_table(3), extractor, target="class", knowledge=directory)
    neighbours = recommendation.neighbours
    assert neighbours[0].name == "t3"
    assert neighbours[0].distance < 0.01 * neighbours[-1].distance


def test_embedded_knowledge_base_matches_recomputed_results(shared_directory):
    """If this fails, rebuild it with ``covey learn CORPUS -o covey/knowledge/embedded``."""
    embedded = open_knowledge_base()
    [entry] = [
        entry for entry in open_corpus(shared_directory / "corpus") if entry.name == "Prestige"
    ]
    datasets = embedded.get("datasets")
    results = CorpusResults(JobExecutor(), [entry], tuple(datasets.meta["algorithms"]))
    stored_ari = datasets.arrays["ari"][datasets.meta["names"].index(entry.name)]
    assert results.best_ari.loc[entry.name].to_numpy() == pytest.approx(stored_ari, abs=0.02)
    for name, extractor in results.context.components.meta_extractors.items():
        for variant in extractor.variants:
            weights = embedded.get(get_extractor_artifact_name("extractor", extractor, variant))
            stored = embedded.get(get_extractor_artifact_name("meta_features", extractor, variant))
            values = results.compute_meta_features(name, weights, [entry.name]).to_numpy()
            nearest_index = np.linalg.norm(stored.arrays["values"] - values, axis=1).argmin()
            assert stored.meta["tables"][nearest_index] == entry.name, (name, variant)


def test_learn_copies_embedded_weights_without_torch(corpus, tmp_path, monkeypatch, make_table):
    monkeypatch.setitem(sys.modules, "torch", None)
    result = covey.learn(corpus, tmp_path, parts="extractors", extractors="ud2v_pairs")
    assert "extractor.ud2v_pairs" in result.borrowed
    assert "'train' extra" in result.notes[0]
    table = make_table(0)
    nearest = covey.recommend(table, "ud2v_pairs", target="class", knowledge=tmp_path).neighbours[0]
    assert (nearest.name, nearest.distance) == ("t0", pytest.approx(0))


def test_search_layers_selects_informative_setting(corpus, tmp_path, register_components):
    def embed_column_count(description, weights):
        return [description["column_count"] * (weights.meta["gate"] > 0.5)]

    extractor = MetaExtractor(
        "gated",
        lambda sample, context: {"column_count": sample.X.shape[1]},
        fit=lambda examples, settings, context: Bundle(settings),
        embed=embed_column_count,
        variants={"default": {"gate": 0.0}},
        space={"gate": Float(0, 1)},
    )
    register_components(meta_extractors=[extractor])
    covey.learn(corpus, tmp_path, parts="extractors", extractors="gated", search_layers=6)
    assert KnowledgeBase(tmp_path).get("extractor.gated").meta["gate"] > 0.5
    assert np.ptp(KnowledgeBase(tmp_path).get("meta_features.gated").arrays["values"]) == 1


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--part", "everything"], "no part"),
        (["--algorithm", "absent"], "no algorithm"),
        (["--label", "absent"], "no column 'absent'"),
        (["--max-rows", "1000000"], "max_rows"),
    ],
)
def test_learn_invalid_option_writes_no_output(corpus, tmp_path, options, expected_message):
    output_directory = tmp_path / "output"
    result = CliRunner().invoke(main, ["learn", str(corpus), "-o", str(output_directory), *options])
    assert result.exit_code == 2
    assert expected_message in result.stderr
    assert not output_directory.exists()
