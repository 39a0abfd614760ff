"""Run ``covey cluster`` and ``covey predict`` on Ray, killing a node while it writes a part.

The arguments are the directory that holds ``table`` and ``empty``, and the cluster's address.
"""

import json
import os
import signal
import sys
from pathlib import Path

import ray
from click.testing import CliRunner

from covey.cli import main
from covey.orchestrator.online import schema_sample
from covey.tables.files import ray_table

directory, address = Path(sys.argv[1]), sys.argv[2]
os.chdir(directory)
schema_sample.MAX_UNSAMPLED_VALUES, schema_sample._MAX_SAMPLE_ROWS = 1000, 1000
write_part = ray_table._write_part


def write_part_and_kill_node_once(function, *arguments):
    def write_chunks(chunks, write_chunk, item):
        result = function(chunks, write_chunk, item)
        marker = directory / f"node-{ray.get_runtime_context().get_node_id()}"
        if (directory / "armed").exists():
            (directory / "armed").rename(directory / "killed")
            os.kill(int(os.environ["RAY_RAYLET_PID"]), signal.SIGKILL)
            os.kill(os.getpid(), signal.SIGKILL)
        marker.touch()
        return result

    return write_part(write_chunks, *arguments)


def run_command(name, command):
    result = CliRunner().invoke(main, [*command.split(), "--json"], catch_exceptions=False)
    summary = json.loads(result.stdout) if result.exit_code == 0 else result.stderr
    (directory / f"{name}.json").write_text(json.dumps(summary))


ray_table._write_part = write_part_and_kill_node_once
run_command("local", "cluster table -o local.parquet --preset fast")
run_command("cluster", f"cluster table --preset fast --save model.covey --ray {address}")
run_command("empty", f"predict model.covey empty -o table.covey.parquet --ray {address}")
run_command("replace", f"predict model.covey table -o predicted --ray {address}")
(directory / "armed").touch()
run_command("predict", f"predict model.covey table -o predicted --ray {address}")
