"""Evaluation in built-in views of the partitions that were found in third-party views.

An embedding such as t-SNE creates gaps in any data, so its geometry is no evidence for a partition.
"""

from covey.plugins import Candidate, Context, Partition, Workspace
from covey.plugins.boundary import fit_view
from covey.registry import BUILT_IN


def is_trusted_view(name: str, context: Context) -> bool:
    """Return whether the view ``name`` is built in."""
    return context.components.views.get_origin(name) == BUILT_IN


def is_built_in(candidate: Candidate, context: Context) -> bool:
    """Return whether both the view and the algorithm of ``candidate`` are built in."""
    origin = context.components.algorithms.get_origin(candidate.algorithm)
    return origin == BUILT_IN and is_trusted_view(candidate.view, context)


def get_trusted_workspace(workspace: Workspace, context: Context) -> Workspace:
    """Return ``workspace`` if its view is built in, or else its rows in the view "standard"."""
    if is_trusted_view(workspace.view, context):
        return workspace
    standard_view = context.components.views["standard"]
    fitted_view = workspace.shared(
        "trusted view", lambda: fit_view(standard_view, workspace.features)
    )
    return fitted_view[0] if fitted_view else workspace


def get_trusted_partition(partition: Partition, context: Context) -> Partition:
    """Return the labels of ``partition`` in ``get_trusted_workspace``."""
    if (workspace := get_trusted_workspace(partition.workspace, context)) is partition.workspace:
        return partition
    return partition.shared("trusted partition", lambda: Partition(workspace, partition.labels))
