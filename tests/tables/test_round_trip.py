"""Seeded property tests: generated tables are read back exactly, whatever their dialect."""

import csv
import gzip
import io
import random

import numpy as np
import pandas as pd
import pytest

from covey.errors import InputError
from covey.tables import ReadOptions, read_table, write_table
from covey.tables.files.compression import InputFile
from covey.tables.files.delimited import open_delimited

TEXTS = [
    *("Total", "Subtotal gastrectomy", "North Total", "Average", "Max", "sum", "Source: a survey"),
    *("a,b", "a;b", "a|b", "a\tb", "one, two; three", '"', '"quoted"', '5" disk', '"open', "it's"),
    *("two\nlines", "two\r\nlines", "end\n", "C:\\data\\", '\\"', "\\N", "=1+1", "#7", " padded "),
    *("NA", "-", "", "007", "Köln", "São Paulo", "東京", "sep=;", "plain", "other words"),
]
NUMBER_GENERATORS = [
    lambda rng: f"{rng.gauss(50, 20):.2f}",
    lambda rng: f"{rng.gauss(0, 1):.4f}",
    lambda rng: f"{rng.lognormvariate(6, 2):,.2f}",
    lambda rng: f"{rng.uniform(0, 99):.1f}".replace(".", ","),
    lambda rng: str(rng.randint(1, 5)),
    lambda rng: str(rng.randint(-3, 3)),
    lambda rng: rng.choice("0001"),
    lambda rng: f"2024-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
]


def generate_rows(rng):
    """Return a header and data rows, with one column that is never empty."""
    row_count = rng.choice([8, 30, 150])
    generators = rng.choices(NUMBER_GENERATORS, k=rng.randint(1, 3))
    columns = [[generate(rng) for _ in range(row_count)] for generate in generators]
    for column in columns[1:]:
        column[rng.randrange(row_count)] = rng.choice(["", "NA"])
    for _ in range(rng.randint(1, 2)):
        columns.append(rng.choices(rng.sample(TEXTS, rng.choice([3, 12])), k=row_count))
    rng.shuffle(columns)
    names = rng.sample(["id", "net, EUR", "Total", "size", "a;b", "the name", "x"], len(columns))
    return [names, *map(list, zip(*columns, strict=True))]


def serialize_rows(rows, rng):
    """Return ``rows`` as the bytes of a file in a random dialect."""
    text, delimiter, newline = io.StringIO(), rng.choice(",;\t|"), rng.choice(["\n", "\r\n"])
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(text, delimiter=delimiter, lineterminator=newline, quoting=quoting).writerows(rows)
    data = text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
    return gzip.compress(data) if rng.random() < 0.2 else data


def check_round_trip(directory, seed):
    """Assert that the table of ``seed`` survives reading and writing; return False if refused."""
    rng = random.Random(seed)
    rows, path = generate_rows(rng), directory / "in.csv"
    path.write_bytes(serialize_rows(rows, rng))
    try:
        table = read_table(path)
    except InputError as error:
        assert "give --delimiter '" in str(error), seed
        return False
    assert [list(table.header), *table.frame.to_numpy().tolist()] == rows, seed
    chunks = open_delimited(
        InputFile.from_path(path), ReadOptions(), block_size=rng.randint(5, 400)
    )()
    assert pd.concat(chunk.frame for chunk in chunks).to_numpy().tolist() == rows[1:], seed
    write_table(table, {}, directory / "out.csv")
    with (directory / "out.csv").open(newline="", encoding=table.dialect.encoding) as stream:
        assert list(csv.reader(stream, delimiter=table.dialect.delimiter)) == rows, seed
    return True


def test_read_table_returns_every_value_or_names_the_ambiguity(tmp_path):
    assert sum(check_round_trip(tmp_path, seed) for seed in range(80)) >= 76


def generate_pivot(rng, is_leading, has_keyword):
    """Return the lines of a pivot table, and the line numbers of its totals."""
    column_count = rng.integers(1, 4)

    def format_line(label, values):
        return ",".join([label, *(f"{value:.2f}" for value in values)])

    entries, blocks = [], []
    for group in range(rng.integers(3, 7)):
        block = rng.normal(rng.choice([0, 80]), 20, (rng.choice([1, 4, 9, 60]), column_count))
        blocks.append(block.round(2))
        lines = [(format_line(f"Shop {group}-{i}", row), False) for i, row in enumerate(blocks[-1])]
        total = (format_line(f"Area {group}{' Total' * has_keyword}", blocks[-1].sum(0)), True)
        entries += [total, *lines] if is_leading else [*lines, total]
    grand_label = "Grand Total" if has_keyword or rng.random() < 0.5 else "Kaikki"
    entries.append((format_line(grand_label, np.vstack(blocks).sum(0)), True))
    header = ",".join(["name", *"abc"[:column_count]])
    total_lines = [number for number, (_, is_total) in enumerate(entries, 2) if is_total]
    return [header, *(line for line, _ in entries)], total_lines


@pytest.mark.parametrize("has_keyword", [False, True])
@pytest.mark.parametrize("is_leading", [False, True])
def test_open_delimited_finds_pivot_totals_at_any_block_size(tmp_path, is_leading, has_keyword):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        lines, total_lines = generate_pivot(rng, is_leading, has_keyword)
        (path := tmp_path / "pivot.csv").write_text("\n".join(lines))
        block_size = int(rng.choice([50, 700, 1 << 20]))
        chunks = list(open_delimited(InputFile(path), ReadOptions(), block_size=block_size)())
        assert chunks[0].excluded_lines == {"total": total_lines}, seed
        assert sum(len(chunk.frame) for chunk in chunks) == len(lines) - 1 - len(total_lines)
