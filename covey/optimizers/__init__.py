"""The built-in hyperparameter optimizers."""

from covey.plugins import Optimizer, hookimpl


@hookimpl
def covey_optimizers() -> list[Optimizer]:
    """Return the built-in optimizers."""
    from covey.optimizers import grid, samplers

    return [*samplers.OPTIMIZERS, grid.OPTIMIZER]
