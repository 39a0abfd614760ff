"""Features from a Gaussian fit to each cluster and from density dips in 1-D projections."""

import numpy as np

from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.columns import standardize_columns
from covey.geometry.compiled import compile_kernel
from covey.geometry.density import compute_centre_distances
from covey.geometry.principal import project_onto_principal_axes
from covey.ranking.batch import FeatureColumns, PartitionBatch

_MAX_DIMENSIONS = 8
_BIN_COUNT = 24


class _ClusterGaussians:
    """The mean and covariance of each cluster of ``batch``, on the leading principal axes."""

    def __init__(self, batch: PartitionBatch) -> None:
        self.batch = batch
        self.points = X = project_onto_principal_axes(batch.workspace, _MAX_DIMENSIONS)
        self.n_dims = n_dims = X.shape[1]
        i, j = np.triu_indices(n_dims)
        moments = batch.sum_by_cluster(np.hstack([X, X[:, i] * X[:, j]])) / batch.sizes[:, None]
        self.means = means = moments[:, :n_dims]
        self.covariances = np.empty((len(means), n_dims, n_dims))
        upper_triangle = moments[:, n_dims:] - means[:, i] * means[:, j]
        self.covariances[:, i, j] = self.covariances[:, j, i] = upper_triangle
        self.mean_variances = np.maximum(np.einsum("cii->c", self.covariances) / n_dims, 0) + 1e-4
        self.total_covariance = X.T @ X / len(X)
        self.log_volumes = _compute_log_volumes(self.covariances, batch.sizes)

    def measure_dips(
        self, directions: FloatArray, low: FloatArray, high: FloatArray, partners: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        """Measure the deepest dip in a smoothed histogram of each cluster's projected rows.

        The rows of cluster ``c`` and of ``partners[c]`` are projected onto ``directions[c]`` and
        binned from ``low[c]`` to ``high[c]``. Return the depth of the dip relative to the lower of
        its two peaks, and relative to Poisson noise.
        """
        scales = _BIN_COUNT / np.maximum(high - low, 1e-9)
        cluster_rows = self.batch.cluster_rows
        counts = _compute_histograms(self.points, cluster_rows, directions, low, scales, partners)
        bin_offsets = np.arange(_BIN_COUNT)[:, None] - np.arange(_BIN_COUNT)
        density = counts @ np.exp(-0.5 * (bin_offsets / 1.1) ** 2)
        right_peaks = np.maximum.accumulate(density[:, ::-1], axis=1)[:, ::-1]
        peaks = np.minimum(np.maximum.accumulate(density, axis=1), right_peaks)
        significance = (np.sqrt(peaks + 0.4) - np.sqrt(density + 0.4)).max(axis=1)
        return ((peaks - density) / (peaks + 3)).max(axis=1), np.log1p(2 * significance)


def compute_shape_features(batch: PartitionBatch, adjacent: IntArray) -> FeatureColumns:
    """Compute the shape features of ``batch``, comparing cluster ``c`` with ``adjacent[c]``."""
    gaussians = _ClusterGaussians(batch)
    variances = gaussians.mean_variances
    pooled_variances = batch.average_by_partition(variances)[batch.partition_indices]
    features = _compute_pair_features(gaussians, adjacent)
    features |= _compute_within_cluster_features(gaussians)
    features["flatness"] = 0.5 * np.log(variances) - gaussians.log_volumes / gaussians.n_dims
    features["relative_spread"] = np.log(variances / pooled_variances)
    features = batch.aggregate_features(features) | _compute_likelihood_features(gaussians)
    return features | _compute_centroid_features(gaussians)


def _compute_centroid_features(gaussians: _ClusterGaussians) -> FeatureColumns:
    """Measure whether the clusters are collinear, concentric or separated along many axes."""
    batch, means, n_dims = gaussians.batch, gaussians.means, gaussians.n_dims
    between_scatter = batch.average_by_partition(means[:, :, None] * means[:, None, :])
    explained = np.einsum("pii->pi", between_scatter) / np.diag(gaussians.total_covariance)
    radius_z_scores = standardize_columns(compute_centre_distances(batch.workspace)[:, None])[0]
    mean_radii = batch.sum_by_cluster(radius_z_scores)[:, 0] / batch.sizes
    traces = np.einsum("pii->p", between_scatter) + 1e-9
    return {
        "first_axis_explained": explained[:, 0],
        "second_axis_explained": explained[:, min(1, n_dims - 1)],
        "axes_explained": explained.sum(axis=1) / np.minimum(batch.k - 1, n_dims).clip(1),
        "centres_in_line": (between_scatter * between_scatter).sum(axis=(1, 2)) / traces**2,
        "radius_explained": batch.average_by_partition(mean_radii**2),
        "largest_is_outer": batch.sum_by_partition(mean_radii * batch.fractions**2),
    }


def _compute_likelihood_features(gaussians: _ClusterGaussians) -> FeatureColumns:
    """Compute the per-row log-likelihood gain over one Gaussian, net of the label entropy.

    The three models have full, tied and spherical ("round") covariances.
    """
    batch, n_dims = gaussians.batch, gaussians.n_dims
    average, row_counts = batch.average_by_partition, np.full(len(batch.k), float(batch.n_rows))
    baseline = _compute_log_volumes(gaussians.total_covariance[None], row_counts[:1])
    tied_volumes = _compute_log_volumes(average(gaussians.covariances), row_counts)
    bic_penalty = (batch.k - 1) * np.log(batch.n_rows) / (2 * batch.n_rows)
    features = {}
    for name, gain, parameter_count in [
        ("full", baseline - average(gaussians.log_volumes), 1 + n_dims * (n_dims + 3) / 2),
        ("tied", baseline - tied_volumes, 1 + n_dims),
        ("round", -0.5 * n_dims * average(np.log(gaussians.mean_variances)), 2 + n_dims),
    ]:
        net_gain = gain - batch.entropy
        features[f"{name}_gain"] = np.arcsinh(4 * net_gain)
        features[f"{name}_bic"] = np.arcsinh(4 * (net_gain - parameter_count * bic_penalty))
        features[f"{name}_gain_per_bit"] = np.arcsinh(gain / (batch.entropy + 0.05))
    return features


def _compute_pair_features(gaussians: _ClusterGaussians, adjacent: IntArray) -> FeatureColumns:
    """Compare each cluster with its ``adjacent`` cluster along Fisher's linear discriminant."""
    means, covariances, sizes = gaussians.means, gaussians.covariances, gaussians.batch.sizes
    pair_sizes = sizes + sizes[adjacent]
    prior = np.clip(sizes / pair_sizes, 1e-9, 1 - 1e-9)
    weight, delta = prior[:, None, None], means[adjacent] - means
    pooled = weight * covariances + (1 - weight) * covariances[adjacent]
    axes = np.linalg.solve(_regularize_covariances(pooled, pair_sizes), delta[:, :, None])[:, :, 0]
    axes /= np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), 1e-12)
    std, adjacent_std = _project_std(axes, covariances), _project_std(axes, covariances[adjacent])
    centre, distance = (axes * means).sum(axis=1), (axes * delta).sum(axis=1)
    low, high = centre - 1.5 * std, centre + distance + 1.5 * adjacent_std
    dip_ratio, dip_significance = gaussians.measure_dips(axes, low, high, adjacent)
    merged = pooled + weight * (1 - weight) * delta[:, :, None] * delta[:, None, :]
    entropy = -prior * np.log(prior) - (1 - prior) * np.log1p(-prior)
    merged_volumes, log_volumes = _compute_log_volumes(merged, pair_sizes), gaussians.log_volumes
    gain = merged_volumes - prior * log_volumes - (1 - prior) * log_volumes[adjacent] - entropy
    radii = np.sqrt(gaussians.n_dims * gaussians.mean_variances)
    return {
        "parting": np.log(0.2 + distance / (std + adjacent_std)),
        "centre_gap": np.log(0.1 + np.linalg.norm(delta, axis=1) / (radii + radii[adjacent])),
        "rival_dip": dip_ratio,
        "rival_dip_evidence": dip_significance,
        "split_gain": np.arcsinh(4 * gain),
        "split_evidence": np.arcsinh(gain * pair_sizes / 5),
    }


def _compute_within_cluster_features(gaussians: _ClusterGaussians) -> FeatureColumns:
    """Measure each cluster's radial profile, and its dip and moments along its principal axis."""
    batch, means = gaussians.batch, np.ascontiguousarray(gaussians.means)
    squared_radii = gaussians.mean_variances * gaussians.n_dims
    # Power iteration by repeated squaring approximates the leading eigenvector.
    matrix_power = gaussians.covariances / squared_radii[:, None, None]
    for _ in range(3):
        matrix_power = matrix_power @ matrix_power
    axes = matrix_power @ np.linspace(1, 0.5, gaussians.n_dims)
    axes /= np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), 1e-300)
    std, centre = _project_std(axes, gaussians.covariances), (axes * gaussians.means).sum(axis=1)
    low, high = centre - 3 * std, centre + 3 * std
    dip_ratio, dip_significance = gaussians.measure_dips(axes, low, high, np.arange(len(axes)))
    moments = _compute_moments(gaussians.points, *batch.cluster_rows, means, axes)
    return {
        "inner_dip": dip_ratio,
        "inner_dip_evidence": dip_significance,
        "elongation": std**2 / squared_radii,
        "hollowness": np.sqrt(moments[:, 0] / squared_radii),
        "tails": np.log(0.5 + moments[:, 1] / batch.sizes / squared_radii**2),
        "axis_skew": np.log1p(np.abs(moments[:, 2]) / batch.sizes / std**3),
        "axis_kurtosis": np.log(0.5 + moments[:, 3] / batch.sizes / std**4),
    }


def _regularize_covariances(covariances: FloatArray, row_counts: FloatArray) -> FloatArray:
    """Add a ridge term to ``covariances`` that decreases as ``row_counts`` increases."""
    n_dims = covariances.shape[-1]
    mean_variances = np.einsum("cii->c", covariances) / n_dims
    ridge = 1e-4 + np.maximum(mean_variances, 0) * n_dims / (2 * row_counts + n_dims) / 2
    return covariances + ridge[:, None, None] * np.eye(n_dims)


def _compute_log_volumes(covariances: FloatArray, row_counts: FloatArray) -> FloatArray:
    """Compute half the log-determinant of each regularized covariance matrix."""
    return 0.5 * np.linalg.slogdet(_regularize_covariances(covariances, row_counts))[1]


def _project_std(directions: FloatArray, covariances: FloatArray) -> FloatArray:
    """Compute the standard deviation along each of ``directions``, with a floor of 0.01."""
    variances = ((covariances @ directions[:, :, None])[:, :, 0] * directions).sum(axis=1)
    return np.sqrt(np.maximum(variances, 0) + 1e-4)


@compile_kernel
def _compute_histograms(
    points: FloatArray,
    cluster_rows: tuple[IntArray, IntArray],
    directions: FloatArray,
    low: FloatArray,
    scales: FloatArray,
    partners: IntArray,
) -> FloatArray:
    """Count the rows of each cluster and its partner by bin ``(projection - low) * scales``."""
    rows, indptr = cluster_rows
    counts = np.zeros((len(directions), _BIN_COUNT))
    for cluster in range(len(directions)):
        for side in range(1 if partners[cluster] == cluster else 2):
            source = partners[cluster] if side else cluster
            for member in range(indptr[source], indptr[source + 1]):
                projection = -low[cluster]
                for axis in range(points.shape[1]):
                    projection += points[rows[member], axis] * directions[cluster, axis]
                bin_position = projection * scales[cluster]
                if 0 <= bin_position < _BIN_COUNT:
                    counts[cluster, int(bin_position)] += 1
    return counts


@compile_kernel
def _compute_moments(
    points: FloatArray, rows: IntArray, indptr: IntArray, means: FloatArray, directions: FloatArray
) -> FloatArray:
    """Compute min(r²), sum(r⁴), sum(t³) and sum(t⁴) for each cluster.

    ``r`` is a row's distance from the cluster mean, and ``t`` its offset along ``directions``.
    """
    moments = np.zeros((len(directions), 4))
    for cluster in range(len(directions)):
        moments[cluster, 0] = np.inf
        for member in range(indptr[cluster], indptr[cluster + 1]):
            squared_radius = projection = 0.0
            for axis in range(points.shape[1]):
                offset = points[rows[member], axis] - means[cluster, axis]
                squared_radius += offset * offset
                projection += offset * directions[cluster, axis]
            moments[cluster, 0] = min(moments[cluster, 0], squared_radius)
            moments[cluster, 1] += squared_radius * squared_radius
            moments[cluster, 2] += projection * projection * projection
            moments[cluster, 3] += projection * projection * projection * projection
    return moments
