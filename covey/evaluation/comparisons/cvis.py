"""Comparison of validity indices by their correlation with ARI and the partition they select."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from covey.errors import InputError
from covey.evaluation.comparisons.cross_validation import CrossValidation, select_components
from covey.evaluation.comparisons.inference import create_scores
from covey.evaluation.comparisons.result import BASELINE_NAME, Chart, ComparisonResult
from covey.evaluation.comparisons.statistics import (
    estimate_gain,
    estimate_mean,
    estimate_seed_deviation,
)
from covey.orchestrator.offline.regressor import list_partition_frames, train_regressor
from covey.orchestrator.online.tuning.regressor import ARIRegressor

_REGRESSOR_NAME = "regressor"
_SUMMARY_KEYS = ["cvi", "ari", "ari_low", "ari_high", "src", "gain", "p", "undefined"]
_NOTES = (
    "A table's pool is each algorithm's best partition and a random sample of its others.",
    "ari: that of the partition that the index scores best; regret: its gap to the pool's best; "
    "src: the index's Spearman correlation with ARI; undefined: the share of the pool it skips.",
    "'constant' scores all alike, so it picks at random; gain is over it. 'regressor' is "
    "the network over nine indices, trained inside each fold on all algorithms' partitions.",
)


def compare_cvis(cv: CrossValidation, only: Sequence[str] = ()) -> ComparisonResult:
    """Compare the indices and the ARI regressor, or those in ``only``, against a random choice."""
    if not (rows := list(_evaluate_indices(cv, only))):
        raise InputError("No algorithm split any test table; give other tables or algorithms.")
    per_table = pd.DataFrame(rows).set_index("table")
    baseline, records = per_table.loc[per_table["cvi"] == BASELINE_NAME, "ari"], []
    for name, frame in per_table.groupby("cvi"):
        record = {"cvi": name, "undefined": frame["undefined"].mean()}
        for metric in ("ari", "regret", "src"):
            record |= estimate_mean(metric, frame[metric], cv.groups)
        record |= estimate_gain(frame["ari"], baseline, cv.groups)
        records.append(record | estimate_seed_deviation(frame, "ari", cv.groups))
    table = pd.DataFrame(records).sort_values("ari", ascending=False, ignore_index=True)
    charts = [
        Chart("bars", "ARI of the partition that each index picks", table, "cvi", "ari"),
        Chart("boxes", "Correlation with ARI, by table", per_table.reset_index(), "cvi", "src"),
    ]
    summary = table[_SUMMARY_KEYS].set_index("cvi", drop=False)
    scores = create_scores(per_table, "cvi", "ari", BASELINE_NAME)
    return ComparisonResult("cvis", table, summary, per_table, scores, _NOTES, charts)


def _evaluate_indices(cv: CrossValidation, only: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Yield the metrics of each index on each test table of each fold."""
    results, cvis = cv.require_corpus("indices"), cv.context.components.cvis
    names = select_components([*cvis, _REGRESSOR_NAME], only)
    signs = {name: 1 if cvis[name].greater_is_better else -1 for name in names if name in cvis}
    for fold in cv.folds:
        frames = list_partition_frames(results.get_search_results(fold.train, with_indices=True))
        bundle = train_regressor(frames, fold.seed) if _REGRESSOR_NAME in names else None
        regressor = None if bundle is None else ARIRegressor(bundle)
        for table, row in results.get_search_results(fold.test, with_indices=True).items():
            pool = pd.concat(list_partition_frames({table: row}), ignore_index=True)
            pool = pool[pool["n_clusters"] > 1]
            if pool.empty:
                continue
            values = pool.reindex(columns=list(cvis))
            named_scores: list[tuple[str, np.ndarray]] = [(BASELINE_NAME, np.zeros(len(pool)))]
            named_scores += [(name, values[name].to_numpy() * signs[name]) for name in signs]
            if regressor is not None:
                predicted_ari = regressor.predict(values[regressor.index_names].to_numpy())
                named_scores.append((_REGRESSOR_NAME, predicted_ari))
            for name, scores in named_scores:
                identity = {"table": table, "cvi": name, "seed": fold.seed, "fold": fold.number}
                yield identity | _evaluate_scores(scores, pool["ari"])


def _evaluate_scores(scores: np.ndarray, ari: pd.Series) -> dict[str, float]:
    """Evaluate ``scores`` of one pool. NaN ranks last, and ties for the best score are averaged."""
    is_undefined = np.isnan(scores)
    ranks = pd.Series(np.where(is_undefined, -np.inf, scores), ari.index).rank()
    selected_ari = ari[ranks == ranks.max()].mean()
    return {
        "ari": selected_ari,
        "regret": ari.max() - selected_ari,
        "src": ranks.corr(ari.rank()) if ranks.nunique() > 1 and ari.nunique() > 1 else 0.0,
        "undefined": is_undefined.mean(),
    }
