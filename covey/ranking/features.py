"""The feature matrix that the ranker and the verdict read.

No feature identifies the algorithm or the view that produced a partition.
"""

from collections import defaultdict
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from covey.geometry import Partition, Workspace
from covey.geometry.arrays import FloatArray
from covey.geometry.columns import get_column_statistics
from covey.plugins import Context
from covey.plugins.boundary import compute_index, fit_view
from covey.ranking import borders, columns, indices, shapes
from covey.ranking.batch import FeatureColumns, PartitionBatch

INDEX_PREFIX = "index:"
# Distances differ between views, so every partition is also measured in this one.
_REFERENCE_VIEW = "standard"


class CandidateFeatures:
    """The feature matrix of one search, owned by its reference workspace.

    Threads may add rows concurrently for different partitions.

    Attributes
    ----------
    names : list of str
        Feature name of each column.
    rows : mapping of Partition to ndarray of shape (n_features,)
        Feature values. The keys are weak because a partition refers to its workspace: a reference
        cycle would keep the distance matrices alive until the next garbage collection.
    """

    def __init__(self) -> None:
        self.names: list[str] = []
        self.rows: WeakKeyDictionary[Partition, FloatArray] = WeakKeyDictionary()

    def add_partitions(self, partitions: Sequence[Partition], reference: Workspace) -> None:
        """Compute, in one batch, the missing rows for ``partitions`` of a single workspace."""
        if new_partitions := [partition for partition in partitions if partition not in self.rows]:
            features = _compute_batch_features(PartitionBatch(new_partitions), reference)
            self.names = list(features)
            matrix = np.nan_to_num(np.column_stack(list(features.values())))
            self.rows.update(zip(new_partitions, matrix, strict=True))


def share_feature_store(workspaces: Sequence[Workspace]) -> None:
    """Make the views of one search use one reference workspace and its ``CandidateFeatures``.

    Call this before computing features in threads.

    Parameters
    ----------
    workspaces : sequence of Workspace
        Views of the same rows. The first is the reference. A workspace that already has a
        reference keeps it.
    """
    for workspace in workspaces:
        _get_feature_store(workspace, workspaces[0])


def compute_candidate_features(partitions: Sequence[Partition], context: Context) -> FeatureColumns:
    """Compute the features of each partition that do not depend on the other candidates.

    A partition's row is computed once and then read from the search's ``CandidateFeatures``.

    Parameters
    ----------
    partitions : sequence of Partition
        Non-empty sequence of partitions of one table, in any views.
    context : Context
        Supplies the "standard" view for workspaces that have no reference yet.

    Returns
    -------
    dict of str to ndarray of shape (n_partitions,)
        Feature values by name.
    """
    by_workspace: dict[Workspace, list[Partition]] = defaultdict(list)
    for partition in partitions:
        by_workspace[partition.workspace].append(partition)
    default_reference = find_reference(list(by_workspace), context)
    stores = {}
    for workspace, view_partitions in by_workspace.items():
        stores[workspace], reference = _get_feature_store(workspace, default_reference)
        stores[workspace].add_partitions(view_partitions, reference)
    matrix = np.array([stores[partition.workspace].rows[partition] for partition in partitions])
    return dict(zip(stores[partitions[0].workspace].names, matrix.T, strict=True))


def compute_cross_view_features(
    partitions: Sequence[Partition], workspaces: Sequence[Workspace], context: Context
) -> FeatureColumns:
    """Compute the mean, minimum and maximum of each feature over the views ``workspaces``.

    The result depends only on the labels, not on the view in which they were found. Features are
    named "mean:NAME", "min:NAME" and "max:NAME".
    """
    copies = [
        p if p.workspace is w else Partition(w, p.labels) for w in workspaces for p in partitions
    ]
    features = compute_candidate_features(copies, context)
    values = np.array(list(features.values())).reshape(len(features), len(workspaces), -1)
    statistics = {"mean": values.mean(axis=1), "min": values.min(axis=1), "max": values.max(axis=1)}
    return {
        f"{statistic}:{name}": column
        for statistic, columns_by_name in statistics.items()
        for name, column in zip(features, columns_by_name, strict=True)
    }


def compute_index_features(
    partitions: Sequence[Partition], index_names: Sequence[str], context: Context
) -> FeatureColumns:
    """Compute registered validity indices as features named ``INDEX_PREFIX + name``.

    Values pass through ``arcsinh`` because their scale is unknown; non-finite values become 0.
    """
    features = {}
    for name in index_names:
        index = context.components.cvis[name]
        values = np.arcsinh([compute_index(index, partition) for partition in partitions])
        features[INDEX_PREFIX + name] = np.nan_to_num(values, posinf=0, neginf=0)
    return features


def _get_feature_store(
    workspace: Workspace, default_reference: Workspace
) -> tuple[CandidateFeatures, Workspace]:
    """Return the store and the reference of ``workspace``, which is fixed on the first call."""
    # None stands for the workspace itself, which avoids a reference cycle.
    link = None if default_reference is workspace else default_reference
    reference = workspace.shared("reference", lambda: link) or workspace
    return reference.shared("candidate features", CandidateFeatures), reference


def find_reference(workspaces: Sequence[Workspace], context: Context) -> Workspace:
    """Return the "standard" view among ``workspaces``, or else the first one's reference.

    If the first has no reference yet, fit that view; if the view declines, use the first itself.
    """
    for workspace in workspaces:
        if workspace.view == _REFERENCE_VIEW:
            return workspace

    def fit_reference() -> Workspace | None:
        fitted_view = fit_view(context.components.views[_REFERENCE_VIEW], workspaces[0].features)
        return None if fitted_view is None else fitted_view[0]

    return workspaces[0].shared("reference", fit_reference) or workspaces[0]


def _compute_batch_features(batch: PartitionBatch, reference: Workspace) -> FeatureColumns:
    """Compute all feature groups of ``batch``, in the column order of the stored artifacts."""
    workspace, statistics = batch.workspace, get_column_statistics(reference.features)
    border_features, adjacent = borders.compute_border_features(batch)
    in_view = in_reference = indices.compute_distance_features(batch, workspace)
    if reference is not workspace:
        in_reference = indices.compute_distance_features(batch, reference)
    reference_cut = borders.compute_cut_fraction(batch, reference.neighbours(5).rows)
    constants = columns.compute_table_features(statistics)
    constants |= columns.compute_view_features(workspace, reference)
    return (
        indices.compute_size_features(batch)
        | in_view
        | {f"reference_{name}": values for name, values in in_reference.items()}
        | {"reference_cut": np.sqrt(reference_cut)}
        | border_features
        | shapes.compute_shape_features(batch, adjacent)
        | columns.compute_column_features(batch, statistics)
        | {name: np.full(len(batch.k), value) for name, value in constants.items()}
    )
