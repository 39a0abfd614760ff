"""Layout of a critical-difference diagram (Demšar, 2006), in SVG coordinates."""

import math
from typing import Any

from covey.evaluation.comparisons.statistics import FriedmanResult
from covey.report.comparison_charts import LinearScale

_AXIS_WIDTH, _AXIS_Y, _BAR_SPACING, _ROW_HEIGHT, _CHARACTER_WIDTH = 440, 56, 7, 17, 7.0
_MAX_TICK_COUNT = 15


def find_rank_cliques(ranks: list[float], critical_difference: float) -> list[tuple[int, int]]:
    """Return the first and last index of each maximal run of similar sorted ``ranks``."""
    cliques: list[tuple[int, int]] = []
    for first, rank in enumerate(ranks):
        last = sum(other - rank < critical_difference for other in ranks) - 1
        if last > first and (not cliques or last > cliques[-1][1]):
            cliques.append((first, last))
    return cliques


def compute_rank_layout(friedman: FriedmanResult) -> dict[str, Any]:
    """Return the variables of ``critical_difference.svg``. The better half is labelled at left."""
    ranks, count = list(friedman.mean_ranks.values()), len(friedman.mean_ranks)
    texts = [f"{name} ({rank:.2f})" for name, rank in friedman.mean_ranks.items()]
    margin = 24 + _CHARACTER_WIDTH * max(map(len, texts))
    scale = LinearScale([1, count], margin, margin + _AXIS_WIDTH)
    positions = [scale.to_pixels(rank) for rank in ranks]
    bars = [
        (positions[first], positions[last], _AXIS_Y + _BAR_SPACING * row)
        for row, (first, last) in enumerate(
            find_rank_cliques(ranks, friedman.critical_difference), 2
        )
    ]
    top, left_count = _AXIS_Y + _BAR_SPACING * (len(bars) + 3), math.ceil(count / 2)
    labels = [
        (text, x, top + _ROW_HEIGHT * min(index, count - 1 - index), index < left_count)
        for index, (text, x) in enumerate(zip(texts, positions, strict=True))
    ]
    return {
        "width": 2 * margin + _AXIS_WIDTH,
        "height": top + _ROW_HEIGHT * left_count,
        "axis_y": _AXIS_Y,
        "scale": scale,
        "ticks": range(1, count + 1, math.ceil(count / _MAX_TICK_COUNT)),
        "critical_difference": friedman.critical_difference,
        "bars": bars,
        "labels": labels,
    }
