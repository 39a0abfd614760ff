"""The built-in selectors, which score algorithms from the meta-features of a table."""

from covey.plugins import Selector, hookimpl


@hookimpl
def covey_selectors() -> list[Selector]:
    """Return the built-in selectors."""
    from covey.selectors import classifiers, neighbours

    return [neighbours.SELECTOR, *classifiers.SELECTORS]
