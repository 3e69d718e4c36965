"""Several packs on one GPU at a time, each on a CUDA stream of its own.

Each pack has a thread, and the threads take turns: one runs until it has to wait for the device. So no pack launches
work while another captures a graph or changes torch's global settings, and the card still runs all that is queued.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from typing import Any

import torch
from torch import Tensor

MAX_STREAMS = 8

_turn, _thread = threading.Lock(), threading.local()


def side_by_side[T](jobs: Sequence[Callable[[], T]]) -> list[T]:
    """Run the jobs in turns, and return their results in order."""
    if len(jobs) == 1:
        return [jobs[0]()]
    futures = [_threads().submit(copy_context().run, _in_turns, job) for job in jobs]
    wait(futures)  # also if one raises, so that none is left on the device
    return [future.result() for future in futures]


def read(tensor: Tensor) -> Any:
    """Return `tensor.tolist()`. The other jobs of `side_by_side` run while this one waits for the device."""
    if not getattr(_thread, "takes_turns", False):
        return tensor.tolist()
    # Waiting for the stream itself would spin, and take the trial's core from the job whose turn it is.
    done = torch.cuda.Event(blocking=True) if tensor.is_cuda else None
    if done is not None:
        done.record(torch.cuda.current_stream(tensor.device))
    _turn.release()
    try:
        if done is not None:
            done.synchronize()
    finally:
        _turn.acquire()
    return tensor.tolist()


@contextmanager
def own_stream(device: torch.device) -> Iterator[None]:
    """Queue a GPU's work on this thread's stream. The default stream cannot be captured."""
    if device.type != "cuda":
        yield
        return
    if not hasattr(_thread, "stream"):
        _thread.stream = torch.cuda.Stream(device)
    outer = torch.cuda.current_stream(device)
    _thread.stream.wait_stream(outer)
    try:
        with torch.cuda.stream(_thread.stream):
            yield
    finally:
        outer.wait_stream(_thread.stream)


@cache
def _threads() -> ThreadPoolExecutor:
    """Return the thread pool that trains packs.

    Its threads are reused, since cuBLAS keeps a workspace for every pair of thread and stream that it has seen.
    """
    return ThreadPoolExecutor(MAX_STREAMS, "pack")


def _in_turns[T](job: Callable[[], T]) -> T:
    _thread.takes_turns = True
    with _turn:
        return job()
