"""Shields an estimator from the torch modes of the thread that calls it."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch


@contextmanager
def plain_torch() -> Iterator[None]:
    """Run with gradients, in full precision and on the CPU by default. Only this thread is affected."""
    # A device context slows every operation, so it is entered only to undo the caller's.
    on_cpu = nullcontext() if torch.get_default_device().type == "cpu" else torch.device("cpu")
    with on_cpu, torch.inference_mode(False), torch.enable_grad(), torch.autocast("cpu", enabled=False):
        yield
