"""A trained frame: prediction, forecasting after the end of a log, and storage."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from pickle import UnpicklingError
from tempfile import TemporaryDirectory
from typing import Any, Self

import pandas as pd

from covey._utils.atomic import write_atomically
from covey._utils.optional import import_optional
from covey._utils.validation import StrPath
from covey.errors import InputError
from covey.tables import Schema, make_unique_name, to_dataframe
from covey.tables.names import find_column_indices
from covey.tables.typed_columns import apply_fitted_formats, parse_table
from covey.tasks.mata.dtypes import get_kind, to_floats
from covey.tasks.mata.interpreter import build_examples, build_forecast_examples, encode_key_columns
from covey.tasks.mata.joins import load_frame_input, name_tables
from covey.tasks.mata.operations import COMPUTED_TARGET, TARGET_COLUMN, ColumnName
from covey.tasks.mata.serialization import parse_frame_fields, serialize_frame
from covey.tasks.mata.spec import FrameSpec

METADATA_FILE_NAME = "task.json"
_FORMAT_VERSION = 1
_RESULT_FIELDS = (
    *("problem_type", "metric", "score", "trivial_score", "trivial", "held_out"),
    *("n_train", "n_test", "features", "auc"),
)


@dataclass(frozen=True, eq=False)
class FramePredictor:
    """An AutoGluon predictor that was trained on a frame, with its test score.

    Attributes
    ----------
    frame : Frame
        The task.
    predictor : autogluon.tabular.TabularPredictor
        The predictor. Only that of a history frame is refitted on all examples, after the test.
    problem_type : {"regression", "binary", "multiclass"}
        AutoGluon's problem type.
    metric : {"rmse", "accuracy"}
        The metric of ``score`` and ``trivial_score``.
    score, trivial_score : float
        The scores of the predictor and of the best baseline, on the same test examples.
    trivial : str
        The name of that baseline, such as "the previous value".
    held_out : str
        A description of the test examples.
    n_train, n_test : int
        The numbers of training examples, including those for validation, and of test examples.
    features : tuple
        The names of the predictor's input columns.
    auc : float or None
        For a binary target, the area under the ROC curve on the test examples.
    """

    frame: FrameSpec = field(repr=False)
    predictor: Any = field(repr=False)
    problem_type: str
    metric: str
    score: float
    trivial_score: float
    trivial: str
    held_out: str
    n_train: int
    n_test: int
    features: tuple[ColumnName, ...]
    auc: float | None
    _formats: dict[str, Schema] = field(repr=False)
    _temporary_directory: TemporaryDirectory[str] | None = field(default=None, repr=False)

    @property
    def beats_trivial(self) -> bool:
        """Whether ``score`` is better than ``trivial_score``."""
        if self.metric == "rmse":
            return self.score < self.trivial_score
        return self.score > self.trivial_score

    def predict(self, rows: Any) -> pd.Series:
        """Predict the target.

        Parameters
        ----------
        rows : DataFrame, array, Polars or Arrow table, path, or a list or dict of these
            Input tables as for ``frame.fit``, or rows in the format that ``frame.apply`` returns.
            For input tables, a frame with a time window forecasts the window after their end.

        Returns
        -------
        Series
            The predictions. Their index is the entity if the frame aggregated ``rows``, and
            otherwise the index of ``rows``.
        """
        _, inputs, index = self._build_inputs(rows)
        with silence_autogluon():
            return self.predictor.predict(inputs).set_axis(index).rename(TARGET_COLUMN)

    def predict_table(self, rows: Any) -> pd.DataFrame:
        """Predict the table that ``covey predict`` writes.

        Parameters
        ----------
        rows : table, or a list or dict of tables
            As for ``predict``.

        Returns
        -------
        DataFrame
            The key columns, of which the time is the cutoff, then "prediction" and, for a
            classification, "probability": that of the positive class of a binary target, or else
            of the predicted class.
        """
        keys, inputs, _ = self._build_inputs(rows)
        with silence_autogluon():
            if self.problem_type == "regression":
                columns = {"prediction": self.predictor.predict(inputs)}
            else:
                scores = self.predictor.predict_proba(inputs)
                is_binary = self.problem_type == "binary"
                columns = {
                    "prediction": self.predictor.predict_from_proba(scores),
                    "probability": (
                        scores[self.predictor.positive_class] if is_binary else scores.max(axis=1)
                    ),
                }
        columns = {make_unique_name(name, keys): values for name, values in columns.items()}
        return keys.reset_index(drop=True).assign(**columns)

    def to_dict(self) -> dict[str, Any]:
        """Return the keys that ``covey tasks --train --json`` prints under "trained"."""
        path = None if self._temporary_directory else self.predictor.path
        results = {name: getattr(self, name) for name in _RESULT_FIELDS}
        return results | {"beats_trivial": self.beats_trivial, "path": path}

    def write_metadata(self) -> None:
        """Write what ``load`` needs besides AutoGluon's files, into their directory."""
        document = {"version": _FORMAT_VERSION, "frame": serialize_frame(self.frame)}
        document |= {name: getattr(self, name) for name in _RESULT_FIELDS}
        document["formats"] = {name: schema.to_json() for name, schema in self._formats.items()}
        with write_atomically(Path(self.predictor.path, METADATA_FILE_NAME)) as temporary_path:
            temporary_path.write_text(json.dumps(document, indent=2, default=str), "utf-8")

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a saved predictor. AutoGluon's files are pickles: load only a directory you trust.

        Parameters
        ----------
        path : str or path-like
            The directory given to ``Frame.fit`` or to ``covey tasks --train --save``.

        Returns
        -------
        FramePredictor
        """
        try:
            document = json.loads(Path(path, METADATA_FILE_NAME).read_bytes())
            if document["version"] > _FORMAT_VERSION:
                raise InputError(f"{path} was written by a newer covey: upgrade covey.")
            frame = FrameSpec(**parse_frame_fields(document["frame"]))
            results = {name: document[name] for name in _RESULT_FIELDS}
            results["features"] = tuple(results["features"])
            formats = {name: Schema.from_json(item) for name, item in document["formats"].items()}
            tabular = import_optional("autogluon.tabular", "Predicting a frame", "autogluon")
            with silence_autogluon():
                predictor = tabular.TabularPredictor.load(str(path), verbosity=0)
        except InputError:
            raise
        except (
            OSError,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            EOFError,
            UnpicklingError,
        ) as error:
            raise InputError(
                f"{path} holds no intact predictor: write one with 'covey tasks --train --save'."
            ) from error
        return cls(frame=frame, predictor=predictor, _formats=formats, **results)

    def _build_inputs(self, rows: Any) -> tuple[pd.DataFrame, pd.DataFrame, pd.Index]:
        """Return the keys, the model inputs and the index of the predictions for ``rows``."""
        frame = self.frame
        is_applied = False
        if name_tables(rows) is None:
            rows = to_dataframe(rows)
            is_applied = self._is_training_format(rows)
        if is_applied:
            rows = apply_fitted_formats(rows, self._formats[frame.table or ""])
            table, index = parse_table(rows).values, rows.index
        else:
            table, related_logs, index, _ = load_frame_input(frame, rows, self._formats)
        if frame.is_aggregated and not is_applied:
            if frame.time:
                examples = build_forecast_examples(frame, table, related_logs)
            else:  # Counting rows needs no target column.
                excluded = (*frame.exclude, *frame.target_columns)
                count_frame = replace(
                    frame,
                    target=COMPUTED_TARGET,
                    row_operation=None,
                    aggregation="count",
                    exclude=excluded,
                )
                examples = build_examples(count_frame, table)
            table = pd.concat([examples.keys, examples.features], axis="columns")
            index = table.set_index(list(frame.entity_columns or frame.key_columns)).index
        keys = table[[name for name in frame.key_columns if name in table]]
        table = encode_key_columns(table, frame.key_columns, frame.time_column)
        inputs = table.iloc[:, find_column_indices(self.features, list(table))]
        return keys, convert_dtypes(inputs.set_axis(self.features, axis=1)), index

    def _is_training_format(self, rows: pd.DataFrame) -> bool:
        """Return whether ``rows`` are examples, as opposed to an input table of the frame."""
        frame = self.frame
        if frame.time:  # Every table that such a frame builds has one of these columns.
            return "rows (count)" in rows or "recency / mean gap" in rows
        if frame.joins:
            prefixes = tuple(f"{join.table}." for join in frame.joins)
            return any(str(name).startswith(prefixes) for name in rows)
        keys = [name for name in frame.key_columns if name in rows]
        return not (frame.is_aggregated and keys and rows.duplicated(keys).any())


def convert_dtypes(inputs: pd.DataFrame) -> pd.DataFrame:
    """Use NumPy dtypes and string names: AutoGluon silently drops nullable and Arrow columns."""

    def convert_column(column: pd.Series) -> Any:
        if get_kind(column) == "text":
            return column.astype("string").to_numpy(dtype=object, na_value=None)
        return to_floats(column).to_numpy() if get_kind(column) == "numbers" else column.array

    return pd.DataFrame({str(name): convert_column(column) for name, column in inputs.items()})


@contextmanager
def silence_autogluon() -> Iterator[None]:
    """Suppress AutoGluon's logging, and restore the level, which AutoGluon sets process-wide."""
    logger = logging.getLogger("autogluon")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings():
            # AutoGluon passes a deprecated argument to LogisticRegression.
            warnings.filterwarnings("ignore", "'n_jobs' has no effect", FutureWarning)
            yield
    finally:
        logger.setLevel(level)
