"""Evaluation of a labeller on tables from families that it was not trained on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support
from sklearn.model_selection import GroupKFold

from covey.errors import InputError
from covey.labellers.runtime import TARGET_CODES, LoadedLabeller, fit_labeller, select_labels
from covey.plugins.labelling import LABELS, LabelledTable, Settings, TaskLabeller

_CLASSES = list(range(len(LABELS)))


class Fold(NamedTuple):
    """The training tables and the test tables of one fold."""

    train: list[LabelledTable]
    test: list[LabelledTable]


def split_by_family(tables: Sequence[LabelledTable], fold_count: int, seed: int) -> list[Fold]:
    """Split ``tables`` into folds of about equal size, with each family in one test set.

    Parameters
    ----------
    tables : sequence of LabelledTable
        The tables.
    fold_count : int
        The number of folds, from 2 to the number of families.
    seed : int
        Determines the order in which families of equal size are assigned.

    Returns
    -------
    list of Fold
        The folds.
    """
    families, codes = np.unique([table.family for table in tables], return_inverse=True)
    if len(families) < fold_count:
        raise InputError(
            f"{len(families)} table families cannot fill {fold_count} folds; label more tables."
        )
    # GroupKFold balances fold sizes only with shuffle=False, and then assigns groups of equal size
    # in descending order of their ids. Random ids randomize that order.
    group_ids = -np.argsort(np.random.default_rng(seed).permutation(len(families)))
    splits = GroupKFold(fold_count).split(codes, groups=group_ids[codes])
    return [Fold([tables[i] for i in train], [tables[i] for i in test]) for train, test in splits]


def evaluate_labeller(
    labeller: TaskLabeller, folds: Sequence[Fold], settings: Settings
) -> dict[str, Any]:
    """Fit ``labeller`` on each fold and score it with the metrics of the task-discovery thesis.

    Parameters
    ----------
    labeller : TaskLabeller
        The labeller.
    folds : sequence of Fold
        The folds.
    settings : mapping
        Settings that replace the labeller's defaults.

    Returns
    -------
    dict
        ``macro_f1``, ``precision_<label>``, ``recall_<label>``, ``f1_<label>`` and ``confusion``
        are computed over the test columns of all folds. ``f1_sd`` is the standard deviation of the
        macro F1 across folds. ``first_target`` is the fraction of test tables whose most probable
        target column is labelled as a target. ``per_table`` has a record of each test table's
        ``accuracy``.
    """
    true_labels, predicted_labels, target_hits, per_table = [], [], [], []
    for fold in folds:
        model = LoadedLabeller(labeller, fit_labeller(labeller, fold.train, settings))
        probabilities = [model.predict_proba(table.sample) for table in fold.test]
        true_labels.append(np.concatenate([table.label_indices for table in fold.test]))
        predicted_labels.append(np.concatenate([select_labels(p) for p in probabilities]))
        for table, table_probabilities in zip(fold.test, probabilities, strict=True):
            first_target = table_probabilities[:, TARGET_CODES].sum(axis=1).argmax()
            target_hits.append(table.label_indices[first_target] in TARGET_CODES)
            accuracy = float(np.mean(select_labels(table_probabilities) == table.label_indices))
            per_table.append({"table": table.name, "family": table.family, "accuracy": accuracy})
    fold_f1 = [m["f1"].mean() for m in map(_compute_metrics, true_labels, predicted_labels)]
    y_true, y_pred = np.concatenate(true_labels), np.concatenate(predicted_labels)
    metrics = _compute_metrics(y_true, y_pred)
    return {
        "macro_f1": float(metrics["f1"].mean()),
        "f1_sd": float(np.std(fold_f1)) if len(folds) > 1 else np.nan,
        "first_target": float(np.mean(target_hits)),
        **{f"{name}_{LABELS[i]}": float(metrics[name][i]) for name in metrics for i in _CLASSES},
        "confusion": confusion_matrix(y_true, y_pred, labels=_CLASSES).tolist(),
        "per_table": per_table,
    }


def cross_validate_labeller(
    labeller: TaskLabeller, tables: Sequence[LabelledTable], settings: Settings, fold_count: int
) -> dict[str, Any]:
    """Run `evaluate_labeller` on ``fold_count`` folds of ``tables``, split by family."""
    folds = split_by_family(tables, fold_count, settings["seed"])
    scores = evaluate_labeller(labeller, folds, settings)
    return {name: value for name, value in scores.items() if name != "per_table"}


def _compute_metrics(y_true: np.ndarray, y_pred: np.ndarray) -> dict[str, np.ndarray]:
    """Compute the precision, recall and F1 of each label; an undefined metric is 0."""
    scores = precision_recall_fscore_support(y_true, y_pred, labels=_CLASSES, zero_division=0)
    return dict(zip(("precision", "recall", "f1"), scores[:3], strict=True))
