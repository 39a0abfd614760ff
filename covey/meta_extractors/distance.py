"""The distance-based meta-features of Ferrari and de Castro."""

import numpy as np

from covey.meta_extractors.moments import compute_skewness_and_kurtosis, compute_z_scores
from covey.plugins import Context, MetaExtractor, Sample


def extract_meta_features(sample: Sample, context: Context) -> dict[str, float]:
    """Compute 19 statistics of the pairwise distances between rows, scaled to [0, 1]."""
    distances = sample.workspace.condensed
    scaled = (distances - distances.min()) / (np.ptp(distances) or 1.0)
    z_scores = compute_z_scores(scaled)
    skewness, kurtosis = compute_skewness_and_kurtosis(z_scores)
    # The bins are [0, 0.1], (0.1, 0.2] and so on; the tolerance keeps a rounded 0.3 in the third.
    bin_counts = np.bincount(np.maximum(scaled * 10 - 1e-9, 0).astype(np.int64), minlength=10)
    z_score_counts = np.bincount(np.minimum(np.abs(z_scores), 3).astype(np.int64), minlength=4)
    return {
        "mean": scaled.mean(),
        "variance": scaled.var(),
        "deviation": scaled.std(),
        "skewness": skewness,
        "kurtosis": kurtosis,
        **{f"share_to_{(i + 1) / 10}": count / len(scaled) for i, count in enumerate(bin_counts)},
        **{f"share_z_from_{i}": count / len(scaled) for i, count in enumerate(z_score_counts)},
    }


EXTRACTOR = MetaExtractor(
    "distance", extract_meta_features, description="19 statistics of the distances between rows."
)
