"""The public task frame, which can be serialized, applied to a table and trained."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd

from covey._utils.atomic import write_atomically
from covey._utils.validation import StrPath
from covey.errors import InputError
from covey.tasks.checks.result import FrameCheck
from covey.tasks.mata.interpreter import build_examples
from covey.tasks.mata.joins import load_frame_input
from covey.tasks.mata.sentence import format_task_sentence
from covey.tasks.mata.serialization import parse_frame_fields, serialize_frame
from covey.tasks.mata.spec import FrameSpec
from covey.tasks.predictor import FramePredictor
from covey.tasks.training import train_predictor


@dataclass(frozen=True, kw_only=True)
class Frame(FrameSpec):
    """A prediction task in the MATA language.

    ``covey.discover_tasks`` returns frames. To write one by hand, use ``from_dict`` or ``load``.

    Parameters
    ----------
    target : column name
        The column to predict or aggregate, or "AGG" for a computed target or a row count.
    ml_type : {"regression", "classification"}
        The type of the task.
    entity : column name or tuple of column names, optional
        The columns that identify an example. By default, each row is an example.
    filter : Condition or LogicalFilter, optional
        The condition that rows must satisfy.
    row_operation : RowOperation, optional
        The operation that computes the target of each row.
    aggregation : str, default="identity"
        The reduction of the targets of each entity, such as "sum" or "mean".
    time : TimeWindow, optional
        The time windows of a forecast.
    exclude : tuple of column names, optional
        The columns that are not features.
    split : Split, optional
        The column by which test examples are held out.
    table : str, optional
        Among related tables, the name of the one that the frame reads.
    joins : tuple of Join, optional
        The features that other tables add to it.
    check : FrameCheck, optional
        The validation result of a discovered frame. It is neither saved nor compared.
    """

    check: FrameCheck | None = field(default=None, compare=False, repr=False)

    @classmethod
    def from_dict(cls, document: object) -> Self:
        """Create a frame from a MATA object.

        Parameters
        ----------
        document : mapping
            The fields of the frame. Only "target" and "ml_type" are required.

        Returns
        -------
        Frame
        """
        return cls(**parse_frame_fields(document))

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Create a frame from JSON text.

        Parameters
        ----------
        text : str or bytes
            One MATA object.

        Returns
        -------
        Frame
        """
        try:
            document = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"The frame is not UTF-8 JSON ({error}): correct it.") from error
        return cls.from_dict(document)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a frame from a JSON file.

        Parameters
        ----------
        path : str or path-like
            A file that contains one MATA object.

        Returns
        -------
        Frame
        """
        return cls.from_json(Path(path).read_bytes())

    def to_dict(self) -> dict[str, Any]:
        """Return the MATA object that ``from_dict`` reads."""
        return serialize_frame(self)

    def to_json(self) -> str:
        """Return the JSON text that ``from_json`` reads."""
        return json.dumps(self.to_dict(), indent=2, ensure_ascii=False, default=str)

    def save(self, path: StrPath) -> None:
        """Write the frame as UTF-8 JSON.

        Parameters
        ----------
        path : str or path-like
            The output file, which is replaced atomically.
        """
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(self.to_json() + "\n", encoding="utf-8")

    @property
    def sentence(self) -> str:
        """The task as an English sentence."""
        return format_task_sentence(self)

    def apply(self, table: Any) -> pd.DataFrame:
        """Build the training table of this frame.

        Parameters
        ----------
        table : DataFrame, array, Polars or Arrow table, or path
            The input table, or a list or dict of tables if the frame has joins. It is not modified.

        Returns
        -------
        DataFrame
            The key columns, the features and the label column ``target``. If the frame does not
            aggregate, rows keep the index that they have in ``table``.
        """
        table, related_logs, index, _ = load_frame_input(self, table)
        training_table = build_examples(self, table, related_logs).to_table()
        if self.is_aggregated:
            return training_table.reset_index(drop=True)
        return training_table.set_axis(index[training_table.index])

    def fit(
        self,
        table: Any,
        *,
        time_limit: float = 60,
        path: StrPath | None = None,
        seed: int = 0,
        **options: Any,
    ) -> FramePredictor:
        """Train AutoGluon on this frame, and compare it with a baseline on held-out examples.

        Parameters
        ----------
        table : DataFrame, array, Polars or Arrow table, or path
            The input table, or a list or dict of tables if the frame has joins.
        time_limit : float, default=60
            The training time limit in seconds.
        path : str or path-like, optional
            A new or empty directory, which ``covey.FramePredictor.load`` and ``covey predict``
            read. By default, a temporary directory that is removed with the result.
        seed : int, default=0
            The seed for the holdout split and for AutoGluon's learner.
        **options
            Passed to ``TabularPredictor.fit``.

        Returns
        -------
        FramePredictor
            The predictor, with its score and the baseline's score.
        """
        return train_predictor(self, table, time_limit, path, seed, options)
