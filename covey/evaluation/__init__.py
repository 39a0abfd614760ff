"""Evaluation of components on labelled data: comparisons, cross-validation and statistics."""
