"""Rank scaling: numeric inputs are blended with their ranks among the training rows, which reduces skew."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

N_KNOTS = 65
_Z_LIMIT = 4.0


@dataclass(frozen=True)
class RankScaler:
    """Each numeric input's empirical distribution function (ECDF), interpolated linearly between knots."""

    numeric: Tensor  # (numeric inputs,) their positions
    knots: Tensor  # (numeric inputs, knots)
    levels: Tensor  # (numeric inputs, knots): the share of rows below the knot, where ties count half

    @classmethod
    def fit(cls, rows: Tensor, is_numeric: Tensor) -> Self:
        numeric = is_numeric.nonzero()[:, 0]
        ordered = rows.T[numeric].contiguous().sort().values
        knots = ordered[:, torch.linspace(0, len(rows) - 1, N_KNOTS).round().long()].contiguous()
        below, up_to = (torch.searchsorted(ordered, knots, side=side) for side in ("left", "right"))
        return cls(numeric, knots, (below + up_to).to(rows.dtype) / (2 * len(rows)))

    def ecdf(self, rows: Tensor) -> Tensor:
        """Map (rows, inputs) to (rows, numeric inputs) between 0 and 1."""
        cells = rows.T[self.numeric].contiguous().clamp(self.knots[:, :1], self.knots[:, -1:])
        above = torch.searchsorted(self.knots, cells)
        below = (above - 1).clamp_min_(0)
        low, high = self.knots.gather(1, below), self.knots.gather(1, above)
        along = ((cells - low) / (high - low)).nan_to_num_(0.0)
        return self.levels.gather(1, below).lerp_(self.levels.gather(1, above), along).T

    def scale(self, rows: Tensor, ecdf: Tensor | None = None) -> Tensor:
        """Replace each numeric input by the mean of its clipped z-score and its standardised rank.

        Ranks alone would hide the gaps between values. Pass `ecdf` if it is already known for these rows.
        """
        ranks = math.sqrt(12) * ((self.ecdf(rows) if ecdf is None else ecdf) - 0.5)
        return rows.index_copy(1, self.numeric, (ranks + rows[:, self.numeric].clamp(-_Z_LIMIT, _Z_LIMIT)) / 2)
