"""Experiments E1 to E5 of the task-discovery thesis, for any labellers.

E1 ablates the inputs, E2 varies the rows per sample, E3 varies the samples per table, E4 tunes the
settings, and E5 scores the best settings on the test split.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from covey._utils.validation import StrPath
from covey.errors import InputError
from covey.evaluation.labellers.cross_validation import Fold, evaluate_labeller, split_by_family
from covey.labellers.runtime import resolve_settings
from covey.orchestrator.offline.labellers.corpus import read_labelled_tables
from covey.plugins.boundary import warn_skipped
from covey.plugins.labelling import LabelledTable, Settings, TaskLabeller
from covey.registry import default_registry

EXPERIMENTS = ("E1", "E2", "E3", "E4", "E5")
_INPUTS = ("cells", "names", "context")
_FOLD_COUNT = 5
_TEST_SPLIT_COUNT = 7  # One of seven splits approximates the thesis's test fraction of 15%.
_E3_ROW_COUNT = 8


class ExperimentBudget(NamedTuple):
    """The validation folds, and the variants of E2, E3 and E4, that are run."""

    fold_count: int
    row_counts: tuple[int, ...]
    resample_counts: tuple[int, ...]
    trial_count: int


_QUICK_BUDGET = ExperimentBudget(1, (1, 8, 16), (1, 2, 4), trial_count=3)
_FULL_BUDGET = ExperimentBudget(_FOLD_COUNT, (1, 2, 4, 8, 16, 32, 64), (1, 4, 16, 2**15), 100)


def compare_labellers(
    corpus: StrPath,
    *,
    labellers: Sequence[str] | None = None,
    experiments: Sequence[str] = EXPERIMENTS,
    thorough: bool = False,
    seed: int = 0,
    progress: Callable[[str, int, int], None] | None = None,
) -> pd.DataFrame:
    """Run the experiments for each labeller.

    A seventh of the tables, split by family, is held out for E5. The rest form five validation
    folds. If several labellers are compared, one that fails is skipped with a warning.

    Parameters
    ----------
    corpus : str or path-like
        A directory with ``labels.jsonl`` and ``tables/``.
    labellers : sequence of str, optional
        The names of the labellers. By default, all that are registered.
    experiments : sequence of str, default=EXPERIMENTS
        The experiments to run.
    thorough : bool, default=False
        Whether to run every fold and variant. Otherwise one fold is run, with fewer variants and
        each labeller's ``quick`` settings.
    seed : int, default=0
        Seeds the splits, the training and the settings that E4 samples.
    progress : callable, optional
        Called as ``progress(description, completed_count, 0)`` after each variant.

    Returns
    -------
    pandas.DataFrame
        One row for each labeller and variant. ``attrs["notes"]`` describes the protocol, and
        ``attrs["per_table"]`` has a record of each labeller's accuracy on each table of E5.
    """
    if unknown := set(experiments) - set(EXPERIMENTS):
        raise InputError(f"There is no experiment {min(unknown)!r}; choose from E1 to E5.")
    catalogue = default_registry().task_labellers
    components = [catalogue[name] for name in labellers or catalogue]
    budget = _FULL_BUDGET if thorough else _QUICK_BUDGET
    holdout = split_by_family(read_labelled_tables(corpus), _TEST_SPLIT_COUNT, seed)[-1]
    folds = split_by_family(holdout.train, _FOLD_COUNT, seed)[-budget.fold_count :]
    rows: list[dict[str, Any]] = []
    for labeller in components:
        fixed_settings = {"seed": seed, **({} if thorough else labeller.quick)}
        runner = LabellerExperiments(labeller, fixed_settings, folds, holdout, budget)
        try:
            for name, variant, scores in runner.run_experiments(experiments):
                row = {"experiment": name, "labeller": labeller.name, "variant": variant}
                rows.append(row | scores)
                if progress:
                    progress(f"{name} for {labeller.name}", len(rows), 0)
        except Exception as error:
            if len(components) == 1:
                raise
            warn_skipped("labeller", labeller.name, error)
    results = pd.DataFrame(rows).drop(columns="per_table", errors="ignore")
    results.attrs["per_table"] = [
        {"labeller": row["labeller"], **record}
        for row in rows
        if row["experiment"] == "E5"
        for record in row["per_table"]
    ]
    results.attrs["notes"] = [
        f"Split by family: E1 to E4 on {budget.fold_count} of {_FOLD_COUNT} validation folds "
        f"({sum(len(f.test) for f in folds)} tables), E5 on {len(holdout.test)} other tables.",
        "Scores use this corpus's labels, and are not comparable with the task-discovery thesis's.",
    ]
    return results


@dataclass
class LabellerExperiments:
    """The experiments of one labeller. Scores are cached, so a repeated variant is fitted once."""

    labeller: TaskLabeller
    fixed_settings: Settings
    folds: Sequence[Fold]
    holdout: Fold
    budget: ExperimentBudget
    _cache: dict[str, dict[str, Any]] = field(default_factory=dict)

    def run_experiments(self, names: Sequence[str]) -> Iterator[tuple[str, str, dict[str, Any]]]:
        """Yield the experiment, the variant and the scores of each variant in ``names``."""
        if "E1" in names:
            for input_count in (1, 2, 3):
                for inputs in combinations(_INPUTS, input_count):
                    yield "E1", " + ".join(inputs), self._score_variant({}, inputs)
        if "E2" in names:
            for row_count in self.budget.row_counts:
                yield "E2", f"n={row_count}", self._score_variant({"cells": row_count})
        if "E3" in names:
            for resample_count in self.budget.resample_counts:
                scores = self._score_variant({"cells": _E3_ROW_COUNT, "resamples": resample_count})
                yield "E3", f"n={_E3_ROW_COUNT}, m={resample_count}", scores
        best_overrides: Settings = {}
        if "E4" in names:
            trials = self._sample_trials()
            for overrides in trials:
                yield "E4", _format_settings(overrides), self._score_variant(overrides)
            best_overrides = max(trials, key=lambda trial: self._score_variant(trial)["macro_f1"])
        if "E5" in names:
            settings = {**self.fixed_settings, **best_overrides}
            scores = evaluate_labeller(self.labeller, [self.holdout], settings)
            yield "E5", _format_settings(best_overrides), scores

    def _score_variant(
        self, overrides: Settings, inputs: Sequence[str] = _INPUTS
    ) -> dict[str, Any]:
        """Score the labeller on the validation folds, with only ``inputs`` visible."""
        settings = resolve_settings(self.labeller, {**self.fixed_settings, **overrides})
        key = repr((settings, inputs))
        if key not in self._cache:
            folds = [
                Fold(*([_mask_inputs(table, inputs) for table in tables] for tables in fold))
                for fold in self.folds
            ]
            self._cache[key] = evaluate_labeller(self.labeller, folds, settings)
        return self._cache[key]

    def _sample_trials(self) -> list[Settings]:
        """Return the defaults, then random points of the labeller's search space."""
        space = {k: v for k, v in self.labeller.space.items() if k not in self.fixed_settings}
        grid = [dict(zip(space, point, strict=True)) for point in product(*space.values())]
        order = np.random.default_rng(self.fixed_settings["seed"]).permutation(len(grid))
        return [{}, *(grid[index] for index in order[: self.budget.trial_count] if grid[index])]


def _mask_inputs(table: LabelledTable, inputs: Sequence[str]) -> LabelledTable:
    """Remove all but ``inputs`` from ``table``. Removing the cells also hides the column types."""
    sample = table.sample
    if "cells" not in inputs:
        sample = replace(sample, columns=(np.empty(0, dtype=object),) * len(sample.names))
    if "names" not in inputs:
        sample = replace(sample, names=("",) * len(sample.names))
    if "context" not in inputs:
        sample = replace(sample, context="")
    return replace(table, sample=sample)


def _format_settings(overrides: Settings) -> str:
    return ", ".join(f"{name}={value}" for name, value in overrides.items()) or "defaults"
