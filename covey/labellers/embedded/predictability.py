"""How well the other columns of a table predict each column: a closed form of the gain check."""

import numpy as np

from covey.geometry.arrays import FloatArray
from covey.labellers.statistics import FactorizedColumn

_STATISTIC_COUNT = 4
_MAX_LEVELS, _MAX_BASIS_SIZE = 12, 600
_MIN_ROWS = 8
_RIDGE_PENALTY = 2.0
_MIN_GAIN = 0.04


def compute_predictability(columns: list[FactorizedColumn]) -> FloatArray:
    """Compute four statistics of each of ``columns``.

    They are the leave-one-out gain of ridge regression on the other columns, whether it exceeds
    `_MIN_GAIN`, its excess over the gain of the best single column, and how much more the column
    explains of the others than they explain of it. One matrix inverse serves all columns.
    """
    row_count = len(columns[0].is_observed)
    statistics = np.zeros((len(columns), _STATISTIC_COUNT))
    if len(columns) < 2 or row_count < _MIN_ROWS:
        return statistics
    max_levels = min(_MAX_LEVELS, max(_MAX_BASIS_SIZE // len(columns), 1))
    bases = [_expand_column(column, max_levels) for column in columns]
    X, bounds = np.hstack(bases), np.cumsum([0, *(basis.shape[1] for basis in bases)])
    gram = X.T @ X
    inverse = np.linalg.inv(gram + _RIDGE_PENALTY * np.eye(len(gram)))
    projected = X @ inverse
    leverages = (projected * X).sum(axis=1) + 1 / row_count
    # The responses of a column are all its indicators, or only its ranks.
    is_response = np.ones(len(gram), dtype=bool)
    is_response[bounds[1:][[not column.is_text for column in columns]] - 1] = False
    variances = np.add.reduceat(np.diag(gram) * is_response, bounds[:-1])
    explained = gram**2 / (np.diag(gram) + 1e-9) * is_response[:, None]
    explained = np.add.reduceat(np.add.reduceat(explained, bounds[:-1]), bounds[:-1], axis=1)
    explained *= (1 - np.eye(len(columns))) / (variances[:, None] + 1e-9)
    asymmetries = explained.mean(axis=0) - explained.mean(axis=1)
    for index in np.flatnonzero(variances > 1e-9):
        own = slice(bounds[index], bounds[index + 1])
        residuals = np.linalg.solve(inverse[own, own], projected[:, own].T).T
        other_leverages = leverages - (residuals * projected[:, own]).sum(axis=1)
        errors = residuals[:, is_response[own]] / (1 - other_leverages).clip(0.02)[:, None]
        gain = 1 - (errors**2).sum() / variances[index]
        excess = max(gain, 0) - min(explained[index].max(), 1)
        statistics[index] = max(gain, -0.2), gain > _MIN_GAIN, excess, asymmetries[index]
    return statistics


def _expand_column(column: FactorizedColumn, max_levels: int) -> FloatArray:
    """Return centred indicators of the frequent levels of text, or else ranks and their modulus."""
    if column.is_text:
        level_count = min(max_levels, np.count_nonzero(column.counts > 1))
        levels = np.argsort(-column.counts, kind="stable")[:level_count]
        basis = np.equal.outer(column.compute_row_codes(), levels if level_count else [-1])
    else:
        ranks = column.compute_rank_scores() * np.sqrt(len(column.is_observed)) / 2
        basis = np.column_stack([ranks, np.abs(ranks)])
    return basis - basis.mean(axis=0)
