"""Tests of ``covey.compare`` and ``covey compare``."""

import contextlib
import json
import pickle
from functools import partial
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import covey
from covey.cli import main
from covey.plugins import Algorithm, Bundle, Candidate, MetaExtractor, Outcome, Partition, Strategy
from covey.plugins.boundary import fit_view

pytestmark = pytest.mark.usefixtures("shared_job_cache")


def test_compare_includes_plugin_extractor_and_escapes_its_name(
    corpus, tmp_path, register_components
):
    name = "<script>columns</script>"
    working = MetaExtractor(name, lambda sample, context: [sample.X.shape[1]])
    broken = MetaExtractor("broken", lambda sample, context: [np.nan])
    register_components(meta_extractors=[working, broken])
    arguments = ["compare", "extractors", str(corpus), "--split", "thesis", "--jobs", "1", "--json"]
    arguments += ["--only", name, "--only", "broken", "--report", str(tmp_path / "page.html")]
    result = CliRunner().invoke(main, arguments)
    table = pd.DataFrame(json.loads(result.stdout)).set_index(["extractor", "k"])
    assert list(table.index) == [(label, k) for label in ("constant", name) for k in range(1, 11)]
    assert {"variant", "src", "mrr", "top1", "top2"} <= set(table)
    # At k=10 every training table is a neighbour, so the ranking equals the constant baseline.
    assert table.loc[(name, 10), "src"] == table.loc[("constant", 3), "src"]
    assert "Left out broken" in result.stderr
    page = (tmp_path / "page.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;columns" in page
    assert page.count("<svg") == 9
    selector_table = covey.compare("selectors", corpus, split="thesis", only=[name, "knn"])
    assert selector_table["extractor"].tolist() == ["constant", name]


@pytest.mark.parametrize(
    ("options", "fold_count"), [({"folds": 2}, 2), ({"leave_one_out": True}, 4)]
)
def test_compare_excludes_test_families_from_training(
    corpus, register_components, options, fold_count
):
    training_sets = []

    def record_families(examples, settings, context):
        assert context.stored("ranker") is None
        training_sets.append([example.family for example in examples])
        return Bundle()

    spy = MetaExtractor(
        "spy",
        lambda sample, context: {"x": 0.0},
        fit=record_families,
        embed=lambda description, weights: description,
    )
    register_components(meta_extractors=[spy])
    assert covey.compare("extractors", corpus, only="spy", **options)["tables"].eq(8).all()
    assert len(training_sets) == fold_count
    assert all(families.count(family) == 2 for families in training_sets for family in families)
    all_families = ["f0", "f1", "f2", "f3"]
    held_out = [name for families in training_sets for name in all_families if name not in families]
    assert sorted(held_out) == all_families


def test_compare_algorithms_ranks_kmeans_last_on_rings(corpus):
    table = covey.compare("algorithms", corpus, split="thesis").set_index("algorithm")
    assert table.index[-1] == "kmeans"
    assert table.loc["kmeans", "gain"] < -0.1
    assert (table["wins"] == table["wins_train"] + table["wins_test"]).all()


def test_compare_without_corpus_omits_trained_extractors():
    table = covey.compare("extractors", split="thesis")
    assert set(table[table["extractor"] == "ud2v"]["variant"]) == {"untrained", "literal-untrained"}
    assert table["tables"].eq(20).all()
    assert any("were trained on the test tables" in note for note in table.attrs["notes"])
    with pytest.raises(covey.InputError, match="give a corpus"):
        covey.compare("strategies")


def register_fit_recorder(register_components):
    """Register "spy" with two variants, and return the list that receives a record of each fit."""
    fits = []

    def record_fit(examples, settings, context):
        families = frozenset(example.family for example in examples)
        fits.append((settings["name"], context.seed, families, context.stored("datasets")))
        return Bundle()

    spy = MetaExtractor(
        "spy",
        lambda sample, context: {"x": sample.X.shape[1]},
        fit=record_fit,
        embed=lambda description, weights: description,
        variants={name: {"name": name} for name in ("first", "second")},
    )
    register_components(meta_extractors=[spy])
    return fits


def test_compare_redraws_folds_for_each_seed_and_trains_only_named_variant(
    corpus, register_components
):
    fits = register_fit_recorder(register_components)
    results = covey.compare("extractors", corpus, only="spy:second", folds=2, seeds=4)
    assert [fit[:2] for fit in fits] == [("second", seed) for seed in range(4) for _ in range(2)]
    assert len({families for _, _, families, _ in fits}) > 2
    per_table = results.attrs["per_table"].query("k == 3")
    assert per_table.groupby(["name", "seed", "table"]).size().tolist() == [1] * (2 * 4 * 8)
    with pytest.raises(covey.InputError, match="first, second"):
        covey.compare("extractors", corpus, only="spy:third")


def test_compare_repetitions_average_the_single_seed_runs():
    def compare_ferrari(**options):
        results = covey.compare("selectors", only=["ferrari", "neighbours:5"], **options)
        return results.set_index("selector").loc["neighbours:5"]

    accuracies = [compare_ferrari(seed=seed)["accuracy"] for seed in range(2)]
    repeated = compare_ferrari(seeds=2)
    assert repeated["accuracy"] == pytest.approx(np.mean(accuracies))
    assert repeated["accuracy_sd_seeds"] == pytest.approx(np.std(accuracies, ddof=1))
    assert repeated["accuracy_sd_seeds"] > 0


def test_compare_algorithms_repeats_search_for_each_seed(corpus, register_components):
    def fit_random(workspace, params, seed):
        return np.random.default_rng(seed).integers(2, size=workspace.n_rows)

    register_components(algorithms=[Algorithm("coin", fit_random)])
    results = covey.compare("algorithms", corpus, only=["coin", "agglomerative"], seeds=2)
    deviations = results.set_index("algorithm")["ari_sd_seeds"]
    assert deviations["coin"] > deviations["agglomerative"] == 0


def test_compare_imputes_and_scales_and_keeps_failed_tables(corpus, register_components):
    def describe_table(factor, sample, context):
        noise = sample.X[0, 0]
        columns = dict.fromkeys("abc", sample.X.shape[1])
        return columns | {"noise": factor * noise, "partial": np.nan if noise < 0.5 else 1.0}

    extractors = [MetaExtractor(f"x{f}", partial(describe_table, f)) for f in (1, 10**6)]
    flaky = MetaExtractor("flaky", lambda sample, context: [1 / (sample.X.shape[1] - 2)])
    register_components(meta_extractors=[*extractors, flaky])
    options = {"only": ["x1", "x1000000", "flaky"], "leave_one_out": True}
    results = covey.compare("extractors", corpus, **options)
    assert results["tables"].eq(8).all()
    assert results.query("failures > 0").groupby("extractor")["failures"].max().to_dict() == {
        "flaky": 4
    }
    scaled = results.attrs["scores"]
    assert scaled["x1"].equals(scaled["x1000000"])
    unscaled = covey.compare("extractors", corpus, scale=False, **options).attrs["scores"]
    assert not unscaled["x1"].equals(unscaled["x1000000"])


def test_compare_optimizers_hides_knowledge_base_from_extractor(corpus, register_components):
    fits = register_fit_recorder(register_components)
    options = {"split": "thesis", "algorithms": ["agglomerative", "kmeans"], "only": "random"}
    results = covey.compare("optimizers", corpus, extractor="spy:second", **options)
    assert fits == [("second", 0, {"f0", "f1", "f2"}, None)]
    runs = results.attrs["per_table"]
    matches = runs[runs["best"] == runs["recommended"]]
    assert len(matches) and matches["mae"].equals(matches["recommended_mae"])


def test_compare_strategies_trains_only_artifacts_that_are_read(
    corpus, tmp_path, register_components
):
    fits, tables_seen = register_fit_recorder(register_components), []

    def search_halves(artifact_name, features, request, context):
        with contextlib.suppress(Exception):
            if artifact_name:
                tables_seen.append(len(context.stored(artifact_name).meta["tables"]))
                assert context.stored("unknown") is None
        workspace, state = fit_view(context.components.views["thesis"], features)
        partition = Partition(workspace, np.arange(features.n_rows) % 2)
        return Outcome([Candidate(partition, state, "halves", {}, 0.0)])

    artifact_names = {"plain": "", "reader": "meta_features.spy.second"}
    strategies = [Strategy(name, partial(search_halves, x)) for name, x in artifact_names.items()]
    register_components(strategies=strategies)
    results = covey.compare("strategies", corpus, only="plain", folds=2, cache=tmp_path)
    assert (results["tables"].tolist(), list(tmp_path.iterdir())) == ([8, 8], [])
    results = covey.compare("strategies", corpus, only="reader", folds=2)
    assert [fit[0] for fit in fits] == ["second", "second"]
    assert set(tables_seen) == {4}
    assert results["failures"].eq(0).all()


def test_compare_result_supports_pandas_operations_and_export(tmp_path):
    options = {"split": "thesis", "only": ["ferrari", "size"], "export": tmp_path / "out"}
    results = covey.compare("extractors", **options)
    with pd.option_context("display.max_rows", 4):
        assert "30 rows" in repr(results)
    assert len(pd.concat([results, pickle.loads(pickle.dumps(results))])) == 60
    assert results[results["k"] == 3].attrs["seeds"] == [0]
    results.to_parquet(tmp_path / "results.parquet")
    for name in ("per_table", "pairwise"):
        exported = pd.read_csv(tmp_path / "out" / f"extractors_{name}.csv")
        pd.testing.assert_frame_equal(exported, results.attrs[name], check_dtype=False)
    assert results.attrs["best_ari"].shape == (85, 4)
    record = json.loads((tmp_path / "out" / "extractors_run.json").read_text())
    assert record["versions"]["numpy"] == np.__version__
    assert record["friedman"] == results.attrs["friedman"]


def test_compare_export_keeps_names_as_text(corpus, tmp_path, register_components):
    name = "=<b>a_b&\\input"
    register_components(meta_extractors=[MetaExtractor(name, lambda sample, context: [1.0])])
    covey.compare("extractors", corpus, only=name, folds=2, export=tmp_path)
    assert f"'{name}" in pd.read_csv(tmp_path / "extractors_scores.csv").columns
    assert r"a\_b\&\textbackslash input" in (tmp_path / "extractors_summary.tex").read_text()
    diagram = ElementTree.parse(tmp_path / "extractors_critical_difference.svg")
    assert any(text.startswith(name) for text in diagram.getroot().itertext())
    with pytest.raises(covey.InputError, match="inside the corpus"):
        covey.compare("extractors", corpus, export=corpus / "out")
