"""Validation and normalization of arguments."""

import os
from collections.abc import Iterable
from numbers import Integral
from typing import Any

from covey.errors import InputError

StrPath = str | os.PathLike[str]


def check_integer(name: str, value: object, low: int, high: int) -> None:
    """Raise ``InputError`` unless the parameter ``name`` is an integer in [``low``, ``high``]."""
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} is {value!r}; give a whole number from {low} to {high:,}.")


def as_list(value: Any) -> list[Any]:
    """Convert None, a single value or an iterable to a list. A string is a single value."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def resolve_thread_count(n_jobs: int | None) -> int:
    """Convert ``n_jobs`` as scikit-learn does: None is one thread, and -1 is one per core."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs is {n_jobs!r}; give a number of threads, or -1 for every core.")
    if n_jobs > 0:
        return int(n_jobs)
    from joblib import cpu_count

    return max(1, cpu_count() + 1 + int(n_jobs))
