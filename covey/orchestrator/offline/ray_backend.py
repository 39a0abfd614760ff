"""A joblib backend that submits tasks to a running Ray cluster.

Ray's own joblib backend returns no result until all tasks finish, so an interrupted run would cache
nothing, and it patches joblib for the whole process. Plain Ray tasks stream their results, and Ray
retries them when a worker dies.
"""

from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from typing import Any

from joblib import ParallelBackendBase

from covey._utils.ray_cluster import connect_to_ray


def create_ray_backend(address: str) -> ParallelBackendBase:
    """Return a backend for the cluster at ``address``, or the one that this process has joined."""
    return _RayBackend(connect_to_ray(address))


class _RayBackend(ParallelBackendBase):
    supports_retrieve_callback = True

    def __init__(self, ray: Any) -> None:
        super().__init__(nesting_level=0)
        self._ray, self._remote_function = ray, ray.remote(_run_batch)

    def effective_n_jobs(self, n_jobs: int) -> int:
        # For a value of 1, joblib would run every task in this process.
        return max(2, int(self._ray.cluster_resources().get("CPU", 0)))

    def configure(self, n_jobs: int = 1, parallel: Any = None, **options: Any) -> int:
        self.parallel = parallel
        return self.effective_n_jobs(n_jobs)

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Future[Any]:
        future = self._remote_function.remote(func).future()
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Future[Any]) -> Any:
        errors = self._ray.exceptions
        # Ray raises these once its own retries are exhausted. ObjectLostError covers a result
        # whose node was lost and which could not be fetched or reconstructed.
        lost_task_errors = (
            errors.WorkerCrashedError,
            errors.OutOfMemoryError,
            errors.NodeDiedError,
            errors.LocalRayletDiedError,
            errors.ObjectLostError,
        )
        try:
            return future.result()
        except lost_task_errors as error:
            raise BrokenExecutor(str(error)) from error


def _run_batch(batch: Callable[[], Any]) -> Any:
    return batch()
