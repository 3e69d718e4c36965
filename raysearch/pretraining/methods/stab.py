"""STab (Hajiramezanali, Diamant, Scalia and Shen, 2022): one row through two random masks of the same weights."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal, Self

import torch
import torch.nn.functional as F
from pydantic import AfterValidator, Field, ValidationInfo
from torch import Tensor

from raysearch.pretraining.candidates import Candidate, Count
from raysearch.pretraining.device_matrix import DeviceMatrix
from raysearch.pretraining.masks import MASKS, Mask, draw_noise
from raysearch.pretraining.method import Method
from raysearch.pretraining.networks import Mlp, Weights
from raysearch.pretraining.random_streams import DeviceStream, RandomStream
from raysearch.pretraining.stepper import Batch

# Each pass writes and reads a mask of the weights for every row, several times over.
_EXACT_MASK_COST = 100


def _one_rate_or_one_a_layer(rates: tuple[float, ...], info: ValidationInfo) -> tuple[float, ...]:
    depth = info.data.get("depth", len(rates))
    if len(rates) not in (1, depth):
        raise ValueError(f"give one drop rate, or one for each of the {depth} layers")
    return rates[:1] if len(set(rates)) == 1 else rates


DropRate = Annotated[float, Field(ge=0, lt=1, strict=True)]
ViewRates = Annotated[tuple[DropRate, ...], AfterValidator(_one_rate_or_one_a_layer)]


class StabCandidate(Candidate):
    """The settings of a STab model. A view has one drop rate for all layers, or one for each."""

    PER_MODEL: ClassVar = frozenset({"drop_rates"})

    method: Literal["stab"] = "stab"
    encoder: Literal["mlp"] = "mlp"
    batch_norm: bool = True
    # The loss is symmetric, so the order of the two views means nothing.
    drop_rates: Annotated[tuple[ViewRates, ViewRates], AfterValidator(lambda views: tuple(sorted(views)))]
    mask: Mask = "gaussian"
    rescale: bool = True
    training_steps: Count = 500

    @property
    def label(self) -> str:
        return f"STab {self.mask} {self._rates_name}"

    def columns(self) -> dict[str, Any]:
        return super().columns() | {"drop_rates": self._rates_name}

    @property
    def _rates_name(self) -> str:
        return "/".join(",".join(f"{rate:g}" for rate in view) for view in self.drop_rates)


def stab_loss(predictions: Sequence[Tensor], targets: Sequence[Tensor]) -> Tensor:
    """Return STab's loss: the negative cosine between each view's prediction and the other's target.

    It is symmetric in the views, and the target gets no gradient.

    Both are two tensors of (models, rows, width); the result is (models,).
    """
    cosines = [
        (prediction * F.normalize(target.detach(), dim=-1)).sum(-1) / prediction.norm(dim=-1).clamp_min(1e-12)
        for prediction, target in zip(predictions, reversed(targets), strict=True)
    ]
    return -(cosines[0] + cosines[1]).mean(1) / 2


class Stab(Method[StabCandidate]):
    candidate_type = StabCandidate
    encoder: Mlp

    def __init__(self, candidates: Sequence[StabCandidate], rows: DeviceMatrix, random_stream: RandomStream) -> None:
        super().__init__(candidates, rows, random_stream)
        depth = self.settings.depth
        self._rates = rows.train.new_tensor(  # (models, views, layers)
            [[view * (depth // len(view)) for view in candidate.drop_rates] for candidate in candidates]
        )

    @staticmethod
    def stopping(candidate: StabCandidate, n_rows: int) -> tuple[int, None]:
        # The loss is lowest at collapse, so it cannot say when to stop.
        return candidate.training_steps, None

    @property
    def relative_cost(self) -> float:
        cost = super().relative_cost
        return cost * _EXACT_MASK_COST if self.settings.mask == "dropconnect" else cost

    def batch(self, batch_rows: Tensor, random_stream: DeviceStream) -> Batch:
        return self._with_noise(self.rows.train[batch_rows], random_stream)

    def loss(self, weights: Weights, batch: Batch) -> Tensor:
        views = [self._view(weights, batch, view, training=True) for view in (0, 1)]
        predictions = [self.head(weights, view, training=True).to(batch[0].dtype) for view in views]
        return stab_loss(predictions, [view.to(batch[0].dtype) for view in views])

    def own_pairs(self, weights: Weights) -> Iterator[tuple[Tensor, Tensor]]:
        for number, rows in enumerate(self.rows.validation.split(self.settings.batch_size)):
            batch = self._with_noise(rows, self.random_stream.of("validation", number).on(rows.device))
            yield self._view(weights, batch, 0), self._view(weights, batch, 1)

    def of_models(self, positions: list[int]) -> Self:
        smaller = super().of_models(positions)
        smaller._rates = self._rates[positions]
        return smaller

    def _with_noise(self, rows: Tensor, random_stream: DeviceStream) -> Batch:
        """Return the rows, then the noise of each layer of the first view, then of the second."""
        layers = enumerate(2 * list(pairwise(self.encoder.sizes)))
        return [
            rows,
            *(draw_noise(self.settings.mask, len(rows), *sizes, random_stream.of(layer)) for layer, sizes in layers),
        ]

    def _view(self, weights: Weights, batch: Batch, view: int, *, training: bool = False) -> Tensor:
        def masked_linear(layer: int, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
            rates = self._rates[:, view, layer]
            product = MASKS[self.settings.mask](x, weight, rates, batch[1 + view * self.settings.depth + layer])
            return (
                torch.addcmul(bias, product, 1 / (1 - rates[:, None, None]))
                if self.settings.rescale
                else product + bias
            )

        return self.encoder(weights, batch[0], training=training, linear=masked_linear)
