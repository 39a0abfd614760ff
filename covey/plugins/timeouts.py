"""Timeouts for algorithms that do not declare ``bounded_runtime``."""

import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from multiprocessing import Pipe
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from covey._utils.thread_limits import limit_threads
from covey.geometry import Workspace
from covey.plugins.bundle import Arrays
from covey.plugins.components import Algorithm, View
from covey.plugins.search import Request
from covey.plugins.spaces import Params
from covey.tables.features import Features

# Forking is unsafe on macOS and unavailable on Windows. There, the worker is a daemon thread, which
# keeps running after a timeout.
CAN_FORK = sys.platform == "linux"
_TIME_FRACTION, _SOLE_ALGORITHM_TIME_FRACTION = 0.4, 0.85
_MIN_TIMEOUT_SECONDS = 0.2

_Producer = Callable[[], Iterable[Any]]


def apply_timeout(algorithm: Algorithm, request: Request | None) -> Algorithm:
    """Wrap the functions of ``algorithm`` so that they run in a worker with a timeout.

    On its first call in a search, the algorithm receives a fraction of the remaining time as its
    budget for all calls. Once the budget is exhausted, every call raises ``TimeoutError``.

    Parameters
    ----------
    algorithm : Algorithm
        The algorithm to wrap.
    request : Request or None
        The search. Its monitor holds the deadline and the remaining budget.

    Returns
    -------
    Algorithm
        ``algorithm`` itself if it declares ``bounded_runtime`` or there is no time limit.
    """
    if algorithm.bounded_runtime or request is None or request.monitor.seconds_left == math.inf:
        return algorithm
    run_with_timeout = partial(_run_with_timeout, algorithm.name, request)

    def run_fit(workspace: Workspace, params: Params, seed: int) -> ArrayLike:
        (labels,) = run_with_timeout(lambda: [np.asarray(algorithm.fit(workspace, params, seed))])
        return labels

    def run_sweep(workspace: Workspace, batch: Sequence[Params], seed: int) -> Iterator[ArrayLike]:
        if (sweep := algorithm.sweep) is not None:
            return run_with_timeout(lambda: map(np.asarray, sweep(workspace, batch, seed)))
        labelings = (np.asarray(algorithm.fit(workspace, params, seed)) for params in batch)
        return run_with_timeout(lambda: labelings)

    def run_shortlist(*arguments: Any) -> list[Params]:
        shortlist = algorithm.shortlist
        return list(run_with_timeout(partial(shortlist, *arguments))) if shortlist else []

    wrapped_shortlist = algorithm.shortlist and run_shortlist
    return replace(algorithm, fit=run_fit, sweep=run_sweep, shortlist=wrapped_shortlist)


def apply_view_timeout(view: View, request: Request) -> View:
    """Wrap ``view.fit`` as ``apply_timeout`` wraps an algorithm."""
    if request.monitor.seconds_left == math.inf:
        return view

    def run_fit(features: Features) -> Arrays | None:
        (state,) = _run_with_timeout(f"view {view.name}", request, lambda: [view.fit(features)])
        return state

    return replace(view, fit=run_fit)


def _run_with_timeout(name: str, request: Request, produce: _Producer) -> Iterator[Any]:
    """Yield the items of ``produce()``, deducting the waiting time from the budget of ``name``."""
    monitor, budgets = request.monitor, request.monitor.algorithm_budgets
    fraction = _SOLE_ALGORITHM_TIME_FRACTION if request.algorithms == (name,) else _TIME_FRACTION
    if budgets.setdefault(name, max(fraction * monitor.seconds_left, _MIN_TIMEOUT_SECONDS)) > 0:
        with _start_worker(produce, max_seconds=max(monitor.seconds_left, 0) + 5) as pipe:
            while True:
                start_time = time.monotonic()
                timeout = min(budgets[name], max(monitor.seconds_left, _MIN_TIMEOUT_SECONDS))
                if not pipe.poll(max(timeout, 0)):
                    break
                budgets[name] -= time.monotonic() - start_time
                try:
                    message = pipe.recv()
                except EOFError:
                    budgets[name] = 0
                    raise RuntimeError("its process exited unexpectedly") from None
                if message is None:
                    return
                if isinstance(message, str):
                    raise RuntimeError(message)
                yield message[0]
    budgets[name] = 0
    raise TimeoutError("it exceeded its fraction of time_limit")


@contextmanager
def _start_worker(produce: _Producer, max_seconds: float) -> Iterator[Any]:
    """Run ``_send_results`` in a child process or a thread, and yield the receiving connection."""
    receiver, sender = Pipe(duplex=False)
    if not CAN_FORK:
        threading.Thread(target=_send_results, args=(produce, sender), daemon=True).start()
        with receiver:
            yield receiver
        return
    # A forked process inherits the workspace's caches, and the plugin need not be picklable.
    if (child_pid := os.fork()) == 0:
        try:
            # The alarm terminates the child even if the parent is killed.
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(math.ceil(min(max_seconds, 1e8)))
            # OpenMP worker threads do not exist after a fork, so waiting for them would deadlock.
            with limit_threads("openmp"):
                _send_results(produce, sender)
        finally:
            os._exit(0)
    sender.close()
    try:
        with receiver:
            yield receiver
    finally:
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(child_pid, signal.SIGKILL)
            os.waitpid(child_pid, 0)


def _send_results(produce: _Producer, pipe: Any) -> None:
    """Send each item of ``produce()`` as a 1-tuple, then None; or an exception as a string."""
    with pipe, suppress(BrokenPipeError):
        try:
            for item in produce():
                pipe.send((item,))
            pipe.send(None)
        except Exception as error:
            pipe.send(f"{type(error).__name__}: {error}")
