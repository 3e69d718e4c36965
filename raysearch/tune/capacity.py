"""The nodes that a cluster has, or that its autoscaler may launch."""

import logging
import math
import time
from pathlib import Path
from typing import Any

import ray
import yaml

from raysearch.search.placement import Node
from raysearch.tune import scaling
from raysearch.tune.scaling import HEAD_RESOURCE, WorkerWait, on_head

logger = logging.getLogger(__name__)


def possible_nodes(*, wait_for_gpus: bool = False) -> list[Node]:
    """Return the nodes that are up or may be launched, so that a cluster at zero does not look like its head alone.

    A user's own machines declare no resources, so `wait_for_gpus` waits until all have joined or one shows a GPU.
    """
    config = ray.get(on_head(_launcher_config).remote())
    wait = None
    while True:
        nodes, n_unseen = count_in(alive_nodes(), config)
        if not (wait_for_gpus and n_unseen) or any(node.gpus for node in nodes):
            return nodes
        if wait is None:
            wait = WorkerWait(f"no node has a GPU, and {n_unseen} of the cluster's workers did not join")
            message = "Waiting for %d of the cluster's workers to join, for up to %d minutes. %s"
            logger.info(message, n_unseen, scaling.JOIN_SECONDS // 60, "--gpus-per-trial 0 starts without them.")
        wait.check()
        time.sleep(scaling.POLL_SECONDS)


def gpus_needed(nodes: list[Node], n_models: int, gpus_per_trial: float | None) -> int:
    """Return how many of the nodes' GPUs a run can keep busy."""
    return min(sum(int(node.gpus) for node in nodes), math.ceil(n_models * (gpus_per_trial or 1)))


def alive_nodes() -> list[Node]:
    """Return the nodes that are up, the head first."""
    alive = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return [_node(resources) for resources in sorted(alive, key=lambda resources: HEAD_RESOURCE not in resources)]


def count_in(alive: list[Node], config: dict[str, Any]) -> tuple[list[Node], int]:
    """Return the most nodes that a `ray up` configuration allows, and how many of them are guesses.

    A worker that is due to join and declares no resources is taken to be like the largest node that is up.
    """
    types = config.get("available_node_types", {}).values()
    declared = [
        _node(kind["resources"]) for kind in types if kind.get("resources") for _ in range(kind.get("max_workers", 0))
    ]
    launchable = [alive[0], *sorted(declared, key=_size, reverse=True)[: config.get("max_workers")]]
    n_undeclared = sum(kind.get("min_workers", 0) for kind in types if not kind.get("resources"))
    n_due = sum(kind.get("min_workers", 0) for kind in types) - len(alive[1:])
    n_unseen = max(0, min(n_due, n_undeclared))
    return max(alive + [max(alive, key=_size)] * n_unseen, launchable, key=lambda nodes: _size(*nodes)), n_unseen


def _launcher_config() -> dict[str, Any]:
    path = Path.home() / "ray_bootstrap_config.yaml"
    return (yaml.safe_load(path.read_bytes()) or {}) if path.exists() else {}


def _node(resources: dict[str, float]) -> Node:
    return Node(resources.get("CPU", 0), resources.get("GPU", 0))


def _size(*nodes: Node) -> tuple[float, float]:
    return sum(node.gpus for node in nodes), sum(node.cpus for node in nodes)
