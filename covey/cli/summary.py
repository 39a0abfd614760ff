"""The terminal output of ``covey cluster`` and ``covey predict``."""

import shlex
from collections.abc import Mapping
from typing import Any

from covey.cli.terminal import Terminal

_VERDICT_STYLES = {"clear": "bold green", "weak": "bold yellow", "none": "bold"}
_MAX_ENTRIES, _MAX_COLUMNS = 3, 8


def print_clustering_summary(terminal: Terminal, summary: Mapping[str, Any], command: str) -> None:
    """Print the JSON ``summary`` of the ``covey cluster`` ``command`` as text and tables."""
    remarks = list(summary["remarks"])
    if summary["log_key"] is not None:
        terminal.print_line(remarks.pop(0), "bold yellow")
        terminal.print_line(f"  {command} --by {shlex.quote(str(summary['log_key']))}")
        terminal.print_line()
    _print_headline(terminal, summary)
    _print_segments(terminal, summary)
    for line in ["", *remarks, *summary["guesses"], *_format_column_roles(summary)]:
        terminal.print_line(line)
    if (ari := summary["ari"]) is not None:
        terminal.print_line(f"Agreement with the known labels (adjusted Rand index): {ari:.3f}")
    terminal.print_line()
    keys = ("algorithm", "view", "n_clusters", "score")
    terminal.print_table(
        [f"best of {summary['n_candidates']:,}", "view", "clusters", "score"],
        [[entry[key] for key in keys] for entry in summary["leaderboard"][:_MAX_ENTRIES]],
    )
    if len(counts := [str(level["n_clusters"]) for level in summary["levels"]]) > 1:
        terminal.print_line()
        terminal.print_line(f"From coarse to fine, good answers have {', '.join(counts)} clusters.")
    template = "--alternative {alternative} gives {n_clusters} clusters. {changes}"
    for line in ["", *map(template.format_map, summary["alternatives"]), ""]:
        terminal.print_line(line)
    _print_output_paths(terminal, summary)


def print_prediction_summary(terminal: Terminal, summary: Mapping[str, Any]) -> None:
    """Print the JSON ``summary`` of ``covey predict`` as text and a table."""
    _print_headline(terminal, summary)
    rows: list[tuple[object, ...]] = [
        (segment["cluster"], segment["size"], round(percent), round(100 * segment["fitted_share"]))
        for segment in summary["segments"]
        for percent in [100 * segment["size"] / summary["n_rows"]]
    ]
    headings, names = ["rows", "%", "% when fitted"], [item["name"] for item in summary["segments"]]
    if any(names):
        headings.append("name")
        rows = [(*row, name or "") for row, name in zip(rows, names, strict=True)]
    terminal.print_table([summary["cluster_column"], *headings], rows)
    for line in ["", *summary["guesses"]]:
        terminal.print_line(line)
    _print_output_paths(terminal, summary)


def _print_headline(terminal: Terminal, summary: Mapping[str, Any]) -> None:
    style = _VERDICT_STYLES[summary["verdict"]]
    terminal.print_line(f"{summary['headline']} ({summary['n_rows']:,} rows)", style)
    terminal.print_line()


def _print_segments(terminal: Terminal, summary: Mapping[str, Any]) -> None:
    has_stability = summary["segments"][0]["stability"] is not None
    rows = []
    for segment in summary["segments"]:
        stability = [f"{segment['stability']:.0%}"] if has_stability else []
        sizes = segment["size"], round(100 * segment["share"])
        rows.append((segment["cluster"], *sizes, *stability, segment["name"]))
    headings = [summary["cluster_column"], "rows", "%", *["stability"] * has_stability, "name"]
    terminal.print_table(headings, rows)


def _format_column_roles(summary: Mapping[str, Any]) -> list[str]:
    """List the clustered columns by descending importance, and then the excluded columns."""
    used = [record for record in summary["column_details"] if record["importance"] is not None]
    used.sort(key=lambda record: -record["importance"])
    excluded = [record for record in summary["column_details"] if record["importance"] is None]
    names_by_heading = {
        "Used, most telling first": ["{column} ({role})".format_map(record) for record in used],
        "Set aside": ["{column} ({role}: {reason})".format_map(record) for record in excluded],
    }
    return [
        f"{heading}: {', '.join(names[:_MAX_COLUMNS])}"
        + (f" and {len(names) - _MAX_COLUMNS:,} more." if len(names) > _MAX_COLUMNS else ".")
        for heading, names in names_by_heading.items()
        if names
    ]


def _print_output_paths(terminal: Terminal, summary: Mapping[str, Any]) -> None:
    terminal.print_line(f"Labels: {summary['output']}, in the column '{summary['cluster_column']}'")
    for kind in ("report", "model", "profiles", "answers"):
        if summary.get(kind):
            terminal.print_line(f"{kind.capitalize()}: {summary[kind]}")
