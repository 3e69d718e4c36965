"""Several encoders' outputs and the table's own columns, projected to one embedding. It uses no labels."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from raysearch.encoder.rank_scaling import RankScaler
from raysearch.pretraining.random_streams import RandomStream

# Maps evened (rows, inputs) to (rows, width).
Member = Callable[[Tensor], Tensor]

# Each part's share of the variance. The members divide theirs equally.
_RAW_SHARE, _COSINES_SHARE, _MEMBERS_SHARE = 0.175, 0.075, 0.75
_MAX_COSINES_A_COLUMN, _MAX_COSINES = 4, 2048
_NARROW_INPUTS, _NARROW_WIDTH, MAX_WIDTH = 128, 256, 512
# Rows are about this long, which suits the default penalty of scikit-learn's linear models.
_ROW_LENGTH = 4.0
_POWER_ITERATIONS = 3
# Where rows span fewer directions than the width, this variance keeps rounding from choosing the others.
_LEAST_VARIANCE = 1e-5
# In standard deviations. The projection spreads each cell over all columns, so a wild one must not swamp the row.
_RAW_LIMIT = 30.0


@dataclass(frozen=True)
class Fusion:
    rank_scaler: RankScaler
    centres: Tensor  # the members' mean outputs, end to end
    mean: Tensor  # of all parts, end to end
    projection: Tensor  # (all parts, width)

    @classmethod
    def fit(cls, rank_scaler: RankScaler, members: Sequence[Member], rows: Tensor, random_stream: RandomStream) -> Self:
        """`rows` are preprocessed training rows."""
        scaled = rank_scaler.scale(rows)
        centres = torch.cat([member(scaled).mean(0) for member in members])
        parts = _parts(rank_scaler, members, centres, rows)
        shares = [_RAW_SHARE, _COSINES_SHARE, *[_MEMBERS_SHARE / len(members)] * len(members)]
        scale = torch.cat([_scale(part, share) for part, share in zip(parts, shares, strict=True)])
        joined = torch.cat(parts, dim=1)
        mean = joined.mean(0)
        width = min(joined.shape[1], _NARROW_WIDTH if rows.shape[1] <= _NARROW_INPUTS else MAX_WIDTH)
        basis = _randomised_pca(joined.sub_(mean).mul_(scale), width, random_stream)
        return cls(rank_scaler, centres, mean, (_ROW_LENGTH * scale[:, None] * basis).contiguous())

    @property
    def width(self) -> int:
        return self.projection.shape[1]

    def __call__(self, members: Sequence[Member], rows: Tensor) -> Tensor:
        return torch.cat(_parts(self.rank_scaler, members, self.centres, rows), dim=1).sub_(self.mean) @ self.projection

    def tensors(self) -> dict[str, Tensor]:
        return {name: tensor for name, tensor in (vars(self.rank_scaler) | vars(self)).items() if name != "rank_scaler"}

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor]) -> Self:
        rank_scaler = RankScaler(*(tensors[each.name] for each in fields(RankScaler)))
        return cls(rank_scaler, tensors["centres"], tensors["mean"], tensors["projection"])


def _parts(rank_scaler: RankScaler, members: Sequence[Member], centres: Tensor, rows: Tensor) -> list[Tensor]:
    shares = rank_scaler.ecdf(rows)
    scaled = rank_scaler.scale(rows, shares)
    outputs = [member(scaled) for member in members]
    own_centres = centres.split([output.shape[1] for output in outputs])
    directions = [F.normalize(output - centre, dim=1) for output, centre in zip(outputs, own_centres, strict=True)]
    return [rows.clamp(-_RAW_LIMIT, _RAW_LIMIT), _cosine_features(shares), *directions]


def _cosine_features(shares: Tensor) -> Tensor:
    """Cosines of each rank, with which a linear model can bend along one column. The first is the column itself."""
    n_cosines = min(_MAX_COSINES_A_COLUMN, _MAX_COSINES // max(1, shares.shape[1]))
    orders = torch.arange(2, 2 + n_cosines, dtype=shares.dtype)[:, None]
    return (shares.contiguous()[:, None] * (math.pi * orders)).cos_().div_(orders).flatten(1)


def _scale(part: Tensor, share: float) -> Tensor:
    """For each column of `part`, the one factor that makes its total variance `share`."""
    variance = (part - part.mean(0)).square().sum().item() / len(part)
    return part.new_full(part.shape[1:], math.sqrt(share / variance) if variance > 1e-9 else 0.0)


def _randomised_pca(centred: Tensor, width: int, random_stream: RandomStream) -> Tensor:
    """An orthonormal basis of about the span of the first principal components."""

    def orthonormal(n_rows: int) -> Tensor:
        normal = random_stream.of("fusion", n_rows).on_host().standard_normal((n_rows, width))
        return torch.linalg.qr(torch.from_numpy(normal).to(centred.dtype)).Q

    basis = orthonormal(centred.shape[1])
    for _ in range(_POWER_ITERATIONS):
        basis = torch.linalg.qr(centred.T @ (centred @ basis) / len(centred) + _LEAST_VARIANCE * basis).Q
    # Turned at random, all columns spread about equally, so a scaler downstream cannot blow up the weak components.
    return basis @ orthonormal(width)
