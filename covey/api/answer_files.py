"""The questions of ``covey cluster --ask``, and the file that records their answers."""

import csv
import hashlib
import io
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from covey._utils.atomic import write_atomically
from covey._utils.validation import check_integer
from covey.errors import InputError
from covey.orchestrator.online.guidance.inputs import MAX_QUESTIONS, Interview
from covey.orchestrator.online.parsing import ParsedTable
from covey.tables import check_output_path

_HEADER = ["first_row", "second_row", "answer", "checksum"]
_ANSWERS = {"yes": True, "no": False, "unknown": None}
_MAX_COLUMNS, _MAX_IDENTIFIERS, _MAX_TEXT_LENGTH, _SCALE_ROWS = 10, 2, 40, 2000
# In standard deviations. Two different categories count as a telling difference.
_TELLING_DIFFERENCE, _CATEGORY_DIFFERENCE = 1.0, 1.2


class ColumnComparison(NamedTuple):
    """The values of one column in two rows, and whether they differ substantially."""

    name: str
    first: str
    second: str
    is_telling: bool


class RowComparison(NamedTuple):
    """Two row positions, with their identifiers and then their most different columns."""

    first: int
    second: int
    columns: list[ColumnComparison]


@dataclass
class AnswerFile:
    """A CSV file of answers. It is rewritten after each answer, so an interruption loses none.

    Attributes
    ----------
    path : Path
    question_count : int
        The number of questions to add to the answers that the file has.
    ask : callable
        Returns the answer to a ``RowComparison``, or raises ``StopIteration``.
    """

    path: Path
    question_count: int
    ask: Callable[[RowComparison], bool | None]
    _records: list[list[str]] = field(default_factory=list)

    def __post_init__(self) -> None:
        check_integer("--ask", self.question_count, 0, MAX_QUESTIONS)
        if self.question_count and not self.path.exists():
            return
        try:
            text = self.path.read_text(encoding="utf-8-sig")
            records = [[v.strip() for v in row] for row in csv.reader(io.StringIO(text)) if row]
        except (UnicodeDecodeError, csv.Error):
            records = []
        if not records or records[0] not in (_HEADER, _HEADER[:3]):
            raise InputError(
                f"{self.path} does not start with the line {','.join(_HEADER)}: name a file that "
                "--ask wrote."
            )
        self._records = records[1:]

    def read_answers(self, frame: pd.DataFrame) -> list[tuple[int, int, bool | None]]:
        """Return the answers, or raise ``InputError`` unless they concern the rows of ``frame``."""
        answers = []
        for number, record in enumerate(self._records, 1):
            first, second, answer, checksum = (record + [""] * 4)[:4]
            rows = [int(r) for r in (first, second) if r.isdecimal() and len(r) < 19]
            if len(rows) < 2 or answer.lower() not in _ANSWERS:
                raise InputError(
                    f"Answer {number} of {self.path} is invalid: give two row positions, and yes, "
                    "no or unknown."
                )
            if max(rows) >= len(frame) or checksum not in ("", _compute_checksum(frame, rows)):
                raise InputError(
                    f"Rows {first} and {second} are not those that answer {number} of {self.path} "
                    "was given for: use the original table, or ask again with another file."
                )
            answers.append((rows[0], rows[1], _ANSWERS[answer.lower()]))
        return answers

    def validate_path(self, *other_paths: Path) -> None:
        """Raise ``InputError`` if the file is one of ``other_paths``, or cannot take answers."""
        if self.path.resolve() in {path.resolve() for path in other_paths}:
            raise InputError(
                f"{self.path} is also another input or output: give --answers its own."
            )
        if self.question_count:
            check_output_path(self.path, is_table=False)

    def create_interview(self, frame: pd.DataFrame, table: ParsedTable) -> Interview | None:
        """Return the questions about ``table``, which was parsed from ``frame``."""
        if not self.question_count:
            return None
        words = {answer: word for word, answer in _ANSWERS.items()}
        scales = pd.DataFrame(table.features.values[:: 1 + len(frame) // _SCALE_ROWS]).std()

        def ask_and_record(first: int, second: int) -> bool | None:
            rows = [first, second]
            self._write_records()
            answer = self.ask(compare_rows(frame, table, scales.to_numpy(), rows))
            self._records.append([*map(str, rows), words[answer], _compute_checksum(frame, rows)])
            self._write_records()
            return answer

        return Interview(ask_and_record, self.question_count)

    def _write_records(self) -> None:
        with write_atomically(self.path) as path, open(path, "w", newline="") as stream:
            csv.writer(stream, lineterminator="\n").writerows([_HEADER, *self._records])


def choose_answers_path(output_path: Path) -> Path:
    """Return an unused path beside ``output_path``, so that no earlier answers are overwritten."""
    stem = output_path.stem.removesuffix(".covey")
    names = (f"{stem}.answers{f'-{number}' * (number > 1)}.csv" for number in count(1))
    return next(path for name in names if not (path := output_path.parent / name).exists())


def compare_rows(
    frame: pd.DataFrame, table: ParsedTable, scales: np.ndarray, rows: list[int]
) -> RowComparison:
    """Select the columns to show for two ``rows``; ``scales`` has each feature's deviation."""
    offsets = np.abs(np.subtract(*table.features.values[rows]))
    differences = np.where(
        table.features.categorical,
        _CATEGORY_DIFFERENCE * np.sign(offsets),
        offsets / (scales + 1e-300),
    )
    differences = np.nan_to_num(differences)[np.argsort(table.column_order)]
    by_name = {c.name: differences[i] for i, c in enumerate(table.schema.plain_columns)}
    for block, indices in table.schema.block_indices.items():
        by_name |= dict.fromkeys(block.sources, np.sqrt(np.mean(differences[indices] ** 2)))
    names = sorted((n for n in table.schema.names if n in by_name), key=lambda n: -by_name[n])
    identifiers = [c.name for c in table.schema if c.role in ("identifier", "text")]
    pair, columns = frame.iloc[rows], []
    for name in identifiers[:_MAX_IDENTIFIERS] + names[:_MAX_COLUMNS]:
        first, second = map(_format_value, pair.iloc[:, table.schema.names.index(name)])
        is_telling = bool(by_name.get(name, 0) >= _TELLING_DIFFERENCE)
        columns.append(ColumnComparison(str(name), first, second, is_telling))
    return RowComparison(rows[0], rows[1], columns)


def _format_value(value: object) -> str:
    text = f"{value:.6g}" if isinstance(value, float) else str(value)
    if pd.isna(value) is True:
        return ""
    return text if len(text) <= _MAX_TEXT_LENGTH else text[: _MAX_TEXT_LENGTH - 3] + "..."


def _compute_checksum(frame: pd.DataFrame, rows: list[int]) -> str:
    """Hash the values of ``rows``, in letters, which a spreadsheet does not convert to a number."""
    text = repr([sorted(map(str, values)) for values in frame.iloc[rows].to_numpy(object)])
    return "".join(chr(ord("a") + byte % 26) for byte in hashlib.sha256(text.encode()).digest()[:5])
