"""The methods of ``AutoCluster`` that edit a model, export it and check new rows for drift."""

import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from covey._utils.validation import resolve_thread_count
from covey.api.editing import ModelEditor
from covey.errors import CoveyWarning, InputError
from covey.geometry.arrays import IntArray
from covey.model import FittedModel
from covey.model.drift_reference import DriftReference
from covey.report.drift import MIN_BATCH_ROWS, NO_REFERENCE_MESSAGE, DriftMonitor, DriftReport
from covey.tables import Features, ParseIssues, to_dataframe

# ``predict`` checks at most this many random rows.
_MAX_MONITORED_ROWS = 5000


class DeploymentMixin:
    """Editing, SQL export and drift checks for ``AutoCluster``."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    @property
    def cluster_names_(self) -> dict[int, str]:
        return dict(self._get_model().cluster_names)

    def rename(self, names: Mapping[Any, str]) -> Self:
        """Name clusters, for the page, the profiles, ``assign`` and the SQL.

        Parameters
        ----------
        names : dict
            New names by cluster ID or current name.

        Returns
        -------
        self
        """
        return self._store_edits(self._create_editor().rename_clusters(names))

    def merge(self, clusters: Iterable[int | str]) -> Self:
        """Merge clusters into one, which takes their lowest ID and their first name.

        Parameters
        ----------
        clusters : list of int or str
            Two or more cluster IDs or names. All other clusters keep their IDs and their rows.

        Returns
        -------
        self
        """
        return self._store_edits(self._create_editor().merge_clusters(clusters))

    def split(self, cluster: int | str, X: Any = None) -> Self:
        """Divide a cluster in two, by a new search on its rows.

        The larger part keeps the ID and the name, and the other gets a new ID. No other row moves.

        Parameters
        ----------
        cluster : int or str
            A cluster ID or name.
        X : table, optional
            The rows for a loaded model, as for ``predict``. A fitted one uses its own.

        Returns
        -------
        self
        """
        editor = self._create_editor()
        if X is not None and editor.rows is None:
            editor = editor.attach_table(to_dataframe(X))
        return self._store_edits(editor.split_cluster(cluster))

    def to_sql(self, dialect: str, table: str = "input", *, rules: bool = False) -> str:
        """Export the model as one SELECT, which returns the rows of ``table`` and their cluster.

        Parameters
        ----------
        dialect : {"sqlite", "duckdb", "postgres", "spark", "bigquery", "snowflake"}
        table : str
            The name of the table or view. A full stop separates it from its schema.
        rules : bool
            Whether to export the short rules of the page, which approximate the model.

        Returns
        -------
        str
            A query that adds ``cluster`` and, after ``rename``, ``cluster_name``.
        """
        from covey.export import build_query

        model = self._get_saved_model() if rules else self._get_model()
        return build_query(model, dialect, table, use_rules=rules)

    def check_drift(self, X: Any) -> DriftReport:
        """Compare the missing rates, distributions and cluster shares of new rows with the fit.

        Parameters
        ----------
        X : table
            As for ``predict``.

        Returns
        -------
        DriftReport
            ``has_drift``, the ``findings``, and the important ``empty_columns``.
        """
        if (reference := self._get_drift_reference()) is None:
            raise InputError(NO_REFERENCE_MESSAGE)
        features, model = self._parse_features(self._load_rows(X), ParseIssues()), self.model_
        assignment = model.assigner.assign_clusters(features, resolve_thread_count(self.n_jobs))
        monitor = DriftMonitor(model, reference)
        monitor.add_rows(features, assignment.labels)
        return monitor.build_report()

    def _warn_drift(self, features: Features, labels: IntArray) -> None:
        if features.n_rows < MIN_BATCH_ROWS or (reference := self._get_drift_reference()) is None:
            return
        if features.n_rows > _MAX_MONITORED_ROWS:
            rows = np.random.default_rng(0).choice(
                features.n_rows, _MAX_MONITORED_ROWS, replace=False
            )
            features, labels = features.take_rows(rows), labels[rows]
        monitor = DriftMonitor(self.model_, reference)
        monitor.add_rows(features, labels)
        if (report := monitor.build_report()).has_drift:
            warnings.warn(str(report), CoveyWarning, stacklevel=4)

    def _get_drift_reference(self) -> DriftReference | None:
        model, summary = self._get_model(), self._fit_summary
        return summary.drift_reference if summary else model.drift_reference

    def _get_saved_model(self) -> FittedModel:
        model, summary = self._get_model(), self._fit_summary
        return cast(FittedModel, summary.get_saved_model() if summary else model)

    def _create_editor(self) -> ModelEditor:
        model, summary = self._get_model(), self._fit_summary
        rows, thread_count = summary and summary.fit_result, resolve_thread_count(self.n_jobs)
        return ModelEditor(model, rows, self._saved_profiles, thread_count)

    def _store_edits(self, editor: ModelEditor) -> Self:
        if self._fit_summary is not None:
            self._set_fit_result(editor.rows)
        else:
            model, profiles = editor.build_saved_state(editor.summarize_rows())
            self._set_fitted_attributes(model, None, profiles)
        return self
