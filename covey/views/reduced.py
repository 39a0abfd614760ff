"""Views that reduce the influence of noise columns and near-duplicate columns."""

import numpy as np

from covey.geometry.columns import DIP_SIGNIFICANCE_THRESHOLD, get_column_statistics
from covey.geometry.principal import compute_principal_axes
from covey.plugins import Arrays, Features
from covey.views.encoding import transform_features
from covey.views.scaled import add_uniform_weights, fit_log_encoding, fit_standard_view

_MAX_COMPONENTS = 6


def fit_relevant_view(features: Features) -> Arrays | None:
    """Weight each column by its dependence or multimodality, discounted for near-duplicates."""
    statistics = get_column_statistics(features)
    dependence = statistics.dependence_scores / max(statistics.dependence_scores.max(), 0.1)
    multimodality = np.clip((statistics.dip_depths - DIP_SIGNIFICANCE_THRESHOLD) / 3, 0, 1)
    weights = np.maximum(dependence, multimodality) / np.sqrt(statistics.duplicate_counts)
    for block in features.blocks:
        weights[block.columns] = weights[block.columns].max()
    state = fit_standard_view(features)
    if state is None or not weights[statistics.is_usable].any():
        return None
    columns = np.concatenate([state["number_columns"], state["category_columns"]])
    state["weights"] = state["weights"] * weights[columns]
    if not (keep_mask := state["weights"] > 0).all():
        state["projection"] = np.eye(len(keep_mask))[:, keep_mask]
    return state


def fit_components_view(features: Features) -> Arrays | None:
    """Keep the leading principal components, partly whitened so that none dominates."""
    state = add_uniform_weights(fit_log_encoding(features), features)
    if state is None or len(state["weights"]) < 3:
        return None
    directions, variances = compute_principal_axes(transform_features(state, features))
    count = int(np.clip(np.count_nonzero(variances > 1.1 * variances.mean()), 2, _MAX_COMPONENTS))
    return state | {"projection": directions[:, :count] / variances[:count] ** 0.25}
