"""Removal of the empty rows and columns of a sparse xlsx sheet, before it is loaded.

calamine allocates the whole rectangle that the cells span, so one stray cell can cost gigabytes.
"""

import io
import re
import zipfile
from bisect import bisect_right
from typing import BinaryIO

import numpy as np

from covey.tables._typing import IntArray

_MAX_SHEET_BYTES = 1 << 28
_MAX_EMPTY_ROWS = 10_000
_ROW_PATTERN = re.compile(rb'row r="(\d+)"')
_DISTANT_COLUMN_PATTERN = re.compile(rb' r="[A-Z]{3}\d')
_CELL_PATTERN = re.compile(rb' r="([A-Z]*)(\d+)"')
_RANGE_PATTERN = re.compile(rb' ref="([A-Z]+)(\d+):([A-Z]+)(\d+)"')


def compact_workbook(stream: BinaryIO) -> tuple[BinaryIO, dict[str, IntArray]]:
    """Renumber the cells of each sparse sheet of the zip file ``stream``.

    Returns
    -------
    stream : binary file
        The new workbook, or ``stream`` itself if no sheet is sparse.
    row_numbers : dict
        By the name of each changed sheet, the original number of each of its rows.
    """
    with zipfile.ZipFile(stream) as archive:
        sheets = {
            member.filename: _compact_sheet(xml)
            for member in archive.infolist()
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member.filename)
            and member.file_size <= _MAX_SHEET_BYTES
            and _is_sparse(xml := archive.read(member))
        }
        if not sheets:
            return stream, {}
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as copy:
            for name in archive.namelist():
                copy.writestr(name, sheets[name][0] if name in sheets else archive.read(name))
        names = _read_sheet_names(archive)
    return buffer, {names.get(member, ""): numbers for member, (_, numbers) in sheets.items()}


def _is_sparse(xml: bytes) -> bool:
    last_row = _ROW_PATTERN.match(xml, max(0, xml.rfind(b'row r="')))
    if last_row and int(last_row[1]) > xml.count(b"row>") + _MAX_EMPTY_ROWS:
        return True
    return bool(_DISTANT_COLUMN_PATTERN.search(xml))


def _compact_sheet(xml: bytes) -> tuple[bytes, IntArray]:
    """Reduce each run of empty rows to one row, and remove the empty columns."""
    from xlsxwriter.utility import xl_col_to_name

    references = _CELL_PATTERN.findall(xml)
    used_rows = {int(row) for _, row in references}
    rows = sorted(used_rows | {row - 1 for row in used_rows if row > 1})
    columns = sorted({column.rjust(3) for column, _ in references if column})

    def renumber(column: bytes, row: bytes) -> bytes:
        column_index = max(0, bisect_right(columns, column.rjust(3)) - 1)
        letters = xl_col_to_name(column_index).encode() if column else b""
        return b"%s%d" % (letters, max(1, bisect_right(rows, int(row))))

    xml = _CELL_PATTERN.sub(lambda match: b' r="%s"' % renumber(*match.groups()), xml)
    xml = _RANGE_PATTERN.sub(
        lambda match: (
            b' ref="%s:%s"' % (renumber(match[1], match[2]), renumber(match[3], match[4]))
        ),
        xml,
    )
    return xml, np.array(rows, dtype=np.int64)


def _read_sheet_names(archive: zipfile.ZipFile) -> dict[str, str]:
    """Return the sheet names of a workbook by the names of their zip members."""
    from xml.etree.ElementTree import fromstring

    members = {
        relation.get("Id"): "xl/worksheets/" + relation.get("Target", "").rpartition("/")[2]
        for relation in fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    }
    return {
        members[value]: sheet.get("name", "")
        for sheet in fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        for key, value in sheet.items()
        if key.endswith("}id") and value in members
    }
