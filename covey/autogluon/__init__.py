"""Clustering for AutoGluon: a predictor, a model and a feature generator."""

from covey._utils.optional import require_optional

require_optional("autogluon", "covey.autogluon", "autogluon")

from autogluon.tabular.registry import ag_model_registry  # noqa: E402

from covey.autogluon.dtypes import with_numpy_dtypes  # noqa: E402
from covey.autogluon.generator import ClusterFeatureGenerator  # noqa: E402
from covey.autogluon.model import ClusterModel  # noqa: E402
from covey.autogluon.predictor import ClusterPredictor  # noqa: E402

# This makes the key "COVEY" valid in the hyperparameters of a TabularPredictor.
if ClusterModel.ag_key not in ag_model_registry.keys:
    ag_model_registry.add(ClusterModel)

__all__ = ["ClusterFeatureGenerator", "ClusterModel", "ClusterPredictor", "with_numpy_dtypes"]
