"""Principal component analysis."""

from typing import NamedTuple

import numpy as np

from covey.geometry.arrays import FloatArray
from covey.geometry.workspace import Workspace


class PrincipalAxes(NamedTuple):
    """Principal axes in descending order of variance.

    Attributes
    ----------
    directions : ndarray of shape (n_columns, n_axes)
        The unit vectors, as columns.
    variances : ndarray of shape (n_axes,)
        The variance along each direction.
    """

    directions: FloatArray
    variances: FloatArray


def compute_principal_axes(X: FloatArray) -> PrincipalAxes:
    """Compute the principal axes of ``X`` that have non-negligible variance, and at least one."""
    centred = X - X.mean(axis=0)
    is_wide = centred.shape[1] > len(centred)
    eigenvalues, vectors = np.linalg.eigh(centred @ centred.T if is_wide else centred.T @ centred)
    rank = max(1, np.count_nonzero(eigenvalues > 1e-10 * eigenvalues[-1]))
    eigenvalues, vectors = np.maximum(eigenvalues[::-1][:rank], 1e-300), vectors[:, ::-1][:, :rank]
    directions = centred.T @ vectors / np.sqrt(eigenvalues) if is_wide else vectors
    return PrincipalAxes(directions, eigenvalues / len(X))


def get_workspace_axes(workspace: Workspace) -> PrincipalAxes:
    """Return the principal axes of ``workspace.X``, which are cached in ``workspace``."""
    return workspace.shared("principal axes", lambda: compute_principal_axes(workspace.X))


def project_onto_principal_axes(workspace: Workspace, axis_count: int) -> FloatArray:
    """Project the centred rows onto the leading principal axes.

    Parameters
    ----------
    workspace : Workspace
        The points.
    axis_count : int
        The maximum number of axes.

    Returns
    -------
    ndarray of shape (n_rows, n_axes)
        The coordinates, divided by one common factor so that their mean variance is 1.
    """
    directions, variances = get_workspace_axes(workspace)
    scale = np.sqrt(variances[:axis_count].mean())
    return (workspace.X - workspace.centre) @ (directions[:, :axis_count] / scale)
