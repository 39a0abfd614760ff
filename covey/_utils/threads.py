"""Thread-based parallelism, which is effective because Arrow and NumPy release the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")

# Each thread holds one chunk of the table in memory, and more threads would be I/O-bound.
_MAX_THREADS = 8


def map_in_threads(
    function: Callable[[Item], Value], items: Iterable[Item], n_jobs: int
) -> Iterator[Value]:
    """Apply ``function`` to ``items`` in order, prefetching at most ``n_jobs`` results."""
    if (thread_count := min(n_jobs, _MAX_THREADS)) <= 1:
        yield from map(function, items)
        return
    pending: deque[Future[Value]] = deque()
    with ThreadPoolExecutor(thread_count) as executor:
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) > thread_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


class lazy_property(Generic[Value]):
    """``functools.cached_property`` without the lock that Python 3.11 shares between instances."""

    def __init__(self, getter: Callable[[Any], Value]) -> None:
        self._getter, self.__doc__ = getter, getter.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self._getter.__name__] = self._getter(instance)
        return value
