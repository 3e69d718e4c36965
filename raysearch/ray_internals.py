"""Every use of Ray's private modules, each for something that has no public call. Check these on a Ray upgrade.

The imports are inside the functions, because Ray reads its environment when it is first imported.
"""

import random
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ray.autoscaler.node_provider import NodeProvider


@contextmanager
def _replaced(module_name: str, name: str, value: Any) -> Iterator[None]:
    module = import_module(module_name)
    before = getattr(module, name)
    setattr(module, name, value)
    try:
        yield
    finally:
        setattr(module, name, before)


def cluster_mode_off() -> AbstractContextManager[None]:
    """Do what RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 does, for a Ray that was imported before it was set."""
    return _replaced("ray._private.ray_constants", "ENABLE_RAY_CLUSTER", False)


@contextmanager
def core_with_own_random() -> Iterator[None]:
    """Keep `ray.init` and `ray.shutdown` from drawing from Python's global generator.

    Rewinding that generator afterwards would hand other threads the same numbers twice.
    """
    with ExitStack() as stack:
        for module in ("ray._raylet", "ray._private.node", "ray._private.external_storage"):
            stack.enter_context(_replaced(module, "random", random.Random()))
        yield


def tune_with_own_random() -> AbstractContextManager[None]:
    """Keep Tune's event loop from drawing from Python's global generator."""
    return _replaced("ray.air.execution._internal.actor_manager", "random", random.Random())


def callbacks_uncounted() -> AbstractContextManager[None]:
    """Keep Tune from counting callbacks for its usage statistics, for which it imports MLflow, W&B and Comet."""
    return _replaced("ray.air._internal.usage", "tag_callbacks", lambda callbacks: False)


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
