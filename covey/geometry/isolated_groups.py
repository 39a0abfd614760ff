"""Detection of small, compact groups of points that are far from all other points."""

import numpy as np

from covey.geometry.arrays import FloatArray, IntArray

MIN_GROUP_SIZE = 8
# A group's scale in the columns where it is extreme, relative to that of the other clusters. A code
# such as 9999 has no scale, and a misplaced decimal point multiplies it. Entry errors rarely affect
# several columns of the same rows, so such a group may be wider.
_MIN_SCALE, _MAX_SCALE, _MAX_MULTIVARIATE_SCALE = 0.1, 5.0, 60.0
_MIN_GAP = 4.0


def find_isolated_groups(points: FloatArray, suspects: IntArray) -> list[IntArray]:
    """Find disjoint groups among the rows ``suspects`` of ``points``.

    ``points`` is in units of the within-cluster scale of each column. The groups are the smallest
    branches of the suspects' single-linkage tree that a gap separates from all other points.
    """
    from scipy.cluster.hierarchy import linkage

    if len(suspects) < MIN_GROUP_SIZE:
        return []
    members = [[row] for row in suspects.tolist()]
    tree, has_group, groups = linkage(points[suspects]), [False] * len(suspects), []
    parent_heights = np.full(2 * len(suspects) - 1, np.inf)
    parent_heights[tree[:, :2].astype(np.int64)] = tree[:, 2:3]
    for left, right, height, size in tree.tolist():
        smaller, rows = sorted([members[int(left)], members[int(right)]], key=len)
        rows += smaller
        is_found = has_group[int(left)] or has_group[int(right)]
        is_detached = size >= MIN_GROUP_SIZE and parent_heights[len(members)] > 1.5 * height
        if (
            is_detached
            and not is_found
            and (is_found := _is_isolated(points, np.array(rows), suspects))
        ):
            groups.append(np.sort(rows))
        members.append(rows)
        has_group.append(is_found)
    return groups


def _is_isolated(points: FloatArray, rows: IntArray, suspects: IntArray) -> bool:
    offsets = points - points[rows].mean(axis=0)
    distances = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    radius, extent = np.sqrt(np.mean(distances[rows] ** 2)), distances[rows].max()
    distances[rows] = np.inf
    nearest = np.argsort(distances)[: min(len(rows), len(points) - len(rows))]
    # A few noise points may lie in the gap.
    gap = distances[nearest[len(nearest) // 20]] - extent
    if gap <= max(radius, np.sqrt(points.shape[1]), _MIN_GAP):
        return False
    inliers, scales = np.delete(offsets, suspects, axis=0), offsets[rows].std(axis=0)
    is_extreme = (inliers.min(axis=0, initial=np.inf) > 0) | (
        inliers.max(axis=0, initial=-np.inf) < 0
    )
    max_scale = _MAX_MULTIVARIATE_SCALE if is_extreme.sum() > 1 else _MAX_SCALE
    return bool(_MIN_SCALE < scales[is_extreme | ~is_extreme.any()].max() < max_scale)
