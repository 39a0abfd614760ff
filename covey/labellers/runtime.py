"""Fitting, loading and calling of any labeller, through the plugin boundary."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from covey.errors import InputError
from covey.geometry.arrays import FloatArray, IntArray
from covey.knowledge.store import KnowledgeBase
from covey.plugins import Bundle, TaskLabeller
from covey.plugins.boundary import guard_plugin
from covey.plugins.labelling import COMMON_SETTINGS, LABELS, LabelledTable, Settings, TableSample
from covey.tables.typed_columns import sample_row_indices

ENTITY, CLASSIFICATION, REGRESSION, OTHER = range(len(LABELS))
TARGET_CODES = [CLASSIFICATION, REGRESSION]
# These settings must be at least 1. Other numeric settings must be at least 0.
_COUNT_SETTINGS = ("cells", "resamples", "epochs", "networks", "trees", "batch_size")
_MAX_BLOCK_COLUMNS = 256
_MIN_TARGET_PROBABILITY = 0.05


def get_labeller_artifact_name(labeller_name: str) -> str:
    """Return the name under which a knowledge base stores the weights of a labeller."""
    return f"labeller.{labeller_name}"


def resolve_settings(labeller: TaskLabeller, overrides: Settings | None = None) -> Settings:
    """Validate ``overrides`` and merge them into the default settings of ``labeller``.

    Parameters
    ----------
    labeller : TaskLabeller
        The labeller whose defaults are used, together with ``COMMON_SETTINGS``.
    overrides : mapping, optional
        Values that replace defaults. Each must have the type of its default.

    Returns
    -------
    mapping
        All settings of the labeller.

    Raises
    ------
    InputError
        If a name is unknown, or a value has the wrong type or is below its minimum.
    """
    defaults = {**COMMON_SETTINGS, **labeller.settings}
    for name, value in (overrides or {}).items():
        if name not in defaults:
            choices = ", ".join(defaults)
            raise InputError(f"{labeller.name} has no setting {name!r}; choose from {choices}.")
        default, minimum = defaults[name], int(name in _COUNT_SETTINGS)
        expected_type = (int, float) if isinstance(default, float) else type(default)
        has_valid_type = default is None or isinstance(value, expected_type)
        if not has_valid_type or (isinstance(value, int | float) and not value >= minimum):
            raise InputError(f"The setting {name}={value!r} is invalid; use one like {default!r}.")
    return {**defaults, **(overrides or {})}


def fit_labeller(
    labeller: TaskLabeller, tables: Sequence[LabelledTable], overrides: Settings | None = None
) -> Bundle:
    """Fit ``labeller`` on row samples of ``tables``.

    Parameters
    ----------
    labeller : TaskLabeller
        The labeller. One without ``fit`` gets empty weights.
    tables : sequence of LabelledTable
        The training tables.
    overrides : mapping, optional
        Settings that replace the defaults.

    Returns
    -------
    Bundle
        The artifact that `LoadedLabeller` reads: the weights, the settings and the class weights.
    """
    settings = resolve_settings(labeller, overrides)
    weights, class_weights = Bundle(), np.ones(len(LABELS))
    if labeller.fit is not None:
        labels = np.concatenate([table.label_indices for table in tables])
        class_weights = (np.bincount(labels, minlength=len(LABELS)) + 1.0) ** -settings["balance"]
        samples = list(resample_tables(tables, settings))
        with guard_plugin("labeller", labeller.name):
            weights = labeller.fit(samples, settings)
            if not isinstance(weights, Bundle):
                raise TypeError(f"fit returned {type(weights).__name__} instead of a Bundle")
    meta = {"settings": dict(settings), "favour": class_weights.tolist(), "weights": weights.meta}
    return Bundle(meta, weights.arrays)


def resample_tables(tables: Sequence[LabelledTable], settings: Settings) -> Iterator[LabelledTable]:
    """Yield disjoint row samples of each table, as in the task-discovery thesis.

    A table gives from one to ``settings["resamples"]`` samples of ``settings["cells"]`` rows.
    """
    rng, row_count = np.random.default_rng(settings["seed"]), settings["cells"]
    for table in tables:
        permutation = rng.permutation(table.sample.n_rows)
        for index in range(max(1, min(settings["resamples"], len(permutation) // row_count))):
            row_indices = np.sort(permutation[index * row_count : (index + 1) * row_count])
            yield replace(table, sample=table.sample.take_rows(row_indices))


class LoadedLabeller:
    """A labeller with its weights loaded.

    Parameters
    ----------
    labeller : TaskLabeller
        The labeller.
    artifact : Bundle
        The result of `fit_labeller`.

    Attributes
    ----------
    name : str
        The name of the labeller.
    sample_row_count : int
        The number of rows per sample with which the labeller was fitted.
    """

    def __init__(self, labeller: TaskLabeller, artifact: Bundle) -> None:
        self.name = labeller.name
        with guard_plugin("labeller", self.name):
            try:
                self.sample_row_count: int = artifact.meta["settings"]["cells"]
                self._class_weights = np.array(artifact.meta["favour"])
                self._scorer = labeller.load(Bundle(artifact.meta["weights"], artifact.arrays))
            except KeyError as error:
                raise InputError(
                    f"The stored weights of {self.name!r} lack {error}; train the labeller again."
                ) from error

    def predict_proba(self, sample: TableSample) -> FloatArray:
        """Predict the label probabilities of each column.

        Parameters
        ----------
        sample : TableSample
            The table. It is subsampled to ``sample_row_count`` rows. A wide table is scored in
            blocks of columns, because the cost of a labeller can be quadratic in the columns.

        Returns
        -------
        ndarray of shape (column_count, len(LABELS))
            The probabilities, reweighted by the class weights.
        """
        sample = sample.take_rows(sample_row_indices(sample.n_rows, self.sample_row_count))
        column_count = len(sample.names)
        blocks = np.array_split(np.arange(column_count), -(-column_count // _MAX_BLOCK_COLUMNS))
        scores = np.vstack([self._score_block(sample, slice(b[0], b[-1] + 1)) for b in blocks])
        weighted_scores: FloatArray = scores * self._class_weights
        return weighted_scores / weighted_scores.sum(axis=1, keepdims=True)

    def _score_block(self, sample: TableSample, columns: slice) -> FloatArray:
        block = replace(sample, names=sample.names[columns], columns=sample.columns[columns])
        with guard_plugin("labeller", self.name):
            scores = np.asarray(self._scorer(block), dtype=np.float64)
            if scores.shape != (len(block.names), len(LABELS)):
                raise ValueError(f"it returned shape {scores.shape} for {len(block.names)} columns")
            if not (np.isfinite(scores).all() and scores.min() >= 0 and scores.any(axis=1).all()):
                raise ValueError("it returned values that are not probabilities")
        return scores


_load_with_cache = lru_cache(maxsize=1)(LoadedLabeller)


def load_labeller(labeller: TaskLabeller, knowledge: KnowledgeBase) -> LoadedLabeller:
    """Load ``labeller`` with its weights from ``knowledge``. The latest result is cached.

    Raises
    ------
    InputError
        If the labeller needs training and ``knowledge`` has no weights for it.
    """
    artifact = knowledge.get(get_labeller_artifact_name(labeller.name))
    if artifact is not None:
        return _load_with_cache(labeller, artifact)
    if labeller.fit is not None:
        raise InputError(
            f"The labeller {labeller.name!r} has no weights; train it with 'covey labeller CORPUS "
            f"--labeller {labeller.name} -o DIR', and pass DIR as the knowledge base."
        )
    return LoadedLabeller(labeller, fit_labeller(labeller, []))


def select_labels(probabilities: FloatArray) -> IntArray:
    """Select the label of each column.

    A column is a target if its two target probabilities together exceed each other probability.
    The most probable target column is a target even otherwise, provided that its total is at least
    `_MIN_TARGET_PROBABILITY`.

    Parameters
    ----------
    probabilities : ndarray of shape (column_count, len(LABELS))
        The result of `LoadedLabeller.predict_proba`.

    Returns
    -------
    ndarray of shape (column_count,)
        Indices into ``LABELS``.
    """
    labels: IntArray = probabilities.argmax(axis=1)
    target_probabilities = probabilities[:, TARGET_CODES]
    totals = target_probabilities.sum(axis=1)
    is_target = totals > probabilities[:, [ENTITY, OTHER]].max(axis=1)
    is_target[totals.argmax()] |= totals.max() >= _MIN_TARGET_PROBABILITY
    labels[is_target] = np.array(TARGET_CODES)[target_probabilities[is_target].argmax(axis=1)]
    return labels
