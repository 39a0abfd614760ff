"""Access to the bytes of an input file, decompressed if necessary."""

import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO

import pyarrow as pa

from covey.errors import InputError
from covey.tables.limits import MAX_UNCOMPRESSED_BYTES
from covey.tables.names import format_names

COMPRESSION_SUFFIXES = frozenset({".gz", ".bz2", ".zst", ".xz", ".zip"})
_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9]1AY&SY",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "xz": rb"\xfd7zXZ",
    "zip": rb"PK\x03\x04",
}
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "mimetype"}
_DOCUMENTATION_PATTERN = re.compile(r"(?i)readme|licen[cs]e|.*\.(md|pdf|html?)$")
_DECOMPRESSION_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@dataclass(frozen=True)
class InputFile:
    """A file that can be opened repeatedly.

    Attributes
    ----------
    path : pathlib.Path
        The file on disk.
    compression : str, optional
        A key of ``_SIGNATURES``.
    member : str, optional
        The name of the table within a zip archive.
    """

    path: Path
    compression: str | None = None
    member: str | None = None

    @classmethod
    def from_path(cls, path: Path) -> "InputFile":
        """Detect the compression of ``path`` from its signature."""
        signature = cls(path).read_bytes(16)
        compression = next((k for k, v in _SIGNATURES.items() if re.match(v, signature)), None)
        if compression != "zip":
            return cls(path, compression)
        member = _select_member(path)
        return cls(path, "zip" if member else None, member)

    @property
    def suffix(self) -> str:
        """The lower-case suffix of the uncompressed file."""
        return strip_compression_suffix(Path(self.member or self.path)).suffix.lower()

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Yield a stream of the uncompressed bytes."""
        try:
            with ExitStack() as stack:
                stream: Any = stack.enter_context(open(self.path, "rb"))
                if self.member:
                    stream = stack.enter_context(zipfile.ZipFile(stream))
                    stream = stack.enter_context(stream.open(self.member))
                elif self.compression == "xz":
                    stream = stack.enter_context(lzma.LZMAFile(stream))
                elif self.compression:
                    stream = io.BufferedReader(pa.CompressedInputStream(stream, self.compression))
                yield stream
        except _DECOMPRESSION_ERRORS as error:
            if self.compression:
                message = f"{self.path.name} is a damaged {self.compression} file ({error})"
                raise InputError(f"{message}: copy or compress it again.") from error
            if not isinstance(error, OSError):
                raise
            cause = error.strerror or error
            raise InputError(f"Cannot read {self.path} ({cause}): check permissions.") from error

    def read_bytes(self, size: int) -> bytes:
        """Return the first ``size`` uncompressed bytes."""
        with self.open() as stream:
            return stream.read(size)

    def open_seekable(self) -> BinaryIO:
        """Return a random-access stream. A compressed file is decompressed into memory."""
        if not self.compression:
            return self.path.open("rb")
        buffer = io.BytesIO()
        with self.open() as stream:
            while block := stream.read(1 << 24):
                if buffer.tell() + buffer.write(block) > MAX_UNCOMPRESSED_BYTES:
                    raise InputError(
                        f"{self.path.name} exceeds the limit of {MAX_UNCOMPRESSED_BYTES:,} "
                        "uncompressed bytes: decompress it first."
                    )
        buffer.seek(0)
        return buffer


def strip_compression_suffix(path: Path) -> Path:
    """Return ``path`` without a suffix such as ".gz"."""
    return path.with_suffix("") if path.suffix.lower() in COMPRESSION_SUFFIXES else path


def _select_member(path: Path) -> str | None:
    """Return the only table in the zip archive ``path``, or None if ``path`` is a workbook."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {member.filename: member for member in archive.infolist()}
    except zipfile.BadZipFile as error:
        raise InputError(f"{path.name} is damaged ({error}): copy or save it again.") from error
    if _WORKBOOK_MEMBERS & members.keys():
        return None
    names = [
        name
        for name, member in members.items()
        if not member.is_dir()
        and not PurePosixPath(name).name.startswith(".")
        and not _DOCUMENTATION_PATTERN.match(PurePosixPath(name).name)
    ]
    if len(names) != 1:
        content = f"several files ({format_names(names)})" if names else "no table"
        raise InputError(f"{path.name} contains {content}: extract one table and give its path.")
    if members[names[0]].flag_bits & 1 or members[names[0]].compress_type not in (0, 8, 12, 14):
        raise InputError(f"{path.name} has a password or an unsupported method: extract it first.")
    return names[0]
