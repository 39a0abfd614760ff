"""``--ray`` for ``covey cluster`` and ``covey predict``."""

import json

import numpy as np
import pandas as pd
import pytest

from covey.errors import InputError
from covey.tables import ReadOptions, read_table
from covey.tables.files.ray_table import RayTable, check_output_directory


def test_ray_commands_match_local_labels_after_node_loss(run_on_ray, tmp_path):
    rng = np.random.default_rng(0)
    groups = rng.integers(0, 3, 4200)
    frame = pd.DataFrame(rng.normal(size=(4200, 3)) + 9 * np.eye(3)[groups], columns=list("xyz"))
    frame["region"] = rng.choice(["007", "north", "south", "west"], len(frame))
    frame.to_parquet(tmp_path / "table", partition_cols=["region"])
    frame.assign(x=np.nan).to_parquet(tmp_path / "empty", partition_cols=["region"])
    run_on_ray("label_on_ray.py", tmp_path)

    summaries = {path.stem: json.loads(path.read_text()) for path in tmp_path.glob("*.json")}
    expected = read_table(tmp_path / "local.parquet").frame
    for name, output in (("cluster", "table.covey.parquet"), ("predict", "predicted")):
        assert summaries[name]["n_rows"] == len(frame), summaries[name]
        pd.testing.assert_frame_equal(
            read_table(tmp_path / output).frame, expected, check_like=True
        )
        assert len(pd.read_parquet(tmp_path / output)) == len(frame)
    assert "--allow-empty-columns" in summaries["empty"]
    assert (tmp_path / "killed").exists()
    assert len(list(tmp_path.glob("node-*"))) == 2
    assert not list(tmp_path.glob(".*.covey-*"))


@pytest.mark.parametrize("name", ["input", "input/output", ".", "other", "file.parquet", "a.csv"])
def test_check_output_directory_protects_other_files(tmp_path, name):
    for path in ("input/part.parquet", "other/part.parquet", "other/_covey_parts", "file.parquet"):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).touch()
    with pytest.raises(InputError):
        check_output_directory(tmp_path / name, tmp_path / "input")


def test_ray_table_rejects_single_file_before_connecting(tmp_path):
    with pytest.raises(InputError, match="directory of parquet files"):
        RayTable(tmp_path / "table.csv", ReadOptions(), "local")
