"""Speed of clustering text, vectors and sparse matrices, and of the peers on large tables."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.preprocessing import normalize

import covey

from ..quality.peers import fit_evoc, fit_kmeans_by_silhouette
from .clustering import generate_blobs
from .harness import Case

_TOPIC_COUNT, _WORDS_PER_TOPIC, _WORDS_PER_TEXT = 20, 100, 12


def _draw_word_indices(rng, row_count):
    topics = np.arange(row_count)[:, None] % _TOPIC_COUNT
    return (
        topics * _WORDS_PER_TOPIC + rng.zipf(1.5, (row_count, _WORDS_PER_TEXT)) % _WORDS_PER_TOPIC
    )


def _reduce_dimensions(weights):
    return normalize(TruncatedSVD(64, random_state=0).fit_transform(weights))


def _generate_texts(rng, row_count):
    letters = rng.choice(list("abcdefghijklmnop"), (_TOPIC_COUNT * _WORDS_PER_TOPIC, 7))
    words = np.array(["".join(row) for row in letters])
    texts = [" ".join(row) for row in words[_draw_word_indices(rng, row_count)]]
    frame = pd.DataFrame({"text": texts})
    return frame, lambda: _reduce_dimensions(TfidfVectorizer().fit_transform(texts))


def _generate_sparse_counts(rng, row_count):
    columns = _draw_word_indices(rng, row_count).ravel()
    rows = np.repeat(np.arange(row_count), _WORDS_PER_TEXT)
    counts = sparse.csr_array((np.ones(len(rows)), (rows, columns)))
    return counts, lambda: _reduce_dimensions(TfidfTransformer().fit_transform(counts))


def _generate_embeddings(rng, row_count):
    centres = rng.normal(size=(_TOPIC_COUNT, 384))[np.arange(row_count) % _TOPIC_COUNT]
    vectors = normalize(rng.normal(centres, 1.5)).astype(np.float32)
    return pd.DataFrame({"embedding": list(vectors)}), lambda: vectors


def _prepare_encoded(generate_table, row_count, directory):
    table, prepare_vectors = generate_table(np.random.default_rng(0), row_count)
    roles = {"text": "document:tfidf"} if generate_table is _generate_texts else None
    model = covey.AutoCluster(roles=roles, n_jobs=-1)
    return partial(model.fit, table), lambda: fit_evoc(prepare_vectors())


def _prepare_blobs(row_count, column_count, fit_peer, directory):
    X = generate_blobs(row_count, column_count).to_numpy()
    return partial(covey.AutoCluster(n_jobs=-1).fit, X), partial(fit_peer, X)


def _prepare_with_compiled_evoc(prepare_workloads, *arguments):
    fit_evoc(generate_blobs(2000).to_numpy())
    return prepare_workloads(*arguments)


CASES = [
    *(
        Case(
            f"fit, {row_count:,} {name}",
            baseline_name,
            partial(_prepare_with_compiled_evoc, _prepare_encoded, generate_table, row_count),
            warm_up=True,
        )
        for name, generate_table, baseline_name in [
            ("texts, TF-IDF", _generate_texts, "scikit-learn's LSA, then evoc"),
            ("sparse rows", _generate_sparse_counts, "scikit-learn's LSA, then evoc"),
            ("embeddings", _generate_embeddings, "evoc"),
        ]
        for row_count in (4500, 45_000)
    ),
    Case(
        "fit, 100,000 × 20",
        "evoc",
        partial(_prepare_with_compiled_evoc, _prepare_blobs, 100_000, 20, fit_evoc),
        max_ratio=0.5,
        warm_up=True,
    ),
    *(
        Case(
            f"fit, {row_count:,} × {column_count:,}",
            "k-means, k to 20 by silhouette",
            partial(_prepare_blobs, row_count, column_count, fit_kmeans_by_silhouette),
            max_ratio=0.5,
            warm_up=True,
        )
        for row_count, column_count in [(800, 12), (400, 2500), (2000, 2000)]
    ),
]
