"""The clustering thesis's six classifiers of the best algorithm, which are fitted on each call."""

import warnings
from functools import partial
from typing import Any

import numpy as np

from covey.geometry.arrays import FloatArray
from covey.plugins import Known, Params, Selector

_DESCRIPTIONS = {
    "random_forest": "a random forest",
    "adaboost": "AdaBoost",
    "gradient_boosting": "boosted trees",
    "histogram_boosting": "boosted trees on histograms",
    "knn": "a vote of the five nearest tables",
    "mlp": "a network of five layers of 32",
}


def _make_classifier(name: str, table_count: int, seed: int) -> Any:
    from sklearn import ensemble, neighbors, neural_network, pipeline, preprocessing

    perceptron = neural_network.MLPClassifier((32,) * 5, random_state=seed)
    return {
        "random_forest": ensemble.RandomForestClassifier(random_state=seed),
        "adaboost": ensemble.AdaBoostClassifier(random_state=seed),
        "gradient_boosting": ensemble.GradientBoostingClassifier(random_state=seed),
        "histogram_boosting": ensemble.HistGradientBoostingClassifier(random_state=seed),
        "knn": neighbors.KNeighborsClassifier(min(5, table_count)),
        "mlp": pipeline.make_pipeline(preprocessing.StandardScaler(), perceptron),
    }[name]


def _predict_best(
    name: str, known: Known, queries: FloatArray, settings: Params, seed: int
) -> FloatArray:
    """Predict the probability that each algorithm is the best for each query."""
    from sklearn.exceptions import ConvergenceWarning

    scores, classes = np.zeros((len(queries), known.ari.shape[1])), np.unique(known.best)
    # With one class or constant meta-features, only the class frequencies can be estimated.
    if len(classes) == 1 or not np.ptp(known.meta_features, axis=0).any():
        return scores + np.bincount(known.best, minlength=scores.shape[1]) / len(known.best)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = _make_classifier(name, len(known.best), seed).fit(known.meta_features, known.best)
    scores[:, classes] = model.predict_proba(queries)
    return scores


SELECTORS = [
    Selector(name, partial(_predict_best, name), description=f"The best algorithm by {model}.")
    for name, model in _DESCRIPTIONS.items()
]
