"""Known labels, must-link and cannot-link pairs: their consistency and their enforcement."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components

from covey.errors import InputError
from covey.geometry.arrays import FloatArray, IntArray
from covey.plugins import Guidance

_MAX_NAMED_ROWS, _MAX_SOLVER_NODES = 8, 200


class ConstraintGraph(NamedTuple):
    """The constrained rows, grouped into components whose rows must share a cluster.

    Attributes
    ----------
    rows, components : ndarray of shape (n_constrained_rows,)
        The sorted row indices, and the component of each.
    conflicts : ndarray of shape (n_conflicts, 2)
        The pairs of components that a cannot-link separates.
    labelled_components : ndarray of shape (n_classes,)
        The component of each known label. All of them must be in different clusters.
    """

    rows: IntArray
    components: IntArray
    conflicts: IntArray
    labelled_components: IntArray

    @property
    def component_count(self) -> int:
        return int(self.components.max(initial=-1)) + 1


def build_constraint_graph(guidance: Guidance) -> ConstraintGraph:
    """Group the constrained rows, or raise ``InputError`` naming the rows of a contradiction."""
    rows, labelled = guidance.constrained_rows, guidance.labelled_rows
    labels = labelled if guidance.known_labels is None else guidance.known_labels[labelled]
    _, first_indices, classes = np.unique(labels, return_index=True, return_inverse=True)
    representatives = labelled[first_indices]
    label_links = np.column_stack([labelled, representatives[classes]])
    links = np.searchsorted(rows, np.vstack([guidance.must_link, label_links]))
    graph = sparse.csr_array((np.ones(len(links)), tuple(links.T)), (len(rows), len(rows)))
    components = connected_components(graph, directed=False)[1].astype(np.int64)

    separated = np.searchsorted(rows, guidance.cannot_link)
    conflicts = components[separated]
    for first, second in separated[conflicts[:, 0] == conflicts[:, 1]][:1]:
        raise _describe_contradiction("are a cannot_link pair", graph, rows, first, second)
    positions = np.searchsorted(rows, representatives)
    positions = positions[np.argsort(components[positions], kind="stable")]
    for index in np.flatnonzero(np.diff(components[positions]) == 0)[:1]:
        first, second = positions[index : index + 2]
        raise _describe_contradiction("have different known labels", graph, rows, first, second)
    return ConstraintGraph(rows, components, np.unique(conflicts, axis=0), components[positions])


def _describe_contradiction(
    cause: str, graph: sparse.csr_array, rows: IntArray, first: int, second: int
) -> InputError:
    predecessors, path = breadth_first_order(graph, second, directed=False)[1], [first]
    while path[-1] != second:
        path.append(predecessors[path[-1]])
    via = f" through rows {format_rows(rows[path[1:-1]])}" if len(path) > 2 else ""
    return InputError(
        f"Rows {rows[first]} and {rows[second]} {cause}, but must_link or equal known labels join "
        f"them{via}: remove one of these constraints (rows count from 0)."
    )


def format_rows(rows: IntArray) -> str:
    """Join the first few of ``rows``, and count the remainder."""
    remainder = len(rows) - _MAX_NAMED_ROWS
    return ", ".join(map(str, rows[:_MAX_NAMED_ROWS])) + f" and {remainder:,} more" * (
        remainder > 0
    )


def check_cluster_count(graph: ConstraintGraph, max_count: int) -> None:
    """Raise ``InputError`` if the constraints cannot hold with ``max_count`` clusters."""
    if (class_count := len(graph.labelled_components)) > max_count:
        raise InputError(
            f"known_labels has {class_count:,} different labels, but at most {max_count:,} "
            "clusters are allowed: raise k, lower min_cluster_size, or give fewer labels."
        )
    # A graph that needs more than k colours has a degree of k or more, and k (k + 1) / 2 edges.
    max_degree = np.bincount(graph.conflicts.ravel()).max(initial=0) + class_count
    edge_count = len(graph.conflicts) + math.comb(class_count, 2)
    if max_degree < max_count or edge_count < math.comb(max_count + 1, 2):
        return
    utilities = np.zeros((len(graph.rows), min(max_count, graph.component_count)))
    if utilities.size and assign_constrained_rows(graph, utilities) is None:
        rows = graph.rows[np.isin(graph.components, graph.conflicts)]
        raise InputError(
            f"The cannot_link pairs among rows {format_rows(rows)} need more than {max_count} "
            "clusters: raise k, lower min_cluster_size, or remove a pair (rows count from 0)."
        )


def assign_constrained_rows(graph: ConstraintGraph, utilities: FloatArray) -> IntArray | None:
    """Return the cluster of each of ``graph.rows`` that maximizes the total of ``utilities``.

    ``utilities`` has shape (n_constrained_rows, n_clusters). The result satisfies all constraints,
    and is None if no such assignment was found.
    """
    from scipy.optimize import Bounds, LinearConstraint, milp

    k = utilities.shape[1]
    totals = np.zeros((graph.component_count, k))
    np.add.at(totals, graph.components, utilities)
    clusters, labelled = totals.argmax(axis=1), graph.labelled_components
    first, second = clusters[graph.conflicts].T
    if (first != second).all() and len(set(clusters[labelled])) == len(labelled):
        return clusters[graph.components]

    # Graph colouring as an integer program. Each clique has at most one member in each cluster.
    involved = np.union1d(graph.conflicts, labelled)
    members = np.searchsorted(involved, np.concatenate([graph.conflicts.ravel(), labelled]))
    conflict_count = len(graph.conflicts)
    cliques = np.minimum(np.arange(len(members)) // 2, conflict_count)
    incidence = sparse.csr_array((np.ones(len(members)), (cliques, members)))
    constraints = [
        LinearConstraint(sparse.kron(sparse.eye(len(involved)), np.ones((1, k))), 1, 1),
        LinearConstraint(sparse.kron(incidence, sparse.eye(k)), 0, 1),
    ]
    costs, options = -totals[involved].ravel(), {"node_limit": _MAX_SOLVER_NODES}
    result = milp(
        costs, constraints=constraints, integrality=1, bounds=Bounds(0, 1), options=options
    )
    if result.x is None:
        return None
    clusters[involved] = result.x.reshape(-1, k).argmax(axis=1)
    return clusters[graph.components]
