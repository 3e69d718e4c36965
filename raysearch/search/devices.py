"""The device that Ray assigned to this process."""

import torch

from raysearch.pretraining.acceleration import keep_freed_memory, precision_on
from raysearch.pretraining.candidates import Precision

# What a process takes on a card before its first tensor.
CUDA_CONTEXT_BYTES = 600 * 2**20
# torch's CPU allocator, the CUDA runtime and cuBLAS each raise a RuntimeError of their own wording.
_OUT_OF_MEMORY = ("can't allocate memory", "out of memory", "_ALLOC_FAILED")


def card_memory() -> int | None:
    """Return the GPU's memory in bytes, or None if torch cannot use the GPU."""
    return torch.cuda.get_device_properties(0).total_memory if torch.cuda.is_available() else None


def tensor_bytes(card: int, gpu_share: float) -> float:
    """Return the bytes that a fraction of a GPU leaves for tensors, after the CUDA context."""
    return max(card * gpu_share - CUDA_CONTEXT_BYTES, 0.0)


def claim_device(gpu_share: float) -> torch.device:
    """Set this process up for training and return its device.

    Ray's GPU fractions only schedule, so torch is told to keep to the same fraction of the GPU's memory.
    """
    torch.set_num_threads(1)
    # Adam's moments of dead units decay into denormals, which many CPUs handle slowly.
    torch.set_flush_denormal(True)
    keep_freed_memory()
    if not gpu_share:
        return torch.device("cpu")
    if (card := card_memory()) is None:
        raise RuntimeError("torch cannot use this node's GPU")
    torch.cuda.set_per_process_memory_fraction(tensor_bytes(card, gpu_share) / card)
    return torch.device("cuda")


def device_name(device: torch.device, precision: Precision) -> str:
    """Return the hardware and the precision in which it trains, as a result's `device` column shows them."""
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"
    return f"{hardware} ({precision_on(device, precision)})"


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(each in str(error) for each in _OUT_OF_MEMORY)


def spoils_process(error: Exception) -> bool:
    """Return whether this is a CUDA error after which every later call, and so every later pack, can fail too."""
    return "CUDA error" in str(error) and not is_out_of_memory(error)
