"""A reference-counted limit of one thread on the BLAS and OpenMP libraries.

OpenBLAS has one limit for the whole process, so overlapping ``threadpool_limits`` blocks in two
threads restore the wrong value. OpenMP and MKL have one limit for each thread. ``limit_threads``
handles both, and is the only caller of threadpoolctl.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any


@dataclass
class _ProcessState:
    """The number of open blocks, and each limited library with its original limit, by path."""

    block_count: int = 0
    originals: dict[str, tuple[Any, int]] = field(default_factory=dict)
    lock: Any = field(default_factory=threading.Lock)


@dataclass
class _Block:
    """One open block. ``module_count`` is ``len(sys.modules)`` when it last applied its limit."""

    user_api: str | None
    exit_stack: ExitStack
    module_count: int = 0


_process, _thread = _ProcessState(), threading.local()
if hasattr(os, "register_at_fork"):
    # Another thread may hold the lock at the time of a fork.
    os.register_at_fork(after_in_child=lambda: setattr(_process, "lock", threading.Lock()))


@contextmanager
def limit_threads(user_api: str | None = None) -> Iterator[None]:
    """Limit the libraries of ``user_api`` ("blas", "openmp" or None for both) to one thread.

    The process-wide limits are restored when the last open block of any thread exits.
    """
    outer_block = getattr(_thread, "block", None)
    with _process.lock:
        _process.block_count += 1
    try:
        with ExitStack() as exit_stack:
            _thread.block = _Block(user_api, exit_stack)
            refresh_thread_limits()
            yield
    finally:
        _thread.block = outer_block
        with _process.lock:
            _process.block_count -= 1
            if not _process.block_count and _process.originals:
                _run_in_new_thread(_restore_libraries)


def refresh_thread_limits() -> None:
    """Extend this thread's open block, if any, to the libraries that were imported inside it."""
    block = getattr(_thread, "block", None)
    if block is None or block.module_count == len(sys.modules):
        return
    block.module_count = len(sys.modules)
    controller = _find_libraries(block.module_count)
    if block.user_api:
        controller = controller.select(user_api=block.user_api)
    with _process.lock:
        if new := [c for c in controller.lib_controllers if c.filepath not in _process.originals]:
            _run_in_new_thread(lambda: _limit_libraries(new))
        block.exit_stack.enter_context(controller.limit(limits=1))


@lru_cache(maxsize=1)
def _find_libraries(module_count: int) -> Any:
    """Scan the loaded libraries, which takes milliseconds. ``module_count`` is the cache key."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _limit_libraries(libraries: list[Any]) -> None:
    for library in libraries:
        _process.originals[library.filepath] = library, library.num_threads
        library.set_num_threads(1)


def _restore_libraries() -> None:
    while _process.originals:
        library, thread_count = _process.originals.popitem()[1]
        library.set_num_threads(thread_count)


def _run_in_new_thread(function: Callable[[], None]) -> None:
    """Run ``function`` in a short-lived thread, so that it changes only process-wide limits.

    This also matters to threadpoolctl 3.8, in which the thread that sets the OpenBLAS limit has
    exclusive control of it for as long as that thread is alive.
    """
    thread = threading.Thread(target=function)
    thread.start()
    thread.join()
