"""The relevance of columns and tasks to the user's context line, matched by meaning."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import takewhile

import numpy as np

from covey.labellers.distillation import load_word_vectors
from covey.labellers.word_vectors import WordVectors, split_words
from covey.tasks.mata.operations import ColumnName
from covey.tasks.mata.spec import FrameSpec

# Word vectors miss these synonyms, because they split rare words into unrelated pieces.
_SYNONYMS = (
    "churn attrition leave left exit quit resign cancel unsubscribe lapse retain retention stay",
    "repurchase reorder rebuy again repeat back churn lapse inactive retain retention",
    "convert conversion buy bought purchase subscribe signup respond response",
    "default repay repaid delinquent arrears",
    "fraud scam cheat suspicious",
    "return refund",
    "survive survival die died dead death mortality fatal",
    "disease sick ill illness diagnosis",
    "fail failure break breakdown fault defect",
    "late delay overdue punctual",
    "rating star satisfaction satisfied happy review",
    "revenue sale turnover taking",
    "spend spent amount pay expenditure",
    "profit margin earning",
    "salary wage pay paid earn income",
    "price cost worth expensive cheap sell value fare charge",
    "quantity qty unit demand volume sold",
    "duration long",
)
_STOP_WORDS = {"a", "an", "the", "of", "in", "on", "to", "is", "are", "be", "and", "or", "for"}
_STOP_WORDS |= {"will", "who", "which", "what", "how", "much", "many", "we", "our", "i", "data"}
_STOP_WORDS |= {"predict", "forecast", "estimate", "next", "each", "per", "has", "want"}
# The words after one of these name inputs, as in "predict price from area".
_INPUT_MARKERS = {"from", "using", "given", "based"}
_REQUEST_PATTERN = re.compile(r"\b(predict|forecast|estimat|classif|detect|(will|who|whether)\b)")
_PERIOD = r"(\d+ |few )?(hour|day|week|month|quarter|season|year|period)"
_KIND_PATTERNS = {
    "forecast": rf"forecast|future|upcoming|tomorrow|ahead|project(ion|ed)|(next|coming) {_PERIOD}",
    "classification": r"who\b|whether|classif|detect|likel[yi]|probabilit|at risk|which .*will",
    "regression": r"how (much|many|often|long)|regress",
    "count": r"how (many|often|frequently)|frequency",
    "clustering": r"cluster(s|ing)?\b|segment(s|ation|ing)\b|^(segment|group) |personas?\b"
    r"|(find|discover|natural|similar|into) (\w+ )?(groups|types|kinds)|to (segment|group)\b",
}
_ENTITY_PATTERN = re.compile(r"\b(?:per|each|every|by|which) (\w+)")
# The cosine similarities of unrelated words and of close synonyms.
_UNRELATED_COSINE, _SYNONYM_COSINE = 0.35, 0.7
_SYNONYM_SCORE = 0.85
_MIN_REQUESTED_SCORE = 0.45
# The log-odds of a perfect match, in a request and in a description such as a title.
_REQUEST_WEIGHT, _DESCRIPTION_WEIGHT = 4.0, 1.2
_KIND_WEIGHT = 1.5


class ContextMatcher:
    """Scores column names and frames against ``context``, the user's line about the table."""

    def __init__(self, context: str) -> None:
        words = split_words(context)
        text = " ".join(words)
        self.kinds = {k for k, p in _KIND_PATTERNS.items() if re.search(rf"\b(?:{p})", text)}
        self.is_request = bool(_REQUEST_PATTERN.search(text) or "regression" in self.kinds)
        self._name_weight = _REQUEST_WEIGHT if self.is_request else _DESCRIPTION_WEIGHT
        self._entity_words = _ENTITY_PATTERN.findall(text)
        if self.is_request and words[0] not in _INPUT_MARKERS:
            words = list(takewhile(lambda word: word not in _INPUT_MARKERS, words))
        self._words = [word for word in words if word not in _STOP_WORDS]

    def score_name(self, name: ColumnName) -> float:
        """Return how well the context mentions ``name``, from 0 to 1."""
        scores = _match_words(split_words(str(name)), self._words)
        return float((scores.max() + scores.mean()) / 2) ** 2

    def find_requested_column(
        self, names: Iterable[ColumnName], targets: Iterable[ColumnName]
    ) -> ColumnName | None:
        """Return the one of ``names`` that a request matches better than all ``targets``."""
        if not self.is_request:
            return None
        words = [word for word in self._words if word not in self._entity_words] or self._words
        scores = {name: _match_words(split_words(str(name)), words).mean() ** 2 for name in names}
        threshold = max([_MIN_REQUESTED_SCORE, *map(self.score_name, targets)])
        return max(
            (n for n in scores if scores[n] > threshold), key=scores.__getitem__, default=None
        )

    def sort_targets(self, targets: Mapping[ColumnName, float]) -> list[tuple[ColumnName, float]]:
        """Sort the names and probabilities of ``targets`` by their relevance, best first."""
        weights = {name: np.exp(self._name_weight * self.score_name(name)) for name in targets}
        return sorted(targets.items(), key=lambda item: -item[1] * weights[item[0]])

    def score_frame(self, frame: FrameSpec) -> float:
        """Return the log-odds that the context adds to ``frame``, by its target and its kind."""
        matches = [self._has_kind(frame, kind) for kind in self.kinds - {"clustering"}]
        if self._entity_words:
            entity_words = split_words(" ".join(map(str, frame.entity_columns)))
            is_mentioned = _match_words(self._entity_words, entity_words).max() >= _SYNONYM_SCORE
            matches.append(bool(is_mentioned) and len(frame.entity_columns) == 1)
        return self._name_weight * self._score_subject(frame) + _KIND_WEIGHT * sum(matches)

    def requests_kind(self, frame: FrameSpec) -> bool:
        """Return whether the context asks for a forecast or a count, and ``frame`` is one."""
        is_specific = bool(self.kinds & {"forecast", "count"})
        return is_specific and all(self._has_kind(frame, kind) for kind in self.kinds)

    def _score_subject(self, frame: FrameSpec) -> float:
        """Score the target of ``frame``, or else the events that it counts or detects."""
        if frame.target_columns:
            return max(map(self.score_name, frame.target_columns))
        if frame.filter:
            conditions = list(frame.filter.iter_conditions())
            return max(self.score_name(name) for c in conditions for name in (c.column, c.value))
        if frame.aggregation == "count":
            return float("count" in self.kinds)
        return max(map(self.score_name, ("repurchase", "churn", "purchase")))

    @staticmethod
    def _has_kind(frame: FrameSpec, kind: str) -> bool:
        if kind == "forecast":
            return frame.time is not None
        return kind in (frame.ml_type, frame.aggregation)


def _match_words(words: Sequence[str], references: Sequence[str]) -> np.ndarray:
    """Return the best similarity of each of ``words`` to ``references``, or one 0 for no words."""
    words = [word for word in words if word not in _STOP_WORDS] or words
    scores = [max((_compare_words(w, other) for other in references), default=0) for w in words]
    return np.array(scores or [0], dtype=np.float64)


def _compare_words(first: str, second: str) -> float:
    """Return 1 for forms of one word, about `_SYNONYM_SCORE` for synonyms, and 0 if unrelated."""
    if _stem_word(first) == _stem_word(second):
        return 1.0
    if any({_stem_word(first), _stem_word(second)} <= stems for stems in _get_synonym_stems()):
        return _SYNONYM_SCORE
    if min(len(first), len(second)) < 3 or first.isdigit():
        return 0.0
    cosine = _embed_word(first) @ _embed_word(second)
    return float(np.interp(cosine, [_UNRELATED_COSINE, _SYNONYM_COSINE], [0, _SYNONYM_SCORE]))


@lru_cache(maxsize=4096)
def _stem_word(word: str) -> str:
    """Strip an English inflection: "cancelled", "cancels" and "cancellation" give "cancel"."""
    stem = re.sub(r"(?<=\w{3})(ation|ing|ed|es|e|s)s?$", "", word)
    return re.sub(r"(?<=\w{2})(\D)\1$", r"\1", stem)


@cache
def _get_synonym_stems() -> list[set[str]]:
    return [set(map(_stem_word, line.split())) for line in _SYNONYMS]


@cache
def _get_word_vectors() -> WordVectors:
    return load_word_vectors()


@lru_cache(maxsize=4096)
def _embed_word(word: str) -> np.ndarray:
    return _get_word_vectors().embed_words([word])
