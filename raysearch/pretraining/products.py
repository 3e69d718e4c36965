"""Matrix products, through oneDNN where a CPU multiplies in float32.

torch gives those to MKL, which uses AVX-512 on Intel's processors only and so takes twice as long on AMD's.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor

# Multiplications in one model's product, under which a call to oneDNN costs more than it saves.
_MIN_SIZE = 2**21


def product(left: Tensor, right: Tensor, bias: Tensor | None = None, *, relu: bool = False) -> Tensor:
    """Multiply (models, rows, in) by (models, in, out), add a bias of (models, 1, out), and apply ReLU if asked."""
    if _suits_onednn(left, right):
        return _OneDnnProduct.apply(left, right, bias, relu)
    result = torch.bmm(left, right) if bias is None else torch.baddbmm(bias, left, right)
    return result.relu_() if relu else result


def _suits_onednn(left: Tensor, right: Tensor) -> bool:
    return (
        not torch.compiler.is_compiling()
        and left.is_cpu
        and left.dtype == right.dtype == torch.float32
        and not torch.is_autocast_enabled("cpu")
        and left.shape[1] * left.shape[2] * right.shape[2] >= _MIN_SIZE
        and _has_avx512()
    )


@cache
def _has_avx512() -> bool:
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def _multiply(left: Tensor, right: Tensor, bias: Tensor | None = None, relu: bool = False) -> Tensor:
    results = [
        # The operator that torch.compile uses for a linear layer. It is fast for dense operands only.
        torch.ops.mkldnn._linear_pointwise(
            left[model].contiguous(),
            matrix.T if matrix.T.is_contiguous() else matrix.contiguous().T,
            None if bias is None else bias[model, 0],
            "relu" if relu else "none",
            [],
            "",
        )
        for model, matrix in enumerate(right)
    ]
    return results[0].unsqueeze_(0) if len(results) == 1 else torch.stack(results)


class _OneDnnProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, left: Tensor, right: Tensor, bias: Tensor | None, relu: bool) -> Tensor:
        result = _multiply(left, right, bias, relu)
        context.save_for_backward(left, right, result if relu else None)
        return result

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor | None, Tensor | None, None]:
        left, right, activated = context.saved_tensors
        gradient = gradients[0] if activated is None else torch.ops.aten.threshold_backward(gradients[0], activated, 0)
        for_left, for_right, for_bias, _ = context.needs_input_grad
        return (
            _multiply(gradient, right.mT) if for_left else None,
            _multiply(left.mT, gradient) if for_right else None,
            gradient.sum(1, keepdim=True) if for_bias else None,
            None,
        )
