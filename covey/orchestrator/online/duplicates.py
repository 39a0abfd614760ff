"""Detection of accidentally duplicated rows, as opposed to rows that are naturally frequent."""

import numpy as np

from covey.geometry.arrays import BoolArray
from covey.orchestrator.online.hashing import HashArray, count_previous_duplicates
from covey.tables import Features

# A numeric column with this many distinct values is continuous, not a rating scale.
MIN_CONTINUOUS_VALUES = 20
_MAX_EXPECTED_COUNT_RATIO = 10
_MIN_UNIQUE_FRACTION = 0.8


def find_accidental_duplicates(features: Features, hashes: HashArray) -> BoolArray:
    """Return the mask of duplicates in excess of the count expected under independent columns.

    Only a row with a non-zero continuous value qualifies. Survey response patterns and all-zero
    rows repeat naturally, and their frequency is informative.
    """
    occurrences = count_previous_duplicates(hashes)
    rows, mask = np.flatnonzero(occurrences), np.zeros(len(hashes), dtype=bool)
    if not len(rows):
        return mask
    distinct_rows = features.values[occurrences == 0]
    # If duplicates are rare, equality in the discrete columns is evidence too.
    are_rare = 1 - np.mean(occurrences == 1) / np.mean(occurrences == 0) >= _MIN_UNIQUE_FRACTION
    probabilities, has_continuous = np.ones(len(rows)), np.zeros(len(rows), dtype=bool)
    for column, is_category in enumerate(features.categorical):
        levels, counts = np.unique(distinct_rows[:, column], return_counts=True)
        values = features.values[rows, column]
        frequencies = counts[np.searchsorted(levels, values)] / len(distinct_rows)
        is_continuous = not is_category and len(levels) >= MIN_CONTINUOUS_VALUES
        is_informative = is_continuous & (values != 0) & ~np.isnan(values)
        has_continuous |= is_informative
        probabilities *= np.where(is_informative | are_rare, frequencies, 1.0)
    max_counts = _MAX_EXPECTED_COUNT_RATIO * len(hashes) * probabilities
    mask[rows] = has_continuous & (occurrences[rows] > max_counts)
    return mask
