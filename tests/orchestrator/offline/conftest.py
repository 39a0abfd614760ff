import os
import shutil
import subprocess
import sys
from importlib.machinery import PathFinder
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


def generate_labelled_table(seed):
    """Generate blobs for an odd ``seed``, and else two rings, which k-means cannot separate."""
    rng = np.random.default_rng(seed)
    labels = np.arange(48) % (2 + seed % 2)
    if seed % 2:
        points = rng.normal(size=(3, 3))[labels] * 3 + rng.normal(size=(48, 3))
    else:
        angles = np.linspace(0, 2 * np.pi, 48, endpoint=False) + seed
        points = np.column_stack([np.cos(angles), np.sin(angles)]) * (1 + 3 * labels[:, None])
        points += rng.normal(0, 0.02, points.shape)
    table = pd.DataFrame(points).add_prefix("x")
    table["class"] = [f"g{label}" for label in labels]
    return table


@pytest.fixture
def make_table():
    return generate_labelled_table


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """A corpus of eight tables in four families. The last two have ``thesis_split="test"``."""
    directory = tmp_path_factory.mktemp("corpus")
    for seed in range(8):
        generate_labelled_table(seed).to_parquet(directory / f"t{seed}.parquet")
    rows = [(f"t{seed}", f"f{seed // 2}", "train" if seed < 6 else "test") for seed in range(8)]
    index = pd.DataFrame(rows, columns=["name", "family", "thesis_split"])
    index.to_csv(directory / "index.csv", index=False)
    return directory


@pytest.fixture
def shared_job_cache(tmp_path_factory, monkeypatch):
    """Use one job cache for the whole session, so that ``corpus`` is searched only once."""
    monkeypatch.setenv("COVEY_CACHE", str(tmp_path_factory.getbasetemp() / "job-cache"))


@pytest.fixture
def run_on_ray(tmp_path):
    """Return a function that runs a script of this directory against a three-node Ray cluster."""
    if PathFinder.find_spec("ray") is None:
        pytest.skip("requires the ray extra")
    # Ray requests cloud metadata at startup, so it runs in a loopback-only network namespace.
    enable_loopback = 'ip link set lo up && exec "$@"'
    sandbox = ["unshare", "--map-root-user", "--net", "sh", "-c", enable_loopback, "-"]
    if not shutil.which("unshare") or subprocess.run([*sandbox, "true"], check=False).returncode:
        pytest.skip("cannot create a network namespace")
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    environment = os.environ | {
        "HOME": str(tmp_path),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }

    def run_script(name, *arguments):
        scripts = map(Path(__file__).with_name, ("ray_nodes.py", name))
        command = [*sandbox, sys.executable, *scripts, *arguments]
        process = subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=600
        )
        assert process.returncode == 0, process.stderr

    return run_script
