"""The fitted model: everything that prediction needs, and none of the search code."""

from covey.model.assignment import Assignment, ClusterAssigner
from covey.model.fitted_model import FittedModel, LeaderboardEntry
from covey.model.storage import load_model, save_model

__all__ = [
    "Assignment",
    "ClusterAssigner",
    "FittedModel",
    "LeaderboardEntry",
    "load_model",
    "save_model",
]
