"""The public entry point of component comparisons."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from covey._utils.serialization import to_json_value
from covey._utils.validation import StrPath, as_list, check_integer
from covey.api.comparison_frame import ComparisonFrame
from covey.api.workers import ProgressCallback, check_output_directory, create_executor
from covey.errors import InputError
from covey.evaluation.comparisons.cross_validation import SPLITS, CrossValidation, filter_by_split
from covey.evaluation.comparisons.inference import add_significance_tests
from covey.evaluation.comparisons.labellers import run_labeller_comparison
from covey.evaluation.comparisons.provenance import collect_versions
from covey.evaluation.comparisons.result import ComparisonResult
from covey.evaluation.comparisons.stored_results import StoredResults
from covey.orchestrator.offline.corpus import CorpusEntry, build_metadata_frame, open_corpus
from covey.orchestrator.offline.executor import JobFailure
from covey.orchestrator.offline.grid_search import resolve_algorithm_names
from covey.orchestrator.offline.results import CorpusResults
from covey.orchestrator.online.extraction import MAX_SAMPLE_ROWS, THESIS_ALGORITHMS
from covey.tables import check_output_path

KINDS = ("extractors", "selectors", "optimizers", "algorithms", "cvis", "strategies", "labellers")

_MAX_FAILURE_NOTES = 8
_ONE_SEED_NOTE = " The folds are drawn once; use --seeds 5 before relying on a p-value."


def compare(kind: str, corpus: StrPath | None = None, **options: Any) -> pd.DataFrame:
    """Compare the components of one kind, refitting every learned model in each fold.

    Parameters
    ----------
    kind : str
        "extractors", "selectors", "optimizers", "algorithms", "cvis", "strategies" or "labellers".
    corpus : path-like, optional
        A directory of labelled tables. Without it, the results stored in the knowledge base are
        used, which suffice for "extractors", "selectors" and "algorithms".
    split : {"family", "thesis"}, default="family"
        Assign whole families to folds, or use the clustering thesis's training and test tables.
    folds : int, default=5
        The number of folds of the "family" split.
    leave_one_out : bool, default=False
        Whether to test on each family in turn, or with ``split="thesis"`` on each table.
    seeds : int, default=1
        The number of repetitions. Each seed, counting from ``seed``, draws its own folds.
    only : str or iterable of str, optional
        The components to compare, as "NAME" or "NAME:VARIANT". The default is all.
    scale : bool, default=True
        Whether to replace the meta-features of an extractor without trained weights by their
        quantiles among each fold's training tables. Missing values are imputed in any case.
    extractor : str, optional
        For "optimizers", the extractor that recommends an algorithm. The default is "ud2v".
    algorithms : str or iterable of str, optional
        The algorithms to search, or "all".
    generated : int, default=0
        The number of generated tables to add to the ranker's training set in each fold.
    max_tables : int, optional
        The size of a seeded sample of the corpus to use.
    thorough : bool, default=False
        Whether to run the full protocol for labellers.
    report : path-like, optional
        The HTML page to write.
    export : path-like, optional
        The directory for csv files, LaTeX tables and the critical-difference plot.
    knowledge : path-like, optional
        The knowledge base to use without a corpus. The default is the embedded one.
    label, max_rows, seed, n_jobs, ray, cache, progress
        As in ``covey.learn``.

    Returns
    -------
    DataFrame
        One row per component and setting. Its ``attrs`` hold:

        - "notes": explanations of the columns, and the components that were omitted;
        - "per_table": the metrics of each component on each test table under each seed;
        - "scores": the primary metric, tables by components, averaged over seeds;
        - "pairwise": a paired test of every two components, with Holm's correction;
        - "friedman": Friedman's test, the mean ranks and their critical difference;
        - "best_ari": the best ARI, tables by algorithms, if the kind uses the grid search;
        - "options", "seeds" and "versions": what reproduces the comparison.

        A frame derived from the result keeps only the values that are not DataFrames.
    """
    comparison = run_comparison(kind, corpus, **options)
    friedman = None if comparison.friedman is None else comparison.friedman._asdict()
    attributes = {"notes": list(comparison.notes), "friedman": friedman, **comparison.run}
    return ComparisonFrame(comparison.table, attributes | comparison.collect_tables())


def run_comparison(
    kind: str,
    corpus: StrPath | None = None,
    *,
    split: str = "family",
    folds: int = 5,
    leave_one_out: bool = False,
    seeds: int = 1,
    only: str | Iterable[str] | None = None,
    algorithms: str | Iterable[str] | None = None,
    scale: bool = True,
    extractor: str | None = None,
    generated: int = 0,
    max_tables: int | None = None,
    thorough: bool = False,
    report: StrPath | None = None,
    export: StrPath | None = None,
    knowledge: StrPath | None = None,
    label: str | None = None,
    max_rows: int = MAX_SAMPLE_ROWS,
    seed: int = 0,
    n_jobs: int | None = None,
    ray: str | None = None,
    cache: StrPath | None = None,
    progress: ProgressCallback | None = None,
) -> ComparisonResult:
    """Run a comparison with the parameters of ``compare``, and return its complete result."""
    if kind not in KINDS:
        raise InputError(f"kind={kind!r} cannot be compared; choose from {', '.join(KINDS)}.")
    if split not in SPLITS:
        raise InputError(f"There is no split {split!r}; choose {' or '.join(SPLITS)}.")
    check_integer("folds", folds, 2, 1_000)
    check_integer("seeds", seeds, 1, 100)
    check_integer("generated", generated, 0, 100_000)
    if extractor is not None and (kind != "optimizers" or not isinstance(extractor, str)):
        raise InputError(
            f"extractor={extractor!r} must be a name, and applies only to kind='optimizers'; "
            "select the components to compare with --only."
        )
    if report is not None:
        check_output_path(report, is_table=False)
    if export is not None:
        _check_export_directory(export, corpus)
    executor = create_executor(max_rows, seed, n_jobs, ray, cache, progress, knowledge)
    only, seed_values = as_list(only), list(range(int(seed), seed + seeds))
    if not all(isinstance(name, str) for name in only):
        raise InputError(f"only={only!r} is not a list of names; give each component as a string.")
    if kind == "labellers":
        comparison = run_labeller_comparison(corpus, executor, only, split, thorough, seed_values)
        options: dict[str, Any] = {"thorough": thorough}
    else:
        algorithms = as_list(algorithms) or _get_default_algorithms(kind, only, split)
        results: CorpusResults | StoredResults
        if corpus is None:
            results = StoredResults(executor.context, algorithms)
        else:
            entries = _select_entries(corpus, label, split, max_tables, seed)
            algorithms = resolve_algorithm_names(executor.context.components, algorithms)
            results = CorpusResults(executor, entries, algorithms)
        cv = CrossValidation(results, split, folds, leave_one_out, seeds, kind != "strategies")
        # Each kind has a module of its own, which is imported only when it is requested.
        function = getattr(import_module(f"covey.evaluation.comparisons.{kind}"), f"compare_{kind}")
        kind_options: dict[str, dict[str, Any]] = {
            "extractors": {"scale": bool(scale)},
            "selectors": {"scale": bool(scale)},
            "optimizers": {"extractor": extractor},
            "strategies": {"generated": generated},
        }
        options = kind_options.get(kind, {})
        comparison = add_significance_tests(function(cv, only, **options), cv.groups)
        comparison = _add_corpus_details(comparison, cv, executor.failures)
        options |= {"split": split, "folds": folds, "leave_one_out": leave_one_out}
        options |= {"algorithms": results.algorithms, "knowledge": knowledge}
        if corpus is not None:
            options |= {"max_tables": max_tables, "max_rows": max_rows, "label": label}
    run = {
        "options": {"kind": kind, "corpus": corpus, "only": only} | options,
        "seeds": seed_values,
        "versions": collect_versions(executor.context.components),
    }
    comparison = replace(comparison, run=to_json_value(run))
    if report is not None:
        from covey.report.comparison import write_comparison_page

        write_comparison_page(comparison, report)
    if export is not None:
        from covey.report.comparison_export import export_comparison

        export_comparison(comparison, export)
    return comparison


def _check_export_directory(export: StrPath, corpus: StrPath | None) -> None:
    directory = check_output_directory(export).resolve()
    if corpus is not None and directory.is_relative_to(Path(corpus).resolve()):
        raise InputError(
            f"export={export} is inside the corpus, where its csv files would be read as tables; "
            "choose another directory."
        )


def _get_default_algorithms(kind: str, only: list[str], split: str) -> list[str]:
    """Return the default of ``algorithms``. An empty list leaves the choice to the data source."""
    if kind == "algorithms" and only:
        return only
    if split == "thesis":
        return list(THESIS_ALGORITHMS)
    return ["all"] if kind == "algorithms" else []


def _select_entries(
    corpus: StrPath, label: str | None, split: str, max_tables: int | None, seed: int
) -> list[CorpusEntry]:
    """Return the entries that belong to ``split``, or a sample of ``max_tables`` of them."""
    entries = open_corpus(corpus, label)
    metadata = filter_by_split(build_metadata_frame(entries), split)
    if metadata.empty:
        raise InputError(
            f"No table of {corpus} belongs to split={split!r}; mark 'train' and 'test' in the "
            "thesis_split column of its index.csv, or choose the other split."
        )
    if max_tables is not None:
        check_integer("max_tables", max_tables, 2, 10**6)
        metadata = metadata.sample(min(max_tables, len(metadata)), random_state=seed)
    return [entry for entry in entries if entry.name in metadata.index]


def _add_corpus_details(
    comparison: ComparisonResult, cv: CrossValidation, failures: Sequence[JobFailure]
) -> ComparisonResult:
    """Add each table's family and best ARI, a description of the protocol, and ``failures``."""
    per_table, details = comparison.per_table.copy(), dict(comparison.details)
    per_table.insert(0, "family", per_table.index.map(cv.table_metadata["family"]))
    tables, source = per_table.index.unique(), ""
    if cv.requires_search:
        tables, details["best_ari"] = cv.best_ari.index, cv.best_ari.rename_axis("table")
        source = ", from the knowledge base" if isinstance(cv.results, StoredResults) else ""
        source += f"; algorithms searched: {', '.join(cv.results.algorithms)}"
    protocol = "Split by family; each family counts once."
    if cv.split == "thesis":
        protocol = "The clustering thesis's split; each table counts once."
    elif comparison.kind != "algorithms" and not cv.leave_one_out:
        protocol += (
            f" The folds are drawn {cv.seed_count} times." if cv.seed_count > 1 else _ONE_SEED_NOTE
        )
    families = cv.table_metadata.loc[tables, "family"]
    description = f"{len(families)} tables in {families.nunique()} families{source}. {protocol}"
    notes = [description, *comparison.notes]
    if failures:
        details["failures"] = pd.DataFrame(failure.to_dict() for failure in failures)
    for job, count in Counter(failure.job for failure in failures).most_common(_MAX_FAILURE_NOTES):
        table, _, message = next(failure for failure in failures if failure.job == job)
        notes.append(f"Failed: {job}, on {count} of the tables. On {table}: {message}")
    return replace(comparison, per_table=per_table, notes=notes, details=details)
