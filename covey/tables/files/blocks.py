"""Splitting of delimited text into blocks of whole rows, with quoting as in RFC 4180."""

import re
from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa

from covey.errors import InputError
from covey.tables.files.dialect import TextDialect
from covey.tables.files.row_utils import is_numeric_text
from covey.tables.limits import MAX_FIELD_LENGTH
from covey.tables.text import match_regex

MAX_LINE_BYTES = 1 << 25
_MAX_FIELD_BYTES = 4 * MAX_FIELD_LENGTH
_LINE_END_PATTERN = re.compile(rb"\r\n?|\n")


def make_field_length_error(file_name: str) -> InputError:
    """Return the error for a field above ``MAX_FIELD_LENGTH``."""
    return InputError(
        f"{file_name} has a field longer than the limit of {MAX_FIELD_LENGTH:,} characters: "
        "shorten it, or close its quotation mark."
    )


def count_lines(data: bytes) -> int:
    """Return the number of line terminators in ``data``."""
    return data.count(b"\n") + (data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0)


class BlockReader:
    """Rewrites UTF-8 text in ``dialect`` so that Arrow can parse it, keeping every line.

    Attributes
    ----------
    stray_quote_count : int
        The number of fields so far that start with a quotation mark but are not quoted.
    has_backslashes, has_padding : bool
        Whether the text so far would be split differently with escapes, or with padding.
    """

    def __init__(self, stream: BinaryIO, dialect: TextDialect, file_name: str) -> None:
        self._stream, self._dialect, self._file_name = stream, dialect, file_name
        self._delimiter = dialect.delimiter.encode()
        self._remainder = b""
        self.stray_quote_count, self.has_backslashes, self.has_padding = 0, False, False
        delimiter = re.escape(self._delimiter)
        inside = rb"[^%s\r\n]" % delimiter
        padding = rb" *+" if dialect.is_padded and delimiter != rb"\ " else b""
        end = padding + rb"(?!%s)" % inside
        escape = rb"\\[\s\S]|" if dialect.has_escapes else b""
        text = rb'[^"\\%s]++' if dialect.has_escapes else rb'[^"%s]++'
        body = rb'(?:%s|%s"")*+' % (text % b"", escape)
        line_body = rb'(?:%s|%s"")*+' % (text % rb"\r\n", escape)
        # Everything up to a quotation mark that starts a multi-line or malformed field.
        self._plain_pattern = re.compile(
            rb'(?:%s|%s(?<!%s)"%s"%s|(?<=%s)")*+'
            % (text % b"", escape, inside, line_body, end, inside)
        )
        separators = rf"\x{ord(dialect.delimiter):02x}\r\n"
        field = rf'(?:"(?:[^"\r\n]|"")*"|[^"{separators}][^{separators}]*)?'
        self._valid_regex = rf"\A{field}(?:[{separators}]{field})*\z"
        self._quoted_pattern = re.compile(rb'"%s"%s' % (body, end))
        self._open_pattern = re.compile(rb'"%s\Z' % body)
        self._stray_patterns = (
            re.compile(rb'("%s*+)' % inside),  # an unquoted field
            re.compile(rb'"([^\r\n]*?)"%s' % end),  # a quoted field with unescaped marks
        )
        self._field_pattern = re.compile(rb'(?<!%s)"%s"%s' % (inside, line_body, end))
        self._padding_pattern = re.compile(
            rb'(?<!%s) *+("%s") *+(?!%s)' % (inside, body, inside)
            if delimiter != rb"\ "
            else rb'(?<![^ \r\n])("%s")|(?<![^\r\n]) ++| ++(?![^\r\n])| +(?= )' % body
        )
        self._escaped_pattern = re.compile(
            rb'(?<!%s)(?:"(%s)"|((?:[^%s\r\n\\]|\\[\s\S])++))' % (inside, body, delimiter)
        )
        self._escape_pattern = re.compile(rb'\\([\\"\r\n%s])' % delimiter)

    def iterate_blocks(self, block_size: int) -> Iterator[bytes]:
        """Yield blocks of about ``block_size`` bytes that never end within a quoted field."""
        block = self._read_lines(block_size).removeprefix(b"\xef\xbb\xbf")
        while block:
            self.has_backslashes |= b"\\" in block
            is_space = self._delimiter == b" "
            has_quotes = b'"' in block
            self.has_padding |= is_space or (has_quotes and b' "' in block)
            if has_quotes or (is_space and self._dialect.is_padded):
                block = self._normalize_quotes(block)
            if self._dialect.has_escapes and b"\\" in block:
                block = self._escaped_pattern.sub(self._unescape_field, block)
            yield block
            block = self._read_lines(block_size)

    def _read_lines(self, size: int) -> bytes:
        """Return whole lines with a total of about ``size`` bytes, or the rest of the stream."""
        data = self._remainder
        while chunk := self._stream.read(size):
            # A final "\r" may be the first half of "\r\n".
            if end := chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1:
                self._remainder = chunk[end:]
                return b"".join([data, memoryview(chunk)[:end]])
            data += chunk
            if len(data) > MAX_LINE_BYTES:
                raise make_field_length_error(self._file_name)
        self._remainder = b""
        return data

    def _normalize_quotes(self, block: bytes) -> bytes:
        """Extend ``block`` to the end of its last row, and rewrite its malformed fields."""
        block = self._remove_padding(block)
        # RE2 accepts a well-formed block several times faster than the loop below.
        if not self._dialect.has_escapes and match_regex(pa.array([block]), self._valid_regex)[0]:
            return block
        segments, copied, position = [], 0, 0
        while (match := self._plain_pattern.match(block, position)) and match.end() < len(block):
            position = match.end()
            quoted = self._quoted_pattern.match(block, position)
            if quoted and not self._spans_rows(block, position, quoted.end()):
                position = quoted.end()
                continue
            if block[position] != ord('"'):  # a backslash at the end of the file
                break
            is_open = not quoted and self._open_pattern.match(block, position)
            open_size = len(block) - position
            can_extend = is_open and open_size < _MAX_FIELD_BYTES
            if can_extend and (lines := self._read_lines(max(1 << 12, open_size))):
                block = block[:position] + self._remove_padding(block[position:] + lines)
                continue
            stray = self._match_stray_field(block, position, bool(is_open))
            segments += [block[copied:position], self._quote_field(stray[1])]
            copied = position = stray.end()
            self.stray_quote_count += 1
        return b"".join([*segments, block[copied:]])

    def _remove_padding(self, block: bytes) -> bytes:
        return self._padding_pattern.sub(rb"\1", block) if self._dialect.is_padded else block

    def _split_line(self, line: bytes) -> list[bytes]:
        return self._field_pattern.sub(b"x", line).split(self._delimiter)

    def _get_adjacent_fields(self, block: bytes, start: int) -> list[bytes]:
        """Return the fields of the line after the one that contains ``start``."""
        line_end = _LINE_END_PATTERN.search(block, start)
        begin = line_end.end() if line_end else len(block)
        return self._split_line(block[begin : _find_line_end(block, begin)])

    def _spans_rows(self, block: bytes, start: int, end: int) -> bool:
        """Return whether the lines of a quoted field are really rows with stray quotation marks.

        They are if each has the same number of fields, with numbers in the same columns.
        """
        if block.count(self._delimiter, start, end) == 0 or b'""' in block[start:end]:
            return False
        prefix = self._split_line(block[_find_line_start(block, start) : start])
        suffix = self._split_line(block[end : _find_line_end(block, end)])
        rows = [line.split(self._delimiter) for line in block[start:end].splitlines()]
        rows[0], rows[-1] = prefix[:-1] + rows[0], rows[-1] + suffix[1:]
        if len(rows) < 2 or len(set(map(len, rows))) > 1:
            return False
        return len(rows) > 4 or any(
            all(is_numeric_text(field.decode(errors="replace")) for field in column)
            for column in zip(*rows, strict=True)
        )

    def _match_stray_field(self, block: bytes, start: int, is_open: bool) -> re.Match[bytes]:
        """Match the malformed field at ``start`` so that its row is as long as the next one."""
        line_end = _find_line_end(block, start)
        prefix_count = len(self._split_line(block[_find_line_start(block, start) : start]))
        matches = [match for p in self._stray_patterns if (match := p.match(block, start))]
        if is_open and len(block) - line_end <= 2 and self._delimiter != b"\t":
            text = block[start : start + 30].decode(errors="replace")
            raise InputError(
                f"The last line of {self._file_name} has an unclosed quotation mark at {text!r}: "
                "correct that field, or export the file again."
            )
        expected_count = len(self._get_adjacent_fields(block, start))
        for match in reversed(matches):
            suffix_count = len(self._split_line(block[match.end() : line_end])) - 1
            if prefix_count + suffix_count == expected_count and self._delimiter in match[1]:
                return match
        return matches[0]

    def _quote_field(self, text: bytes) -> bytes:
        return b'"%s"' % text.replace(b'"', b'""')

    def _unescape_field(self, match: re.Match[bytes]) -> bytes:
        if b"\\" not in match[0]:
            return match[0]
        if match[2] is not None:
            return self._quote_field(self._escape_pattern.sub(rb"\1", match[2]))
        return b'"%s"' % self._escape_pattern.sub(
            lambda escape: escape[1].replace(b'"', b'""'), match[1]
        )


def _find_line_start(block: bytes, position: int) -> int:
    start = block.rfind(b"\n", 0, position) + 1
    return block.rfind(b"\r", start, position) + 1 or start


def _find_line_end(block: bytes, position: int) -> int:
    match = _LINE_END_PATTERN.search(block, position)
    return match.start() if match else len(block)
