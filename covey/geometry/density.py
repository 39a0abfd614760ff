"""Nearest-neighbour density estimates, and spanning trees whose long edges are density minima."""

from typing import NamedTuple

import numpy as np

from covey.geometry.arrays import BoolArray, FloatArray, IntArray
from covey.geometry.compiled import compile_kernel
from covey.geometry.spanning import TreeEdges, compute_spanning_tree
from covey.geometry.workspace import Workspace


class DensityMerges(NamedTuple):
    """Statistics of the two components that each edge of a spanning tree merges.

    Edges are added in ascending order of length. Each statistic is the minimum over the two
    components.

    Attributes
    ----------
    edges : TreeEdges
        The edges of the tree.
    size : ndarray of shape (n_rows - 1,)
        The row count of the component.
    depth : ndarray of shape (n_rows - 1,)
        The log ratio of the edge length to the component's smallest core radius.
    mass : ndarray of shape (n_rows - 1,)
        The log ratio of the edge length to each row's core radius, summed over the component. It
        increases with both ``depth`` and ``size``.
    """

    edges: TreeEdges
    size: FloatArray
    depth: FloatArray
    mass: FloatArray


def compute_core_radii(workspace: Workspace, neighbour_count: int) -> FloatArray:
    """Compute each row's mean distance to its nearest neighbours, an inverse density estimate.

    Parameters
    ----------
    workspace : Workspace
        The points. The result is cached in it.
    neighbour_count : int
        The number of neighbours to average over.

    Returns
    -------
    ndarray of shape (n_rows,)
        The core radii, which are strictly positive.
    """

    def compute_radii() -> FloatArray:
        radii = workspace.neighbours(neighbour_count).distances.mean(axis=1)
        # The lower bound keeps the density of duplicate rows finite.
        nonzero = radii[radii > 0]
        min_radius = 0.1 * np.median(nonzero) if len(nonzero) else 0.01 * workspace.condensed.max()
        return np.maximum(radii, min_radius or 1.0)

    return workspace.shared(("core radii", neighbour_count), compute_radii)


def estimate_resolution(workspace: Workspace) -> float:
    """Estimate the coarsest step to which any column of ``workspace.X`` was rounded.

    A gap between rows that does not exceed this step is not evidence of a density minimum.
    """

    def compute_step() -> float:
        steps = np.sort(np.diff(np.sort(workspace.X.T, axis=1), axis=1), axis=1)
        # The zero steps between equal values come first in each row, and do not count.
        counts = np.count_nonzero(steps, axis=1)
        columns = np.flatnonzero(counts > 2)
        middles = (
            steps.shape[1] - counts[columns] + [(counts[columns] - 1) // 2, counts[columns] // 2]
        )
        median_steps = steps[columns, middles].mean(axis=0).tolist()
        return max(*median_steps, 0.05 * compute_core_radii(workspace, 8).min(), 0)

    return workspace.shared("resolution", compute_step)


def compute_centre_distances(workspace: Workspace) -> FloatArray:
    """Compute the Euclidean distance from each row to ``workspace.centre``."""
    return np.linalg.norm(workspace.X - workspace.centre, axis=1)


def compute_density_merges(workspace: Workspace, neighbour_count: int) -> DensityMerges:
    """Compute the merge statistics of the mutual reachability spanning tree.

    Parameters
    ----------
    workspace : Workspace
        The points. The result is cached in it.
    neighbour_count : int
        The number of neighbours that define the core radii. With 1, the tree is the Euclidean
        minimum spanning tree.

    Returns
    -------
    DensityMerges
        The edges of the tree and their statistics.
    """

    def compute_merges() -> DensityMerges:
        radii = compute_core_radii(workspace, neighbour_count)
        if neighbour_count == 1:
            edges = workspace.spanning_tree
        else:
            reachability = np.maximum(workspace.distances, radii)
            np.maximum(reachability, radii[:, None], out=reachability)
            # This term breaks ties, so that a low-density row attaches to its nearest neighbour.
            reachability += 0.25 * workspace.distances
            edges = compute_spanning_tree(reachability)
        log_radii = np.log(radii)
        levels = np.log(np.maximum(edges.length, radii.min()))
        statistics, parents = np.zeros((3, len(levels))), np.arange(len(radii))
        components = np.stack([np.ones_like(log_radii), log_radii, log_radii])
        _merge_components(edges.first, edges.second, levels, parents, components, statistics)
        return DensityMerges(edges, *statistics)

    return workspace.shared(("density merges", neighbour_count), compute_merges)


def label_tree_components(edges: TreeEdges, removed_indices: IntArray) -> IntArray:
    """Label the connected components of a spanning tree after removing some of its edges.

    Parameters
    ----------
    edges : TreeEdges
        The edges of the tree.
    removed_indices : ndarray
        The indices of the edges to remove.

    Returns
    -------
    ndarray of shape (n_rows,)
        For each row, the index of the root row of its component.
    """
    keep_mask = np.ones(len(edges.length), dtype=np.bool_)
    keep_mask[removed_indices] = False
    roots = np.arange(len(keep_mask) + 1)
    _union_edges(edges.first, edges.second, keep_mask, roots)
    return roots


def assign_noise_rows(labels: IntArray, workspace: Workspace) -> IntArray:
    """Replace each negative label with the label of the nearest labelled row.

    Parameters
    ----------
    labels : ndarray of shape (n_rows,)
        Cluster labels, negative for noise. The array is not modified.
    workspace : Workspace
        The points that ``labels`` refers to.

    Returns
    -------
    ndarray of shape (n_rows,)
        The new labels, or ``labels`` itself if no row or every row is noise.
    """
    noise_rows, labelled_rows = np.flatnonzero(labels < 0), np.flatnonzero(labels >= 0)
    if not len(noise_rows) or not len(labelled_rows):
        return labels
    new_labels, distances = labels.copy(), workspace.distances[noise_rows][:, labelled_rows]
    new_labels[noise_rows] = labels[labelled_rows[distances.argmin(axis=1)]]
    return new_labels


@compile_kernel
def _find_root(parents: IntArray, row: int) -> int:
    """Find the root of ``row`` in the union-find forest ``parents``, with path halving."""
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return row


@compile_kernel
def _union_edges(first: IntArray, second: IntArray, mask: BoolArray, parents: IntArray) -> None:
    """Merge the endpoints of the edges in ``mask``, and set ``parents`` to each row's root."""
    for edge in range(len(mask)):
        if mask[edge]:
            parents[_find_root(parents, second[edge])] = _find_root(parents, first[edge])
    for row in range(len(parents)):
        parents[row] = _find_root(parents, row)


@compile_kernel
def _merge_components(
    first: IntArray,
    second: IntArray,
    levels: FloatArray,
    parents: IntArray,
    components: FloatArray,
    statistics: FloatArray,
) -> None:
    """Add the edges in order, and write their size, depth and mass to the rows of ``statistics``.

    ``levels`` holds the log edge lengths. For each root, ``components`` holds the row count and
    the minimum and the sum of the log core radii.
    """
    sizes, minima, sums = components[0], components[1], components[2]
    for edge in range(len(levels)):
        left, right = _find_root(parents, first[edge]), _find_root(parents, second[edge])
        level = levels[edge]
        statistics[0, edge] = min(sizes[left], sizes[right])
        statistics[1, edge] = level - max(minima[left], minima[right])
        statistics[2, edge] = min(
            sizes[left] * level - sums[left], sizes[right] * level - sums[right]
        )
        parents[right] = left
        sizes[left] += sizes[right]
        sums[left] += sums[right]
        minima[left] = min(minima[left], minima[right])
