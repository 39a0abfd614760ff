"""Timing of one case in a child process, while the parent samples its memory usage."""

import multiprocessing
import tempfile
import time
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

import psutil

from .harness import Workload

_POLL_INTERVAL_SECONDS = 0.02


class Measurement(NamedTuple):
    seconds: float
    baseline_seconds: float
    peak_bytes: int


def measure_case(module_name: str, case_index: int) -> Measurement:
    """Time ``CASES[case_index]`` of the module, or raise ``EOFError`` if the case fails."""
    context = multiprocessing.get_context("spawn")
    parent_connection, child_connection = context.Pipe()
    with tempfile.TemporaryDirectory(prefix="covey-speed-") as directory:
        arguments = (module_name, case_index, Path(directory), child_connection)
        worker = context.Process(target=_run_case, args=arguments)
        worker.start()
        child_connection.close()
        try:
            parent_connection.recv()
            peak_bytes = _measure_peak_memory(psutil.Process(worker.pid), parent_connection)
            parent_connection.recv()
            return Measurement(*parent_connection.recv(), peak_bytes)
        finally:
            worker.join()


def _run_case(module_name: str, case_index: int, directory: Path, connection: Connection) -> None:
    case = import_module(module_name).CASES[case_index]
    workload, baseline = case.prepare_workloads(directory)
    if case.warm_up:
        workload()
    connection.send("started")
    connection.recv()
    first_duration = _measure_duration(workload)
    connection.send("finished")
    # Interleave the runs, so that transient system load affects both workloads equally.
    schedule = [baseline, *[workload, baseline] * (case.repeat_count - 1)]
    durations = list(map(_measure_duration, schedule))
    connection.send((min([first_duration, *durations[1::2]]), min(durations[::2])))


def _measure_duration(workload: Workload) -> float:
    start_time = time.perf_counter()
    workload()
    return time.perf_counter() - start_time


def _measure_peak_memory(worker: psutil.Process, connection: Connection) -> int:
    """Return the peak resident bytes of the workload's subprocesses, or else of ``worker``."""
    existing_children = set(worker.children(recursive=True))
    worker_peak, children_peak = worker.memory_info().rss, 0
    connection.send("monitoring")
    while not connection.poll(_POLL_INTERVAL_SECONDS):
        with suppress(psutil.NoSuchProcess):
            worker_peak = max(worker_peak, worker.memory_info().rss)
            children = set(worker.children(recursive=True)) - existing_children
            children_peak = max(children_peak, sum(child.memory_info().rss for child in children))
    return children_peak or worker_peak
