"""Training of the regressors that predict a partition's ARI from its validity indices."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from covey.geometry.arrays import FloatArray
from covey.meta_extractors import autoclust
from covey.orchestrator.offline.grid_search import SearchResults, group_by_algorithm
from covey.orchestrator.online.scaling import transform_to_quantiles
from covey.orchestrator.online.tuning.regressor import get_regressor_artifact_name
from covey.plugins import Bundle, Context

# The inputs (AutoClust's indices except S_Dbw) and the layers are those of the clustering thesis.
INDEX_NAMES = [name for name in autoclust.CVI_NAMES if name != "s_dbw"]
_HIDDEN_LAYER_SIZES = (128,) * 10

_BATCH_SIZE = 128
_EPOCH_COUNT = 15
_WEIGHT_DECAY = 0.05
_MAX_EXAMPLE_COUNT = 6000
_QUANTILE_COUNT = 33
_CALIBRATION_BIN_COUNT = 12
# The weight of the raw output in the calibrated one. It keeps the calibration strictly increasing.
_RAW_OUTPUT_WEIGHT = 0.05


def train_regressors(
    search_results: SearchResults, context: Context, seed: int | None = None
) -> dict[str, Bundle]:
    """Train a regressor per searched algorithm, and a general one for all other algorithms.

    Each uses every table. The clustering thesis uses only those on which the algorithm is the best,
    which are so few that the regressor memorizes their levels of ARI.

    Parameters
    ----------
    search_results : dict of str to dict of str to GridSearchResult
        The results of the training tables, with validity indices.
    context : Context
        Provides the default seed.
    seed : int, optional
        The random seed.

    Returns
    -------
    dict of str to Bundle
        The regressors by artifact name, except those that have no training example.
    """
    frames = {
        get_regressor_artifact_name(name): [result.sampled_partitions for result in column.values()]
        for name, column in group_by_algorithm(search_results).items()
    }
    frames[get_regressor_artifact_name()] = list_partition_frames(search_results)
    seed = context.seed if seed is None else seed
    regressors = {name: train_regressor(frames[name], seed) for name in frames}
    return {name: bundle for name, bundle in regressors.items() if bundle is not None}


def list_partition_frames(search_results: SearchResults) -> list[pd.DataFrame]:
    """Return the ``sampled_partitions`` of every algorithm on every table."""
    return [result.sampled_partitions for row in search_results.values() for result in row.values()]


def build_examples(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return the ARI and ``INDEX_NAMES`` of the partitions that have at least two clusters."""
    examples = pd.concat(frames, ignore_index=True)
    return examples[examples["n_clusters"] > 1].reindex(columns=["ari", *INDEX_NAMES])


def train_regressor(frames: Sequence[pd.DataFrame], seed: int) -> Bundle | None:
    """Train one regressor on ``sampled_partitions`` frames. Return None if there is no example."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

    examples = build_examples(frames) if frames else pd.DataFrame()
    if examples.empty:
        return None
    examples = examples.sample(min(len(examples), _MAX_EXAMPLE_COUNT), random_state=seed)
    index_values = examples[INDEX_NAMES]
    quantiles = index_values.quantile(np.linspace(0, 1, _QUANTILE_COUNT)).fillna(0).to_numpy()
    inputs = transform_to_quantiles(index_values.to_numpy(), quantiles).astype(np.float32)
    network = MLPRegressor(
        hidden_layer_sizes=_HIDDEN_LAYER_SIZES,
        alpha=_WEIGHT_DECAY,
        batch_size=min(_BATCH_SIZE, len(examples)),
        max_iter=_EPOCH_COUNT,
        n_iter_no_change=_EPOCH_COUNT,
        random_state=seed,
    )
    # The epoch count is fixed intentionally: stopping before convergence regularizes the network.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(inputs, examples["ari"].to_numpy(np.float32))
    calibration = _fit_calibration(network.predict(inputs), examples["ari"].to_numpy())
    arrays = {"quantiles": quantiles, "calibration": calibration}
    for layer, (weights, bias) in enumerate(zip(network.coefs_, network.intercepts_, strict=True)):
        # Half precision halves the file size and changes a prediction by about 0.001.
        arrays |= {f"weights{layer}": weights.astype(np.float16), f"bias{layer}": bias}
    return Bundle({"indices": list(INDEX_NAMES), "layers": len(network.coefs_)}, arrays)


def _fit_calibration(outputs: FloatArray, ari: FloatArray) -> FloatArray:
    """Return the knots, of shape (2, n_knots), of an increasing map from output to median ARI.

    The network estimates the mean, which a few easy tables raise far above the typical ARI. An
    increasing map corrects that, and leaves the order of the partitions unchanged.
    """
    bins = pd.qcut(outputs, _CALIBRATION_BIN_COUNT, labels=False, duplicates="drop")
    medians = pd.DataFrame({"output": outputs, "ari": ari}).groupby(bins, dropna=False).median()
    knots, levels = medians["output"].to_numpy(), np.sort(medians["ari"])
    levels = levels + _RAW_OUTPUT_WEIGHT * (knots - levels)
    # Beyond the outer bins, the map has a small slope below, and a slope of 1 above.
    lowest, highest = (
        [knots[0] - 1, levels[0] - _RAW_OUTPUT_WEIGHT],
        [knots[-1] + 2, levels[-1] + 2],
    )
    return np.column_stack([lowest, [knots, levels], highest])
