"""Built-in cluster validity indices. Each is NaN wherever its definition divides by zero."""

from covey.plugins import CVI, hookimpl


@hookimpl
def covey_cvis() -> list[CVI]:
    """Return the built-in validity indices."""
    from covey.cvis import cdbw, centroids, dbcv, distance_order, mean_distances, s_dbw

    modules = [mean_distances, distance_order, centroids, s_dbw, cdbw, dbcv]
    return [index for module in modules for index in module.INDICES]
