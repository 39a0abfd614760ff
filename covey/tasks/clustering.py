"""Clustering as a discovered task."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from covey.errors import InputError
from covey.model import FittedModel
from covey.orchestrator.online.context import RunContext
from covey.orchestrator.online.pipeline import run_pipeline
from covey.orchestrator.online.preparation import prepare_table
from covey.plugins import Request
from covey.tables import to_dataframe
from covey.tables.typed_columns import sample_row_indices
from covey.tasks.mata.interpreter import append_target

_SEARCH_ROWS, _SEARCH_COLUMNS = 600, 100
_MIN_ROWS = 20


@dataclass(frozen=True)
class ClusteringFrame:
    """The unsupervised task, whose ``entity``, ``target`` and ``check`` are None.

    Attributes
    ----------
    n_clusters : int
        The number of clusters.
    verdict : str
        The strength of the cluster structure.
    model : FittedModel
        The model that ``apply`` uses, fitted on a sample of the table.
    """

    n_clusters: int
    verdict: str
    model: FittedModel = field(compare=False, repr=False)

    entity: ClassVar[None] = None
    target: ClassVar[None] = None
    check: ClassVar[None] = None
    ml_type: ClassVar[str] = "clustering"

    @property
    def sentence(self) -> str:
        """The task as an English sentence."""
        return (
            "The task is to build a clustering model to find the group of each row: "
            f"the table shows {self.n_clusters} {self.verdict} groups."
        )

    def apply(self, table: Any) -> pd.DataFrame:
        """Assign the rows of ``table`` to clusters.

        Parameters
        ----------
        table : DataFrame, array, Polars or Arrow table, or path
            Rows with the columns of the table in which the task was discovered.

        Returns
        -------
        DataFrame
            The table, with the cluster of each row in the column ``target``.
        """
        table = to_dataframe(table)
        assignment = self.model.assigner.assign_clusters(self.model.parse_features(table))
        return append_target(table, assignment.labels)

    def to_dict(self) -> dict[str, Any]:
        """Return the task as a JSON object. It is not a MATA frame."""
        return {"entity": None, "target": None, "ml_type": self.ml_type}


def propose_clustering(
    table: pd.DataFrame, ignored_columns: list[Any], context: RunContext, is_requested: bool = False
) -> ClusteringFrame | None:
    """Run a fast search on a sample of ``table``, and return a task if the verdict is "clear".

    If the user asked for clusters (``is_requested``), the verdict "weak" suffices, and the
    columns are not sampled.
    """
    if len(table) < _MIN_ROWS:
        return None
    sample = table.take(sample_row_indices(len(table), _SEARCH_ROWS, context.seed))
    if not is_requested and table.shape[1] > _SEARCH_COLUMNS:
        sample = sample.iloc[:, sample_row_indices(table.shape[1], _SEARCH_COLUMNS, context.seed)]
        ignored_columns = [name for name in ignored_columns if name in sample]
    try:
        request = Request(preset="fast")
        prepared = prepare_table(sample, request, context, ignore=ignored_columns)
        model = run_pipeline(prepared, request, context).model
    except InputError:
        return None  # No column is usable for clustering, or all rows are identical.
    verdict = model.verdict.level
    is_proposed = verdict == "clear" or (is_requested and verdict == "weak")
    return ClusteringFrame(model.n_clusters, verdict, model) if is_proposed else None
