"""Renaming, merging and splitting the clusters of a model. No other cluster's rows move."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from covey.errors import InputError
from covey.geometry.arrays import IntArray
from covey.model.assignment import ClusterAssigner, ClusterEdit
from covey.model.fitted_model import FittedModel

_MAX_NAME_LENGTH, _MAX_LISTED_IDS = 200, 20


def resolve_cluster_id(model: FittedModel, cluster: object) -> int:
    """Return the ID that ``cluster``, an ID or a name, denotes, or raise ``InputError``."""
    if isinstance(cluster, str):
        ids_by_name = {name: cluster_id for cluster_id, name in model.cluster_names.items()}
        ids_by_name |= {str(cluster_id): cluster_id for cluster_id in model.cluster_sizes}
        cluster = ids_by_name.get(cluster.strip(), cluster)
    is_integer = isinstance(cluster, Integral) and not isinstance(cluster, bool)
    if is_integer and cluster in model.cluster_sizes:
        return int(str(cluster))
    listed = ", ".join(map(str, list(model.cluster_sizes)[:_MAX_LISTED_IDS]))
    suffix = ", ..." if model.n_clusters > _MAX_LISTED_IDS else ""
    raise InputError(f"The model has no cluster {cluster!r}: choose from {listed}{suffix}.")


def rename_clusters(model: FittedModel, names: Mapping[Any, str]) -> FittedModel:
    """Return ``model`` with ``names``, whose keys are cluster IDs or current names."""
    if not isinstance(names, Mapping):
        raise InputError(f"names is {names!r}: give a dict such as {{0: 'Loyal'}}.")
    updates = {resolve_cluster_id(model, key): _validate_name(name) for key, name in names.items()}
    model = replace(model, cluster_names=dict(sorted((model.cluster_names | updates).items())))
    name, count = Counter(model.get_display_names().values()).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} clusters would be named {name!r}: rename one, or merge them.")
    return model


def merge_clusters(model: FittedModel, clusters: Iterable[Any]) -> FittedModel:
    """Return ``model`` with ``clusters`` as one, which has their lowest ID and first name."""
    items = clusters if isinstance(clusters, Iterable) and not isinstance(clusters, str) else []
    source_ids = sorted({resolve_cluster_id(model, item) for item in items})
    if len(source_ids) < 2:
        raise InputError(f"Cannot merge {clusters!r}: list two or more different clusters.")
    if len(source_ids) == model.n_clusters:
        raise InputError(f"Merging all {model.n_clusters} clusters would leave one: list fewer.")
    target_id, rule_set = source_ids[0], model.rule_set
    size = sum(model.cluster_sizes[i] for i in source_ids)
    names = {i: name for i, name in model.cluster_names.items() if i not in source_ids}
    if named_ids := [i for i in source_ids if i in model.cluster_names]:
        names[target_id] = model.cluster_names[named_ids[0]]
    if rule_set:
        rules = tuple((target_id if i in source_ids else i, rule) for i, rule in rule_set.rules)
        rule_set = replace(rule_set, rules=rules, is_lower_bound=True)
    model = replace(model, cluster_names=dict(sorted(names.items())), rule_set=rule_set)
    return _apply_edit(model, ClusterEdit(tuple(source_ids)), {target_id: size})


def split_cluster(
    model: FittedModel, cluster_id: int, assigner: ClusterAssigner, part_sizes: IntArray
) -> FittedModel:
    """Return ``model`` with the rows of ``cluster_id`` divided in two by ``assigner``.

    ``part_sizes`` counts the rows of both parts. The larger keeps ``cluster_id`` and its name, and
    the other gets an ID that the model has never used.
    """
    edits = model.assigner.edits
    used_ids = [*model.assigner.cluster_ids, *(i for edit in edits for i in edit.target_ids)]
    new_id, smaller = int(max(used_ids)) + 1, int(part_sizes[1] <= part_sizes[0])
    assigner = replace(assigner, cluster_ids=np.where(np.arange(2) == smaller, new_id, cluster_id))
    size = model.cluster_sizes[cluster_id]
    new_size = round(size * int(part_sizes[smaller]) / int(part_sizes.sum()))
    edit, sizes = ClusterEdit((cluster_id,), assigner), {cluster_id: size - new_size}
    return _apply_edit(replace(model, rule_set=None), edit, sizes | {new_id: new_size})


def _apply_edit(model: FittedModel, edit: ClusterEdit, new_sizes: dict[int, int]) -> FittedModel:
    sizes = {i: size for i, size in model.cluster_sizes.items() if i not in edit.source_ids}
    return replace(
        model,
        assigner=replace(model.assigner, edits=(*model.assigner.edits, edit)),
        cluster_sizes=dict(sorted((sizes | new_sizes).items())),
        stability={i: value for i, value in model.stability.items() if i in sizes},
    )


def _validate_name(name: object) -> str:
    if (
        not isinstance(name, str)
        or not 0 < len(name.strip()) <= _MAX_NAME_LENGTH
        or any(unicodedata.category(character) in ("Cc", "Cs") for character in name)
    ):
        raise InputError(
            f"{repr(name)[:60]} is not a cluster name: give one line of 1 to {_MAX_NAME_LENGTH} "
            "characters."
        )
    return name.strip()
