"""Standardized moments of a sample."""

import numpy as np

from covey.geometry.arrays import FloatArray


def compute_z_scores(values: FloatArray) -> FloatArray:
    """Standardize ``values``. Return zeros if they are constant up to rounding error."""
    scaled = values / (np.abs(values).max() or 1.0)  # Prevents overflow in the squares.
    std = scaled.std()
    return (scaled - scaled.mean()) / std if std > 1e-12 else np.zeros(len(values))


def compute_skewness_and_kurtosis(z_scores: FloatArray) -> tuple[float, float]:
    """Compute the skewness and excess kurtosis of ``z_scores``; both are 0 for a constant."""
    squares = z_scores * z_scores
    fourth_moment = float(squares @ squares) / len(z_scores)
    return float(squares @ z_scores) / len(z_scores), fourth_moment - 3 if fourth_moment else 0.0
