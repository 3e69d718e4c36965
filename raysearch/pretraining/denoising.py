"""The base of VIME and SubTab, which learn from rows in which some cells were swapped for those of other rows."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Annotated, ClassVar, Self

import torch
from pydantic import Field
from torch import Tensor

from raysearch.pretraining.augmentations import Corruption
from raysearch.pretraining.candidates import Candidate, Count
from raysearch.pretraining.device_matrix import DeviceMatrix
from raysearch.pretraining.method import Method
from raysearch.pretraining.networks import Weights
from raysearch.pretraining.random_streams import DeviceStream, RandomStream
from raysearch.pretraining.stepper import Batch

LossWeight = Annotated[float, Field(ge=0, strict=True)]


class DenoisingCandidate(Candidate):
    """The settings of a denoising method. Each cell is swapped with the probability `swap_rate`."""

    PER_MODEL: ClassVar = frozenset({"swap_rate"})

    swap_rate: Annotated[float, Field(ge=0, le=1, strict=True)] = 0.3
    max_epochs: Count = 1000
    patience: Count = 5


class Denoising[D: DenoisingCandidate](Method[D]):
    """The base class of methods that learn from noisy copies of a row.

    A batch is the clean (rows, inputs), then `n_copies` noisy copies of (models, rows, inputs).
    """

    n_copies = 1

    def __init__(self, candidates: Sequence[D], rows: DeviceMatrix, random_stream: RandomStream) -> None:
        super().__init__(candidates, rows, random_stream)
        self._swap_rates = rows.train.new_tensor([each.swap_rate for each in candidates])

    @abstractmethod
    def pretext_loss(self, weights: Weights, batch: Batch, *, training: bool) -> Tensor:
        """Return each model's loss."""

    def batch(self, batch_rows: Tensor, random_stream: DeviceStream) -> Batch:
        return self._with_copies(self.rows.train[batch_rows], random_stream, batch_rows)

    def loss(self, weights: Weights, batch: Batch) -> Tensor:
        return self.pretext_loss(weights, batch, training=True)

    def validation_loss(self, weights: Weights) -> Tensor:
        losses = [len(batch[0]) * self.pretext_loss(weights, batch, training=False) for batch in self._validation()]
        return torch.stack(losses).sum(0) / len(self.rows.validation)

    def own_pairs(self, weights: Weights) -> Iterator[tuple[Tensor, Tensor]]:
        for clean, noisy, *_ in self._validation():
            yield self.encoder(weights, clean), self.encoder(weights, noisy)

    def of_models(self, positions: list[int]) -> Self:
        smaller = super().of_models(positions)
        smaller._swap_rates = self._swap_rates[positions]
        return smaller

    def _validation(self) -> Iterator[Batch]:
        """Yield the corrupted validation batches, with the same random numbers after every epoch."""
        for number, clean in enumerate(self.rows.validation.split(self.settings.batch_size)):
            yield self._with_copies(clean, self.random_stream.of("validation", number).on(clean.device))

    def _with_copies(self, clean: Tensor, random_stream: DeviceStream, own_rows: Tensor | None = None) -> Batch:
        batch = [clean]
        for copy in range(self.n_copies):
            donors = Corruption(clean, self.rows, random_stream.of(copy), own_rows).of_every_cell("MR")
            coins = (
                random_stream.of(copy, "swaps")
                .uniform(len(clean), self.rows.n_columns)
                .index_select(1, self.rows.source)
            )
            batch.append(torch.where(coins < self._swap_rates[:, None, None], donors, clean))
        return batch
