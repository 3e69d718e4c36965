"""Every use of Ray's private modules, each for something that has no public call. Check these on a Ray upgrade.

The imports are inside the functions, because Ray reads its environment when it is first imported.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ray.autoscaler.node_provider import NodeProvider


@contextmanager
def cluster_mode_off() -> Iterator[None]:
    """Do what RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 does, for a Ray that was imported before it was set."""
    from ray._private import ray_constants

    before, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
    try:
        yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = before


def stop_autoscaler() -> None:
    """End the autoscaler of a Ray that this process started. It has nothing to launch, and is slow to stop."""
    from ray._private import worker

    if worker._global_node:
        worker._global_node.kill_monitor(check_alive=False)


def is_worker(context: Any) -> bool:
    """Return whether a runtime context is that of a Ray task or actor, not of a driver."""
    import ray

    return bool(getattr(context.worker, "mode", None) == ray.WORKER_MODE)


def token_loader() -> Any:
    """Return the object in which this process caches Ray's authentication token."""
    from ray._private.authentication.authentication_token_setup import AuthenticationTokenLoader

    return AuthenticationTokenLoader.instance()


def node_provider(config: dict[str, Any], cluster_name: str) -> "NodeProvider":
    """Return the provider for a cluster file's `provider` section.

    The public `get_head_node_ip` raises one error for a cluster that is down and for a head that is not ready, and
    `run_on_cluster` takes over the terminal.
    """
    from ray.autoscaler._private.providers import _get_node_provider

    return _get_node_provider(config, cluster_name, use_cache=False)
