"""An AutoGluon feature generator that adds cluster features."""

from typing import Any

import numpy as np
import pandas as pd
from autogluon.features.generators import AbstractFeatureGenerator

from covey.api.cluster import AutoCluster
from covey.api.integration import make_unique_name
from covey.autogluon.columns import restrict_column_options
from covey.autogluon.mixin import FittedModelMixin


class ClusterFeatureGenerator(FittedModelMixin, AbstractFeatureGenerator):
    """Generate the category ``cluster`` and a probability ``cluster_membership_N`` per cluster.

    The clusters are fitted on the rows passed to ``fit``, without the label.

    Parameters
    ----------
    **kwargs
        Options of ``AutoCluster``, such as ``k`` or ``preset``, and arguments of AutoGluon's
        ``AbstractFeatureGenerator``.
    """

    def __init__(self, **kwargs: Any) -> None:
        option_names = AutoCluster().get_params()
        self.options = {name: kwargs.pop(name) for name in option_names if name in kwargs}
        super().__init__(**kwargs)
        self._column_name = "cluster"

    @staticmethod
    def get_default_infer_features_in_args() -> dict[str, Any]:
        """Select every input column, because covey infers the column roles itself."""
        return {}

    def _fit_transform(self, X: pd.DataFrame, **kwargs: Any) -> tuple[pd.DataFrame, dict]:
        options = restrict_column_options(self.options, list(X.columns))
        self.model = AutoCluster(**options).fit(X).model_
        prefixes = [str(name).partition("_membership_")[0] for name in X.columns]
        self._column_name = make_unique_name("cluster", prefixes)
        return self._transform(X), {}

    def _transform(self, X: pd.DataFrame) -> pd.DataFrame:
        memberships, cluster_ids = self._predict_memberships(X), list(self.model.cluster_sizes)
        names = [f"{self._column_name}_membership_{cluster_id}" for cluster_id in cluster_ids]
        output = pd.DataFrame(memberships.astype(np.float32), index=X.index, columns=names)
        labels = pd.Categorical.from_codes(memberships.argmax(axis=1), cluster_ids)
        output.insert(0, self._column_name, labels)
        return output
