"""The grid search results and the meta-features of the tables of a corpus."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import pandas as pd

from covey.errors import InputError
from covey.orchestrator.offline import grid_search
from covey.orchestrator.offline.cache import compute_fingerprint
from covey.orchestrator.offline.corpus import CorpusEntry, build_metadata_frame
from covey.orchestrator.offline.executor import JobExecutor
from covey.orchestrator.offline.jobs import Artifacts, Job, JobInput, TrainingCall
from covey.orchestrator.offline.worker import format_error
from covey.orchestrator.online.context import RunContext
from covey.plugins import Bundle, Example, Params, Sample, Workspace
from covey.plugins.boundary import describe_sample, embed_description, guard_plugin

FAILED_ARI = -1.0
"""The ARI recorded for an algorithm that failed on a table. It is below any attainable value."""

META_FEATURES_VERSION = 2
"""The version of the definitions of the built-in extractors, stored beside their values."""

_TRUE_LABELS_KEY = "covey.truth"


class CorpusResults:
    """Per-table results for a corpus, each computed by ``executor`` on first use.

    Parameters
    ----------
    executor : JobExecutor
        Runs and caches the jobs, and records their failures.
    entries : sequence of CorpusEntry
        The tables.
    algorithms : tuple of str
        The names of the algorithms to search.
    indexed_count : int
        The number of partitions per search for which validity indices are computed; 0 means all.

    Attributes
    ----------
    entries : dict of str to CorpusEntry
        The tables by name.
    table_metadata : DataFrame
        See ``build_metadata_frame``.
    algorithms_key : str
        The cache key component that identifies ``algorithms``.
    """

    def __init__(
        self,
        executor: JobExecutor,
        entries: Sequence[CorpusEntry],
        algorithms: tuple[str, ...],
        indexed_count: int = grid_search.DEFAULT_INDEXED_COUNT,
    ) -> None:
        self.executor, self.context = executor, executor.context
        self.entries = {entry.name: entry for entry in entries}
        self.table_metadata = build_metadata_frame(entries)
        self.algorithms, self.indexed_count = algorithms, indexed_count
        catalogue = self.context.components.algorithms
        self.algorithms_key = " ".join(compute_fingerprint(catalogue, name) for name in algorithms)
        self._search_results: dict[bool, grid_search.SearchResults] = {}
        self._descriptions: dict[str, dict[str, Bundle]] = {}

    def get_entries(self, tables: Sequence[str]) -> list[CorpusEntry]:
        """Return the entries whose names are ``tables``."""
        return [self.entries[table] for table in tables]

    def get_search_results(
        self, tables: Sequence[str] | None = None, *, with_indices: bool = False
    ) -> grid_search.SearchResults:
        """Return the grid search results by table name, then by algorithm name.

        Parameters
        ----------
        tables : sequence of str, optional
            The tables to return; by default all. The first call searches the whole corpus.
        with_indices : bool
            Whether the results must include the validity indices of the sampled partitions.

        Returns
        -------
        dict of str to dict of str to GridSearchResult
            Tables on which every algorithm failed are omitted.
        """
        if with_indices not in self._search_results:
            self._search_results[with_indices] = self._search_tables(with_indices)
            self._search_results.setdefault(False, self._search_results[with_indices])
        results = self._search_results[with_indices]
        return {table: results[table] for table in tables or results if table in results}

    @cached_property
    def best_ari(self) -> pd.DataFrame:
        """The best ARI of each algorithm (columns) on each table (rows), or ``FAILED_ARI``."""
        rows = {
            table: [row[name].best_ari if name in row else FAILED_ARI for name in self.algorithms]
            for table, row in self.get_search_results().items()
        }
        return pd.DataFrame.from_dict(rows, orient="index", columns=list(self.algorithms))

    def describe_tables(self, extractors: Sequence[str]) -> None:
        """Run the per-table step of ``extractors`` in one pass, so that each table is read once."""
        jobs = {}
        for name in extractors:
            if name not in self._descriptions:
                fingerprint = compute_fingerprint(self.context.components.meta_extractors, name)
                key = f"{fingerprint} {self.algorithms_key} {META_FEATURES_VERSION}"
                describe = partial(_describe_table, name, self.algorithms)
                jobs[name] = Job(f"extractor {name}", describe, key)
        if jobs:
            entries = self.get_entries(self.best_ari.index)
            results = self.executor.run_jobs("Describing", entries, list(jobs.values()))
            for name, job in jobs.items():
                self._descriptions[name] = {
                    table: row[job.name] for table, row in results.items() if job.name in row
                }

    def get_description_seconds(self, extractor: str) -> pd.Series:
        """Return the CPU time that ``describe_tables`` spent on ``extractor``, by table name."""
        descriptions = self._descriptions[extractor]
        return pd.Series({table: descriptions[table].meta["seconds"] for table in descriptions})

    def get_examples(self, extractor: str, tables: Sequence[str]) -> dict[str, Example]:
        """Return a training example for each of ``tables`` that ``extractor`` could describe."""
        self.describe_tables([extractor])
        ari_rows = dict(zip(self.best_ari.index, self.best_ari.to_numpy(), strict=True))
        examples = {}
        for table in tables:
            if description := self._descriptions[extractor].get(table):
                arrays, family = dict(description.arrays), self.entries[table].family
                true_labels = arrays.pop(_TRUE_LABELS_KEY)
                examples[table] = Example(arrays, ari_rows[table], true_labels, family)
        return examples

    def create_fit_call(
        self, extractor: str, settings: Params, tables: Sequence[str], seed: int
    ) -> TrainingCall:
        """Create a picklable call that fits ``extractor`` on ``tables``.

        The call returns ``{"weights": bundle}``, or ``{}`` if the extractor has no weights.
        """
        examples = list(self.get_examples(extractor, tables).values())
        return partial(_fit_extractor, extractor, examples, dict(settings), seed)

    def compute_meta_features(
        self, extractor: str, weights: Bundle | None, tables: Sequence[str]
    ) -> pd.DataFrame:
        """Return one row of meta-features for each of ``tables`` on which ``extractor`` works."""
        component = self.context.components.meta_extractors[extractor]
        rows: dict[str, dict[str, float]] = {}
        for table, example in self.get_examples(extractor, tables).items():
            try:
                values = embed_description(component, example.description, weights)
                if list(values) != list(next(iter(rows.values()), values)):
                    raise ValueError("the meta-features differ in count or name between tables")
                rows[table] = values
            except Exception as error:
                self.executor.record_failure(table, f"extractor {extractor}", format_error(error))
        if not rows:
            raise InputError("The extractor failed on every table.")
        return pd.DataFrame.from_dict(rows, orient="index")

    def _search_tables(self, with_indices: bool) -> grid_search.SearchResults:
        jobs = grid_search.create_search_jobs(
            self.context.components, self.algorithms, self.indexed_count, with_indices
        )
        job_results = self.executor.run_jobs("Searching", list(self.entries.values()), jobs)
        search_results = {
            table: row
            for table, bundles in job_results.items()
            if (row := grid_search.parse_search_results(bundles, self.algorithms))
        }
        if not search_results:
            table, _, message = self.executor.failures[0]
            raise InputError(f"No table could be searched. On {table}: {message}")
        return search_results


def _describe_table(name: str, algorithms: tuple[str, ...], job_input: JobInput) -> Bundle:
    extractor, table = job_input.context.components.meta_extractors[name], job_input.table
    target = table.true_labels if extractor.uses_target else None
    # A new workspace, so that the measured time does not depend on what other extractors cached.
    shared = job_input.workspace
    workspace = Workspace(shared.X, view=shared.view, features=shared.features)
    sample, start_time = (
        Sample(workspace, table.total_rows, algorithms, target),
        time.process_time(),
    )
    arrays = describe_sample(extractor, sample, job_input.context)
    if any(array.dtype.kind not in "biuf" for array in arrays.values()):
        raise ValueError("the extractor returned non-numeric values")
    meta = {"seconds": time.process_time() - start_time}
    return Bundle(meta, {**arrays, _TRUE_LABELS_KEY: table.true_labels})


def _fit_extractor(
    name: str, examples: Sequence[Example], settings: Params, seed: int, context: RunContext
) -> Artifacts:
    fit = context.components.meta_extractors[name].fit
    if not examples:
        raise InputError("The extractor failed on every table.")
    with guard_plugin("extractor", name):
        weights = fit(examples, settings, replace(context, seed=seed)) if fit else None
    return {} if weights is None else {"weights": weights}
