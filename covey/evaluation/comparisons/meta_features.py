"""The meta-features of each fold, computed with weights that were not trained on its test set."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from covey.errors import CoveyError, InputError
from covey.evaluation.comparisons.cross_validation import CrossValidation, TableSplit
from covey.evaluation.comparisons.stored_results import StoredResults
from covey.geometry.arrays import FloatArray
from covey.orchestrator.offline.results import CorpusResults
from covey.orchestrator.online.scaling import preprocess_meta_features
from covey.plugins import Bundle, Known, MetaExtractor, Params


class FoldMetaFeatures(NamedTuple):
    """The selector's inputs and the expected output for one fold.

    Attributes
    ----------
    split : TableSplit
        The fold.
    known : Known
        The meta-features and the ARI of the training tables that the extractor could describe.
    queries, test_ari : array
        The meta-features of every test table, and the best ARI of each algorithm on it.
    has_failed : array of bool
        Whether the extractor failed on each test table, so that its query is entirely imputed.
    seconds : array
        The CPU time of the extraction from each test table; NaN where it was not measured.
    """

    split: TableSplit
    known: Known
    queries: FloatArray
    test_ari: FloatArray
    has_failed: np.ndarray
    seconds: FloatArray


def iterate_meta_features(
    cv: CrossValidation, variants: Mapping[str, Sequence[str]], notes: list[str], scale: bool
) -> Iterator[tuple[MetaExtractor, str, list[FoldMetaFeatures]]]:
    """Yield each extractor, variant name and folds, for ``variants`` by extractor name.

    ``scale`` applies to extractors without trained weights; the others learn their own metric.
    Variants that fail are skipped. After the last item, their errors are appended to ``notes``.
    """
    if isinstance(cv.results, CorpusResults):
        cv.results.describe_tables(list(variants))
    skipped: dict[str, list[str]] = {}
    for name, variant_names in variants.items():
        extractor = cv.context.components.meta_extractors[name]
        for variant in variant_names:
            label = format_variant_label(extractor, variant)
            try:
                if extractor.fit and isinstance(cv.results, CorpusResults):
                    settings = extractor.variants[variant]
                    folds = refit_meta_features(cv, name, settings, f"Fitting {label}")
                else:
                    if isinstance(cv.results, StoredResults):
                        values = cv.results.load_meta_features(extractor, variant)
                        seconds = pd.Series(dtype=float)
                    else:
                        values, seconds = _extract_timed(cv.results, name, None, cv.best_ari.index)
                    is_scaled = scale and extractor.fit is None
                    folds = [_split_fold(cv, f, values, seconds, is_scaled) for f in cv.folds]
            except CoveyError as error:
                skipped.setdefault(str(error), []).append(label)
                continue
            if failed := {t for f in folds for t in np.array(f.split.test)[f.has_failed]}:
                notes.append(f"{label} failed on {len(failed)} test tables, which got its medians.")
            yield extractor, variant, folds
    notes += [f"Left out {', '.join(labels)}. {message}" for message, labels in skipped.items()]


def refit_meta_features(
    cv: CrossValidation, name: str, settings: Params, stage: str
) -> list[FoldMetaFeatures]:
    """Fit the trainable extractor ``name`` in each fold, reporting progress under ``stage``."""
    results = cv.require_corpus("refitted extractors")
    calls = [results.create_fit_call(name, settings, fold.train, fold.seed) for fold in cv.folds]
    folds = []
    for fold, output in zip(cv.folds, results.executor.run_calls(stage, calls), strict=True):
        if isinstance(output, CoveyError):
            raise output
        extracted = _extract_timed(results, name, output.get("weights"), fold.train + fold.test)
        folds.append(_split_fold(cv, fold, *extracted, scale=False))
    return folds


def create_constant_meta_features(cv: CrossValidation) -> list[FoldMetaFeatures]:
    """Return the baseline's folds, in which every table has one meta-feature with the value 0."""
    zeros = pd.Series(0.0, cv.best_ari.index)
    return [_split_fold(cv, fold, zeros.to_frame(), zeros, scale=False) for fold in cv.folds]


def format_variant_label(extractor: MetaExtractor, variant: str) -> str:
    """Return "name:variant", or only the name if ``extractor`` has a single variant."""
    return extractor.name if len(extractor.variants) == 1 else f"{extractor.name}:{variant}"


def _extract_timed(
    results: CorpusResults, name: str, weights: Bundle | None, tables: Sequence[str]
) -> tuple[pd.DataFrame, pd.Series]:
    """Return the meta-features of ``tables``, and the CPU time of describing and embedding each."""
    start_time = time.process_time()
    values = results.compute_meta_features(name, weights, tables)
    embedding_seconds = (time.process_time() - start_time) / len(values)
    return values, results.get_description_seconds(name) + embedding_seconds


def _split_fold(
    cv: CrossValidation, fold: TableSplit, values: pd.DataFrame, seconds: pd.Series, scale: bool
) -> FoldMetaFeatures:
    if not (train := [table for table in fold.train if table in values.index]):
        raise InputError("The extractor failed on every training table.")
    known_values, queries = preprocess_meta_features(
        values.loc[train].to_numpy(), values.reindex(fold.test).to_numpy(), scale
    )
    return FoldMetaFeatures(
        fold,
        Known(known_values, cv.best_ari.loc[train].to_numpy()),
        queries,
        cv.best_ari.loc[fold.test].to_numpy(),
        ~pd.Index(fold.test).isin(values.index),
        seconds.reindex(fold.test).to_numpy(),
    )
