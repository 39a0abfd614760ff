"""The words of a text column, and those that distinguish each cluster."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from covey._utils.disclosure import MIN_GROUP_SIZE
from covey.geometry.arrays import IntArray
from covey.plugins import Descriptor
from covey.tables.columns.hints import NameHints
from covey.tables.text import to_string_array

# Words of two or more letters. Addresses and numbers, which may identify someone, are no terms.
_WORD_PATTERN, _ADDRESS_PATTERN = r"(?u)\b[^\W\d_]{2,30}\b", r"\S+@\S+|https?://\S+"
_MIN_MEAN_WORDS, _PROBE_ROWS = 2.5, 2000
_TERMS_PER_CLUSTER, _MAX_DESCRIPTORS, _MIN_CLUSTER_FRACTION = 3, 200, 0.05


def to_texts(series: pd.Series) -> list[str]:
    """Return the values of ``series`` as stripped strings, with "" where missing."""
    return [(text or "").strip() for text in to_string_array(series).to_pylist()]


def holds_phrases(series: pd.Series) -> bool:
    """Return whether the values have several words, and the column's name is not a personal one."""
    texts = pd.Series(to_texts(series.iloc[:: 1 + len(series) // _PROBE_ROWS]), dtype=object)
    word_counts = texts[texts != ""].str.count(r"(?:^|\s)\W*[^\W\d_]{2}")
    return bool(word_counts.mean() >= _MIN_MEAN_WORDS) and not NameHints(series.name).is_personal


def count_terms(
    texts: Sequence[str], vocabulary: Sequence[str] | None = None
) -> tuple[sparse.csr_array, list[str]]:
    """Return the document-term matrix and its terms: ``vocabulary``, or else all that occur."""
    from sklearn.feature_extraction.text import CountVectorizer

    vectorizer = CountVectorizer(
        token_pattern=_WORD_PATTERN, stop_words="english", vocabulary=vocabulary, dtype=np.float32
    )
    cleaned = pd.Series(texts, dtype=object).str.replace(_ADDRESS_PATTERN, " ", regex=True)
    if vocabulary is None and not any(map(vectorizer.build_analyzer(), cleaned)):
        return sparse.csr_array((len(texts), 0)), []
    counts = sparse.csr_array(vectorizer.fit_transform(cleaned))
    return counts, vectorizer.get_feature_names_out().tolist()


def describe_terms(name: str, series: pd.Series, labels: IntArray) -> list[Descriptor]:
    """Return an indicator for each of the terms that best distinguish a cluster from the rest.

    A term qualifies only if it is in 5 or more distinct texts, and 5% of the rows, of the cluster.
    """
    texts = to_texts(series)
    counts, terms = count_terms(texts)
    has_term, sizes = (counts > 0).astype(np.float64), np.bincount(labels)
    is_first = ~pd.Series(texts).duplicated().to_numpy()
    # Where texts repeat by nature, as product titles do, each copy counts.
    is_first |= is_first.mean() < 0.5
    totals, selected = has_term.sum(axis=0), []
    limit = int(np.clip(_MAX_DESCRIPTORS // len(sizes), 1, _TERMS_PER_CLUSTER))
    for cluster in np.flatnonzero(sizes):
        inside = has_term[labels == cluster].sum(axis=0)
        rate = inside / sizes[cluster]
        other_rate = (totals - inside + 1) / (len(labels) - sizes[cluster] + 2)
        scores = rate * np.log((rate + 1e-9) / other_rate) * (rate >= _MIN_CLUSTER_FRACTION)
        scores *= has_term[(labels == cluster) & is_first].sum(axis=0) >= MIN_GROUP_SIZE
        selected += [i for i in np.argsort(-scores, kind="stable")[:limit] if scores[i] > 0]
    columns = has_term.tocsc()
    return [
        Descriptor(name, columns[:, [index]].toarray()[:, 0], "indicator", (terms[index],))
        for index in dict.fromkeys(selected)
    ]
