"""Label-free measures of an embedding. Higher is better for each."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from raysearch.pretraining.products import product

# Rows compared with all others at one time, which bounds uniformity's memory.
_ROWS_AT_ONCE = 256


def uniformity(embedding: Tensor, t: float = 2.0) -> Tensor:
    """Measure how evenly rows spread over the unit sphere (Wang & Isola, 2020).

    This is the negated log of the mean Gaussian potential over distinct pairs.

    The input is (models, rows, width); the result is (models,), and 0 when all rows coincide.
    """
    points = F.normalize(embedding, dim=-1)
    # A row of zeros stays at the origin, so lengths are not all 1.
    lengths, n_rows, sums = points.square().sum(-1), points.shape[1], []
    for first in range(0, n_rows, _ROWS_AT_ONCE):
        some = slice(first, first + _ROWS_AT_ONCE)
        exponents = product(points[:, some], points.mT).mul_(2 * t).sub_(t * lengths[:, None])
        exponents -= t * lengths[:, some, None]
        exponents.diagonal(first, 1, 2).fill_(-torch.inf)
        sums.append(exponents.logsumexp((1, 2)))
    return math.log(n_rows * (n_rows - 1)) - torch.stack(sums).logsumexp(0)


def alignment(anchor: Tensor, positive: Tensor) -> Tensor:
    """Negated mean squared distance between two views on the unit sphere (Wang & Isola, 2020).

    Both inputs are (models, rows, width); the result is (models,), at most 0. A collapsed encoder
    scores 0, so never read it without uniformity.
    """
    return -(F.normalize(anchor, dim=-1) - F.normalize(positive, dim=-1)).square().sum(-1).mean(1)


def effective_rank(embedding: Tensor) -> Tensor:
    """Measure how many dimensions the rows span (Roy & Vetterli, 2007).

    This is the exponential of the entropy of the centred rows' singular values.

    The input is (models, rows, width); the result is (models,): 0 when all rows coincide, NaN if any is not finite.
    """
    finite = embedding.isfinite().all(2).all(1)
    rows = torch.where(finite[:, None, None], embedding, 0).double()
    rows = rows - rows.mean(1, keepdim=True)
    gram = rows @ rows.mT if rows.shape[1] < rows.shape[2] else rows.mT @ rows
    singular = torch.linalg.eigvalsh(gram).clamp_min(0).sqrt()
    total = singular.sum(1, keepdim=True)
    rank = torch.where(total[:, 0] > 0, torch.special.entr(singular / total).sum(1).exp(), 0)
    return torch.where(finite, rank, torch.nan)
