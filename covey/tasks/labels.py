"""Column labels: a labeller's probabilities, constrained by the values of each column."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from covey.errors import InputError
from covey.geometry.arrays import FloatArray
from covey.labellers import runtime
from covey.labellers.runtime import TARGET_CODES, LoadedLabeller
from covey.labellers.table_sample import build_table_sample
from covey.plugins.labelling import LABELS
from covey.tables.names import find_column_indices, split_words
from covey.tables.typed_columns import TypedTable
from covey.tasks.mata.dtypes import get_kind
from covey.tasks.mata.operations import ColumnName
from covey.tasks.relevance import ContextMatcher

_MAX_NUMERIC_CLASSES = 30
_SAMPLE_ROWS = 20_000
_REQUESTED_PROBABILITY = 0.8
_CODE_WORDS = {"zip", "zipcode", "postcode", "phone", "fips", "isbn"}
_KEY_WORDS = {"id", "key", "uuid", "guid", "code", "no", "nr", "number", "index", "unnamed"}


@dataclass(frozen=True, eq=False)
class ColumnLabels:
    """The labels of a table's columns.

    Attributes
    ----------
    labels : dict
        One of ``LABELS`` for each column.
    probabilities : array of shape (column_count, len(LABELS))
        The labeller's unconstrained output.
    entities, targets : dict
        The probability of each entity column and of each target column, in descending order.
    ml_types : dict
        "classification" or "regression" for each target.
    unusable_columns : tuple
        The identifier, free text and constant columns, which are never features.
    rejected_targets : dict
        The reason for rejecting each column that the labeller predicted to be a target.
    """

    labels: dict[ColumnName, str]
    probabilities: FloatArray
    entities: dict[ColumnName, float]
    targets: dict[ColumnName, float]
    ml_types: dict[ColumnName, str]
    unusable_columns: tuple[ColumnName, ...]
    rejected_targets: dict[ColumnName, str]


def label_columns(
    table: TypedTable, context: str, labeller: LoadedLabeller, targets: Collection[ColumnName] = ()
) -> ColumnLabels:
    """Label the columns of ``table``. Non-empty ``targets`` override the labeller's targets."""
    names = table.values.columns.tolist()
    sample = table.values.iloc[:: 1 + len(table.values) // _SAMPLE_ROWS]
    labeller_input = build_table_sample(table.values, context, labeller.sample_row_count)
    probabilities = labeller.predict_proba(labeller_input)
    roles = {name: _infer_role(table, sample[name]) for name in names}
    reasons = [_get_rejection_reason(sample[name], roles[name]) for name in names]

    scores = probabilities.copy()
    scores[np.ix_([reason is not None for reason in reasons], TARGET_CODES)] = 0
    scores[[roles[name] == "constant" for name in names], runtime.ENTITY] = 0
    scores[:, runtime.OTHER] += 1e-9
    if targets:
        indices = find_column_indices(list(targets), names)
        for index in indices:
            if table.values[names[index]].isna().all():
                raise InputError(f"The target {names[index]!r} has no values: choose another.")
        weights = scores[indices][:, TARGET_CODES] + 1e-9
        scores[:, TARGET_CODES] = scores[indices] = 0
        scores[np.ix_(indices, TARGET_CODES)] = weights / weights.sum(axis=1, keepdims=True)
    else:
        _promote_requested_column(scores, names, ContextMatcher(context))
    codes = runtime.select_labels(scores)
    for index in np.flatnonzero(np.isin(codes, TARGET_CODES)).tolist():
        codes[index] = _select_target_code(sample[names[index]], codes[index])

    def rank_columns(code_set: list[int]) -> dict[ColumnName, float]:
        totals = scores[:, code_set].sum(axis=1)
        order = np.argsort(-totals, kind="stable")
        return {names[index]: float(totals[index]) for index in order if codes[index] in code_set}

    labels = {name: LABELS[code] for name, code in zip(names, codes, strict=True)}
    ranked_targets = rank_columns(TARGET_CODES)
    predicted = np.flatnonzero(np.isin(probabilities.argmax(axis=1), TARGET_CODES) & (not targets))
    return ColumnLabels(
        labels=labels,
        probabilities=probabilities,
        entities=rank_columns([runtime.ENTITY]),
        targets=ranked_targets,
        ml_types={name: labels[name].removeprefix("target_") for name in ranked_targets},
        unusable_columns=tuple(name for name in names if roles[name] != "usable"),
        rejected_targets={names[index]: text for index in predicted if (text := reasons[index])},
    )


def _promote_requested_column(
    scores: FloatArray, names: list[ColumnName], matcher: ContextMatcher
) -> None:
    """Raise the target ``scores`` of a column that the context asks to predict, in place."""
    codes, totals = runtime.select_labels(scores), scores[:, TARGET_CODES].sum(axis=1)
    candidates = [names[i] for i in np.flatnonzero((codes == runtime.OTHER) & (totals > 0))]
    targets = [names[index] for index in np.flatnonzero(np.isin(codes, TARGET_CODES))]
    if (name := matcher.find_requested_column(candidates, targets)) is not None:
        index = names.index(name)
        scores[index, [runtime.ENTITY, runtime.OTHER]] = 0
        scores[index, TARGET_CODES] *= _REQUESTED_PROBABILITY / totals[index]


def _infer_role(table: TypedTable, sample: pd.Series) -> str:
    """Classify the column of ``sample`` as "identifier", "text", "constant" or "usable"."""
    kind = table.schema[sample.name].kind
    if table.schema[sample.name].role == "constant" or sample.nunique() < 2:
        # The schema was inferred from a sample, which may lack a rare value.
        return "constant" if table.values[sample.name].nunique() < 2 else "usable"
    if kind == "identifier" and get_kind(sample) == "numbers":
        # The schema treats any non-repeating numbers as identifiers, even prices and years.
        is_counter = np.ptp(sample.dropna()) < 1.01 * len(table.values) and sample.is_unique
        return kind if is_counter or _KEY_WORDS & set(split_words(sample.name)) else "usable"
    return kind if kind in ("identifier", "text") else "usable"


def _get_rejection_reason(column: pd.Series, role: str) -> str | None:
    """Return a user-facing reason why ``column`` cannot be a target, or None if it can."""
    if role == "usable":
        if _CODE_WORDS.issuperset(split_words(column.name) or [""]):
            return "is a code"
        return "holds dates" if get_kind(column) == "dates" else None
    return {"identifier": "is an identifier", "text": "is free text"}.get(role, "never varies")


def _select_target_code(column: pd.Series, predicted_code: int) -> int:
    """Return ``predicted_code``, unless the dtype or cardinality of ``column`` rules it out."""
    level_count = column.nunique()
    if get_kind(column) != "numbers" or level_count <= 2:
        return runtime.CLASSIFICATION
    return runtime.REGRESSION if level_count > _MAX_NUMERIC_CLASSES else predicted_code
