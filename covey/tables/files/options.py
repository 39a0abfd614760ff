"""The options that override what the reader would otherwise detect."""

import codecs
from dataclasses import dataclass

from covey._utils.validation import check_integer
from covey.errors import InputError
from covey.tables.columns import value_options

READ_OPTIONS_KEY = value_options.READ_OPTIONS_KEY
_DELIMITER_ALIASES = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "\\t": "\t",
    "pipe": "|",
    "space": " ",
}
_MAX_HEADER_ROWS = 20


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table file. An option that is None is detected from the file.

    Attributes
    ----------
    sheet : str or int, optional
        The name or 1-based number of a workbook sheet. By default, the largest visible sheet.
    delimiter : str, optional
        The field separator: one ASCII character, "tab" or "space".
    encoding : str, optional
        The name of a text codec, such as "cp1252".
    header_rows : int, optional
        The number of non-blank rows that form the header, or 0 if there is no header.
    decimal, date_order, na : optional
        As for ``infer_schema``. The frame carries them to every function that parses its values.
    """

    sheet: str | int | None = None
    delimiter: str | None = None
    encoding: str | None = None
    header_rows: int | None = None
    decimal: str | None = None
    date_order: str | None = None
    na: value_options.MissingTokens = None

    def __post_init__(self) -> None:
        value_options.check_formats(self.decimal, self.date_order)
        object.__setattr__(self, "na", value_options.normalize_tokens(self.na))
        if self.delimiter is not None:
            delimiter = _DELIMITER_ALIASES.get(str(self.delimiter).lower(), str(self.delimiter))
            if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
                raise InputError(
                    f"The delimiter {self.delimiter!r} is invalid: give one ASCII character, "
                    "'tab' or 'space'."
                )
            object.__setattr__(self, "delimiter", delimiter)
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)  # Unlike codecs.lookup, this rejects binary codecs.
            except (LookupError, TypeError, ValueError) as error:
                raise InputError(
                    f"The encoding {self.encoding!r} is unknown: give one such as utf-8 or cp1252."
                ) from error
            object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)
        if self.header_rows is not None:
            check_integer("header_rows", self.header_rows, 0, _MAX_HEADER_ROWS)
