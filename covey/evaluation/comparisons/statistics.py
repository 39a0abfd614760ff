"""Means, confidence intervals and tests in which each group of tables has equal weight.

``values`` and ``groups`` are indexed by table name. ``values`` may repeat a table, once per seed.
Repetitions are averaged before any test, because they are not independent observations.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from covey.geometry.arrays import FloatArray
from covey.plugins.extraction import compute_ranks

SIGNIFICANCE_LEVEL = 0.05

_BOOTSTRAP_COUNT, _SIGN_FLIP_COUNT = 2000, 10_000
_INTERVAL_QUANTILES = (SIGNIFICANCE_LEVEL / 2, 1 - SIGNIFICANCE_LEVEL / 2)
_TIE_TOLERANCE = 1e-9


class FriedmanResult(NamedTuple):
    """Friedman's test of several components, and Nemenyi's post-hoc threshold.

    Attributes
    ----------
    statistic, p : float
        The chi-squared statistic and its p-value; NaN for fewer than three components.
    critical_difference : float
        The difference of two mean ranks that is significant at ``SIGNIFICANCE_LEVEL``.
    mean_ranks : dict of str to float
        The mean rank of each component, best first.
    """

    statistic: float
    p: float
    critical_difference: float
    mean_ranks: dict[str, float]


def compute_group_means(values: pd.Series, groups: pd.Series) -> FloatArray:
    """Return the mean of ``values`` in each group, ignoring NaN."""
    values = values.dropna()
    return values.groupby(groups.loc[values.index].to_numpy()).mean().to_numpy(dtype=np.float64)


def estimate_mean(name: str, values: pd.Series, groups: pd.Series) -> dict[str, float]:
    """Return the mean over groups as ``name``, with its 95% percentile bootstrap interval.

    The bounds have the keys ``{name}_low`` and ``{name}_high``.
    """
    means = compute_group_means(values, groups)
    mean = float(means.mean()) if len(means) else math.nan
    low, high = np.quantile(_bootstrap_means(means), _INTERVAL_QUANTILES)
    return {name: mean, f"{name}_low": float(low), f"{name}_high": float(high)}


def estimate_gain(values: pd.Series, baseline: pd.Series, groups: pd.Series) -> dict[str, float]:
    """Return the mean ``gain`` over ``baseline``, its interval, and a sign-flip test's ``p``."""
    gains = (values.groupby(level=0).mean() - baseline.groupby(level=0).mean()).dropna()
    p_value = _compute_sign_flip_p(compute_group_means(gains, groups))
    return estimate_mean("gain", gains, groups) | {"p": p_value}


def estimate_seed_deviation(rows: pd.DataFrame, metric: str, groups: pd.Series) -> dict[str, float]:
    """Return the standard deviation of the mean ``metric`` across seeds; NaN for one seed."""
    means = [compute_group_means(frame[metric], groups).mean() for _, frame in rows.groupby("seed")]
    return {f"{metric}_sd_seeds": float(pd.Series(means, dtype=float).std())}


def summarize_metrics(
    rows: pd.DataFrame, baseline: pd.DataFrame, metrics: Sequence[str], groups: pd.Series
) -> dict[str, float]:
    """Average the columns ``metrics`` of the per-table ``rows`` over ``groups``.

    The first metric also gets an interval, a paired test against its values in ``baseline``, and
    its standard deviation across the values of the column ``seed``.
    """
    primary, *secondary = metrics
    means = rows[secondary].groupby(groups.loc[rows.index].to_numpy()).mean().mean()
    return (
        estimate_mean(primary, rows[primary], groups)
        | means.to_dict()
        | estimate_gain(rows[primary], baseline[primary], groups)
        | {"tables": rows.index.nunique()}
        | estimate_seed_deviation(rows, primary, groups)
    )


def compare_all_pairs(scores: pd.DataFrame) -> pd.DataFrame:
    """Test every pair of components, and adjust the p-values by Holm's method.

    Parameters
    ----------
    scores : DataFrame
        One row per group and one column per component. Higher is better.

    Returns
    -------
    DataFrame
        One row per pair. ``first`` has the higher mean, by ``gain``. ``wins``, ``ties`` and
        ``losses`` count the groups on which it scores higher, equal and lower.
    """
    names = scores.mean().sort_values(ascending=False, kind="stable").index
    values = scores[names].to_numpy(dtype=np.float64).T
    first, second = np.triu_indices(len(names), 1)
    # All components share the resamples, so the difference of two is that of a paired bootstrap.
    resampled, gains = _bootstrap_means(values), values[first] - values[second]
    low, high = np.quantile(resampled[first] - resampled[second], _INTERVAL_QUANTILES, axis=1)
    p_values = np.array([_compute_sign_flip_p(row) for row in gains])
    return pd.DataFrame(
        {
            "first": names[first],
            "second": names[second],
            "gain": gains.mean(axis=1),
            "gain_low": low,
            "gain_high": high,
            "p": p_values,
            "p_holm": adjust_by_holm(p_values),
            "wins": (gains > _TIE_TOLERANCE).sum(axis=1),
            "ties": (np.abs(gains) <= _TIE_TOLERANCE).sum(axis=1),
            "losses": (gains < -_TIE_TOLERANCE).sum(axis=1),
        }
    )


def adjust_by_holm(p_values: FloatArray) -> FloatArray:
    """Adjust ``p_values`` by Holm's step-down method, which bounds the family-wise error rate."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)]


def run_friedman_test(scores: pd.DataFrame) -> FriedmanResult:
    """Test whether the mean ranks of the columns of ``scores`` differ. Each row is one group."""
    from scipy import stats

    ranks = compute_ranks(scores.to_numpy(dtype=np.float64))
    group_count, component_count = ranks.shape
    statistic = p_value = math.nan
    if component_count > 2:
        # SciPy's correction for ties divides by zero if every group is one tie.
        statistic, p_value = stats.friedmanchisquare(*ranks.T) if np.ptp(ranks) else (0.0, 1.0)
    quantile = stats.studentized_range.ppf(1 - SIGNIFICANCE_LEVEL, component_count, np.inf)
    difference = quantile * math.sqrt(component_count * (component_count + 1) / (12 * group_count))
    mean_ranks = pd.Series(ranks.mean(axis=0), scores.columns).sort_values(kind="stable")
    return FriedmanResult(float(statistic), float(p_value), float(difference), mean_ranks.to_dict())


def _bootstrap_means(values: FloatArray) -> FloatArray:
    """Resample the last axis of ``values``, and replace it by the mean of each resample."""
    from scipy.stats import bootstrap

    if values.shape[-1] < 2:
        return values if values.shape[-1] else np.full((*values.shape[:-1], 1), np.nan)
    options = {"n_resamples": _BOOTSTRAP_COUNT, "random_state": np.random.default_rng(0)}
    result = bootstrap((values,), np.mean, axis=-1, batch=200, method="percentile", **options)
    return result.bootstrap_distribution


def _compute_sign_flip_p(gains: FloatArray) -> float:
    """Return the two-sided p-value of the hypothesis that ``gains`` are symmetric about zero."""
    # scipy.stats.permutation_test defines a two-sided p-value differently: it doubles one tail.
    total = abs(gains.sum())
    extreme_count = np.count_nonzero(np.abs(_draw_signs(len(gains)) @ gains) >= total - 1e-12)
    # Hoeffding's upper bound resolves p-values below 1 / _SIGN_FLIP_COUNT, without which no pair
    # among hundreds could be significant after Holm's correction.
    upper_bound = 2 * math.exp(-(total**2) / max(2 * gains @ gains, 1e-20))
    return float(min((extreme_count + 1) / (_SIGN_FLIP_COUNT + 1), upper_bound))


@lru_cache(maxsize=1)
def _draw_signs(group_count: int) -> FloatArray:
    return np.random.default_rng(0).choice([-1.0, 1.0], size=(_SIGN_FLIP_COUNT, group_count))
