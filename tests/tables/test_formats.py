"""Dialects, compression, and formats other than csv."""

import bz2
import datetime as dt
import gzip
import json
import lzma
import uuid
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

import covey
from covey.errors import InputError
from covey.tables import read_chunks, read_table, write_table

CSV = b"name,size\nAnn,1.5\nBob,7\n"
FILLER = [[f"item {index}", f"{index * 37 % 101}.5", "x"] for index in range(300)]


def read_content(tmp_path, content, name="t.csv", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(tmp_path / name, **options)


@pytest.mark.parametrize(
    ("delimiter", "lines", "expected"),
    [
        (",", [r'"24\", matte",1,"C:\dir\\"'], [['24", matte', "1", "C:\\dir\\"]]),
        (",", [r'"a \"b\" c",1,\N'], [['a "b" c', "1", r"\N"]]),
        (",", [r"a\, b,1,x"], [["a, b", "1", "x"]]),
        (",", [r'"C:\dir\",1,x'], [["C:\\dir\\", "1", "x"]]),
        (",", ['a,1, "b, c"'], [["a", "1", "b, c"]]),
        (",", ['"Big" deal,1,x'], [['"Big" deal', "1", "x"]]),
        (",", ['"24" panel, matte",1,x'], [['24" panel, matte', "1", "x"]]),
        ("\t", ['a\t1\t"open', 'b\t2\t3"'], [["a", "1", '"open'], ["b", "2", '3"']]),
        ("\t", ['"open\t1\tx'], [['"open', "1", "x"]]),
        (" ", ['"a b"   1  x '], [["a b", "1", "x"]]),
    ],
)
def test_read_table_resolves_quoting_from_late_rows(tmp_path, delimiter, lines, expected):
    filler = [delimiter.join(field.replace(" ", "") for field in row) for row in FILLER]
    text = "\n".join([delimiter.join("abc"), *filler, *lines, *filler[:2]])
    rows = read_content(tmp_path, text, "t.txt").frame.to_numpy().tolist()
    assert rows[len(filler) : -2] == expected


def test_read_table_refuses_ambiguous_delimiter_until_it_is_given(tmp_path):
    text = "last,first;town\n" + "Doe,Jo;Rome\nLi,Bo;Oslo\n" * 150
    with pytest.raises(InputError, match="--delimiter ',' or --delimiter ';'"):
        read_content(tmp_path, text)
    assert read_content(tmp_path, text, delimiter=";").header == ("last,first", "town")
    assert read_content(tmp_path, text + "Ng,Al,Jr;Bern\n").header == ("last,first", "town")


def test_read_table_refuses_aligned_row_with_a_gap(tmp_path):
    text = "  a    b    c\n" + "1.5  2.5  3.5\n" * 9 + "1.5       3.5\n" + "1.5  2.5  3.5\n"
    with pytest.raises(InputError, match=r"Line 11 .* has 2 fields"):
        read_content(tmp_path, text, "t.dat")


def test_read_table_uses_given_encoding_and_delimiter(tmp_path):
    table = read_content(tmp_path, "a^b\nЯ^1\n".encode("koi8-r"), encoding="koi8-r", delimiter="^")
    assert table.frame.to_numpy().tolist() == [["Я", "1"]]
    assert "The text is read as koi8-r." in table.notes
    with pytest.raises(InputError, match="--encoding"):
        read_content(tmp_path, b"a,b\n\xff,1\n", encoding="utf-8")


def test_read_table_parses_header_below_long_titles(tmp_path):
    text = f"# {'x' * 900_000}\n" * 5 + CSV.decode() + "Cy,2\n" * 9
    assert read_content(tmp_path, text).frame.shape == (11, 2)


@pytest.mark.parametrize(
    "compress",
    [gzip.compress, bz2.compress, lzma.compress, lambda data: pa.compress(data, "zstd", True)],
)
def test_read_table_decompresses_and_detects_truncation(tmp_path, compress):
    assert read_content(tmp_path, compress(CSV)).frame["size"].tolist() == ["1.5", "7"]
    with pytest.raises(InputError, match="damaged"):
        read_content(tmp_path, compress(CSV)[:-9])


def test_read_table_reads_only_table_of_zip_archive(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "t.zip", "w") as archive:
        archive.writestr("data/t.parquet", pd.DataFrame({"a": [1, 2]}).to_parquet())
        archive.writestr("__MACOSX/data/._t.parquet", "metadata")
        archive.writestr("README.txt", "about")
    assert read_table(path).frame["a"].tolist() == [1, 2]
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("other.csv", CSV)
    with pytest.raises(InputError, match=r"several files .*other\.csv"):
        read_table(path)


@pytest.mark.parametrize("name", ["t.ndjson", "t.txt", "t.json"])
def test_read_table_reads_json_records_by_key(tmp_path, name):
    records = [
        {"id": 2**70, "at": "2024-01-31T10:00", "user": {"age": 3}, "tags": ["a"], "v": 1},
        {"v": "n/a", "id": 1, "user": None, "late": 0.5},
    ]
    text = (
        json.dumps(records, indent=1) if name == "t.json" else "\n".join(map(json.dumps, records))
    )
    assert pa.table(read_content(tmp_path, text, name).frame).to_pydict() == {
        "id": [str(2**70), "1"],
        "at": ["2024-01-31T10:00", None],
        "user.age": [3, None],
        "tags": [["a"], None],
        "v": ["1", "n/a"],
        "late": [None, 0.5],
    }


def test_read_table_names_invalid_json_line(tmp_path):
    with pytest.raises(InputError, match="Line 3"):
        read_content(tmp_path, '{"a": 1}\n\n{"a": \n', "t.jsonl")


def test_read_table_reads_partitioned_parquet_directory_in_order(tmp_path):
    for number, columns in [(10, {"x": [2.5], "y": ["b"]}), (2, {"x": [1]})]:
        (directory := tmp_path / "zip=007").mkdir(exist_ok=True)
        pq.write_table(pa.table(columns), directory / f"part-{number}.parquet")
    (tmp_path / "_SUCCESS").touch()
    expected = {"x": [1, 2.5], "y": [None, "b"], "zip": ["007", "007"]}
    assert pa.table(read_table(tmp_path).frame).to_pydict() == expected
    assert sum(len(chunk.frame) for chunk in read_chunks(tmp_path)) == 2


@pytest.mark.parametrize("suffix", ["dta", "sav", "xpt"])
def test_read_table_reads_statistical_formats(tmp_path, suffix):
    frame = pd.DataFrame({"mass": [0.0, np.nan, 2.5], "sex": [1, 2, 1], "age": [1, 30, 40]})
    path, labels = tmp_path / f"t.{suffix}", {"sex": {1: "f", 2: "m"}, "age": {1: "infant"}}
    if suffix == "xpt":
        pyreadstat.write_xport(frame, path)
    else:
        getattr(pyreadstat, f"write_{suffix}")(frame, path, variable_value_labels=labels)
        frame["sex"] = pd.Categorical(["f", "m", "f"])
    pd.testing.assert_frame_equal(read_table(path).frame, frame, check_dtype=False)
    with pytest.raises(InputError, match="not a readable"):
        read_content(tmp_path, CSV, path.name)


def test_read_table_reads_ods(tmp_path):
    cell = '<table:table-cell office:value-type="float" office:value="{}"/>'
    rows = "".join(f"<table:table-row>{cell.format(x)}</table:table-row>" for x in (1.5, 7))
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="S">{rows}</table:table>')
    assert read_table(tmp_path / "t.ods").frame["column_1"].tolist() == [1.5, 7]


def test_write_table_keeps_error_cells_and_durations(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [("ratio", "time"), (0.5, dt.timedelta(hours=30)), ("#DIV/0!", dt.time(2))]:
        workbook.active.append(row)
    workbook.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx")
    assert table.frame["time"].tolist() == [pd.Timedelta(hours=30), pd.Timedelta(hours=2)]
    write_table(table, {}, tmp_path / "out.xlsx")
    assert read_table(tmp_path / "out.xlsx").frame["ratio"].tolist() == [0.5, "#DIV/0!"]


@pytest.mark.parametrize("index", [pd.Index(["p", "q"]), pd.RangeIndex(5, 7)])
def test_write_table_keeps_unnamed_index_and_periods(tmp_path, index):
    frame = pd.DataFrame({"quarter": pd.PeriodIndex(["2024Q1", None], freq="Q")}).set_index(index)
    frame.to_parquet(tmp_path / "t.parquet")
    write_table(read_table(tmp_path / "t.parquet"), {}, tmp_path / "out.csv")
    expected = ["index,quarter", f"{index[0]},2024Q1", f"{index[1]},"]
    assert (tmp_path / "out.csv").read_text().splitlines() == expected


def make_nested_table(row_count):
    values = np.random.default_rng(0).normal(size=(row_count, 2))
    keys = [uuid.UUID(int=2**127 + index).bytes for index in range(row_count)]
    columns = {
        "x": values[:, 0] + 9 * (np.arange(row_count) % 2),
        "y": values[:, 1],
        "key": pa.array(keys, pa.uuid()),
        "vector": pa.array([[0.123456789012] * 1200] + [None] * (row_count - 1)),
        "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(values),
        "point": pa.array([{"a": index % 3, "b": "é"} for index in range(row_count)]),
        "pairs": pa.array([[("k", 1)]] * row_count, pa.map_(pa.string(), pa.int8())),
    }
    if hasattr(pa, "json_"):  # added in pyarrow 19
        columns["document"] = pa.array(['{"a": 1}'] * row_count, pa.json_())
    return pa.table(columns)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_write_table_keeps_nested_and_extension_values(tmp_path, suffix):
    pq.write_table(expected := make_nested_table(3), tmp_path / "t.parquet")
    write_table(read_table(tmp_path / "t.parquet"), {}, path := tmp_path / f"out{suffix}")
    if suffix == ".parquet":
        assert pq.read_table(path).to_pylist() == expected.to_pylist()
    else:
        row = read_table(path).frame.iloc[0]
        assert row["key"] == str(uuid.UUID(int=2**127))
        assert json.loads(row["vector"]) == [0.123456789012] * 1200
        assert json.loads(row["point"]) == {"a": 0, "b": "é"}


@pytest.mark.parametrize("is_polars", [False, True])
def test_fit_and_discover_tasks_accept_nested_types(is_polars):
    table = make_nested_table(60)
    if is_polars:
        table = pl.from_arrow(table.select(["x", "y", "point"])).with_columns(
            tags=pl.Series([["a", "b"], [], None] * 20),
            kind=pl.Series(["u", "v"] * 30, dtype=pl.Categorical),
            kinds=pl.Series([["u"], ["v"]] * 30, dtype=pl.List(pl.Categorical)),
        )
    assert len(covey.AutoCluster(k=2, algorithms=["kmeans"]).fit(table).labels_) == 60
    assert len(covey.discover_tasks(table, clustering=False).labels) == table.shape[1]
