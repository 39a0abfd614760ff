"""Affinity propagation that updates responsibilities and availabilities in a single pass."""

import numpy as np

from covey.algorithms._shared import assign_to_centres, restrict_to_best_preset
from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.compiled import compile_kernel
from covey.plugins import Algorithm, Float, Params, Workspace

_MAX_ITERATIONS = 200
# The number of consecutive iterations with unchanged exemplars that counts as convergence.
_CONVERGENCE_ITERATIONS = 15
# An iteration is quadratic in the row count, so exemplars are selected from a sample of this size.
_MAX_SAMPLE_SIZE = 500


def fit_predict(workspace: Workspace, params: Params, seed: int) -> IntArray:
    """Select exemplars from a sample of the rows, and assign each row to the nearest one.

    ``params["penalty"]`` is the preference as a multiple of the median similarity. A larger
    value gives fewer clusters.
    """
    rng = np.random.default_rng(seed)
    rows = np.sort(rng.permutation(workspace.n_rows)[:_MAX_SAMPLE_SIZE])
    similarity = -(workspace.distances[np.ix_(rows, rows)] ** 2)
    np.fill_diagonal(similarity, params.get("penalty", 1.0) * np.median(similarity))
    # Jitter breaks exact ties, which would make equally good exemplars oscillate.
    similarity += 1e-12 * similarity.min() * rng.random(similarity.shape)
    exemplars = _find_exemplars(similarity, float(params.get("damping", 0.8)))
    if not len(exemplars):
        return np.zeros(workspace.n_rows, dtype=np.int64)
    return assign_to_centres(workspace.X, workspace.X[rows[_find_medoids(similarity, exemplars)]])


def _find_exemplars(similarity: FloatArray, damping: float) -> IntArray:
    """Pass messages until the exemplars converge, and return their indices."""
    responsibility, availability = np.zeros((2, *similarity.shape))
    support, exemplars, stable_count = np.zeros(len(similarity)), np.empty(0, dtype=np.int64), 0
    for iteration in range(_MAX_ITERATIONS):
        previous_support, support = support, np.zeros(len(similarity))
        _pass_messages(similarity, responsibility, availability, previous_support, support, damping)
        # The availabilities lag by half an iteration, so their diagonal is updated here.
        diagonal = responsibility.diagonal()
        scores = diagonal + damping * availability.diagonal() + (1 - damping) * (support - diagonal)
        previous_exemplars, exemplars = exemplars, np.flatnonzero(scores > 0)
        stable_count = stable_count + 1 if np.array_equal(previous_exemplars, exemplars) else 1
        if len(exemplars) and min(stable_count, iteration) >= _CONVERGENCE_ITERATIONS:
            break
    return exemplars


def _find_medoids(similarity: FloatArray, exemplars: IntArray) -> list[int]:
    """Return the row with the highest total similarity within each exemplar's cluster."""
    labels = similarity[:, exemplars].argmax(axis=1)
    labels[exemplars] = np.arange(len(exemplars))
    clusters = (np.flatnonzero(labels == label) for label in range(len(exemplars)))
    return [rows[similarity[np.ix_(rows, rows)].sum(axis=0).argmax()] for rows in clusters]


@compile_kernel
def _pass_messages(
    similarity: FloatArray,
    responsibility: FloatArray,
    availability: FloatArray,
    previous_support: FloatArray,
    support: FloatArray,
    damping: float,
) -> None:
    """Update ``availability`` and then ``responsibility`` in place, row by row.

    For each column, ``support`` accumulates the self-responsibility plus the positive
    responsibilities of the other rows. ``previous_support`` is that of the previous iteration.
    """
    row_count, update_weight = len(similarity), 1 - damping
    for row in range(row_count):
        s, r, a = similarity[row], responsibility[row], availability[row]
        self_availability = damping * a[row] + update_weight * (previous_support[row] - r[row])
        for column in range(row_count):
            message = previous_support[column] - max(r[column], 0.0)
            a[column] = damping * a[column] + update_weight * min(message, 0.0)
        a[row] = self_availability
        best_column, best_score, second_score = 0, -np.inf, -np.inf
        for column in range(row_count):
            score = a[column] + s[column]
            if score > second_score:
                if score > best_score:
                    best_column, best_score, second_score = column, score, best_score
                else:
                    second_score = score
        r[best_column] += update_weight * (best_score - second_score) / damping
        for column in range(row_count):
            r[column] = damping * r[column] + update_weight * (s[column] - best_score)
            support[column] += max(r[column], 0.0)
        support[row] += min(r[row], 0.0)


ALGORITHM = Algorithm(
    "affinity_propagation",
    fit_predict,
    {"penalty": Float(1.0, 27.0, log=True, steps=4), "damping": Float(0.8, 0.9, steps=1)},
    shortlist=restrict_to_best_preset(lambda workspace, counts: [{"penalty": 8.0}]),
    description="affinity propagation: exemplars selected by message passing",
)
