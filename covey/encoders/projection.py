"""Latent semantic analysis: projection of a sparse matrix onto its leading singular vectors."""

import numpy as np
from scipy import sparse

from covey._utils.disclosure import MIN_GROUP_SIZE
from covey.geometry.arrays import FloatArray
from covey.plugins import Arrays

MAX_COLUMNS = 20_000
_MAX_DIMENSIONS, _OVERSAMPLING, _ITERATIONS = 64, 16, 4


def fit_projection(matrix: sparse.csr_array, use_idf: bool) -> dict[str, np.ndarray] | None:
    """Fit on the most frequent columns that 5 or more rows have; return None if there are none."""
    row_count, frequencies = matrix.shape[0], np.bincount(matrix.indices, minlength=matrix.shape[1])
    columns = np.sort(np.argsort(-frequencies, kind="stable")[:MAX_COLUMNS])
    if not len(columns := columns[frequencies[columns] >= MIN_GROUP_SIZE]):
        return None
    weights = 1 + use_idf * np.log(row_count / frequencies[columns])
    state = {"columns": columns, "weights": weights}
    rows = _weight_rows(state, matrix)
    # With more dimensions, the basis could span individual rows.
    count = min(_MAX_DIMENSIONS, len(columns), max(1, row_count // MIN_GROUP_SIZE))
    basis = np.random.default_rng(0).normal(size=(len(columns), count + _OVERSAMPLING))
    for _ in range(_ITERATIONS):
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    projected = rows @ basis
    basis = basis @ np.linalg.eigh(projected.T @ projected)[1][:, ::-1][:, :count]
    # Rounding removes the influence of the order of the rows on the sums.
    return state | {"basis": basis.astype(np.float16)}


def project_rows(state: Arrays, matrix: sparse.csr_array) -> FloatArray:
    """Return unit-length coordinates. A row without any fitted column is missing."""
    points = _weight_rows(state, matrix) @ state["basis"].astype(np.float64)
    norms = np.linalg.norm(points, axis=1, keepdims=True)
    return points / np.where(norms > 0, norms, np.nan)


def _weight_rows(state: Arrays, matrix: sparse.csr_array) -> sparse.csr_array:
    """Damp large values logarithmically, weight the columns, and scale each row to unit length."""
    rows = matrix[:, state["columns"]].astype(np.float64)
    rows.data = np.arcsinh(rows.data) * state["weights"][rows.indices]
    norms = np.sqrt(rows.multiply(rows).sum(axis=1))
    rows.data /= np.repeat(np.where(norms > 0, norms, 1), np.diff(rows.indptr))
    return rows
