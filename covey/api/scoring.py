"""``covey.score`` and ``covey.score_many``."""

import warnings
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

from covey._utils.validation import as_list
from covey.errors import CoveyWarning, InputError
from covey.geometry.arrays import FloatArray, IntArray
from covey.orchestrator.online.scoring import MAX_PAIRWISE_ROWS, IndexScorer
from covey.registry import default_registry
from covey.tables import to_dataframe
from covey.tables.names import format_names

Noise = Literal["cluster", "drop"]

_NOISE_LABELS = (-1, "-1", "-1.0", "noise")
_MAX_MAGNITUDE = 1e100


def score(
    X: Any,
    labels: Any,
    indices: str | Iterable[str] | None = None,
    *,
    noise: Noise = "cluster",
    seed: int = 0,
) -> dict[str, float]:
    """Compute the cluster validity indices of a labelling.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_rows, n_columns)
        Finite numbers, which are not scaled.
    labels : array-like of shape (n_rows,)
        A hashable label for each row of ``X``, by position. Rows with a missing label are excluded.
    indices : str or iterable of str, optional
        The names of the indices. The default is all registered indices.
    noise : {"cluster", "drop"}, default "cluster"
        Whether the rows labelled -1 or "noise" form one more cluster or are excluded.
    seed : int, default 0
        The seed of the row sample.

    Returns
    -------
    dict of str to float
        The value of each index, or NaN where it is undefined.

    Warns
    -----
    CoveyWarning
        Above 5,000 rows, the indices that need all pairwise distances are computed on a sample.
        The warning names them.
    """
    return _score_labelings(X, [labels], indices, noise, seed).iloc[0].to_dict()


def score_many(
    X: Any,
    labelings: Any,
    indices: str | Iterable[str] | None = None,
    *,
    noise: Noise = "cluster",
    seed: int = 0,
) -> pd.DataFrame:
    """Compute the cluster validity indices of several labellings, sharing the distances.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_rows, n_columns)
        Finite numbers, which are not scaled.
    labelings : sequence, dict or DataFrame
        The labellings. The keys of a dict or the columns of a DataFrame name them.
    indices, noise, seed
        See ``score``.

    Returns
    -------
    DataFrame
        One row per labelling and one column per index. ``attrs["sampled"]`` lists the indices that
        were computed on a sample.
    """
    names = None
    if isinstance(labelings, Mapping | pd.DataFrame):
        names, labelings = list(labelings), [labels for _, labels in labelings.items()]
    if not isinstance(labelings, Iterable):
        raise InputError(f"labelings is {labelings!r}; give a list of label arrays.")
    scores = _score_labelings(X, labelings, indices, noise, seed)
    return scores if names is None else scores.set_axis(names)


def _score_labelings(
    X: Any, labelings: Iterable[Any], indices: str | Iterable[str] | None, noise: Noise, seed: int
) -> pd.DataFrame:
    if noise not in ("cluster", "drop"):
        raise InputError(f"noise is {noise!r}; choose 'cluster' or 'drop'.")
    catalogue = default_registry().cvis
    cvis = {name: catalogue[name] for name in (catalogue if indices is None else as_list(indices))}
    points = _validate_points(X)
    scorer = IndexScorer(points, list(cvis.values()), seed)
    rows = [scorer.score_labels(_encode_labels(labels, len(points), noise)) for labels in labelings]
    scores = pd.DataFrame(rows, columns=list(cvis), dtype=float)
    scores.attrs["sampled"] = list(scorer.sampled_indices)
    if names := ", ".join(scorer.sampled_indices):
        message = f"Computed on a sample of {MAX_PAIRWISE_ROWS:,} of the {len(points):,} rows"
        warnings.warn(f"{message}: {names}.", CoveyWarning, stacklevel=3)
    return scores


def _validate_points(X: Any) -> FloatArray:
    frame = to_dataframe(X).infer_objects()
    if len(frame) < 2 or not frame.shape[1]:
        raise InputError(f"X has shape {frame.shape}; give at least two rows and one column.")
    if names := [name for name, dtype in frame.dtypes.items() if dtype.kind not in "biuf"]:
        raise InputError(f"X has non-numeric values in {format_names(names)}; encode or drop them.")
    points = np.ascontiguousarray(frame.to_numpy(dtype=np.float64, na_value=np.nan))
    is_valid = (points.min(axis=0) > -_MAX_MAGNITUDE) & (points.max(axis=0) < _MAX_MAGNITUDE)
    if not is_valid.all():
        raise InputError(
            f"X has missing values, or magnitudes of {_MAX_MAGNITUDE:g} or more, in "
            f"{format_names(list(frame.columns[~is_valid]))}; replace them, or drop those rows."
        )
    return points


def _encode_labels(labels: Any, row_count: int, noise: Noise) -> IntArray:
    """Encode ``labels`` as integers from 0, with -1 for the rows to exclude."""
    labels = np.asarray(labels, dtype=None if hasattr(labels, "shape") else object)
    labels = labels[:, 0] if labels.shape == (row_count, 1) else labels
    if labels.ndim != 1 or (len(labels) and not isinstance(labels[0], Hashable)):
        raise InputError("labels is not a flat sequence; give one label for each row of X.")
    if len(labels) != row_count:
        raise InputError(f"There are {len(labels):,} labels for {row_count:,} rows; give one each.")
    codes, uniques = pd.factorize(labels)
    if noise == "drop":
        noise_codes = [code for code, label in enumerate(uniques) if label in _NOISE_LABELS]
        codes[np.isin(codes, noise_codes)] = -1
    return codes
