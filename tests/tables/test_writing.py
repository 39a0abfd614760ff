import csv
import datetime as dt
import io
import os

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from covey.errors import InputError
from covey.tables import check_output_path, make_unique_name, read_table, table_writer, write_table


@pytest.fixture
def source_table(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text('code,price,mass,note\n00123,"$1,200.00",1.50,=1+1\n00007,NA,2.25,<r>a&b</r>\n')
    return read_table(path)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig", "utf-16"])
def test_write_table_preserves_dialect_and_encoding(tmp_path, encoding):
    text = 'sep=;\r\ngröße;x;x;\r\n1,5;NA;007;"a;b"\r\n2,25; Köln ;;\r\n'
    (tmp_path / "in.csv").write_bytes(text.encode(encoding))
    write_table(read_table(tmp_path / "in.csv"), {"fraction": [0.5, np.nan]}, tmp_path / "out.csv")
    expected = 'sep=;\r\ngröße;x;x;;fraction\r\n1,5;NA;007;"a;b";0,5\r\n2,25; Köln ;;;\r\n'
    assert (tmp_path / "out.csv").read_bytes() == expected.encode(encoding)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.lists(st.text(' ,;\t"\n\r=é東a1', max_size=6), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
)
def test_write_table_round_trips_arbitrary_fields(tmp_path_factory, fields, delimiter):
    directory = tmp_path_factory.mktemp("round_trip")
    rows = [["n", "note", "m"], *([f"{i}.5", field, "7"] for i, field in enumerate(fields))]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    (directory / "in.csv").write_bytes(text.getvalue().encode())
    write_table(read_table(directory / "in.csv"), {}, directory / "out.csv")
    with open(directory / "out.csv", newline="", encoding="utf-8") as stream:
        assert list(csv.reader(stream, delimiter=delimiter)) == rows


def test_write_table_does_not_convert_text_to_formulas(source_table, tmp_path):
    write_table(source_table, {"=cluster": [0, 1]}, tmp_path / "out.xlsx")
    rows = list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_rows())
    assert [cell.value for cell in rows[1]] == ["00123", "$1,200.00", 1.5, "=1+1", 0]
    assert rows[1][2].number_format == "0.00"
    assert rows[2][3].value == "<r>a&b</r>"
    assert not any(cell.data_type == "f" for row in rows for cell in row)


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_write_table_preserves_value_types(tmp_path, suffix):
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None, 3], dtype="Int64"),
            "day": pd.to_datetime(["2024-01-31", "2024-02-01", None]),
            "flag": [True, False, True],
            "kind": pd.Categorical(["a", "b", None]),
        }
    )
    write_table(None, frame, tmp_path / f"first{suffix}")
    write_table(
        read_table(tmp_path / f"first{suffix}"), {"k": [0, 1, 0]}, tmp_path / f"second{suffix}"
    )
    second = read_table(tmp_path / f"second{suffix}")
    assert second.frame.iloc[0].tolist() == [1, dt.datetime(2024, 1, 31), True, "a", 0]
    write_table(second, {}, tmp_path / "third.tsv")
    assert (tmp_path / "third.tsv").read_text().splitlines()[1:] == [
        "1\t2024-01-31\tTrue\ta\t0",
        "\t2024-02-01\tFalse\tb\t1",
        "3\t\tTrue\t\t0",
    ]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_table_writer_appends_chunks(source_table, tmp_path, suffix):
    with table_writer(tmp_path / f"out{suffix}") as write_chunk:
        write_chunk(source_table, {"note_2": [None, None]})
        write_chunk(source_table, {"note_2": ["far", None]})
    frame = read_table(tmp_path / f"out{suffix}").frame
    assert frame["code"].tolist() == ["00123", "00007"] * 2
    assert frame["note_2"].iloc[2] == "far"


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_table_writer_keeps_existing_file_when_interrupted(source_table, tmp_path, suffix):
    output_path = tmp_path / f"out{suffix}"
    output_path.write_text("previous content")
    with pytest.raises(KeyboardInterrupt), table_writer(output_path) as write_chunk:
        write_chunk(source_table, {})
        raise KeyboardInterrupt
    assert output_path.read_text() == "previous content"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", output_path.name]


def test_write_table_preserves_permissions_of_replaced_file(source_table, tmp_path):
    (tmp_path / "out.csv").touch(mode=0o600)
    write_table(source_table, {}, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("create_link", [None, os.link, os.symlink])
def test_write_table_never_overwrites_input(source_table, tmp_path, create_link):
    original_bytes, output_path = source_table.path.read_bytes(), source_table.path
    if create_link:
        create_link(source_table.path, output_path := tmp_path / "alias.csv")
    with pytest.raises(InputError, match="never overwritten"):
        write_table(source_table, {"cluster": [0, 1]}, output_path)
    assert source_table.path.read_bytes() == original_bytes


def test_check_output_path_rejects_invalid_paths(tmp_path):
    (tmp_path / "directory.csv").mkdir()
    for name, expected_message in [
        ("a.txt", "no format"),
        ("no/a.csv", "not exist"),
        ("directory.csv", "directory"),
    ]:
        with pytest.raises(InputError, match=expected_message):
            check_output_path(tmp_path / name)


def test_write_table_rejects_cell_above_xlsx_length_limit(tmp_path):
    with pytest.raises(InputError, match="csv or parquet"):
        write_table(None, {"note": ["x" * 40_000]}, tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


def test_make_unique_name_appends_first_unused_suffix():
    assert make_unique_name("cluster", ["a", 1]) == "cluster"
    assert make_unique_name("cluster", ["Cluster", "cluster_2"]) == "cluster_3"
