"""Run ``covey.learn`` on a two-worker Ray cluster, killing one worker, and then locally.

``ray_nodes.py`` runs this script as ``learn_on_ray.py CORPUS OUTPUT_DIRECTORY ADDRESS``.
"""

import json
import os
import signal
import sys
from pathlib import Path

import covey
from covey.plugins import Algorithm
from covey.registry import default_registry

corpus, output_directory, driver_pid = sys.argv[1], Path(sys.argv[2]), os.getpid()


def fit_and_kill_worker_once(workspace, params, seed):
    """Threshold the first column. The first worker to call this a second time is killed."""
    if os.getpid() != driver_pid:
        worker_marker = output_directory / f"worker-{os.getpid()}"
        if worker_marker.exists() and not (output_directory / "killed").exists():
            (output_directory / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        worker_marker.touch()
    return workspace.X[:, 0] > 0.5


class CrashingPlugin:
    @covey.hookimpl
    def covey_algorithms(self):
        return [Algorithm("crashing", fit_and_kill_worker_once)]


def run_learn(name, **options):
    return covey.learn(
        corpus,
        output_directory / name,
        parts="extractors",
        algorithms=["dbscan", "crashing"],
        extractors="distance",
        cache=output_directory / f"{name}-cache",
        **options,
    )


default_registry().register(CrashingPlugin(), "test")
failures = run_learn("ray", ray=sys.argv[3]).failures + run_learn("local").failures
(output_directory / "failures.json").write_text(json.dumps(failures))
