"""Unsupervised Dataset2Vec (UD2V), the set network of the clustering thesis.

An item is a column. Its pairs are its values in each two distinct rows.
"""

from functools import partial

import numpy as np

from covey.geometry.arrays import FloatArray
from covey.meta_extractors import siamese
from covey.meta_extractors.set_network import embed_pair_counts
from covey.plugins import Arrays, Context, MetaExtractor, Params, Sample

GRID_SIZE = 25
_MAX_COLUMNS = 512
# The experiments of the clustering thesis: unscaled sums, PyTorch's initial weights, and plain SGD.
_LITERAL_SETTINGS: Params = {"literal": True, "pooling": "sum", "optimizer": "sgd", "rate": 1e-4}


def describe_sample(sample: Sample, context: Context) -> Arrays:
    """Compute the histograms, and ``pair_scale``: the table's row pairs per pair of the sample."""
    total_rows, row_count = sample.total_rows, len(sample.X)
    pair_scale = np.array(total_rows * (total_rows - 1) / (row_count * (row_count - 1)))
    return {**compute_histograms(sample.X[:, :_MAX_COLUMNS]), "pair_scale": pair_scale}


def compute_histograms(X: FloatArray) -> Arrays:
    """Compute linearly binned histograms of each column of ``X``, in each half of the rows.

    Returns
    -------
    dict of str to ndarray of shape (2, column_count, GRID_SIZE)
        ``counts`` holds the histograms. ``straddling`` sums the product of each value's two bin
        weights, from which `count_pairs` removes the pairs of a row with itself.
    """
    bin_count, statistics = X.shape[1] * GRID_SIZE, []
    for rows in np.array_split(X, 2):
        positions = np.clip(rows, 0, 1) * (GRID_SIZE - 1)
        lower_points = np.minimum(positions.astype(np.int64), GRID_SIZE - 2)
        bins = (lower_points + GRID_SIZE * np.arange(X.shape[1])).ravel()
        upper_weights = (positions - lower_points).ravel()
        upper_sums = np.bincount(bins, upper_weights, bin_count)
        # A column's last grid point is never a lower point, so the roll stays within the column.
        counts = np.bincount(bins, minlength=bin_count) - upper_sums + np.roll(upper_sums, 1)
        products = np.bincount(bins, upper_weights * (1 - upper_weights), bin_count)
        statistics.append([counts, products])
    counts, products = np.reshape(statistics, (2, 2, -1, GRID_SIZE)).swapaxes(0, 1)
    return {"counts": counts, "straddling": products}


def count_pairs(description: Arrays, halves: slice) -> FloatArray:
    """Count each column's value pairs on the grid, over the selected ``halves`` of the rows."""
    counts, products = (description[name][halves].sum(axis=0) for name in ("counts", "straddling"))
    pair_counts = counts[:, :, None] * counts[:, None, :]
    # Subtract the pairs of a row with itself, which lie on the three central diagonals.
    points = np.arange(GRID_SIZE)
    pair_counts[:, points, points] -= counts - products - np.roll(products, 1, axis=1)
    pair_counts[:, points[:-1], points[1:]] -= products[:, :-1]
    pair_counts[:, points[1:], points[:-1]] -= products[:, :-1]
    return pair_counts


embed_description = partial(embed_pair_counts, count_pairs)

EXTRACTOR = MetaExtractor(
    "ud2v",
    describe_sample,
    fit=partial(siamese.fit_set_network, count_pairs),
    embed=embed_description,
    variants={
        "margin-1": {"margin": 1.0},
        "margin-0.1": {"margin": 0.1},
        "margin-2": {"margin": 2.0},
        "cross-entropy": {"loss": "cross-entropy"},
        "same-source": {"loss": "same-source"},
        "cumulative": {"pooling": "cumulative"},
        "cumulative-cross-entropy": {"pooling": "cumulative", "loss": "cross-entropy"},
        "sgd": {"margin": 0.1, "optimizer": "sgd", "rate": 0.01},
        "untrained": {"epochs": 0},
        **{f"literal-{margin}": _LITERAL_SETTINGS | {"margin": margin} for margin in (0.1, 1, 2)},
        "literal-cross-entropy": _LITERAL_SETTINGS | {"loss": "cross-entropy"},
        "literal-untrained": _LITERAL_SETTINGS | {"epochs": 0},
    },
    space=siamese.SEARCH_SPACE,
    description="The clustering thesis's network over pairs of values within each column.",
)
