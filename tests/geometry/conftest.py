import numpy as np
import pytest

from covey.geometry import Workspace


def generate_point_sets():
    rng = np.random.default_rng(0)
    return {
        "continuous": rng.normal(size=(60, 3)) + 4 * rng.integers(2, size=(60, 1)),
        "tied": rng.integers(3, size=(40, 2)),
        "wide": rng.normal(size=(12, 30)),
        "outlier": np.vstack([1e-6 * rng.random((40, 2)), [[1e6, 0]]]),
        "constant": np.ones((12, 2)),
    }


@pytest.fixture(params=list(generate_point_sets()))
def workspace(request):
    """Return a workspace for each point set, including the degenerate ones."""
    return Workspace(generate_point_sets()[request.param])
