"""End-to-end tests of the example plugin, installed by pip into a temporary directory."""

import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.datasets import make_blobs, make_moons

from covey import AutoCluster
from covey.cli import main
from covey.knowledge.store import open_knowledge_base
from covey.plugins import Algorithm, Choice
from covey.registry import default_registry

EXAMPLE_DIRECTORY = Path(__file__).resolve().parents[2] / "examples" / "covey-example"


@pytest.fixture(scope="module")
def work_directory(tmp_path_factory):
    work_directory = tmp_path_factory.mktemp("example")
    source = shutil.copytree(EXAMPLE_DIRECTORY, work_directory / "source")
    install = ["install", "--no-deps", "--no-index", "--no-build-isolation", "--target"]
    subprocess.run(
        [sys.executable, "-m", "pip", *install, work_directory / "site", source], check=True
    )
    (work_directory / "corpus").mkdir()
    for seed in range(6):
        blobs = make_blobs(48, centers=2 + seed // 2, random_state=seed)
        points, true_labels = blobs if seed % 2 else make_moons(48, noise=0.05, random_state=seed)
        table = pd.DataFrame(points, columns=["x", "y"]).assign(label=true_labels)
        table.to_csv(work_directory / "corpus" / f"table{seed}.csv", index=False)
    shutil.copy(work_directory / "corpus" / "table3.csv", work_directory / "data.csv")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(work_directory / "site")
        patch.chdir(work_directory)
        default_registry.cache_clear()
        yield work_directory
    sys.modules.pop("covey_example", None)
    default_registry.cache_clear()


@pytest.fixture(scope="module")
def run_covey(work_directory):
    def invoke_command(command_line):
        result = CliRunner().invoke(main, [*command_line.split(), "--json"], catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        assert "was skipped" not in result.stderr
        return json.loads(result.stdout)

    return invoke_command


CLUSTER_COMMAND = "cluster data.csv --ignore label --preset fast --no-report"
CORPUS_OPTIONS = "corpus --jobs 1 --cache cache --algorithm kmeans --algorithm bisecting_kmeans"


def test_example_passes_its_own_tests(work_directory):
    tests = runpy.run_path(str(EXAMPLE_DIRECTORY / "tests" / "test_covey_example.py"))
    tests["test_components_pass_contract_checks"]()


def test_plugins_command_lists_example_with_origin(run_covey):
    names = {entry["name"] for entry in run_covey("plugins") if entry["origin"] == "covey-example"}
    assert names == {"bisecting_kmeans", "neighbour_agreement", "spanning_gaps", "climb"}


def test_example_algorithm_clusters_and_predicts(run_covey):
    summary = run_covey(
        f"{CLUSTER_COMMAND} --algorithm bisecting_kmeans -o out.csv --save model.covey"
    )
    assert summary["algorithm"] == "bisecting_kmeans"
    run_covey("predict model.covey data.csv -o predicted.csv")
    assert pd.read_csv("predicted.csv")["cluster"].equals(pd.read_csv("out.csv")["cluster"])


def test_score_command_includes_example_index(run_covey):
    assert 0.4 < run_covey("score data.csv --labels label")["neighbour_agreement"] < 1


def test_example_optimizer_tunes_example_index(run_covey, monkeypatch):
    import covey_example

    call_counts = {"propose_hill_climbing": 0, "compute_neighbour_agreement": 0}
    for name in call_counts:
        function = getattr(covey_example, name)

        def count_calls(argument, name=name, function=function):
            call_counts[name] += 1
            return function(argument)

        monkeypatch.setattr(covey_example, name, count_calls)
    default_registry.cache_clear()
    options = "--strategy automl4clust --optimizer climb --objective neighbour_agreement"
    run_covey(f"{CLUSTER_COMMAND} -o tuned.csv --budget 8 {options}")
    default_registry.cache_clear()
    assert all(call_counts.values())


def test_learn_command_includes_example_components(run_covey):
    pytest.importorskip("lightgbm")
    options = "--extractor spanning_gaps --part extractors --part ranker"
    run_covey(f"learn {CORPUS_OPTIONS} -o knowledge {options}")
    knowledge = open_knowledge_base("knowledge")
    assert "bisecting_kmeans" in knowledge.get("datasets").meta["algorithms"]
    assert "meta_features.spanning_gaps" in knowledge.list_artifacts()
    assert "neighbour_agreement" in json.dumps(knowledge.get("ranker").meta)
    options = "--strategy thesis --extractor spanning_gaps --objective silhouette --budget 5"
    summary = run_covey(f"{CLUSTER_COMMAND} -o learned.csv --knowledge knowledge {options}")
    assert summary["algorithm"] in ("kmeans", "bisecting_kmeans")


@pytest.mark.parametrize(
    ("kind", "example_name", "built_in_name"),
    [
        ("extractors", "spanning_gaps", "distance"),
        ("optimizers", "climb", "random"),
        ("cvis", "neighbour_agreement", "silhouette"),
        ("algorithms", "bisecting_kmeans", "kmeans"),
    ],
)
def test_compare_command_scores_example_and_built_in(run_covey, kind, example_name, built_in_name):
    options = f"--folds 2 --max-tables 4 --only {example_name} --only {built_in_name}"
    table = pd.DataFrame(run_covey(f"compare {kind} {CORPUS_OPTIONS} {options}"))
    for name in (example_name, built_in_name):
        rows = table[(table == name).any(axis=1)]
        assert np.isfinite(rows.select_dtypes("float")).any(axis=None)


def test_third_party_algorithm_can_rank_first(register_components):
    points, true_labels = make_blobs(150, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)

    def fit_oracle(workspace, params, seed):
        return np.argmax(workspace.features.values @ [[0, 1, 0], [0, 0, 1]] + [4.5, 0, 0], axis=1)

    register_components(algorithms=[Algorithm("oracle", fit_oracle)])
    spaces = {"kmeans": {"n_clusters": Choice([2, 5, 8])}}
    model = AutoCluster(algorithms=["kmeans", "oracle"], spaces=spaces, preset="fast").fit(points)
    assert model.algorithm_ == "oracle"
    assert len(set(zip(model.labels_, true_labels, strict=True))) == 3
