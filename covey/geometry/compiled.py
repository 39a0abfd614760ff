"""The Numba decorator that all numerical kernels use."""

import os
import stat
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compile_kernel(function: Function) -> Function:
    """Compile ``function`` with Numba on its first call.

    The compiled function releases the GIL, and its machine code is cached on disk. The fastmath
    flags allow sums to be reassociated for vectorization, but preserve NaN and infinity, so
    restructuring a kernel can change the rounding of its results.
    """
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the installation nor the home directory is writable.
        configured_directory = getattr(numba.config, "CACHE_DIR", "")
    try:
        # Numba reads the setting once for each function, when the function is decorated.
        vars(numba.config)["CACHE_DIR"] = str(_create_private_directory())
        return cast(Function, numba.njit(cache=True, **options)(function))
    except (OSError, RuntimeError):
        return cast(Function, numba.njit(**options)(function))
    finally:
        vars(numba.config)["CACHE_DIR"] = configured_directory


def _create_private_directory() -> Path:
    """Return a temporary directory that only this user can write, as its contents are executed."""
    if not hasattr(os, "getuid"):
        raise OSError("This platform has no user IDs.")
    path = Path(tempfile.gettempdir(), f"covey-kernels-{os.getuid()}")
    path.mkdir(mode=0o700, exist_ok=True)
    status = path.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError(f"{path} is not a private directory of this user.")
    return path
