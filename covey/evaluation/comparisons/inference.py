"""The tests that every kind of comparison shares: all pairs, and all components at once."""

from dataclasses import replace

import pandas as pd

from covey.evaluation.comparisons import statistics
from covey.evaluation.comparisons.result import ComparisonResult, Scores


def create_scores(
    rows: pd.DataFrame, component: str, metric: str, baseline: str | None, sign: int = 1
) -> Scores:
    """Average ``metric`` over seeds, by table (the index of ``rows``) and ``component`` column."""
    values = rows.groupby([rows.index.rename("table"), component], sort=False)[metric].mean()
    return Scores(values.unstack().rename_axis(columns=None).dropna(), metric, baseline, sign)


def add_significance_tests(comparison: ComparisonResult, groups: pd.Series) -> ComparisonResult:
    """Test the ``scores`` of ``comparison``, with one observation for each of ``groups``."""
    scores, summary = comparison.scores, comparison.summary
    means = scores.sign * scores.values.groupby(groups.loc[scores.values.index].to_numpy()).mean()
    pairwise = statistics.compare_all_pairs(means)
    if pairwise.empty:
        return replace(comparison, pairwise=pairwise)
    friedman = statistics.run_friedman_test(means)
    significant_count = (pairwise["p_holm"] < statistics.SIGNIFICANCE_LEVEL).sum()
    note = (
        f"{significant_count} of {len(pairwise)} pairs differ in {scores.metric} at the 5% level "
        "after Holm's correction for all of them (p_holm)."
    )
    if means.shape[1] > 2:
        note += f" Friedman's test of equal mean ranks: p = {friedman.p:.2g}."
    if scores.baseline is not None:
        p_values = [
            pairwise[pairwise[side] == scores.baseline].set_index(other_side)["p_holm"]
            for side, other_side in (("first", "second"), ("second", "first"))
        ]
        summary = summary.copy()
        position = list(summary.columns).index("p") + 1
        summary.insert(position, "p_holm", summary.index.map(pd.concat(p_values)).astype(float))
    notes = [*comparison.notes, note]
    return replace(comparison, summary=summary, notes=notes, pairwise=pairwise, friedman=friedman)
