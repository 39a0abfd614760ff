"""Assessment of partitions of counts and of angles, whose columns would mislead the verdict."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from covey.plugins import Context, Features, Partition, Workspace
from covey.plugins.boundary import fit_view
from covey.ranking.verdict import Assessment, assess_partitions

_NORMALIZED_VIEW = "proportions"


def assess_with_normalization(
    partitions: Sequence[Partition], workspaces: Sequence[Workspace], context: Context
) -> list[Assessment]:
    """Apply ``assess_partitions``, and for a count matrix keep the stronger of two assessments.

    The second takes the normalized counts as the table, because the variation of the row totals
    hides the clusters from all other views. With cyclic columns, keep the weaker of the
    assessments with and without cutting the circles, because an empty centre looks like a gap.
    """
    assessments = assess_partitions(partitions, workspaces, context)
    for view in (workspace for workspace in workspaces if workspace.view == _NORMALIZED_VIEW):
        table = _get_table_workspace(view)
        others = assess_partitions(
            [Partition(table, p.labels) for p in partitions], [table], context
        )
        pairs = zip(assessments, others, strict=True)
        assessments = [max(pair, key=lambda item: item.verdict.evidence) for pair in pairs]
    unrolled = _unroll_circles(workspaces[0].features)
    if unrolled and (fitted_view := fit_view(context.components.views["standard"], unrolled)):
        table = fitted_view[0]
        others = assess_partitions(
            [Partition(table, p.labels) for p in partitions], [table], context
        )
        pairs = zip(assessments, others, strict=True)
        assessments = [min(pair, key=lambda item: item.verdict.evidence) for pair in pairs]
    return assessments


def _unroll_circles(features: Features) -> Features | None:
    """Replace each circle by its angle from the widest gap; return None if there is no circle."""
    circles = [b.columns for b in features.blocks if b.is_constrained and len(b.columns) == 2]
    if not circles:
        return None
    values = features.values.copy()
    for first, second in circles:
        angles = np.arctan2(values[:, second], values[:, first])
        if len(observed := np.sort(angles[~np.isnan(angles)])):
            gaps = np.diff(observed, append=observed[0] + 2 * np.pi)
            cut = observed[gaps.argmax()] + gaps.max() / 2
            values[:, first] = (angles - cut) % (2 * np.pi)
    kept = np.delete(np.arange(values.shape[1]), [second for _, second in circles])
    return replace(features, values=values).take_columns(kept)


def _get_table_workspace(view: Workspace) -> Workspace:
    """Return the cached workspace whose table is the points of ``view``."""
    return view.shared(
        "as table", lambda: Workspace(view.X, view="raw", features=Features.from_numbers(view.X))
    )
