"""Serialization of a model as a versioned bundle. docs/formats.md specifies the keys."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from covey._utils.disclosure import MIN_GROUP_SIZE
from covey._utils.validation import StrPath
from covey._utils.version import __version__
from covey.errors import InputError
from covey.knowledge.bundle import load_bundle, save_bundle
from covey.model.assignment import ClusterAssigner, ClusterEdit
from covey.model.drift_reference import DriftReference
from covey.model.fitted_model import FittedModel, LeaderboardEntry, SearchRecord
from covey.model.fitted_view import FittedView
from covey.model.outlier_bounds import OutlierBounds
from covey.model.plugin_rule import PluginRule
from covey.model.prototypes import Prototypes
from covey.model.redaction import redact_aggregation, redact_schema
from covey.model.rule_set import RuleSet
from covey.plugins import Arrays, Bundle
from covey.ranking.verdict import Verdict
from covey.tables import Schema
from covey.tables.aggregation.rule import AggregationRule

ProfileRecords = Sequence[Mapping[str, Any]]

_KIND, _VERSION, _VIEW_PREFIX, _RULE_PREFIX = "model", 2, "view/", "rule/"
_DRIFT_PREFIX = "drift/"
# The version 2 name of each renamed key of version 1.
_RENAMED_META = {"n_centres": "centroid_count", "sizes": "cluster_sizes"}
_RENAMED_ARRAYS = {
    "order": "column_order",
    "outer_fences": "outer_bounds",
    "inner_fences": "inner_bounds",
    "anchors": "prototypes",
    "anchor_clusters": "prototype_labels",
    "reach": "squared_radii",
    "numbers": "cluster_ids",
    "typical": "medians",
    "spread": "mean_deviations",
}


def save_model(model: FittedModel, profiles: ProfileRecords, path: StrPath) -> None:
    """Write ``model`` and its cluster ``profiles`` atomically to ``path``."""
    save_bundle(serialize_model(model, profiles), path, kind=_KIND, version=_VERSION)


def load_model(path: StrPath) -> tuple[FittedModel, ProfileRecords]:
    """Read a model and its cluster profiles, or raise ``InputError`` if ``path`` is invalid."""
    bundle = load_bundle(path, kind=_KIND, version=_VERSION)
    try:
        return deserialize_model(bundle), bundle.meta["profiles"]
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise InputError(f"{path} is damaged; restore it or refit the model.") from error


def serialize_model(model: FittedModel, profiles: ProfileRecords) -> Bundle:
    """Convert ``model`` and its cluster ``profiles`` to JSON values and numeric arrays."""
    assigner = _serialize_assigner(model.assigner)
    meta = {
        "written_by": __version__,
        "schema": get_stored_schema(model).to_json(),
        **assigner.meta,
        "cluster_sizes": list(model.cluster_sizes.items()),
        "verdict": {"level": model.verdict.level, "evidence": float(model.verdict.evidence)},
        "leaderboard": [entry._asdict() for entry in model.leaderboard],
        "search": asdict(model.search),
        "stability": [[key, float(value)] for key, value in model.stability.items()],
        "cluster_names": list(model.cluster_names.items()),
        "rules": model.rule_set and model.rule_set.to_json(),
        "profiles": profiles,
        "aggregation": model.aggregation and redact_aggregation(model.aggregation).to_json(),
    }
    arrays = {"column_order": model.column_order, **assigner.arrays}
    for index, block in enumerate(model.schema.blocks):
        arrays |= _add_prefix(f"block/{index}/", block.arrays)
    if model.drift_reference:
        arrays |= _add_prefix(_DRIFT_PREFIX, vars(model.drift_reference))
    return Bundle(meta, arrays)


def _serialize_assigner(assigner: ClusterAssigner) -> Bundle:
    prototypes, edits = assigner.prototypes, list[dict[str, Any]]()
    meta = {
        "view": assigner.view.name,
        "scale": prototypes.scale,
        "centroid_count": prototypes.centre_count,
        "temperature": prototypes.temperature,
        "clips_extreme_values": assigner.clips_extreme_values,
        "edits": edits,
    }
    arrays: dict[str, np.ndarray] = {
        "outer_bounds": assigner.outlier_bounds.outer,
        "inner_bounds": assigner.outlier_bounds.inner,
        "origin": prototypes.origin,
        "prototypes": prototypes.points,
        "prototype_labels": prototypes.labels,
        "squared_radii": prototypes.squared_radii,
        "cluster_ids": assigner.cluster_ids,
        "medians": assigner.medians,
        "mean_deviations": assigner.scales,
        "prototype_offsets": prototypes.offsets,
        "masked_levels": assigner.view.masked_levels,
        **_add_prefix(_VIEW_PREFIX, assigner.view.state),
    }
    if (rule := assigner.plugin_rule) is not None:
        meta["rule"], arrays["rule_labels"] = rule.name, rule.label_map
        arrays |= _add_prefix(_RULE_PREFIX, rule.state)
    for index, edit in enumerate(assigner.edits):
        split = edit.assigner and _serialize_assigner(edit.assigner)
        edits.append({"source_ids": list(edit.source_ids), "split": split and split.meta})
        arrays |= _add_prefix(f"edit{index}/", split.arrays if split else {})
    return Bundle(meta, arrays)


def deserialize_model(bundle: Bundle) -> FittedModel:
    """Invert ``serialize_model``, and validate the array shapes."""
    bundle = _migrate_version_1(bundle) if "anchors" in bundle.arrays else bundle
    meta, arrays = bundle.meta, bundle.arrays
    rules, drift_arrays = meta.get("rules"), _remove_prefix(_DRIFT_PREFIX, arrays)
    column_count = len(arrays["column_order"])
    aggregation = meta.get("aggregation")
    model = FittedModel(
        aggregation=aggregation and AggregationRule.from_json(aggregation),
        schema=_restore_schema(bundle),
        column_order=arrays["column_order"],
        assigner=_deserialize_assigner(meta, arrays),
        cluster_sizes=dict(meta["cluster_sizes"]),
        verdict=Verdict(meta["verdict"]["level"], meta["verdict"]["evidence"]),
        leaderboard=tuple(LeaderboardEntry(**entry) for entry in meta["leaderboard"]),
        search=SearchRecord(**{**meta["search"], "notes": tuple(meta["search"]["notes"])}),
        stability=dict(meta["stability"]),
        cluster_names={int(key): str(name) for key, name in meta.get("cluster_names", ())},
        rule_set=RuleSet.from_json(rules) if rules else None,
        drift_reference=DriftReference.from_arrays(drift_arrays, column_count)
        if drift_arrays
        else None,
    )
    _check_shapes(model)
    return model


def _deserialize_assigner(meta: Mapping[str, Any], arrays: Arrays) -> ClusterAssigner:
    prototypes = Prototypes(
        arrays["origin"],
        float(meta["scale"]),
        arrays["prototypes"].astype(np.float32),
        arrays["prototype_labels"].astype(np.int64),
        arrays["prototype_offsets"].astype(np.float32),
        int(meta["centroid_count"]),
        float(meta["temperature"]),
        arrays["squared_radii"],
    )
    rule_state = _remove_prefix(_RULE_PREFIX, arrays)
    state, edits = _remove_prefix(_VIEW_PREFIX, arrays), []
    for index, edit in enumerate(meta.get("edits", ())):
        split_arrays = _remove_prefix(f"edit{index}/", arrays)
        split = _deserialize_assigner(edit["split"], split_arrays) if edit["split"] else None
        edits.append(ClusterEdit(tuple(map(int, edit["source_ids"])), split))
    return ClusterAssigner(
        OutlierBounds(arrays["outer_bounds"], arrays["inner_bounds"]),
        FittedView(meta["view"], state, masked_levels=arrays["masked_levels"]),
        prototypes,
        arrays["cluster_ids"],
        arrays["medians"],
        arrays["mean_deviations"],
        bool(meta["clips_extreme_values"]),
        PluginRule(meta["rule"], rule_state, arrays["rule_labels"]) if "rule" in meta else None,
        tuple(edits),
    )


def _add_prefix(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    return {prefix + key: array for key, array in arrays.items()}


def _remove_prefix(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}


def _restore_schema(bundle: Bundle) -> Schema:
    """Deserialize the schema, and give each block its arrays."""
    schema = Schema.from_json(bundle.meta["schema"])
    blocks = (
        replace(block, arrays=_remove_prefix(f"block/{index}/", bundle.arrays))
        for index, block in enumerate(schema.blocks)
    )
    return replace(schema, blocks=tuple(blocks))


def get_stored_schema(model: FittedModel) -> Schema:
    """Return the schema without the values that a file or a query may not disclose."""
    if model.rare_levels is None:
        return model.schema
    if len(model.rare_levels) and not len(model.assigner.view.masked_levels):
        raise InputError(
            f"The clusters differ only in category values of fewer than {MIN_GROUP_SIZE} rows, "
            "which a saved model may not disclose: lower k, or give more rows."
        )
    return redact_schema(model.schema, model.column_order, model.rare_levels)


def _migrate_version_1(bundle: Bundle) -> Bundle:
    """Rename the keys, and add the values with which version 2 predicts as version 1 did."""
    meta = {_RENAMED_META.get(key, key): value for key, value in bundle.meta.items()}
    arrays = {_RENAMED_ARRAYS.get(key, key): array for key, array in bundle.arrays.items()}
    arrays["prototype_offsets"] = np.zeros(len(arrays["prototypes"]), dtype=np.float32)
    arrays["masked_levels"] = np.empty((0, 2), dtype=np.int64)
    return Bundle(meta | {"stability": [], "clips_extreme_values": False}, arrays)


def _check_shapes(model: FittedModel) -> None:
    """Raise ``ValueError`` for inconsistent arrays, as the distance kernel checks no bounds."""
    assigner, column_count = model.assigner, len(model.schema.feature_columns)
    splits = [edit.assigner for edit in assigner.edits if edit.assigner]
    rule_ids = [cluster_id for cluster_id, _ in model.rule_set.rules] if model.rule_set else []
    if not (
        sorted(model.column_order) == list(range(column_count))
        and all(_has_valid_shapes(item, column_count) for item in (assigner, *splits))
        and sorted(assigner.output_ids) == list(model.cluster_sizes)
        and all(
            set(edit.source_ids) <= set(replace(assigner, edits=assigner.edits[:i]).output_ids)
            for i, edit in enumerate(assigner.edits)
        )
        and {*model.stability, *model.cluster_names, *rule_ids} <= set(model.cluster_sizes)
        and model.best_entry.n_clusters == len(assigner.cluster_ids)
    ):
        raise ValueError(f"arrays do not match {model.n_clusters} clusters, {column_count} columns")


def _has_valid_shapes(assigner: ClusterAssigner, column_count: int) -> bool:
    prototypes, bounds, k = assigner.prototypes, assigner.outlier_bounds, len(assigner.cluster_ids)
    centre_labels = prototypes.labels[: prototypes.centre_count]
    return (
        set(centre_labels) == set(prototypes.labels) == set(range(k))
        and prototypes.points.shape == (*prototypes.labels.shape, *prototypes.origin.shape)
        and prototypes.offsets.shape == prototypes.labels.shape
        and assigner.view.masked_levels.shape[1:] == (2,)
        and set(assigner.view.masked_levels[:, 0]) <= set(range(column_count))
        and (not assigner.plugin_rule or set(assigner.plugin_rule.label_map[1]) <= set(range(k)))
        and prototypes.squared_radii.shape == (k,)
        and bounds.outer.shape == bounds.inner.shape == (2, column_count)
        and assigner.medians.shape == (k, *assigner.scales.shape) == (k, column_count)
    )
