"""Tree ensembles stored as arrays, so that inference does not need LightGBM.

Nodes are stored depth first, so the left child of a node is the next node. ``feature`` is the split
feature of a node, or negative at a leaf. ``value`` is its threshold, or the output of the leaf.
``right`` is the index of its right child. ``roots`` has the shape (tree_count, output_count).
"""

from typing import Any

import numpy as np

from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.compiled import compile_kernel
from covey.plugins import Arrays

_ARRAY_NAMES = ("roots", "feature", "value", "right")


def convert_booster_to_arrays(booster: Any, prefix: str = "") -> dict[str, np.ndarray]:
    """Convert the trees of a LightGBM booster to arrays.

    Parameters
    ----------
    booster : lightgbm.Booster
        A booster that was trained on finite, numeric features.
    prefix : str, default=""
        Prepended to each key, so that one bundle can hold several ensembles.

    Returns
    -------
    dict of str to ndarray
        The arrays ``roots``, ``feature``, ``value`` and ``right``.
    """
    model = booster.dump_model()
    feature: list[int] = []
    value: list[float] = []
    right: list[int] = []

    def append_subtree(node: dict[str, Any]) -> int:
        index = len(feature)
        feature.append(node.get("split_feature", -1))
        value.append(node["threshold"] if "threshold" in node else node["leaf_value"])
        right.append(0)
        if "threshold" in node:
            append_subtree(node["left_child"])
            right[index] = append_subtree(node["right_child"])
        return index

    roots = [append_subtree(tree["tree_structure"]) for tree in model["tree_info"]]
    return {
        f"{prefix}roots": np.array(roots, np.int32).reshape(-1, model["num_tree_per_iteration"]),
        f"{prefix}feature": np.array(feature, np.int32),
        f"{prefix}value": np.array(value, np.float64),
        f"{prefix}right": np.array(right, np.int32),
    }


def compute_forest_scores(arrays: Arrays, X: FloatArray, prefix: str = "") -> FloatArray:
    """Compute the raw scores of a tree ensemble: the sum of the leaves that each row reaches.

    Parameters
    ----------
    arrays : mapping of str to ndarray
        The ensemble, as `convert_booster_to_arrays` returns it.
    X : ndarray of shape (row_count, feature_count)
        The features.
    prefix : str, default=""
        The prefix of the ensemble's keys in ``arrays``.

    Returns
    -------
    ndarray of shape (row_count, output_count)
        One output, or one for each class.

    Raises
    ------
    ValueError
        If a node or feature index is out of range, or the nodes form a cycle.
    """
    roots, feature, value, right = (arrays[prefix + name] for name in _ARRAY_NAMES)
    # The kernel does no bounds checking, and the arrays may come from a file.
    split_nodes = np.flatnonzero(feature >= 0)
    if not (
        len(feature) == len(value) == len(right)
        and feature.max() < X.shape[1]
        and ((right[split_nodes] > split_nodes) & (right[split_nodes] < len(right))).all()
        and ((roots >= 0) & (roots < len(right))).all()
    ):
        raise ValueError(f"The stored trees are corrupt or do not fit X of shape {X.shape}.")
    scores = np.zeros((len(X), roots.shape[1]))
    _sum_leaves(np.require(X, np.float64, ["C", "W"]), roots, feature, value, right, scores)
    return scores


@compile_kernel
def _sum_leaves(
    X: FloatArray,
    roots: IntArray,
    feature: IntArray,
    value: FloatArray,
    right: IntArray,
    scores: FloatArray,
) -> None:
    for tree in range(len(roots)):
        for output in range(roots.shape[1]):
            for row in range(len(X)):
                node = np.int64(roots[tree, output])
                while feature[node] >= 0:
                    node = node + 1 if X[row, feature[node]] <= value[node] else right[node]
                scores[row, output] += value[node]
