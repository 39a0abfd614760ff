"""Outputs neither destroy nor expose data."""

import csv
import os
import subprocess
import sys

import pandas as pd
import pytest
from click.testing import CliRunner

from covey.cli import main
from covey.errors import CoveyWarning, InputError
from covey.tables import check_output_path, read_table, table_writer
from covey.tables.files.writing import write_summary_table

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and locks")


@pytest.fixture
def input_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"{i % 2 * 9 + i / 99:.2f},{i * 7 % 11},{['=2+2', '@x'][i % 2]}" for i in range(40)]
    (tmp_path / "in.csv").write_text("\n".join(["Title", "=1+1,y,plan", *rows]))
    return tmp_path / "in.csv"


def run_covey(command):
    return CliRunner().invoke(main, command.split(), catch_exceptions=False)


@posix_only
def test_cluster_and_predict_write_private_outputs_and_keep_inputs(input_path, tmp_path):
    input_path.chmod(0o600)
    (tmp_path / "old.csv").touch(0o644)
    result = run_covey("cluster in.csv --k 2 --algorithm kmeans --save m --profiles p.csv --json")
    assert '"excluded_lines": {\n    "title": [\n      1\n' in result.stdout
    assert run_covey("predict m in.csv -o old.csv").exit_code == 0
    modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir()}
    assert (len(modes), set(modes.values())) == (6, {0o600})
    with open("p.csv", newline="", encoding="utf-8") as stream:
        assert not [cell for row in csv.reader(stream) for cell in row if cell[:1] in ("=", "@")]

    (tmp_path / "link").symlink_to("m")
    result = run_covey("cluster in.csv --keep-numbering m --report link")
    assert (result.exit_code, "is an input" in result.stderr) == (2, True)


def test_check_output_path_rejects_file_of_input_directory(tmp_path):
    (tmp_path / "ranker.npz").touch()
    for name in ("ranker.npz", "new-part.parquet"):
        with pytest.raises(InputError, match="inside the input"):
            check_output_path(tmp_path / name, tmp_path, is_table=False)


@posix_only
def test_check_output_path_names_locked_file(tmp_path):
    import fcntl

    with (path := tmp_path / "out.xlsx").open("w") as stream:
        fcntl.flock(stream, fcntl.LOCK_EX)
        with pytest.raises(InputError, match=r"out\.xlsx is open in another program"):
            check_output_path(path)
    check_output_path(path)
    (tmp_path / "~$out.xlsx").touch()
    with pytest.raises(InputError, match="lock file"):
        check_output_path(path)


@posix_only
def test_table_writer_removes_temporary_files_of_dead_process_only(tmp_path):
    script = (
        "import os, sys; from covey._utils.atomic import write_atomically\n"
        "with write_atomically(sys.argv[1]): os._exit(1)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.csv"], check=False)
    (stale_path,) = tmp_path.iterdir()
    with table_writer(tmp_path / "b.csv") as write_chunk:
        write_chunk(None, {"x": [1]})
        check_output_path(tmp_path / "c.csv")
    assert not stale_path.exists()
    assert (tmp_path / "b.csv").read_text() == "x\n1\n"


def test_table_writer_switches_to_utf8_for_unencodable_text(tmp_path):
    (tmp_path / "in.csv").write_bytes("town,x\nKöln,1\n".encode("cp1252"))
    source = read_table(tmp_path / "in.csv", encoding="cp1252")
    with pytest.warns(CoveyWarning, match="UTF-8"), table_writer(tmp_path / "o.csv") as write_chunk:
        write_chunk(source, {"name": ["é"]})
        write_chunk(source, {"name": ["東"]})
    assert (tmp_path / "o.csv").read_text("utf-8-sig") == "town,x,name\nKöln,1,é\nKöln,1,東\n"


def test_write_summary_table_escapes_formulas_but_not_numbers(tmp_path):
    frame = pd.DataFrame({"=a": ["+A1", "-2+3", " @b", "-2.5", "ok"], "n": -1})
    write_summary_table(frame, tmp_path / "p.csv")
    expected = ["'=a,n", "'+A1,-1", "'-2+3,-1", "' @b,-1", "-2.5,-1", "ok,-1"]
    assert (tmp_path / "p.csv").read_text().splitlines() == expected
