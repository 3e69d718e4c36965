"""A function that a GPU replays as one CUDA graph, once a replay has matched an eager call."""

import gc
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import torch
from torch import Tensor

logger = logging.getLogger(__name__)

# Kernels that add atomically differ from run to run: by this share of a call's change, or of the values themselves.
_CHANGE_TOLERANCE, _VALUE_TOLERANCE = 0.05, 1e-5
# What this process could not speed up, with the reason. It is not tried again.
failures: dict[str, str] = {}
# After a failed capture, torch 2.11's allocators keep a pointer to the graph.
_failed_graphs: list[torch.cuda.CUDAGraph] = []


def can_capture(device: torch.device) -> bool:
    return device.type == "cuda"


def give_up(name: str, error: Exception) -> None:
    """Record and log, once, that `name` runs without its speed-up."""
    if name not in failures:
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
        failures[name] = f"{name} failed ({cause}). Training goes on without it, more slowly."
        logger.warning("%s", failures[name])


class Graphs:
    """A factory of CUDA graphs that share one memory pool. They must run one after another, on the current stream."""

    def __init__(self, name: str, *, enabled: bool) -> None:
        self.name, self._enabled = f"The CUDA graph of {name}", enabled
        self._pool: Any = None

    @property
    def enabled(self) -> bool:
        return self._enabled and self.name not in failures

    def capture(self, function: Callable[[], None]) -> Callable[[], Any]:
        """Record the kernels that `function` launches, without running them, and return what replays them."""
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
        self._pool = self._pool or torch.cuda.graph_pool_handle()
        # Other threads may be waiting for their own streams, which the default mode forbids.
        capturing = torch.cuda.graph(graph, self._pool, stream, capture_error_mode="thread_local")
        try:
            with _collector_paused(), _own_workspaces(), capturing:
                function()
        except Exception:
            _failed_graphs.append(graph)
            # torch 2.11's allocator would go on believing in the capture, and never free its cache again.
            with suppress(RuntimeError):
                torch._C._cuda_endAllocateToPool(stream.device.index, self._pool)
            graph.reset()
            raise
        return graph.replay


@contextmanager
def _own_workspaces() -> Iterator[None]:
    """Make cuBLAS take its workspaces from the graph's pool. Freeing any graph frees those of its whole stream."""
    torch._C._cuda_clearCublasWorkspaces()
    try:
        yield
    finally:
        torch._C._cuda_clearCublasWorkspaces()


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Keep the garbage collector from freeing an old graph, which would break a capture."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Replayed:
    """Calls a function that works in place: eagerly at first, and from the second call on as a graph.

    `state` lists every tensor that the function writes, in groups of like size such as all weights.
    """

    def __init__(self, function: Callable[[], None], state: Sequence[Sequence[Tensor]], graphs: Graphs) -> None:
        self._function, self._graphs = function, graphs
        self._state = [[tensor.detach() for tensor in group] for group in state]
        self._replay: Callable[[], Any] | None = None
        self._is_warm = False

    def __call__(self) -> None:
        if self._replay:
            self._replay()
        elif self._is_warm and self._graphs.enabled:
            self._capture()
        else:
            # The first call also makes what a capture cannot: cached tensors, workspaces and compiled kernels.
            self._function()
            self._is_warm = True

    def _capture(self) -> None:
        before = self._copy()
        self._function()
        eager = self._copy()
        try:
            self._restore(before)
            replay = self._graphs.capture(self._function)
            replay()
            if not torch.stack([_agree(*groups) for groups in zip(self._state, eager, before, strict=True)]).all():
                raise RuntimeError("its first replay differs from an eager call")
            self._replay = replay
        except torch.OutOfMemoryError:
            raise
        except Exception as error:
            give_up(self._graphs.name, error)
            self._restore(eager)

    def _copy(self) -> list[list[Tensor]]:
        return [[tensor.clone() for tensor in group] for group in self._state]

    def _restore(self, copy: list[list[Tensor]]) -> None:
        for group, saved in zip(self._state, copy, strict=True):
            torch._foreach_copy_(group, saved)


def _agree(replayed: Sequence[Tensor], eager: Sequence[Tensor], before: Sequence[Tensor]) -> Tensor:
    """Compare one group of tensors. What an eager call leaves not finite, as in a diverged model, does not count."""
    lengths = []
    for found, expected, start in zip(replayed, eager, before, strict=True):
        ignored = ~(expected.isfinite() & start.isfinite())
        parts = found - expected, expected - start, expected
        lengths.append(torch.stack([part.masked_fill(ignored, 0).float().norm() for part in parts]))
    gap, change, size = torch.stack(lengths).norm(dim=0)
    return gap <= _CHANGE_TOLERANCE * change + _VALUE_TOLERANCE * size
