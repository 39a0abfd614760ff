"""The ``covey demo`` command."""

import shlex
import tempfile
from pathlib import Path

import click

from covey.cli.cluster import run_cluster
from covey.cli.command import wrap_command
from covey.cli.terminal import Terminal


@click.command("demo")
@wrap_command
def run_demo(terminal: Terminal) -> object:
    """Cluster the chemistry of 178 wines, a table that scikit-learn bundles.

    The wines' cultivars are excluded from the search and compared with its result. The table and
    the results are written to a new temporary directory.
    """
    from sklearn.datasets import load_wine

    table = load_wine(as_frame=True).frame.rename(columns={"target": "cultivar"})
    path = Path(tempfile.mkdtemp(prefix="covey-demo-")) / "wine.csv"
    table.to_csv(path, index=False)
    command = shlex.join(["covey", "cluster", str(path), "--truth", "cultivar"])
    terminal.print_note(f"Running: {command}")
    output_path = path.with_name("wine.covey.csv")
    return run_cluster(terminal, command, file=path, out=output_path, truth="cultivar", n_jobs=-1)
