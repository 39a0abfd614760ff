"""Assignment of rows to clusters, in chunks."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from covey._utils.disclosure import MIN_GROUP_SIZE
from covey.geometry import Partition, Workspace
from covey.geometry.arrays import BoolArray, FloatArray, IntArray
from covey.model.chunks import map_chunks
from covey.model.fitted_view import FittedView
from covey.model.outlier_bounds import OutlierBounds
from covey.model.plugin_rule import PluginRule
from covey.model.prototypes import Float32Array, PrototypePrediction, Prototypes, fit_prototypes
from covey.model.redaction import find_rare_levels
from covey.tables import Features

BORDERLINE_STRENGTH = 2 / 3
_CHUNK_VALUES = 250_000
_MIN_OUTLIER_DEVIATION = 5
# The log-likelihood ratio at which a row's other columns overrule its extreme value.
MAX_CONTRADICTION = 2.5
# The number of scale units that a different category counts as.
CATEGORY_DEVIATION = 3


class Assignment(NamedTuple):
    """The result of prediction, with one value per row in each field.

    Attributes
    ----------
    labels : array
        The cluster ID.
    strength : array
        The probability of that cluster.
    outlier_columns : array
        The index of the column that makes the row an outlier, or -1.
    is_mostly_empty : array
        Whether more than half of the row's values are missing.
    """

    labels: IntArray
    strength: Float32Array
    outlier_columns: IntArray
    is_mostly_empty: BoolArray

    @property
    def is_outlier(self) -> BoolArray:
        return self.outlier_columns >= 0

    @property
    def is_borderline(self) -> BoolArray:
        return self.strength < BORDERLINE_STRENGTH


class ClusterEdit(NamedTuple):
    """A merge of ``source_ids`` into the first, or the split of one cluster by ``assigner``."""

    source_ids: tuple[int, ...]
    assigner: "ClusterAssigner | None" = None

    @property
    def target_ids(self) -> list[int]:
        """The IDs that the rows of ``source_ids`` get."""
        return self.assigner.cluster_ids.tolist() if self.assigner else [self.source_ids[0]]


@dataclass(frozen=True, eq=False)
class ClusterAssigner:
    """The prediction rule: replace outliers, apply the view, find the nearest prototype.

    Attributes
    ----------
    cluster_ids : array
        The user-facing ID of each cluster index of ``prototypes``, before ``edits``.
    medians, scales : array
        The per-cluster column medians and the mean absolute deviations from them, which identify
        the column that contributes most to a row's distance from its cluster. A median is
        the mean of the central values, so that it is no row's value.
    clips_extreme_values : bool
        Whether a row's only extreme value counts as the nearest ordinary one, unless the other
        columns contradict it. If False, as in format version 1, it always counts as missing.
    plugin_rule : PluginRule, optional
        The algorithm's own rule, which overrides the labels of the prototypes.
    edits : tuple of ClusterEdit
        The user's merges and splits, which are applied to the label in this order.
    """

    outlier_bounds: OutlierBounds
    view: FittedView
    prototypes: Prototypes
    cluster_ids: IntArray
    medians: FloatArray
    scales: FloatArray
    clips_extreme_values: bool = True
    plugin_rule: PluginRule | None = None
    edits: tuple[ClusterEdit, ...] = ()

    @property
    def output_ids(self) -> list[int]:
        """The cluster IDs that remain after ``edits``."""
        cluster_ids = self.cluster_ids.tolist()
        for edit in self.edits:
            cluster_ids = [i for i in cluster_ids if i not in edit.source_ids] + edit.target_ids
        return cluster_ids

    def assign_clusters(self, features: Features, n_jobs: int = 1) -> Assignment:
        """Assign every row of ``features`` to a cluster, using ``n_jobs`` threads."""
        chunks = map_chunks(
            lambda rows: self._assign_chunk(features.take_rows(rows))[0],
            features.n_rows,
            self._chunk_size,
            n_jobs,
        )
        return Assignment(*map(np.concatenate, zip(*chunks, strict=True)))

    def predict_probabilities(self, features: Features, n_jobs: int = 1) -> FloatArray:
        """Return probabilities of shape (rows, clusters), with columns in ascending ID order."""
        chunks = map_chunks(
            lambda rows: self._assign_chunk(features.take_rows(rows))[1],
            features.n_rows,
            self._chunk_size,
            n_jobs,
        )
        weights = np.concatenate(chunks)[:, np.argsort(self.output_ids)].astype(np.float64)
        return weights / weights.sum(axis=1, keepdims=True)

    @property
    def _chunk_size(self) -> int:
        return max(256, _CHUNK_VALUES // max(*self.medians.shape, self.prototypes.points.shape[1]))

    def _assign_chunk(self, features: Features) -> tuple[Assignment, Float32Array]:
        original = features
        features, outlier_columns = self.outlier_bounds.replace_outliers(original)
        labels, probabilities, is_distant = self._classify_features(features)
        if self.clips_extreme_values and len(rows := np.flatnonzero(outlier_columns >= 0)):
            clipped = self.outlier_bounds.clip_outliers(original.take_rows(rows))
            nearest = self._classify_features(clipped)
            nearest_costs, imputed_costs = (
                np.nansum(self._compute_deviations(features.take_rows(rows), clusters), axis=1)
                for clusters in (nearest.labels, labels[rows])
            )
            is_plausible = nearest_costs - imputed_costs < MAX_CONTRADICTION
            labels[rows[is_plausible]] = nearest.labels[is_plausible]
            probabilities[rows[is_plausible]] = nearest.probabilities[is_plausible]
        is_empty = find_mostly_empty_rows(features)
        if is_empty.any():
            # Shrink towards the uniform distribution, because the view imputed most values.
            weight = 0.01 + np.mean(~np.isnan(features.values[is_empty]), axis=1, keepdims=True)
            uniform = (1 - weight) / len(self.cluster_ids)
            probabilities[is_empty] = weight * probabilities[is_empty] + uniform
        is_distant &= (outlier_columns < 0) & ~is_empty
        distant_rows = features.take_rows(is_distant)
        outlier_columns[is_distant] = self._find_outlier_columns(distant_rows, labels[is_distant])
        strength = probabilities[np.arange(len(labels)), labels]
        assignment = Assignment(self.cluster_ids[labels], strength, outlier_columns, is_empty)
        if self.edits:
            return self._apply_edits(original, assignment, probabilities)
        return assignment, probabilities

    def _classify_features(self, features: Features) -> PrototypePrediction:
        points = self.view.transform_features(features)
        prediction = self.prototypes.classify_points(points)
        if self.plugin_rule is not None:
            workspace = Workspace(
                points, view=self.view.name, features=self.view.mask_levels(features)
            )
            self.plugin_rule.override_labels(prediction, workspace)
        return prediction

    def _apply_edits(
        self, features: Features, assignment: Assignment, probabilities: Float32Array
    ) -> tuple[Assignment, Float32Array]:
        """Relabel the rows, and return probabilities in the order of ``output_ids``."""
        labels = assignment.labels
        weights = dict(zip(self.cluster_ids.tolist(), probabilities.T, strict=True))
        for edit in self.edits:
            # As for prototypes, the nearest part gives the weight of the whole cluster.
            weight = np.max([weights.pop(cluster_id) for cluster_id in edit.source_ids], axis=0)
            targets, part_weights = np.full_like(labels, edit.source_ids[0]), [weight]
            if edit.assigner:
                (targets, *_), parts = edit.assigner._assign_chunk(features)
                part_weights = list(weight * (parts.T / parts.max(axis=1)))
            labels = np.where(np.isin(labels, edit.source_ids), targets, labels)
            weights.update(zip(edit.target_ids, part_weights, strict=True))
        probabilities = np.column_stack(list(weights.values()))
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return assignment._replace(labels=labels, strength=probabilities.max(axis=1)), probabilities

    def _compute_deviations(self, features: Features, labels: IntArray) -> FloatArray:
        offsets = np.abs(features.values - self.medians[labels])
        mismatches = CATEGORY_DEVIATION * np.sign(offsets)
        return np.where(features.categorical, mismatches, offsets / self.scales)

    def _find_outlier_columns(self, features: Features, labels: IntArray) -> IntArray:
        deviations = self._compute_deviations(features, labels)
        is_complete = ~np.isnan(deviations).any(axis=1)
        deviations = np.nan_to_num(deviations, nan=-1)
        # An incomplete row may be distant only because of its imputed values.
        is_outlier = is_complete | (deviations.max(axis=1) > _MIN_OUTLIER_DEVIATION)
        return np.where(is_outlier, deviations.argmax(axis=1), -1)


def fit_assigner(
    partition: Partition, features: Features, view: FittedView, outlier_bounds: OutlierBounds
) -> ClusterAssigner | None:
    """Fit the prediction rule that reproduces ``partition``.

    Parameters
    ----------
    partition : Partition
        The labels of the sample, in the coordinates of ``view``.
    features : Features
        The untransformed rows of the sample.
    view : FittedView
    outlier_bounds : OutlierBounds

    Returns
    -------
    ClusterAssigner or None
        None if two clusters are indistinguishable in the view.
    """
    from covey.views.anonymization import anonymize_view_state

    values, labels, cluster_ids = features.values, partition.labels, np.arange(partition.k)
    view = replace(view, state=anonymize_view_state(view.name, view.state, features))
    rare_levels = find_rare_levels(features)
    # Rare levels are kept only if they alone distinguish clusters. Such a model cannot be saved.
    for masked_levels in [rare_levels, rare_levels[:0]][: 1 + bool(len(rare_levels))]:
        view = replace(view, masked_levels=masked_levels)
        points = view.transform_features(features)
        prototypes = fit_prototypes(Partition(Workspace(points), labels))
        if len(np.unique(prototypes.classify_points(points).labels)) == partition.k:
            break
    else:
        return None
    by_cluster = np.split(
        values[np.argsort(labels, kind="stable")], np.cumsum(partition.sizes)[:-1]
    )
    medians = np.array([_compute_medians(rows, features.categorical) for rows in by_cluster])
    if (is_unknown := np.isnan(medians)).any():
        medians = np.where(is_unknown, _compute_medians(values, features.categorical), medians)
    residuals = np.nan_to_num(np.abs(values - medians[labels]))
    scales = np.maximum(residuals.mean(axis=0), np.finfo(np.float64).tiny ** 0.5)
    return ClusterAssigner(outlier_bounds, view, prototypes, cluster_ids, medians, scales)


def find_mostly_empty_rows(features: Features) -> BoolArray:
    """Return the mask of rows in which more than half of the values are missing."""
    if features.blocks:
        weights = 1 / features.block_sizes
        return 2 * np.isnan(features.values) @ weights > weights.sum() + 1e-6
    return 2 * np.isnan(features.values).sum(axis=1) > len(features.names)


def _compute_medians(values: FloatArray, is_categorical: BoolArray) -> FloatArray:
    """Return the mean of the central values of each column, or NaN if too few are observed.

    A categorical column gets its median code, which is valid as a code.
    """
    counts, columns = (~np.isnan(values)).sum(axis=0), np.arange(values.shape[1])
    ranks = (counts - MIN_GROUP_SIZE + 1) // 2 + np.arange(MIN_GROUP_SIZE)[:, None]
    central = np.sort(values, axis=0)[ranks.clip(0, len(values) - 1), columns]
    medians = np.where(is_categorical, central[MIN_GROUP_SIZE // 2], central.mean(axis=0))
    return np.where(counts >= MIN_GROUP_SIZE, medians, np.nan)
