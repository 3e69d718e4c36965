"""Settings that make a step faster, and change its result by rounding alone."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial

import torch
from torch import Tensor

from raysearch.pretraining.candidates import Precision

# Each table, method and size of pack needs a graph, and one process serves many of them.
_MAX_GRAPHS = 256
_setting_threads = threading.Lock()


def precision_on(device: torch.device, precision: Precision) -> Precision:
    """Resolve "auto" for this device. Without instructions of its own, bfloat16 is slower than float32."""
    if precision != "auto":
        return precision
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        # Only oneDNN's kernels use those instructions.
        native = torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return "bfloat16" if native else "float32"


@contextmanager
def tensor_cores() -> Iterator[None]:
    """Let a GPU multiply float32 matrices as TF32. Scores are taken outside, in full precision."""
    matmul = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    try:
        yield
    finally:
        matmul.fp32_precision = before


def compiled(loss: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Return `loss` with its kernels fused by torch.compile."""
    # Each time, since torch keeps its settings for each thread and context.
    torch.compiler.config.recompile_limit = _MAX_GRAPHS
    return partial(_compiled_call(), loss)


@cache
def _compiled_call() -> Callable[..., Tensor]:
    return torch.compile(lambda loss, *arguments: loss(*arguments), fullgraph=True, dynamic=False)


def keep_freed_memory() -> None:
    """Make glibc keep freed memory, instead of faulting its pages in again at each step.

    Freeing one large block makes it keep later ones.
    """
    torch.empty(30 * 2**20, dtype=torch.uint8)


def use_one_core() -> None:
    """Make torch compute on one core in this thread, and leave other threads as they are."""
    with _setting_threads:
        default = torch.get_num_threads()
        torch.set_num_threads(1)
        # That also set the count that new threads start with. Another thread can put it back, and leave ours at 1.
        restoring = threading.Thread(target=torch.set_num_threads, args=(default,))
        restoring.start()
        restoring.join()
