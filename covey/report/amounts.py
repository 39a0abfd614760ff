"""Each cluster's share of the total of an amount column, such as revenue."""

from collections.abc import Hashable, Iterator

import numpy as np

from covey._utils.disclosure import MIN_GROUP_SIZE
from covey.geometry.arrays import FloatArray, IntArray
from covey.orchestrator.online.fit_result import FitResult
from covey.tables import Column
from covey.tables.aggregation.hints import ADDITIVE_WORDS, MONEY_WORDS, RATE_WORDS, has_any_word
from covey.tables.columns.units import is_currency

_MONEY_WORDS = MONEY_WORDS - {"value"} | {"profit", "cost", "costs", "charges", "income", "balance"}
_MONEY_WORDS |= {"spending", "monetary", "turnover", "ltv", "clv", "deposits", "payments", "umsatz"}
_COUNT_WORDS = ADDITIVE_WORDS - {"number", "num", "n"} | {"purchases", "transactions", "frequency"}
_NON_ADDITIVE_WORDS = RATE_WORDS | {"percent", "median", "min", "max", "rank", "index", "level"}
_NON_ADDITIVE_WORDS |= {"since", "date", "year", "band", "growth", "change", "rating"}


def compute_amount_shares(fit_result: FitResult) -> dict[Hashable, FloatArray]:
    """Return the shares of each amount column over all fitted rows, money first.

    A share is NaN if fewer than ``MIN_GROUP_SIZE`` rows contribute to it.
    """
    model, shares, all_rows = fit_result.model, {}, fit_result.totals
    amounts = [pair for pair in _get_number_columns(fit_result) if _is_amount(pair[0])]
    amounts.sort(key=lambda pair: (not _is_money(pair[0]), str(pair[0].name)))
    if not amounts:
        return {}
    labels = np.searchsorted(list(model.cluster_sizes), fit_result.labels)
    for column, values in amounts:
        if all_rows and all_rows.amounts:
            totals, magnitudes, counts = all_rows.amounts[column.name]
        else:
            totals, magnitudes, counts = sum_amounts(values, labels, model.n_clusters)
        # Refunds are allowed, but the total of a signed quantity has no shares.
        if totals.min() >= 0 and 0.8 * magnitudes.sum() < totals.sum() < np.inf:
            is_withheld = (counts > 0) & (counts < MIN_GROUP_SIZE)
            shares[column.name] = np.where(is_withheld, np.nan, (totals / totals.sum()).round(6))
    return shares


def list_amount_columns(fit_result: FitResult) -> list[Column]:
    """Return the clustered and the profiled columns whose values can be added up."""
    return [column for column, _ in _get_number_columns(fit_result) if _is_amount(column)]


def sum_amounts(values: FloatArray, labels: IntArray, cluster_count: int) -> FloatArray:
    """Return each cluster's sum, sum of magnitudes and count of non-zero values, as three rows."""
    values = np.nan_to_num(values)
    terms = values, np.abs(values), values != 0
    return np.array([np.bincount(labels, weights, cluster_count) for weights in terms])


def _get_number_columns(fit_result: FitResult) -> Iterator[tuple[Column, FloatArray]]:
    model = fit_result.model
    columns = model.schema.plain_columns
    for index, values in zip(model.column_order, fit_result.features.values.T, strict=True):
        if index < len(columns) and columns[index].kind == "number":
            yield columns[index], values
    for name, series in fit_result.profiled_columns.items():
        if series.dtype.kind == "f":
            yield model.schema[name], series.to_numpy()


def _is_money(column: Column) -> bool:
    return is_currency(column.unit) or has_any_word(column.name, _MONEY_WORDS)


def _is_amount(column: Column) -> bool:
    is_additive = _is_money(column) or has_any_word(column.name, _COUNT_WORDS)
    return is_additive and column.unit != "%" and not has_any_word(column.name, _NON_ADDITIVE_WORDS)
