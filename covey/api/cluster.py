"""``AutoCluster``: the on-line pipeline as a scikit-learn estimator."""

import time
from collections.abc import Iterable
from html import escape
from multiprocessing import parent_process
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClusterMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, estimator_html_repr

from covey._utils.validation import StrPath, resolve_thread_count
from covey.api.deployment import DeploymentMixin
from covey.api.logs import warn_unaggregated_log
from covey.api.options import ClusterOptions, fit_with_options, validate_options
from covey.api.refinement import RefinementMixin, decode_answers, list_row_guidance
from covey.errors import InputError
from covey.geometry.arrays import FloatArray, IntArray
from covey.model import Assignment, FittedModel, load_model, save_model
from covey.model.fitted_model import warn_unseen_values
from covey.model.logs import aggregate_for_prediction
from covey.model.output import build_output_columns, choose_cluster_column_name
from covey.model.storage import ProfileRecords
from covey.orchestrator.online.fit_result import FitResult
from covey.registry import default_registry
from covey.report.pages import write_page
from covey.report.segment_page import render_segment_page
from covey.report.summary import FitSummary, summarize_fit
from covey.tables import Features, ParseIssues, check_output_path, to_dataframe


class AutoCluster(
    ClusterOptions, RefinementMixin, DeploymentMixin, ClusterMixin, TransformerMixin, BaseEstimator
):
    """Cluster a table, selecting the preprocessing, the algorithm and the number of clusters.

    A table is a DataFrame, an array, a Polars or Arrow table, or a path. It may contain numbers,
    categories, dates and missing values. Identifiers and free text are excluded.

    Parameters
    ----------
    k : int, (int, int) or range, optional
        The number of clusters, or its minimum and maximum. By default it is selected.
    algorithms : str or list of str, optional
        The algorithms to try. By default, all that are registered.
    views : str or list of str, optional
        The views (preprocessing methods) to try. By default, those of the preset.
    exclude : str or list of str, optional
        The algorithms and views not to try.
    metric : str, optional
        The distance between rows, such as "cosine", "manhattan" or "gower", in place of the views.
        With "precomputed", a table holds the distances from its rows to the fitted rows.
    preset : {"fast", "default", "best"}
        The size of the search.
    strategy : str
        The search strategy: "portfolio", "thesis", or another registered one.
    alternative : int
        The index in ``alternatives_``, counted from 1, of the solution to use instead of the best.
    by : column name, optional
        The key by which a log, such as a table of orders, is aggregated. Every result then has one
        row for each key, in ascending order, and ``predict`` takes a log too.
    roles : dict, optional
        Roles by column name, which override the inferred ones.
    ignore, describe : column name or list of names, optional
        Columns to exclude from clustering. Those in ``describe`` are still profiled.
    column_weights : dict, optional
        Factors by column name, applied after scaling. The default is 1, and 0 excludes a column.
    min_cluster_size : int, float or str, optional
        The minimum size of a cluster: a number of rows, a fraction, or a percentage such as "5%".
    outcome : column name, optional
        A column in which the clusters should differ. It is not clustered, nor needed to predict.
    decimal : {".", ","}, optional
        The decimal mark of ambiguous numbers in the fitted table. By default it is inferred.
    date_order : {"dmy", "mdy", "ymd"}, optional
        The order of day, month and year in its ambiguous dates. By default it is inferred.
    na : str, number or list of them, optional
        Further values that mean missing, in any column.
    keep_numbering : fitted AutoCluster or path, optional
        A previous model whose IDs and names are matched. By default IDs follow descending size.
    knowledge : path, optional
        A directory written by ``covey.learn``, to use instead of the embedded knowledge base.
    spaces : dict, optional
        Search spaces by algorithm name, which override the default ones.
    budget : int, optional
        The number of distinct configurations that an optimizer may evaluate.
    objective : str or dict, optional
        A validity index, weights by index name, "regressor" or "ranker".
    optimizer, extractor, selector : str, optional
        The components that a tuning strategy uses.
    time_limit : float, optional
        The number of seconds after which ``fit`` returns the best solution found.
    seed : int
        The random seed. Equal seeds give equal labels for any order of rows and columns.
    random_state : int or RandomState, optional
        scikit-learn's name for ``seed``.
    n_jobs : int, optional
        The number of threads; -1 is one per core. The labels do not depend on it.
    callback : callable, optional
        Called with a ``Progress(stage, done, total)``. Returning True stops the search.

    Attributes
    ----------
    verdict_ : {"clear", "weak", "none"}
        The strength of the cluster structure. With "none" the partition is arbitrary.
    evidence_ : float
        The evidence for cluster structure, from 0 to 1.
    labels_, strength_, outliers_ : ndarray of shape (n_samples,)
        Each row's cluster ID, the probability of that cluster, and the outlier flag.
    n_clusters_ : int
        The number of clusters.
    clusters_ : ndarray of shape (n_clusters,)
        The cluster IDs, in the order of the columns of ``predict_proba``.
    cluster_names_ : dict
        The names given by ``rename``, by cluster ID.
    answers_ : list of (int, int, bool or None)
        The pairs of rows that ``refine`` asked about, with their answers.
    alternatives_ : list of ndarray
        The labels of the next best solutions that differ substantially.
    levels_ : list of ndarray
        The labels of the good coarser and finer solutions, from coarse to fine, with ``labels_``.
    stability_ : ndarray of shape (n_clusters,)
        The reproducibility of each of ``clusters_`` under resampling, from 0 to 1; NaN if unknown.
    algorithm_, view_, params_
        The algorithm, view and parameters that produced the solution.
    entities_ : DataFrame or None
        With ``by``, the key and the aggregated columns of each element of ``labels_``.
    roles_ : dict
        The role of each column. ``columns()`` also gives the reasons.
    moved_ : int or None
        With ``keep_numbering``, the number of rows that the previous model labels differently.
    stopped_early_ : bool
        Whether ``time_limit`` or ``callback`` stopped the search.
    """

    def fit(
        self,
        X: Any,
        y: object = None,
        sample_weight: Any = None,
        *,
        known_labels: Any = None,
        must_link: Any = None,
        cannot_link: Any = None,
        answers: Any = None,
    ) -> Self:
        """Cluster a table.

        Parameters
        ----------
        X : table
            The rows to cluster.
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            The search draws rows in proportion to these weights, and IDs follow descending weight.
            A row of weight 0 is only labelled. Sizes and profiles count each row once.
        known_labels : array-like, dict by row position, or column name, optional
            Rows with equal labels share a cluster, and others do not; new clusters may appear. A
            missing value means unknown, as does -1 if no value is missing.
        must_link, cannot_link : list of (int, int), optional
            Pairs of row positions that are in the same cluster in ``labels_``, and that are not.
        answers : list of (int, int, bool or None), optional
            The ``answers_`` of an earlier ``refine``. Unlike constraints, they may be wrong.

        Returns
        -------
        self
        """
        pairs = {"must_link": must_link, "cannot_link": cannot_link, "answers": answers}
        self._fit_models(X, sample_weight, 1, known_labels=known_labels, **pairs)
        warn_unaggregated_log(self._get_summary().fit_result)
        return self

    def score(self, X: Any, y: object = None, sample_weight: Any = None) -> float:
        """Score the predicted clusters, comparably between models.

        Parameters
        ----------
        X : table
            As for ``predict``.
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            The weight of each row.

        Returns
        -------
        float
            The mean silhouette of at most 5,000 rows in the "standard" view, from -1 to 1. It is 0
            if all rows are in one cluster.
        """
        from covey.api.model_evaluation import compute_silhouette

        features = self._parse_features(self._load_rows(X), ParseIssues())
        return compute_silhouette(self.model_, features, sample_weight)

    def _fit_models(
        self, X: Any, sample_weight: Any, model_count: int, **guidance: Any
    ) -> list[Self]:
        """Fit this estimator, and return it followed by copies fitted to runner-up candidates."""
        start_time = time.monotonic()
        validate_options(self)
        result = fit_with_options(
            to_dataframe(X), self, start_time, 0, sample_weight, model_count, guidance
        )
        others = [
            type(self)(**self.get_params(deep=False))._set_fit_result(other)
            for other in result.other_results
        ]
        return [self._set_fit_result(result), *others]

    def _set_fit_result(self, result: FitResult) -> Self:
        self._set_fitted_attributes(result.model, summarize_fit(result), ())
        self.labels_, self.outliers_ = result.labels, result.assignment.is_outlier
        self.strength_ = result.assignment.strength.astype(np.float64)
        self.answers_ = decode_answers(result.guidance.answers)
        self.moved_ = result.moved_row_count
        self.entities_ = result.entities.frame if result.entities else None
        return self

    def predict(self, X: Any) -> IntArray:
        """Predict the cluster of each row.

        Parameters
        ----------
        X : table
            Columns are matched by name, and additional ones are ignored.

        Returns
        -------
        ndarray of shape (n_samples,)
            The cluster IDs.
        """
        return self._assign_clusters(self._load_rows(X)).labels

    def assign(self, X: Any) -> pd.DataFrame:
        """Predict the columns that the command line appends to a table.

        Parameters
        ----------
        X : table
            As for ``predict``.

        Returns
        -------
        DataFrame
            The cluster ID, its name after ``rename``, and the strength, outlier flag and note of
            each row, with the index of ``X`` or, with ``by``, the key as the index.
        """
        frame = self._load_rows(X)
        assignment = self._assign_clusters(frame)
        prefix = choose_cluster_column_name(frame.columns, bool(self.model_.cluster_names))
        return build_output_columns(self.model_, assignment, prefix).set_axis(frame.index)

    def predict_proba(self, X: Any) -> FloatArray:
        """Predict the probability of each cluster for each row.

        Parameters
        ----------
        X : table
            As for ``predict``.

        Returns
        -------
        ndarray of shape (n_samples, n_clusters)
            The columns are in the order of ``clusters_``.
        """
        parse_issues = ParseIssues()
        features = self._parse_features(self._load_rows(X), parse_issues)
        warn_unseen_values(parse_issues, 0, features.n_rows)
        thread_count = resolve_thread_count(self.n_jobs)
        return self.model_.assigner.predict_probabilities(features, thread_count)

    def transform(self, X: Any) -> FloatArray:
        """Return ``predict_proba(X)``, as features for the next step of a pipeline."""
        return self.predict_proba(X)

    def get_feature_names_out(self, input_features: Iterable[str] | None = None) -> np.ndarray:
        """Return the column names of ``transform``. ``input_features`` is ignored."""
        return np.array([f"cluster_{i}" for i in self._get_model().cluster_sizes], dtype=object)

    def leaderboard(self) -> pd.DataFrame:
        """List the top candidates.

        Returns
        -------
        DataFrame
            One row per candidate, the selected solution first. ``agreement`` is the adjusted Rand
            index with that solution.
        """
        return pd.DataFrame(self._get_model().leaderboard)

    def profiles(self) -> pd.DataFrame:
        """Profile the clusters.

        Returns
        -------
        DataFrame
            One row per cluster and column, with the typical value inside and outside the cluster.
        """
        return pd.DataFrame(self._get_profile_records())

    def columns(self) -> pd.DataFrame:
        """Describe the input columns.

        Returns
        -------
        DataFrame
            One row per column, with its role, the reason for the role, and its importance.
        """
        return pd.DataFrame(self._get_summary().get_column_records())

    def summary(self) -> dict[str, Any]:
        """Summarize the fit.

        Returns
        -------
        dict
            The values that ``covey cluster --json`` prints.
        """
        return self._get_summary().to_dict()

    def report(self, path: StrPath) -> Path:
        """Write a self-contained HTML report, which contains no identifiers or free text.

        Parameters
        ----------
        path : path
            The output file.

        Returns
        -------
        Path
            ``path``.
        """
        check_output_path(path, is_table=False)
        write_page(self._render_page(), path)
        return Path(path)

    def save(self, path: StrPath) -> None:
        """Write the model atomically, without pickle.

        Parameters
        ----------
        path : path
            The output file.
        """
        check_output_path(path, is_table=False)
        save_model(self._get_saved_model(), self._get_profile_records(), path)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a saved model.

        Parameters
        ----------
        path : path
            A file written by ``save`` or by ``covey cluster --save``.

        Returns
        -------
        AutoCluster
            An estimator that predicts and has its profiles, but does not hold the fitted rows.
        """
        model, profiles = load_model(path)
        search = model.search
        estimator = cls(preset=search.preset, strategy=search.strategy, seed=search.seed)
        estimator.by = model.aggregation.key if model.aggregation else None
        estimator._set_fitted_attributes(model, None, profiles)
        return estimator

    @property
    def alternatives_(self) -> list[IntArray]:
        result, thread_count = self._get_summary().fit_result, resolve_thread_count(self.n_jobs)
        return [item.predict_labels(result.features, thread_count) for item in result.alternatives]

    @property
    def levels_(self) -> list[IntArray]:
        result, thread_count = self._get_summary().fit_result, resolve_thread_count(self.n_jobs)
        levels = [item.predict_labels(result.features, thread_count) for item in result.levels]
        index = sum(item.entry.n_clusters < self.n_clusters_ for item in result.levels)
        return [*levels[:index], result.labels, *levels[index:]]

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_plugins": default_registry().export_components()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        components = state.pop("_plugins", {})
        # A worker of joblib or multiprocessing lacks the plugins that its parent has registered.
        if parent_process() is not None:
            default_registry().import_components(components)
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.input_tags.pairwise = self.metric == "precomputed"
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags

    def _repr_html_(self) -> str:
        if getattr(self, "_fit_summary", None) is None:
            return estimator_html_repr(self)
        # The iframe isolates the report's CSS from the notebook's.
        style = "width: 100%; height: 720px; border: 0"
        return f'<iframe sandbox style="{style}" srcdoc="{escape(self._render_page())}"></iframe>'

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def _render_page(self) -> str:
        defaults = vars(type(self)())
        arguments = ", ".join(
            f"{name}={'earlier' if name == 'keep_numbering' else repr(value)}"
            for name, value in self.get_params(deep=False).items()
            if name != "callback" and repr(value) != repr(defaults[name])
        )
        guidance = self._get_summary().fit_result.guidance
        row_guidance = "".join(f", {name}={name}" for name in list_row_guidance(guidance))
        command = f"covey.AutoCluster({arguments}).fit(table{row_guidance})"
        return render_segment_page(self._get_summary(), command=command)

    def _set_fitted_attributes(
        self, model: FittedModel, summary: FitSummary | None, profiles: ProfileRecords
    ) -> None:
        self.model_, self._fit_summary, self._saved_profiles = model, summary, profiles
        self.verdict_, self.evidence_ = model.verdict.level, model.verdict.evidence
        self.n_clusters_, self.clusters_ = model.n_clusters, np.array(list(model.cluster_sizes))
        self.stability_ = np.array([model.stability.get(i, np.nan) for i in model.cluster_sizes])
        self.algorithm_, self.view_ = model.best_entry.algorithm, model.best_entry.view
        self.params_, self.roles_ = model.best_entry.params, model.schema.roles
        self.stopped_early_ = model.search.stopped_early
        self.n_features_in_ = len(model.schema.names)
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in model.schema.names):
            self.feature_names_in_ = np.array(model.schema.names, dtype=object)

    def _load_rows(self, X: Any) -> pd.DataFrame:
        """Convert ``X`` to the rows that the model labels, which aggregates a log."""
        return aggregate_for_prediction(self._get_model(), to_dataframe(X))

    def _assign_clusters(self, frame: pd.DataFrame) -> Assignment:
        parse_issues, thread_count = ParseIssues(), resolve_thread_count(self.n_jobs)
        features = self._parse_features(frame, parse_issues)
        assignment = self.model_.assigner.assign_clusters(features, thread_count)
        warn_unseen_values(parse_issues, int(assignment.is_outlier.sum()), len(frame))
        self._warn_drift(features, assignment.labels)
        return assignment

    def _parse_features(self, frame: pd.DataFrame, parse_issues: ParseIssues) -> Features:
        model, column_count = self._get_model(), frame.shape[1]
        if isinstance(frame.columns, pd.RangeIndex) and column_count != self.n_features_in_:
            raise InputError(
                f"X has {column_count} features, but AutoCluster is expecting {self.n_features_in_}"
                " features as input: give the fitted columns in their order, or name them."
            )
        return model.parse_features(frame, parse_issues)

    def _get_model(self) -> FittedModel:
        if not hasattr(self, "model_"):
            raise NotFittedError("This AutoCluster is not fitted yet: call fit(table) first.")
        return self.model_

    def _get_summary(self) -> FitSummary:
        self._get_model()
        if self._fit_summary is None:
            raise NotFittedError("A loaded model does not hold the fitted rows: call fit(table).")
        return self._fit_summary

    def _get_profile_records(self) -> ProfileRecords:
        self._get_model()
        summary = self._fit_summary
        return summary.get_profile_records() if summary else self._saved_profiles
