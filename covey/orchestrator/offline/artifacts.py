"""Serialization of corpus results as knowledge base artifacts."""

import json
from collections.abc import Sequence

import numpy as np

from covey.errors import CoveyError
from covey.orchestrator.offline.grid_search import MAX_GRID_SIZE, SearchResults, group_by_algorithm
from covey.orchestrator.offline.jobs import Artifacts
from covey.orchestrator.offline.results import META_FEATURES_VERSION, CorpusResults
from covey.orchestrator.online.extraction import get_extractor_artifact_name, resolve_variant
from covey.orchestrator.online.tuning.warm_starts import get_warm_start_artifact_name
from covey.plugins import Bundle, Context
from covey.plugins.spaces import grid

METADATA_KEYS = {
    "family": "families",
    "kind": "kinds",
    "thesis_split": "splits",
    "is_classification_task": "puzzles",
}
"""The key in the "datasets" artifact of each column of ``CorpusResults.table_metadata``."""


def build_datasets_artifact(results: CorpusResults, tables: Sequence[str]) -> Artifacts:
    """Serialize the metadata of ``tables`` and each algorithm's best ARI and configuration."""
    metadata = results.table_metadata.loc[list(tables)]
    meta = {
        "algorithms": list(results.algorithms),
        "max_rows": results.executor.max_rows,
        "names": list(tables),
        **{key: metadata[column].tolist() for column, key in METADATA_KEYS.items()},
        "best_params": [
            [row[name].best_params if name in row else None for name in results.algorithms]
            for row in results.get_search_results(tables).values()
        ],
    }
    return {"datasets": Bundle(meta, {"ari": results.best_ari.loc[list(tables)].to_numpy()})}


def build_extractor_artifacts(
    results: CorpusResults, tables: Sequence[str], name: str, variant: str, weights: Bundle | None
) -> Artifacts:
    """Serialize the meta-features of ``tables`` under an extractor variant, and any ``weights``."""
    extractor = results.context.components.meta_extractors[name]
    frame = results.compute_meta_features(name, weights, tables)
    meta = {
        "tables": list(frame.index),
        "names": list(frame.columns),
        "version": META_FEATURES_VERSION,
        # Training gives an embedding its own metric, which scaling would distort.
        "scale": extractor.fit is None,
    }
    bundles = {"meta_features": Bundle(meta, {"values": frame.to_numpy()}), "extractor": weights}
    return {
        get_extractor_artifact_name(kind, extractor, variant): bundle
        for kind, bundle in bundles.items()
        if bundle is not None
    }


def build_recommendation_artifacts(
    results: CorpusResults, tables: Sequence[str], extractors: Sequence[str], seed: int = 0
) -> Artifacts:
    """Build the artifacts that ``recommend_algorithms`` reads, from ``tables`` only.

    Each of ``extractors``, given as "NAME" or "NAME:VARIANT", is fitted under ``seed`` without
    access to a knowledge base. An error of the fit propagates.
    """
    artifacts = build_datasets_artifact(results, tables)
    for label in extractors:
        name, _, variant = label.partition(":")
        extractor = results.context.components.meta_extractors[name]
        settings = extractor.variants[resolve_variant(extractor, variant)]
        call = results.create_fit_call(name, settings, tables, seed)
        [output] = results.executor.run_calls(f"Fitting {label}", [call])
        if isinstance(output, CoveyError):
            raise output
        artifacts |= build_extractor_artifacts(
            results, tables, name, variant, output.get("weights")
        )
    return artifacts


def build_warm_start_artifacts(search_results: SearchResults, context: Context) -> Artifacts:
    """Serialize each algorithm's grid search, from which tuning selects its warm starts.

    Each artifact is a table-by-configuration matrix of ARI, as integer percentages from 0 to 100.
    """
    artifacts = {}
    for name, results_by_table in group_by_algorithm(search_results).items():
        ari = np.nan_to_num([result.ari for result in results_by_table.values()])
        percent = (100 * ari.clip(0, 1)).round().astype(np.uint8)
        configurations = grid(context.components.algorithms[name].space, MAX_GRID_SIZE)
        # The choices of a plugin's search space may be NumPy scalars.
        configurations = json.loads(json.dumps(configurations, default=np.generic.item))
        meta = {"tables": list(results_by_table), "configurations": configurations}
        artifacts[get_warm_start_artifact_name(name)] = Bundle(meta, {"percent": percent})
    return artifacts
