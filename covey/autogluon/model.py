"""An AutoGluon model that predicts from cluster memberships."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from autogluon.core.models import AbstractModel

from covey._utils.validation import as_list
from covey.api.cluster import AutoCluster
from covey.api.model_evaluation import evaluate_model
from covey.autogluon.columns import (
    find_date_columns,
    find_generated_columns,
    restrict_column_options,
)
from covey.autogluon.mixin import FittedModelMixin
from covey.autogluon.options import check_option_names

# The pseudo-count that shrinks the target mean of a small cluster towards the global mean.
_PRIOR_WEIGHT = 1.0


class ClusterModel(FittedModelMixin, AbstractModel):
    """Predict the mean target of a row's clusters or, if fitted without labels, its cluster.

    Labels never influence the clusters.

    Parameters
    ----------
    *args, **kwargs
        The arguments of AutoGluon's ``AbstractModel``. ``hyperparameters`` holds options of
        ``AutoCluster``.
    """

    ag_key = "COVEY"
    ag_name = "Cluster"
    seed_name = "seed"
    default_random_seed = 0
    _supported_problem_types = ["binary", "multiclass", "regression"]  # noqa: RUF012
    # The shape is (clusters, outputs). None means that the model was fitted without labels.
    _target_means: np.ndarray | None = None
    _date_columns: Sequence[str] = ()

    def _fit(
        self,
        X: pd.DataFrame,
        y: pd.Series | None = None,
        time_limit: float | None = None,
        sample_weight: Any = None,
        num_cpus: int | None = None,
        **kwargs: Any,
    ) -> None:
        self._date_columns = find_date_columns(self.feature_metadata)
        X = self.preprocess(X)
        options = {"time_limit": time_limit, "n_jobs": num_cpus, **self._get_model_params()}
        check_option_names(options)
        if options.get("random_state") is not None:
            options.pop("seed", None)  # AutoGluon sets it for each fold.
        if y is not None:  # Without labels, no feature generator has changed the columns.
            options = restrict_column_options(options, list(X.columns))
        generated = set(find_generated_columns(self.feature_metadata)) - set(
            options.get("roles") or {}
        )
        options["ignore"] = [*as_list(options.get("ignore")), *sorted(generated)]
        # With labels, the weights may be derived from the class frequencies.
        row_weights = sample_weight if y is None else None
        self.model = AutoCluster(**options).fit(X, sample_weight=row_weights).model_
        self._target_means = None if y is None else self._average_targets(X, y, sample_weight)

    def _preprocess(self, X: pd.DataFrame, **kwargs: Any) -> pd.DataFrame:
        X = super()._preprocess(X, **kwargs)
        return X.assign(**{name: pd.to_datetime(X[name]) for name in self._date_columns})

    def _average_targets(self, X: pd.DataFrame, y: pd.Series, sample_weight: Any) -> np.ndarray:
        """Return the smoothed mean target, or class frequencies, of each cluster."""
        if self.problem_type == "regression":
            targets = np.asarray(y, dtype=np.float64)[:, None]
        else:
            targets = np.eye(self.num_classes)[np.asarray(y, dtype=np.int64)]
        weights = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, float)
        memberships = self._predict_memberships(X) * (weights / weights.mean())[:, None]
        global_mean = np.average(targets, axis=0, weights=weights)
        totals = memberships.T @ targets + _PRIOR_WEIGHT * global_mean
        return totals / (memberships.sum(axis=0)[:, None] + _PRIOR_WEIGHT)

    def _predict_proba(self, X: pd.DataFrame, **kwargs: Any) -> np.ndarray:
        memberships = self._predict_memberships(self.preprocess(X, **kwargs))
        if self._target_means is None:
            return memberships
        predictions = memberships @ self._target_means
        return predictions if self.problem_type == "multiclass" else predictions[:, -1]

    def predict(self, X: pd.DataFrame, **kwargs: Any) -> np.ndarray:
        """Predict one value for each row.

        Parameters
        ----------
        X : DataFrame
        **kwargs
            Passed to ``AbstractModel.predict``.

        Returns
        -------
        ndarray
            The predicted targets, or cluster IDs if the model was fitted without labels.
        """
        if self._target_means is not None:
            return super().predict(X, **kwargs)
        return self.model.assigner.assign_clusters(self.model.parse_features(X)).labels

    def score(self, X: pd.DataFrame, y: Any = None, *args: Any, **kwargs: Any) -> float:
        """Score the predictions for ``X``.

        Parameters
        ----------
        X : DataFrame
        y : array-like, optional
            The true labels.
        *args, **kwargs
            Passed to ``AbstractModel.score``.

        Returns
        -------
        float
            AutoGluon's evaluation metric. If the model was fitted without labels, the adjusted
            Rand index with ``y``, or the silhouette if ``y`` is None.
        """
        if self._target_means is not None:
            return super().score(X, y, *args, **kwargs)
        scores = evaluate_model(self.model, X, ["silhouette"] if y is None else [], y)
        return scores["silhouette" if y is None else "adjusted_rand"]
