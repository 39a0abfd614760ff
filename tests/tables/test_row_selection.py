"""Which rows are data: totals, footnotes and header rows."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

from covey.tables import ReadOptions, read_table
from covey.tables.files import delimited, row_filter
from covey.tables.files.compression import InputFile


def make_frame(row_count=40):
    values = np.random.default_rng(0).normal(50, 9, (row_count, 2)).round(2)
    return pd.DataFrame(values, [f"Site {index}" for index in range(row_count)], ["x", "y"])


def make_lines(row_count=40):
    return make_frame(row_count).to_csv(index_label="site").splitlines()


def format_summary(label, values):
    return ",".join([label, *(f"{value:.2f}" for value in values)])


def read_lines(tmp_path, lines, **options):
    (tmp_path / "t.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return read_table(tmp_path / "t.csv", **options)


def test_read_table_reports_physical_line_numbers_by_reason(tmp_path):
    header, *rows = make_lines()
    rows[0] = rows[0].replace("Site 0", '"Site\nzero"')
    total = format_summary("Yhteensä", make_frame().sum())
    lines = ["Survey", "", header, ",cm,kg", *rows[:9], header, *rows[9:], total, "", "By Ann"]
    table = read_lines(tmp_path, lines)
    assert len(table.frame) == 40
    assert table.excluded_lines == {
        "title": [1],
        "subheader": [4],
        "repeated_header": [15],
        "total": [47],
        "footnote": [49],
    }
    assert any("totals" in note and "(line 47)" in note for note in table.notes)


@pytest.mark.parametrize(
    "label", ["Total", "Subtotal", "Average", "Max", "Site 3 Total", "created"]
)
@pytest.mark.parametrize("index", [1, 20, 41])
def test_read_table_keeps_labelled_row_with_ordinary_numbers(tmp_path, label, index):
    lines = make_lines()
    lines.insert(index, f"{label},44.12,61.7")
    assert len(read_lines(tmp_path, lines).frame) == 41


@pytest.mark.parametrize(
    ("label", "statistic"),
    [("Ø", "mean"), ("Mean", "mean"), ("Max", "max"), ("std", "std"), ("", "sum"), ("All", "sum")],
)
def test_read_table_excludes_row_with_statistic_of_other_rows(tmp_path, label, statistic):
    lines = [*make_lines(), format_summary(label, make_frame().agg(statistic))]
    assert read_lines(tmp_path, lines).excluded_lines == {"total": [42]}


def test_read_table_keeps_duplicated_rows(tmp_path):
    header, *rows = make_lines()
    assert len(read_lines(tmp_path, [header, *np.repeat(rows, 2)]).frame) == 80


def test_read_table_keeps_similar_sensor_readings(tmp_path):
    readings = np.random.default_rng(0).integers([33, 0, 34, 39], [35, 1, 36, 40], (200, 4))
    lines = ["a,b,c,d", *(",".join(map(str, row)) for row in readings)]
    assert len(read_lines(tmp_path, lines).frame) == 200


@pytest.mark.parametrize(
    ("footer", "expected_count"),
    [
        (["Coast,Measured with another instrument,", "INFO,Values are rounded,"], 40),
        (["", "Source,ONS", "Updated,2024-01-02", "Rows,40"], 40),
        (["Source: ONS", "Confidential"], 40),
        (["Site 40,not measured this year,"], 41),
        (["", "Site 40,44.1,"], 41),
    ],
)
def test_read_table_separates_footnotes_from_incomplete_rows(tmp_path, footer, expected_count):
    assert len(read_lines(tmp_path, make_lines() + footer).frame) == expected_count


def test_read_table_excludes_group_means_of_compact_pivot(tmp_path):
    frame, (header, *rows) = make_frame(), make_lines()
    lines = [header]
    for start, end in [(0, 7), (7, 25), (25, 40)]:
        lines += [format_summary(f"Area {start}", frame[start:end].mean()), *rows[start:end]]
    table = read_lines(tmp_path, [*lines, format_summary("Grand Total", frame.mean())])
    assert table.excluded_lines == {"total": [2, 10, 29, 45]}


def test_read_table_excludes_nested_subtotals(tmp_path):
    frame, (header, *rows) = make_frame(), make_lines()
    lines = [header]
    for end in range(10, 41, 10):
        lines += [*rows[end - 10 : end], format_summary("Town", frame[end - 10 : end].sum())]
        if end % 20 == 0:
            lines.append(format_summary("Region", frame[end - 20 : end].sum()))
    table = read_lines(tmp_path, [*lines, format_summary("Country", frame.sum())])
    assert table.frame["site"].tolist() == frame.index.tolist()


def test_open_delimited_finds_grand_total_beyond_memory_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(row_filter, "MAX_SUBTOTAL_ROWS", 300)
    monkeypatch.setattr(delimited, "_MAX_CACHED_BYTES", 1000)
    lines = [*make_lines(900), format_summary("Kaikki", make_frame(900).sum())]
    (path := tmp_path / "t.csv").write_text("\n".join(lines))
    chunks = list(delimited.open_delimited(InputFile(path), ReadOptions(), block_size=999)())
    assert chunks[0].excluded_lines == {"total": [902]}
    assert sum(len(chunk.frame) for chunk in chunks) == 900


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize("level_names", [None, ["season", "measure"]])
def test_read_table_combines_multiindex_header(tmp_path, suffix, level_names):
    frame = pd.concat({"Spring": make_frame(), "Autumn": make_frame() + 2}, axis=1)
    frame = frame.rename_axis(index="plot", columns=level_names or [None, None])
    path = tmp_path / f"t{suffix}"
    frame.to_csv(path) if suffix == ".csv" else frame.to_excel(path)
    table = read_table(path)
    assert table.header[1:] == ("Spring x", "Spring y", "Autumn x", "Autumn y")
    assert "plot" in table.header[0]
    assert len(table.frame) == 40


def test_read_table_excludes_subheader_of_text_answers(tmp_path):
    answers = np.random.default_rng(0).choice(["Never", "Often", "Always"], (60, 3))
    rows = [",".join([str(900 + 7 * index), *row]) for index, row in enumerate(answers)]
    table = read_lines(tmp_path, ["ID,Cook?,Run?,Read?", ",Response" * 3, *rows])
    assert table.excluded_lines == {"subheader": [2]}


@pytest.mark.parametrize(
    ("header_rows", "expected_name", "expected_count"),
    [(0, "column_2", 42), (1, "x", 41), (2, "x cm", 40)],
)
def test_header_rows_overrides_detection(tmp_path, header_rows, expected_name, expected_count):
    header, *rows = make_lines()
    frame = read_lines(tmp_path, [header, ",cm,kg", *rows], header_rows=header_rows).frame
    assert (frame.columns[1], len(frame)) == (expected_name, expected_count)


def test_read_table_compacts_sparse_sheet_and_keeps_row_numbers(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [("site", "x", "y"), *make_frame().itertuples()]:
        workbook.active.append(row)
    workbook.active.merge_cells("A2:A3")
    workbook.active["XFD1048576"] = "checked"  # The dense sheet has 17 billion cells.
    workbook.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx")
    assert table.frame.shape == (40, 3)
    assert table.frame["site"].tolist()[:3] == ["Site 0", "Site 0", "Site 2"]
    assert table.excluded_lines == {"footnote": [1_048_576]}
