"""Built-in views: transformations of a table into points in Euclidean space."""

from covey.plugins import View, hookimpl

_RELEVANT_DESCRIPTION = "columns weighted by how much structure they show, near-copies counted once"
_COMPONENTS_DESCRIPTION = "the leading principal components, after the logarithm of skewed numbers"


@hookimpl
def covey_views() -> list[View]:
    """Return the built-in views. "standard" comes first: the first is the reference view."""
    from covey.views import (
        cosine,
        distance,
        encoding,
        proportions,
        reduced,
        scaled,
        spectral,
        thesis,
    )

    views, transform = [], encoding.transform_features
    for name, fit, is_fast, description in [
        ("standard", scaled.fit_standard_view, True, "each number in standard deviations"),
        ("raw", scaled.fit_raw_view, True, "numbers as they are, where their units look alike"),
        ("log", scaled.fit_log_view, True, "the logarithm of skewed numbers, then standardised"),
        ("min_max", scaled.fit_min_max_view, False, "each number scaled to its range"),
        ("ranks", scaled.fit_ranks_view, False, "each number replaced by its rank"),
        ("relevant", reduced.fit_relevant_view, True, _RELEVANT_DESCRIPTION),
        ("components", reduced.fit_components_view, False, _COMPONENTS_DESCRIPTION),
    ]:
        presets = ("fast", "default", "best") if is_fast else ("default", "best")
        views.append(View(name, fit, transform, description=description, presets=presets))
    return [*views, proportions.VIEW, cosine.VIEW, spectral.VIEW, thesis.VIEW, distance.VIEW]
