"""The HTML page that describes a clustering."""

import math
from collections.abc import Sequence

import numpy as np

from covey._utils.disclosure import MIN_GROUP_SIZE
from covey.report import messages, scatter
from covey.report.pages import render_template
from covey.report.profiles import ColumnProfile
from covey.report.summary import MAX_BLOCKS, MAX_LEADERBOARD_ENTRIES, FitSummary

_MAX_COMPARED_COLUMNS, _MAX_LISTED_COLUMNS = 10, 100
# With more clusters, half this many get a card, and the others a row of a table.
_MAX_CARDS = 40


def render_segment_page(
    summary: FitSummary, *, command: str, title: str = "", reader_notes: Sequence[str] = ()
) -> str:
    """Render the page of a fit.

    Parameters
    ----------
    summary : FitSummary
    command : str
        The shell command or Python expression that reproduces the fit.
    title : str
        The name of the input file.
    reader_notes : sequence of str
        The assumptions that were made in reading that file.

    Returns
    -------
    str
        A self-contained HTML document.
    """
    model, sample, fit_result = summary.model, summary.report_sample, summary.fit_result
    # List the excluded columns first, because the list is truncated for a wide table.
    records = sorted(summary.get_column_records(), key=lambda item: item["importance"] is not None)
    segments, sizes = summary.cluster_segments, model.cluster_sizes
    by_priority = sorted(sizes, key=lambda i: (i not in model.cluster_names, -sizes[i]))
    card_ids = set(by_priority[: _MAX_CARDS if len(sizes) <= _MAX_CARDS else _MAX_CARDS // 2])
    return render_template(
        "segments.html",
        title=title,
        command=command,
        is_shell_command=command.startswith("covey "),
        model=model,
        headline=messages.format_headline(model),
        verdict_explanation=messages.get_verdict_explanation(model),
        cluster_noun=messages.get_cluster_noun(model),
        remarks=summary.remark_sentences,
        segments=segments,
        card_segments=[item for item in segments if item.cluster_id in card_ids],
        table_segments=[item for item in segments if item.cluster_id not in card_ids],
        rule_agreement=summary.rule_set.agreement,
        max_blocks=MAX_BLOCKS,
        borderline_count=fit_result.count_flags().borderline_count,
        has_outliers=fit_result.count_flags().outlier_counts.any(),
        sample_size=len(sample.row_indices),
        scatter_series=scatter.build_scatter_series(fit_result, sample),
        is_geographic=bool(scatter.find_geographic_axes(sample)),
        view_box=f"0 0 {scatter.WIDTH} {scatter.HEIGHT}",
        feature_columns=sample.feature_columns[:_MAX_COMPARED_COLUMNS],
        profile_only_columns=sample.profile_only_columns,
        comparisons=summary.alternative_comparisons,
        levels=summary.level_comparisons,
        min_group_size=MIN_GROUP_SIZE,
        leaderboard=model.leaderboard[:MAX_LEADERBOARD_ENTRIES],
        column_records=records[:_MAX_LISTED_COLUMNS],
        parse_notes=[*reader_notes, *model.schema.notes],
        methods=messages.format_methods(model, bool(np.isnan(fit_result.features.values).any())),
        format_params=messages.format_params,
        compute_range_bars=_compute_range_bars,
        is_finite=math.isfinite,
    )


def _compute_range_bars(profile: ColumnProfile) -> list[list[float]]:
    """Return the start, middle and end of the cluster's bar and the other rows' bar, in percent."""
    positions = np.array([profile.cluster_statistics, profile.other_statistics])
    if np.isnan(positions[:, 1]).any():
        return []
    positions = np.where(np.isnan(positions), positions[:, 1:2], positions)
    if profile.level is not None:
        positions[:, 0] = 0
    else:
        positions = (positions / 2 - positions.min() / 2) / (np.ptp(positions / 2) or 1)
    return (100 * positions).round(1).tolist()
