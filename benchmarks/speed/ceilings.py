"""What no implementation of a contrastive step can beat, as contenders that count models' steps."""

from itertools import pairwise

import torch

from benchmarks.speed.baselines import BATCH_SIZE, DEPTH
from benchmarks.speed.timing import Contender
from raysearch.pretraining.products import product

_VIEWS = 2 * BATCH_SIZE
# In float32: Adam reads four values and writes three, a gradient is written, and each pass reads the weight.
_BYTES_A_WEIGHT = 4 * (7 + 1 + 2)
# In bfloat16: a layer's output and its gradient are each written once and read once.
_BYTES_AN_ACTIVATION = 2 * 4


def _layers(n_inputs: int, width: int) -> list[tuple[int, int]]:
    return list(pairwise([n_inputs, *[width] * (DEPTH + 2)]))


def matrix_products(n_inputs: int, width: int, n_models: int, dtype: torch.dtype, device: torch.device) -> Contender:
    """A step's products alone, by the fastest kernel that we know, on a few operands that stay in the cache."""

    def operand(*shape: int) -> torch.Tensor:
        return torch.randn(n_models, *shape, dtype=dtype, device=device)

    rows, hidden, probabilities = operand(_VIEWS, n_inputs), operand(_VIEWS, width), operand(_VIEWS, _VIEWS)
    first, later = operand(n_inputs, width), operand(width, width)
    # The first layer's input needs no gradient, and the symmetric logits need one product for theirs.
    products = [(rows, first), (rows.mT, hidden), (hidden, hidden.mT), (probabilities, hidden)]
    products += [(hidden, later), (hidden, later.mT), (hidden.mT, hidden)] * (len(_layers(n_inputs, width)) - 1)

    if device.type == "cpu" and dtype == torch.float32:
        # Or the ceiling would pay for the transposing that oneDNN's kernel needs.
        products = [(left.contiguous(), right) for left, right in products]

    def multiply() -> int:
        for left, right in products:
            product(left, right)
        return n_models

    return multiply


def memory_traffic(n_inputs: int, width: int, n_models: int, device: torch.device) -> Contender:
    """A plain copy that moves as many bytes as a step must."""
    n_bytes = sum(
        _BYTES_A_WEIGHT * n_in * n_out + _BYTES_AN_ACTIVATION * _VIEWS * n_out
        for n_in, n_out in _layers(n_inputs, width)
    )
    source, target = torch.zeros(2, n_models, n_bytes // 8, device=device)
    return lambda: len(target.copy_(source))
