"""Communities of a weighted graph, by modularity at a given resolution or by agglomeration."""

import numpy as np
from scipy import sparse

from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.compiled import compile_kernel
from covey.geometry.partition import renumber_labels


def optimize_modularity(
    graph: sparse.csr_array, resolution: float, blocks: IntArray | None = None
) -> IntArray:
    """Maximize modularity by the Louvain method with multilevel refinement.

    Parameters
    ----------
    graph : csr_array
        A symmetric adjacency matrix.
    resolution : float
        The weight of the null model. Higher values give more communities.
    blocks : array, optional
        Communities at a higher resolution, which replace the first level of the optimization.

    Returns
    -------
    array
        The community of each node, numbered from 0.
    """
    node_count = graph.shape[0]
    if blocks is None:
        blocks = move_nodes(graph, np.arange(node_count), resolution)
        if blocks.max() + 1 == node_count:
            return blocks
    merged = optimize_modularity(contract_graph(graph, blocks), resolution)
    return move_nodes(graph, merged[blocks], resolution)


def move_nodes(graph: sparse.csr_array, labels: IntArray, resolution: float) -> IntArray:
    """Move single nodes between the communities ``labels`` until no move increases modularity."""
    labels, buffers = labels.copy(), np.zeros((3, len(labels)))
    queues = np.zeros((3, len(labels) + 1), dtype=np.int64)
    _move_nodes(*_get_arrays(graph), labels, float(resolution), buffers, queues)
    return renumber_labels(labels)


def contract_graph(graph: sparse.csr_array, labels: IntArray) -> sparse.csr_array:
    """Return the graph of the communities ``labels``, with internal weight on the diagonal."""
    count, order = labels.max() + 1, np.argsort(labels, kind="stable")
    offsets, size = np.zeros(count + 1, dtype=np.int64), min(graph.nnz, count * count)
    targets, weights = np.empty(size, dtype=np.int64), np.empty(size)
    _contract(*_get_arrays(graph), labels, order, offsets, targets, weights, np.full(count, -1))
    return sparse.csr_array(
        (weights[: offsets[-1]], targets[: offsets[-1]], offsets), (count, count)
    )


def _get_arrays(graph: sparse.csr_array) -> tuple[IntArray, IntArray, FloatArray]:
    # A fixed index type keeps numba from compiling a second specialization.
    return np.asarray(graph.indptr, np.int64), np.asarray(graph.indices, np.int64), graph.data


@compile_kernel
def _move_nodes(
    offsets: IntArray,
    targets: IntArray,
    weights: FloatArray,
    labels: IntArray,
    resolution: float,
    buffers: FloatArray,
    queues: IntArray,
) -> None:
    """Visit nodes from a circular queue, to which a node's move adds its neighbours again."""
    degrees, volumes, links = buffers[0], buffers[1], buffers[2]
    queue, is_queued, adjacent = queues[0], queues[1], queues[2]
    total = 1e-300
    for node in range(len(labels)):
        for edge in range(offsets[node], offsets[node + 1]):
            degrees[node] += weights[edge]
        volumes[labels[node]] += degrees[node]
        total += degrees[node]
        queue[node], is_queued[node] = node, 1
    head, tail = 0, len(labels)
    while head != tail:
        node, head = queue[head], (head + 1) % len(queue)
        is_queued[node], adjacent_count, current = 0, 0, labels[node]
        for edge in range(offsets[node], offsets[node + 1]):
            if targets[edge] != node:
                community = labels[targets[edge]]
                if links[community] == 0:
                    adjacent[adjacent_count] = community
                    adjacent_count += 1
                links[community] += weights[edge]
        volumes[current] -= degrees[node]
        penalty = resolution * degrees[node] / total
        best, best_gain = current, links[current] - penalty * volumes[current] + 1e-9
        for index in range(adjacent_count):
            community = adjacent[index]
            gain = links[community] - penalty * volumes[community]
            links[community] = 0
            if gain > best_gain:
                best, best_gain = community, gain
        labels[node] = best
        volumes[best] += degrees[node]
        if best != current:
            for edge in range(offsets[node], offsets[node + 1]):
                if labels[targets[edge]] != best and not is_queued[targets[edge]]:
                    queue[tail], is_queued[targets[edge]] = targets[edge], 1
                    tail = (tail + 1) % len(queue)


@compile_kernel
def _contract(
    offsets: IntArray,
    targets: IntArray,
    weights: FloatArray,
    labels: IntArray,
    order: IntArray,
    new_offsets: IntArray,
    new_targets: IntArray,
    new_weights: FloatArray,
    slots: IntArray,
) -> None:
    """Sum the edges of the nodes, which ``order`` sorts by label, into a CSR matrix."""
    size = 0
    for node in order:
        source = labels[node]
        for edge in range(offsets[node], offsets[node + 1]):
            target = labels[targets[edge]]
            if slots[target] < new_offsets[source]:
                slots[target], new_targets[size], new_weights[size] = size, target, 0.0
                size += 1
            new_weights[slots[target]] += weights[edge]
        new_offsets[source + 1] = size
