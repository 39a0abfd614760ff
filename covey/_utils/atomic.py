"""Atomic replacement of files, with permissions that never exceed those of the inputs."""

import os
import platform
import re
import secrets
import shutil
import stat
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from covey._utils.validation import StrPath

_TEMPORARY_PATTERN = re.compile(r"\..*?\.covey-([0-9a-f]{8})-(\d{1,9})-[0-9a-f]{8}(\.[^.]*)?")
_STALE_AGE_SECONDS = 24 * 3600


@contextmanager
def write_atomically(path: StrPath, *inputs: StrPath | None) -> Iterator[Path]:
    """Yield a temporary file next to ``path``, and rename it to ``path`` if the block succeeds.

    The file has the permissions of the one that it replaces, restricted to those of ``inputs``.
    """
    target = Path(path)
    temporary_path = make_temporary_path(target)
    try:
        mode = stat.S_IMODE(target.stat().st_mode) if target.is_file() else None
        temporary_path.touch(0o666 if mode is None else 0o600, exist_ok=False)
        if mode is not None:
            temporary_path.chmod(mode | stat.S_IWUSR)
        restrict_permissions(temporary_path, *inputs)
        yield temporary_path
        os.replace(temporary_path, target)
    finally:
        temporary_path.unlink(missing_ok=True)


def restrict_permissions(path: Path, *inputs: StrPath | None) -> None:
    """Deny ``path`` to the group and to others if they cannot read one of ``inputs``."""
    status = path.stat()
    mode = stat.S_IMODE(status.st_mode)
    for source in (os.stat(other) for other in inputs if other and os.path.exists(other)):
        if not source.st_mode & stat.S_IROTH:
            is_shared = source.st_mode & stat.S_IRGRP and source.st_gid == status.st_gid
            mode &= ~0o007 if is_shared else ~0o077
    if mode != stat.S_IMODE(status.st_mode):
        path.chmod(mode)


def make_temporary_path(target: Path) -> Path:
    """Return an unused hidden path next to ``target``, whose name identifies this process."""
    owner = f"covey-{_get_host_id()}-{os.getpid()}-{secrets.token_hex(4)}"
    return target.with_name(f".{target.stem[:20]}.{owner}{target.suffix}")


def remove_stale_files(directory: Path) -> None:
    """Delete the temporary files that killed processes left in ``directory``."""
    for path in directory.glob(".*.covey-*"):
        if match := _TEMPORARY_PATTERN.fullmatch(path.name):
            with suppress(OSError):  # It belongs to another user, or is deleted already.
                if os.name == "posix" and match[1] == _get_host_id():
                    is_stale = not _is_running(int(match[2]))
                else:
                    is_stale = time.time() - path.lstat().st_mtime > _STALE_AGE_SECONDS
                if is_stale:
                    (shutil.rmtree if path.is_dir() else os.unlink)(path)


def _get_host_id() -> str:
    return f"{zlib.crc32(platform.node().encode()):08x}"


def _is_running(process_id: int) -> bool:
    try:
        os.kill(process_id, 0)  # Signal 0 only tests whether the process exists.
    except ProcessLookupError:
        return False
    return True
