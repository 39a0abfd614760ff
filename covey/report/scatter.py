"""The scatter plot of the page: a two-dimensional projection of the selected view."""

from typing import NamedTuple

import numpy as np

from covey._utils.disclosure import MIN_GROUP_SIZE, split_at_medians
from covey.geometry.arrays import BoolArray, FloatArray, IntArray
from covey.orchestrator.online.fit_result import FitResult
from covey.report.columns import ReportColumn, ReportSample

WIDTH, HEIGHT = 640, 420
_MARGIN, _TARGET_POINT_COUNT, _MIN_POINTS_PER_CLUSTER = 18, 5000, 30
_MIN_GEOGRAPHIC_IMPORTANCE = 0.2


class ScatterSeries(NamedTuple):
    """The points of one cluster as an SVG path, and the pixel position of its label."""

    cluster_id: int
    svg_path: str
    label_x: int
    label_y: int


def build_scatter_series(fit_result: FitResult, sample: ReportSample) -> list[ScatterSeries]:
    """Return one series for each cluster that is large enough. A point is a mean of rows."""
    assigner, is_outlier = fit_result.model.assigner, fit_result.assignment.is_outlier
    indices = _select_plotted_rows(sample.labels, is_outlier[sample.row_indices])
    if axes := find_geographic_axes(sample):
        indices = indices[~np.isnan(axes[0].values + axes[1].values)[indices]]
        east, north = (axis.values[indices] for axis in axes)
        # The equirectangular projection. The vertical axis of SVG points down.
        projected = np.column_stack([east * np.cos(np.radians(north)).mean(), -north])
    else:
        features = fit_result.features.take_rows(sample.row_indices[indices])
        features = assigner.outlier_bounds.replace_outliers(features)[0]
        points = assigner.view.transform_features(features)
        projected = _project_to_plane(points, sample.labels[indices])
    labels, series, means = sample.labels[indices], [], {}
    for index, cluster_id in enumerate(fit_result.model.cluster_sizes):
        if len(rows := projected[labels == index]) >= MIN_GROUP_SIZE:
            means[cluster_id] = [group.mean(axis=0) for group in split_at_medians(rows)]
    if not means:
        return []
    pixels = _scale_to_pixels(np.concatenate(list(means.values())))
    ends = np.cumsum(list(map(len, means.values())))
    for cluster_id, members in zip(means, np.split(pixels, ends[:-1]), strict=True):
        # Label the member nearest the median, as the centre of a ring lies in another cluster.
        label_position = members[np.abs(members - np.median(members, axis=0)).sum(axis=1).argmin()]
        svg_path = "".join(f"M{x} {y}h0" for x, y in members.tolist())
        series.append(ScatterSeries(cluster_id, svg_path, *label_position))
    return series


def find_geographic_axes(sample: ReportSample) -> list[ReportColumn]:
    """Return the longitude and latitude that best separate the clusters, if any do."""
    axes = [column for column in sample.feature_columns if column.descriptor.axis]
    if not axes or axes[0].importance < _MIN_GEOGRAPHIC_IMPORTANCE:
        return []
    pair = [axis for axis in axes if axis.sources == axes[0].sources and axis.kind != "category"]
    return sorted(pair, key=lambda axis: axis.descriptor.axis) if len(pair) == 2 else []


def _select_plotted_rows(labels: IntArray, is_outlier: BoolArray) -> IntArray:
    """Subsample each cluster proportionally, omitting its outliers unless too few rows remain."""
    indices = []
    for cluster, size in enumerate(np.bincount(labels)):
        members = np.flatnonzero(labels == cluster)
        inliers = members[~is_outlier[members]]
        inliers = inliers if len(inliers) >= MIN_GROUP_SIZE else members
        point_count = max(_MIN_POINTS_PER_CLUSTER, _TARGET_POINT_COUNT * size // len(labels))
        indices.append(inliers[:point_count])
    return np.concatenate(indices)


def _project_to_plane(points: FloatArray, labels: IntArray) -> FloatArray:
    """Project onto the top two principal axes of the centroids and the down-weighted ``points``."""
    points = points - points.mean(axis=0)
    points /= np.abs(points).max() or 1.0
    rng = np.random.default_rng(0)
    if points.shape[1] == 1:
        return np.column_stack([points, rng.uniform(-0.3, 0.3, len(points))])
    centroids = np.array([points[labels == i].mean(axis=0) for i in range(labels.max() + 1)])
    weighted = np.vstack([centroids / len(centroids) ** 0.5, 0.3 * points / len(points) ** 0.5])
    # Use subspace iteration, because a full SVD of a very wide table would take seconds.
    basis = rng.normal(size=(points.shape[1], min(8, points.shape[1])))
    for _ in range(6):
        basis = np.linalg.qr(weighted.T @ (weighted @ basis))[0]
    return points @ (basis @ np.linalg.svd(weighted @ basis, full_matrices=False)[2][:2].T)


def _scale_to_pixels(points: FloatArray) -> IntArray:
    low, high, canvas_size = points.min(axis=0), points.max(axis=0), np.array([WIDTH, HEIGHT])
    scale = ((canvas_size - 2 * _MARGIN) / np.maximum(high - low, 1e-9)).min()
    pixels = (points - (low + high) / 2) * scale + canvas_size / 2
    # Add jitter if most points coincide, which is common in categorical tables.
    if len(np.unique(pixels.round(), axis=0)) < len(pixels) / 2:
        pixels += np.random.default_rng(0).normal(0, 3, pixels.shape)
    return pixels.round().astype(np.int64)
