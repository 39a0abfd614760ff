"""Training of a column labeller, with optional cross-validation."""

from functools import partial
from typing import Any

from covey._utils.validation import StrPath
from covey.evaluation.labellers.cross_validation import cross_validate_labeller
from covey.labellers import DEFAULT_LABELLER
from covey.orchestrator.offline.labellers.training import train_and_store_labeller
from covey.plugins.labelling import Settings
from covey.registry import default_registry


def train_labeller(
    corpus: StrPath,
    output: StrPath,
    *,
    labeller: str = DEFAULT_LABELLER,
    settings: Settings | None = None,
    folds: int | None = None,
) -> dict[str, Any]:
    """Train a column labeller and store its weights in a knowledge base.

    Parameters
    ----------
    corpus : str or path-like
        A directory with ``labels.jsonl`` and ``tables/``.
    output : str or path-like
        The directory of the knowledge base.
    labeller : str, default="embedded"
        The name of a registered labeller.
    settings : mapping, optional
        Settings that replace the labeller's defaults.
    folds : int, optional
        If given, also cross-validate in this many folds, split by family.

    Returns
    -------
    dict
        The keys ``labeller``, ``knowledge``, ``tables``, ``columns`` and ``settings``. With
        ``folds``, also the cross-validated scores, such as ``macro_f1`` and ``first_target``.
    """
    evaluate = None if folds is None else partial(cross_validate_labeller, fold_count=folds)
    component = default_registry().task_labellers[labeller]
    return train_and_store_labeller(component, corpus, output, settings, evaluate)
