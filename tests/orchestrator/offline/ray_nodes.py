"""Start a Ray head and two worker nodes, and run ``ray_nodes.py SCRIPT ARGUMENT...`` against them.

The script is a subprocess, and gets the cluster's address as its last argument.
"""

import os
import socket
import subprocess
import sys
import tempfile

if [name for _, name in socket.if_nameindex()] != ["lo"]:
    sys.exit("Ray may only be started in a network namespace that has nothing but loopback.")

# pytest's temporary paths exceed the length limit of Ray's socket paths.
with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as ray_directory:
    os.environ |= {"RAY_TMPDIR": ray_directory, "RAY_raylet_start_wait_time_s": "200"}
    from ray.cluster_utils import Cluster

    cluster, options = Cluster(), {"object_store_memory": 100_000_000}
    health_checks = {"health_check_period_ms": 2000, "health_check_failure_threshold": 3}
    try:
        cluster.add_node(
            num_cpus=0, include_dashboard=False, _system_config=health_checks, **options
        )
        for _ in range(2):
            cluster.add_node(num_cpus=1, **options)
        subprocess.run([sys.executable, *sys.argv[1:], cluster.address], check=True)
    finally:
        cluster.shutdown()
