"""Prediction and pickling for the AutoGluon classes that hold a fitted model."""

from typing import Any

import numpy as np
import pandas as pd

from covey.api.integration import FittedModel, decode_model, encode_model


class FittedModelMixin:
    """Mixin for a class whose ``model`` attribute is a ``FittedModel`` after fitting.

    AutoGluon pickles its models and feature generators. The pickled state holds ``model`` as the
    bytes of a versioned model file, so that it does not depend on covey's internal module paths.
    """

    model: FittedModel

    def __getstate__(self) -> dict[str, Any]:
        model = vars(self).get("model")
        return vars(self) | {"model": model and encode_model(model)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, model=state["model"] and decode_model(state["model"]))

    def _predict_memberships(self, X: pd.DataFrame) -> np.ndarray:
        """Return the membership probabilities of ``X``, of shape (rows, clusters)."""
        return self.model.assigner.predict_probabilities(self.model.parse_features(X))
