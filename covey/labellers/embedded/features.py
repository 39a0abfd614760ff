"""The input features of the embedded labeller, with one row for each column of a table."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from covey.geometry.arrays import FloatArray
from covey.labellers import statistics
from covey.labellers.embedded.predictability import compute_predictability
from covey.labellers.statistics import COLUMN_KINDS, FactorizedColumn, get_adjacent_values
from covey.labellers.word_vectors import WordVectors, split_words
from covey.plugins.labelling import TableSample

_VALUE_EMBEDDING_SIZE, _FREQUENT_VALUE_COUNT = 24, 6


class LabellerFeatures(NamedTuple):
    """The features of a table's columns.

    Attributes
    ----------
    name_embeddings : ndarray
        The word vector of each column name.
    header : ndarray
        Features that need only the names, the column kinds and the context.
    values : ndarray or None
        Features of the values. None for a synthetic header, which has no rows.
    """

    name_embeddings: FloatArray
    header: FloatArray
    values: FloatArray | None = None


class ColumnFeaturizer:
    """Computes `LabellerFeatures`.

    Parameters
    ----------
    vectors : WordVectors
        The vectors that embed names, values and the context.
    lexicon : mapping of str to sequence of str
        The words of each concept with which column names are compared.
    """

    def __init__(self, vectors: WordVectors, lexicon: Mapping[str, Sequence[str]]) -> None:
        self._vectors, concepts = vectors, lexicon.values()
        self._lexicon_vectors = np.array([vectors.embed_text(w) for c in concepts for w in c])
        self._concept_starts = np.cumsum([0, *map(len, concepts)])[:-1]

    def featurize_table(self, sample: TableSample) -> LabellerFeatures:
        """Compute the header features and the value features of ``sample``."""
        columns = [FactorizedColumn(column) for column in sample.columns]
        profiles = np.array([statistics.compute_value_statistics(column) for column in columns])
        dependence = statistics.compute_dependence_statistics(columns)
        embeddings = np.zeros((len(columns), self._vectors.dimension_count))
        for index, column in enumerate(columns):
            if column.is_text:
                frequent_codes = np.argsort(-column.counts, kind="stable")[:_FREQUENT_VALUE_COUNT]
                text = " ".join(level[:60] for level in column.levels[frequent_codes])
                embeddings[index] = self._vectors.embed_text(text)
        distances = np.abs(profiles[:, None] - profiles[None]).mean(axis=2) * 4
        isolation = [distances.mean(axis=1), (distances + 2 * np.eye(len(columns))).min(axis=1)]
        subset = np.column_stack([dependence[:, :8], *isolation, profiles[:, [2, 11, 14, 16, 18]]])
        values = [profiles, dependence, *isolation, *get_adjacent_values(distances, fill_value=1)]
        values += [_standardize_within_table(subset), 3 * embeddings[:, :_VALUE_EMBEDDING_SIZE]]
        # New features go last, because stored weights read as many as they were fitted with.
        predictability = compute_predictability(columns)
        values += [predictability, _standardize_within_table(predictability[:, [0, 2]])]
        features = self.featurize_header(sample.names, [c.kind for c in columns], sample.context)
        return features._replace(values=np.column_stack(values))

    def featurize_header(
        self, names: Sequence[str], kinds: Sequence[str], context: str
    ) -> LabellerFeatures:
        """Compute the features that need no rows. Each of ``kinds`` is one of `COLUMN_KINDS`."""
        name_words = [split_words(name) for name in names]
        embeddings = np.array([self._vectors.embed_words(words) for words in name_words], float)
        one_hot = np.array([[kind == option for option in COLUMN_KINDS] for kind in kinds], float)
        header = [
            one_hot,
            *_compute_position_features(one_hot),
            *_compute_name_features(names, name_words, embeddings),
            self._compute_context_features(name_words, embeddings, context),
            *self._compute_concept_features(name_words),
        ]
        return LabellerFeatures(embeddings, np.column_stack(header))

    def _compute_concept_features(self, name_words: list[list[str]]) -> list[FloatArray]:
        """Compute the similarity of each name to each concept of the lexicon.

        A name is compared as a whole and word by word. Its last word, the head noun, has a higher
        weight than its other words.
        """
        similarity = np.zeros((len(name_words), len(self._concept_starts)))
        for index, words in enumerate(name_words):
            if words:
                phrases = [words, *([word] for word in words[-6:])]
                vectors = np.array([self._vectors.embed_words(phrase) for phrase in phrases])
                weights = np.array([1.0, *[0.8] * (len(phrases) - 2), 0.9])[:, None]
                word_similarity = (vectors @ self._lexicon_vectors.T * weights).max(axis=0)
                similarity[index] = np.maximum.reduceat(word_similarity, self._concept_starts)
        return [np.maximum(similarity, 0) ** 2, _standardize_within_table(similarity[:, :8])]

    def _compute_context_features(
        self, name_words: list[list[str]], embeddings: FloatArray, context: str
    ) -> FloatArray:
        """Compute the lexical overlap and the semantic similarity of each name with ``context``."""
        context_words = [word for word in split_words(context) if len(word) > 2]
        if not context_words:
            return np.zeros((len(name_words), 7))
        stems = {word[:4] for word in context_words}
        overlap = [np.mean([word[:4] in stems for word in words or [""]]) for words in name_words]
        word_vectors = np.array([self._vectors.embed_words([word]) for word in context_words])
        similarity = embeddings @ self._vectors.embed_words(context_words)
        scores = np.column_stack([overlap, (embeddings @ word_vectors.T).max(axis=1), similarity])
        return np.column_stack([np.ones(len(name_words)), scores, scores - scores.max(axis=0)])


def _standardize_within_table(features: FloatArray) -> FloatArray:
    """Standardize each of ``features`` over the columns of one table."""
    return (features - features.mean(axis=0)) / (features.std(axis=0) + 0.05) / 2


def _compute_position_features(one_hot_kinds: FloatArray) -> list[FloatArray]:
    """Encode each column's position in the table and within its kind, and the mix of kinds."""
    column_count = len(one_hot_kinds)
    positions = np.arange(column_count)
    preceding = ((np.cumsum(one_hot_kinds, axis=0) - one_hot_kinds) * one_hot_kinds).sum(axis=1)
    following = one_hot_kinds @ one_hot_kinds.sum(axis=0) - preceding - 1
    is_numeric = one_hot_kinds[:, :2].sum(axis=1)
    table_sizes = [np.log(column_count) / 2, np.log1p(is_numeric.sum()) / 2]
    return [
        positions / max(column_count - 1, 1),
        *(1 / (1 + count) for count in (positions, positions[::-1], preceding, following)),
        is_numeric / np.maximum(np.cumsum(is_numeric), 1),
        is_numeric / np.maximum(np.cumsum(is_numeric[::-1])[::-1], 1),
        np.tile([*table_sizes, *np.sqrt(one_hot_kinds.mean(axis=0))], (column_count, 1)),
    ]


def _compute_name_features(
    names: Sequence[str], name_words: list[list[str]], embeddings: FloatArray
) -> list[FloatArray]:
    """Encode the length and the orthography of each name, and its similarity to the other names."""
    orthography = np.array(
        [[any(map(str.isdigit, n)), n[:1].isupper(), n.isupper()] for n in names]
    )
    end_words = [np.array([words[i] if words else "" for words in name_words]) for i in (0, -1)]
    similarity = embeddings @ embeddings.T * (1 - np.eye(len(names)))
    return [
        np.array([np.log1p(len(name)) / 2 for name in names]),
        np.array([np.log1p(len(words)) for words in name_words]),
        orthography,
        np.abs(orthography - orthography.mean(axis=0)).sum(axis=1),
        *(np.log((words[:, None] == words).sum(axis=1)) / 2 for words in end_words),
        similarity.max(axis=1),
        similarity.sum(axis=1) / max(len(names) - 1, 1),
        *get_adjacent_values(similarity, fill_value=0),
    ]
