"""The strategies of the clustering thesis and its related work, which differ in their defaults."""

from covey.plugins import Strategy, hookimpl

# These indices all lie in [-1, 1], so equal weights give them comparable influence.
_INDEX_WEIGHTS = {"silhouette": 0.25, "point_biserial": 0.25, "c_index": 0.25, "dbcv": 0.25}
# These strategies search the view "thesis" only.
_UNUSED_OPTIONS = ("views", "metric")


@hookimpl
def covey_strategies() -> list[Strategy]:
    """Return the tuning-based strategies."""
    from covey.orchestrator.online.strategies.compositions import SelectThenTune, TuneJointly

    return [
        Strategy(
            "thesis",
            SelectThenTune(extractor="ud2v", objective="regressor"),
            unused_options=_UNUSED_OPTIONS,
            description="UD2V picks an algorithm, tuned for predicted ARI",
        ),
        Strategy(
            "autoclust",
            SelectThenTune(extractor="autoclust", objective="regressor"),
            unused_options=_UNUSED_OPTIONS,
            description="indices of mean shift pick an algorithm, tuned for predicted ARI",
        ),
        Strategy(
            "marco_ge",
            SelectThenTune(extractor="marco_ge", objective=_INDEX_WEIGHTS),
            unused_options=_UNUSED_OPTIONS,
            description="a graph embedding picks an algorithm, tuned for a mean of indices",
        ),
        Strategy(
            "automl4clust",
            TuneJointly(objective="calinski_harabasz"),
            unused_options=(*_UNUSED_OPTIONS, "extractor", "selector"),
            description="one optimizer over algorithms and their parameters, for one index",
        ),
    ]
