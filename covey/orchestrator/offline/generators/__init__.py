"""Synthetic labelled tables for training and evaluation.

The order of random draws defines the tables: reordering two draws changes every table of a family.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from covey.geometry.arrays import IntArray
from covey.orchestrator.offline.generators import (
    distributions,
    extremes,
    mixtures,
    records,
    regions,
    shapes,
)
from covey.tables.features import Features


@dataclass(frozen=True, eq=False)
class GeneratedTable:
    """A synthetic table with its true labels.

    Attributes
    ----------
    name : str
        Unique name, made from the family, the seed and the table's index.
    family : str
        Name of the generator that produced the table.
    features : Features
        The columns, without the label.
    true_labels : ndarray of shape (n_rows,)
        Cluster of each row, or -1 for noise. All 0 in the family "structureless".
    """

    name: str
    family: str
    features: Features
    true_labels: IntArray

    def to_frame(self) -> pd.DataFrame:
        """Convert to the corpus layout, with the label in the column "class"."""
        frame = pd.DataFrame(self.features.values).add_prefix("x")
        for name in frame.columns[self.features.categorical]:
            frame[name] = frame[name].map("c{:.0f}".format, na_action="ignore")
        frame["class"] = [f"g{label}" if label >= 0 else "noise" for label in self.true_labels]
        return frame


class _TableFamily(NamedTuple):
    """A generator, the probability of selecting it, and the distribution of its row counts.

    ``min_rows`` is the fewest rows at which its clusters are detectable. ``large_fraction`` of its
    tables have 800 to 1,500 rows: these are expensive to search, but the ranker needs some.
    """

    generate: Callable[[Generator, int], tuple[np.ndarray | Features, IntArray]]
    probability: float
    min_rows: int
    large_fraction: float


_FAMILIES = {
    "mixture": _TableFamily(mixtures.generate_mixture, 0.125, 70, 0.06),
    "personas": _TableFamily(records.generate_profile_table, 0.05, 150, 0.2),
    "crowd": _TableFamily(mixtures.generate_many_blobs, 0.03, 400, 0.3),
    "scene": _TableFamily(shapes.generate_adjacent_shapes, 0.105, 250, 0.08),
    "nested": _TableFamily(shapes.generate_nested_shapes, 0.105, 220, 0.08),
    "regions": _TableFamily(regions.generate_regions, 0.055, 400, 0.25),
    "necks": _TableFamily(regions.generate_touching_discs, 0.02, 200, 0.08),
    "segments": _TableFamily(records.generate_blob_table, 0.115, 60, 0.05),
    "measurements": _TableFamily(records.generate_factor_table, 0.085, 50, 0.03),
    "survey": _TableFamily(records.generate_categorical_table, 0.03, 80, 0.03),
    "structureless": _TableFamily(records.generate_unclustered_table, 0.115, 20, 0.08),
    "tiny": _TableFamily(extremes.generate_tiny_table, 0.055, 10, 0.0),
    "rare": _TableFamily(extremes.generate_rare_clusters, 0.03, 150, 0.2),
    "hundreds": _TableFamily(extremes.generate_hundreds_of_blobs, 0.015, 300, 0.3),
    "separated": _TableFamily(extremes.generate_separated_hundreds, 0.0, 1500, 1.0),
    "chains": _TableFamily(extremes.generate_chains, 0.025, 200, 0.15),
    "embeddings": _TableFamily(extremes.generate_embeddings, 0.015, 150, 0.05),
    "categories": _TableFamily(extremes.generate_pure_categories, 0.025, 60, 0.1),
}


def generate_tables(count: int, seed: int = 0) -> Iterator[GeneratedTable]:
    """Generate the first ``count`` tables for ``seed``; a larger ``count`` only appends tables."""
    return (generate_table(index, seed) for index in range(count))


def generate_table(
    index: int, seed: int = 0, family_name: str | None = None, row_count: float | None = None
) -> GeneratedTable:
    """Generate one table. ``family_name`` and ``row_count`` are drawn at random if None."""
    rng = np.random.default_rng([seed, index])
    probabilities = [family.probability for family in _FAMILIES.values()]
    family_name = family_name or str(rng.choice(list(_FAMILIES), p=probabilities))
    family = _FAMILIES[family_name]
    if rng.random() < family.large_fraction:
        row_count = row_count or min(1500, rng.uniform(800, 1900))
    else:
        drawn_count = distributions.sample_log_uniform(rng, family.min_rows, 1000)
        row_count = row_count or min(700, drawn_count)
    values, labels = family.generate(rng, int(row_count))
    features = values if isinstance(values, Features) else Features.from_numbers(values)
    rows = rng.choice(len(labels), len(labels), replace=rng.random() < 0.03)
    name = f"{family_name}-{seed}-{index:05d}"
    return GeneratedTable(name, family_name, features.take_rows(rows), labels[rows])
