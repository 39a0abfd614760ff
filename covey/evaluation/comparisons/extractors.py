"""Comparison of extractors by how well the k nearest training tables rank the algorithms."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from covey.evaluation.comparisons import meta_features, metrics
from covey.evaluation.comparisons.cross_validation import CrossValidation, select_variants
from covey.evaluation.comparisons.inference import create_scores
from covey.evaluation.comparisons.result import BASELINE_NAME, Chart, ComparisonResult
from covey.evaluation.comparisons.statistics import summarize_metrics
from covey.evaluation.comparisons.stored_results import UNTRAINED_VARIANT
from covey.orchestrator.offline.results import CorpusResults
from covey.orchestrator.online.recommendation import DEFAULT_SELECTOR
from covey.plugins import Known

K_VALUES, SUMMARY_K = range(1, 11), 3

_IDENTITY_KEYS = ["name", "extractor", "variant", "k"]
_METRICS = ("src", "mrr", "mrr_by_place", "top1", "top2", "regret")
_SUMMARY_KEYS = ["name", "src", "src_low", "src_high", "mrr", "top1", "top2", "regret", "gain", "p"]
_NOTES = (
    f"The summary is at k = {SUMMARY_K} neighbours.",
    "src: Spearman's correlation of the predicted and the true ranking of the algorithms, with a "
    "95% interval. mrr: 1 over the best algorithm's averaged rank. top1, top2: how often the best "
    "is first, or in the first two. regret: the ARI lost by taking the first. seconds: "
    "the median CPU time of extraction from a table.",
    "gain and p: src less that of the constant ranking, which ignores the data, and a paired test.",
)


def compare_extractors(
    cv: CrossValidation, only: Sequence[str] = (), scale: bool = True
) -> ComparisonResult:
    """Compare every variant of the extractors, or those in ``only``, at each of ``K_VALUES``."""
    notes, scatter_charts = list(_NOTES), []
    variants = select_variants(cv.context.components.meta_extractors, only, all_variants=True)
    baseline = evaluate_neighbour_ranking(cv, meta_features.create_constant_meta_features(cv), None)
    rows = {(BASELINE_NAME, BASELINE_NAME, "default", k): baseline for k in K_VALUES}
    for extractor, variant, folds in meta_features.iterate_meta_features(
        cv, variants, notes, scale
    ):
        label = meta_features.format_variant_label(extractor, variant)
        for k in K_VALUES:
            rows[label, extractor.name, variant, k] = evaluate_neighbour_ranking(cv, folds, k)
        if variant == variants[extractor.name][0]:
            scatter_charts.append(_create_pca_chart(label, folds[0].known, cv.results.algorithms))
        if extractor.uses_target:
            notes.append(f"{label} reads the labels, so it is no choice for clustering.")

    table = pd.DataFrame(
        dict(zip(_IDENTITY_KEYS, identity, strict=True)) | _summarize_rows(cv, frame, baseline)
        for identity, frame in rows.items()
    )
    per_table = pd.concat(rows, names=_IDENTITY_KEYS).reset_index(_IDENTITY_KEYS)
    per_table = metrics.name_algorithms(per_table, cv.results.algorithms)
    algorithm_count = len(cv.results.algorithms)
    per_table["src_p"] = metrics.compute_correlation_p(per_table["src"].to_numpy(), algorithm_count)
    scores = create_scores(per_table[per_table["k"] == SUMMARY_K], "name", "src", BASELINE_NAME)
    summary = table[table["k"] == SUMMARY_K].sort_values("src", ascending=False, kind="stable")
    # The line charts show the default variant of each extractor, and the untrained networks.
    default_variants = table.groupby("extractor")["variant"].transform("first")
    lines = table[(table["variant"] == default_variants) | (table["variant"] == UNTRAINED_VARIANT)]
    suffix = f"at k = {SUMMARY_K}"
    charts = [
        Chart("bars", f"SRC {suffix}", summary, "name", "src"),
        Chart("lines", "SRC by number of neighbours", lines, "k", "src", "name"),
        Chart("lines", "MRR by number of neighbours", lines, "k", "mrr", "name"),
        Chart(
            "boxes",
            f"SRC of each table {suffix}",
            scores.values.melt(var_name="name", value_name="src"),
            "name",
            "src",
        ),
        Chart("bars", f"Best algorithm first, {suffix}", summary, "name", "top1"),
        Chart("bars", f"Best algorithm in the first two, {suffix}", summary, "name", "top2"),
        Chart("bars", "Median CPU seconds to extract from a table", summary, "name", "seconds"),
        *scatter_charts,
    ]
    table, summary = table.drop(columns="name"), summary.set_index("name", drop=False)
    summary = summary[_SUMMARY_KEYS + ["seconds"] * isinstance(cv.results, CorpusResults)]
    return ComparisonResult("extractors", table, summary, per_table, scores, notes, charts)


def evaluate_neighbour_ranking(
    cv: CrossValidation, folds: Sequence[meta_features.FoldMetaFeatures], k: int | None
) -> pd.DataFrame:
    """Return the metrics of the ``k``-nearest-neighbour ranking, per test table and seed.

    ``k=None`` evaluates the constant baseline.
    """
    selector = None if k is None else cv.context.components.selectors[DEFAULT_SELECTOR]
    return metrics.evaluate_selector(folds, selector, str(k))


def _summarize_rows(
    cv: CrossValidation, rows: pd.DataFrame, baseline: pd.DataFrame
) -> dict[str, float]:
    return summarize_metrics(rows, baseline, _METRICS, cv.groups) | {
        "src_sd_tables": rows["src"].std(ddof=0),
        "seconds": rows["seconds"].dropna().median(),
        "failures": rows.index[rows["failed"]].nunique(),
    }


def _create_pca_chart(label: str, known: Known, algorithms: Sequence[str]) -> Chart:
    """Plot the ``known`` tables on the first two principal components of their meta-features."""
    centered = known.meta_features - known.meta_features.mean(axis=0)
    left_vectors, singular_values, _ = np.linalg.svd(centered, full_matrices=False)
    points = np.pad(left_vectors * singular_values, ((0, 0), (0, 1)))[:, :2]
    x, y = "first component", "second component"
    data = pd.DataFrame(points, columns=[x, y]).assign(best=np.array(algorithms)[known.best])
    title = f"Known tables by {label}, coloured by best algorithm"
    return Chart("points", title, data, x, y, "best")
