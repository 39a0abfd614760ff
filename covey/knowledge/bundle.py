"""The container format of stored files: a zip archive of one JSON header and ``.npy`` arrays."""

import io
import json
import zipfile
import zlib

import numpy as np

from covey._utils.atomic import write_atomically
from covey._utils.validation import StrPath
from covey.errors import InputError
from covey.plugins import Bundle

_HEADER_NAME = "covey.json"
_ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)


def save_bundle(bundle: Bundle, path: StrPath, *, kind: str, version: int) -> None:
    """Write ``bundle`` atomically, tagged with ``kind`` and ``version``.

    The output is deterministic: equal bundles give equal bytes.
    """
    header = {"format": kind, "version": version, "meta": bundle.meta}
    with write_atomically(path) as temporary_path, zipfile.ZipFile(temporary_path, "w") as archive:
        archive.writestr(_create_member(_HEADER_NAME), json.dumps(header))
        for name, array in bundle.arrays.items():
            with archive.open(_create_member(f"{name}.npy"), "w") as stream:
                np.lib.format.write_array(stream, np.asarray(array), allow_pickle=False)


def load_bundle(path: StrPath, *, kind: str, version: int) -> Bundle:
    """Read a bundle.

    Parameters
    ----------
    path : path
        The file to read.
    kind : str
        The expected format name.
    version : int
        The newest supported version of that format.

    Returns
    -------
    Bundle

    Raises
    ------
    InputError
        If the file is unreadable, corrupt, of another format or of a newer version.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            # A corrupt length in the central directory turns the following members into a comment.
            if any(member.comment for member in archive.infolist()):
                raise zipfile.BadZipFile(path)
            header = json.loads(archive.read(_HEADER_NAME))
            actual_kind, meta = header["format"], header["meta"]
            is_newer = header["version"] > version
            arrays = {
                name.removesuffix(".npy"): _read_array(archive, name)
                for name in archive.namelist()
                if name != _HEADER_NAME and not is_newer
            }
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot read {path} ({error.strerror}); check the path.") from error
    except (*_ARCHIVE_ERRORS, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is damaged or is not a covey {kind} file; restore it or create it again."
        ) from error
    if actual_kind != kind:
        raise InputError(f"{path} holds a covey {actual_kind}; give a covey {kind} file instead.")
    if is_newer:
        raise InputError(f"{path} was written by a newer covey; upgrade covey to open it.")
    return Bundle(meta, arrays)


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    # Reading the entire member verifies its checksum before NumPy parses it.
    return np.lib.format.read_array(io.BytesIO(archive.read(name)), allow_pickle=False)


def _create_member(name: str) -> zipfile.ZipInfo:
    # ZipInfo defaults to a constant timestamp, which keeps the output deterministic.
    member = zipfile.ZipInfo(name)
    member.compress_type = zipfile.ZIP_DEFLATED
    return member
