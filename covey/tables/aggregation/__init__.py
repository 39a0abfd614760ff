"""Aggregation of an event log to one row per entity, for clustering and for task frames."""
