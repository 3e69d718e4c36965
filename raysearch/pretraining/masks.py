"""Linear layers with a random mask for each row, as STab's two views use.

Each maps x (models, rows, in) and weight (models, in, out) to (models, rows, out), with one drop rate for each
model. None rescales what is kept. All models of a pack threshold or scale the same noise.
"""

from collections.abc import Callable, Iterator
from typing import Any, Literal

import torch
from torch import Tensor

from raysearch.pretraining.products import product
from raysearch.pretraining.random_streams import DeviceStream

Mask = Literal["dropconnect", "gaussian", "dropout"]
# Weights whose masks exist at one time: what a CPU's cache holds, or enough to keep a GPU busy.
MASK_CHUNK = {"cpu": 2**18, "cuda": 2**24}


def draw_noise(mask: Mask, n_rows: int, n_in: int, n_out: int, random_stream: DeviceStream) -> Tensor:
    """Draw all that is random in one pass through one layer."""
    match mask:
        case "dropconnect":
            return random_stream.words(n_rows, n_in + n_out)
        case "gaussian":
            return random_stream.normal(n_rows, n_out)
        case "dropout":
            return random_stream.uniform(n_rows, n_in)


def dropconnect(x: Tensor, weight: Tensor, rates: Tensor, noise: Tensor) -> Tensor:
    """Multiply `x` by `weight`, dropping a different random subset of the weights for every row."""
    return _DropConnect.apply(x.to(weight.dtype), weight, rates, noise)


def gaussian(x: Tensor, weight: Tensor, rates: Tensor, noise: Tensor) -> Tensor:
    """Approximate `dropconnect` by a normal with the same mean and variance, which costs two matrix products."""
    drop = rates[:, None, None]
    # The floor keeps the square root's gradient finite on a row of zeros.
    spread = (product(x.square(), weight.square()) + 1e-20).sqrt()
    return torch.addcmul((1 - drop) * product(x, weight), (drop * (1 - drop)).sqrt() * noise, spread)


def dropout(x: Tensor, weight: Tensor, rates: Tensor, noise: Tensor) -> Tensor:
    """Multiply `x` by `weight`, dropping a different random subset of the input units for every row."""
    return product(x * (noise >= rates[:, None, None]), weight)


MASKS: dict[Mask, Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]] = {
    "dropconnect": dropconnect,
    "gaussian": gaussian,
    "dropout": dropout,
}


def kept_weights(keys: Tensor, n_in: int, rates: Tensor) -> Tensor:
    """Return DropConnect's mask as (models, rows, in, out), true for a kept weight.

    A weight's draw is a hash of two random keys of its row, its input's and its output's. So it can be made again
    from them, and torch.compile can compute it inside the kernel that uses it.
    """
    random_stream = (keys[:, :n_in, None] ^ keys[:, None, n_in:]) * 0x7FEB352D
    random_stream = (random_stream ^ (random_stream >> 15)) * 0x2C1B3C6D
    return random_stream >= (rates.double() * 2**32 - 2**31).int()[:, None, None, None]


def _row_chunks(n_rows: int, weight: Tensor) -> Iterator[slice]:
    size = n_rows if torch.compiler.is_compiling() else max(1, MASK_CHUNK[weight.device.type] // weight.numel())
    return (slice(first, first + size) for first in range(0, n_rows, size))


class _DropConnect(torch.autograd.Function):
    """DropConnect that recomputes its masks in the backward pass.

    Storing them would take rows x in x out cells a layer.
    """

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, rates: Tensor, keys: Tensor) -> Tensor:
        context.save_for_backward(x, weight, rates, keys)
        parts = [
            (x[:, rows, :, None] * weight[:, None] * kept_weights(keys[rows], x.shape[2], rates)).sum(2)
            for rows in _row_chunks(len(keys), weight)
        ]
        return torch.cat(parts, dim=1)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None, None]:
        x, weight, rates, keys = context.saved_tensors
        of_x, of_weight = [], torch.zeros_like(weight)
        for rows in _row_chunks(len(keys), weight):
            flowing = gradients[0][:, rows, None] * kept_weights(keys[rows], x.shape[2], rates)
            of_x.append((flowing * weight[:, None]).sum(3))
            of_weight += (flowing * x[:, rows, :, None]).sum(1)
        return torch.cat(of_x, dim=1), of_weight, None, None
