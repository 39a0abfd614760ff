"""The partitions that guidance is compared with, and their prior probabilities."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from covey.geometry.arrays import FloatArray, IntArray
from covey.geometry.partition import renumber_labels
from covey.plugins import Candidate, Features

MAX_CANDIDATES, _MAX_SPLITS, _MAX_SPLITS_PER_COLUMN, _MAX_LEVELS = 160, 200, 9, 12
# The exponent of a candidate's score in its prior, which a confident ranker raises by up to 1, and
# the total prior of single-column splits.
_SCORE_EXPONENT, _SPLIT_PRIOR = 2.0, 0.3


class Hypotheses(NamedTuple):
    """Partitions of the searched rows: first the strategy's candidates, then single-column splits.

    Attributes
    ----------
    labelings : ndarray of shape (n_hypotheses, n_rows)
    log_priors : ndarray of shape (n_hypotheses,)
    scores : ndarray of shape (n_candidates,)
        The strategy's score of each candidate, from 0 to 1.
    """

    labelings: np.ndarray
    log_priors: FloatArray
    scores: FloatArray


def normalize_scores(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Return ``candidates`` with scores from 0 to 1, of which the first is the highest."""
    scores = np.array([candidate.score for candidate in candidates])
    if ((scores >= 0) & (scores <= 1)).all():
        return [replace(c, score=min(c.score, candidates[0].score)) for c in candidates]
    # The scale of another objective is unknown, so only the order is used.
    return [replace(c, score=0.5 / rank**0.5) for rank, c in enumerate(candidates, 1)]


def build_hypotheses(
    labelings: list[IntArray], scores: FloatArray, features: Features
) -> Hypotheses:
    """Combine the candidates' ``labelings``, best first, with splits of ``features``."""
    splits = _split_columns(features)
    priors = (scores + 0.01) ** (_SCORE_EXPONENT + scores.max() ** 2)
    split_priors = np.full(len(splits), _SPLIT_PRIOR / max(len(splits), 1))
    priors = np.concatenate([priors / priors.sum(), split_priors])
    stacked: np.ndarray = np.array([*labelings, *splits], dtype=np.int16)
    return Hypotheses(stacked, np.log(priors / priors.sum()), scores)


def _split_columns(features: Features) -> list[IntArray]:
    """Split each category by level and each number at quantiles; missing values stay apart."""
    count = int(np.clip(_MAX_SPLITS // len(features.names), 1, _MAX_SPLITS_PER_COLUMN))
    splits: dict[bytes, IntArray] = {}
    for values, is_categorical in zip(features.values.T, features.categorical, strict=True):
        is_missing = np.isnan(values)
        if len(levels := np.unique(values[~is_missing])) < 2:
            continue
        options = [np.searchsorted(levels, values)] if len(levels) <= _MAX_LEVELS else []
        if not is_categorical:
            quantiles = np.quantile(values[~is_missing], np.arange(1, count + 1) / (count + 1))
            options += [values > threshold for threshold in np.unique(quantiles)]
        for option in options:
            labels = renumber_labels(np.where(is_missing, -1, option))
            if labels.any():
                splits.setdefault(labels.tobytes(), labels)
    return list(splits.values())[: 2 * _MAX_SPLITS]
