"""Comparison of strategies by the ARI of the partition that each selects without the labels."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from covey.errors import InputError
from covey.evaluation.comparisons.cross_validation import CrossValidation, select_components
from covey.evaluation.comparisons.fold_knowledge import FoldKnowledge
from covey.evaluation.comparisons.inference import create_scores
from covey.evaluation.comparisons.result import BASELINE_NAME, Chart, ComparisonResult
from covey.evaluation.comparisons.statistics import summarize_metrics
from covey.geometry import Partition
from covey.geometry.agreement import compute_ari_with_true_labels
from covey.orchestrator.offline.jobs import JobInput
from covey.plugins import Bundle, Request
from covey.plugins.boundary import compute_index, run_algorithm, run_strategy

_METRICS = ("ari", "right_k", "seconds")
_FAILED_RESULT = Bundle({"ari": 0.0, "right_k": 0.0, "seconds": math.nan, "failed": True})
_NOTES = (
    "ari: of the strategy's first answer, with a 95% interval; a failure counts as 0. right_k: how "
    "often it has as many clusters as there are classes. seconds: CPU time a table.",
    "gain and p: ari less that of the constant choice, which is always k-means with k from 2 to 10 "
    "by silhouette, and a paired test.",
)


def compare_strategies(
    cv: CrossValidation, only: Sequence[str] = (), generated: int = 0
) -> ComparisonResult:
    """Compare the strategies, or those in ``only``, training what they read in each fold.

    ``generated`` generated tables are added to the training set of each fold's ranker.
    """
    results = cv.require_corpus("strategies")
    names = select_components(cv.context.components.strategies, only)
    rows, notes, requested = [], list(_NOTES), set[str]()
    for fold in cv.folds:
        jobs = {BASELINE_NAME: partial(_evaluate_baseline, fold.seed)}
        jobs |= {name: partial(_evaluate_strategy, name, fold.seed) for name in names}
        knowledge = FoldKnowledge(results, fold, generated, requested)
        outputs = knowledge.run_jobs(f"Clustering fold {fold.number}", jobs)
        notes += [note for note in knowledge.builder.format_notes() if note not in notes]
        identity = {"seed": fold.seed, "fold": fold.number}
        rows += [
            {"table": table, "strategy": name} | identity | dict(row.get(name, _FAILED_RESULT).meta)
            for table, row in outputs.items()
            for name in jobs
            if row  # No job completes on an unreadable table.
        ]
    if not rows:
        raise InputError(f"No table could be clustered ({results.executor.failures[-1].message})")

    frames = {
        name: frame
        for name, frame in pd.DataFrame(rows).set_index("table").groupby("strategy", sort=False)
        if name == BASELINE_NAME or not frame["failed"].all()
    }
    if failed_names := [name for name in names if name not in frames]:
        notes.append(f"Left out {', '.join(failed_names)}, which answered for no table.")
    table = pd.DataFrame(
        {"strategy": name}
        | summarize_metrics(frame, frames[BASELINE_NAME], _METRICS, cv.groups)
        | _compute_ari_by_kind(cv, frame["ari"])
        | {"failures": frame["failed"].sum()}
        for name, frame in frames.items()
    ).sort_values("ari", ascending=False, ignore_index=True)
    per_table = pd.concat(frames.values())
    charts = [
        Chart("bars", "Mean ARI", table, "strategy", "ari"),
        Chart("boxes", "ARI of each table", per_table, "strategy", "ari"),
        Chart("bars", "CPU seconds a table", table, "strategy", "seconds"),
    ]
    summary = table.drop(columns=["gain_low", "gain_high", "ari_sd_seeds"]).set_axis(
        table["strategy"]
    )
    scores = create_scores(per_table, "strategy", "ari", BASELINE_NAME)
    return ComparisonResult("strategies", table, summary, per_table, scores, notes, charts)


def _compute_ari_by_kind(cv: CrossValidation, ari: pd.Series) -> dict[str, float]:
    """Return the mean ARI of each kind of table, if there is more than one kind."""
    ari = ari.groupby(level=0).mean()
    means = ari.groupby([cv.table_metadata["kind"], cv.groups]).mean().groupby(level=0).mean()
    return means.add_prefix("ari_").to_dict() if len(means) > 1 else {}


def _evaluate_strategy(name: str, seed: int, job_input: JobInput) -> Bundle:
    context = replace(job_input.context, seed=seed)
    strategy = context.components.strategies[name]
    outcome = run_strategy(strategy, job_input.table.features, Request(), context)
    return _evaluate_partition(outcome.candidates[0].partition, job_input)


def _evaluate_baseline(seed: int, job_input: JobInput) -> Bundle:
    """Evaluate k-means with the k from 2 to 10 that maximizes the silhouette."""
    components, workspace = job_input.context.components, job_input.workspace
    grid = [{"n_clusters": k} for k in range(2, 11)]
    runs = run_algorithm(components.algorithms["kmeans"], workspace, grid, seed)
    partitions = [Partition(workspace, labels) for _, labels in runs]
    best_partition = max(partitions, key=partial(compute_index, components.cvis["silhouette"]))
    return _evaluate_partition(best_partition, job_input)


def _evaluate_partition(partition: Partition, job_input: JobInput) -> Bundle:
    true_labels = job_input.table.true_labels
    ari = float(compute_ari_with_true_labels([partition.labels], true_labels)[0])
    class_count = len(set(true_labels[true_labels >= 0].tolist()))
    return Bundle({"ari": ari, "right_k": float(partition.k == class_count), "failed": False})
