"""The definition of a speed benchmark: a covey operation and a baseline to compare it with."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

Workload = Callable[[], object]
# The covey workload and the baseline workload.
WorkloadPair = tuple[Workload, Workload]


@dataclass(frozen=True)
class Case:
    """One benchmark, which runs in a separate process on all cores.

    Attributes
    ----------
    name, baseline_name : str
        The labels of the two workloads.
    prepare_workloads : callable
        Receives an empty directory, creates the input, and returns the two workloads.
    max_ratio : float, optional
        The target for covey's time, as a multiple of the baseline's.
    repeat_count : int
        The number of timed runs, of which the fastest is reported.
    warm_up : bool
        Whether to run covey's workload once untimed, to exclude imports and compilation.
    max_seconds, max_gibibytes : float, optional
        Absolute targets for time and peak memory.
    """

    name: str
    baseline_name: str
    prepare_workloads: Callable[[Path], WorkloadPair]
    max_ratio: float | None = None
    repeat_count: int = 1
    warm_up: bool = False
    max_seconds: float | None = None
    max_gibibytes: float | None = None


def create_command(directory: Path, program: str, *arguments: object) -> Callable[[], str]:
    """Return a workload that runs this environment's ``program`` and returns its output."""
    command = [str(Path(sys.executable).with_name(program)), *map(str, arguments)]

    def run_command() -> str:
        result = subprocess.run(command, cwd=directory, capture_output=True, text=True)
        if result.returncode:
            raise RuntimeError(f"{program} exited with {result.returncode}: {result.stderr[-500:]}")
        return result.stdout

    return run_command
