"""The fast regression models of the gain check, and their feature selection."""

from typing import NamedTuple

import numpy as np

from covey.geometry.arrays import FloatArray, IntArray
from covey.nn.layers import softmax

_MAX_FOREST_ROWS = 1500
_TREE_COUNT = 12
_RIDGE_PENALTIES = np.array([0.1, 1, 10, 100, 1000, 10_000])


class Prediction(NamedTuple):
    """The predictions for the test rows, and the importance of each input column."""

    values: FloatArray
    importances: FloatArray


def score_columns(X: FloatArray, y: FloatArray) -> FloatArray:
    """Return each column's squared correlation with ``y``, divided by its null expectation."""
    centered = y - y.mean(axis=0)
    variances = np.maximum(np.einsum("ij,ij->j", X, X) / len(X) - X.mean(axis=0) ** 2, 0)
    null_scores = (variances + 1e-9) * (centered**2).sum() + 1e-300
    return ((X.T @ centered) ** 2).sum(axis=1) / null_scores


def select_columns(X: FloatArray, y: FloatArray, max_count: int) -> IntArray:
    """Return the indices of the ``max_count`` columns of ``X`` most correlated with ``y``."""
    if X.shape[1] <= max_count:
        return np.arange(X.shape[1])
    return np.argsort(-score_columns(X, y), kind="stable")[:max_count]


def predict_ridge(X: FloatArray, y: FloatArray, X_test: FloatArray) -> Prediction:
    """Fit ridge regression, with the penalty chosen by generalized cross-validation.

    The importances are Pratt's measure, which decomposes the explained variance additively.
    """
    X_mean, y_mean = X.mean(axis=0), y.mean(axis=0)
    X, y = X - X_mean, y - y_mean
    eigenvalues, eigenvectors = np.linalg.eigh(X.T @ X)
    covariances = X.T @ y
    projections = eigenvectors.T @ covariances
    penalized = eigenvalues + _RIDGE_PENALTIES[:, None]
    explained = ((2 * penalized - eigenvalues) / penalized**2) @ (projections**2).sum(axis=1)
    residual_dof = np.maximum(len(X) - 1 - 1.4 * (eigenvalues / penalized).sum(axis=1), 1e-3)
    best = np.argmin(((y**2).sum() - explained) / residual_dof**2)
    weights = eigenvectors @ (projections / penalized[best][:, None])
    return Prediction(y_mean + (X_test - X_mean) @ weights, (weights * covariances).sum(axis=1))


def predict_screened_ridge(
    X: FloatArray, y: FloatArray, X_test: FloatArray, comparison_count: int
) -> Prediction:
    """Fit ridge regression on significant columns only, so that noise cannot mask a weak signal.

    ``comparison_count`` is the number of columns from which those of ``X`` were preselected.
    """
    is_selected = score_columns(X, y) > 2 * np.log(2 + comparison_count)
    importances = np.zeros(X.shape[1])
    values, importances[is_selected] = predict_ridge(X[:, is_selected], y, X_test[:, is_selected])
    return Prediction(values, importances)


def predict_discriminant(X: FloatArray, y: FloatArray, X_test: FloatArray) -> Prediction:
    """Predict the probabilities of the one-hot ``y`` by discriminant analysis of ridge scores.

    Unlike ridge regression alone, this reaches probabilities of 0 and 1 on separated classes.
    """
    scores, importances = predict_ridge(X, y, np.vstack([X, X_test]))
    train_scores, test_scores = scores[: len(X)], scores[len(X) :]
    class_sizes = y.sum(axis=0) + 1e-9
    means = y.T @ train_scores / class_sizes[:, None]
    residuals = train_scores - y @ means
    covariance = residuals.T @ residuals / len(X) + 1e-6 * np.eye(y.shape[1])
    weights = np.linalg.solve(covariance, means.T)
    logits = test_scores @ weights - (means.T * weights).sum(axis=0) / 2 + np.log(class_sizes)
    return Prediction(softmax(np, logits), importances)


def predict_forest(X: FloatArray, y: FloatArray, X_test: FloatArray, seed: int) -> Prediction:
    """Fit extremely randomized trees on a subsample, and average their predictions."""
    from sklearn.tree import ExtraTreeRegressor

    stride = 1 + len(X) // _MAX_FOREST_ROWS
    X, y = X[::stride], np.ascontiguousarray(y[::stride])
    total, importances = np.zeros((len(X_test), y.shape[1])), np.zeros(X.shape[1])
    X, X_test = (np.asarray(rows, dtype=np.float32, order="C") for rows in (X, X_test))
    random_state = np.random.RandomState(seed)
    tree = ExtraTreeRegressor(min_samples_leaf=max(3, len(X) // 100), random_state=random_state)
    for _ in range(_TREE_COUNT):
        tree.fit(X, y, check_input=False)
        total += tree.tree_.predict(X_test).reshape(total.shape)
        importances += tree.tree_.compute_feature_importances(normalize=False)
    return Prediction(total / _TREE_COUNT, importances)
