"""Export of a comparison as csv files, LaTeX tables, a plot and a record of the run."""

import json
import re
from pathlib import Path

import pandas as pd

from covey._utils.atomic import write_atomically
from covey._utils.serialization import to_json_value
from covey._utils.validation import StrPath
from covey.evaluation.comparisons.result import ComparisonResult
from covey.report.comparison import format_cell, render_rank_diagram
from covey.tables.files.writing import write_summary_table

_LATEX_TABLES = ("pairwise", "scores", "regressors")


def export_comparison(comparison: ComparisonResult, directory: StrPath) -> None:
    """Write the files of ``comparison`` to ``directory``. Each name starts with its ``kind``."""
    tables = {"results": comparison.table, **comparison.collect_tables()}
    tables = {name: t.reset_index() if t.index.name else t for name, t in tables.items() if len(t)}
    Path(directory).mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        write_summary_table(table, Path(directory) / f"{comparison.kind}_{name}.csv")
    files = {"summary.tex": _format_latex(comparison.summary)}
    files |= {
        f"{name}.tex": _format_latex(tables[name]) for name in _LATEX_TABLES if name in tables
    }
    record = {"notes": comparison.notes, **comparison.run}
    if comparison.friedman is not None:
        record["friedman"] = comparison.friedman._asdict()
        files["critical_difference.svg"] = render_rank_diagram(comparison.friedman)
    files["run.json"] = json.dumps(to_json_value(record), indent=2)
    for name, text in files.items():
        with write_atomically(Path(directory) / f"{comparison.kind}_{name}") as temporary_path:
            temporary_path.write_text(text, encoding="utf-8", errors="replace")


def _format_latex(table: pd.DataFrame) -> str:
    """Format ``table`` as a ``booktabs`` tabular, with the precision of the HTML page."""
    alignment = "".join("r" if pd.api.types.is_numeric_dtype(t) else "l" for t in table.dtypes)
    cells = table.reset_index(drop=True).map(format_cell).replace("–", "--")
    style = cells.style.hide().format(escape="latex").format_index(escape="latex", axis=1)
    # The braces keep a leading "[" or "*" from being parsed as an argument of the preceding "\\".
    return re.sub(r"(?m)^(?=[\[*])", "{}", style.to_latex(column_format=alignment, hrules=True))
