"""Tests of the backend against a stand-in for Ray, which is not imported."""

from concurrent.futures import BrokenExecutor, Future
from types import SimpleNamespace

import pytest

from covey.orchestrator.offline.ray_backend import _RayBackend

LOST_TASK_ERRORS = [
    "WorkerCrashedError", "OutOfMemoryError", "NodeDiedError", "LocalRayletDiedError",
    "ObjectLostError",
]  # fmt: skip


@pytest.mark.parametrize("name", [*LOST_TASK_ERRORS, "RayTaskError"])
def test_ray_backend_retries_only_lost_tasks(name):
    errors = {key: type(key, (Exception,), {}) for key in [*LOST_TASK_ERRORS, "RayTaskError"]}
    ray = SimpleNamespace(exceptions=SimpleNamespace(**errors), remote=lambda function: function)
    (future := Future()).set_exception(errors[name]())
    with pytest.raises(BrokenExecutor if name in LOST_TASK_ERRORS else errors[name]):
        _RayBackend(ray).retrieve_result_callback(future)
