"""Comparison of optimizers, with and without warm starts, at maximizing the predicted ARI."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from covey.errors import InputError, MissingExtraError
from covey.evaluation.comparisons import regressors, statistics
from covey.evaluation.comparisons.cross_validation import (
    CrossValidation,
    TableSplit,
    select_components,
    select_variants,
)
from covey.evaluation.comparisons.inference import create_scores
from covey.evaluation.comparisons.result import Chart, ComparisonResult
from covey.geometry.agreement import compute_ari_with_true_labels
from covey.orchestrator.offline import artifacts
from covey.orchestrator.offline.jobs import Artifacts, Job, JobInput
from covey.orchestrator.offline.regressor import train_regressors
from covey.orchestrator.offline.results import CorpusResults
from covey.orchestrator.online.recommendation import DEFAULT_EXTRACTOR, recommend_algorithms
from covey.orchestrator.online.tuning import make_objective, tune_algorithms
from covey.orchestrator.online.tuning.warm_starts import select_warm_starts
from covey.plugins import Bundle

BUDGETS = (10, 15, 20, 30, 40, 50)

_SHORT_BUDGET, _FULL_BUDGET = 15, BUDGETS[-1]
_BASELINE_OPTIMIZER = "random"
# The grid depends on the budget. For other optimizers, a short run is a prefix of a longer one.
_BUDGET_DEPENDENT_OPTIMIZER = "grid"
_METRICS = ("mae", "regret", "min_steps")
_RECOMMENDED_PREFIX = "recommended_"
_SUMMARY_KEYS = ["optimizer", "warm", "budget", "gain", "p", *_METRICS, "recommended_mae"]
_NOTES = (
    "Each test table's best algorithm is tuned for the ARI that the fold's regressor predicts. The "
    "columns 'recommended' tune the algorithm that the three nearest training tables recommend.",
    "mae: the mean over steps of the gap between a step's true ARI and the exhaustive best. "
    "regret: that gap for the step that the search chose. min_steps: when it reached that step.",
    "gain: how much lower the mae is than that of a cold random search of the same budget. "
    f"Pairs are tested at {_FULL_BUDGET} steps.",
)


def compare_optimizers(
    cv: CrossValidation, only: Sequence[str] = (), extractor: str | None = None
) -> ComparisonResult:
    """Tune the best and the recommended algorithm of each test table with each optimizer.

    ``only`` restricts the optimizers. ``extractor``, as "NAME" or "NAME:VARIANT", finds the nearest
    training tables, which give the recommendation and the warm starts.
    """
    results, components = cv.require_corpus("optimizers"), cv.context.components
    names = select_components(components.optimizers, only)
    select_variants(components.meta_extractors, [extractor or DEFAULT_EXTRACTOR], False)
    records: list[dict[str, Any]] = []
    error_rows: list[dict[str, Any]] = []
    for fold in cv.folds:
        search_results = results.get_search_results(fold.train, with_indices=True)
        extractor, knowledge = _fit_recommender(results, fold, extractor)
        knowledge |= artifacts.build_warm_start_artifacts(search_results, cv.context)
        knowledge |= train_regressors(search_results, cv.context, fold.seed)
        error_rows += regressors.compute_regressor_errors(results, fold, knowledge)
        records += _tune_tables(results, fold, names, extractor, knowledge)
    if not records:
        raise InputError(f"No table could be tuned ({results.executor.failures[-1].message})")
    runs = pd.DataFrame(records).set_index("table")
    optimizer_counts = runs.groupby(["table", "seed"])["optimizer"].transform("nunique")
    runs = runs[optimizer_counts == runs["optimizer"].nunique()]
    if runs.empty:
        raise InputError("No table was tuned by every optimizer; compare fewer with --only.")

    table = _summarize_runs(runs, cv.groups)
    errors = regressors.summarize_regressor_errors(error_rows, cv.groups)
    error_text = ", ".join(
        f"{row.algorithm} {row.mae:.3f} ({row.constant_mae:.3f})" for row in errors.itertuples()
    )
    notes = [
        *_NOTES,
        f"Warm starts are configurations that did well on the nearest tables by {extractor}.",
        f"The regressors' test MAE (and that of always predicting the median): {error_text}.",
    ]
    charts = [
        Chart("lines", f"{title} by budget{suffix}", table, "budget", prefix + metric, "name")
        for prefix, suffix in (("", ""), (_RECOMMENDED_PREFIX, ", recommended algorithm"))
        for title, metric in zip(("MAE", "Regret", "Steps"), _METRICS, strict=True)
    ]
    charts += [
        *_create_paired_charts(runs),
        *regressors.create_ari_density_charts(results, cv.folds[0]),
    ]
    baseline = _BASELINE_OPTIMIZER if "p" in table else None
    scores = create_scores(runs[runs["budget"] == _FULL_BUDGET], "name", "mae", baseline, sign=-1)
    summary = table.set_index(table["name"].where(table["budget"] == _FULL_BUDGET))
    is_listed = summary["budget"].isin([_SHORT_BUDGET, _FULL_BUDGET]).to_numpy()
    summary = summary.loc[is_listed, table.columns.intersection(_SUMMARY_KEYS)]
    table, details = table.drop(columns="name"), {"regressors": errors}
    return ComparisonResult("optimizers", table, summary, runs, scores, notes, charts, details)


def _fit_recommender(
    results: CorpusResults, fold: TableSplit, extractor: str | None
) -> tuple[str, Artifacts]:
    """Return the name and the artifacts of ``extractor``. Without torch, None means "distance"."""
    build = partial(artifacts.build_recommendation_artifacts, results, fold.train, seed=fold.seed)
    try:
        return extractor or DEFAULT_EXTRACTOR, build([extractor or DEFAULT_EXTRACTOR])
    except MissingExtraError:
        if extractor is not None:
            raise
        return "distance", build(["distance"])


def _tune_tables(
    results: CorpusResults,
    fold: TableSplit,
    optimizers: Sequence[str],
    extractor: str,
    knowledge: Artifacts,
) -> Iterator[dict[str, Any]]:
    """Yield the runs of ``_tune_table`` for each test table and each of ``optimizers``."""
    jobs = {}
    for table, ari in results.best_ari.loc[fold.test].iterrows():
        tune = partial(_tune_table, ari.idxmax(), float(ari.max()), extractor, fold.seed)
        jobs[table] = [Job(f"optimizer {name}", partial(tune, name), None) for name in optimizers]
    job_results = results.executor.run_jobs(
        "Tuning", results.get_entries(fold.test), lambda entry: jobs[entry.name], knowledge
    )
    for table, bundles in job_results.items():
        identity = {"table": table, "seed": fold.seed, "fold": fold.number}
        yield from (identity | run for bundle in bundles.values() for run in bundle.meta["runs"])


def _tune_table(
    best: str, best_ari: float, extractor: str, seed: int, optimizer: str, job_input: JobInput
) -> Bundle:
    """Tune the ``best`` and the recommended algorithm at each budget, cold and warm-started."""
    context, table = replace(job_input.context, seed=seed), job_input.table
    recommendation = recommend_algorithms(
        table.features, context, extractor=extractor, total_rows=table.total_rows
    )
    objective = make_objective("regressor", job_input.workspace, context)

    def measure_search(algorithm: str, is_warm: bool) -> dict[int, dict[str, float]]:
        starts = select_warm_starts(algorithm, recommendation, context) if is_warm else []
        spaces = {algorithm: context.components.algorithms[algorithm].space}
        tune = partial(tune_algorithms, job_input.workspace, spaces, objective, context)
        metrics = {}
        for budget in reversed(BUDGETS):
            if budget == _FULL_BUDGET or optimizer == _BUDGET_DEPENDENT_OPTIMIZER:
                steps = tune(optimizer=optimizer, budget=budget, warm_starts=starts)
                labels = [step.partition.labels for step in steps]
                errors = np.abs(best_ari - compute_ari_with_true_labels(labels, table.true_labels))
            selected = int(np.argmax([step.score for step in steps[:budget]]))
            values = errors[:budget].mean(), errors[selected], selected + 1
            metrics[budget] = dict(zip(_METRICS, values, strict=True))
        return metrics

    runs, recommended = [], recommendation.algorithm
    for is_warm in (False, True):
        metrics = {
            name: measure_search(name, is_warm) for name in dict.fromkeys([best, recommended])
        }
        name = f"{optimizer}, warm" if is_warm else optimizer
        runs += [
            {"name": name, "optimizer": optimizer, "warm": is_warm, "budget": budget}
            | {"best": best, **metrics[best][budget], "recommended": recommended}
            | {_RECOMMENDED_PREFIX + key: x for key, x in metrics[recommended][budget].items()}
            for budget in BUDGETS
        ]
    return Bundle({"runs": runs})


def _summarize_runs(runs: pd.DataFrame, groups: pd.Series) -> pd.DataFrame:
    """Average ``runs`` by optimizer, warm start and budget, and test them against the baseline."""
    baseline = runs[(runs["optimizer"] == _BASELINE_OPTIMIZER) & ~runs["warm"]]
    keys, records = ["optimizer", "warm", "budget", "name"], []
    for identity, frame in runs.groupby(keys):
        record = dict(zip(keys, identity, strict=True))
        for metric in (*_METRICS, *(_RECOMMENDED_PREFIX + name for name in _METRICS)):
            record |= statistics.estimate_mean(metric, frame[metric], groups)
        if len(baseline):
            baseline_mae = baseline.loc[baseline["budget"] == record["budget"], "mae"]
            record |= statistics.estimate_gain(-frame["mae"], -baseline_mae, groups)
        records.append(record | statistics.estimate_seed_deviation(frame, "mae", groups))
    return pd.DataFrame(records)


def _create_paired_charts(runs: pd.DataFrame) -> Iterator[Chart]:
    """Plot each table's cold search of the recommended algorithm against that of the best one."""
    means = runs[~runs["warm"]].groupby(["budget", "optimizer", "table"]).mean(numeric_only=True)
    for title, metric, budget in (
        ("MAE", "mae", _SHORT_BUDGET),
        ("MAE", "mae", _FULL_BUDGET),
        ("Steps", "min_steps", _FULL_BUDGET),
    ):
        x, y = f"best algorithm, {_FULL_BUDGET} steps", f"recommended algorithm, {budget} steps"
        data = pd.DataFrame(
            {x: means.loc[_FULL_BUDGET, metric], y: means.loc[budget, _RECOMMENDED_PREFIX + metric]}
        )
        labels = {
            optimizer: f"{optimizer}, Pearson's r = {frame.corr().iloc[0, 1]:.2f}"
            for optimizer, frame in data.groupby("optimizer")
        }
        data = data.rename(index=labels, level="optimizer").reset_index()
        yield Chart("paired", f"{title} of each table", data, x, y, "optimizer")
