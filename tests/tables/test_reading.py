import datetime as dt
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from covey.errors import InputError
from covey.tables import ReadOptions, infer_schema, read_chunks, read_table
from covey.tables.files.compression import InputFile
from covey.tables.files.delimited import open_delimited
from covey.tables.limits import MAX_COLUMNS, MAX_FIELD_LENGTH

HEADER = ["city", "amount", "visits"]
ROWS = [[["Köln", "São Paulo", "Zürich"][i % 3], f"{100 + 7 * i}.5", str(i % 5)] for i in range(12)]


def format_csv(*rows, delimiter=","):
    """Join ``rows``, or by default ``HEADER`` and ``ROWS``, without quoting."""
    return "".join(delimiter.join(row) + "\n" for row in rows or (HEADER, *ROWS))


def read_content(tmp_path, content):
    """Write ``content`` to table.csv in ``tmp_path``, and read that file."""
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path)


FILE_VARIANTS = {
    "semicolons": format_csv(delimiter=";"),
    "tabs": format_csv(delimiter="\t"),
    "pipes": format_csv(delimiter="|"),
    "sep line": "sep=;\n" + format_csv(delimiter=";"),
    "crlf": format_csv().replace("\n", "\r\n"),
    "cr": format_csv().replace("\n", "\r"),
    "no final newline": format_csv().rstrip(),
    "bom": format_csv().encode("utf-8-sig"),
    "utf-16": format_csv(delimiter="\t").encode("utf-16"),
    "cp1252": format_csv().encode("cp1252"),
    "all quoted": format_csv(*([f'"{field}"' for field in row] for row in (HEADER, *ROWS))),
    "titles": "Sales, by city\nPeriod: 2024;;\n\n" + format_csv(delimiter=";"),
    "metadata": "Exported,2024-01-31\nRows,12\n\n" + format_csv(),
    "comments": "# made by a script\n# on a Monday\n" + format_csv(),
    "grouped header": ",Activity,\n" + format_csv(),
    "units": format_csv(HEADER, ["", "EUR", "1/year"], *ROWS),
    "dashes as units": format_csv(HEADER, ["", "-", "-"], *ROWS),
    "survey export": format_csv(HEADER, ["Where?", "Sum?", "Times?"], ["qa", "qb", "qc"], *ROWS),
    "leading total": format_csv(HEADER, ["Total", "1668", "21"], *ROWS),
    "subtotal": format_csv(HEADER, *ROWS[:4], ["Subtotal", "444", "6"], *ROWS[4:]),
    "group subtotal": format_csv(HEADER, *ROWS[:4], ["Köln Total", "222", "3"], *ROWS[4:]),
    "blank lines": format_csv(HEADER, *ROWS[:4], [""], ["", "", ""], ["  "], *ROWS[4:], [""]),
    "repeated header": format_csv(HEADER, *ROWS[:6], HEADER, *ROWS[6:]),
    "total": format_csv() + "Total,1668,21\n",
    "total and footnote": format_csv() + "\nGrand total,1668,\nAverage,139,2\n\nSource: the till\n",
    "total with unknown label": format_csv() + "Yhteensä,1668,21\n",
    "wide metadata": "Report,Sales,2024\n\n" + format_csv(),
    "many comments": "# one, two, three\n" * 30 + format_csv(delimiter=";"),
    "markdown code block": "```csv\n" + format_csv() + "```\n",
    "trailing delimiters": format_csv(HEADER, *([*row, ""] for row in ROWS)),
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_read_table_returns_same_rows_for_every_variant(tmp_path, variant):
    frame = read_content(tmp_path, FILE_VARIANTS[variant]).frame
    assert list(frame.columns) == HEADER
    assert frame.to_numpy().tolist() == ROWS


@pytest.mark.parametrize(
    "variant", ["titles", "units", "total", "subtotal", "cp1252", "semicolons"]
)
def test_read_table_reports_assumptions_in_notes(tmp_path, variant):
    assert read_content(tmp_path, FILE_VARIANTS[variant]).notes
    assert not read_content(tmp_path, format_csv()).notes


@pytest.mark.parametrize(
    "row",
    [
        ["Total", "120.5", "3"],
        ["Max", "120.5", "3"],
        ["Total Wine", "9120.5", "30"],
        ["Bern", "", ""],
        ["Bern", "refused", "refused"],
    ],
)
@pytest.mark.parametrize("row_index", [0, len(ROWS)])
def test_read_table_keeps_data_rows_that_resemble_totals_or_footnotes(tmp_path, row, row_index):
    rows = [*ROWS[:row_index], row, *ROWS[row_index:]]
    assert read_content(tmp_path, format_csv(HEADER, *rows)).frame.to_numpy().tolist() == rows


@pytest.mark.parametrize("template", ['="{}"', "'{}", "'{}'", ' "{}"'])
def test_quoted_numbers_keep_their_text_and_parse_as_numbers(tmp_path, template):
    rows = [[city, template.format(amount), visits] for city, amount, visits in ROWS]
    frame = read_content(tmp_path, format_csv(HEADER, *rows)).frame
    assert frame.to_numpy().tolist() == rows
    assert infer_schema(frame).parse(frame)["amount"].tolist() == [float(row[1]) for row in ROWS]


def test_read_table_fills_merged_cells_and_drops_subtotals(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [[], HEADER, *ROWS[:4], ["Köln Total", "444", "6"], *ROWS[4:]]:
        workbook.active.append([None, *row])
    workbook.active.merge_cells("B3:B6")
    workbook.save(tmp_path / "merged.xlsx")
    cities = read_table(tmp_path / "merged.xlsx").frame["city"].tolist()
    assert cities == ["Köln"] * 4 + [row[0] for row in ROWS[4:]]


def test_read_table_keeps_first_row_of_headerless_file(tmp_path):
    table = read_content(tmp_path, format_csv(*ROWS))
    assert table.frame.to_numpy().tolist() == ROWS
    assert list(table.frame.columns) == ["column_1", "column_2", "column_3"]


@pytest.mark.parametrize(
    "header",
    [
        ["0", "1", "2"],
        ["dose", "0.5", "10"],
        ["land", "2019", "2023"],
        ["", "a", "b"],
        ["land", "2024-01", "2024-02"],
    ],
)
def test_read_table_detects_header_with_numeric_or_empty_names(tmp_path, header):
    table = read_content(tmp_path, format_csv(header, *ROWS))
    assert list(table.header) == header
    assert len(table.frame) == len(ROWS)


def test_read_table_renames_duplicate_and_empty_columns(tmp_path):
    table = read_content(tmp_path, "x,x,,x_2\n1,5,3,4\n7,2,3,9\n")
    assert list(table.frame.columns) == ["x", "x_3", "column_3", "x_2"]


def test_read_table_aligns_header_that_omits_row_name_column(tmp_path):
    frame = read_content(tmp_path, 'mpg\thp\n"Fiat"\t32.4\t66\n"Volvo"\t21.4\t109\n').frame
    assert frame["mpg"].tolist() == ["32.4", "21.4"]


def test_read_table_distinguishes_space_delimiter_from_thousands_separator(tmp_path):
    assert read_content(tmp_path, "a b\n1.5 2\n2.5 7\n").frame["b"].tolist() == ["2", "7"]
    assert read_content(tmp_path, "net pay\n1 200\n2 500\n").frame.shape == (2, 1)


def test_read_table_does_not_split_single_column_at_decimal_commas(tmp_path):
    frame = read_content(tmp_path, "mass\n1,5\n2\n3,25\n").frame
    assert frame["mass"].tolist() == ["1,5", "2", "3,25"]


def test_read_table_detects_encoding_from_last_row(tmp_path):
    content = "name,size\n" + "plain,1\n" * 80_000 + "Müller Straße,2\n"
    frame = read_content(tmp_path, content.encode("cp1252")).frame
    assert frame["name"].iloc[-1] == "Müller Straße"


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_open_delimited_does_not_split_quoted_field_across_blocks(tmp_path, n_jobs):
    note = 'first\nsecond, with "quotes"\n\nthird'
    path = tmp_path / "long.csv"
    escaped_note = note.replace('"', '""')
    body = "".join(f'{i},"{escaped_note}",5" disk\n' for i in range(6000))
    path.write_text(f"n,note,item\n{body}Total,,\n")
    chunks = list(open_delimited(InputFile(path), ReadOptions(), n_jobs, block_size=3001)())
    frame = pd.concat([chunk.frame for chunk in chunks])
    assert len(chunks) > 10
    assert frame["n"].tolist() == [str(i) for i in range(6000)]
    assert set(frame["note"]) == {note}
    assert set(frame["item"]) == {'5" disk'}


INVALID_FILES = {
    "empty": (b"", "is empty"),
    "header only": (b"a,b\n", "no data rows"),
    "binary": (bytes(range(256)) * 4, "table.csv (is not a text table|cannot be decoded)"),
    "unclosed quote": (format_csv() + '"Bern,1,2\n', "quotation mark"),
    "extra field": (format_csv() + "Bern,1,200.5,2\n", "has 4 fields"),
    "corrupt workbook": (b"PK\x03\x04 and no more", "damaged"),
    "corrupt parquet": (b"PAR1 and no more", "damaged"),
    "oversized field": (f"a,b\n1,2\n3,{'x' * (MAX_FIELD_LENGTH + 1)}\n", "longer than"),
    "too many columns": (("a," * MAX_COLUMNS + "a\n") * 2, "limit"),
}


@pytest.mark.parametrize("case", INVALID_FILES)
def test_read_table_rejects_invalid_file(tmp_path, case):
    content, expected_message = INVALID_FILES[case]
    with pytest.raises(InputError, match=expected_message):
        read_content(tmp_path, content)


def test_read_table_rejects_missing_file_and_directory(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="not a regular file"):
        read_table(tmp_path)


@pytest.fixture
def workbook_path(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.title = "About"
    workbook.active.append(["remark", "by"])
    workbook.active.append(["see the next sheet", "Ann"])
    sheet = workbook.create_sheet("Data")
    sheet.append(["Customers"])
    sheet.append([])
    sheet.append([None, "code", "joined", "amount", "visits"])
    for i in range(12):
        sheet.append([None, f"{i:04d}", dt.date(2024, 1, i + 1), 10.5 * i, i % 4 if i else "n/a"])
    sheet.append([None, "Total", None, 693, 18])
    workbook.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


def test_read_table_selects_largest_sheet_and_preserves_cell_types(workbook_path):
    table = read_table(workbook_path)
    assert table.sheet == "Data"
    assert any("About" in note for note in table.notes)
    assert table.frame.iloc[1].tolist() == ["0001", pd.Timestamp("2024-01-02"), 10.5, 1]
    assert len(table.frame) == 12
    roles = infer_schema(table.frame).roles
    assert list(roles.values()) == ["identifier", "date", "number", "number"]


def test_read_table_selects_sheet_by_name_or_number(workbook_path):
    assert read_table(workbook_path, sheet="about").sheet == "About"
    assert read_table(workbook_path, sheet=1).sheet == "About"
    with pytest.raises(InputError, match="'About', 'Data'"):
        read_table(workbook_path, sheet="Other")


def test_read_table_rejects_zip_file_that_is_not_a_workbook(tmp_path):
    with zipfile.ZipFile(tmp_path / "other.xlsx", "w") as archive:
        archive.writestr("readme.txt", "hello")
    with pytest.raises(InputError):
        read_table(tmp_path / "other.xlsx")


def test_read_chunks_streams_parquet_and_keeps_named_index(tmp_path):
    frame = pd.DataFrame(np.zeros((250_000, 9), np.int8)).add_prefix("c")
    frame.index = frame.index.to_numpy()[::-1]
    frame.rename_axis("key").to_parquet(tmp_path / "t.parquet", index=True)
    chunks = [chunk.frame for chunk in read_chunks(tmp_path / "t.parquet")]
    assert len(chunks) > 1
    assert pd.concat(chunks)["key"].tolist() == frame.index.tolist()
