"""SubTab (Ucar, Hajiramezanali and Edwards, 2021): rebuild a row from overlapping subsets of its inputs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Annotated, Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from raysearch.pretraining.candidates import Count, Positive
from raysearch.pretraining.denoising import Denoising, DenoisingCandidate, LossWeight
from raysearch.pretraining.device_matrix import DeviceMatrix
from raysearch.pretraining.info_nce import info_nce
from raysearch.pretraining.networks import Encoder, Mlp, Weights
from raysearch.pretraining.random_streams import RandomStream
from raysearch.pretraining.stepper import Batch


@dataclass(frozen=True)
class SubsetEncoder:
    """An encoder that applies one network to each subset of the inputs, and averages the outputs."""

    network: Encoder
    subsets: tuple[slice, ...]

    def initial_weights(self, random_stream: RandomStream) -> Weights:
        return self.network.initial_weights(random_stream)

    def own(self, weights: Weights) -> Weights:
        return self.network.own(weights)

    def __call__(self, weights: Weights, x: Tensor, *, training: bool = False) -> Tensor:
        if training:
            return self.each(weights, [x] * len(self.subsets), training=True).mean(1)
        # One subset at a time, as this may be a whole table.
        first, *others = self.subsets
        total = sum((self.network(weights, x[..., each]) for each in others), self.network(weights, x[..., first]))
        return total / len(self.subsets)

    def each(self, weights: Weights, copies: Sequence[Tensor], *, training: bool) -> Tensor:
        """Encode each subset from its own copy of the rows, as (models, subsets, rows, width).

        Batch norm sees all subsets together.
        """
        stacked = torch.cat([copy[..., subset] for copy, subset in zip(copies, self.subsets, strict=True)], dim=-2)
        return self.network(weights, stacked, training=training).unflatten(1, (len(self.subsets), -1))


class SubtabCandidate(DenoisingCandidate):
    """The settings of a SubTab model.

    A subset is one of `n_subsets` blocks of inputs, widened by `overlap` times its size.
    """

    method: Literal["subtab"] = "subtab"
    encoder: Literal["mlp"] = "mlp"
    n_subsets: Annotated[Count, Field(ge=2, le=16)] = 4
    overlap: Annotated[float, Field(ge=0, le=1, strict=True)] = 0.75
    temperature: Positive = 0.1
    contrastive_weight: LossWeight = 1.0
    distance_weight: LossWeight = 1.0

    @property
    def label(self) -> str:
        return f"SubTab {self.swap_rate:g}"

    def mlp(self, n_inputs: int) -> SubsetEncoder:
        block = math.ceil(n_inputs / self.n_subsets)
        size = min(n_inputs, block + math.floor(self.overlap * block))
        ends = [max(size, math.ceil(number * n_inputs / self.n_subsets)) for number in range(1, self.n_subsets + 1)]
        return SubsetEncoder(super().mlp(size), tuple(slice(end - size, end) for end in ends))


class Subtab(Denoising[SubtabCandidate]):
    candidate_type = SubtabCandidate
    encoder: SubsetEncoder

    def __init__(self, candidates: Sequence[SubtabCandidate], rows: DeviceMatrix, random_stream: RandomStream) -> None:
        super().__init__(candidates, rows, random_stream)
        self.n_copies = self.settings.n_subsets
        self.decoder = Mlp("decoder", (self.settings.width, rows.n_inputs), linear_output=True)

    @staticmethod
    def extra_floats(candidate: SubtabCandidate, n_inputs: int) -> tuple[int, int]:
        n_rows, width = candidate.batch_size, candidate.width
        subset = n_rows * (8 * n_inputs + 8 * (candidate.depth + 2) * width)
        pair = 2 * n_rows * (6 * width + 8 * n_rows)
        return n_inputs * width, candidate.n_subsets * subset + math.comb(candidate.n_subsets, 2) * pair

    @property
    def networks(self) -> list[Encoder]:
        return [*super().networks, self.decoder]

    def pretext_loss(self, weights: Weights, batch: Batch, *, training: bool) -> Tensor:
        clean, *copies = batch
        encoded = self.encoder.each(weights, copies, training=training)
        flat, sizes = encoded.flatten(1, 2), encoded.shape[1:3]
        rebuilt = self.decoder(weights, flat).unflatten(1, sizes).to(clean.dtype)
        projected = self.head(weights, flat, training=training).unflatten(1, sizes).to(clean.dtype)

        pairs = list(combinations(F.normalize(projected, dim=-1).unbind(1), 2))
        temperature = clean.new_full((len(encoded),), self.settings.temperature)
        agreement = [
            self.settings.contrastive_weight * info_nce(torch.cat([first, second], dim=1), temperature)
            + self.settings.distance_weight * (first - second).square().sum(-1).mean(1)
            for first, second in pairs
        ]
        return (rebuilt - clean).square().sum(-1).mean((1, 2)) + torch.stack(agreement).mean(0)
