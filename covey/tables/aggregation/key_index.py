"""The keys of a log that is read in chunks."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from covey.tables.aggregation.aggregator import EncodedKeys, encode_keys


class KeyIndex:
    """Collects the values of the column ``name`` of ``chunks``, and then encodes any chunk.

    Attributes
    ----------
    keys : Index
        The distinct keys, as ``encode_keys`` would give them for the whole column.
    row_count, keyed_row_count : int
        The number of all rows, and of those that have a key.
    """

    def __init__(self, chunks: Iterable[pd.DataFrame], name: Hashable) -> None:
        self._name, self.row_count = name, 0
        pending: list[pd.Series] = []
        for chunk in chunks:
            self.row_count += len(chunk)
            codes, values = pd.factorize(chunk[name])
            pending.append(pd.Series(np.bincount(codes + 1)[1:], values))
            if sum(map(len, pending[1:])) > len(pending[0]):
                pending = [_sum_counts(pending)]
        counts = _sum_counts(pending)
        self._values = counts.index
        codes, self.keys = encode_keys(pd.Series(self._values))
        self._codes, self.keyed_row_count = np.append(codes, -1), int(counts[codes >= 0].sum())

    def encode_chunk(self, chunk: pd.DataFrame) -> EncodedKeys:
        """Return the index in ``keys`` of each row of ``chunk``."""
        codes, values = pd.factorize(chunk[self._name])
        indices = np.append(self._values.get_indexer(values), -1)
        return EncodedKeys(self._codes[indices][codes], self.keys)


def _sum_counts(counts: list[pd.Series]) -> pd.Series:
    merged = pd.concat([series for series in counts if len(series)] or counts[:1])
    codes, values = pd.factorize(merged.index)
    return pd.Series(np.bincount(codes, merged).astype(np.int64), values)
