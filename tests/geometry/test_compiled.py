"""The cache of compiled kernels where the installation and the home directory are read-only."""

import os
import tempfile

import numba
import pytest
from numba.core import caching

from covey.geometry.compiled import compile_kernel


def add_one(value):
    return value + 1


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    def raise_permission_error(self):
        raise PermissionError(self.get_cache_path())

    create_path = caching._CacheLocator.ensure_cache_path

    def create_path_in_temporary_directory(self):
        is_writable = self.get_cache_path().startswith(str(tmp_path))
        (create_path if is_writable else raise_permission_error)(self)

    monkeypatch.setattr(
        caching._CacheLocator, "ensure_cache_path", create_path_in_temporary_directory
    )
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / f"covey-kernels-{os.getuid()}"


def test_kernel_is_cached_in_private_temporary_directory(cache_directory):
    configured_directory = numba.config.CACHE_DIR
    assert compile_kernel(add_one)(1) == 2
    kernel = compile_kernel(add_one)
    assert kernel(2) == 3
    assert sum(kernel.stats.cache_hits.values()) == 1
    assert list(cache_directory.rglob("*.nbc"))
    assert configured_directory == numba.config.CACHE_DIR


def test_kernel_ignores_directory_that_other_users_can_write(cache_directory):
    cache_directory.mkdir()
    cache_directory.chmod(0o777)
    assert compile_kernel(add_one)(1) == 2
    assert not list(cache_directory.iterdir())
