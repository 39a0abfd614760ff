"""Nearest-prototype classification, which labels rows independently of the winning algorithm."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey._utils.disclosure import MIN_GROUP_SIZE
from covey.errors import InputError
from covey.geometry import Partition
from covey.geometry.arrays import BoolArray, FloatArray, IntArray
from covey.geometry.compiled import compile_kernel
from covey.model.grouping import Grouping, select_prototypes

Float32Array = NDArray[np.float32]

_OUTLIER_RADIUS_FACTOR = 2.0
_BLOCK_SIZE = 256
_TIE_MARGIN = 5e-5
_MAX_LOGIT = 30
# Above this number of prototype coordinates, a matrix product is faster than a direct scan.
_MAX_SCANNED_VALUES = 1000
_MAX_DOUBLE_PRECISION_VALUES, _MAX_TEMPERATURE_ROWS, _MAX_SCORE_VALUES = 500_000, 3000, 1_000_000


class PrototypePrediction(NamedTuple):
    """Per row: the cluster index, the probabilities, and whether it is outside the radius."""

    labels: IntArray
    probabilities: Float32Array
    is_distant: BoolArray


@dataclass(frozen=True, eq=False)
class Prototypes:
    """Labelled points in the coordinates of a view.

    Attributes
    ----------
    origin, scale
        Points are normalized as ``(X - origin) / scale``.
    points, labels
        The normalized prototypes and their cluster indices.
    offsets : array
        A prototype's score is its squared distance plus its offset. The lowest score wins.
    centre_count : int
        The number of leading prototypes that determine the probabilities. It includes all of them,
        except in a model of format version 1, where the remaining ones are sample rows.
    temperature : float
        The temperature of the softmax over squared distances.
    squared_radii : array
        The squared radius of each cluster.
    """

    origin: FloatArray
    scale: float
    points: Float32Array
    labels: IntArray
    offsets: Float32Array
    centre_count: int
    temperature: float
    squared_radii: FloatArray

    def classify_points(self, X: FloatArray) -> PrototypePrediction:
        """Assign each row of ``X`` to the cluster of its nearest prototype."""
        if X.shape[1] != len(self.origin):
            raise InputError(
                f"The view returned {X.shape[1]} columns, but the model expects "
                f"{len(self.origin)}; refit the model."
            )
        X = _normalize_points(X, self.origin, self.scale)
        if self.points.size > _MAX_SCANNED_VALUES and self.centre_count == len(self.points):
            labels, distances, weights = self._classify_by_product(X)
        else:
            labels, distances, weights = self._classify_by_scan(X)
        # The assigned cluster gets the largest weight even on a tie.
        weights[np.arange(len(X)), labels] = 1.001
        weights /= weights.sum(axis=1, keepdims=True)
        is_distant = distances > _OUTLIER_RADIUS_FACTOR**2 * self.squared_radii[labels]
        return PrototypePrediction(labels, weights, is_distant)

    def _classify_by_scan(self, X: Float32Array) -> tuple[IntArray, Float32Array, Float32Array]:
        """Return the label, squared distance and unnormalized probabilities of each row."""
        k = len(self.squared_radii)
        groups = self.labels + k * (np.arange(len(self.labels)) >= self.centre_count)
        scores = np.full((2 * k, len(X)), np.inf, dtype=np.float32)
        distances = np.full((2, len(X)), np.inf, dtype=np.float32)
        buffer = np.zeros((X.shape[1] + 1, _BLOCK_SIZE), dtype=np.float32)
        _scan_prototypes(X, *self._kernel_arrays, groups, buffer, scores, distances)
        labels = np.minimum(scores[:k], scores[k:]).argmin(axis=0)
        logits = (scores[:k].min(axis=0) - scores[:k]) / np.float32(self.temperature)
        return labels, distances[1], np.exp(np.maximum(logits, -_MAX_LOGIT)).T

    def _classify_by_product(self, X: Float32Array) -> tuple[IntArray, Float32Array, Float32Array]:
        """Like ``_classify_by_scan``, but compute exact scores only for near ties."""
        points, offsets = self._kernel_arrays
        squared_norms = np.einsum("ij,ij->i", points, points)
        factors, biases = -2 * points.T, squared_norms + offsets
        # A bound on the rounding error of the difference between two scores of a row.
        magnitudes = 2 * (np.einsum("ij,ij->i", X, X) + (squared_norms + np.abs(offsets)).max())
        tolerances = magnitudes * np.float32(2.4e-7 * (X.shape[1] + 4))
        labels, distances = np.zeros(len(X), dtype=np.int64), np.zeros(len(X), dtype=np.float32)
        weights = np.full((len(X), len(self.squared_radii)), np.exp(-_MAX_LOGIT), dtype=np.float32)
        chunk_size = max(1, _MAX_SCORE_VALUES // len(points))
        for start in range(0, len(X), chunk_size):
            rows = slice(start, start + chunk_size)
            scores = X[rows] @ factors
            scores += biases
            bounds = scores.min(axis=1), tolerances[rows], self.temperature
            outputs = labels[rows], distances[rows], weights[rows]
            _resolve_scores(X[rows], points, offsets, self.labels, scores, *bounds, *outputs)
        return labels, distances, weights

    @property
    def _kernel_arrays(self) -> tuple[Float32Array, Float32Array]:
        return np.require(self.points, None, ["C", "W"]), np.require(self.offsets, None, ["C", "W"])


def fit_prototypes(partition: Partition) -> Prototypes:
    """Fit prototypes that reproduce ``partition`` as well as means of several rows can."""
    origin, labels = partition.workspace.centre, partition.labels
    X = partition.X - origin
    # A power of two does not disclose the most extreme coordinate.
    scale = 2.0 ** int(np.frexp(max(X.max(), -X.min()))[1])
    X /= scale
    if X.size > _MAX_DOUBLE_PRECISION_VALUES:
        X = X.astype(np.float32)
    grouping = select_prototypes(X, labels)
    # On a grid many rows tie. Without this, rounding would decide, and differently in exported SQL.
    tie_breaker = _TIE_MARGIN * np.abs(grouping.margins.own_scores).mean() * (grouping.labels % 8)
    return Prototypes(
        origin,
        scale,
        points=grouping.points.astype(np.float32),
        labels=grouping.labels,
        offsets=(grouping.offsets + tie_breaker).astype(np.float32),
        centre_count=len(grouping.points),
        temperature=_estimate_temperature(X, labels, grouping),
        squared_radii=_estimate_squared_radii(labels, grouping),
    )


def _estimate_temperature(X: FloatArray, labels: IntArray, grouping: Grouping) -> float:
    """Return twice the residual variance along the direction to the nearest other cluster."""
    rows = np.flatnonzero(np.bincount(labels)[labels] >= MIN_GROUP_SIZE)
    rows = rows if len(rows) else np.arange(len(X))
    rows = rows[:: -(-len(rows) // _MAX_TEMPERATURE_ROWS)]
    nearest = grouping.points[grouping.margins.own[rows]]
    axes = grouping.points[grouping.margins.rival[rows]] - nearest
    projections = ((X[rows] - nearest) * axes).sum(axis=1) ** 2 / ((axes**2).sum(axis=1) + 1e-30)
    return max(2 * float(projections.mean()), 1e-12)


def _estimate_squared_radii(labels: IntArray, grouping: Grouping) -> FloatArray:
    distances = grouping.margins.own_scores - grouping.offsets[grouping.margins.own]
    sizes = np.bincount(labels)
    is_small = sizes < MIN_GROUP_SIZE
    # The 95th percentile over all rows is a lower bound for dense clusters.
    pooled = distances if is_small.all() else distances[~is_small[labels]]
    minimum = max(float(np.quantile(pooled, 0.95)), 1e-6)
    # The prototype of a small cluster is displaced, so its radius must cover all of its rows.
    ranks = np.where(is_small, sizes - 1, (0.99 * (sizes - 1)).astype(np.int64))
    radii = distances[np.lexsort((distances, labels))][np.cumsum(sizes) - sizes + ranks]
    # Each radius is one row's distance, so it is rounded up: coarsely for a small cluster.
    steps = np.where(is_small, 4, 0.25)
    return np.exp2(np.ceil(np.log2(np.maximum(radii, minimum)) / steps) * steps)


def _normalize_points(X: FloatArray, origin: FloatArray, scale: float) -> Float32Array:
    # Clipping keeps squared distances finite in single precision.
    return np.clip((X - origin) / scale, -1e6, 1e6).astype(np.float32, order="C")


@compile_kernel
def _resolve_scores(
    X: Float32Array,
    points: Float32Array,
    offsets: Float32Array,
    point_labels: IntArray,
    scores: Float32Array,
    minima: Float32Array,
    tolerances: Float32Array,
    temperature: float,
    labels: IntArray,
    distances: Float32Array,
    weights: Float32Array,
) -> None:
    """Fill ``labels``, ``distances`` and ``weights`` from the approximate ``scores``."""
    exact_scores, candidates = np.empty(len(points)), np.empty(len(points), dtype=np.int64)
    for row in range(len(X)):
        row_scores, tie_limit = scores[row], minima[row] + tolerances[row]
        limit, best_score, count = np.float32(tie_limit + 16 * temperature), np.inf, 0
        for prototype in range(len(points)):
            if row_scores[prototype] <= limit:
                candidates[count] = prototype
                count += 1
        squared_norm = 0.0
        for column in range(X.shape[1]):
            squared_norm += np.float64(X[row, column]) ** 2
        for index in range(count):
            prototype = candidates[index]
            exact_scores[index] = row_scores[prototype] + squared_norm
            if row_scores[prototype] <= tie_limit:
                distance = 0.0
                for column in range(X.shape[1]):
                    distance += (np.float64(X[row, column]) - points[prototype, column]) ** 2
                exact_scores[index] = distance + offsets[prototype]
                if exact_scores[index] < best_score:
                    best_score, labels[row] = exact_scores[index], point_labels[prototype]
                    distances[row] = distance
        for index in range(count):
            weight = np.exp(np.float32(min(best_score - exact_scores[index], 0.0) / temperature))
            cluster = point_labels[candidates[index]]
            weights[row, cluster] = max(weights[row, cluster], weight)


@compile_kernel
def _scan_prototypes(
    X: Float32Array,
    points: Float32Array,
    offsets: Float32Array,
    groups: IntArray,
    buffer: Float32Array,
    out: Float32Array,
    best: Float32Array,
) -> None:
    """Fill ``out`` with each group's lowest score, and ``best`` with a row's score and distance."""
    # The rounding of a matrix product depends on a row's position in the chunk, so equal rows could
    # get different labels on a tie. This loop applies identical operations to every row.
    column_count, block_size = X.shape[1], buffer.shape[1]
    sums = buffer[column_count]
    for start in range(0, len(X), block_size):
        row_count = min(block_size, len(X) - start)
        for row in range(row_count):
            for column in range(column_count):
                buffer[column, row] = X[start + row, column]
        for prototype in range(len(points)):
            for row in range(block_size):
                sums[row] = 0.0
            for column in range(column_count):
                values, coordinate = buffer[column], points[prototype, column]
                for row in range(block_size):
                    offset = values[row] - coordinate
                    sums[row] += offset * offset
            nearest = out[groups[prototype], start : start + row_count]
            best_scores = best[0, start : start + row_count]
            best_distances = best[1, start : start + row_count]
            for row in range(row_count):
                score = sums[row] + offsets[prototype]
                nearest[row] = min(nearest[row], score)
                is_best = score < best_scores[row]
                best_distances[row] = sums[row] if is_best else best_distances[row]
                best_scores[row] = score if is_best else best_scores[row]
