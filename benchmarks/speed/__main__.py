"""Time covey's commands and functions against baselines, and print a Markdown table.

Usage: python -m benchmarks.speed [KEYWORD...]

With keywords, only the cases whose name or file name contains one of them are run. The exit status
is 1 if a case raises an exception; a missed target is only marked in the table.
"""

import argparse
import os
import platform
import sys
import time
from importlib import import_module

import joblib

from .harness import Case
from .measurement import Measurement, measure_case

MODULE_NAMES = (
    "clustering",
    "components",
    "tables",
    "encoders",
    "vectors",
    "autogluon_adapters",
    "learning",
    "tasks",
    "logs",
    "streaming",
    "deployment",
)
_GIBIBYTE = 2**30


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("keywords", nargs="*", default=[""])
    keywords, start_time, has_failure = parser.parse_args().keywords, time.monotonic(), False
    # Match a normal installation: bytecode is cached, and thread counts are not limited.
    for variable in ("PYTHONDONTWRITEBYTECODE", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.pop(variable, None)
    print("| Case | covey | Peer or baseline | Its time | Ratio | Peak memory | Target |")
    print("|---|--:|---|--:|--:|--:|---|", flush=True)
    for name in MODULE_NAMES:
        module_name = f"{__package__}.{name}"
        for case_index, case in enumerate(import_module(module_name).CASES):
            if any(keyword.lower() in f"{name}.py {case.name}".lower() for keyword in keywords):
                try:
                    cells = _format_row(case, measure_case(module_name, case_index))
                except EOFError:
                    cells = [case.name, "failed", case.baseline_name, "", "", "", ""]
                    has_failure = True
                print(f"| {' | '.join(cells)} |", flush=True)
    print(
        f"\nPython {platform.python_version()}, {platform.machine()}, {joblib.cpu_count()} cores; "
        f"{(time.monotonic() - start_time) / 60:.1f} minutes in all."
    )
    sys.exit(has_failure)


def _format_row(case: Case, result: Measurement) -> list[str]:
    ratio, gibibytes = result.seconds / result.baseline_seconds, result.peak_bytes / _GIBIBYTE
    limits = [
        (ratio, case.max_ratio, "×"),
        (result.seconds, case.max_seconds, " s"),
        (gibibytes, case.max_gibibytes, " GiB"),
    ]
    targets = [
        f"{limit:.3g}{unit} {'met' if value <= limit else '**missed**'}"
        for value, limit, unit in limits
        if limit is not None
    ]
    return [
        case.name,
        f"{result.seconds:.3g} s",
        case.baseline_name,
        f"{result.baseline_seconds:.3g} s",
        f"{ratio:.3g}",
        f"{gibibytes:.2f} GiB",
        ", ".join(targets),
    ]


if __name__ == "__main__":
    main()
