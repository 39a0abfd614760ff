"""Evidence about the columns of an event log, from their names and their repetition."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from covey.tables._typing import IntArray
from covey.tables.names import split_words

TIME_WORDS = {"year", "yr", "season", "time", "t", "period", "quarter", "month", "week", "day"}
ADDITIVE_WORDS = {
    *("sales", "revenue", "profit", "amount", "total", "count", "number", "num", "n", "quantity"),
    *("qty", "units", "sold", "volume", "spend", "cases", "deaths", "visits", "visitors", "calls"),
    *("orders", "passengers", "clicks", "impressions", "views", "demand", "production", "kwh"),
}
RATE_WORDS = {"price", "rate", "avg", "average", "mean", "per", "pct", "ratio", "share", "score"}
MONEY_WORDS = {"sales", "revenue", "amount", "total", "spend", "spent", "value", "paid"}
KEY_WORDS = {"id", "key", "uuid", "guid", "code", "no", "nr", "num", "number", "ref"}
ORDER_WORDS = {"order", "invoice", "basket", "transaction", "receipt", "session", "visit", "bill"}
_ACTOR_WORDS = {
    *("customer", "cust", "client", "user", "member", "household", "shopper", "buyer", "account"),
    *("patient", "visitor", "player", "subscriber", "donor", "guest", "student", "driver", "rider"),
    *("person", "card", "cardholder", "email", "kunde", "kunden", "cliente", "employee", "device"),
}
_MAX_LEVELS = 8
_MIN_LEVEL_FRACTION = 0.01
_MAX_STATIC_DISAGREEMENT = 0.05


def has_any_word(name: Hashable, words: set[str]) -> bool:
    """Return whether the column name ``name`` contains one of ``words``."""
    return not words.isdisjoint(split_words(name))


def is_actor_name(name: Hashable) -> bool:
    """Return whether ``name`` denotes who acts: "customer", "UserID", but not "customer age"."""
    words = [word for word in split_words(name) if word not in KEY_WORDS and word != "name"]
    return bool(words) and not _ACTOR_WORDS.isdisjoint((words[-1], words[-1].removesuffix("id")))


def is_key_name(name: Hashable) -> bool:
    """Return whether ``name`` ends like the name of an identifier: "order_id", "StockCode"."""
    return not KEY_WORDS.isdisjoint(split_words(name)[-1:])


def is_id_name(name: Hashable) -> bool:
    """Return whether ``name`` ends in "id", which is stronger evidence than "code" or "number"."""
    return split_words(name)[-1:] == ["id"]


def is_time_name(name: Hashable) -> bool:
    """Return whether ``name`` denotes a numeric time axis: "day", "week_no", not "wait time"."""
    words = set(split_words(name)) - KEY_WORDS - {"event", "order", "unix", "index"}
    return len(words) == 1 and words <= TIME_WORDS | {"timestamp", "ts", "epoch", "step"}


def is_static(values: np.ndarray | pd.Series, entity_ids: IntArray) -> bool:
    """Return whether ``values`` describe the entity: its rows agree far more than random rows."""
    codes = pd.factorize(values)[0]
    entity_ids, codes = entity_ids[codes >= 0].astype(np.int64), codes[codes >= 0]

    def count_pairs(group_ids: IntArray) -> float:
        sizes = np.unique(group_ids, return_counts=True)[1].astype(np.float64)
        return float(sizes @ (sizes - 1))

    if not (entity_pairs := count_pairs(entity_ids)):
        return True
    disagreement = 1 - count_pairs(entity_ids * len(codes) + codes) / entity_pairs
    random_disagreement = 1 - count_pairs(codes) / (len(codes) * (len(codes) - 1))
    return disagreement <= _MAX_STATIC_DISAGREEMENT * random_disagreement


def select_share_levels(values: pd.Series) -> Sequence[Hashable]:
    """Return the most frequent levels of ``values``, whose shares are features."""
    counts = values.value_counts()
    pairs = sorted(counts.items(), key=lambda pair: (-pair[1], str(pair[0])))
    min_count = max(2, _MIN_LEVEL_FRACTION * len(values))
    return [level for level, count in pairs[:_MAX_LEVELS] if count >= min_count]
