"""Selection of prototypes: the centroids of disjoint groups of rows of one cluster.

A group has at least ``MIN_GROUP_SIZE`` rows, and is split only where rows are misclassified.
"""

from typing import NamedTuple

import numpy as np

from covey._utils.disclosure import MIN_GROUP_SIZE, create_private_rng
from covey.geometry.arrays import FloatArray, IntArray

# Splitting adds a number of prototypes in this range, and at most this many coordinates within it.
_MIN_ADDED, _MAX_ADDED, _MAX_ADDED_VALUES = 256, 1024, 150_000
# Splitting stops after this many rounds, or this many multiply-adds.
_MAX_ROUNDS, _MAX_OPERATIONS = 14, 1.5e10
# If the centroids misclassify this fraction of the rows, the clusters are not convex. Rows whose
# ratio of squared distances exceeds the bound then also cause splits, which generalizes better.
_NONCONVEX_ERROR_RATE, _WIDE_MARGIN_RATIO, _MAX_WIDE_MARGIN_PROTOTYPES = 0.1, 0.5, 100
_CHUNK_VALUES = 500_000


class Margins(NamedTuple):
    """Per row: the nearest prototype of its own and of any other cluster, and their scores.

    A score is a squared distance plus the prototype's offset.
    """

    own: IntArray
    rival: IntArray
    own_scores: FloatArray
    rival_scores: FloatArray

    @property
    def error_count(self) -> int:
        return int(np.sum(self.own_scores >= self.rival_scores))


class Grouping(NamedTuple):
    """Prototypes with their cluster indices and offsets, and the margins of the fitted rows."""

    points: FloatArray
    labels: IntArray
    offsets: FloatArray
    margins: Margins


def select_prototypes(X: FloatArray, labels: IntArray) -> Grouping:
    """Return prototypes whose lowest score reproduces ``labels`` for most rows of ``X``."""
    sizes = np.bincount(labels)
    groups = np.split(np.argsort(labels, kind="stable"), np.cumsum(sizes)[:-1])
    grouping, groups = _split_groups(X, labels, groups)
    if sizes.min() < MIN_GROUP_SIZE:
        grouping = _mask_small_clusters(X, labels, grouping, groups)
    for _ in range(3 if X.size * len(groups) < _MAX_OPERATIONS / 20 else 1):
        if not grouping.margins.error_count:
            break
        fitted = _measure_margins(X, labels, *grouping[:2], _fit_offsets(grouping))
        if fitted.margins.error_count >= grouping.margins.error_count:
            break
        grouping = fitted
    return _restore_empty_clusters(X, labels, grouping)


def _measure_margins(
    X: FloatArray, labels: IntArray, points: FloatArray, point_labels: IntArray, offsets: FloatArray
) -> Grouping:
    factors, biases = -2 * points.T, (np.square(points).sum(axis=1) + offsets).astype(X.dtype)
    indices, scores = np.empty((2, len(X)), dtype=np.int64), np.empty((2, len(X)))
    chunk_size = max(1, _CHUNK_VALUES // len(points))
    for start in range(0, len(X), chunk_size):
        rows = slice(start, start + chunk_size)
        matrix = X[rows] @ factors
        matrix += biases
        is_own = labels[rows, None] == point_labels
        own_matrix = np.where(is_own, matrix, np.inf)
        matrix[is_own] = np.inf
        for side, masked in enumerate((own_matrix, matrix)):
            indices[side, rows] = nearest = masked.argmin(axis=1)
            scores[side, rows] = masked[np.arange(len(masked)), nearest]
    scores += np.einsum("ij,ij->i", X, X)
    return Grouping(points, point_labels, offsets, Margins(*indices, *scores))


def _split_groups(
    X: FloatArray, labels: IntArray, groups: list[IntArray]
) -> tuple[Grouping, list[IntArray]]:
    """Repeatedly bisect the groups with the most errors, and return the most accurate round."""
    max_count = len(groups) + int(np.clip(_MAX_ADDED_VALUES // X.shape[1], _MIN_ADDED, _MAX_ADDED))
    centroids, operation_count = [X[rows].mean(axis=0) for rows in groups], 0
    rounds: list[tuple[Grouping, list[IntArray]]] = []
    for _ in range(_MAX_ROUNDS):
        count, point_labels = len(groups), labels[[rows[0] for rows in groups]]
        grouping = _measure_margins(X, labels, np.array(centroids), point_labels, np.zeros(count))
        rounds.append((grouping, list(groups)))
        margins, operation_count = grouping.margins, operation_count + X.size * count
        is_nonconvex = rounds[0][0].margins.error_count > _NONCONVEX_ERROR_RATE * len(X)
        ratio = _WIDE_MARGIN_RATIO if is_nonconvex and count < _MAX_WIDE_MARGIN_PROTOTYPES else 1
        is_error = margins.own_scores >= ratio * margins.rival_scores
        # A group is charged for its own misclassified rows, and less for those that it attracts.
        costs = np.array([is_error[rows].sum() for rows in groups], dtype=np.float64)
        costs += 0.25 * np.bincount(margins.rival[is_error], minlength=count)
        costs[[len(rows) < 2 * MIN_GROUP_SIZE for rows in groups]] = 0
        selected = np.argsort(-costs, kind="stable")[: min(max_count - count, np.sum(costs > 0))]
        if not len(selected) or operation_count > _MAX_OPERATIONS:
            break
        for index in selected:
            rows = groups[index]
            first, second, centroids[index], centroid = _bisect_group(X[rows], is_error[rows])
            groups[index] = rows[first]
            groups.append(rows[second])
            centroids.append(centroid)
    return min(reversed(rounds), key=lambda item: item[0].margins.error_count)


def _bisect_group(
    members: FloatArray, is_error: np.ndarray
) -> tuple[IntArray, IntArray, FloatArray, FloatArray]:
    """Run 2-means with a minimum size; return the indices and then the centroids of both parts."""
    count, total = len(members), members.sum(axis=0)
    first_centroid, second_centroid = total / count, total / count
    distances = np.einsum("ij,ij->i", members, members) - 2 * members @ first_centroid
    if is_error.any():
        distances[~is_error] = -np.inf
    first_centroid = members[distances.argmax()]
    for iteration in range(4):
        axis = second_centroid - first_centroid
        midpoint = (first_centroid + second_centroid) / 2 if iteration else second_centroid
        projections = members @ axis
        size = int(np.sum(projections < midpoint @ axis))
        size = min(max(size, MIN_GROUP_SIZE), count - MIN_GROUP_SIZE)
        order, weights = np.argsort(projections, kind="stable"), np.zeros(count, members.dtype)
        weights[order[:size]] = 1
        first_sum = weights @ members
        first_centroid, second_centroid = first_sum / size, (total - first_sum) / (count - size)
    return order[:size], order[size:], first_centroid, second_centroid


def _fit_offsets(grouping: Grouping) -> FloatArray:
    """Minimize a sigmoid approximation of the error count, with each row's two prototypes fixed."""
    own, rival, own_scores, rival_scores = grouping.margins
    gaps, count = rival_scores - own_scores, len(grouping.points)
    # The bandwidth is the typical size of an error.
    bandwidth = float(np.median(np.abs(gaps[gaps <= 0]))) + 1e-12
    changes = np.zeros(count)
    for _ in range(40):
        slopes = 1 - np.tanh((gaps + changes[rival] - changes[own]) / bandwidth) ** 2
        losses, gains = np.bincount(own, slopes, count), np.bincount(rival, slopes, count)
        changes += 0.25 * bandwidth * (gains - losses) / (gains + losses + 1)
    return grouping.offsets + changes


def _mask_small_clusters(
    X: FloatArray, labels: IntArray, grouping: Grouping, groups: list[IntArray]
) -> Grouping:
    """Mix the centroid of each cluster of under ``MIN_GROUP_SIZE`` rows with nearby other rows.

    The mixing weights are private, and are reduced until the prototype costs no row its label.
    """
    rng, points = create_private_rng(X), grouping.points.copy()
    shifts, squared_norms = np.zeros_like(points), np.einsum("ij,ij->i", X, X)
    is_small = np.array([len(rows) < MIN_GROUP_SIZE for rows in groups])
    for index, rows in enumerate(groups):
        if is_small[index]:
            distances = squared_norms - 2 * X @ points[index]
            distances[rows] = np.inf
            nearest = np.argsort(distances, kind="stable")[
                : min(MIN_GROUP_SIZE, len(X) - len(rows))
            ]
            target = np.average(X[nearest], axis=0, weights=rng.uniform(0.1, 1, len(nearest)))
            shifts[index] = rng.uniform(0.35, 0.65) * (target - points[index])
        else:
            # Exact centroids and sizes, subtracted from the view's mean, would give the small one.
            points[index] = np.average(X[rows], axis=0, weights=rng.uniform(0.5, 1.5, len(rows)))
    margins = _measure_margins(X, labels, points, *grouping[1:3]).margins
    was_correct = margins.own_scores < margins.rival_scores
    for _ in range(8):
        grouping = _measure_margins(X, labels, points + shifts, *grouping[1:3])
        margins = grouping.margins
        is_lost = was_correct & (margins.own_scores >= 0.98 * margins.rival_scores)
        involved = np.union1d(margins.own[is_lost], margins.rival[is_lost])
        if not is_small[involved].any():
            break
        shifts[involved] *= 0.7
    return grouping


def _restore_empty_clusters(X: FloatArray, labels: IntArray, grouping: Grouping) -> Grouping:
    """Lower an offset of each cluster that wins none of its rows, until it wins one."""
    for _ in range(5):
        own, _, own_scores, rival_scores = grouping.margins
        gaps, offsets = own_scores - rival_scores, grouping.offsets.copy()
        if not len(empty_clusters := np.setdiff1d(grouping.labels, labels[gaps < 0])):
            break
        for cluster in empty_clusters:
            row = np.where(labels == cluster, gaps, np.inf).argmin()
            offsets[own[row]] -= 1.05 * gaps[row]
        grouping = _measure_margins(X, labels, *grouping[:2], offsets)
    return grouping
