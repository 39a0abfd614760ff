"""Exhaustive search of each algorithm's parameter grid, scored against the true labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from covey.geometry import Partition
from covey.geometry.agreement import compute_ari_with_true_labels
from covey.geometry.arrays import FloatArray
from covey.geometry.partition import renumber_labels
from covey.orchestrator.offline.cache import compute_fingerprint
from covey.orchestrator.offline.jobs import Job, JobInput
from covey.orchestrator.online.extraction import THESIS_ALGORITHMS
from covey.plugins import Bundle, Params
from covey.plugins.boundary import compute_index, run_algorithm
from covey.plugins.spaces import grid
from covey.registry import BUILT_IN, Registry

# Larger than every grid of the clustering thesis. A plugin's larger grid is subsampled to it.
MAX_GRID_SIZE = 4000
# Validity indices cost far more than fits, so they are computed for a sample of the partitions.
DEFAULT_INDEXED_COUNT = 24


@dataclass(frozen=True, eq=False)
class GridSearchResult:
    """The result of searching one algorithm's grid on one table.

    Attributes
    ----------
    best_ari : float
        The highest ARI.
    best_params : dict
        A configuration that attains ``best_ari``.
    seconds : float
        The CPU time of the search.
    ari : array
        The ARI of each configuration of ``grid(space, MAX_GRID_SIZE)``; NaN where the fit failed.
    sampled_partitions : DataFrame
        One row per sampled distinct partition, the best first. The columns are ``ari``,
        ``n_clusters`` and, if requested, each validity index (NaN where it is undefined).
    """

    best_ari: float
    best_params: Params
    seconds: float
    ari: FloatArray
    sampled_partitions: pd.DataFrame


SearchResults = dict[str, dict[str, GridSearchResult]]
"""Grid search results by table name, then by algorithm name."""


def resolve_algorithm_names(components: Registry, names: Sequence[str]) -> tuple[str, ...]:
    """Validate ``names`` and expand "all" to every registered algorithm.

    An empty ``names`` selects the four algorithms of the clustering thesis and those of plugins.
    """
    catalogue = components.algorithms
    if not names:
        third_party = [name for name in catalogue if catalogue.get_origin(name) != BUILT_IN]
        names = [*THESIS_ALGORITHMS, *third_party]
    elif "all" in names:
        names = [*THESIS_ALGORITHMS, *catalogue]
    return tuple(dict.fromkeys(catalogue[name].name for name in names))


def create_search_jobs(
    components: Registry, algorithms: Sequence[str], indexed_count: int, with_indices: bool
) -> list[Job]:
    """Create a search job for each of ``algorithms`` and, if ``with_indices``, its index jobs.

    The built-in indices share one job. Each third-party index has its own, so that adding or
    editing one invalidates no other cached result.
    """
    cvis = components.cvis
    index_groups = {"": [name for name in cvis if cvis.get_origin(name) == BUILT_IN]}
    index_groups |= {f": {name}": [name] for name in cvis if cvis.get_origin(name) != BUILT_IN}
    jobs = []
    for algorithm in algorithms:
        search_job = f"search {algorithm}"
        key = f"{compute_fingerprint(components.algorithms, algorithm)} {indexed_count}"
        jobs.append(Job(search_job, partial(_search_grid, algorithm, indexed_count), key))
        for suffix, names in index_groups.items() if with_indices else ():
            index_key = " ".join([key, *(compute_fingerprint(cvis, name) for name in names)])
            compute = partial(_compute_indices, search_job, names)
            jobs.append(Job(f"indices of {algorithm}{suffix}", compute, index_key, (search_job,)))
    return jobs


def parse_search_results(
    job_results: Mapping[str, Bundle], algorithms: Sequence[str]
) -> dict[str, GridSearchResult]:
    """Convert one table's results of ``create_search_jobs`` to a result per algorithm."""
    results = {}
    for algorithm in algorithms:
        if (search := job_results.get(f"search {algorithm}")) is None:
            continue
        meta, ari = search.meta, search.arrays["ari"]
        columns = {
            "ari": ari[search.arrays["sampled"]],
            "n_clusters": search.arrays["labels"].max(axis=1).astype(np.int64) + 1,
        }
        for job_name, bundle in job_results.items():
            if job_name.partition(": ")[0] == f"indices of {algorithm}":
                columns |= zip(bundle.meta["names"], bundle.arrays["values"].T, strict=True)
        results[algorithm] = GridSearchResult(
            float(columns["ari"][0]),
            meta["best_params"],
            meta["seconds"],
            ari,
            pd.DataFrame(columns),
        )
    return results


def group_by_algorithm(search_results: SearchResults) -> dict[str, dict[str, GridSearchResult]]:
    """Transpose ``search_results``, so that it is keyed by algorithm name, then by table name."""
    grouped: dict[str, dict[str, GridSearchResult]] = {}
    for table, row in search_results.items():
        for algorithm, result in row.items():
            grouped.setdefault(algorithm, {})[table] = result
    return grouped


def _search_grid(name: str, indexed_count: int, job_input: JobInput) -> Bundle:
    algorithm, seed = job_input.context.components.algorithms[name], job_input.context.seed
    configurations = grid(algorithm.space, MAX_GRID_SIZE)
    index_by_id = {id(params): index for index, params in enumerate(configurations)}
    indices_by_labels: dict[bytes, list[int]] = {}
    for params, labels in run_algorithm(algorithm, job_input.workspace, configurations, seed):
        key = renumber_labels(labels).astype(np.int32).tobytes()
        indices_by_labels.setdefault(key, []).append(index_by_id[id(params)])
    if not indices_by_labels:
        raise ValueError("every configuration failed")
    partitions = np.array([np.frombuffer(key, dtype=np.int32) for key in indices_by_labels])
    partition_ari = compute_ari_with_true_labels(partitions, job_input.table.true_labels)
    # Each group holds the indices of the configurations that produce one distinct partition.
    groups = list(indices_by_labels.values())
    ari = np.full(len(configurations), np.nan)
    for group, value in zip(groups, partition_ari, strict=True):
        ari[group] = value

    best = int(partition_ari.argmax())
    others = np.random.default_rng(seed).permutation(np.delete(np.arange(len(groups)), best))
    selected = [best, *others][: indexed_count or None]
    sampled = np.array([groups[index][0] for index in selected])
    # The middle one of the equivalent configurations is the most robust start on another table.
    best_params = {
        key: value.item() if isinstance(value, np.generic) else value
        for key, value in configurations[groups[best][len(groups[best]) // 2]].items()
    }
    arrays = {"ari": ari, "sampled": sampled, "labels": partitions[selected]}
    return Bundle({"best_params": best_params}, arrays)


def _compute_indices(search_job: str, names: Sequence[str], job_input: JobInput) -> Bundle:
    cvis = [job_input.context.components.cvis[name] for name in names]
    labellings = job_input.results[search_job].arrays["labels"]
    partitions = (Partition(job_input.workspace, labels) for labels in labellings)
    values = [[compute_index(index, partition) for index in cvis] for partition in partitions]
    return Bundle({"names": list(names)}, {"values": np.array(values)})
