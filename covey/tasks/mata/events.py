"""Conversion of a parsed table to the ``Events`` that entity aggregation reads."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from covey.geometry.arrays import IntArray
from covey.tables.aggregation.statistics import EntityStatistics, Events, LevelCodes
from covey.tables.names import normalize_text
from covey.tables.text import format_value
from covey.tasks.mata.dtypes import get_kind, to_float_array
from covey.tasks.mata.operations import ColumnName
from covey.tasks.mata.spec import ShareLevels

DAY_SECONDS = 86_400


def to_days(times: pd.Series) -> np.ndarray:
    """Convert dates to local days since 1970, in whole seconds. Numbers are left unchanged."""
    if get_kind(times) != "dates":
        return to_float_array(times)
    dates = times.dt.tz_localize(None).to_numpy().astype("datetime64[s]")
    return np.where(np.isnat(dates), np.nan, dates.astype(np.int64) / DAY_SECONDS)


def match_keys(keys: pd.Series, unique_keys: pd.Series) -> IntArray:
    """Return the index in ``unique_keys`` of each of ``keys``, or -1. 7, 7.0 and "007" match."""

    def normalize_keys(values: Any) -> pd.Index:
        texts = pd.Index([format_value(value) for value in values.tolist()], dtype=object)
        return texts.str.strip().str.casefold().str.replace(r"^0+(?=\d+$)", "", regex=True)

    codes, levels = pd.factorize(keys)
    rows = np.flatnonzero(unique_keys.notna() & ~unique_keys.duplicated())
    indices = pd.Index(unique_keys.iloc[rows].to_numpy()).get_indexer(np.asarray(levels))
    indices = np.append(rows, -1)[indices]
    if (is_unmatched := indices < 0).any():
        lookup = dict(zip(normalize_keys(unique_keys.iloc[rows]), rows, strict=True))
        indices[is_unmatched] = [
            lookup.get(key, -1) for key in normalize_keys(levels[is_unmatched])
        ]
    return np.append(indices, -1)[codes]


class EventTable:
    """The rows of ``columns`` that have an entity, as ``events`` in ascending time.

    Parameters
    ----------
    columns : DataFrame
        The parsed feature columns.
    entity_ids : array
        The entity of each row, or -1.
    times : array
        The result of ``to_days`` for each row. Rows with NaN are dropped.
    shares : ShareLevels
        The levels that are counted.
    attributes : collection
        The number columns that describe the entity, and are therefore not summed.
    """

    def __init__(
        self,
        columns: pd.DataFrame,
        entity_ids: IntArray,
        times: np.ndarray,
        shares: ShareLevels,
        attributes: Collection[ColumnName] = (),
    ) -> None:
        numbers, latest, categories = {}, {}, {}
        self._levels: dict[ColumnName, Any] = {}
        self._date_columns = {name for name in columns if get_kind(columns[name]) == "dates"}
        for name, column in columns.items():
            if get_kind(column) == "text":
                codes, self._levels[name] = pd.factorize(column.astype("string"), sort=True)
                latest[name] = np.where(codes < 0, np.nan, codes)
            else:
                latest[name] = to_days(column)
                if name not in self._date_columns and name not in attributes:
                    numbers[name] = latest[name]
        for name, levels in shares:
            if name in columns:
                lookup = {_normalize_level(level): code for code, level in enumerate(levels)}
                codes, values = pd.factorize(columns[name])
                level_codes = [lookup.get(_normalize_level(value), -1) for value in values]
                categories[name] = LevelCodes(np.array([*level_codes, -1])[codes], levels)
        rows = np.flatnonzero((entity_ids >= 0) & ~np.isnan(times))
        self.rows: IntArray = rows[np.argsort(times[rows], kind="stable")]
        self.events = Events(entity_ids, times, numbers, categories, latest).take_rows(self.rows)

    def compute_features(
        self, statistics: EntityStatistics, reference_time: float | np.ndarray
    ) -> Mapping[str, Any]:
        """Return the features of ``statistics``, and the last value of each column."""
        features: dict[str, Any] = statistics.compute_features(reference_time)
        for name in self.events.attributes:
            values = statistics.get_latest(name)
            if name in self._levels:
                codes = np.nan_to_num(values, nan=-1).astype(np.int64)
                features[f"{name} (last)"] = pd.Categorical.from_codes(codes, self._levels[name])
            elif name in self._date_columns:  # A later date was not known at the reference time.
                ages = reference_time - values
                features[f"{name} (days since)"] = np.where(ages > 0, ages, np.nan)
            else:
                features[f"{name} (last)"] = values
        return features


def _normalize_level(level: object) -> str:
    return normalize_text(format_value(level))
