"""UD2V across columns. An item is two columns, and its pairs are their values in each row."""

from functools import partial

import numpy as np

from covey.geometry.arrays import FloatArray
from covey.meta_extractors import siamese
from covey.meta_extractors.set_network import compute_bin_weights, embed_pair_counts
from covey.plugins import Arrays, Context, MetaExtractor, Sample

GRID_SIZE = 13
_MAX_COLUMN_PAIRS = 28


def describe_sample(sample: Sample, context: Context) -> Arrays:
    """Compute the joint histograms of pairs of columns, in each half of the rows."""
    column_count = sample.X.shape[1]
    # Adjacent columns come first, so that the selected pairs cover as many columns as possible.
    offsets = range(1, min(column_count, _MAX_COLUMN_PAIRS + 1))
    pairs = [(i, i + offset) for offset in offsets for i in range(column_count - offset)]
    first, second = np.transpose(pairs[:_MAX_COLUMN_PAIRS] or [(0, 0)])
    histograms = [
        compute_bin_weights(rows[:, first], GRID_SIZE).transpose(1, 2, 0)
        @ compute_bin_weights(rows[:, second].T, GRID_SIZE)
        for rows in np.array_split(sample.X, 2)
    ]
    return {"joint": np.array(histograms, dtype=np.float32)}


def count_pairs(description: Arrays, halves: slice) -> FloatArray:
    """Sum the joint histograms over the selected ``halves`` of the rows, in both column orders."""
    histograms = description["joint"][halves].sum(axis=0)
    return np.concatenate([histograms, histograms.swapaxes(1, 2)])


EXTRACTOR = MetaExtractor(
    "ud2v_pairs",
    describe_sample,
    fit=partial(siamese.fit_set_network, count_pairs),
    embed=partial(embed_pair_counts, count_pairs),
    space=siamese.SEARCH_SPACE,
    description="UD2V pooled across pairs of columns, which captures their dependence.",
)
