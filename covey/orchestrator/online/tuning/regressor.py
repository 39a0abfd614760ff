"""Prediction of a partition's adjusted Rand index (ARI) from its validity indices."""

import numpy as np

from covey.geometry.arrays import FloatArray
from covey.orchestrator.online.scaling import transform_to_quantiles
from covey.plugins import Bundle


def get_regressor_artifact_name(algorithm: str = "") -> str:
    """Return the artifact name of the regressor for ``algorithm``, or of the general one for ""."""
    return f"regressor.{algorithm}" if algorithm else "regressor"


class ARIRegressor:
    """A multi-layer perceptron that predicts the ARI.

    Parameters
    ----------
    artifact : Bundle
        A regressor artifact of the knowledge base.

    Attributes
    ----------
    index_names : list of str
        The validity indices that are its inputs, in column order.
    """

    def __init__(self, artifact: Bundle) -> None:
        self.index_names: list[str] = artifact.meta["indices"]
        self._quantiles = artifact.arrays["quantiles"]
        self._calibration = artifact.arrays.get("calibration")  # Version 1 has none.
        self._layers = [
            [artifact.arrays[f"{kind}{layer}"].astype(np.float32) for kind in ("weights", "bias")]
            for layer in range(artifact.meta["layers"])
        ]

    def predict(self, values: FloatArray) -> FloatArray:
        """Predict one ARI for each row of ``values``, of shape (n_partitions, n_indices)."""
        activations = transform_to_quantiles(values, self._quantiles).astype(np.float32)
        for weights, bias in self._layers[:-1]:
            activations = np.maximum(activations @ weights + bias, 0)
        weights, bias = self._layers[-1]
        outputs = (activations @ weights + bias)[:, 0].astype(np.float64)
        return outputs if self._calibration is None else np.interp(outputs, *self._calibration)
