"""SCARF-style contrastive pretraining: a clean row against a corrupted copy of itself."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

import torch
from pydantic import AfterValidator, Field
from torch import Tensor

from raysearch.pretraining.augmentations import AUGMENTATIONS, NOISE_STD, Corruption, augmentation_order, masked_count
from raysearch.pretraining.candidates import Candidate, Count, Positive, known_name
from raysearch.pretraining.device_matrix import CompactTensor, DeviceMatrix
from raysearch.pretraining.info_nce import info_nce
from raysearch.pretraining.method import Method
from raysearch.pretraining.neighbours import MAX_ROWS, nearest_rows
from raysearch.pretraining.networks import Weights
from raysearch.pretraining.random_streams import DeviceStream, RandomStream
from raysearch.pretraining.registry import Extension
from raysearch.pretraining.stepper import Batch

PAPER_RATES = (0.2, 0.4, 0.6, 0.8)
VALIDATION_POSITIVES = 10

Rate = Annotated[float, Field(gt=0, le=1, strict=True)]
# In one order and without repeats, so that GN+JM is JM+GN and GN+GN is GN.
Augmentations = Annotated[
    tuple[Annotated[str, known_name("augmentation", AUGMENTATIONS)], ...],
    Field(min_length=1),
    AfterValidator(lambda names: tuple(sorted(set(names), key=augmentation_order))),
]
Rates = Annotated[tuple[Rate, ...], Field(min_length=1), AfterValidator(lambda rates: tuple(sorted(set(rates))))]


class ContrastiveCandidate(Candidate):
    """The settings of a contrastive model.

    Each step draws one of the `augmentations` and one of the rates in `corruption_rate`.
    """

    PER_MODEL: ClassVar = frozenset({"augmentations", "corruption_rate", "temperature"})

    method: Literal["contrastive"] = "contrastive"
    augmentations: Augmentations
    corruption_rate: Rates
    temperature: Positive = 1.0
    # In training, a positive is made from one of the row's nearest rows instead of from the row itself.
    neighbours: Annotated[int, Field(ge=0, le=1000, strict=True)] = 0
    max_mixup_weight: Rate = 1.0
    noise_std: Positive = NOISE_STD
    negatives: Literal["both_views", "other_view"] = "both_views"
    max_epochs: Count = 1000
    patience: Count = 5

    @property
    def label(self) -> str:
        temperature = "" if self.temperature == 1 else f" temperature {self.temperature:g}"
        neighbours = f" of {self.neighbours} neighbours" if self.neighbours else ""
        return f"{'+'.join(self.augmentations)} {self._rate_name}{neighbours}{temperature}"

    @property
    def changed_settings(self) -> dict[str, Any]:
        return {name: value for name, value in super().changed_settings.items() if name != "neighbours"}

    @property
    def extensions(self) -> set[Extension]:
        return super().extensions | {("augmentation", name) for name in self.augmentations if name not in AUGMENTATIONS}

    def columns(self) -> dict[str, Any]:
        return super().columns() | {"augmentations": "+".join(self.augmentations), "corruption_rate": self._rate_name}

    @property
    def _rate_name(self) -> str:
        rates = self.corruption_rate
        return "random" if rates == PAPER_RATES else "|".join(f"{rate:g}" for rate in rates)


class _Choices[T]:
    """Each model's list of options, held on the device so that a random number can choose among them there."""

    def __init__(self, lists: Sequence[Sequence[T]], device: torch.device) -> None:
        self.distinct = list(dict.fromkeys(option for options in lists for option in options))
        longest = max(map(len, lists))
        table = [[self.distinct.index(options[place % len(options)]) for place in range(longest)] for options in lists]
        self._table = torch.tensor(table, device=device)
        self._lengths = torch.tensor([[len(options)] for options in lists], device=device)

    def chosen(self, random_stream: DeviceStream) -> Tensor:
        """Return each model's choice, as a position in `distinct`. One random number serves all models."""
        if self._table.shape[1] == 1:
            return self._table[:, 0]
        return self._table.gather(1, (random_stream.uniform(1) * self._lengths).long())[:, 0]


class Contrastive(Method[ContrastiveCandidate]):
    candidate_type = ContrastiveCandidate

    def __init__(
        self, candidates: Sequence[ContrastiveCandidate], rows: DeviceMatrix, random_stream: RandomStream
    ) -> None:
        super().__init__(candidates, rows, random_stream)
        self._tabulate_settings()
        self._kept_positives: list[Tensor] = []
        if self.settings.neighbours:
            self._nearest = nearest_rows(rows.train, self.settings.neighbours)

    @property
    def n_rows(self) -> int:
        # Training rows are shuffled, so the first ones are a fair sample.
        return min(super().n_rows, MAX_ROWS) if self.settings.neighbours else super().n_rows

    def positives(self, batch: Tensor, random_stream: DeviceStream, own_rows: Tensor | None = None) -> Tensor:
        """Return one step's corrupted copies of (rows, inputs), as (models, rows, inputs)."""
        settings = self.settings
        corruption = Corruption(
            batch, self.rows, random_stream, own_rows, settings.max_mixup_weight, settings.noise_std
        )
        # Few distinct masks and corruptions serve many models, in a number of kernels that does not grow with them.
        corrupted = torch.stack([corruption.of_every_cell(name) for name in self._augmentations.distinct])
        masks = corruption.masks(self._masked_counts).index_select(0, self._rates.chosen(random_stream.of("rate")))
        # With weights of 0 and 1 this is exact, and on a CPU several times as fast as `where`.
        return batch.lerp(
            corrupted.index_select(0, self._augmentations.chosen(random_stream.of("augmentation"))), masks
        )

    def batch(self, batch_rows: Tensor, random_stream: DeviceStream) -> Batch:
        origins = batch_rows
        clean = originals = self.rows.train[batch_rows]
        if self.settings.neighbours:
            origins = self._nearest[
                batch_rows, random_stream.of("neighbour").integers(self._nearest.shape[1], len(clean))
            ]
            originals = self.rows.train[origins]
        positives = self.positives(originals, random_stream, origins)
        return [torch.cat([clean.expand_as(positives), positives], dim=1)]

    def loss(self, weights: Weights, batch: Batch) -> Tensor:
        projected = self.head(weights, self.encoder(weights, batch[0], training=True), training=True)
        return self._info_nce(projected, self._temperature)

    def validation_loss(self, weights: Weights) -> Tensor:
        total = torch.zeros_like(self._temperature)
        for number, clean in enumerate(self.rows.validation.split(self.settings.batch_size)):
            if number < len(self._kept_positives):
                copies = self._kept_positives[number]
            else:
                copies = torch.stack(list(self._copies(clean, number)), dim=1)
                # Ten expanded copies of compact rows would outweigh the table, so they are drawn again.
                if not isinstance(self.rows.validation, CompactTensor):
                    self._kept_positives.append(copies)
            anchor = self.head(weights, self.encoder(weights, clean))
            # A GPU wants few large kernels, and a CPU wants what its cache holds.
            for some in copies.split(VALIDATION_POSITIVES if copies.is_cuda else 2, dim=1):
                positives = self.head(weights, self.encoder(weights, some.flatten(1, 2))).unflatten(1, some.shape[1:3])
                views = torch.cat([anchor[:, None].expand_as(positives), positives], dim=2).flatten(0, 1)
                losses = self._info_nce(views, self._temperature[:, None].expand(some.shape[:2]).flatten())
                total += len(clean) * losses.view(some.shape[:2]).sum(1)
        return total / (len(self.rows.validation) * VALIDATION_POSITIVES)

    def own_pairs(self, weights: Weights) -> Iterator[tuple[Tensor, Tensor]]:
        for number, clean in enumerate(self.rows.validation.split(self.settings.batch_size)):
            anchor = self.encoder(weights, clean)
            kept = self._kept_positives
            for positives in kept[number].unbind(1) if kept else self._copies(clean, number):
                yield anchor, self.encoder(weights, positives)

    def of_models(self, positions: list[int]) -> Self:
        smaller = super().of_models(positions)
        smaller._tabulate_settings()
        smaller._kept_positives = [copies[positions] for copies in self._kept_positives]
        return smaller

    def _tabulate_settings(self) -> None:
        train = self.rows.train
        self._temperature = train.new_tensor([each.temperature for each in self.candidates])
        self._augmentations = _Choices([each.augmentations for each in self.candidates], train.device)
        self._rates = _Choices([each.corruption_rate for each in self.candidates], train.device)
        counts = [masked_count(rate, self.rows.n_columns) for rate in self._rates.distinct]
        self._masked_counts = torch.tensor(counts, device=train.device)

    def _copies(self, clean: Tensor, number: int) -> Iterator[Tensor]:
        """Yield the fixed positives of one batch of validation rows. Only early stopping keeps them in memory."""
        for copy in range(VALIDATION_POSITIVES):
            yield self.positives(clean, self.random_stream.of("validation", number, copy).on(clean.device))

    def _info_nce(self, views: Tensor, temperature: Tensor) -> Tensor:
        return info_nce(views, temperature, both_views=self.settings.negatives == "both_views")
