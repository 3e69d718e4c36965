"""Random numbers keyed by seed, purpose and step.

No draw depends on an earlier one, so every model with one seed sees the same numbers whichever pack it is in.
"""

import hashlib
import math
import zlib
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor


def _int64(value: int) -> int:
    return (value + 2**63) % 2**64 - 2**63


# The constants of SplitMix64 (Steele, Lea and Flood, 2014), and the distance between two steps in its sequence.
_INCREMENT = _int64(0x9E3779B97F4A7C15)
_ROUNDS = ((30, _int64(0xBF58476D1CE4E5B9)), (27, _int64(0x94D049BB133111EB)))
_STEP_INCREMENT = _int64(_INCREMENT << 32)


@dataclass(frozen=True)
class RandomStream:
    """A named stream of random numbers."""

    seed: int
    purpose: tuple[int, ...] = ()

    def of(self, *purpose: str | int) -> "RandomStream":
        """Return the independent stream with this name, as in `stream.of("validation", 3)`."""
        words = (zlib.crc32(word.encode()) if isinstance(word, str) else word for word in purpose)
        return RandomStream(self.seed, (*self.purpose, *words))

    def on_host(self) -> np.random.Generator:
        """Return a NumPy generator, for draws that are made outside a training step."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=self.purpose))

    def generator(self, device: torch.device) -> torch.Generator:
        """Return a torch generator, for modules that need one. A step that uses it cannot be a CUDA graph."""
        return torch.Generator(device).manual_seed(int(self.on_host().integers(2**63)))

    def at(self, step: Tensor) -> "DeviceStream":
        """Return this stream's numbers for a step, which is an int64 scalar on the device that makes them."""
        return DeviceStream(self, step)

    def on(self, device: torch.device) -> "DeviceStream":
        """Return this stream's numbers on a device, for draws that belong to no step."""
        return self.at(torch.zeros((), dtype=torch.int64, device=device))


@dataclass(frozen=True)
class DeviceStream:
    """Random tensors as a hash of the stream, the step and each cell's position.

    The step is a tensor and there is no state, so a replayed CUDA graph draws anew, and every device draws the same.
    Asking one stream twice gives the same numbers: give each draw a name of its own with `of`.
    """

    stream: RandomStream
    step: Tensor

    def of(self, *purpose: str | int) -> "DeviceStream":
        """Return the independent stream with this name, at the same step."""
        return replace(self, stream=self.stream.of(*purpose))

    def uniform(self, *shape: int) -> Tensor:
        """Draw float32 values strictly between 0 and 1."""
        return (self._bits(shape) >> 41).float().add_(2**22 + 0.5).mul_(2**-23)

    def normal(self, *shape: int) -> Tensor:
        """Draw standard normal float32 values."""
        return (self._bits(shape) >> 41).float().add_(0.5).mul_(2**-22).erfinv_().mul_(math.sqrt(2))

    def integers(self, high: int, *shape: int) -> Tensor:
        """Draw int64 values from 0 to `high` - 1, where `high` is under 2**31."""
        return (self._bits(shape) >> 32).add_(2**31).mul_(high) >> 32

    def words(self, *shape: int) -> Tensor:
        """Draw int32 values over their whole range."""
        return (self._bits(shape) >> 32).int()

    def permutations(self, count: int, size: int) -> Tensor:
        """Draw (count, size), each row an order of the numbers under `size`."""
        keys = self._bits((count, size))
        # NumPy's sort is vectorised, and five times as fast as torch's on a CPU.
        return torch.from_numpy(keys.numpy().argsort()) if keys.is_cpu else keys.argsort()

    def _bits(self, shape: tuple[int, ...]) -> Tensor:
        name = " ".join(str(int(word)) for word in (self.stream.seed, *self.stream.purpose))
        key = int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest(), signed=True)
        bits = torch.arange(math.prod(shape), device=self.step.device).mul_(_INCREMENT)
        bits += self.step * _STEP_INCREMENT + key
        for shift, factor in _ROUNDS:
            bits.bitwise_xor_(bits >> shift).mul_(factor)
        return bits.view(shape)
