"""Pipeline stage: addition of separated clusters that are too rare for a sample to reveal."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from covey.geometry import Partition, Workspace
from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.isolated_groups import find_isolated_groups
from covey.model import Assignment, ClusterAssigner
from covey.model.outlier_bounds import OutlierBounds
from covey.orchestrator.online.parsing import OutlierScan, ParsedTable
from covey.orchestrator.online.sampling import SearchSample
from covey.orchestrator.online.solutions import MAX_CLUSTERS, Solution, fit_solution
from covey.orchestrator.online.stability import RESAMPLE_COUNT, RESAMPLE_FRACTION
from covey.plugins import Context, Features, Request
from covey.plugins.boundary import fit_view, transform_view
from covey.ranking.verdict import Verdict, compute_verdict

# Suspects are the most distant outliers of the table, and the most distant rows of the sample.
_MAX_OUTLIERS, _MAX_OUTLIER_SUSPECTS, _SAMPLE_SUSPECT_FRACTION = 100_000, 3000, 0.03
_MIN_CONTINUOUS_VALUES, _VERDICT_ROWS, _VERDICT_ROWS_PER_GROUP = 20, 700, 30


class _RareClusters(NamedTuple):
    """The row indices of each rare cluster, and how reliably resampling finds it again."""

    groups: list[IntArray]
    stability: FloatArray


def add_rare_clusters(
    solution: Solution,
    assignment: Assignment,
    table: ParsedTable,
    sample: SearchSample,
    request: Request,
    context: Context,
) -> tuple[Solution, Assignment]:
    """Return ``solution`` and its ``assignment`` of ``table``, with any rare clusters added."""
    if table.store:
        scan = table.store.scan_outliers(solution.assigner, _MAX_OUTLIERS)
        sample = sample._replace(row_indices=scan.table_rows[sample.row_indices])
    else:
        sizes, rows = np.bincount(assignment.labels), np.arange(len(assignment.labels))
        outlier_rows = rows[assignment.is_outlier][:_MAX_OUTLIERS]
        scan = OutlierScan(table.features, assignment, sizes, rows, outlier_rows)
    rare = _find_rare_clusters(scan, sample, solution.assigner)
    if rare.groups and (refit := _refit_solution(solution, rare, scan.features, sample, context)):
        return refit, refit.assigner.assign_clusters(table.features, request.n_jobs)
    return solution, assignment


def _find_rare_clusters(
    scan: OutlierScan, sample: SearchSample, assigner: ClusterAssigner
) -> _RareClusters:
    """Find compact groups among the rows of ``scan`` that are far from their clusters.

    Only continuous columns count, as a rare value of a discrete column always looks isolated.
    """
    features, assignment, sizes, _, outlier_rows = scan
    varies = [len(np.unique(c)) >= _MIN_CONTINUOUS_VALUES for c in sample.features.values[:500].T]
    columns = np.flatnonzero(~features.categorical & np.array(varies))
    rows = np.union1d(sample.row_indices, outlier_rows)
    labels, scales = assignment.labels[rows], assigner.scales[columns]
    medians = np.nan_to_num(assigner.medians[:, columns])[labels]
    values = features.values[np.ix_(rows, columns)]
    with np.errstate(over="ignore"):
        points = np.clip(np.where(np.isnan(values), medians, values) / scales, -1e30, 1e30)
        distances = np.linalg.norm(np.clip(points - medians / scales, -1e30, 1e30), axis=1)
    # Sorting by distance also makes the result independent of the order of the rows.
    order = np.argsort(-distances, kind="stable")
    rows, points, labels = rows[order], points[order], labels[order]
    is_suspect = assignment.is_outlier[rows]
    is_suspect &= is_suspect.cumsum() <= _MAX_OUTLIER_SUSPECTS
    is_suspect[: int(_SAMPLE_SUSPECT_FRACTION * len(rows))] = True
    groups = [
        group
        for group in (
            find_isolated_groups(points, np.flatnonzero(is_suspect)) if len(columns) else []
        )
        if 2 * len(group) < sizes[labels[group]].min()
    ][: MAX_CLUSTERS - len(sizes)]
    stability, rng = np.zeros(len(groups)), np.random.default_rng(0)
    for _ in range(RESAMPLE_COUNT if groups else 0):
        kept = np.flatnonzero(rng.random(len(rows)) < RESAMPLE_FRACTION)
        found = [
            kept[g] for g in find_isolated_groups(points[kept], np.flatnonzero(is_suspect[kept]))
        ]
        for index, group in enumerate(np.intersect1d(group, kept) for group in groups):
            indices = [np.isin(group, g).sum() / len(np.union1d(group, g)) for g in found]
            stability[index] += max(indices, default=0) / RESAMPLE_COUNT
    return _RareClusters([rows[group] for group in groups], stability)


def _refit_solution(
    solution: Solution,
    rare: _RareClusters,
    features: Features,
    sample: SearchSample,
    context: Context,
) -> Solution | None:
    """Refit ``solution`` with a cluster for each of ``rare.groups``.

    If its verdict is "none", its clusters are arbitrary, and become one.
    """
    labels, stability = solution.candidate.partition.labels, solution.stability
    if solution.verdict.level == "none":
        labels, stability = np.zeros_like(labels), rare.stability.min(keepdims=True)
    # The sample keeps the positions of its rows, and the other rows of the groups follow.
    rare_rows = np.concatenate(rare.groups)
    rows = np.r_[sample.row_indices, rare_rows[~np.isin(rare_rows, sample.row_indices)]]
    labels = np.pad(labels, (0, len(rows) - len(labels)))
    for index, group in enumerate(rare.groups):
        labels[np.isin(rows, group)] = len(stability) + index
    is_rare = labels >= len(stability)
    bounds = _widen_bounds(sample.outlier_bounds, [features.values[group] for group in rare.groups])
    extended = bounds.replace_outliers(features.take_rows(rows))[0]
    extended_sample = sample._replace(features=extended, outlier_bounds=bounds)
    # The winning view may have dropped or compressed the columns that separate the groups.
    views, candidate = context.components.views, solution.candidate
    standard = fit_view(views["standard"], sample.features.take_rows(slice(_VERDICT_ROWS)))
    states = {candidate.view: candidate.view_state} | (
        {"standard": standard[1]} if standard else {}
    )
    for name, state in states.items():
        points = transform_view(views[name], state, extended)
        partition = Partition(Workspace(points, view=name, features=extended), labels)
        refit = fit_solution(
            replace(candidate, partition=partition, view_state=state), extended_sample, context
        )
        predicted = refit and refit.assigner.assign_clusters(extended.take_rows(is_rare)).labels
        if refit and np.mean(predicted == partition.labels[is_rare]) > 0.9:
            first_rows = np.unique(partition.labels, return_index=True)[1]
            verdict = solution.verdict
            if verdict.level == "none":
                verdict = _compute_subsample_verdict(partition, context)
            stability = np.r_[stability, rare.stability][labels[first_rows]]
            return refit._replace(verdict=verdict, stability=stability)
    return None


def _widen_bounds(bounds: OutlierBounds, groups: list[FloatArray]) -> OutlierBounds:
    outer, inner = bounds.outer, bounds.inner
    for values in map(np.ma.masked_invalid, groups):
        mean, std = values.mean(axis=0).filled(np.nan), values.std(axis=0).filled(np.nan)
        outer = np.array([np.fmin(outer[0], mean - 8 * std), np.fmax(outer[1], mean + 8 * std)])
        inner = np.array([np.fmin(inner[0], mean), np.fmax(inner[1], mean)])
    return OutlierBounds(outer, inner)


def _compute_subsample_verdict(partition: Partition, context: Context) -> Verdict:
    limits = np.where(
        partition.sizes == partition.sizes.max(), _VERDICT_ROWS, _VERDICT_ROWS_PER_GROUP
    )
    rows = np.concatenate([np.flatnonzero(partition.labels == c)[:n] for c, n in enumerate(limits)])
    return compute_verdict(
        Partition(partition.workspace.take_rows(rows), partition.labels[rows]), context
    )
