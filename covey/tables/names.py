"""Deduplication, normalization, lookup and formatting of column names."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from covey.errors import InputError


def make_unique_name(name: str, existing_names: Iterable[Hashable]) -> str:
    """Return a column name that is not in ``existing_names``.

    Parameters
    ----------
    name : str
        The preferred name.
    existing_names : iterable of hashable
        Names in use. The comparison is case-insensitive, as in spreadsheets and databases.

    Returns
    -------
    str
        The first unused name among ``name``, ``name_2``, ``name_3`` and so on.
    """
    return _append_suffix(name, {str(existing).casefold() for existing in existing_names})


def _append_suffix(base_name: str, used_keys: set[str], suffix: int = 2) -> str:
    """Number ``base_name``, from ``suffix``, until its case-folded form is not in ``used_keys``."""
    name = base_name
    while name.casefold() in used_keys:
        name, suffix = f"{base_name}_{suffix}", suffix + 1
    return name


def deduplicate_names(names: Sequence[Hashable]) -> list[Hashable]:
    """Return ``names`` with a numeric suffix on each repeated occurrence."""
    used_keys = {str(name).casefold() for name in names}
    occurrence_counts: Counter[str] = Counter()
    unique_names: list[Hashable] = []
    for name in names:
        text = str(name)
        occurrence_counts[text] += 1
        if occurrence_counts[text] > 1:
            name = _append_suffix(text, used_keys, occurrence_counts[text])
            used_keys.add(name.casefold())
        unique_names.append(name)
    return unique_names


def split_words(name: Hashable) -> list[str]:
    """Split ``name`` into lower-case words: ``"customerID"`` gives ``["customer", "id"]``."""
    spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    return re.findall(r"[^\W\d_]+|\d+|#", spaced_name.lower())


def normalize_text(text: str) -> str:
    """Apply NFKC normalization and case folding to ``text``, and collapse its whitespace."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("\0", "").split())


def find_column_indices(
    requested_names: Sequence[Hashable], names: Sequence[Hashable]
) -> list[int]:
    """Return the index in ``names`` of each requested column.

    An exact match takes precedence. Otherwise a name matches the one remaining column that is
    equal to it after ``normalize_text``.

    Parameters
    ----------
    requested_names : sequence of hashable
        The names to look up.
    names : sequence of hashable
        The column names of the table.

    Returns
    -------
    list of int
        One index per element of ``requested_names``.

    Raises
    ------
    InputError
        If a requested name matches no column, or several.
    """
    exact_index = {str(name): index for index, name in enumerate(names)}
    matches = {name: exact_index[str(name)] for name in requested_names if str(name) in exact_index}
    if unmatched_names := [name for name in requested_names if name not in matches]:
        matched_indices = set(matches.values())
        candidates = [text for text, index in exact_index.items() if index not in matched_indices]
        indices_by_key: dict[str, list[int]] = {}
        for text in candidates:
            indices_by_key.setdefault(normalize_text(text), []).append(exact_index[text])
        for name in unmatched_names:
            if len(indices := indices_by_key.pop(normalize_text(str(name)), [])) == 1:
                matches[name] = indices[0]
        if missing_names := [name for name in unmatched_names if name not in matches]:
            raise InputError(_format_missing_columns(missing_names, candidates))
    return [matches[name] for name in requested_names]


def format_names(names: Sequence[Hashable], max_count: int = 8) -> str:
    """Quote and join the first ``max_count`` of ``names``, and count the remainder."""
    text = ", ".join(f"'{name}'" for name in names[:max_count])
    return text + (f" and {len(names) - max_count:,} more" if len(names) > max_count else "")


def _format_missing_columns(names: list[Hashable], candidates: list[str]) -> str:
    """Return the error message for ``names``; for one name, suggest the closest candidate."""
    if len(names) > 1:
        return f"The table has no columns {format_names(names)}: add them, or check their spelling."
    closest = difflib.get_close_matches(str(names[0]), candidates, n=1)
    remedy = f"check whether it is '{closest[0]}'" if closest else "add it, or check its spelling"
    return f"The table has no column '{names[0]}': {remedy}."
