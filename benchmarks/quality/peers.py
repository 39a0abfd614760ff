"""Peer methods that choose the number of clusters themselves. They require numeric input."""

import numpy as np
import pandas as pd
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.metrics import pairwise_distances_argmin, silhouette_score
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import minmax_scale

BASELINE_NAME = "k-means, k by silhouette"


def encode_features(features):
    """One-hot encode, mean-impute and min-max scale the columns that covey itself uses."""
    frame = pd.DataFrame(features.values)
    categorical_columns = frame.columns[features.categorical]
    frame = pd.get_dummies(frame, columns=categorical_columns, dtype=float)
    return minmax_scale(frame.fillna(frame.mean()).fillna(0).to_numpy())


def fit_kmeans_by_silhouette(X):
    cluster_counts = range(2, min(20, len(np.unique(X, axis=0)), len(X) - 1) + 1)
    labelings = [KMeans(k, n_init=4, random_state=0).fit_predict(X) for k in cluster_counts]
    return max(labelings, key=lambda labels: silhouette_score(X, labels))


def fit_mixture_by_bic(X):
    """Select by BIC among up to nine components, as in mclust, with two covariance types."""
    mixtures = [
        GaussianMixture(k, covariance_type=covariance, reg_covar=1e-4, random_state=0).fit(X)
        for k in range(1, min(9, len(X)) + 1)
        for covariance in ["diag", "full"]
        if covariance == "diag" or X.shape[1] <= 50
    ]
    return min(mixtures, key=lambda mixture: mixture.bic(X)).predict(X)


def fit_clusteval(X):
    from clusteval import clusteval

    return clusteval(max_clust=min(25, len(X) - 1), verbose="silent").fit(X)["labx"]


PEERS = {
    BASELINE_NAME: fit_kmeans_by_silhouette,
    "clusteval": fit_clusteval,
    "HDBSCAN": lambda X: HDBSCAN(copy=True).fit_predict(X),
    "Gaussian mixture by BIC": fit_mixture_by_bic,
}


def assign_noise_rows(X, labels):
    """Give each noise row the label of its nearest clustered row."""
    is_noise = labels < 0
    if is_noise.any() and not is_noise.all():
        labels[is_noise] = labels[~is_noise][pairwise_distances_argmin(X[is_noise], X[~is_noise])]
    return labels


def fit_leiden(X):
    """Run Leiden at resolution 1 on the 15-nearest-neighbour graph."""
    import igraph

    adjacency = kneighbors_graph(X, 15).tocoo()
    graph = igraph.Graph(len(X), np.column_stack([adjacency.row, adjacency.col])).simplify()
    return np.array(graph.community_leiden("modularity").membership)


def fit_evoc(X):
    from evoc import EVoC

    return assign_noise_rows(X, EVoC(random_state=0).fit_predict(X.astype(np.float32)))


def fit_umap_hdbscan(X):
    from umap import UMAP

    embedding = UMAP(n_components=5, min_dist=0.0, random_state=0).fit_transform(X)
    return assign_noise_rows(X, HDBSCAN(min_cluster_size=15, copy=True).fit_predict(embedding))


LARGE_PEERS = {
    "leiden": fit_leiden,
    "evoc": fit_evoc,
    "hdbscan": lambda X: assign_noise_rows(X, HDBSCAN(15, copy=True).fit_predict(X)),
    "umap": fit_umap_hdbscan,
}
