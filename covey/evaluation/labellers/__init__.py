"""Cross-validation and comparison of column labellers."""

from covey.evaluation.labellers.experiments import compare_labellers

__all__ = ["compare_labellers"]
