"""Export of a model as one SQL query."""

from covey.export.query import build_query

__all__ = ["build_query"]
