"""A baseline extractor that describes a table by its size alone."""

import math

from covey.plugins import Context, MetaExtractor, Sample


def extract_meta_features(sample: Sample, context: Context) -> dict[str, float]:
    """Compute the logarithm of the number of value pairs over which cumulative UD2V sums."""
    pair_count = sample.total_rows * (sample.total_rows - 1) * sample.X.shape[1]
    return {"log_pair_count": math.log2(pair_count)}


EXTRACTOR = MetaExtractor(
    "size", extract_meta_features, description="A baseline: rows squared times columns."
)
