"""VIME-self (Yoon, Zhang, Jordon and van der Schaar, 2020): tell which cells were swapped, and what they held."""

from collections.abc import Sequence
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from raysearch.pretraining.candidates import Positive
from raysearch.pretraining.denoising import Denoising, DenoisingCandidate
from raysearch.pretraining.device_matrix import DeviceMatrix
from raysearch.pretraining.networks import Mlp, Weights
from raysearch.pretraining.random_streams import RandomStream
from raysearch.pretraining.stepper import Batch


class VimeCandidate(DenoisingCandidate):
    method: Literal["vime"] = "vime"
    reconstruction_weight: Positive = 2.0

    @property
    def label(self) -> str:
        return f"VIME {self.swap_rate:g}"


class Vime(Denoising[VimeCandidate]):
    candidate_type = VimeCandidate

    def __init__(self, candidates: Sequence[VimeCandidate], rows: DeviceMatrix, random_stream: RandomStream) -> None:
        super().__init__(candidates, rows, random_stream)
        # The two linear estimators side by side: of the mask for each column, and of the value for each input.
        self.head = Mlp("head", (self.settings.width, rows.n_columns + rows.n_inputs), linear_output=True)

    @staticmethod
    def extra_floats(candidate: VimeCandidate, n_inputs: int) -> tuple[int, int]:
        return 2 * n_inputs * candidate.width, 16 * n_inputs * candidate.batch_size

    def pretext_loss(self, weights: Weights, batch: Batch, *, training: bool) -> Tensor:
        clean, noisy = batch
        estimates = self.head(weights, self.encoder(weights, noisy, training=training)).to(clean.dtype)
        mask_logits, values = estimates.split([self.rows.n_columns, self.rows.n_inputs], dim=-1)
        # A swap for an equal value cannot be seen, so it does not count as one.
        changed = self._by_column((noisy != clean).to(clean.dtype)).clamp_max(1)
        mask_loss = F.binary_cross_entropy_with_logits(mask_logits, changed, reduction="none")
        errors = torch.where(self.rows.numeric, (values - clean).square(), -clean * self._log_probabilities(values))
        return (mask_loss + self.settings.reconstruction_weight * self._by_column(errors)).mean((1, 2))

    def _by_column(self, x: Tensor) -> Tensor:
        """Sum the inputs of each source column: (models, rows, inputs) to (models, rows, columns)."""
        return x.new_zeros(*x.shape[:2], self.rows.n_columns).index_add(2, self.rows.source, x)

    def _log_probabilities(self, logits: Tensor) -> Tensor:
        """Take a log-softmax within each column's inputs."""
        source = self.rows.source
        largest = logits.new_full((*logits.shape[:2], self.rows.n_columns), -torch.inf)
        largest = largest.scatter_reduce(2, source.expand_as(logits), logits.detach(), "amax")
        shifted = logits - largest.index_select(2, source)
        return shifted - self._by_column(shifted.exp()).log().index_select(2, source)
