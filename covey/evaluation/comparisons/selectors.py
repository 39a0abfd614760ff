"""Comparison of selectors by how often they predict the best algorithm from meta-features."""

from collections.abc import Sequence

import pandas as pd

from covey.evaluation.comparisons import meta_features, metrics
from covey.evaluation.comparisons.cross_validation import (
    CrossValidation,
    select_components,
    select_variants,
    split_variant_label,
)
from covey.evaluation.comparisons.inference import create_scores
from covey.evaluation.comparisons.result import BASELINE_NAME, Chart, ComparisonResult
from covey.evaluation.comparisons.statistics import summarize_metrics
from covey.orchestrator.offline.worker import format_error
from covey.plugins import MetaExtractor, Selector

_IDENTITY_KEYS = ["name", "extractor", "selector"]
_METRICS = ("accuracy", "top2", "src", "regret")
_SUMMARY_KEYS = ["extractor", "selector", "accuracy", "macro_f1", "weighted_f1", "src", "gain", "p"]
_NOTES = (
    "accuracy: how often the best algorithm is named, with a 95% interval. regret: the ARI lost.",
    "gain and p: accuracy less that of the constant ranking, and a paired test.",
)


def compare_selectors(
    cv: CrossValidation, only: Sequence[str] = (), scale: bool = True
) -> ComparisonResult:
    """Compare each selector on each extractor, in their default variants.

    ``only`` may name extractors and selectors, each with an optional variant. A kind that it does
    not name is not restricted.
    """
    extractors, selectors = cv.context.components.meta_extractors, cv.context.components.selectors
    names = {label: split_variant_label(label, [*extractors, *selectors])[0] for label in only}
    select_components([*extractors, *selectors], list(names.values()))
    extractor_variants, selector_variants = (
        select_variants(catalogue, [key for key in names if names[key] in catalogue], False)
        for catalogue in (extractors, selectors)
    )
    baseline = _evaluate_selector(meta_features.create_constant_meta_features(cv), None, "")
    rows, notes = {(BASELINE_NAME, BASELINE_NAME): baseline}, list(_NOTES)
    extracted = meta_features.iterate_meta_features(cv, extractor_variants, notes, scale)
    for extractor, extractor_variant, folds in extracted:
        for name, variants in selector_variants.items():
            for variant in variants:
                key = (
                    _format_label(extractor, extractor_variant),
                    _format_label(selectors[name], variant),
                )
                try:
                    rows[key] = _evaluate_selector(folds, selectors[name], variant)
                except Exception as error:
                    notes.append(f"Left out {key[1]} on {key[0]}. {format_error(error)}")

    table = pd.DataFrame(
        {"extractor": extractor_name, "selector": selector_name}
        | summarize_metrics(frame, baseline, _METRICS, cv.groups)
        | metrics.compute_f1_scores(frame, cv.groups)
        for (extractor_name, selector_name), frame in rows.items()
    )
    charts = [
        Chart("bars", f"{title} from {name}", pd.concat([table[:1], frame]), "selector", column)
        for name, frame in table[1:].groupby("extractor", sort=False)
        for title, column in (("Accuracy", "accuracy"), ("Macro F1", "macro_f1"))
    ]
    labels = [BASELINE_NAME, *(f"{selector} on {extractor}" for extractor, selector in [*rows][1:])]
    frames = {(label, *key): rows[key] for label, key in zip(labels, rows, strict=True)}
    per_table = pd.concat(frames, names=_IDENTITY_KEYS).reset_index(_IDENTITY_KEYS)
    per_table = metrics.name_algorithms(per_table, cv.results.algorithms)
    scores = create_scores(per_table, "name", "accuracy", BASELINE_NAME)
    summary = table[_SUMMARY_KEYS].set_axis(labels)
    return ComparisonResult("selectors", table, summary, per_table, scores, notes, charts)


def _format_label(component: MetaExtractor | Selector, variant: str) -> str:
    """Return "name:variant", or only the name for the default variant."""
    is_default = variant == next(iter(component.variants))
    return component.name if is_default else f"{component.name}:{variant}"


def _evaluate_selector(
    folds: Sequence[meta_features.FoldMetaFeatures], selector: Selector | None, variant: str
) -> pd.DataFrame:
    rows = metrics.evaluate_selector(folds, selector, variant)
    return rows.drop(columns="mrr").rename(columns={"top1": "accuracy"})
