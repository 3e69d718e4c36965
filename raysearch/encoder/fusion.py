"""Several encoders' outputs and the table's own columns, projected to one embedding. It uses no labels."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from raysearch.encoder.rank_scaling import RankScaler
from raysearch.pretraining.products import product
from raysearch.pretraining.random_streams import RandomStream

# Maps rank-scaled (rows, inputs) to (rows, width).
EncodeRows = Callable[[Tensor], Tensor]

# Each part's share of the variance. The members divide theirs equally.
_RAW_SHARE, _COSINES_SHARE, _MEMBERS_SHARE = 0.175, 0.075, 0.75
_MAX_COSINES_A_COLUMN, _MAX_COSINES = 4, 2048
_NARROW_INPUTS, _NARROW_WIDTH, MAX_WIDTH = 128, 256, 512
# Rows are about this long, which suits the default penalty of scikit-learn's linear models.
_ROW_LENGTH = 4.0
_POWER_ITERATIONS = 3
# Where rows span fewer directions than the width, this variance keeps rounding from choosing the others.
_LEAST_VARIANCE = 1e-5
# In standard deviations. The projection spreads each cell over all columns, so an outlier must not swamp the row.
_RAW_LIMIT = 30.0


@dataclass(frozen=True)
class Fusion:
    """A fitted linear projection of the table's inputs, their cosine features and the members' outputs."""

    rank_scaler: RankScaler
    centres: Tensor  # the members' mean outputs, end to end
    mean: Tensor  # of all parts, end to end
    projection: Tensor  # (all parts, width)

    @classmethod
    def fit(
        cls, rank_scaler: RankScaler, members: Sequence[EncodeRows], rows: Tensor, random_stream: RandomStream
    ) -> Self:
        """Fit the members' centres and the projection on preprocessed training rows."""
        ecdf, outputs = _ecdf_and_outputs(rank_scaler, members, rows)
        centres = torch.cat([output.mean(0) for output in outputs])
        parts = _parts(rows, ecdf, outputs, centres)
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

    def __call__(self, members: Sequence[EncodeRows], rows: Tensor) -> Tensor:
        """Map preprocessed (rows, inputs) to the (rows, width) embedding."""
        parts = _parts(rows, *_ecdf_and_outputs(self.rank_scaler, members, rows), self.centres)
        centred = torch.cat(parts, dim=1).sub_(self.mean)
        return product(centred[None], self.projection[None])[0]

    def tensors(self) -> dict[str, Tensor]:
        return {name: tensor for name, tensor in (vars(self.rank_scaler) | vars(self)).items() if name != "rank_scaler"}

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor]) -> Self:
        rank_scaler = RankScaler(*(tensors[each.name] for each in fields(RankScaler)))
        return cls(rank_scaler, tensors["centres"], tensors["mean"], tensors["projection"])


def _ecdf_and_outputs(
    rank_scaler: RankScaler, members: Sequence[EncodeRows], rows: Tensor
) -> tuple[Tensor, list[Tensor]]:
    ecdf = rank_scaler.ecdf(rows)
    scaled = rank_scaler.scale(rows, ecdf)
    return ecdf, [member(scaled) for member in members]


def _parts(rows: Tensor, ecdf: Tensor, outputs: Sequence[Tensor], centres: Tensor) -> list[Tensor]:
    """Return the clipped inputs, the cosine features, and each member's centred output at unit length."""
    own_centres = centres.split([output.shape[1] for output in outputs])
    directions = [F.normalize(output - centre, dim=1) for output, centre in zip(outputs, own_centres, strict=True)]
    return [rows.clamp(-_RAW_LIMIT, _RAW_LIMIT), _cosine_features(ecdf), *directions]


def _cosine_features(ecdf: Tensor) -> Tensor:
    """Return cosines of each ECDF value, which let a linear model fit a curve in one column.

    They start at order 2, since order 1 is nearly the column itself.
    """
    n_cosines = min(_MAX_COSINES_A_COLUMN, _MAX_COSINES // max(1, ecdf.shape[1]))
    orders = torch.arange(2, 2 + n_cosines, dtype=ecdf.dtype)[:, None]
    return (ecdf.contiguous()[:, None] * (math.pi * orders)).cos_().div_(orders).flatten(1)


def _scale(part: Tensor, share: float) -> Tensor:
    """Return the factor that makes the total variance of `part` equal `share`, repeated for each column."""
    variance = (part - part.mean(0)).square().sum().item() / len(part)
    return part.new_full(part.shape[1:], math.sqrt(share / variance) if variance > 1e-9 else 0.0)


def _randomised_pca(centred: Tensor, width: int, random_stream: RandomStream) -> Tensor:
    """Return a randomly rotated orthonormal basis of about the first `width` principal components."""

    def orthonormal(n_rows: int) -> Tensor:
        normal = random_stream.of("fusion", n_rows).on_host().standard_normal((n_rows, width))
        return torch.linalg.qr(torch.from_numpy(normal).to(centred.dtype)).Q

    basis = orthonormal(centred.shape[1])
    for _ in range(_POWER_ITERATIONS):
        basis = torch.linalg.qr(centred.T @ (centred @ basis) / len(centred) + _LEAST_VARIANCE * basis).Q
    # The rotation equalises the columns' variances, so a scaler downstream cannot blow up the weak components.
    return basis @ orthonormal(width)
