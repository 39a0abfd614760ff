"""A clustering predictor with the interface of AutoGluon's ``TabularPredictor``."""

import logging
import os
import time
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from autogluon.common.utils.log_utils import verbosity2loglevel
from autogluon.common.utils.utils import setup_outputdir

from covey._utils.validation import StrPath, as_list
from covey._utils.version import __version__
from covey.api.cluster import AutoCluster
from covey.api.components import get_algorithm_name
from covey.api.integration import Features, Progress, find_column_indices, to_dataframe
from covey.api.model_evaluation import (
    compute_agreements,
    compute_permutation_importance,
    evaluate_model,
)
from covey.autogluon.options import (
    Hyperparameters,
    check_option_names,
    convert_hyperparameters,
    convert_presets,
)
from covey.autogluon.storage import load_predictor, save_predictor
from covey.errors import InputError

# A child of AutoGluon's logger inherits its handlers. Each predictor filters by its own
# ``verbosity``, so the level of AutoGluon's logger is never changed.
logger = logging.getLogger("autogluon.covey")
logger.setLevel(logging.DEBUG)

_MAX_MODELS = 10
_DEFAULT_INDICES = ("silhouette", "calinski_harabasz", "davies_bouldin")
_IMPORTANCE_ROWS = 2000


class ClusterPredictor:
    """Cluster a table, and assign new rows to the clusters.

    Parameters
    ----------
    label : str or int, optional
        The column of true classes. It is excluded from the fit, and used by ``evaluate``.
    eval_metric : str, optional
        The validity index that selects the solution, instead of the learned ranker.
    path : path, optional
        The directory that ``fit`` saves to; by default a new one in ``AutogluonModels``.
    verbosity : int
        0 is silent, 2 logs the result, and 3 logs each stage.
    sample_weight : str or int, optional
        The column of row weights. It is excluded from the features.

    Attributes
    ----------
    clusterer : AutoCluster
        The fitted estimator, which provides ``profiles()`` and ``report()``.
    """

    problem_type = "clustering"

    def __init__(
        self,
        label: str | int | None = None,
        *,
        eval_metric: str | None = None,
        path: StrPath | None = None,
        verbosity: int = 2,
        sample_weight: str | int | None = None,
    ) -> None:
        self.label, self.eval_metric, self.verbosity = label, eval_metric, verbosity
        self.sample_weight = sample_weight
        self.path: str = ""
        if path:
            self.path = setup_outputdir(os.fspath(path), warn_if_exist=False, create_dir=False)
        self._clusterers: dict[str, AutoCluster] = {}
        self._leaderboard, self._model_best = pd.DataFrame(), ""
        self._training_sample: Features | None = None
        self._fit_time = 0.0

    def fit(
        self,
        train_data: Any,
        time_limit: float | None = None,
        presets: str | Sequence[str] | None = None,
        hyperparameters: Hyperparameters | str | None = None,
        *,
        num_cpus: int | str | None = None,
        excluded_model_types: str | Sequence[str] | None = None,
        **options: Any,
    ) -> Self:
        """Cluster ``train_data``, and save the predictor to ``path``.

        Parameters
        ----------
        train_data : DataFrame, array, Polars or Arrow table, or path
        time_limit : float, optional
            The time limit in seconds.
        presets : str or sequence of str, optional
            "fast", "medium_quality" (the default) or "best_quality". The last one applies.
        hyperparameters : dict, optional
            For each algorithm to search, a dict of fixed values or AutoGluon search spaces, or a
            list of such dicts.
        num_cpus : int or "auto", optional
            The number of threads; "auto" is one per core. By default, one.
        excluded_model_types : str or sequence of str, optional
            The algorithms not to search.
        **options
            Other options of ``AutoCluster``, such as ``k``.

        Returns
        -------
        ClusterPredictor
            This predictor.
        """
        start_time, frame = time.monotonic(), to_dataframe(train_data)
        check_option_names(options)
        excluded_names = [get_algorithm_name(name) for name in as_list(excluded_model_types)]
        options = {
            "objective": self.eval_metric,
            "callback": self._log_progress,
            "n_jobs": -1 if num_cpus == "auto" else num_cpus,
            **convert_presets(presets),
            **options,
            **convert_hyperparameters(hyperparameters, options),
            "ignore": [
                *as_list(options.get("ignore")),
                *as_list(self.label),
                *as_list(self.sample_weight),
            ],
            "exclude": [*as_list(options.get("exclude")), *excluded_names],
        }
        weights = None if self.sample_weight is None else _get_column(frame, self.sample_weight)
        self._log_message(f"Clustering {len(frame):,} rows of {frame.shape[1]:,} columns ...")
        estimator = AutoCluster(time_limit=time_limit, **options)
        best, *others = estimator._fit_models(frame, weights, _MAX_MODELS)
        others.sort(key=lambda other: -np.nan_to_num(other.model_.best_entry.score, nan=-np.inf))
        clusterers = [clusterer.set_params(callback=None) for clusterer in (best, *others)]
        agreements = compute_agreements([clusterer.labels_ for clusterer in clusterers])
        entries = pd.DataFrame([clusterer.model_.best_entry for clusterer in clusterers])
        self._leaderboard = self._format_leaderboard(entries.assign(agreement=agreements))
        self._clusterers = dict(zip(self._leaderboard["model"], clusterers, strict=True))
        self._model_best = self.model_names()[0]
        self._training_sample = self._sample_features(frame, _IMPORTANCE_ROWS)
        self._fit_time = time.monotonic() - start_time
        self._log_message(
            f"Found {best.n_clusters_} clusters with {best.algorithm_} in "
            f"{self._fit_time:.1f}s. Structure: {best.verdict_}."
        )
        self.save()
        return self

    @property
    def is_fit(self) -> bool:
        """Whether the predictor was fitted or loaded."""
        return bool(self._clusterers)

    @property
    def clusterer(self) -> AutoCluster:
        """The fitted estimator of ``model_best``."""
        return self._get_clusterer(None)

    @property
    def model_best(self) -> str:
        """The name of the model that predicts by default."""
        if not self.is_fit:
            raise InputError("This ClusterPredictor is not fit yet: call fit(train_data) first.")
        return self._model_best

    def model_names(self) -> list[str]:
        """Return the names of the models that can predict, in the order of the leaderboard."""
        return list(self._clusterers)

    def set_model_best(self, model: str, save_trainer: bool = False) -> None:
        """Make ``model``, one of ``model_names()``, the default. ``save_trainer`` also saves."""
        self._get_clusterer(model)
        self._model_best = model
        if save_trainer:
            self.save()

    def features(self) -> list[Hashable]:
        """Return the names of the columns that prediction requires."""
        return [column.name for column in self.clusterer.model_.schema.input_columns]

    def predict(
        self, data: Any, model: str | None = None, as_pandas: bool = True
    ) -> pd.Series | np.ndarray:
        """Predict the cluster of each row.

        Parameters
        ----------
        data : DataFrame, array, Polars or Arrow table, or path
        model : str, optional
            One of ``model_names()``; by default ``model_best``.
        as_pandas : bool
            Whether to return a Series with the index of ``data`` instead of an array.

        Returns
        -------
        Series or ndarray
            The cluster IDs.
        """
        labels = self._get_clusterer(model).predict(frame := to_dataframe(data))
        return pd.Series(labels, index=frame.index, name="cluster") if as_pandas else labels

    def predict_proba(
        self, data: Any, model: str | None = None, as_pandas: bool = True
    ) -> pd.DataFrame | np.ndarray:
        """Predict the cluster membership probabilities of each row.

        Parameters
        ----------
        data : DataFrame, array, Polars or Arrow table, or path
        model : str, optional
            One of ``model_names()``; by default ``model_best``.
        as_pandas : bool
            Whether to return a DataFrame with the index of ``data`` instead of an array.

        Returns
        -------
        DataFrame or ndarray
            One column for each cluster ID.
        """
        clusterer = self._get_clusterer(model)
        values = clusterer.predict_proba(frame := to_dataframe(data))
        return pd.DataFrame(values, frame.index, clusterer.clusters_) if as_pandas else values

    def leaderboard(self, data: Any = None) -> pd.DataFrame:
        """List the models. Higher scores are better.

        Parameters
        ----------
        data : DataFrame, array, Polars or Arrow table, or path, optional
            Rows on which to compute ``score_test``. It is ``eval_metric`` if that is set, else the
            adjusted Rand index with the ``label`` column if ``data`` has it, else the silhouette.

        Returns
        -------
        DataFrame
            The model that ``fit`` selected comes first, and ``agreement`` is the adjusted Rand
            index with it. With ``data``, the rows are sorted by ``score_test``.
        """
        self._get_clusterer(None)
        if data is None:
            return self._leaderboard.copy()
        frame = to_dataframe(data)
        metric = self.eval_metric
        if metric in (None, "ranker", "regressor"):
            metric = "adjusted_rand" if self._has_label(frame) else None
        table = self._leaderboard[self._leaderboard["model"].isin(self.model_names())].copy()
        table.insert(
            1, "score_test", [self._score_model(name, frame, metric) for name in table["model"]]
        )
        table.insert(2, "test_metric", metric or "silhouette")
        return table.sort_values("score_test", ascending=False, kind="stable", ignore_index=True)

    def evaluate(self, data: Any, labels: Any = None, model: str | None = None) -> dict[str, float]:
        """Score the predicted clusters of ``data``.

        Parameters
        ----------
        data : DataFrame, array, Polars or Arrow table, or path
        labels : column name or array-like, optional
            The true classes; by default the ``label`` column, if ``data`` has it.
        model : str, optional
            One of ``model_names()``; by default ``model_best``.

        Returns
        -------
        dict
            Validity indices, signed so that higher is better. With true classes, also
            ``adjusted_rand`` and ``normalized_mutual_info``.
        """
        frame = to_dataframe(data)
        if labels is None and self._has_label(frame):
            labels = self.label
        if isinstance(labels, str | int):
            labels = _get_column(frame, labels)
        indices = list(dict.fromkeys([*as_list(self.eval_metric), *_DEFAULT_INDICES]))
        return evaluate_model(self._get_clusterer(model).model_, frame, indices, labels)

    def feature_importance(
        self,
        data: Any = None,
        subsample_size: int = _IMPORTANCE_ROWS,
        num_shuffle_sets: int = 3,
        model: str | None = None,
    ) -> pd.DataFrame:
        """Measure the fraction of rows that change cluster when each column is permuted.

        Parameters
        ----------
        data : DataFrame, array, Polars or Arrow table, or path, optional
            By default a sample of the training rows, which a loaded predictor does not have.
        subsample_size : int
            The maximum number of rows to use.
        num_shuffle_sets : int
            The number of permutations of each column.
        model : str, optional
            One of ``model_names()``; by default ``model_best``.

        Returns
        -------
        DataFrame
            The ``importance``, ``stddev`` and ``n`` of each column, by descending importance.
        """
        fitted_model = self._get_clusterer(model).model_
        rows = (
            self._training_sample if data is None else self._sample_features(data, subsample_size)
        )
        if rows is None:
            raise InputError("data is None and a loaded predictor holds no rows: pass a table.")
        rows = rows.take_rows(slice(subsample_size))
        return compute_permutation_importance(fitted_model, rows, num_shuffle_sets)

    def fit_summary(self) -> dict[str, Any]:
        """Return the verdict, cluster sizes, column roles and leaderboard, and log the latter."""
        clusterer, leaderboard = self.clusterer, self.leaderboard()
        by_model = leaderboard.set_index("model")
        self._log_message(leaderboard.head(10).to_string(index=False))
        return {
            "problem_type": self.problem_type,
            "verdict": clusterer.verdict_,
            "n_clusters": clusterer.n_clusters_,
            "cluster_sizes": dict(clusterer.model_.cluster_sizes),
            "columns": clusterer.roles_,
            "model_best": self.model_best,
            "model_types": by_model["algorithm"].to_dict(),
            "model_performance": by_model["score_val"].to_dict(),
            "model_hyperparams": by_model["params"].to_dict(),
            "fit_time": self._fit_time,
            "stopped_early": clusterer.stopped_early_,
            "leaderboard": leaderboard,
        }

    def info(self) -> dict[str, Any]:
        """Return the settings of the predictor and, under "model_info", the facts of each model."""
        model = self.clusterer.model_
        records = self._leaderboard.set_index("model").to_dict("index")
        return {
            "path": self.path,
            "version": __version__,
            "problem_type": self.problem_type,
            "label": self.label,
            "eval_metric": self.eval_metric or "ranker",
            "features": self.features(),
            "random_state": model.search.seed,
            "num_rows_train": model.search.n_rows,
            "time_fit_total": self._fit_time,
            "best_model": self.model_best,
            "num_models_trained": len(self._clusterers),
            "model_info": {
                name: {
                    "name": name,
                    "model_type": clusterer.algorithm_,
                    "hyperparameters": clusterer.params_,
                    "view": clusterer.view_,
                    "val_score": records[name]["score_val"],
                    "verdict": clusterer.verdict_,
                    "cluster_sizes": dict(clusterer.model_.cluster_sizes),
                }
                for name, clusterer in self._clusterers.items()
            },
        }

    def save(self) -> None:
        """Write the predictor to the directory ``path``, without pickle."""
        settings = {
            "label": self.label,
            "eval_metric": self.eval_metric,
            "sample_weight": self.sample_weight,
            "verbosity": self.verbosity,
            "fit_time": self._fit_time,
            "model_best": self.model_best,
            "leaderboard": self._leaderboard.to_dict("records"),
        }
        self.path = self.path or setup_outputdir(None)
        save_predictor(Path(self.path), settings, self._clusterers)
        self._log_message(f"Saved. To load: ClusterPredictor.load({self.path!r})")

    @classmethod
    def load(cls, path: StrPath, verbosity: int | None = None) -> Self:
        """Load a saved predictor.

        Parameters
        ----------
        path : path
            The directory that ``fit`` or ``save`` wrote.
        verbosity : int, optional
            By default the saved value.

        Returns
        -------
        ClusterPredictor
        """
        settings, best, others = load_predictor(path := Path(path).expanduser())
        predictor = cls(
            settings["label"],
            eval_metric=settings["eval_metric"],
            path=path,
            verbosity=settings["verbosity"] if verbosity is None else verbosity,
            sample_weight=settings.get("sample_weight"),
        )
        if settings["version"] == 1:  # It lists the top candidates, but stores only the first.
            table = predictor._format_leaderboard(best.leaderboard())
        else:
            table = pd.DataFrame(settings["leaderboard"]).astype({"score_val": float})
        predictor._leaderboard, predictor._fit_time = table, settings["fit_time"]
        predictor._model_best = settings.get("model_best", table["model"][0])
        stored = others | {predictor._model_best: best}
        predictor._clusterers = {name: stored[name] for name in table["model"] if name in stored}
        return predictor

    def set_verbosity(self, verbosity: int) -> None:
        """Set ``verbosity`` for this predictor only."""
        self.verbosity = verbosity

    def _get_clusterer(self, model: str | None) -> AutoCluster:
        default_name = self.model_best
        if (name := default_name if model is None else model) not in self.model_names():
            raise InputError(
                f"There is no model {model!r}; choose from {', '.join(self._clusterers)}."
            )
        return self._clusterers[name]

    def _has_label(self, frame: pd.DataFrame) -> bool:
        return self.label is not None and self.label in frame

    def _score_model(self, name: str, frame: pd.DataFrame, metric: str | None) -> float:
        if metric is None:
            return self._clusterers[name].score(frame)
        model = self._clusterers[name].model_
        if metric == "adjusted_rand":
            return evaluate_model(model, frame, [], _get_column(frame, self.label))[metric]
        return evaluate_model(model, frame, [metric])[metric]

    def _format_leaderboard(self, table: pd.DataFrame) -> pd.DataFrame:
        ordinals = table.groupby("algorithm").cumcount() + 1
        table.insert(0, "model", table["algorithm"] + "_" + ordinals.astype(str))
        table.insert(1, "score_val", table.pop("score"))
        table.insert(2, "eval_metric", self.eval_metric or "ranker")
        return table

    def _sample_features(self, data: Any, max_rows: int) -> Features:
        frame, model = to_dataframe(data), self.clusterer.model_
        return model.parse_features(frame.sample(min(max_rows, len(frame)), random_state=0))

    def _log_progress(self, progress: Progress) -> None:
        # Level 15 is AutoGluon's verbosity 3.
        self._log_message(f"\t{progress.stage}: {progress.done} of {progress.total}", level=15)

    def _log_message(self, message: str, level: int = logging.INFO) -> None:
        if level >= verbosity2loglevel(self.verbosity):
            logger.log(level, message)


def _get_column(frame: pd.DataFrame, name: Hashable) -> pd.Series:
    return frame.iloc[:, find_column_indices([name], frame.columns.tolist())[0]]
