"""Selection of the unit of a number column, and conversion of each value to that unit."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

MULTIPLIERS = {"k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9, "bn": 1e9}
CURRENCY_SYMBOLS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹"}
_PLURAL_PATTERN = re.compile(r"(?<=\w{3})(es|en|e)$|(?<=\w\w)s$")


class Affixes(NamedTuple):
    """The text around a number: "$" and "k" in "$20k"."""

    prefix: str = ""
    suffix: str = ""


NO_AFFIXES, HOURS, PERCENT = Affixes(), Affixes(suffix="h"), Affixes(suffix="%")


def normalize_unit(unit: str) -> str:
    """Return the key shared by the variants of ``unit``, such as "year" and "Years"."""
    return _PLURAL_PATTERN.sub("", CURRENCY_SYMBOLS.get(unit, unit).casefold().rstrip("."))


_SECONDS_BY_UNIT = {
    normalize_unit(name): seconds
    for names, seconds in {
        "s sec second": 1,
        "min minute": 60,
        "h hr hour": 3600,
        "day": 86_400,
        "wk week": 604_800,
        "mo month": 2_629_800,
        "yr year": 31_557_600,
    }.items()
    for name in names.split()
}


def select_unit(counts: Mapping[Affixes, int]) -> tuple[str, bool]:
    """Return the most frequent unit in ``counts``, and whether "k" and "M" are multipliers."""
    suffixes = {affixes.suffix for affixes in counts}
    # As the only suffix and without a currency, K, M and B mean kelvin, molar and byte.
    is_physical = suffixes in ({"K"}, {"M"}, {"B"}) and not any(prefix for prefix, _ in counts)
    has_multipliers = bool(suffixes - {""}) and suffixes <= {"", *MULTIPLIERS} and not is_physical
    variants: dict[str, Counter[str]] = {}
    for (prefix, suffix), count in counts.items():
        if name := prefix if has_multipliers else prefix + suffix:
            key = normalize_unit(name)
            group = variants.setdefault("s" if key in _SECONDS_BY_UNIT else key, Counter())
            group[CURRENCY_SYMBOLS.get(name, name)] += count
    if not variants:
        return "", has_multipliers
    group = variants[min(variants, key=lambda key: (-variants[key].total(), key))]
    unit = min(group, key=lambda name: (-group[name], name))
    # A letter on a minority of the values, as in the house number "12a", is not a unit.
    is_minority = unit.isascii() and unit.isalpha() and group.total() < sum(counts.values()) / 2
    return "" if is_minority else unit, has_multipliers


def compute_unit_factor(affixes: Affixes, unit: str, has_multipliers: bool) -> float:
    """Return the factor that converts a number with ``affixes`` to ``unit``, or NaN.

    Only durations are converted between units: "lb" does not match "kg".
    """
    prefix, suffix = affixes
    factor = 1.0
    if has_multipliers and suffix in MULTIPLIERS:
        factor, suffix = MULTIPLIERS[suffix], ""
    source, target = normalize_unit(prefix + suffix), normalize_unit(unit)
    if source in ("", target):
        return factor
    return _SECONDS_BY_UNIT.get(source, math.nan) / _SECONDS_BY_UNIT.get(target, math.nan)


def is_currency(unit: str) -> bool:
    """Return whether ``unit`` contains a currency symbol."""
    return any(unicodedata.category(character) == "Sc" for character in unit)
