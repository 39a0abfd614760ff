"""The meta-features of AutoClust: ten validity indices of the mean shift partition."""

import math

from covey.plugins import Context, MetaExtractor, Partition, Sample
from covey.plugins.boundary import compute_index, guard_plugin, validate_labels

CVI_NAMES = (
    "silhouette",
    "dunn",
    "c_index",
    "calinski_harabasz",
    "davies_bouldin",
    "s_dbw",
    "cdbw",
    "tau",
    "ratkowsky_lance",
    "mcclain_rao",
)

# The bandwidths to try, as fractions of the rows in a neighbourhood. The first is scikit-learn's.
_BANDWIDTH_QUANTILES = (0.3, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005)


def _has_version_1_values(context: Context) -> bool:
    """Return whether the knowledge base holds values that used the first bandwidth only."""
    stored = context.stored("meta_features.autoclust")
    return stored is not None and stored.meta.get("version", 1) == 1


def extract_meta_features(sample: Sample, context: Context) -> dict[str, float]:
    """Cluster ``sample`` with mean shift and compute each index in `CVI_NAMES`.

    No index is defined for one cluster, so the bandwidth is reduced until there are several. It is
    not reduced if the result will be compared with stored values for which it was not.

    A non-finite index becomes 0. Values are clipped at 1e6, because some indices diverge on
    clusters of duplicate rows.
    """
    workspace, components = sample.workspace, context.components
    for quantile in _BANDWIDTH_QUANTILES[: 1 if _has_version_1_values(context) else None]:
        with guard_plugin("algorithm", "mean_shift"):
            params = {"quantile": quantile}
            labels = components.algorithms["mean_shift"].fit(workspace, params, context.seed)
            partition = Partition(workspace, validate_labels(labels, workspace))
        if partition.k > 1:
            break
    values = {name: compute_index(components.cvis[name], partition) for name in CVI_NAMES}
    return {
        name: min(value, 1e6) if math.isfinite(value) else 0.0 for name, value in values.items()
    }


EXTRACTOR = MetaExtractor(
    "autoclust", extract_meta_features, description="Ten indices of the mean shift partition."
)
