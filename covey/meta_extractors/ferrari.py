"""The attribute-based meta-features of Ferrari and de Castro.

A column is discrete if it is categorical or has at most ten distinct values. An outlier is a value
of a continuous column that lies more than 1.5 interquartile ranges beyond a quartile.
"""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from covey.geometry.arrays import FloatArray
from covey.meta_extractors.moments import compute_skewness_and_kurtosis, compute_z_scores
from covey.plugins import Context, MetaExtractor, Sample

_MAX_DISCRETE_VALUES = 10
# Pairwise statistics cost quadratic time, so they use only the first columns. The column order
# carries no meaning.
_MAX_PAIRED_DISCRETE, _MAX_PAIRED_CONTINUOUS = 30, 200


def extract_meta_features(sample: Sample, context: Context) -> dict[str, float]:
    """Compute nine statistics of the non-constant columns of ``sample``."""
    features = sample.workspace.features
    discrete: list[FloatArray] = []
    continuous: list[FloatArray] = []
    for column, is_categorical in zip(features.values.T, features.categorical, strict=True):
        distinct_count = len(np.unique(column[~np.isnan(column)]))
        if distinct_count > 1:
            is_discrete = is_categorical or distinct_count <= _MAX_DISCRETE_VALUES
            (discrete if is_discrete else continuous).append(column)
    codes = [np.unique(column, return_inverse=True)[1] for column in discrete]
    z_scores = [_standardize_observed_values(column) for column in continuous]
    observed = [column[~np.isnan(column)] for column in z_scores]
    moments = [compute_skewness_and_kurtosis(column) for column in observed]
    column_count = max(len(discrete) + len(continuous), 1)
    return {
        "log2_rows": np.log2(sample.total_rows),
        "log2_columns": np.log2(column_count),
        "discrete_share": len(discrete) / column_count,
        "outlier_share": _compute_mean([_compute_outlier_fraction(column) for column in observed]),
        "mean_entropy": _compute_mean([_compute_entropy(column) for column in codes]),
        "mean_concentration": _compute_mean_concentration(codes[:_MAX_PAIRED_DISCRETE]),
        "mean_correlation": _compute_mean_correlation(z_scores[:_MAX_PAIRED_CONTINUOUS]),
        "mean_skewness": _compute_mean([skewness for skewness, _ in moments]),
        "mean_kurtosis": _compute_mean([kurtosis for _, kurtosis in moments]),
    }


def _standardize_observed_values(column: FloatArray) -> FloatArray:
    z_scores, is_observed = column.copy(), ~np.isnan(column)
    z_scores[is_observed] = compute_z_scores(column[is_observed])
    return z_scores


def _compute_outlier_fraction(values: FloatArray) -> float:
    lower_quartile, upper_quartile = np.quantile(values, [0.25, 0.75])
    margin = 1.5 * (upper_quartile - lower_quartile) + 1e-9
    return float(np.mean((values < lower_quartile - margin) | (values > upper_quartile + margin)))


def _compute_entropy(codes: np.ndarray) -> float:
    probabilities = np.bincount(codes) / len(codes)
    return float(-probabilities @ np.log2(probabilities))


def _compute_mean_concentration(columns: Sequence[np.ndarray]) -> float:
    """Average Goodman and Kruskal's tau over the ordered pairs of integer-coded ``columns``."""
    taus = []
    for predictor, response in permutations(columns, 2):
        shape = predictor.max() + 1, response.max() + 1
        counts = np.bincount(predictor * shape[1] + response, minlength=shape[0] * shape[1])
        joint = counts.reshape(shape) / len(predictor)
        marginal_accuracy = np.square(joint.sum(axis=0)).sum()
        conditional_accuracy = (np.square(joint).sum(axis=1) / joint.sum(axis=1)).sum()
        taus.append((conditional_accuracy - marginal_accuracy) / (1 - marginal_accuracy))
    return _compute_mean(taus)


def _compute_mean_correlation(z_scores: Sequence[FloatArray]) -> float:
    """Average the absolute correlation over pairs of columns, with missing values at the mean."""
    if len(z_scores) < 2:
        return 0.0
    imputed = np.nan_to_num(z_scores)
    imputed /= np.maximum(np.linalg.norm(imputed, axis=1, keepdims=True), 1e-12)
    return float(np.abs(imputed @ imputed.T)[np.triu_indices(len(imputed), 1)].mean())


def _compute_mean(values: Sequence[float]) -> float:
    """Return the mean of ``values``, or 0 if it is empty."""
    return float(np.mean(values)) if values else 0.0


EXTRACTOR = MetaExtractor(
    "ferrari", extract_meta_features, description="Nine statistics of the columns."
)
