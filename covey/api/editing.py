"""Edits of a fitted or a loaded model, which keep its profiles and rules up to date."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from covey._utils.atomic import write_atomically
from covey.errors import InputError
from covey.geometry.arrays import IntArray
from covey.model import FittedModel, load_model, save_model
from covey.model.edits import merge_clusters, rename_clusters, resolve_cluster_id
from covey.model.logs import aggregate_for_prediction
from covey.model.storage import ProfileRecords
from covey.orchestrator.online.fit_result import FitResult
from covey.tables import ReadOptions, check_output_path, infer_schema, read_table

if TYPE_CHECKING:
    from covey.report.summary import FitSummary


@dataclass(frozen=True)
class ModelEditor:
    """A model, with either rows or saved profiles. Each edit returns a new editor.

    Attributes
    ----------
    model : FittedModel
    rows : FitResult, optional
        The fitted rows or those of ``attach_table``, with their current labels.
    profiles : sequence of dict
        The saved profile records that no edit has made invalid.
    n_jobs : int
    """

    model: FittedModel
    rows: FitResult | None = None
    profiles: ProfileRecords = ()
    n_jobs: int = 1

    def attach_table(self, table: pd.DataFrame) -> Self:
        """Use ``table`` as the rows of a loaded model."""
        frame = aggregate_for_prediction(self.model, table)
        features = self.model.parse_features(frame)
        assignment = self.model.assigner.assign_clusters(features, self.n_jobs)
        names = dict.fromkeys(item["column"] for item in self.profiles if item.get("describe_only"))
        model, described = self.model, frame[[name for name in names if name in frame]]
        if not described.empty:
            # A saved model does not hold the formats of the columns that it does not use.
            schema = infer_schema(described)
            columns = {column.name: replace(column, role="ignored") for column in schema}
            merged = tuple(columns.get(column.name, column) for column in model.schema)
            model = replace(model, schema=replace(model.schema, columns=merged))
            described = schema.parse(described).reset_index(drop=True)
        rows = FitResult(model, features, assignment, (), described, None)
        return replace(self, model=model, rows=rows)

    def rename_clusters(self, names: Mapping[Any, str]) -> Self:
        """Apply ``model.edits.rename_clusters``."""
        model = rename_clusters(self.model, names)
        return replace(self, model=model, rows=self.rows and replace(self.rows, model=model))

    def merge_clusters(self, clusters: Iterable[Any]) -> Self:
        """Apply ``model.edits.merge_clusters``."""
        model = merge_clusters(self.model, clusters)
        return self._apply_last_edit(model, model.assigner.edits[-1].source_ids[0])

    def split_cluster(self, cluster: object) -> Self:
        """Divide ``cluster`` in two by a search on its rows."""
        from covey.orchestrator.online.splitting import search_split

        cluster_id = resolve_cluster_id(self.model, cluster)
        if self.rows is None:
            raise InputError(
                "A split needs rows, which a saved model does not hold: give the table with "
                "--data, or as split(cluster, table)."
            )
        members = self.rows.features.take_rows(self.rows.labels == cluster_id)
        model, labels = search_split(self.model, cluster_id, members, self.n_jobs)
        return self._apply_last_edit(model, labels)

    def _apply_last_edit(self, model: FittedModel, member_labels: IntArray | int) -> Self:
        source_ids, rows = model.assigner.edits[-1].source_ids, self.rows
        profiles = [record for record in self.profiles if record["cluster"] not in source_ids]
        if rows is not None:
            labels = rows.labels.copy()
            labels[np.isin(labels, source_ids)] = member_labels
            strength = model.assigner.assign_clusters(rows.features, self.n_jobs).strength
            assignment = rows.assignment._replace(labels=labels, strength=strength)
            rows = replace(rows, model=model, assignment=assignment)
        return replace(self, model=model, rows=rows, profiles=profiles)

    def summarize_rows(self) -> "FitSummary | None":
        """Describe the clusters by ``rows``; return None unless every cluster has some."""
        if self.rows is None:
            return None
        from covey.report.summary import summarize_fit

        cluster_ids, counts = np.unique(self.rows.labels, return_counts=True)
        if len(cluster_ids) < self.model.n_clusters:
            return None
        sizes = dict(zip(cluster_ids.tolist(), counts.tolist(), strict=True))
        search = replace(self.model.search, n_rows=len(self.rows.labels))
        model = replace(self.model, cluster_sizes=sizes, search=search)
        return summarize_fit(replace(self.rows, model=model))

    def build_saved_state(self, summary: "FitSummary | None") -> tuple[FittedModel, ProfileRecords]:
        """Return the model and the profile records to save, given ``summarize_rows()``."""
        model, records = self.model, []
        if summary is not None:
            # The baseline of the drift check remains the fitted table.
            reference = model.drift_reference or summary.drift_reference
            model = replace(model, rule_set=summary.rule_set, drift_reference=reference)
            return model, summary.get_profile_records()
        records_by_id: dict[int, list[Mapping[str, Any]]] = {}
        for record in self.profiles:
            records_by_id.setdefault(record["cluster"], []).append(record)
        for cluster_id, name in model.get_display_names().items():
            size = model.cluster_sizes[cluster_id]
            basic = {"cluster": cluster_id, "name": name, "size": size}
            basic["share"] = size / model.search.n_rows
            renamed = {"name": name} if cluster_id in model.cluster_names else {}
            records += [{**item, **renamed} for item in records_by_id.get(cluster_id, [basic])]
        return model, records


def edit_file(
    model_path: Path,
    output_path: Path,
    *,
    names: Mapping[str, str],
    merges: Sequence[Sequence[str]],
    splits: Sequence[str],
    data_path: Path | None,
    report_path: Path | None,
    read_options: ReadOptions,
    command: str,
) -> dict[str, Any]:
    """Merge, split and then rename the clusters of a saved model, and return the JSON summary.

    A cluster that one merge absorbs stands for the result in every later edit.
    """
    check_output_path(output_path, data_path, is_table=False)
    if report_path:
        check_output_path(report_path, data_path, model_path, is_table=False)
        if report_path.resolve() == output_path.resolve():
            raise InputError("Two outputs name the same file: give each a different path.")
    original, profiles = load_model(model_path)
    editor, merged_ids = ModelEditor(original, None, profiles), dict[object, int]()
    if data_path:
        editor = editor.attach_table(read_table(data_path, **vars(read_options)).frame)

    def resolve_id(cluster: str) -> int:
        return resolve_cluster_id(editor.model, merged_ids.get(cluster.strip(), cluster))

    for clusters in merges:
        editor = editor.merge_clusters(list(map(resolve_id, clusters)))
        source_ids = editor.model.assigner.edits[-1].source_ids
        labels = [str(i) for i in source_ids] + [original.cluster_names.get(i) for i in source_ids]
        labels += [label for label, target in merged_ids.items() if target in source_ids]  # type: ignore[misc]
        merged_ids |= dict.fromkeys(labels, source_ids[0])
    for cluster in splits:
        editor = editor.split_cluster(resolve_id(cluster))
    editor = editor.rename_clusters({resolve_id(key): name for key, name in names.items()})
    summary = editor.summarize_rows()
    model, records = editor.build_saved_state(summary)
    with write_atomically(output_path, model_path, data_path) as temporary_path:
        save_model(model, records, temporary_path)
        if report_path:
            _write_report(summary, report_path, command)
    record_names = {record["cluster"]: record["name"] for record in records}
    segments = [
        {"cluster": i, "name": record_names[i], "size": size, "share": size / model.search.n_rows}
        for i, size in model.cluster_sizes.items()
    ]
    paths = {"model": output_path, "report": report_path}
    return {"n_clusters": model.n_clusters, "segments": segments, **paths}


def _write_report(summary: "FitSummary | None", path: Path, command: str) -> None:
    from covey.report.pages import write_page
    from covey.report.segment_page import render_segment_page

    if summary is None:
        raise InputError("--report needs rows of every cluster: give the fitted table with --data.")
    write_page(render_segment_page(summary, command=command), path)
