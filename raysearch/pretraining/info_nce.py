"""The contrastive loss on cosine similarity: Eq. 3 of Khoeini, Peng and Ester (2024)."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from raysearch.pretraining.products import product


def info_nce(views: Tensor, temperature: Tensor, *, both_views: bool = True) -> Tensor:
    """Return each model's InfoNCE loss.

    `views` is (models, 2 x rows, width): the anchors, then their positives. `temperature` and the result are (models,).

    With `both_views`, every row of either view is an anchor, and all other rows of both are its negatives.
    Without, the clean rows are the anchors and the other corrupted rows their negatives.
    """
    if both_views:
        return _BothViews.apply(views, temperature)
    anchor, positive = F.normalize(views, dim=-1).chunk(2, dim=1)
    logits = product(anchor, positive.mT).to(temperature.dtype) / temperature[:, None, None]
    return -logits.log_softmax(-1).diagonal(0, 1, 2).mean(1)


class _BothViews(torch.autograd.Function):
    """InfoNCE over both views, with a hand-written backward pass.

    The logits are symmetric, so their gradient takes one matrix product where autograd would take two.
    """

    @staticmethod
    def forward(context: Any, views: Tensor, temperature: Tensor) -> Tensor:
        exact = views.to(temperature.dtype, copy=True)
        lengths = torch.linalg.vector_norm(exact, dim=-1, keepdim=True).clamp_min_(1e-12)
        scale = temperature.rsqrt()[:, None, None] / lengths
        points = exact.mul_(scale).to(views.dtype)
        logits = product(points, points.mT).to(temperature.dtype)
        logits.diagonal(0, 1, 2).fill_(-torch.inf)
        probabilities = logits.softmax(-1)
        context.save_for_backward(exact, points, probabilities, scale, temperature)
        # A partner's probability can round to zero, and a row's highest cannot.
        log_sums = logits.amax(-1) - probabilities.amax(-1).log()
        return log_sums.mean(1) - _partners(logits)[0].mean(1)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        exact, points, probabilities, scale, temperature = context.saved_tensors
        of_logits = probabilities + probabilities.mT
        for partners in _partners(of_logits):
            partners.sub_(2)
        of_points = product(of_logits.to(points.dtype), points).to(scale.dtype)
        # A row's length does not matter, so the part of its gradient that lies along it is removed.
        along = (of_points * exact).sum(-1, keepdim=True) * temperature[:, None, None]
        of_points.addcmul_(exact, -along).mul_(scale * gradients[0][:, None, None] / points.shape[1])
        return of_points.to(points.dtype), None


def _partners(pairs: Tensor) -> tuple[Tensor, Tensor]:
    """Return the two diagonals of a similarity matrix that pair each row with its other view, without copying."""
    n_rows = pairs.shape[1] // 2
    return pairs.diagonal(n_rows, 1, 2), pairs.diagonal(-n_rows, 1, 2)
