"""Each row's nearest other rows."""

import torch
from torch import Tensor

from raysearch.pretraining.products import product

# The search compares all pairs of rows.
MAX_ROWS = 20_000
_ROWS_AT_ONCE = 512


def nearest_rows(rows: Tensor, count: int) -> Tensor:
    """(rows, count) row numbers by Euclidean distance, or all other rows where there are fewer."""
    half_lengths, found = torch.linalg.vector_norm(rows, dim=1).square() / 2, []
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        closeness = product(rows[None, first : first + _ROWS_AT_ONCE], rows.T[None], -half_lengths[None, None])[0]
        closeness.diagonal(first).fill_(-torch.inf)
        found.append(closeness.topk(min(count, len(rows) - 1)).indices)
    return torch.cat(found)
