"""Cluster profiles, decision rules, summaries and HTML pages."""
