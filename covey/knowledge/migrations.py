"""Conversion of version 1 artifacts to the current format."""

from covey.plugins import Bundle

_LAYER_NAMES = {
    "read": "encoder_1",
    "digest": "encoder_2",
    "screen": "score_head",
    "hear": "reranker_1",
    "weigh": "reranker_2",
    "settle": "rerank_head",
    "centre": "feature_means",
    "spread": "feature_stds",
}


def migrate_artifact(name: str, bundle: Bundle) -> Bundle:
    """Return the artifact ``name`` in the current format. Only two of them have changed."""
    meta = bundle.meta
    if name not in ("ranker", "verdict") or "traits" not in meta:
        return bundle
    if name == "verdict":
        # These classifiers read one view, and relied on a silhouette threshold for "clear".
        options = {"is_cross_view": False, "clear_silhouette": 0.7}
        renamed = {"feature_names": meta["traits"], "min_evidence": meta["least_evidence"]}
        return Bundle(renamed | options, bundle.arrays)
    arrays = {}
    for key, array in bundle.arrays.items():
        layer, separator, parameter = key.partition(".")
        arrays[_LAYER_NAMES[layer] + separator + parameter] = array
    return Bundle({"feature_names": meta["traits"], "ensemble_size": meta["members"]}, arrays)
