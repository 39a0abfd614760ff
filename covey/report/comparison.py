"""The HTML page of a comparison: its summary, notes, charts and detailed tables."""

from numbers import Number
from typing import Any

import pandas as pd

from covey._utils.validation import StrPath
from covey.evaluation.comparisons.result import ComparisonResult
from covey.evaluation.comparisons.statistics import FriedmanResult
from covey.report.comparison_charts import WIDTH, compute_chart_layout
from covey.report.comparison_ranks import compute_rank_layout
from covey.report.pages import render_template, write_page

_DETAIL_TITLES = {
    "pairwise": "Every pair",
    "scores": "Each table",
    "best_ari": "The best ARI of each algorithm on each table",
    "regressors": "The regressors' test MAE",
    "failures": "Failures",
}


def write_comparison_page(comparison: ComparisonResult, path: StrPath) -> None:
    """Render ``comparison`` as a self-contained HTML page, and write it atomically to ``path``."""
    tables = comparison.collect_tables()
    details = {title: tables[name] for name, title in _DETAIL_TITLES.items() if name in tables}
    settings = comparison.run["options"] | {"seeds": comparison.run["seeds"]}
    settings |= comparison.run["versions"]
    details |= {
        "Every figure": comparison.table,
        "Options, seeds and versions": pd.DataFrame(settings.items(), columns=["name", "value"]),
    }
    friedman = comparison.friedman
    html = render_template(
        "comparison.html",
        kind=comparison.kind,
        notes=comparison.notes,
        summary=_format_table(comparison.summary),
        metric=comparison.scores.metric,
        rank_diagram=None if friedman is None else render_rank_diagram(friedman),
        layouts=list(filter(None, map(compute_chart_layout, comparison.charts))),
        details={
            title: _format_table(table.reset_index() if table.index.name else table)
            for title, table in details.items()
            if len(table)
        },
        width=WIDTH,
    )
    write_page(html, path)


def render_rank_diagram(friedman: FriedmanResult) -> str:
    """Render the critical-difference diagram as an SVG document, with every name escaped."""
    return render_template("critical_difference.svg", **compute_rank_layout(friedman))


def _format_table(table: pd.DataFrame) -> dict[str, Any]:
    return {
        "headers": [str(column).replace("_", " ") for column in table.columns],
        "is_numeric": [pd.api.types.is_numeric_dtype(dtype) for dtype in table.dtypes],
        "rows": [[format_cell(value) for value in row] for row in table.itertuples(index=False)],
    }


def format_cell(value: object) -> str:
    """Format a float with three decimals, or with one significant digit if it is under 0.001."""
    if value is None or (isinstance(value, Number) and pd.isna(value)):
        return "–"
    if isinstance(value, float):
        return f"{value:.1g}" if 1e-9 < abs(value) < 1e-3 else f"{value:z.3f}"
    return str(value)
