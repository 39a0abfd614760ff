"""Selection of the cluster counts that a shortlist tries, from those that the user allows."""

from collections.abc import Sequence

import numpy as np

from covey.geometry.arrays import FloatArray
from covey.plugins import Workspace

# Above this column count, density estimates are too uniform to reveal elongated shapes or dozens
# of adjacent clusters.
MAX_LOW_DIMENSION = 4


def select_counts(
    counts: Sequence[int], preset: str, base_size: int, suggested: Sequence[int] = ()
) -> list[int]:
    """Select the smallest cluster counts and those that the data suggests.

    Parameters
    ----------
    counts : sequence of int
        The allowed cluster counts, in ascending order.
    preset : {"fast", "default", "best"}
        "fast" halves ``base_size``, rounding up, and "best" doubles it.
    base_size : int
        The number of smallest counts to select with the preset "default".
    suggested : sequence of int, default=()
        Additional counts, which are selected if they are in ``counts``.

    Returns
    -------
    list of int
        The distinct selected counts, in ascending order.
    """
    size = {"fast": (base_size + 1) // 2, "default": base_size, "best": 2 * base_size}[preset]
    return sorted({*counts[:size], *(k for k in suggested if k in counts)})


def find_gap_counts(heights: FloatArray, counts: Sequence[int], limit: int) -> list[int]:
    """Return at most ``limit`` of ``counts`` at which a tree's heights drop by the largest ratio.

    ``heights`` holds the merge heights in descending order.
    """
    k_values = np.array([k for k in counts if 2 <= k <= len(heights)], dtype=np.int64)
    shifted_heights = heights + 1e-3 * heights[:1]
    ratios = shifted_heights[k_values - 2] / np.maximum(shifted_heights[k_values - 1], 1e-300)
    return k_values[np.argsort(-ratios, kind="stable")[:limit]].tolist()


def suggest_counts(workspace: Workspace, counts: Sequence[int]) -> list[int]:
    """Return the ``counts`` that the Ward tree suggests.

    These are the two counts above 8 with the largest height gaps, followed by the count that
    maximizes the Calinski–Harabasz index.
    """
    heights, row_count = workspace.linkage("ward")[::-1, 2], workspace.n_rows
    k_values = np.array([k for k in counts if 2 <= k < row_count], dtype=np.int64)
    if not len(k_values):
        return []
    inertias = np.cumsum(heights[::-1] ** 2)[::-1] + 1e-12
    scores = (inertias[0] / inertias[k_values - 1] - 1) * (row_count - k_values) / (k_values - 1)
    # On elongated shapes the index increases with k, so only an interior maximum is informative.
    maximum = [int(k_values[scores.argmax()])] if scores.argmax() < 0.9 * len(k_values) else []
    return [*find_gap_counts(heights, [k for k in counts if k > 8], 2), *maximum]
