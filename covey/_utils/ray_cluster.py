"""Connection to a running Ray cluster."""

from typing import Any

from covey._utils.optional import import_optional
from covey.errors import InputError


def connect_to_ray(address: str) -> Any:
    """Join the cluster at ``address``, unless this process has joined one, and return ``ray``."""
    ray = import_optional("ray", "Running on a cluster", "ray")
    if not ray.is_initialized():
        remedy = "start one with 'ray start --head' and pass its HOST:PORT"
        if address in ("", "local"):  # Ray would start a new cluster for these values.
            raise InputError(f"ray={address!r} is not the address of a Ray cluster; {remedy}.")
        try:
            ray.init(address=address, log_to_driver=False, configure_logging=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"No Ray cluster responds at ray={address!r}; {remedy}.") from error
    return ray
