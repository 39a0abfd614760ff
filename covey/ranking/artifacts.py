"""Look-up of the ranker and verdict artifacts, and the stored form of the ranker's networks."""

from collections.abc import Sequence

import numpy as np

from covey.errors import InputError
from covey.geometry.arrays import FloatArray
from covey.nn.layers import Weights
from covey.plugins import Bundle, Context


def require_artifact(name: str, context: Context) -> Bundle:
    """Return the artifact ``name`` from the knowledge base, or raise ``InputError`` if absent."""
    if (artifact := context.stored(name)) is None:
        raise InputError(
            f"The knowledge base has no {name}; run 'covey learn' on it with the 'train' extra "
            "installed, or use the embedded one."
        )
    return artifact


def serialize_ranker(
    networks: Sequence[Weights], feature_names: Sequence[str], means: FloatArray, stds: FloatArray
) -> Bundle:
    """Build the ranker artifact.

    Parameters
    ----------
    networks : sequence of mapping of str to ndarray
        Parameters of each ensemble member, under the layer names of ``get_layer_shapes``.
    feature_names : sequence of str
        Names of the input features, in column order.
    means, stds : ndarray of shape (n_features,)
        Training-set statistics for ``normalize_features``.

    Returns
    -------
    Bundle
        The artifact, with each parameter stacked over the ensemble members.
    """
    arrays = {name: np.stack([network[name] for network in networks]) for name in networks[0]}
    meta = {"feature_names": feature_names, "ensemble_size": len(networks)}
    return Bundle(meta, arrays | {"feature_means": means, "feature_stds": stds})


def deserialize_network(ranker: Bundle, member_index: int) -> Weights:
    """Return the parameters of one ensemble member of ``ranker``."""
    return {name: array[member_index] for name, array in ranker.arrays.items() if "." in name}
