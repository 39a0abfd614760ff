"""Dataset2Vec: a set network for tables that have a target.

An item is a (column, class) combination. Its pairs are each row's value and class indicator.
"""

from functools import partial

import numpy as np

from covey.geometry.arrays import FloatArray
from covey.meta_extractors import siamese
from covey.meta_extractors.set_network import compute_bin_weights, embed_pair_counts
from covey.plugins import Arrays, Context, MetaExtractor, Sample

GRID_SIZE = 25
_MAX_COLUMNS, _MAX_CLASSES = 32, 8


def describe_sample(sample: Sample, context: Context) -> Arrays:
    """Compute the joint histogram of each column and each large class, in each half of the rows."""
    assert sample.target is not None
    classes, first_rows, sizes = np.unique(sample.target, return_index=True, return_counts=True)
    largest_classes = classes[np.lexsort((first_rows, -sizes))[:_MAX_CLASSES]]
    class_bins = compute_bin_weights((sample.target[:, None] == largest_classes).astype(float), 2)
    value_bins = compute_bin_weights(sample.X[:, :_MAX_COLUMNS], GRID_SIZE)
    histograms = [
        np.einsum("rmg,rct->mcgt", *half, optimize=True).reshape(-1, GRID_SIZE, 2)
        for half in zip(np.array_split(value_bins, 2), np.array_split(class_bins, 2), strict=True)
    ]
    return {"joint": np.array(histograms, dtype=np.float32)}


def count_pairs(description: Arrays, halves: slice) -> FloatArray:
    """Sum the joint histograms over the selected ``halves`` of the rows."""
    return description["joint"][halves].sum(axis=0)


EXTRACTOR = MetaExtractor(
    "dataset2vec",
    describe_sample,
    fit=partial(siamese.fit_set_network, count_pairs),
    embed=partial(embed_pair_counts, count_pairs),
    variants={"same-source": {"loss": "same-source"}},
    space=siamese.SEARCH_SPACE,
    uses_target=True,
    description="A network over pairs of a value and a class, for tables that have a target.",
)
