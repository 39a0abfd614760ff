"""Validation of frames against a bounded sample of one table."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b

import numpy as np
import pandas as pd

from covey.tables.typed_columns import sample_row_indices
from covey.tasks.checks.gain import encode_target, measure_gain, score_features
from covey.tasks.checks.holdout import build_holdout
from covey.tasks.checks.leaks import TargetLeaks, find_leaks
from covey.tasks.checks.result import FrameCheck
from covey.tasks.checks.vectors import ColumnVector, vectorize_columns
from covey.tasks.mata.dtypes import to_float_array
from covey.tasks.mata.interpreter import ExampleSet, build_examples
from covey.tasks.mata.operations import ColumnName
from covey.tasks.mata.spec import FrameSpec
from covey.tasks.structure import RowGroups, TableStructure

_MAX_EXAMPLES = 4000
_MAX_VALUES = 400_000
_MIN_ROWS = 4000
_MIN_GROUPS = 60
_MAX_NARROW_COLUMNS, _MAX_FORECAST_COLUMNS = 64, 12


@dataclass(frozen=True, eq=False)
class FrameValidator:
    """Finds the leaks of targets and cross-validates frames on one table.

    Attributes
    ----------
    structure : TableStructure
        The table and its entities.
    unusable_columns : collection
        The columns that no frame may use as features, such as identifiers.
    seed : int
        The seed for sampling, splitting and model fitting.
    """

    structure: TableStructure
    unusable_columns: Collection[ColumnName]
    seed: int

    @cached_property
    def _sample(self) -> pd.DataFrame:
        table = self.structure.table
        return table.take(sample_row_indices(len(table), _MAX_EXAMPLES, self.seed))

    @cached_property
    def _sample_vectors(self) -> dict[ColumnName, ColumnVector]:
        """The encoded columns of ``_sample``, whose ranks and bases all targets share."""
        skipped = set(self.unusable_columns).difference(self.structure.entities)
        columns = self._sample[[name for name in self._sample if name not in skipped]]
        return {vector.name: vector for vector in vectorize_columns(columns)}

    def _vectorize_labelled_rows(
        self, target: ColumnName, is_categorical: bool
    ) -> tuple[ColumnVector, list[ColumnVector]]:
        """Encode ``target`` and the other usable columns, on sampled rows that have a target."""
        names = [name for name in self._sample_vectors if name != target]
        vector = ColumnVector.from_series(target, self._sample[target], is_categorical)
        if vector.is_observed.all():
            return vector, [self._sample_vectors[name] for name in names]
        table = self.structure.table
        rows = np.flatnonzero(table[target].notna() & ~table[target].isin([np.inf, -np.inf]))
        table = table.take(rows[sample_row_indices(len(rows), _MAX_EXAMPLES, self.seed)])
        vector = ColumnVector.from_series(target, table[target], is_categorical)
        return vector, vectorize_columns(table[names])

    def find_target_leaks(self, target: ColumnName, ml_type: str) -> TargetLeaks:
        """Find the columns that leak ``target`` within a row. Entity columns are not features."""
        vector, columns = self._vectorize_labelled_rows(target, ml_type == "classification")
        features = [column for column in columns if column.name not in self.structure.entities]
        keys = [column for column in columns if column.name in self.structure.entities]
        return find_leaks(vector, features, keys)

    def get_exclusions(self, frame: FrameSpec, leaks: TargetLeaks) -> tuple[ColumnName, ...]:
        """Return the leaking and unusable columns that ``frame`` must not use as features."""
        names = (*_get_leak_reasons(frame, leaks), *self.unusable_columns)
        return tuple(name for name in names if name not in (frame.target, *frame.key_columns))

    def check_frame(
        self, frame: FrameSpec, groups: RowGroups | None, leaks: TargetLeaks
    ) -> FrameCheck:
        """Cross-validate ``frame``. If it aggregates, rows are sampled by whole ``groups``."""
        table = self._select_columns(frame, self._sample_rows(frame, groups))
        examples = build_examples(frame, table, self.structure.related_logs)
        rows = sample_row_indices(len(examples.target), _MAX_EXAMPLES, self.seed)
        holdout = build_holdout(frame, examples, table).take_rows(rows)
        features = self._vectorize_inputs(frame, examples, rows)
        is_categorical = frame.ml_type == "classification"
        target = ColumnVector.from_series(frame.target, examples.target.take(rows), is_categorical)
        previous_target = None
        if examples.previous_target is not None and not is_categorical:
            previous_target = to_float_array(examples.previous_target.take(rows))
        check = measure_gain(target, features, holdout, previous_target, self.seed)
        digest = _compute_digest(frame, examples)
        return replace(check, leaks=_get_leak_reasons(frame, leaks), example_digest=digest)

    def _vectorize_inputs(
        self, frame: FrameSpec, examples: ExampleSet, rows: np.ndarray
    ) -> list[ColumnVector]:
        """Encode the model inputs at ``rows``, reusing the columns that ``_sample`` has too."""
        inputs = examples.build_model_inputs(frame.time_column).take(rows)
        if frame.is_aggregated or not inputs.index.equals(self._sample.index):
            return vectorize_columns(inputs)
        shared = self._sample_vectors.keys() - set(frame.key_columns)
        others = vectorize_columns(inputs[[name for name in inputs if name not in shared]])
        return others + [self._sample_vectors[name] for name in inputs if name in shared]

    def _select_columns(self, frame: FrameSpec, table: pd.DataFrame) -> pd.DataFrame:
        """For a forecast on a wide ``table``, drop all but a few of the feature columns.

        Those most associated with the target within a row are kept, whereas the forecast is tested
        on the values of earlier rows. For a target that counts rows, the first ones are kept.
        """
        if not frame.time or table.shape[1] <= _MAX_NARROW_COLUMNS:
            return table
        columns = list(self._sample_vectors.values())
        if frame.target_columns == (frame.target,):
            is_categorical = frame.ml_type == "classification"
            target, columns = self._vectorize_labelled_rows(frame.target, is_categorical)
            if columns:
                rows = np.arange(len(target.values))
                [scores] = score_features(columns, encode_target(target), [rows])
                columns = [columns[index] for index in np.argsort(-scores, kind="stable")]
        required = {*frame.key_columns, *frame.target_columns}
        required.update(c.column for c in (frame.filter.iter_conditions() if frame.filter else ()))
        required.update(name for name, _ in (frame.history.shares if frame.history else ()))
        dropped = {column.name for column in columns[_MAX_FORECAST_COLUMNS:]} - required
        return table[[name for name in table if name not in dropped]]

    def _sample_rows(self, frame: FrameSpec, groups: RowGroups | None) -> pd.DataFrame:
        """Subsample a large table. An aggregation needs all rows of each sampled entity."""
        table = self.structure.table
        max_rows = max(_MAX_VALUES // table.shape[1], _MIN_ROWS)
        if len(table) <= max_rows:
            return table
        if not frame.is_aggregated:
            rows, max_rows = np.flatnonzero(table[frame.target].notna()), _MAX_EXAMPLES
        elif groups is not None:
            group_count = max(int(max_rows / groups.mean_size), _MIN_GROUPS)
            group_ids = sample_row_indices(groups.count, group_count, self.seed)
            rows = np.flatnonzero(np.isin(groups.ids, group_ids))
        else:
            rows = np.arange(len(table))
        rows = rows[sample_row_indices(len(rows), 2 * max_rows, self.seed)]
        return table.take(rows).reset_index(drop=True)


def _get_leak_reasons(frame: FrameSpec, leaks: TargetLeaks) -> dict[ColumnName, str]:
    """Return the leaks that apply to ``frame``. Values from before a cutoff leak nothing."""
    return {} if frame.time else leaks.reasons


def _compute_digest(frame: FrameSpec, examples: ExampleSet) -> bytes:
    """Hash the target values of ``examples`` with their rows, regardless of the key columns."""
    hashes = np.sort(pd.util.hash_pandas_object(examples.target).to_numpy())
    definition = repr((frame.target, frame.ml_type, frame.time, frame.filter))
    return blake2b(definition.encode() + hashes.tobytes(), digest_size=16).digest()
