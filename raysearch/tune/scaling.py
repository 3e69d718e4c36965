"""Asks a cluster's autoscaler for workers, and reports why they do not come."""

import logging
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ray
from ray.autoscaler.sdk import request_resources

from raysearch.errors import RaysearchError

logger = logging.getLogger(__name__)

HEAD_RESOURCE = "node:__internal_head__"
# A new worker pulls its image and installs torch before it joins.
JOIN_SECONDS = 20 * 60
POLL_SECONDS = 2
# A request for workers lapses this long after the driver's last sign of life.
LEASE_SECONDS = 120

# As Ray's two autoscalers word them. The second leaves the cloud's reason out of `ray status`, so the log is read.
_REFUSED = re.compile(r"Failed to launch \S+ node(?:s|\(s\)) of type (.+?)[.:] (.+)")
_SETUP_FAILED = re.compile(r"Ray installation failed on instance|Terminating the node .*\(launch failed\)")


def on_head(code: Any, **options: Any) -> Any:
    """Return a function or class as a Ray task or actor that runs on the head and takes no CPU."""
    return ray.remote(code).options(num_cpus=0, resources={HEAD_RESOURCE: 0.001}, **options)


class WorkerWait:
    """A wait for workers that logs each new failure of the autoscaler, and ends in an error after JOIN_SECONDS."""

    def __init__(self, outcome: str) -> None:
        self._outcome = outcome
        self._deadline = time.monotonic() + JOIN_SECONDS
        self._failures: list[str] = []
        (head,) = (node for node in ray.nodes() if node["Alive"] and HEAD_RESOURCE in node["Resources"])
        self._log = str(Path(head["RayletSocketName"]).parent.parent / "logs" / "monitor.log")
        _, self._offset = ray.get(on_head(read_failures).remote(self._log, None))

    def check(self) -> None:
        failures, self._offset = ray.get(on_head(read_failures).remote(self._log, self._offset))
        for failure in failures:
            if failure not in self._failures:
                logger.warning("%s. Ray keeps trying.", failure)
                self._failures.append(failure)
        if time.monotonic() >= self._deadline:
            reason = f"The autoscaler said: {self._failures[-1]}" if self._failures else "`ray monitor` may say why"
            raise RaysearchError(
                f"{self._outcome} in {JOIN_SECONDS // 60} minutes. {reason}. The same command tries again, and "
                "--gpus-per-trial 0 trains on the CPUs that are there. A cloud bills the head until `ray down`."
            )


def read_failures(log: str, offset: int | None) -> tuple[list[str], int]:
    """Return the failures in the autoscaler's log after byte `offset`, or from its end, and the next offset."""
    content = Path(log).read_bytes() if Path(log).exists() else b""
    end = content.rfind(b"\n") + 1
    if offset is None:
        return [], end
    failures = []
    # A log that is shorter than the offset has been rotated.
    for line in content[offset if offset <= end else 0 : end].decode(errors="replace").splitlines():
        if refused := _REFUSED.search(line):
            reason = refused[2].removeprefix("Node Launch Exception ").rstrip(". ")
            failures.append(f"a {refused[1]!r} worker cannot be launched: {reason}")
        elif _SETUP_FAILED.search(line):
            failures.append("a worker's setup commands failed; `ray monitor` has their output")
    return failures, end


class WorkerWatch:
    """Starts a WorkerWait whenever no node has `resource`, as after spot workers are taken back."""

    def __init__(self, resource: str) -> None:
        self._resource = resource
        self._wait: WorkerWait | None = None
        self._next_check = time.monotonic() + POLL_SECONDS

    def check(self) -> None:
        if time.monotonic() < self._next_check:
            return
        self._next_check = time.monotonic() + POLL_SECONDS
        if ray.cluster_resources().get(self._resource):
            self._wait = None
        else:
            self._wait = self._wait or WorkerWait(f"the cluster has no {self._resource} worker, and none joined")
            self._wait.check()


def card_memory(n_gpus: int) -> int | None:
    """Return `devices.card_memory` of one of the cluster's GPUs. If none is up, launch workers for `n_gpus`."""
    from raysearch.search import devices  # Not at the top: the head imports this module, and needs no torch.

    if not ray.cluster_resources().get("GPU"):
        _launch_gpus(n_gpus)
    answer = ray.remote(devices.card_memory).options(num_gpus=0.01).remote()
    try:
        if not ray.wait([answer], timeout=30)[0]:
            logger.info("Waiting for a GPU; `ray status` says what holds them.")
        workers = WorkerWatch("GPU")
        while not ray.wait([answer], timeout=POLL_SECONDS)[0]:
            workers.check()
    except BaseException:
        # In a Ray that outlives this run, a waiting task would go on asking for a worker.
        # Never once it has answered: Ray aborts this process if a task is cancelled while its answer is being filed.
        ray.cancel(answer)
        raise
    return ray.get(answer)


def _launch_gpus(n_gpus: int) -> None:
    """Ask for all workers at once, and return when the first is up. Tune's trials then ask for the others."""
    wait = WorkerWait("no GPU worker joined")
    with _requested([{"GPU": 1}] * n_gpus) as request:
        logger.info(
            "Asked for %d GPU%s. A worker takes some minutes to start; the run gives up after %d.",
            *(n_gpus, "" if n_gpus == 1 else "s", JOIN_SECONDS // 60),
        )
        while not ray.cluster_resources().get("GPU"):
            request.renew.remote()
            wait.check()
            time.sleep(POLL_SECONDS)


@contextmanager
def _requested(bundles: list[dict[str, int]]) -> Iterator[Any]:
    lease = on_head(_Lease, lifetime="detached", namespace="raysearch").remote(LEASE_SECONDS)
    try:
        ray.get(lease.renew.remote())
        request_resources(bundles=bundles)
        yield lease
    finally:
        request_resources(bundles=[])
        ray.kill(lease)


class _Lease:
    """An actor that withdraws the resource request of a driver that was killed.

    Ray would keep it, and its workers, until `ray down`.
    """

    def __init__(self, seconds: float) -> None:
        self._renewed = threading.Event()
        itself = ray.get_runtime_context().current_actor
        threading.Thread(target=self._withdraw_on_silence, args=(seconds, itself), daemon=True).start()

    def renew(self) -> None:
        self._renewed.set()

    def _withdraw_on_silence(self, seconds: float, itself: Any) -> None:
        while self._renewed.wait(seconds):
            self._renewed.clear()
        request_resources(bundles=[])
        ray.kill(itself)
