"""Imputation and scaling of meta-features and index values by the quantiles of training data."""

import numpy as np

from covey.geometry.arrays import FloatArray


def transform_to_quantiles(values: FloatArray, quantiles: FloatArray) -> FloatArray:
    """Map values to their quantile in the training data, scaled to [-2, 2].

    Indices and meta-features span many orders of magnitude, so a few extreme values would dominate
    their z-scores.

    Parameters
    ----------
    values : ndarray of shape (n_rows, n_columns)
        The values. NaN is mapped to 0, the median.
    quantiles : ndarray of shape (n_quantiles, n_columns)
        Evenly spaced quantiles of each column in the training data.

    Returns
    -------
    ndarray of shape (n_rows, n_columns)
    """
    levels = np.linspace(-2, 2, len(quantiles))
    columns = [np.interp(x, knots, levels) for x, knots in zip(values.T, quantiles.T, strict=True)]
    return np.nan_to_num(np.column_stack(columns))


def preprocess_meta_features(
    known: FloatArray, queries: FloatArray, scale: bool
) -> tuple[FloatArray, FloatArray]:
    """Impute and optionally scale meta-features, with statistics of the ``known`` tables only.

    Parameters
    ----------
    known, queries : ndarray of shape (n_tables, n_meta_features)
        The meta-features of the training tables and of the query tables. A non-finite value is
        replaced by the median of its column in ``known``.
    scale : bool
        Whether to replace each value by its quantile in ``known``.

    Returns
    -------
    known, queries : ndarray
        Finite values of the same shapes.
    """
    medians = np.ma.median(np.ma.masked_invalid(known), axis=0).filled(0.0)
    known, queries = (np.where(np.isfinite(part), part, medians) for part in (known, queries))
    if not scale:
        return known, queries
    quantiles = np.sort(known, axis=0)
    return transform_to_quantiles(known, quantiles), transform_to_quantiles(queries, quantiles)
