"""CUDA graphs imitated on a CPU, to test and to count what a GPU's host would do.

A capture records torch's operators with their arguments, and a replay runs them again on the same tensors. As on a
GPU, no Python runs in a replay, so a value that came from the host stays as it was captured.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves

from raysearch.pretraining import graphs, products
from raysearch.pretraining.random_streams import DeviceStream

aten = torch.ops.aten
_WAITS = {aten._local_scalar_dense.default, aten.nonzero.default, aten._unique2.default}


def _tensors(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


class _Recording(TorchDispatchMode):
    def __init__(self, counts: Counter[str]) -> None:
        super().__init__()
        self._counts, self._calls, self._memory = counts, [], {}

    def __torch_dispatch__(self, operator: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if operator in _WAITS or operator is aten.lift_fresh.default:
            raise RuntimeError(f"{operator} copies between host and device, which a capture forbids")
        for storage in (tensor.untyped_storage() for tensor in _tensors((arguments, options))):
            if storage.data_ptr() not in self._memory:
                self._memory[storage.data_ptr()] = storage, storage.clone()
        result = operator(*arguments, **options or {})
        if not operator.is_view:
            self._calls.append((operator, arguments, options or {}, result))
        return result

    def undo(self) -> None:
        for storage, saved in self._memory.values():
            storage.copy_(saved)

    @torch.no_grad()
    def replay(self) -> None:
        self._counts["launches"] += 1
        with _disable_current_modes():
            for operator, arguments, options, result in self._calls:
                for held, new in zip(_tensors(result), _tensors(operator(*arguments, **options)), strict=True):
                    if held.data_ptr() != new.data_ptr():
                        held.data.copy_(new)


class Counting(TorchDispatchMode):
    """Counts the operators that would launch a kernel or wait for the device."""

    def __init__(self, counts: Counter[str]) -> None:
        super().__init__()
        self._counts = counts

    def __torch_dispatch__(self, operator: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        self._counts["waits" if operator in _WAITS else "launches"] += not operator.is_view
        return operator(*arguments, **options or {})


@contextmanager
def imitated_graphs(*, enabled: bool = True) -> Iterator[Counter[str]]:
    """Let a CPU take the GPU's path. Yields counts of captures, of launches and of waits."""
    counts: Counter[str] = Counter()
    tolist = torch.Tensor.tolist

    def capture(self: graphs.Graphs, function: Callable[[], None]) -> Callable[[], None]:
        counts["captures"] += 1
        recording = _Recording(counts)
        try:
            with recording:
                function()
        finally:
            recording.undo()
        return recording.replay

    def read(tensor: torch.Tensor) -> Any:
        counts["waits"] += 1
        return tolist(tensor)

    with (
        patch.object(graphs, "can_capture", lambda device: enabled),
        patch.object(graphs.Graphs, "capture", capture),
        patch.dict(graphs.failures, clear=True),
        patch.object(torch.Tensor, "tolist", read),
        # What only a CPU does.
        patch.object(products, "_has_avx512", lambda: False),
        patch.object(DeviceStream, "permutations", lambda self, *shape: self._bits(shape).argsort()),
    ):
        yield counts
