"""Tests of job execution, caching and failure isolation."""

import json
import os
import shutil
import signal

import numpy as np
import pytest
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score

from covey.orchestrator.offline.cache import JobCache, compute_fingerprint
from covey.orchestrator.offline.corpus import open_corpus
from covey.orchestrator.offline.executor import JobExecutor
from covey.orchestrator.offline.jobs import Job, JobInput
from covey.orchestrator.offline.results import FAILED_ARI, CorpusResults
from covey.plugins import CVI, Algorithm, Bundle, Int, hookimpl
from covey.registry import Registry


def create_threshold_algorithm(threshold):
    return Algorithm("threshold", lambda workspace, params, seed: workspace.X[:, 0] > threshold)


def test_grid_search_matches_scikit_learn_loop(corpus, tmp_path, register_components):
    space = {"n_clusters": Int(2, 5)}
    register_components(
        algorithms=[Algorithm.from_estimator("ward", AgglomerativeClustering, space)]
    )
    entry, executor = open_corpus(corpus)[1], JobExecutor(cache=JobCache(tmp_path))
    results = CorpusResults(executor, [entry], ("ward",))
    search = results.get_search_results(with_indices=True)["t1"]["ward"]
    table = entry.load_table()
    points = JobInput(table, executor.context).workspace.X
    labellings = (AgglomerativeClustering(k).fit_predict(points) for k in range(2, 6))
    expected = [adjusted_rand_score(table.true_labels, labels) for labels in labellings]
    assert search.ari == pytest.approx(expected)
    assert search.best_params == {"n_clusters": 2 + np.argmax(expected)}
    index_names = executor.context.components.cvis
    assert set(search.sampled_partitions) == {"ari", "n_clusters", *index_names}


def test_executor_computes_only_uncached_jobs(corpus, tmp_path, register_components):
    def count_computed_jobs(table_count, *algorithms):
        executor = JobExecutor(cache=JobCache(tmp_path))
        results = CorpusResults(executor, open_corpus(corpus)[:table_count], algorithms)
        results.get_search_results(with_indices=True)
        return executor.computed_count

    assert count_computed_jobs(2, "dbscan") == 4
    assert count_computed_jobs(2, "dbscan") == 0
    assert count_computed_jobs(3, "dbscan") == 2
    register_components(
        cvis=[CVI("balance", lambda partition: partition.sizes.min() / partition.sizes.max())]
    )
    assert count_computed_jobs(3, "dbscan") == 3
    register_components(algorithms=[create_threshold_algorithm(0.5)])
    assert count_computed_jobs(3, "dbscan", "threshold") == 9
    next(tmp_path.glob("*/*.npz")).write_bytes(b"corrupt")
    assert count_computed_jobs(3, "dbscan", "threshold") == 1


def test_fingerprint_changes_when_plugin_changes():
    def get_fingerprint(threshold):
        hook = hookimpl(lambda: [create_threshold_algorithm(threshold)])
        registry = Registry({"test": type("Plugin", (), {"covey_algorithms": hook})})
        return compute_fingerprint(registry.algorithms, "threshold")

    assert get_fingerprint(0.5) == get_fingerprint(0.5) != get_fingerprint(0.6)


def test_executor_isolates_table_and_algorithm_failures(corpus, tmp_path, register_components):
    def fail_on_three_columns(workspace, params, seed):
        if workspace.n_columns == 3:
            raise RuntimeError("three columns")
        return workspace.X[:, 0] > 0.5

    register_components(algorithms=[Algorithm("failing", fail_on_three_columns)])
    for name in ("t0", "t1"):
        shutil.copy(corpus / f"{name}.parquet", tmp_path)
    (tmp_path / "corrupt.parquet").write_bytes(b"not parquet")
    executor = JobExecutor(cache=JobCache(tmp_path / "cache"))
    best_ari = CorpusResults(executor, open_corpus(tmp_path), ("dbscan", "failing")).best_ari
    assert (best_ari == FAILED_ARI).to_numpy().tolist() == [[False, False], [False, True]]
    failed_jobs = [(failure.table, failure.job) for failure in executor.failures]
    assert failed_jobs == [("corrupt", "reading"), ("t1", "search failing")]
    assert "three columns" in executor.failures[1].message


def test_executor_isolates_worker_crash(corpus, tmp_path, register_components):
    register_components(algorithms=[Algorithm("local", lambda workspace, params, seed: [7])])

    def crash_on_three_classes(job_input):
        if job_input.table.true_labels.max() == 2:
            os.kill(os.getpid(), signal.SIGKILL)
        return Bundle({"labels": job_input.context.components.algorithms["local"].fit(None, {}, 0)})

    executor = JobExecutor(cache=JobCache(tmp_path), n_jobs=2)
    jobs = [Job("job", crash_on_three_classes)]
    results = executor.run_jobs("Testing", open_corpus(corpus)[:2], jobs)
    assert results["t0"]["job"].meta["labels"] == [7]
    assert [(failure.table, failure.job) for failure in executor.failures] == [("t1", "worker")]


def test_ray_backend_matches_local_result_after_worker_crash(corpus, tmp_path, run_on_ray):
    run_on_ray("learn_on_ray.py", corpus, tmp_path)
    assert json.loads((tmp_path / "failures.json").read_text()) == []
    assert (tmp_path / "killed").exists()
    assert len(list(tmp_path.glob("worker-*"))) >= 2
    for file_name in ("datasets.npz", "meta_features.distance.npz"):
        expected = (tmp_path / "local" / file_name).read_bytes()
        assert (tmp_path / "ray" / file_name).read_bytes() == expected
