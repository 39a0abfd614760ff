"""Grid search. Optuna's ``GridSampler`` supports neither conditional parameters nor a budget."""

import numpy as np

from covey.plugins import Optimizer, Params, Problem
from covey.plugins.spaces import grid

_MAX_GRID_SIZE = 20_000


def propose_grid(problem: Problem) -> list[Params]:
    """Split the grid into ``problem.budget`` equal intervals and draw one configuration of each."""
    configurations, rng = grid(problem.space, _MAX_GRID_SIZE), np.random.default_rng(problem.seed)
    intervals = np.array_split(range(len(configurations)), min(problem.budget, len(configurations)))
    return [configurations[rng.choice(interval)] for interval in intervals]


OPTIMIZER = Optimizer("grid", propose_grid, description="the grid, evenly thinned to the budget")
