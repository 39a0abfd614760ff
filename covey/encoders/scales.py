"""A lexicon of worded rating scales. A phrase's score has only ordinal meaning within its scale."""

import math
import re
from collections.abc import Iterable, Iterator

from covey.tables.names import normalize_text

# Levels ascend and are separated by "<". Synonyms are separated by ",".
_FIXED_SCALES = {
    "frequency": "never < almost never, hardly ever, very rarely < rarely, seldom, not often"
    " < occasionally, once in a while < sometimes, some of the time < about half the time"
    " < fairly often < often, frequently, regularly < very often, very frequently"
    " < usually, most of the time, mostly < almost always < always, all the time, all of the time",
    "interval": "never < rarely, less often < yearly, annually, once a year < a few times a year,"
    " several times a year, quarterly < less than once a month, less than monthly < monthly, once a"
    " month < a few times a month, several times a month, fortnightly < less than once a week"
    " < weekly, once a week < a few times a week, several times a week < almost daily, most days"
    " < daily, every day, once a day < several times a day, a few times a day",
    "quality": "terrible, awful < very poor, very bad < poor, bad < below average < fair"
    " < average, neutral, ok, okay, acceptable, satisfactory < above average < good < very good"
    " < great < excellent < outstanding",
    "amount": "not at all, none at all, none < very little < a little, little < slightly"
    " < somewhat, some < moderately, a moderate amount < quite a bit, quite a lot < a lot, much"
    " < very, very much < a great deal < extremely, completely",
    "certainty": "definitely not < probably not < might or might not, maybe, possibly, neutral"
    " < probably, probably yes < definitely, definitely yes",
    "severity": "none < minimal < mild < moderate < severe < very severe, extreme",
}
_FIXED_SCORES = {
    name: {
        phrase.strip(): i for i, level in enumerate(text.split("<")) for phrase in level.split(",")
    }
    for name, text in _FIXED_SCALES.items()
}
# A graded scale consists of modifiers of a stem and of its antonym. Its name is "stem/antonym".
_MODIFIER_SCORES = {
    "not at all": -4,
    "not": -2,
    "not very": -1,
    "not so": -1,
    "not too": -1,
    "not really": -1,
    "slightly": 1,
    "a little": 1,
    "a bit": 1,
    "somewhat": 1.2,
    "tend to": 1.2,
    "partly": 1.2,
    "fairly": 1.4,
    "rather": 1.4,
    "moderately": 1.5,
    "mostly": 1.8,
    "": 2,
    "quite": 2.2,
    "very": 3,
    "strongly": 3,
    "highly": 3,
    "much": 3,
    "definitely": 3,
    "extremely": 4,
    "very strongly": 4,
    "completely": 4,
    "totally": 4,
    "fully": 4,
}
_MODIFIERS = "|".join(sorted(filter(None, _MODIFIER_SCORES), key=len, reverse=True))
_GRADED_PHRASE = re.compile(rf"(?:({_MODIFIERS}) )?(\D+?)(?: ({_MODIFIERS}))?")
_NEUTRAL_PHRASE = re.compile(
    r"neutral|neither\b.*|undecided|indifferent|average|medium|moderate|about the same|no change"
)
_ANTONYMS = {
    "easy": ["difficult", "hard"],
    "high": ["low"],
    "positive": ["negative"],
    "more": ["less"],
    "support": ["oppose"],
    "better": ["worse"],
    "well": ["badly", "poorly"],
    "true": ["false"],
    "good": ["bad", "poor"],
    "happy": ["sad"],
    "useful": ["useless"],
    "strong": ["weak"],
}


def find_scale(texts: Iterable[str]) -> str:
    """Return the name of the scale that contains the most of ``texts``."""
    phrases = sorted(map(_normalize_phrase, texts))
    scales = [*_FIXED_SCALES, *_list_graded_scales(phrases)]
    return max(scales, key=lambda s: sum(not math.isnan(score_phrase(p, s)) for p in phrases))


def score_phrase(text: str, scale: str) -> float:
    """Return the score of ``text`` on ``scale``, or NaN if it is not one of its levels."""
    phrase = _normalize_phrase(text)
    if scale in _FIXED_SCORES:
        return _FIXED_SCORES[scale].get(phrase, math.nan)
    if _NEUTRAL_PHRASE.fullmatch(phrase):
        return 0
    (stem, antonym), (modifier, word) = scale.rsplit("/", 1), _split_phrase(phrase)
    sign = 1 if word == stem else -1 if word in _list_antonyms(stem) and antonym else math.nan
    return sign * _MODIFIER_SCORES[modifier] if word else math.nan


def complete_scores(scores: set[float], scale: str) -> set[float]:
    """Add the mirror images of ``scores`` if ``scale`` is bipolar and one side lacks levels."""
    lower, upper = {-s for s in scores if s < 0}, {s for s in scores if s > 0}
    is_bipolar = scale not in _FIXED_SCALES and not scale.endswith("/")
    is_nested = lower <= upper or upper <= lower
    return scores | {-score for score in scores} if is_bipolar and is_nested else scores


def format_score(score: float, scale: str) -> str:
    """Return the standard phrase for ``score`` on ``scale``."""
    if scale in _FIXED_SCORES:
        return next(text for text, s in _FIXED_SCORES[scale].items() if s == score).capitalize()
    word, antonym = scale.rsplit("/", 1)
    if score < 0 and antonym:
        word, score = antonym, -score
    modifiers = [text for text, s in _MODIFIER_SCORES.items() if s == score]
    if "strongly" in modifiers and scale.startswith(("agree/", "support/", "approve/")):
        modifiers = ["strongly"]
    return f"{modifiers[0]} {word}".strip().capitalize() if score else "Neutral"


def _normalize_phrase(text: str) -> str:
    return normalize_text(re.sub(r"[_-]", " ", text)).rstrip(".!")


def _split_phrase(phrase: str) -> tuple[str, str]:
    """Return the modifier and the stem of ``phrase``; the stem is empty if it has a digit."""
    match = _GRADED_PHRASE.fullmatch(phrase)
    return (match[1] or match[3] or "", match[2]) if match else ("", "")


def _list_antonyms(stem: str) -> list[str]:
    return [prefix + stem for prefix in ("dis", "un", "in", "im", "ir")] + _ANTONYMS.get(stem, [])


def _list_graded_scales(phrases: Iterable[str]) -> Iterator[str]:
    words = [_split_phrase(p)[1] for p in phrases if not _NEUTRAL_PHRASE.fullmatch(p)]
    for stem in dict.fromkeys(filter(None, words)):
        yield f"{stem}/{next((word for word in _list_antonyms(stem) if word in words), '')}"
