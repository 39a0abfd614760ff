"""The prediction rule of an algorithm that has its own ``predict``."""

from dataclasses import dataclass

import numpy as np

from covey.errors import InputError
from covey.geometry.arrays import IntArray
from covey.model.prototypes import PrototypePrediction
from covey.plugins import Algorithm, Arrays, Params, Partition, Workspace
from covey.plugins.boundary import learn_state, predict_labels
from covey.registry import default_registry


@dataclass(frozen=True, eq=False)
class PluginRule:
    """An algorithm's learned state, and the correspondence of its labels to the clusters.

    Attributes
    ----------
    name : str
        The registered name of the algorithm.
    state : mapping of str to array
        The result of the algorithm's ``learn``.
    label_map : array of shape (2, n_labels)
        The algorithm's labels in ascending order, and the cluster index of each.
    component : Algorithm, optional
        Neither saved nor pickled, like ``FittedView.component``.
    """

    name: str
    state: Arrays
    label_map: IntArray
    component: Algorithm | None = None

    def override_labels(self, prediction: PrototypePrediction, workspace: Workspace) -> None:
        """Replace the labels of ``prediction`` in place, and exchange the two probabilities."""
        algorithm = self.component or default_registry().algorithms.get(self.name)
        if algorithm is None:
            raise InputError(f"The model needs the algorithm {self.name!r}; install its plugin.")
        if not workspace.n_rows:
            return
        (known_labels, clusters), probabilities = self.label_map, prediction.probabilities
        labels = predict_labels(algorithm, self.state, workspace)
        rows = np.flatnonzero(np.isin(labels, known_labels))
        old, new = prediction.labels[rows], clusters[np.searchsorted(known_labels, labels[rows])]
        probabilities[rows, old], probabilities[rows, new] = (
            probabilities[rows, new],
            probabilities[rows, old],
        )
        prediction.labels[rows] = new

    def __reduce__(self) -> tuple[object, ...]:
        return PluginRule, (self.name, self.state, self.label_map)


def fit_plugin_rule(
    algorithm: Algorithm, partition: Partition, params: Params, seed: int
) -> PluginRule | None:
    """Return the rule that reproduces ``partition``, or None if ``algorithm`` provides none."""
    if (state := learn_state(algorithm, partition.workspace, params, seed)) is None:
        return None
    labels = predict_labels(algorithm, state, partition.workspace)
    known_labels = np.unique(labels[labels >= 0])
    clusters = [np.bincount(partition.labels[labels == label]).argmax() for label in known_labels]
    if len(set(clusters)) < partition.k:
        return None
    return PluginRule(algorithm.name, state, np.array([known_labels, clusters]), algorithm)
