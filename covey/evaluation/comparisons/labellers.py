"""Comparison of column labellers on a corpus of tables with labelled columns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from covey._utils.validation import StrPath
from covey.errors import InputError
from covey.evaluation.comparisons.inference import add_significance_tests, create_scores
from covey.evaluation.comparisons.result import Chart, ComparisonResult
from covey.evaluation.labellers import compare_labellers
from covey.orchestrator.offline.executor import JobExecutor

_IDENTITY_KEYS = ["experiment", "labeller", "variant"]
_SUMMARY_KEYS = [*_IDENTITY_KEYS, "macro_f1", "f1_sd", "first_target"]
_TEST_NOTE = "Pairs are tested on accuracy: the fraction of an E5 table's columns that are right."


def run_labeller_comparison(
    corpus: StrPath | None,
    executor: JobExecutor,
    only: Sequence[str],
    split: str,
    thorough: bool,
    seeds: Sequence[int],
) -> ComparisonResult:
    """Validate the options, and average ``compare_labellers`` over ``seeds``.

    ``executor`` provides only the progress callback.
    """
    if corpus is None:
        raise InputError(
            "Comparing labellers needs labelled columns; give a corpus that has labels.jsonl."
        )
    if split != "family" or executor.ray_address is not None:
        raise InputError(
            f"Labellers are compared by family on one machine, not with split={split!r} and "
            f"ray={executor.ray_address!r}; drop --split and --ray."
        )
    repetitions, records, report = [], [], executor.report_progress
    for seed in seeds:
        rows = compare_labellers(
            corpus, labellers=only, thorough=thorough, seed=seed, progress=report
        )
        records += [{"seed": seed, **record} for record in rows.attrs.pop("per_table")]
        repetitions.append(rows)
    if not records:
        raise InputError("No labeller could be compared; see the warnings for each one's cause.")
    table, per_table = _average_repetitions(repetitions), pd.DataFrame(records).set_index("table")
    charts = [
        Chart("bars", f"{experiment}, {labeller}", rows, "variant", "macro_f1")
        for (experiment, labeller), rows in table.groupby(["experiment", "labeller"])
    ]
    scores = create_scores(per_table, "labeller", "accuracy", baseline=None)
    notes, summary = [*repetitions[0].attrs["notes"], _TEST_NOTE], table[_SUMMARY_KEYS]
    comparison = ComparisonResult("labellers", table, summary, per_table, scores, notes, charts)
    return add_significance_tests(comparison, per_table.groupby("table")["family"].first())


def _average_repetitions(repetitions: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Average the scores of each variant over the seeds that ran it, and add their confusions."""
    rows = pd.concat(repetitions)
    if len(repetitions) > 1:
        rows["variant"] = rows["variant"].mask(rows["experiment"] == "E5", "the best of E4")
    groups = rows.groupby(_IDENTITY_KEYS, sort=False)
    confusion = groups["confusion"].apply(lambda matrices: np.sum([*matrices], axis=0).tolist())
    columns = {"confusion": confusion, "macro_f1_sd_seeds": groups["macro_f1"].std()}
    return groups.mean(numeric_only=True).assign(**columns).reset_index()
