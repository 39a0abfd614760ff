"""Speed of ``covey --help``, clustering, prediction and reports, by command and from Python."""

import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.csv
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import scale

import covey
from covey.registry import default_registry

from .harness import Case, Workload, WorkloadPair, create_command

CLUSTER_FRACTIONS = (0.35, 0.25, 0.2, 0.12, 0.07, 0.01)
MILLION = 1_000_000


def generate_blobs(row_count: int, column_count: int = 20) -> pd.DataFrame:
    rng = np.random.default_rng(11)
    centres = rng.normal(0, 2.5, (len(CLUSTER_FRACTIONS), column_count))
    labels = rng.choice(len(CLUSTER_FRACTIONS), row_count, p=CLUSTER_FRACTIONS)
    points = centres[labels] + rng.normal(size=(row_count, column_count))
    return pd.DataFrame(points.round(4)).add_prefix("x")


def _generate_categorical_table(row_count: int, column_count: int) -> pd.DataFrame:
    table = generate_blobs(row_count, column_count)
    return table.apply(pd.qcut, q=4, labels=list("abcd")).astype(str)


def _write_csv(directory: Path, row_count: int) -> str:
    pyarrow.csv.write_csv(pa.table(generate_blobs(row_count)), directory / f"{row_count}.csv")
    return f"{row_count}.csv"


def _create_cluster_command(directory: Path, row_count: int, *options: object) -> Callable[[], str]:
    return create_command(directory, "covey", "cluster", _write_csv(directory, row_count), *options)


def _create_import_command(directory: Path) -> Workload:
    return create_command(directory, "python", "-c", "import pandas, sklearn.cluster")


def _prepare_help(directory: Path) -> WorkloadPair:
    baseline = create_command(directory, "python", "-c", "")
    return create_command(directory, "covey", "--help"), baseline


def _prepare_first_run(directory: Path) -> WorkloadPair:
    script = "import os; os.environ['NUMBA_CACHE_DIR'] = 'empty'; import covey.cli as c; c.main()"
    arguments = ("-c", script, "cluster", _write_csv(directory, 1000))
    return create_command(directory, "python", *arguments), _create_import_command(directory)


def _prepare_refinement(directory: Path) -> WorkloadPair:
    table = generate_blobs(1000)
    model, classes = covey.AutoCluster().fit(table), table["x0"].to_numpy() > 0

    def refine_model() -> None:
        model.answers_ = []
        model.refine(lambda first, second: classes[first] == classes[second], 25)

    return refine_model, lambda: covey.AutoCluster().fit(table)


def _prepare_small_file(directory: Path) -> WorkloadPair:
    return _create_cluster_command(directory, 1000), _create_import_command(directory)


def _prepare_large_file(directory: Path) -> WorkloadPair:
    run_command = _create_cluster_command(directory, MILLION, "--json")

    def cluster_and_check() -> None:
        fractions = [segment["share"] for segment in json.loads(run_command())["segments"]]
        np.testing.assert_allclose(fractions, CLUSTER_FRACTIONS, atol=0.002)

    copy_script = f"import pandas; pandas.read_csv('{MILLION}.csv').to_csv('copy.csv', index=False)"
    return cluster_and_check, create_command(directory, "python", "-c", copy_script)


def _prepare_row_scaling(directory: Path) -> WorkloadPair:
    baseline = _create_cluster_command(directory, MILLION // 10)
    return _create_cluster_command(directory, MILLION), baseline


def _run_on_cores(core_count: int, workload: Workload) -> None:
    """Restrict the CPU affinity during ``workload``; its subprocesses inherit the restriction."""
    process = psutil.Process()
    cores = process.cpu_affinity()
    process.cpu_affinity(cores[:core_count])
    workload()
    process.cpu_affinity(cores)


def _prepare_core_scaling(directory: Path) -> WorkloadPair:
    workload = _create_cluster_command(directory, MILLION)
    return partial(_run_on_cores, 2, workload), partial(_run_on_cores, 1, workload)


def _prepare_time_limit(seconds: int, directory: Path) -> WorkloadPair:
    options = ("--preset", "best", "--time-limit", seconds)
    return _create_cluster_command(directory, 50_000, *options), partial(time.sleep, seconds)


def _fit_kmeans_by_silhouette(table: pd.DataFrame) -> object:
    X = scale(pd.get_dummies(table).to_numpy(float))
    labelings = [KMeans(k, n_init=3, random_state=0).fit_predict(X) for k in range(2, 11)]
    return max(labelings, key=partial(silhouette_score, X, sample_size=3000, random_state=0))


def _prepare_fit(
    generate_table: Callable[[], pd.DataFrame], strategy: str, directory: Path
) -> WorkloadPair:
    table, model = generate_table(), covey.AutoCluster(strategy=strategy, n_jobs=-1)
    return partial(model.fit, table), partial(_fit_kmeans_by_silhouette, table)


def _prepare_clusteval(directory: Path) -> WorkloadPair:
    from clusteval import clusteval

    table = generate_blobs(1000)
    baseline = partial(clusteval(verbose="off").fit, table.to_numpy())
    return partial(covey.AutoCluster(n_jobs=-1).fit, table), baseline


def _prepare_predict(directory: Path, **options: object) -> WorkloadPair:
    path = directory / _write_csv(directory, MILLION)
    table = pd.read_csv(path, engine="pyarrow")
    model = covey.AutoCluster(**options).fit(table[:5000])
    return partial(model.predict, table), partial(pd.read_csv, path)


def _prepare_predict_file(directory: Path) -> WorkloadPair:
    name = _write_csv(directory, MILLION)
    covey.AutoCluster().fit(generate_blobs(5000)).save(directory / "m.covey")
    baseline = create_command(
        directory, "python", "-c", f"import pandas; pandas.read_csv({name!r})"
    )
    return create_command(directory, "covey", "predict", "m.covey", name), baseline


def _prepare_report(directory: Path) -> WorkloadPair:
    table = generate_blobs(1000)
    # A model caches its profiles, so the warm-up and the timed run use separate models.
    models = [covey.AutoCluster().fit(table) for _ in range(2)]
    path = directory / "page.html"
    return lambda: models.pop().report(path), lambda: covey.AutoCluster().fit(table)


_IMPORT_BASELINE, _READ_BASELINE = "importing pandas and sklearn.cluster", "pandas reading it"
_KMEANS_BASELINE = "k-means, k to 10 by silhouette"
_TABLE_GENERATORS = {
    "1,000 × 20": partial(generate_blobs, 1000),
    "100,000 × 30": partial(generate_blobs, 100_000, 30),
    "300 × 3,000": partial(generate_blobs, 300, 3000),
    "5,000 × 20 categories": partial(_generate_categorical_table, 5000, 20),
}
CASES = [
    Case("refine, 25 answers", "an unguided fit", _prepare_refinement, warm_up=True),
    Case(
        "covey --help",
        "starting Python",
        _prepare_help,
        repeat_count=5,
        warm_up=True,
        max_seconds=0.2,
    ),
    Case(
        "covey cluster, first run, compiling", _IMPORT_BASELINE, _prepare_first_run, max_seconds=20
    ),
    Case(
        "covey cluster, 1,000 × 20, with the page",
        _IMPORT_BASELINE,
        _prepare_small_file,
        max_ratio=3,
        repeat_count=3,
        warm_up=True,
    ),
    Case(
        "covey cluster, 1,000,000 × 20, six groups found",
        "pandas reading and writing it",
        _prepare_large_file,
        max_ratio=1.5,
        max_gibibytes=2,
    ),
    Case("covey cluster, ten times the rows", "100,000 rows", _prepare_row_scaling, max_ratio=10),
    Case(
        "covey cluster, 1,000,000 × 20, two cores",
        "one core",
        _prepare_core_scaling,
        max_ratio=1 / 1.6,
        repeat_count=2,
    ),
    *(
        Case(
            f"covey cluster --time-limit {limit}, best preset",
            "the limit",
            partial(_prepare_time_limit, limit),
            max_ratio=1.2,
        )
        for limit in (3, 6)
    ),
    Case("fit, 1,000 × 20", "clusteval", _prepare_clusteval, repeat_count=2, warm_up=True),
    *(
        Case(
            f"fit, {shape}",
            _KMEANS_BASELINE,
            partial(_prepare_fit, generate_table, "portfolio"),
            warm_up=True,
        )
        for shape, generate_table in _TABLE_GENERATORS.items()
    ),
    *(
        Case(
            f"fit, strategy {name}, 1,000 × 20",
            _KMEANS_BASELINE,
            partial(_prepare_fit, partial(generate_blobs, 1000), name),
            warm_up=True,
        )
        for name in default_registry().strategies
        if name != "portfolio"
    ),
    Case("predict, 1,000,000 × 20", _READ_BASELINE, _prepare_predict, max_ratio=1),
    Case(
        "predict, 1,000,000 × 20, 20 ragged clusters",
        _READ_BASELINE,
        partial(_prepare_predict, k=20, algorithms="agglomerative"),
        max_ratio=1,
    ),
    Case("covey predict, 1,000,000 × 20, file to file", _READ_BASELINE, _prepare_predict_file),
    Case("report, 1,000 × 20", "the fit itself", _prepare_report, warm_up=True),
]
