"""Export of a saved model to a SQL file."""

from pathlib import Path
from typing import Any

from covey._utils.atomic import write_atomically
from covey.export import build_query
from covey.model import load_model
from covey.tables import check_output_path


def export_file(
    model_path: Path, output_path: Path | None, dialect: str, table: str, use_rules: bool
) -> dict[str, Any]:
    """Build the query, write it to ``output_path`` if given, and return the JSON summary."""
    if output_path:
        check_output_path(output_path, model_path, is_table=False)
    model, _ = load_model(model_path)
    query = build_query(model, dialect, table, use_rules)
    if output_path:
        with write_atomically(output_path, model_path) as temporary_path:
            temporary_path.write_bytes(f"{query}\n".encode())
    agreement = model.rule_set.agreement if use_rules and model.rule_set else None
    return {"dialect": dialect, "sql": query, "agreement": agreement, "output": output_path}
