"""Role inference and value parsing for individual columns."""
