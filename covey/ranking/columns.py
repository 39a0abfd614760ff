"""Features of a table's original columns, which do not depend on the view, and of the view."""

import numpy as np
from scipy.special import xlogy

from covey.geometry import Workspace
from covey.geometry.arrays import FloatArray
from covey.geometry.columns import ColumnStatistics, standardize_columns
from covey.geometry.density import compute_core_radii, estimate_resolution
from covey.geometry.principal import get_workspace_axes
from covey.ranking.batch import FeatureColumns, PartitionBatch
from covey.ranking.indices import select_probe_rows

_MAX_COLUMNS = 32


def compute_column_features(batch: PartitionBatch, statistics: ColumnStatistics) -> FeatureColumns:
    """Summarize the mutual information between each partition and the binned columns.

    These features distinguish clusters that many columns support from clusters that reproduce one
    column. Only the ``_MAX_COLUMNS`` columns with the most dependence or multimodality are used.
    """
    structure_scores = 1e-3 + statistics.dependence_scores + statistics.dip_depths / 10
    priorities = statistics.is_usable * structure_scores / np.sqrt(statistics.duplicate_counts)
    column_count = int(np.clip(statistics.is_usable.sum(), 1, _MAX_COLUMNS))
    columns = np.argsort(-priorities, kind="stable")[:column_count]
    indicators, z_scores = statistics.bin_indicators[:, columns], statistics.z_scores[:, columns]
    row_count, _, bin_count = indicators.shape
    sums = batch.sum_by_cluster(np.hstack([z_scores, indicators.reshape(row_count, -1)]))
    contingency = sums[:, column_count:].reshape(-1, column_count, bin_count)
    bin_totals = indicators.sum(axis=0, dtype=np.float64)
    column_entropy = _compute_total_entropy(bin_totals) / row_count
    conditional_entropy = batch.sum_by_partition(_compute_total_entropy(contingency)) / row_count
    # The Miller-Madow bias: the expected mutual information of independent variables.
    bias = np.outer(batch.k - 1, (bin_totals > 0).sum(axis=1) - 1) / (2 * row_count)
    mutual_info, label_entropy = column_entropy - conditional_entropy - bias, batch.entropy + 1e-3
    weights, is_discrete = 1 / statistics.duplicate_counts[columns], statistics.is_discrete[columns]
    nmi = np.maximum(mutual_info, 0) / label_entropy[:, None]
    top_nmi = -np.sort(-np.pad(nmi, [(0, 0), (0, 2)]), axis=1)
    between_ss = batch.sum_by_partition(sums[:, :column_count] ** 2 / batch.sizes[:, None])
    explained = between_ss / row_count * ~statistics.is_categorical[columns]
    gain = mutual_info @ weights - label_entropy
    return {
        "told_most": top_nmi[:, 0],
        "told_second": top_nmi[:, 1],
        "told_third": top_nmi[:, 2],
        "told_mean": nmi @ weights / weights.sum(),
        "told_total": np.log(0.1 + nmi @ weights),
        "told_discrete": np.log1p(nmi @ (weights * is_discrete)),
        "told_continuous": np.log1p(nmi @ (weights * ~is_discrete)),
        "told_columns": (nmi > 0.1).mean(axis=1),
        "told_in_dips": nmi @ (np.maximum(statistics.dip_depths[columns] - 3, 0) * weights) / 10,
        "repeats_a_discrete_column": (nmi * is_discrete).max(axis=1),
        "fixes_a_discrete_column": (mutual_info / (column_entropy + 1e-3) * is_discrete).max(1),
        "independence_gain": np.arcsinh(2 * gain),
        "independence_bic": np.arcsinh(2 * (gain - (np.log(row_count) - 1) * bias @ weights)),
        "column_explained_max": explained.max(axis=1),
        "column_explained_mean": explained @ weights / weights.sum(),
        "column_explained_min": explained.min(axis=1),
    }


def compute_table_features(statistics: ColumnStatistics) -> dict[str, float]:
    """Summarize the column ``statistics``: of the usable columns, or of all if none is usable."""
    column_mask = statistics.is_usable if statistics.is_usable.any() else ~statistics.is_usable
    return {
        "log_rows": np.log(statistics.n_rows),
        "log_columns": np.log(column_mask.sum()),
        "plane": float(statistics.n_columns == 2),
        "usable_share": column_mask.mean(),
        "categorical_share": statistics.is_categorical[column_mask].mean(),
        "discrete_share": statistics.is_discrete[column_mask].mean(),
        "distinct_share": statistics.distinct_counts[column_mask].mean() / statistics.n_rows,
        "related_share": statistics.is_associated.mean(),
        "dependence_mean": statistics.dependence_scores[column_mask].mean(),
        "dependence_spread": statistics.dependence_scores[column_mask].std(),
        "copies": np.log(statistics.duplicate_counts.mean()),
        "valley_max": np.log1p(statistics.dip_depths.max()),
        "valley_mean": np.log1p(statistics.dip_depths[column_mask].mean()),
        "skew_mean": np.log1p(np.abs(statistics.skewness[column_mask]).mean()),
        "skew_max": np.log1p(np.abs(statistics.skewness[column_mask]).max()),
    }


def compute_view_features(workspace: Workspace, reference: Workspace) -> dict[str, float]:
    """Describe the geometry of ``workspace`` from its points, never from the name of its view."""
    variances = get_workspace_axes(workspace).variances
    variance_ratios = variances / variances.sum()
    knn_distances = workspace.neighbours(10).distances
    nonzero_knn = knn_distances[knn_distances[:, 0] > 0]
    # The Levina-Bickel estimate of the inverse intrinsic dimension.
    log_ratio = np.log(nonzero_knn[:, -1:] / nonzero_knn).mean() if len(nonzero_knn) else 0.0
    probe_pairs = np.ix_(*[select_probe_rows(workspace.n_rows)[::2]] * 2)
    distances = [space.distances[probe_pairs].ravel() for space in (workspace, reference)]
    distance_z, distance_means, distance_stds = standardize_columns(np.column_stack(distances))
    squared_z, column_stds = standardize_columns(workspace.X)[0] ** 2, workspace.X.std(axis=0)
    radii = compute_core_radii(workspace, 8)
    return {
        "view_columns": np.log(workspace.n_columns),
        "view_rank": -np.log((variance_ratios**2).sum()),
        "view_first_axis": variance_ratios[0],
        "view_dimension": -np.log(log_ratio + 0.02),
        "view_repeats": 1 - len(nonzero_knn) / len(knn_distances),
        "view_contrast": distance_stds[0] / max(distance_means[0], 1e-300),
        "view_clumpiness": np.log(np.median(radii) / np.sqrt(variances.sum())).clip(-8, 2),
        "view_grain": np.log(0.05 + estimate_resolution(workspace) / np.median(radii)),
        "view_density_spread": np.log(radii).std(),
        "view_likeness": (distance_z[:, 0] * distance_z[:, 1]).mean(),
        "view_kurtosis": np.log(1 + (squared_z * squared_z).mean()),
        "view_unevenness": column_stds.std() / max(column_stds.mean(), 1e-300),
    }


def _compute_total_entropy(counts: FloatArray) -> FloatArray:
    """Compute the entropy of ``counts`` along the last axis, multiplied by their sum."""
    totals = counts.sum(axis=-1)
    return xlogy(totals, totals) - (counts * np.log(np.maximum(counts, 1))).sum(axis=-1)
