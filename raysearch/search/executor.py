"""Runs searches on threads of this process, with the packs and the results of Ray Tune.

torch keeps autocast, gradient modes, the default device and denormal flushing for each thread. Packs train on threads
of their own, so they neither see the caller's settings nor change them.
"""

import logging
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache

import joblib
import torch

from raysearch.errors import RaysearchError
from raysearch.pretraining.acceleration import keep_freed_memory, use_one_core
from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.stopping import stop_request
from raysearch.runs.folder import RunFolder
from raysearch.runs.records import Selection
from raysearch.search import work
from raysearch.search.devices import card_memory, spoils_process
from raysearch.search.dispatch import Dispatcher, Search
from raysearch.search.placement import Node, Placement, place
from raysearch.search.work import FailedPack, Pack, TrainedPack, Workload

logger = logging.getLogger(__name__)

# On Windows, Ctrl-C cannot end a wait that has no timeout.
_WAKE_SECONDS = 0.5


@dataclass(frozen=True)
class InProcess:
    """The CPUs and GPU that a search may use in this process. It trains on one GPU at most."""

    cpus: int | None = None  # None is every core that this process may use
    gpus_per_trial: float | None = None  # 0 trains on CPUs; None uses a GPU if there is one


def run_in_process(
    searches: Sequence[Search],
    candidates: Sequence[Candidate],
    workloads: Mapping[tuple[str, int], Workload],
    folder: RunFolder,
    compute: InProcess,
    on_progress: Callable[[int], None] = lambda n_done: None,
) -> list[Selection]:
    """Train the models that the folder's journal lacks, and return each search's picks.

    `candidates` show the shapes that the searches may ask for; `on_progress` gets the number of models done.
    """
    dispatcher = Dispatcher.resuming(searches, folder)
    if dispatcher.finished:
        return dispatcher.selections
    node = Node(compute.cpus or joblib.cpu_count(), compute.gpus_per_trial != 0 and torch.cuda.is_available())
    matrices = [workload.matrix for workload in workloads.values()]
    placement = place(candidates, matrices, [node], card_memory, compute.gpus_per_trial)
    # A GPU takes one trial, whose packs overlap on CUDA streams. torch.compile traces in one thread at a time.
    if placement.gpus or any(candidate.compiled for candidate in candidates):
        placement = replace(placement, slots=1)
    logger.info("Training in this process, with %s.", placement.description)
    on_progress(dispatcher.n_done)
    _train_until_finished(dispatcher, workloads, placement, lambda: on_progress(dispatcher.n_done))
    return dispatcher.selections


def _train_until_finished(
    dispatcher: Dispatcher,
    workloads: Mapping[tuple[str, int], Workload],
    placement: Placement,
    on_trial: Callable[[], None],
) -> None:
    device, stop = torch.device("cuda" if placement.gpus else "cpu"), threading.Event()
    running: dict[Future[list[TrainedPack | FailedPack]], list[Pack]] = {}
    with _threads_for(placement) as threads:
        try:
            while not dispatcher.finished:
                while len(running) < placement.slots and (packs := dispatcher.next_trial(placement, workloads)):
                    tables = [workloads[pack.split] for pack in packs]
                    running[threads.submit(_train, packs, tables, device, stop)] = packs
                for trial in wait(running, _WAKE_SECONDS, FIRST_COMPLETED).done:
                    dispatcher.complete_trial(running.pop(trial), trial.result())
                    on_trial()
        finally:
            stop.set()
            wait([trial for trial in running if not trial.cancel()])


def _train(
    packs: list[Pack], workloads: list[Workload], device: torch.device, stop: threading.Event
) -> list[TrainedPack | FailedPack]:
    stop_request.set(stop)
    try:
        return work.train_packs(packs, workloads, device)
    except Exception as error:
        if not spoils_process(error):
            raise
        raise RaysearchError(
            f"the GPU failed ({str(error).splitlines()[0]}), and this process cannot use it again. "
            "Restart Python; a run folder keeps the finished models."
        ) from error


@contextmanager
def _threads_for(placement: Placement) -> Iterator[ThreadPoolExecutor]:
    if placement.gpus:
        yield _gpu_thread()
        return
    with ThreadPoolExecutor(placement.slots, "raysearch", _prepare_thread) as threads:
        yield threads


@cache
def _gpu_thread() -> ThreadPoolExecutor:
    """Return the thread that all searches share, since a CUDA graph cannot be captured while another pack launches."""
    return ThreadPoolExecutor(1, "raysearch-gpu", _prepare_thread)


def _prepare_thread() -> None:
    """Set up this thread alone as `claim_device` sets up a Tune worker."""
    torch.set_flush_denormal(True)
    keep_freed_memory()
    use_one_core()
