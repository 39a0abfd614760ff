"""Statistics of the values of a column, and of its dependence on the other columns."""

import numpy as np

from covey.geometry.arrays import FloatArray, IntArray

COLUMN_KINDS = ("decimal", "whole", "category", "binary", "date", "year", "unique", "name", "text")
_VALUE_STATISTIC_COUNT, _DEPENDENCE_STATISTIC_COUNT = 31, 12


class FactorizedColumn:
    """The observed values of one column of a `TableSample`, as codes into sorted distinct levels.

    Attributes
    ----------
    is_observed : ndarray of bool
        Whether each row has a value.
    values, codes : ndarray
        The observed values, and the index of each in ``levels``.
    levels, counts : ndarray
        The sorted distinct values, and the frequency of each.
    kind : str
        One of `COLUMN_KINDS`.
    """

    def __init__(self, column: np.ndarray) -> None:
        self.is_text, self.is_date = column.dtype == object, column.dtype.kind == "M"
        self.is_observed = column != "" if self.is_text else np.isfinite(column)
        self.values = column[self.is_observed]
        self.levels, self.codes, self.counts = np.unique(
            self.values, return_inverse=True, return_counts=True
        )
        self.is_numeric = not (self.is_text or self.is_date) and len(self.values) > 0
        self.distinct_fraction = len(self.levels) / max(len(self.values), 1)
        self.kind = self._infer_kind()

    def _infer_kind(self) -> str:
        if self.is_date:
            return "date"
        if self.is_numeric and 1700 <= self.levels[0] <= self.levels[-1] <= 2100:
            return "year"
        if len(self.levels) <= 2:
            return "binary" if len(self.levels) == 2 else "category"
        if self.is_numeric:
            if (self.levels % 1).any():
                return "decimal"
            is_counter = self.distinct_fraction == 1 and (np.diff(self.values) > 0).all()
            return "unique" if is_counter else "whole"
        if np.mean([level.count(" ") for level in self.levels]) > 4:
            return "text"
        if self.distinct_fraction < 0.4:
            return "category"
        ends_with_digit = np.mean([level[-1].isdigit() for level in self.levels]) > 0.5
        return "unique" if ends_with_digit and self.distinct_fraction > 0.95 else "name"

    def compute_row_codes(self) -> IntArray:
        """Return a code for every row. Missing values get the code ``len(levels)``."""
        codes = np.full(len(self.is_observed), len(self.levels))
        codes[self.is_observed] = self.codes
        return codes

    def compute_rank_scores(self) -> FloatArray:
        """Return centred, unit-norm ranks, 0 where missing. Dot products are rank correlations."""
        scores = np.zeros(len(self.is_observed))
        if len(self.levels) > 1:
            ranks = (np.cumsum(self.counts) - self.counts / 2)[self.codes]
            ranks -= ranks.mean()
            scores[self.is_observed] = ranks / np.linalg.norm(ranks)
        return scores


def compute_value_statistics(column: FactorizedColumn) -> FloatArray:
    """Compute 31 finite statistics of ``column``, each scaled to about unit magnitude."""
    if not len(column.values):
        return np.zeros(_VALUE_STATISTIC_COUNT)
    frequencies = column.counts / len(column.values)
    code_differences = np.diff(column.codes) if len(column.codes) > 1 else np.zeros(1)
    rank_scores = column.compute_rank_scores()
    statistics = [
        # The frequency distribution.
        1 - column.is_observed.mean(),
        np.log(len(frequencies)) / 3,
        column.distinct_fraction,
        column.distinct_fraction == 1,
        frequencies.max(),
        frequencies.min() / frequencies.max(),
        -(frequencies * np.log(frequencies)).sum() / np.log(max(len(frequencies), 2)),
        # The order of the rows.
        (code_differences > 0).mean(),
        (code_differences < 0).mean(),
        (code_differences == 0).mean() - (frequencies**2).sum(),
        (code_differences == 1).mean(),
        rank_scores[1:] @ rank_scores[:-1],
        # Type-specific statistics, which are zero for other types.
        column.is_text,
        *(_compute_numeric_statistics(column.values) if column.is_numeric else [0] * 13),
        *(_compute_text_statistics(column.levels[:50]) if column.is_text else [0] * 5),
    ]
    return np.array(statistics, dtype=np.float64)


def _compute_numeric_statistics(values: FloatArray) -> list[float]:
    values = np.clip(values, -1e30, 1e30)
    std = values.std()
    z_scores = (values - values.mean()) / (std or 1)
    tolerance = 1e-9 * np.maximum(np.abs(values), 1)
    decimals = sum((np.abs(values.round(d) - values) > tolerance).mean() > 0.1 for d in range(5))
    return [
        *np.arcsinh([values.min(), np.median(values), values.max()]).clip(-25, 25) / 6,
        np.arcsinh((z_scores**3).mean()) / 2,
        np.log1p((z_scores**4).mean()) / 2,
        min(np.log1p(std / (abs(values.mean()) + 1e-9)), 3),
        decimals / 3,
        (values == 0).mean(),
        (values < 0).mean(),
        (values % 5 == 0).mean(),
        0 <= values.min() <= values.max() <= 1,
        values.min() == 1,
        values.max() in (4, 5, 7, 10, 12, 23, 31, 100),
    ]


def _compute_text_statistics(texts: np.ndarray) -> list[float]:
    lengths, characters = np.array([len(text) for text in texts]), "".join(texts)
    return [
        np.log(lengths.mean()) / 2,
        lengths.std() / lengths.mean(),
        np.log1p(characters.count(" ") / len(texts)),
        sum(map(str.isdigit, characters)) / len(characters),
        sum(map(str.isupper, characters)) / len(characters),
    ]


def compute_dependence_statistics(columns: list[FactorizedColumn]) -> FloatArray:
    """Compute 12 statistics of each column's dependence on the other ``columns``.

    They help to detect a target, which tends to depend on columns that are mutually independent.
    """
    column_count, row_count = len(columns), len(columns[0].is_observed)
    if column_count < 2 or row_count < 3:
        return np.zeros((column_count, _DEPENDENCE_STATISTIC_COUNT))
    rank_scores = np.column_stack([column.compute_rank_scores() for column in columns])
    signed_correlation, identity = rank_scores.T @ rank_scores, np.eye(column_count)
    np.fill_diagonal(signed_correlation, 1)
    precision = np.linalg.inv(signed_correlation + (0.02 + column_count / row_count) * identity)
    scale = np.sqrt(np.diag(precision))
    partial_correlation = np.abs(precision / np.outer(scale, scale)) - identity
    correlation = np.abs(signed_correlation) - identity
    # Conditioning on a common effect increases the correlation between its causes.
    induced = np.maximum(partial_correlation - correlation, 0)
    r_squared = 1 - 1 / np.diag(precision)
    statistics = [
        correlation.max(axis=1),
        correlation.sum(axis=1) / (column_count - 1),
        (correlation > 0.95).sum(axis=1) / (column_count - 1),
        r_squared,
        r_squared - correlation.max(axis=1) ** 2,
        (partial_correlation > 2 / np.sqrt(row_count)).sum(axis=1) / (column_count - 1),
        (partial_correlation**2).sum(axis=1),
        np.sqrt(np.abs((partial_correlation @ induced) * partial_correlation).sum(axis=1)),
        *get_adjacent_values(correlation, fill_value=0),
    ]
    return np.column_stack([*statistics, *_compute_key_statistics(columns)])


def get_adjacent_values(matrix: FloatArray, fill_value: int) -> tuple[FloatArray, FloatArray]:
    """Return each column's entry in a symmetric ``matrix`` for its left and its right neighbour."""
    superdiagonal = np.diag(matrix, 1)
    return np.append(fill_value, superdiagonal), np.append(superdiagonal, fill_value)


def _compute_key_statistics(columns: list[FactorizedColumn]) -> tuple[FloatArray, FloatArray]:
    """Compare each column with those of the first six columns that have repeated values.

    Return how nearly it forms a composite key with one of them, and whether it is functionally
    dependent on one of them.
    """
    codes = np.array([column.compute_row_codes() for column in columns])
    row_count = codes.shape[1]
    level_counts = np.array([len(np.unique(column)) for column in codes])
    key_scores, is_dependent = np.zeros(len(codes)), np.zeros(len(codes))
    for index in np.flatnonzero(level_counts[:6] < 0.9 * row_count):
        pair_codes = np.sort(codes * (row_count + 1) + codes[index], axis=1)
        pair_counts = 1 + (np.diff(pair_codes, axis=1) > 0).sum(axis=1)
        gain = (pair_counts - np.maximum(level_counts, level_counts[index])) / row_count
        gain *= (pair_counts / row_count) ** 4
        key_scores = np.maximum(key_scores, gain)
        key_scores[index] = max(key_scores[index], gain.max())
        is_other_column = np.arange(len(codes)) != index
        is_dependent += (pair_counts == level_counts[index]) & (level_counts > 1) & is_other_column
    return key_scores, np.minimum(is_dependent, 1)
