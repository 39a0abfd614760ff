"""The options for reading a table file, as the adapters import them."""

from covey.tables import ReadOptions

__all__ = ["ReadOptions"]
