"""Plain-language messages shared by the terminal output, the JSON summary and the page."""

from collections.abc import Sequence
from importlib.metadata import version

import numpy as np

from covey._utils.disclosure import MIN_GROUP_SIZE
from covey._utils.version import __version__
from covey.geometry.arrays import IntArray
from covey.model import FittedModel, LeaderboardEntry
from covey.orchestrator.online.fit_result import FitResult
from covey.registry import default_registry
from covey.report.columns import ReportColumn
from covey.tables.names import format_names

_HEADLINES = {
    "clear": "Clear structure: {k} segments",
    "weak": "Weak structure: {k} overlapping segments",
    "none": "No structure found: {k} convenient cuts",
}
_VERDICT_EXPLANATIONS = {
    "clear": "The rows fall into groups that stand apart from each other.",
    "weak": "The rows lean towards these groups, but many lie between them. "
    "Use them as a guide, and expect rows near the borders to move.",
    "none": "These are not natural groups: data with no groups at all can be cut just as well. "
    "The cuts may still be handy for dividing the rows, but their borders are arbitrary.",
}
_UNBALANCED_EXPLANATION = (
    "Nearly all rows form one group. The few that were set apart may be unusual rows or errors, "
    "and are worth a look; the evidence is too thin to call them a natural group."
)
# A cluster is a part of another if it has at least this fraction of the other's rows.
_MIN_CONTRIBUTION = 0.2
_MIN_UNBALANCED_FRACTION = 0.95


def format_headline(model: FittedModel) -> str:
    """Format the verdict and the number of clusters of ``model`` as a title."""
    if count := _count_separated_rows(model):
        return f"No structure found: one main group, and {count:,} row{'s' * (count > 1)} set apart"
    return _HEADLINES[model.verdict.level].format(k=model.n_clusters)


def get_verdict_explanation(model: FittedModel) -> str:
    """Return the sentences that explain the headline of ``model``."""
    if _count_separated_rows(model):
        return _UNBALANCED_EXPLANATION
    return _VERDICT_EXPLANATIONS[model.verdict.level]


def get_cluster_noun(model: FittedModel) -> str:
    """Return the word for one cluster, which depends on the verdict of ``model``."""
    if _count_separated_rows(model):
        return "group"
    return "cut" if model.verdict.level == "none" else "segment"


def _count_separated_rows(model: FittedModel) -> int:
    """Count the rows outside a cluster that has nearly all rows; 0 unless the verdict is none."""
    total, largest = sum(model.cluster_sizes.values()), max(model.cluster_sizes.values())
    is_unbalanced = model.verdict.level == "none" and largest >= _MIN_UNBALANCED_FRACTION * total
    return total - largest if is_unbalanced else 0


def format_params(entry: LeaderboardEntry) -> str:
    """Format the hyperparameters of ``entry`` except ``n_clusters``, which is shown separately."""
    return ", ".join(
        f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in entry.params.items()
        if name != "n_clusters"
    )


def format_remarks(fit_result: FitResult, dominant_columns: Sequence[ReportColumn]) -> list[str]:
    """Return one sentence for each caveat that applies to the labels of ``fit_result``."""
    search, totals, remarks = fit_result.model.search, fit_result.count_flags(), []
    if fit_result.log_key is not None:
        remarks.append(
            f"This looks like a log: each '{fit_result.log_key}' has several rows, and those rows "
            "were grouped one by one. To get one group for each, aggregate by that column."
        )
    remarks += fit_result.entities.notes if fit_result.entities else []
    if edits := fit_result.model.assigner.edits:
        steps = [
            f"split {edit.source_ids[0]} to make {max(edit.target_ids)}"
            if edit.assigner
            else f"merged {' and '.join(map(str, edit.source_ids))}"
            for edit in edits
        ]
        remarks.append(
            f"The groups were edited by hand: {'; '.join(steps)}. The verdict, the leaderboard and "
            f"the methods describe the {fit_result.model.best_entry.n_clusters} groups before that."
        )
    remarks += fit_result.guidance_notes
    if search.stopped_early:
        remarks.append("The search was stopped early, so a repeat may give another answer.")
    if dominant_columns:
        names = format_names([column.name for column in dominant_columns], max_count=4)
        subject, pronoun = (
            ("The column", "it") if len(dominant_columns) == 1 else ("Each of", "them")
        )
        remarks.append(
            f"{subject} {names} alone explains nearly every label. If that is not the division "
            f"you are after, ignore {pronoun} and run again."
        )
    if outlier_count := int(totals.outlier_counts.sum()):
        counts = totals.outlier_counts
        column_indices = np.argsort(-counts)[: np.sum(counts > 0)]
        feature_names = fit_result.model.feature_names
        names = format_names(list(dict.fromkeys(feature_names[i] for i in column_indices)), 4)
        remarks.append(
            f"{_format_row_count(outlier_count)} flagged for an extreme value in {names}, "
            f"and given the nearest {get_cluster_noun(fit_result.model)}."
        )
    if empty_count := totals.mostly_empty_count:
        subject = _format_row_count(empty_count)
        remarks.append(f"{subject} marked as mostly empty; such a label rests on little.")
    if small_count := sum(
        size < MIN_GROUP_SIZE for size in fit_result.model.cluster_sizes.values()
    ):
        remarks.append(
            f"Values are withheld for {small_count:,} group{'s' * (small_count > 1)} of fewer than "
            f"{MIN_GROUP_SIZE} rows."
        )
    if search.n_copies:
        remarks.append(
            f"{'About ' * search.sampled}{_format_row_count(search.n_copies)} repeated from "
            "others, and labelled like them without weighing on the search."
        )
    if search.sampled:
        remarks.append(
            f"The search used a sample of {search.n_searched:,} of the {search.n_rows:,} rows; "
            "every row has a label."
        )
    if (moved_count := fit_result.moved_row_count) is not None:
        remarks.append(
            f"The earlier model's numbering was kept; {_format_row_count(moved_count)} labelled "
            f"differently by it, of {search.n_rows:,}."
        )
    return remarks


def format_changes(contingency: IntArray, cluster_ids: Sequence[int]) -> str:
    """Describe an alternative as splits and merges of the selected clusters.

    ``contingency`` has one row for each of ``cluster_ids``, and one column for each cluster of the
    alternative.
    """
    is_contained = contingency > (1 - _MIN_CONTRIBUTION) * contingency.sum(axis=1, keepdims=True)
    is_major_part = contingency >= _MIN_CONTRIBUTION * contingency.sum(axis=0)
    # A cluster is split among the clusters that it dominates or that receive much of it.
    is_target = contingency > 0.5 * contingency.sum(axis=0)
    is_target |= contingency >= _MIN_CONTRIBUTION * contingency.sum(axis=1, keepdims=True)
    phrases = [
        f"splits {cluster_ids[index]} into {count} parts"
        for index, count in enumerate(is_target.sum(axis=1))
        if count > 1
    ]
    for contained, is_part in zip(is_contained.T, (is_contained | is_major_part).T, strict=True):
        if len(contingency) == contained.sum():
            return "Groups the rows differently."
        if len(indices := np.flatnonzero(is_part).tolist()) > 1:
            names = [f"{'part of ' * (not contained[i])}{cluster_ids[i]}" for i in indices]
            verb = "merges" if contained[indices].all() else "makes a group of"
            phrases.append(f"{verb} {', '.join(names[:-1])} and {names[-1]}")
    phrases = list(dict.fromkeys(phrases))
    if len(phrases) > 4 or max(map(len, phrases), default=0) > 60:
        if contingency.max(axis=0).sum() >= 0.9 * contingency.sum():
            return f"Splits these {len(contingency)} groups into {contingency.shape[1]}."
        if contingency.max(axis=1).sum() >= 0.9 * contingency.sum():
            return f"Merges these {len(contingency)} groups into {contingency.shape[1]}."
        return "Groups the rows differently."
    return "; ".join(phrases).capitalize() + "." if phrases else "Moves the borders."


def format_methods(model: FittedModel, has_missing_values: bool) -> str:
    """Describe how ``model`` was fitted, as a paragraph for the methods section of a paper."""
    registry, search, entry = default_registry(), model.search, model.best_entry
    subject = f"A sample of {search.n_searched:,} of the" if search.sampled else "The"
    excluded_count = 0 if search.sampled else search.n_rows - search.n_searched
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "scikit-learn"))
    description = getattr(registry.algorithms.get(entry.algorithm), "description", "")
    sentences = [
        f"{subject} {search.n_rows:,} rows, in {len(model.schema.input_columns):,} of "
        f"{len(model.schema.names):,} columns, {'was' if search.sampled else 'were'} clustered "
        f"with covey {__version__} ({libraries}; strategy {search.strategy}, "
        f"preset {search.preset}, seed {search.seed}).",
        f"{_format_row_count(excluded_count)} kept out of the search as extreme, repeated or "
        "mostly empty." * bool(excluded_count),
        f"Of {search.n_candidates:,} candidate partitions, the one reported has "
        f"{entry.n_clusters} clusters and was made by {entry.algorithm}"
        f"{_format_parenthetical(description, format_params(entry))} on the {entry.view} view of "
        f"the data{_format_parenthetical(registry.views[entry.view].description)}.",
        "Missing values were filled in by that view, from the searched rows." * has_missing_values,
        *search.notes,
        "Every row then took the label of its nearest prototype: the centre of a cluster, or of a "
        f"part of one with at least {MIN_GROUP_SIZE} rows.",
        "The clusters were made to differ in these columns, so the differences shown are "
        "descriptions, not tests of significance.",
    ]
    return " ".join(filter(None, sentences))


def _format_parenthetical(*phrases: str) -> str:
    return f" ({'; '.join(filter(None, phrases))})" if any(phrases) else ""


def _format_row_count(count: int) -> str:
    return "1 row is" if count == 1 else f"{count:,} rows are"
