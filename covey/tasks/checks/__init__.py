"""Validation of frames against a table: leak detection, holdout splits and predictive gain."""
