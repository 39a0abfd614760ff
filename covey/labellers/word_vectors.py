"""Static word-piece vectors, which embed short texts without running a transformer."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from covey.plugins import Bundle

_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_WORD_PATTERN = re.compile(r"[^\W\d_]+|\d+|[%$#?]")
_MAX_TEXT_LENGTH, _MAX_WORD_LENGTH = 400, 30
_CACHED_WORD_COUNT = 2**14


def split_words(text: str) -> list[str]:
    """Split ``text`` into lower-case words without accents.

    For example, ``avgSalePrice_2020`` gives ``avg``, ``sale``, ``price`` and ``2020``.
    """
    text = unicodedata.normalize("NFKD", text[:_MAX_TEXT_LENGTH])
    if not text.isascii():
        text = "".join(char for char in text if not unicodedata.combining(char))
    return _WORD_PATTERN.findall(_CASE_BOUNDARY.sub(" ", text).lower())


class WordVectors:
    """An embedding table of word pieces.

    Parameters
    ----------
    pieces : sequence of str
        The vocabulary. A piece that continues a word starts with ``##``.
    vectors : ndarray of shape (piece_count, dimension_count)
        The vector of each piece.
    """

    def __init__(self, pieces: Sequence[str], vectors: NDArray[np.generic]) -> None:
        self._vocabulary = {piece: index for index, piece in enumerate(pieces)}
        self._vectors = vectors
        self._get_piece_indices = lru_cache(_CACHED_WORD_COUNT)(self._tokenize_word)
        self.dimension_count: int = vectors.shape[1]

    @classmethod
    def from_bundle(cls, weights: Bundle) -> Self:
        """Read the vectors that `add_to_bundle` stored in ``weights``."""
        return cls(weights.meta["pieces"].split(), weights.arrays["words"])

    def add_to_bundle(self, weights: Bundle) -> Bundle:
        """Return ``weights`` with a copy of the vectors, so that later releases can load it."""
        meta = {**weights.meta, "pieces": " ".join(self._vocabulary)}
        return Bundle(meta, {**weights.arrays, "words": self._vectors})

    def embed_text(self, text: str) -> NDArray[np.float32]:
        """Split ``text`` into words and embed them with `embed_words`."""
        return self.embed_words(split_words(text))

    def embed_words(self, words: Sequence[str]) -> NDArray[np.float32]:
        """Return the unit-norm sum of the piece vectors of ``words``, or zeros if none is known."""
        indices = [i for word in words for i in self._get_piece_indices(word[:_MAX_WORD_LENGTH])]
        total: NDArray[np.float32] = self._vectors[indices].sum(axis=0, dtype=np.float32)
        return total / np.float32(max(float(np.linalg.norm(total)), 1e-6))

    def _tokenize_word(self, word: str) -> list[int]:
        """Return the piece indices of ``word`` by greedy longest match.

        Column names often concatenate words (``saleprice``), so word-initial pieces of more than
        three characters also match inside a word.
        """
        indices, start = [], 0
        while start < len(word):
            for end in range(len(word), start, -1):
                piece = word[start:end]
                index = self._vocabulary.get(piece) if start == 0 or len(piece) > 3 else None
                if index is None and start:
                    index = self._vocabulary.get("##" + piece)
                if index is not None:
                    indices.append(index)
                    break
            start = end
        return indices
