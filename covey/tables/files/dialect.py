"""Detection of the encoding, and of the candidate dialects of a delimited file."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import filterfalse, islice
from pathlib import Path
from typing import NamedTuple

from covey.errors import InputError
from covey.tables.files.compression import InputFile
from covey.tables.files.row_utils import find_numeric_columns, is_numeric_text

_DELIMITER_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_QUOTED_PATTERNS = tuple(  # without and with backslash escapes
    re.compile(rf'(?<![^,;\t| \r\n])"(?:{text}|"")*+"(?![^,;\t| \r\n])')
    for text in ('[^"]++', r'[^"\\]++|\\[\s\S]')
)
_SAMPLE_LINE_COUNT = 200


@dataclass(frozen=True)
class TextDialect:
    """The format of a delimited file.

    Attributes
    ----------
    delimiter : str
        The field separator.
    encoding : str
        The name of the text codec.
    newline : str
        The line terminator.
    decimal_mark : {".", ","}
        The decimal mark for floats that are added to the file.
    preamble : str
        Excel's ``sep=;`` line, if the file starts with one.
    has_escapes : bool
        Whether a backslash escapes a quotation mark, a delimiter or a backslash.
    is_padded : bool
        Whether spaces surround quoted fields or, if the delimiter is a space, align the columns.
    """

    delimiter: str = ","
    encoding: str = "utf-8"
    newline: str = "\n"
    decimal_mark: str = "."
    preamble: str = ""
    has_escapes: bool = False
    is_padded: bool = False

    @property
    def delimiter_name(self) -> str:
        """The plural name of the delimiter, such as "commas"."""
        return _DELIMITER_NAMES.get(self.delimiter, repr(self.delimiter))

    def format_notes(self) -> list[str]:
        """Return a sentence for each unusual property."""
        notes = []
        if self.delimiter in ";| ":
            notes.append(f"Cells are separated by {self.delimiter_name}.")
        if self.has_escapes:
            notes.append("A backslash escapes quotation marks and separators.")
        return notes + format_encoding_notes(self.encoding)


def format_encoding_notes(encoding: str) -> list[str]:
    """Return a sentence that names ``encoding``, or none for UTF-8."""
    return [] if encoding.lower().startswith("utf-8") else [f"The text is read as {encoding}."]


def make_decoding_error(path: Path, encoding: str) -> InputError:
    """Return the error for a file at ``path`` that is invalid in ``encoding``."""
    return InputError(
        f"{path.name} cannot be decoded entirely as {encoding}: "
        "give its --encoding, or save it again as UTF-8."
    )


def detect_encoding(file: InputFile) -> str:
    """Detect the encoding of ``file`` from its non-ASCII fields, as only those discriminate."""
    with file.open() as stream:
        blocks = iter(lambda: stream.read(1 << 18) + stream.readline(1 << 18), b"")
        sample = b"".join(islice((block for block in blocks if not block.isascii()), 2))
    if not sample:
        return "utf-8"
    fields = dict.fromkeys(filterfalse(bytes.isascii, re.split(rb"[,;\t\r\n]", sample)))
    import chardet

    era = chardet.EncodingEra.MODERN_WEB  # Unicode and the code pages that spreadsheets write
    result = chardet.detect(b" ".join(fields) + b" ", encoding_era=era, prefer_superset=True)
    return result["encoding"] or "utf-8"


def detect_dialects(
    sample: str, encoding: str, suffix: str, delimiter: str | None
) -> list[TextDialect]:
    """Return one dialect for each delimiter that fits the first lines, ``sample``, equally well."""
    unquoted = _mask_quoted_fields(sample)
    newline = re.search(r"\r\n?|\n", unquoted)
    preamble = re.match(r'(?i)"?sep=([^\w"\s]|\t)"?[,;\t|]*(\r\n?|\n)', sample)
    if preamble and not preamble[1].isascii():
        preamble = None
    given = delimiter or (preamble[1] if preamble else None)
    counts = {mark: len(re.findall(rf"\d[{mark}]\d\d?(?![\d.,])", sample[:16384])) for mark in ".,"}
    return [
        TextDialect(
            candidate,
            encoding,
            newline=newline[0] if newline else "\n",
            decimal_mark="," if candidate != "," and counts[","] > counts["."] else ".",
            preamble=preamble[0] if preamble else "",
            is_padded=_is_padded(sample, candidate),
        )
        for candidate in ([given] if given else _select_delimiters(unquoted, suffix))
    ]


def _mask_quoted_fields(text: str) -> str:
    """Replace each quoted field of ``text`` with "0" if it is numeric, and otherwise with NUL."""

    def mask_field(match: re.Match[str]) -> str:
        return "0" if is_numeric_text(match[0][1:-1]) else "\0"

    patterns = _QUOTED_PATTERNS if '\\"' in text else _QUOTED_PATTERNS[:1]
    return min((pattern.sub(mask_field, text) for pattern in patterns), key=lambda x: x.count('"'))


def list_variants(dialect: TextDialect) -> list[TextDialect]:
    """Return the dialects that differ from ``dialect`` in escapes or padding."""
    return [
        replace(dialect, has_escapes=True),
        replace(dialect, is_padded=not dialect.is_padded),
        replace(dialect, has_escapes=True, is_padded=not dialect.is_padded),
    ]


def _is_padded(sample: str, delimiter: str) -> bool:
    """Return whether the start of ``sample`` shows padding; the whole file may overrule this."""
    if delimiter == " ":
        lines = _mask_quoted_fields(sample[:16384]).splitlines()[:-1] or [sample]
        return sum("  " in line or line.startswith(" ") for line in lines) > len(lines) / 2
    return bool(re.match(rf'[^\r\n]*" *{re.escape(delimiter)} +"', sample))


class _Fit(NamedTuple):
    """How well a delimiter splits a sample. Greater is better; earlier fields take priority."""

    presence: float  # the share of lines that contain the delimiter
    consistency: float  # the share of lines with the most frequent field count
    start: int  # the negated index of the first line of a consistent run
    typed_share: float  # the share of characters that are in numeric or quoted fields
    is_tab: bool  # Unlike punctuation, tabs rarely occur within values.


_TOLERANCES = _Fit(0.2, 0.15, 0, 0.02, False)


def _measure_fit(rows: list[list[str]], delimiter: str) -> _Fit:
    counts = list(map(len, rows))
    body = counts[len(counts) // 2 :]  # Titles may precede the table.
    mode, frequency = Counter([count for count in body if count > 1] or [0]).most_common(1)[0]
    starts = (i for i in range(len(counts)) if set(counts[i : i + 2]) == {mode})
    fields = [field.strip() for row in rows[len(rows) // 2 :][:20] for field in row[:50]]
    typed_size = sum(len(field) + 1 for field in fields if field == "\0" or is_numeric_text(field))
    return _Fit(
        sum(count > 1 for count in body) / len(body),
        frequency / len(body),
        -next(starts, len(counts)),
        typed_size / sum(len(field) + 1 for field in fields),
        delimiter == "\t",
    )


def _select_delimiters(unquoted: str, suffix: str) -> list[str]:
    """Return the best delimiters for ``unquoted``, in which each quoted field is one character."""
    lines = re.split(r"\r\n?|\n", re.sub(r"\A(#.*\n)+(?=.)", "", unquoted))
    lines = [line for line in lines if line.strip()][:_SAMPLE_LINE_COUNT] or [""]
    has_one_name = re.fullmatch(r"[^,;\t|]+", lines[0])
    if has_one_name and all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in lines[1:]):
        return [";" if "," in unquoted else ","]  # one column, possibly with decimal commas
    fits = {
        delimiter: _measure_fit([line.split(delimiter) for line in lines], delimiter)
        for delimiter in ",;\t|"
        if any(delimiter in line for line in lines)
    }
    fits = {key: fit for key, fit in fits.items() if key in lines[0] or fit.presence > 0.3} or fits
    for index, tolerance in enumerate(_TOLERANCES):
        best = max((fit[index] for fit in fits.values()), default=0)
        fits = {key: fit for key, fit in fits.items() if fit[index] >= best - tolerance}
    space_fit = _measure_fit([line.split() or [""] for line in lines], " ")
    is_space_better = all(
        fit.start < space_fit.start and fit.typed_share < space_fit.typed_share + 0.01
        for fit in fits.values()
    ) or all(fit.presence < 0.5 for fit in fits.values())
    if is_space_better and space_fit.consistency >= 0.8 and _is_space_delimited(lines, suffix):
        return [" "]
    return list(fits) or ["\t" if suffix == ".tsv" else ","]


def _is_space_delimited(lines: list[str], suffix: str) -> bool:
    """Return whether the words of ``lines`` are fields, unlike those of "1 200" or "5 kg"."""
    body = lines[len(lines) // 2 :]
    if all(re.fullmatch(r"\d{1,3}( \d{3})*", line) for line in body) and suffix == ".csv":
        return False
    rows = [line.split() for line in body]
    numeric_count, column_count = len(find_numeric_columns(rows)), len(rows[0])
    if numeric_count >= min(column_count, 200) or all("\0" in line for line in body):
        return True
    return numeric_count > 2 or (suffix != ".csv" and numeric_count > 0)
