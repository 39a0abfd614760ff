"""Five third-party libraries as covey components. NOTICE lists their licences.

Each library is imported on first use, because every covey command loads every plugin.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

import covey
from covey.plugins import (
    Algorithm,
    Arrays,
    Choice,
    Context,
    Features,
    Int,
    MetaExtractor,
    Params,
    Sample,
    View,
    Workspace,
)

# A saved model may not contain a row, so each medoid is replaced by a summary of this many rows.
MEDOID_GROUP_SIZE = 5


def discretize_columns(features: Features, medians: np.ndarray) -> np.ndarray:
    """Return the category codes, whether each number exceeds its median, and -1 where missing."""
    codes = np.where(features.categorical, features.values, features.values > medians)
    return np.where(np.isnan(features.values), -1, codes).astype(np.int64)


def learn_kmodes(workspace: Workspace, params: Params, seed: int) -> Arrays:
    """Fit k-modes to the raw columns, and return its modes."""
    from kmodes.kmodes import KModes

    medians = np.nanmedian(workspace.features.values, axis=0)
    model = KModes(**params, init="Cao", n_init=1, max_iter=10, random_state=seed)
    model.fit(discretize_columns(workspace.features, medians))
    return {"medians": medians, "modes": model.cluster_centroids_}


def predict_kmodes(state: Arrays, workspace: Workspace) -> np.ndarray:
    """Label each row by the mode with the fewest mismatches."""
    codes = discretize_columns(workspace.features, state["medians"])
    return (codes[:, None] != state["modes"]).sum(axis=2).argmin(axis=1)


def list_kmodes_configurations(
    workspace: Workspace, cluster_counts: Sequence[int], preset: str
) -> list[Params]:
    """Skip tables without categories, and otherwise try the five smallest cluster counts."""
    has_categories = workspace.features.categorical.any()
    return [{"n_clusters": k} for k in cluster_counts[:5]] if has_categories else []


def compute_gower_distances(features: Features, rows: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Return Gower's distance from each row of ``features`` to each of ``rows``."""
    totals, counts = np.zeros((2, features.n_rows, len(rows)))
    for column, is_categorical in enumerate(features.categorical):
        differences = np.abs(features.values[:, column, None] - rows[:, column])
        totals += np.nan_to_num(
            np.sign(differences) if is_categorical else differences / spans[column]
        )
        counts += ~np.isnan(differences)
    return totals / np.maximum(counts, 1)


def learn_gower_kmedoids(workspace: Workspace, params: Params, seed: int) -> Arrays:
    """Run FasterPAM on Gower's distances, and return the smoothed medoids."""
    from kmedoids import fasterpam

    features = workspace.features
    spans = np.nanmax(features.values, axis=0) - np.nanmin(features.values, axis=0)
    spans = np.where(spans > 0, spans, 1.0)
    distances = workspace.shared(
        "gower", lambda: compute_gower_distances(features, features.values, spans)
    )
    medoids = fasterpam(distances, params["n_clusters"], random_state=seed, n_cpu=1).medoids
    groups = features.values[
        np.argsort(distances[medoids], axis=1, kind="stable")[:, :MEDOID_GROUP_SIZE]
    ]
    groups = np.ma.masked_invalid(groups)
    centres = np.ma.where(
        features.categorical,
        np.ma.sort(groups, axis=1)[:, groups.shape[1] // 2],
        groups.mean(axis=1),
    )
    return {"spans": spans, "centres": centres.filled(np.nan)}


def predict_gower_kmedoids(state: Arrays, workspace: Workspace) -> np.ndarray:
    """Label each row by the nearest medoid in Gower's distance."""
    return compute_gower_distances(workspace.features, state["centres"], state["spans"]).argmin(
        axis=1
    )


def create_genie(**params: Any) -> Any:
    """Create genieclust's estimator."""
    from genieclust import Genie

    return Genie(**params)


def create_umap() -> Any:
    """Create a UMAP transformer with the settings that its authors advise for clustering."""
    from umap import UMAP

    return UMAP(n_components=4, min_dist=0.0, n_jobs=1)


def extract_pymfe_features(sample: Sample, context: Context) -> dict[str, float]:
    """Compute pymfe's unsupervised statistical meta-features."""
    from pymfe.mfe import MFE

    measures = ["cor", "eigenvalues", "iq_range", "kurtosis", "nr_outliers", "skewness", "sparsity"]
    extractor = MFE(features=measures, summary=["mean", "sd"], random_state=context.seed)
    names, values = extractor.fit(sample.X.copy(), suppress_warnings=True).extract(
        suppress_warnings=True
    )
    return dict(zip(names, np.nan_to_num(values, posinf=0, neginf=0), strict=True))


@covey.hookimpl
def covey_algorithms() -> list[Algorithm]:
    space = {"n_clusters": Int(2, 8)}
    genie_space = space | {"gini_threshold": Choice([0.3, 0.1])}
    return [
        Algorithm(
            "kmodes",
            lambda workspace, *rest: predict_kmodes(learn_kmodes(workspace, *rest), workspace),
            space,
            shortlist=list_kmodes_configurations,
            takes="columns",
            learn=learn_kmodes,
            predict=predict_kmodes,
            description="k-modes of the categories, with numbers split at their medians",
        ),
        Algorithm(
            "gower_kmedoids",
            lambda workspace, *rest: predict_gower_kmedoids(
                learn_gower_kmedoids(workspace, *rest), workspace
            ),
            space,
            takes="columns",
            learn=learn_gower_kmedoids,
            predict=predict_gower_kmedoids,
            description="k-medoids in Gower's distance for mixed columns",
        ),
        Algorithm.from_estimator(
            "genie", create_genie, genie_space, takes="distances", metric="precomputed"
        ),
    ]


@covey.hookimpl
def covey_views() -> list[View]:
    from covey.views.transformer import make_transformer_view

    return [make_transformer_view("umap", create_umap, description="a UMAP embedding")]


@covey.hookimpl
def covey_meta_extractors() -> list[MetaExtractor]:
    return [MetaExtractor("pymfe", extract_pymfe_features, description="pymfe's statistics")]
