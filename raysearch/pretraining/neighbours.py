"""Each row's nearest other rows."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from raysearch.pretraining.device_matrix import CompactTensor
from raysearch.pretraining.products import product

# The search compares all pairs of rows.
MAX_ROWS = 20_000
_ROWS_AT_ONCE = 512
# Few, so that the processor's cache holds them while every row looks its inputs up in them.
_COMPACT_ROWS_AT_ONCE = 64


def nearest_rows(rows: Tensor | CompactTensor, count: int) -> Tensor:
    """Return the numbers of each row's nearest rows by Euclidean distance, as (rows, count).

    Only the first `MAX_ROWS` rows take part. With fewer than `count` other rows, all of them are returned.
    """
    n_rows = min(len(rows), MAX_ROWS)
    found, first = torch.empty(n_rows, min(count, n_rows - 1), dtype=torch.int64, device=rows.device), 0
    for closeness in _compact_closeness(rows) if isinstance(rows, CompactTensor) else _closeness(rows[:MAX_ROWS]):
        closeness.diagonal(first).fill_(-torch.inf)
        found[first : first + len(closeness)] = closeness.topk(found.shape[1]).indices
        first += len(closeness)
    return found


def _closeness(rows: Tensor) -> Iterator[Tensor]:
    """Yield blocks of (some rows, all rows) similarities, which fall as the Euclidean distance grows."""
    half_lengths = torch.linalg.vector_norm(rows, dim=1).square() / 2
    for some in rows.split(_ROWS_AT_ONCE):
        yield product(some[None], rows.T[None], -half_lengths[None, None])[0]


def _compact_closeness(rows: CompactTensor) -> Iterator[Tensor]:
    """Yield the blocks of `_closeness` for compact rows, by a sparse product that skips the zeros of one-hot codes."""
    positions, values = rows.entries(stored := rows.stored[:MAX_ROWS])
    half_lengths = torch.linalg.vector_norm(values, dim=1).square() / 2
    for some in stored.split(_COMPACT_ROWS_AT_ONCE):
        products = F.embedding_bag(positions, rows.expanded(some).T.contiguous(), per_sample_weights=values, mode="sum")
        yield products.T.contiguous().sub_(half_lengths)
