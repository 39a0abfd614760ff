"""Training of one column labeller into a knowledge base."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from covey._utils.validation import StrPath
from covey.errors import InputError
from covey.knowledge.store import KnowledgeBase
from covey.labellers.runtime import fit_labeller, get_labeller_artifact_name, resolve_settings
from covey.orchestrator.offline.labellers.corpus import read_labelled_tables
from covey.plugins.labelling import LabelledTable, Settings, TaskLabeller

Evaluator = Callable[[TaskLabeller, Sequence[LabelledTable], Settings], dict[str, Any]]


def train_and_store_labeller(
    labeller: TaskLabeller,
    corpus: StrPath,
    output: StrPath,
    overrides: Settings | None = None,
    evaluate: Evaluator | None = None,
) -> dict[str, Any]:
    """Fit ``labeller`` on ``corpus`` and store its weights.

    Parameters
    ----------
    labeller : TaskLabeller
        A labeller that has ``fit``.
    corpus : str or path-like
        A directory with ``labels.jsonl`` and ``tables/``.
    output : str or path-like
        The directory of the knowledge base that receives the weights.
    overrides : mapping, optional
        Settings that replace the labeller's defaults.
    evaluate : callable, optional
        ``evaluate(labeller, tables, settings)`` returns scores to add to the summary. It is called
        before the final fit, so nothing is stored if it raises.

    Returns
    -------
    dict
        The summary: ``labeller``, ``knowledge``, ``tables``, ``columns`` and ``settings``.
    """
    if labeller.fit is None:
        raise InputError(f"The labeller {labeller.name!r} has no fit; use it without training.")
    if Path(output).is_file():
        raise InputError(f"The output {output} is a file; pass a directory for the labeller.")
    settings, tables = resolve_settings(labeller, overrides), read_labelled_tables(corpus)
    scores = evaluate(labeller, tables, settings) if evaluate else {}
    artifact = fit_labeller(labeller, tables, settings)
    KnowledgeBase(output).save_artifact(get_labeller_artifact_name(labeller.name), artifact)
    summary = {"labeller": labeller.name, "knowledge": Path(output), "tables": len(tables)}
    return summary | {"columns": sum(len(t.labels) for t in tables), "settings": settings} | scores
