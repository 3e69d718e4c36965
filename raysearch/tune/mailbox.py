"""Carries packs to trials and results back, outside Tune's logs and without a shared disk."""

from dataclasses import dataclass
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy


@dataclass
class Delivery:
    """One trial's task and its result."""

    task: Any
    was_read: bool = False
    answer: bytes | None = None


class Mailbox:
    """A Ray actor that holds trials' tasks and results.

    Senders pickle what they send, so it never has to import torch.
    """

    def __init__(self) -> None:
        self._deliveries: dict[str, Delivery] = {}

    def send(self, trial_id: str, task: Any) -> None:
        self._deliveries[trial_id] = Delivery(task)

    def read(self, trial_id: str) -> Any:
        self._deliveries[trial_id].was_read = True
        return self._deliveries[trial_id].task

    def answer(self, trial_id: str, answer: bytes) -> None:
        self._deliveries[trial_id].answer = answer

    def close(self, trial_id: str) -> Delivery:
        delivery = self._deliveries.pop(trial_id)
        delivery.task = None
        return delivery


def open_mailbox() -> Any:
    """Start the mailbox actor on the driver's node, so that it outlives any worker."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    return ray.remote(Mailbox).options(num_cpus=0, scheduling_strategy=here).remote()
