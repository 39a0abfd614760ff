"""Pipeline stage: addition of the guided rows to the search sample."""

from dataclasses import replace

import numpy as np

from covey.geometry.arrays import IntArray
from covey.orchestrator.online.hashing import count_previous_duplicates, hash_rows, shuffle_rows
from covey.orchestrator.online.sampling import SearchSample
from covey.plugins import Features, Guidance

MAX_ADDED_ROWS = 1000


def add_guided_rows(sample: SearchSample, features: Features, guidance: Guidance) -> SearchSample:
    """Append to ``sample`` the guided rows that it lacks, at most ``MAX_ADDED_ROWS`` of each kind.

    Answered rows join only the largest sample. Questions are drawn from that one, so a search with
    their answers has the same candidates as the search that asked them.
    """
    if not len(guidance.guided_rows):
        return sample
    missing = np.setdiff1d(guidance.constrained_rows, sample.row_indices)
    sample = _append_rows(sample, select_guided_rows(missing, features, guidance), features)
    largest = _append_rows(sample.pool, sample.row_indices, features) if sample.pool else sample
    missing = np.setdiff1d(guidance.answers[:, :2], largest.row_indices)
    largest = _append_rows(largest, select_guided_rows(missing, features, guidance), features)
    return sample._replace(pool=largest) if sample.pool else largest


def select_guided_rows(rows: IntArray, features: Features, guidance: Guidance) -> IntArray:
    """Select ``MAX_ADDED_ROWS`` of ``rows`` by content, taking from each known label in turn."""
    if not len(rows):
        return rows
    rows = rows[shuffle_rows(hash_rows(features.values[rows]), 0, len(rows))]
    if guidance.known_labels is not None:
        ranks = count_previous_duplicates(guidance.known_labels[rows].astype(np.uint64))
        rows = rows[np.argsort(ranks, kind="stable")]
    return rows[:MAX_ADDED_ROWS]


def _append_rows(sample: SearchSample, rows: IntArray, features: Features) -> SearchSample:
    if not len(rows := rows[~np.isin(rows, sample.row_indices)]):
        return sample
    added = sample.outlier_bounds.replace_outliers(features.take_rows(rows))[0]
    return sample._replace(
        features=replace(sample.features, values=np.vstack([sample.features.values, added.values])),
        row_indices=np.concatenate([sample.row_indices, rows]),
    )
