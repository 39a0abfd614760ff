"""Extraction and encoding of category levels, which merge the variants of one spelling."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from covey.tables._typing import IntArray
from covey.tables.columns.raw_column import MISSING_TOKENS, NON_RESPONSE_TOKENS, DistinctValues
from covey.tables.names import normalize_text

MISSING_CODE, UNSEEN_CODE = -1, -2
BLANK_LEVEL = "(blank)"

_TRUE_TOKENS = {"true", "yes", "y", "t", "1", "wahr", "vrai", "ja", "oui", "sí", "x", "✓", "✔"}
_FALSE_TOKENS = {"false", "no", "n", "f", "0", "falsch", "faux", "nein", "non"}
BOOLEAN_TOKENS = _TRUE_TOKENS | _FALSE_TOKENS
_SHORT_WORDS = BOOLEAN_TOKENS | {"on", "ok", "si"}
_NAMES_LIKE_MISSING_TOKENS = ("Na", "Nan", "Nat")  # No program writes a missing value this way.
# Other non-responses, such as "Refused" or "Not applicable", are often real categories.
_DONT_KNOW_TOKENS = {token for token in NON_RESPONSE_TOKENS if " know" in token}
_MAX_TYPO_FRACTION = 0.05


def find_levels(distinct: DistinctValues) -> tuple[str, ...]:
    """Return the most frequent variant of each level, in natural sort order.

    A checkbox column, which holds one true token and empty values, also gets ``BLANK_LEVEL``.
    """
    variants: dict[str, Counter[str]] = {}
    for text, count in zip(distinct.strings.to_pylist(), distinct.counts.tolist(), strict=True):
        variants.setdefault(_normalize_level(text), Counter())[text] += count
    keys = {key for key in variants if key not in MISSING_TOKENS}
    if "NA" in variants.get("na", ()) and _are_region_codes(keys, variants):
        keys.add("na")
    if "-" in variants and "+" in keys:
        keys.add("-")
    for name in _NAMES_LIKE_MISSING_TOKENS:
        if name in variants.get(key := name.lower(), ()) and keys - BOOLEAN_TOKENS - {key}:
            variants[key] = variants[key] if key in keys else Counter([name])
            keys.add(key)
    case_sensitive_keys = _find_case_sensitive_keys({key: variants[key] for key in keys})
    levels = []
    for key in sorted(keys, key=_make_natural_sort_key):
        if key in case_sensitive_keys:
            levels += sorted(_count_casings(variants[key]))
        else:
            levels.append(min(variants[key].items(), key=lambda item: (-item[1], item[0]))[0])
    is_checkbox = len(keys) == 1 and keys <= _TRUE_TOKENS and "" in variants
    return (BLANK_LEVEL, *levels) if is_checkbox else tuple(levels)


def drop_dont_know_levels(levels: tuple[str, ...]) -> tuple[str, ...]:
    """Remove "Don't know" from ``levels``, unless fewer than two would remain."""
    answers = tuple(level for level in levels if _normalize_level(level) not in _DONT_KNOW_TOKENS)
    return answers if len(answers) > 1 else levels


def is_boolean(levels: Sequence[str]) -> bool:
    """Return whether ``levels`` are two tokens such as "True" and "False"."""
    return len(levels) == 2 and set(map(_normalize_level, levels)) <= BOOLEAN_TOKENS


def _find_case_sensitive_keys(variants: dict[str, Counter[str]]) -> set[str]:
    """Return the keys whose variants in letter case are different levels, as AA, Aa and aa are.

    Variants are merged if they spell a word, if all but one are rare, or if other levels show
    that the column was typed in inconsistent case.
    """
    casings = {key: _count_casings(counts) for key, counts in variants.items() if len(counts) > 1}
    letters = {key: "".join(filter(str.isalpha, key)) for key in casings if len(casings[key]) > 1}
    genotypes = {key for key, text in letters.items() if re.fullmatch(r"(?:(.)\1+)+", text)}
    lengths = {key: len(text) for key, text in letters.items() if key not in genotypes}
    if (
        any(length > 2 for length in lengths.values())
        or list(lengths.values()).count(2) > 1
        or set(variants) <= _SHORT_WORDS | {"off"}
        or set(variants) <= {"m", "f", "w"}
    ):
        return set()
    return genotypes | {
        key
        for key in lengths
        if max(casings[key].values()) < (1 - _MAX_TYPO_FRACTION) * casings[key].total()
    }


def _count_casings(variant_counts: Counter[str]) -> Counter[str]:
    """Merge the entries of ``variant_counts`` that have the same letter case."""
    counts: Counter[str] = Counter()
    for text, count in variant_counts.items():
        counts[_normalize_keeping_case(text)] += count
    return counts


def _normalize_keeping_case(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split()).removesuffix(".")


def _normalize_level(text: str) -> str:
    """Return the key shared by all variants of a level; a full stop after a word is dropped."""
    key = normalize_text(text)
    has_full_stop = key.endswith(".") and key[-2:-1].isalpha() and key not in MISSING_TOKENS
    return key[:-1] if has_full_stop else key


def _are_region_codes(keys: set[str], variants: dict[str, Counter[str]]) -> bool:
    """Return whether the levels are codes such as EU or ZA, among which "NA" is a region."""
    codes = [text for key in keys - BOOLEAN_TOKENS for text in variants[key]]
    return bool(codes) and all(re.fullmatch("[A-Z]{2,5}", code) for code in codes)


def _make_natural_sort_key(key: str) -> tuple[list[str], str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", key)], key


def encode_levels(distinct: DistinctValues, levels: Sequence[str]) -> IntArray:
    """Return the index in ``levels`` of each row, or ``MISSING_CODE`` or ``UNSEEN_CODE``."""
    keys = [_normalize_level(level) for level in levels]
    lookup = dict.fromkeys([*MISSING_TOKENS, "none"], 0 if BLANK_LEVEL in levels else MISSING_CODE)
    lookup |= dict.fromkeys(_DONT_KNOW_TOKENS, MISSING_CODE)
    if len(keys) == 2 and set(keys) <= BOOLEAN_TOKENS | {BLANK_LEVEL}:
        for code, key in enumerate(keys):
            lookup |= dict.fromkeys(_TRUE_TOKENS if key in _TRUE_TOKENS else _FALSE_TOKENS, code)
    key_counts, cased_lookup = Counter(keys), {}
    lookup |= {_normalize_number(key): code for code, key in enumerate(keys) if key[-1:].isdigit()}
    for code, (key, level) in enumerate(zip(keys, levels, strict=True)):
        if key_counts[key] > 1 or level in _NAMES_LIKE_MISSING_TOKENS:
            cased_lookup[_normalize_keeping_case(level)] = code
        else:
            lookup[key] = code
    texts = distinct.strings.to_pylist()
    codes = [
        lookup.get(key, lookup.get(_normalize_number(key), UNSEEN_CODE))
        for key in map(_normalize_level, texts)
    ]
    if cased_lookup:
        codes = list(map(cased_lookup.get, map(_normalize_keeping_case, texts), codes))
    return np.array(codes, dtype=np.int64)[distinct.codes]


def _normalize_number(key: str) -> str:
    """Map "007" and "7.0" to "7", because spreadsheets convert between these forms."""
    if match := re.fullmatch(r"(-?)0*(\d+)(?:[.,](\d*?)0*)?", key):
        return match[1] + match[2] + (f".{match[3]}" if match[3] else "")
    return key
