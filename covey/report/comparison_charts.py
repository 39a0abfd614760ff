"""Layout of the charts of a comparison, in SVG coordinates."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from covey.evaluation.comparisons.result import Chart

WIDTH = 460
_PLOT_HEIGHT, _ROW_HEIGHT, _TOP_MARGIN, _RIGHT_MARGIN = 240, 22, 10, 46
_CHARACTER_WIDTH, _MAX_LABEL_LENGTH, _MAX_POINTS = 6.0, 30, 1500
_POSITION_KEYS = ("low", "start", "middle", "end", "high")


@dataclass(frozen=True)
class LinearScale:
    """A linear map from the range of ``ticks`` to the pixel range from ``start`` to ``end``."""

    ticks: list[float]
    start: float
    end: float

    @classmethod
    def from_values(cls, values: Any, start: float, end: float) -> Self:
        """Create a scale with about six round ticks that cover ``values``."""
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
        min_step = (high - low) / 6 or 0.25
        power = 10 ** math.floor(math.log10(min_step))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= min_step)
        first = math.floor(low / step + 1e-9)
        last = max(math.ceil(high / step - 1e-9), first + 1)
        return cls([round(index * step, 12) for index in range(first, last + 1)], start, end)

    def to_pixels(self, value: float) -> float:
        fraction = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + fraction * (self.end - self.start), 1)


@dataclass(frozen=True)
class ChartLayout:
    """The pixel geometry of a chart.

    Bar and box charts are horizontal and have one of ``rows`` for each category. Line and scatter
    charts have a ``y_scale`` and the points of each of their ``series``.
    """

    chart: Chart
    x_scale: LinearScale
    bottom: float
    y_scale: LinearScale | None = None
    rows: list[dict[str, Any]] = field(default_factory=list)
    series: dict[str, list[tuple[float, float]]] = field(default_factory=dict)


def compute_chart_layout(chart: Chart) -> ChartLayout | None:
    """Lay out the finite values of ``chart``, or return None if it has none."""
    is_categorical = chart.kind in ("bars", "boxes")
    values = chart.data[[chart.y] if is_categorical else [chart.x, chart.y]].astype(float)
    if (data := chart.data[np.isfinite(values).all(axis=1).to_numpy()]).empty:
        return None
    return _lay_out_categories(chart, data) if is_categorical else _lay_out_series(chart, data)


def _lay_out_categories(chart: Chart, data: pd.DataFrame) -> ChartLayout:
    if chart.kind == "boxes":
        groups = data.groupby(chart.x, sort=False)[chart.y]
        names = [str(name) for name, _ in groups]
        values = np.array([np.quantile(group, [0, 0.25, 0.5, 0.75, 1]) for _, group in groups])
    else:
        names, value = [str(name) for name in data[chart.x]], data[chart.y]
        low, high = (data.get(f"{chart.y}_{end}", value).fillna(value) for end in ("low", "high"))
        values = np.column_stack([low, np.minimum(value, 0), value, np.maximum(value, 0), high])
    left_margin = 10 + _CHARACTER_WIDTH * min(max(map(len, names)), _MAX_LABEL_LENGTH)
    x_scale = LinearScale.from_values(values, left_margin, WIDTH - _RIGHT_MARGIN)
    rows = [
        {
            "name": name,
            "label": f"{name[: _MAX_LABEL_LENGTH - 1]}…" if len(name) > _MAX_LABEL_LENGTH else name,
            "y": _TOP_MARGIN + _ROW_HEIGHT * (index + 0.5),
            "value": row[2],
            **dict(zip(_POSITION_KEYS, map(x_scale.to_pixels, row), strict=True)),
        }
        for index, (name, row) in enumerate(zip(names, values.tolist(), strict=True))
    ]
    return ChartLayout(chart, x_scale, _TOP_MARGIN + _ROW_HEIGHT * len(rows), rows=rows)


def _lay_out_series(chart: Chart, data: pd.DataFrame) -> ChartLayout:
    if chart.kind == "lines":
        data = data.sort_values(chart.x, kind="stable")
    elif len(data) > _MAX_POINTS:
        data = data.sample(_MAX_POINTS, random_state=0)
    x_keys, y_keys = ([chart.x, chart.y],) * 2 if chart.kind == "paired" else ([chart.x], [chart.y])
    x_scale = LinearScale.from_values(data[x_keys], 56, WIDTH - 16)
    y_scale = LinearScale.from_values(data[y_keys], _TOP_MARGIN + _PLOT_HEIGHT, _TOP_MARGIN)
    names = data[chart.series].astype(str) if chart.series else [""] * len(data)
    series: dict[str, list[tuple[float, float]]] = {}
    for name, x, y in zip(names, data[chart.x], data[chart.y], strict=True):
        series.setdefault(name, []).append((x_scale.to_pixels(x), y_scale.to_pixels(y)))
    # Sort by name, so that a series has the same colour in every chart.
    return ChartLayout(chart, x_scale, y_scale.start, y_scale, series=dict(sorted(series.items())))
