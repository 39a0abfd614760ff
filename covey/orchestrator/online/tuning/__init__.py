"""Hyperparameter search: maximize an objective over the spaces of algorithms within a budget."""

from covey.orchestrator.online.tuning.objectives import make_objective, make_ranker_objective
from covey.orchestrator.online.tuning.search import TuningStep, tune_algorithms

__all__ = ["TuningStep", "make_objective", "make_ranker_objective", "tune_algorithms"]
